"""What a grant lets through, from a snapshot file or a case to the strategy."""

import json

import pytest
import yaml

from host.cluster.grants import Grant
from tests.support.http import decisions
from tests.support.policies import EVERY_RUNNING_POD, policy
from webhook_sdk import evict, strategy
from webhook_sdk.cli import main as sdk
from webhook_sdk.testing import node, pod, run

CLUSTER = [node("n1"), node("n2"), pod("web-1", "n1")]
SCALERS = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler"}
SECRETS = {"apiVersion": "v1", "kind": "Secret"}
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def scaler(name, namespace="default", **keys):
    spec = {"minReplicas": 2, "maxReplicas": 5}
    return {**SCALERS, "metadata": {"namespace": namespace, "name": name}, "spec": spec, **keys}


def cut(value, *fields):
    return Grant(api_version="v1", kind="Thing", fields=fields).cut(value)


@pytest.fixture
def plan(cli, serve):
    """Gives the outcome, and what the webhook was sent as `things`, or None."""

    def planned(grant, objects, **keys):
        server = serve(lambda call: decisions(call.json, evictions=[]))
        hook = {"name": "Hook", "url": server.url, "objects": {"things": grant}, **keys}
        outcome = cli.plan(policy({"Hook": {}, **EVERY_RUNNING_POD}, webhooks=[hook]), objects)
        return outcome, server.calls[0].json["objects"]["things"] if server.calls else None

    return planned


@pytest.mark.parametrize(
    ("kind", "plural"),
    [
        ("Ingress", "ingresses"),
        ("NetworkPolicy", "networkpolicies"),
        ("Gateway", "gateways"),
        ("Elasticsearch", "elasticsearches"),
        ("Endpoints", "endpoints"),
    ],
)
def test_the_plural_is_guessed(kind, plural):
    assert Grant(api_version="v1", kind=kind).plural == plural


def test_a_path_goes_through_lists_and_keys_with_dots():
    identity = {"name": "a", "namespace": "b", "uid": "c", "labels": {"d": "e"}}
    value = {
        "metadata": {**identity, "generation": 3, "annotations": {"a.b/c": "1", "a.b/d": "2"}},
        "spec": {"size": 1, "sizes": 2},
        "status": {"conditions": [{"type": "Ready", "message": "long"}, {}]},
    }
    fields = (
        "metadata.annotations.a.b/c",
        "spec.size",
        "status.conditions.type",
        "spec.sizes.x",
        "no",
    )

    assert cut(value, *fields) == {
        "metadata": {**identity, "annotations": {"a.b/c": "1"}},
        "spec": {"size": 1},
        "status": {"conditions": [{"type": "Ready"}, {}]},
    }


def test_what_may_hold_a_secret_is_withheld_at_any_depth():
    container = {
        "env": [{"name": "KEY", "value": "hunter2"}],
        "args": ["hunter2"],
        "livenessProbe": {"exec": {"command": ["hunter2"]}},
    }
    metadata = {"annotations": {LAST_APPLIED: "hunter2"}, "managedFields": ["hunter2"]}
    value = {
        "metadata": metadata,
        "spec": {
            "template": {"metadata": metadata, "spec": {"containers": [container]}},
            "manifests": [{**SECRETS, "stringData": {"key": "hunter2"}}],
        },
        "data": {"ledger.json": "hunter2", "mode": "quiet"},
    }

    text = json.dumps(cut(value, "metadata", "spec", "data"))

    assert "hunter2" not in text
    assert "KEY" in text
    assert "quiet" in text


def test_a_very_deep_object_is_cut_short():
    deep = []
    for _ in range(5000):
        deep = [deep]
    assert json.dumps(cut({"spec": deep}, "spec")).count("[") == 49


@pytest.mark.parametrize(
    ("grant", "keys", "message"),
    [
        ({**SECRETS, "fields": ["data"]}, {}, "only the metadata of a Secret"),
        ({**SECRETS, "kind": "Thing", "resource": "secrets", "fields": ["data"]}, {}, "only the"),
        ({**SCALERS, "fields": ["spec.containers.env.value"]}, {}, "it is never sent"),
        ({**SCALERS, "fields": ["spec.metrics[0]"]}, {}, "expected keys joined by dots"),
        ({**SCALERS, "resource": "pods/log"}, {}, "expected a lower-case plural"),
        ({**SCALERS, "apiVersion": "../v1"}, {}, "expected an API version"),
        (SCALERS, {"scope": "Pod"}, "objects: it needs scope Cluster"),
    ],
)
def test_a_bad_grant_makes_the_policy_invalid(plan, grant, keys, message):
    outcome, _ = plan(grant, CLUSTER, **keys)

    assert outcome.status == 2
    assert message in outcome.err


def test_a_veto_gets_no_objects(cli):
    hook = {"name": "Hook", "url": "https://hook.invalid", "objects": {"things": SCALERS}}
    outcome = cli("validate", cli.file(policy(vetoes=["Hook"], webhooks=[hook])))

    assert "Hook has objects, which only a strategy gets" in outcome.err


