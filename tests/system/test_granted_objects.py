"""Other kinds, as a real API server lists and watches them."""

import base64
import json

import pytest

from tests.support.http import decisions
from tests.support.policies import EVERY_RUNNING_POD, policy
from tests.support.processes import wait_until
from webhook_sdk.testing import node, pod

SECRETS = {"apiVersion": "v1", "kind": "Secret", "fields": ["metadata"]}
MAPS = {"apiVersion": "v1", "kind": "ConfigMap", "fields": ["data"]}
PODS = {"apiVersion": "v1", "kind": "Pod", "fields": ["spec"]}
MICE = {"apiVersion": "example.com/v1", "kind": "Mouse", "resource": "mice", "fields": ["spec"]}
MICE_PATH = "/apis/example.com/v1/mice"
VALUE = base64.b64encode(b"hunter2").decode()


def made(kind, name, namespace="default", **keys):
    metadata = {"namespace": namespace, "name": name, **keys.pop("metadata", {})}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **keys}


def install_mice(api):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "example.com",
        "scope": "Cluster",
        "names": {"kind": "Mouse", "plural": "mice"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    kind = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    api.add({**kind, "metadata": {"name": "mice.example.com"}, "spec": spec})
    mouse = {**MICE, "metadata": {"name": "jerry"}, "spec": {"size": 1}}
    wait_until(lambda: api.send("POST", MICE_PATH, mouse).ok, "the CRD to be served")


class Hook:
    def __init__(self, serve):
        self.server = serve(lambda call: decisions(call.json, evictions=[]))

    def policy(self, top=None, **objects):
        namespaces = {"include": ["default"]}
        hook = {
            "name": "Hook",
            "url": self.server.url,
            "namespaces": namespaces,
            "objects": objects,
        }
        return policy({"Hook": {}, **EVERY_RUNNING_POD}, webhooks=[hook], **(top or {}))

    @property
    def objects(self):
        return self.server.calls[-1].json["objects"]

    def names(self, key):
        return [found["metadata"]["name"] for found in self.objects.get(key, ())]


@pytest.fixture
def hook(serve, cluster):
    env = {"containers": [{"name": "app", "image": "app", "env": [{"name": "K", "value": VALUE}]}]}
    cluster.api.add(node("n1"), node("n2"), pod("web-1", "n1", spec=env))
    return Hook(serve)


def plan(cli, document, *flags):
    flags = "-o", "json", "--client-connection-qps=-1", *flags
    return cli("plan", "--policy-config-file", cli.file(document), *flags)


def test_a_snapshot_gives_what_the_cluster_gave_and_says_what_it_lacks(cluster, cli, hook):
    applied = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps({"data": VALUE})}
    cluster.api.add(
        made("Secret", "key", data={"key": VALUE}, metadata={"annotations": applied}),
        made("ConfigMap", "ledger", data={"ledger.json": "", "mode": "quiet"}),
        made("ConfigMap", "foreign", "other", data={"mode": "loud"}),
    )
    live = "--kubeconfig", cluster.kubeconfig
    top = {"safety": {"ledger": "default/ledger"}}
    document = hook.policy(top, secrets=SECRETS, maps=MAPS, pods=PODS)
    assert plan(cli, document, *live).status == 0
    sent = hook.objects
    assert (hook.names("secrets"), hook.names("pods")) == (["key"], ["web-1"])
    assert {"mode": "quiet"} in [found["data"] for found in sent["maps"]]

    wider = cli.file(hook.policy(top, secrets=SECRETS, maps=MAPS, pods=PODS, mice=MICE))
    saved = cli("snapshot", "--policy-config-file", wider, *live, "--client-connection-qps=-1").out
    offline = "--snapshot", cli.file(saved)
    outcome = plan(cli, document, *offline)

    assert (outcome.status, len(hook.server.calls), hook.objects) == (0, 2, sent)
    assert "PodDisruptionBudget" not in str(outcome.warnings)
    for text in (saved, json.dumps(sent)):
        assert not any(word in text for word in (VALUE, "loud", "managedFields"))
    for grant, cause in (
        (MICE, "when the snapshot was taken: the cluster does not serve mice in example.com/v1"),
        ({**SECRETS, "kind": "Event"}, "the snapshot has no Event objects"),
        ({**MICE, "fields": ["status"]}, "for fewer fields or namespaces"),
        ({**PODS, "fields": ["status"]}, "only what the host itself reads of Pod objects"),
    ):
        assert cause in plan(cli, hook.policy(it=grant), *offline).errors["Hook"]


def test_a_forbidden_kind_fails_only_its_strategy(cluster, cli, hook):
    kubeconfig = cluster.kubeconfig_with(
        {"apiGroups": [""], "resources": ["nodes", "namespaces", "pods"], "verbs": ["list", "get"]},
        {"apiGroups": ["policy"], "resources": ["poddisruptionbudgets"], "verbs": ["list"]},
        {"apiGroups": [""], "resources": ["pods/eviction"], "verbs": ["create"]},
    )

    outcome = cli.evict(hook.policy(maps=MAPS), kubeconfig)

    assert "objects.maps: not allowed to list configmaps" in outcome.errors["Hook"]
    assert (hook.server.calls, cluster.evicted()) == ([], ["web-1"])


def test_the_service_follows_changes_a_new_policy_and_a_late_kind(
    cluster, cli, hook, start_service
):
    cluster.api.add(made("Secret", "old", data={"key": VALUE}))
    file = cli.file(hook.policy(mice=MICE))
    service = start_service(file).ready()

    [error] = service.cycle()["errors"]
    assert "the cluster does not serve mice in example.com/v1" in error["message"]
    assert (hook.server.calls, cluster.evicted()) == ([], ["web-1"])

    def shown(key, names):
        wait_until(lambda: not service.cycle()["errors"] and hook.names(key) == names, str(names))

    install_mice(cluster.api)
    shown("mice", ["jerry"])
    cli.file(hook.policy(secrets=SECRETS), file.name)
    shown("secrets", ["old"])
    cluster.api.add(made("Secret", "new", data={"key": VALUE}))
    cluster.api.call("DELETE", "/api/v1/namespaces/default/secrets/old")
    shown("secrets", ["new"])

    reads = [
        entry
        for entry in cluster.audit()
        if entry.get("objectRef", {}).get("resource") == "secrets"
        and "descheduler" in entry["userAgent"]
    ]
    assert {entry["verb"] for entry in reads} == {"list", "watch"}
    [answer] = (entry["responseObject"] for entry in reads if entry["verb"] == "list")
    assert answer["kind"] == "PartialObjectMetadataList"
    assert VALUE not in json.dumps(answer)
