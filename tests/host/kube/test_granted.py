"""The watch of a grant, against a server that misbehaves."""

import json

import pytest

from host.cluster.grants import Grant
from host.errors import StrategyError
from host.kube.client import ApiClient
from host.kube.granted import GrantWatches
from host.kube.options import ClusterOptions
from host.net.network import Network
from tests.host.kube.scripted_api import page, status
from tests.support.http import Reply
from tests.support.processes import wait_until

SECRETS = Grant(api_version="v1", kind="Secret", fields=("metadata",))


def secret(name, **metadata):
    return {"metadata": {"namespace": "default", "name": name, "resourceVersion": "8", **metadata}}


def added(item):
    return Reply(200, json.dumps({"type": "ADDED", "object": item}).encode() + b"\n")


@pytest.fixture
def watches(api):
    with Network() as network:
        options = ClusterOptions(kubeconfig=str(api.kubeconfig), qps=-1)
        yield GrantWatches(network, ApiClient(network.open_session(), options))


def seen(watches):
    try:
        return [found["metadata"]["name"] for found in watches.objects(SECRETS)]
    except StrategyError as error:
        return str(error)


def test_lists_and_watches_of_secrets_accept_only_metadata(api, watches):
    api.answers["secrets"] = [page([secret("a")]), added(secret("b")), *[status(500)] * 50]
    watches.follow([SECRETS], 60)

    wait_until(lambda: seen(watches) == ["a", "b"], "the change")
    assert [call.headers["Accept"] for call in api.calls("secrets")[:2]] == [
        "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1",
        "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1",
    ]


def test_objects_that_are_no_longer_current_are_not_given(api, watches):
    api.answers["secrets"] = [page([secret("a")]), *[status(500, "etcd is down")] * 50]
    watches.follow([SECRETS], 0.2)

    wait_until(lambda: "etcd is down" in seen(watches), "the cause")
    assert "safety.maxCacheAge" in seen(watches)


def test_a_kind_that_cannot_be_watched_is_listed_again(api, watches):
    api.answers["secrets"] = [page([]), status(405), page([secret("a")]), *[status(500)] * 50]
    watches.follow([SECRETS], 60)

    wait_until(lambda: seen(watches) == ["a"], "the second list")


def test_growing_past_the_limit_is_a_fault_until_a_list_fits(api, watches, monkeypatch):
    monkeypatch.setattr("host.cluster.granted.MAX_GRANTED_BYTES", 200)
    large, faults = secret("b", uid="x" * 200), []

    def list_again(call):
        faults.append(seen(watches))
        return page([secret("c")])

    api.answers["secrets"] = [page([secret("a")]), added(large), list_again, *[status(500)] * 50]
    watches.follow([SECRETS], 60)

    wait_until(lambda: seen(watches) == ["c"], "the second list")
    assert "grant fewer fields or namespaces" in faults[0]


def test_a_list_that_hangs_is_not_waited_for(api, watches, monkeypatch):
    monkeypatch.setattr("host.kube.granted.FIRST_LIST_SECONDS", 0.1)
    api.answers["secrets"] = [lambda call: api.server.closing.wait() and page([])]
    watches.follow([SECRETS], 60)

    assert seen(watches) == "the API server has not yet listed secrets"