def test_objects_are_cut_to_fields_and_namespaces(plan):
    objects = [*CLUSTER, scaler("b"), scaler("a"), scaler("c", "other")]

    _, things = plan(
        {**SCALERS, "fields": ["spec.minReplicas"]}, objects, namespaces={"exclude": ["other"]}
    )

    assert things == [
        {"metadata": {"namespace": "default", "name": name}, "spec": {"minReplicas": 2}}
        for name in "ab"
    ]


@pytest.mark.parametrize(("kind", "names"), [("Node", ["n1", "n2"]), ("Namespace", ["default"])])
def test_of_the_kinds_in_no_namespace_only_namespaces_are_narrowed(plan, kind, names):
    spaces = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        for name in ("default", "other")
    ]
    grant = {"apiVersion": "v1", "kind": kind}

    _, things = plan(grant, [*CLUSTER, *spaces], namespaces={"include": ["default"]})

    assert [thing["metadata"]["name"] for thing in things] == names


@pytest.mark.parametrize("write", [json.dumps, yaml.safe_dump])
def test_a_kind_that_the_host_reads_too_has_the_fields_that_the_host_skips(plan, write):
    items = [*CLUSTER[:2], pod("web-1", "n1", spec={"hostname": "www"})]
    text = write(json.loads(json.dumps({"apiVersion": "v1", "kind": "List", "items": items})))

    outcome, [thing] = plan({"apiVersion": "v1", "kind": "Pod", "fields": ["spec.hostname"]}, text)

    assert (thing["spec"], outcome.evicted) == ({"hostname": "www"}, ["web-1"])


def test_a_whole_secret_in_a_file_gives_only_its_metadata(plan):
    annotations = {LAST_APPLIED: '{"data": "hunter2"}', "owner": "shop"}
    metadata = {"namespace": "default", "name": "key", "annotations": annotations}
    secret = {**SECRETS, "metadata": metadata, "data": {"key": "hunter2"}}

    _, things = plan({**SECRETS, "fields": ["metadata"]}, [*CLUSTER, secret])

    assert things == [{"metadata": {**metadata, "annotations": {"owner": "shop"}}}]


@pytest.mark.parametrize(
    ("objects", "cause"),
    [
        ([], "the snapshot has no HorizontalPodAutoscaler objects of autoscaling/v2"),
        ([scaler("a", apiVersion="autoscaling/v1")], "the snapshot has no"),
        ([scaler("a"), scaler(None)], "has no metadata.name"),
        ([scaler(f"a{n}", spec="x" * 2**20) for n in range(17)], "the limit of 16 MiB"),
    ],
    ids=["absent", "another version", "nameless", "too large"],
)
def test_objects_that_cannot_be_had_fail_only_their_strategy(plan, objects, cause):
    outcome, things = plan({**SCALERS, "fields": ["spec"]}, [*CLUSTER, *objects])

    assert (things, outcome.evicted, list(outcome.errors)) == (None, ["web-1"], ["Hook"])
    assert outcome.errors["Hook"].startswith("objects.things: ")
    assert cause in outcome.errors["Hook"]


def test_an_empty_list_of_the_kind_or_a_case_shows_that_there_are_none(plan):
    empty = {**SCALERS, "kind": "HorizontalPodAutoscalerList", "items": []}
    case = {"nodes": [{"name": "n1"}, {"name": "n2"}], "evicted": []}

    assert plan(SCALERS, [*CLUSTER, empty])[1] == plan(SCALERS, case)[1] == []


@strategy("Scaled", objects={"scalers": {**SCALERS, "fields": ["spec.minReplicas"]}})
def scaled(request):
    for found in request.objects["scalers"]:
        reason = json.dumps(found.pop("spec"))
        yield from (evict(p, reason, intent="Restart") for p in request.candidates)


def test_a_function_gets_what_it_declares_in_the_host_and_in_the_harness(cli):
    objects = [*CLUSTER, scaler("web")]

    [eviction] = cli.plan(policy({"Scaled": {}}), objects, strategies=[scaled]).report["evictions"]

    assert eviction["reason"] == '{"minReplicas": 2}'
    assert (run(scaled, objects).evicted, run(scaled, CLUSTER).evicted) == (["web-1"], [])


def test_a_served_function_fails_if_it_is_not_granted_what_it_declares(cli, registered):
    outcome = cli.plan(policy({"Scaled": {}}, webhooks=[registered(scaled)]), CLUSTER)

    assert "its registration lacks objects: scalers" in outcome.errors["Scaled"]


def test_the_sdk_prints_the_grant_and_checks_a_url_with_it(registered, capsys):
    assert sdk(["registration", f"{__name__}:scaled"]) == 0
    [entry] = yaml.safe_load(capsys.readouterr().out)
    check = ["test", "--url", registered(scaled)["url"]]

    assert entry["objects"] == scaled.objects
    assert (sdk(check), sdk([*check, "--objects", json.dumps(entry["objects"])])) == (1, 0)
