"""The library and the harness take the objects of the `kubernetes` package."""

import sys
from itertools import count

import pytest
import trustme
from kubernetes import client, config

from host import ClusterError, Descheduler, InputError
from tests.host.kube.scripted_api import ScriptedApi, status
from tests.support import processes
from tests.support.policies import EVERY_RUNNING_POD, policy
from tests.support.tls import server_tls, tunnel_to
from webhook_sdk import evict, strategy
from webhook_sdk.testing import node, pod, run

CA = trustme.CA()
RULES = Descheduler(policy(EVERY_RUNNING_POD))


@strategy(
    "Scaled", objects={"it": {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler"}}
)
def scaled(request):
    names = {found["metadata"]["name"] for found in request.objects["it"]}
    return [
        evict(p, "scaled", intent="Restart") for p in request.candidates if p.workload.name in names
    ]


def names(report):
    return [entry.name for entry in report.evictions]


@pytest.fixture
def api(serve, cli):
    """It has the name `api.test`, and demands a client certificate."""
    scripted = ScriptedApi(serve, cli, server_tls(CA, "api.test", clients=CA))
    scripted.objects += [node("n1"), node("n2"), pod("web-1", "n1")]
    return scripted


@pytest.fixture
def settings(api, cli):
    identity = CA.issue_cert("me.test", common_name="me").private_key_and_cert_chain_pem
    return client.Configuration(
        api.server.url,
        ca_cert_data=CA.cert_pem.bytes().decode(),
        cert_file=str(cli.file(identity.bytes())),
        tls_server_name="api.test",
        proxy="",
    )


def test_a_cluster_is_reached_with_its_client_and_planned_on_with_its_models(cluster):
    cluster.api.add(node("n1"), node("n2"), pod("web-1", "n1"), pod("db-1", "n2"))
    target = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web"}
    spec = {"maxReplicas": 2, "scaleTargetRef": target}
    descheduler = Descheduler(policy({"Scaled": {}}), strategies=[scaled])
    with config.new_client_from_config(str(cluster.kubeconfig)) as api:
        core, scaling = client.CoreV1Api(api), client.AutoscalingV2Api(api)
        body = {"metadata": {"name": "web"}, "spec": spec}
        scaling.create_namespaced_horizontal_pod_autoscaler("default", body)
        try:
            scalers = scaling.list_horizontal_pod_autoscaler_for_all_namespaces()
            lists = [core.list_node(), core.list_pod_for_all_namespaces(), scalers]
            for models in (lists, [item for found in lists for item in found.items]):
                assert names(descheduler.plan(snapshot=models)) == ["web-1"]
                assert run(scaled, models).evicted == ["web-1"]
            assert names(descheduler.plan(api_client=api)) == ["web-1"]
            assert names(descheduler.evict(api_client=api)) == cluster.evicted() == ["web-1"]
        finally:
            scaling.delete_namespaced_horizontal_pod_autoscaler("web", "default")


def test_its_certificates_headers_and_proxy_are_used(api, settings):
    with tunnel_to(api.server.port) as (address, logins):
        settings.proxy, settings.no_proxy = f"http://{address}", ""
        settings.proxy_headers = {"Proxy-Authorization": "Basic YTpi"}
        report = RULES.plan(api_client=client.ApiClient(settings, "Impersonate-User", "ann"))

    assert (names(report), set(logins)) == (["web-1"], {"Basic YTpi"})
    assert {(c.client, c.headers["Impersonate-User"]) for c in api.server.calls} == {("me", "ann")}


def test_its_hook_renews_a_rejected_token(api, settings):
    numbers = count(1)
    settings.api_key, settings.api_key_prefix = {"BearerToken": "0"}, {"BearerToken": "Bearer"}
    settings.refresh_api_key_hook = lambda it: it.api_key.update(BearerToken=str(next(numbers)))
    api.answers["pods"] = [status(401)]

    assert names(RULES.plan(api_client=client.ApiClient(settings))) == ["web-1"]
    assert [call.headers["Authorization"] for call in api.calls("pods")] == ["Bearer 1", "Bearer 2"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"tls_server_name": None, "assert_hostname": False}, None),
        ({"ca_cert_data": None, "verify_ssl": False}, None),
        ({"tls_server_name": None}, "certificate"),
        ({"ssl_ca_cert": "missing.pem"}, "cannot use the ApiClient: its ssl_ca_cert missing.pem"),
        (
            {"api_key": {"BearerToken": "old"}, "refresh_api_key_hook": lambda it: 1 / 0},
            "its token hook raised ZeroDivisionError",
        ),
    ],
)
def test_its_other_settings_count(settings, changes, cause, monkeypatch):
    monkeypatch.setattr("host.kube.client.READ_ATTEMPTS", 1)
    for name, value in changes.items():
        setattr(settings, name, value)
    if cause is None:
        assert names(RULES.plan(api_client=client.ApiClient(settings))) == ["web-1"]
    else:
        with pytest.raises(ClusterError, match=cause):
            RULES.plan(api_client=client.ApiClient(settings))


def test_mistakes_are_named(settings):
    with pytest.raises(TypeError, match="ApiClient, not Configuration"):
        RULES.evict(api_client=settings)
    with pytest.raises(ValueError, match="not both"):
        RULES.evict(api_client=client.ApiClient(settings), context="other")
    with pytest.raises(TypeError, match="a mapping or a kubernetes model, not object"):
        RULES.plan(snapshot=[object()])
    bare = client.V1Pod(metadata=client.V1ObjectMeta(name="a"), spec={"containers": []})
    with pytest.raises(InputError, match=r"snapshot\[1\].metadata.uid: a pod needs a UID"):
        RULES.plan(snapshot=[node("n1"), bare])


def test_the_package_is_not_imported_until_it_is_used():
    program = (
        "import sys, host, host.runs.live, webhook_sdk.testing as t\n"
        f"host.Descheduler({policy()!r}).plan(snapshot=[t.node('n1')])\n"
        "print('kubernetes' in sys.modules)"
    )
    assert processes.run(sys.executable, "-c", program).stdout == "False\n"
