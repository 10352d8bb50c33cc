"""What `include: [eligibleNodes]` puts in a request."""

import json

import pytest

from benchmarks.placement.clusters import bound_volume
from host.cycle.candidates import node_sets
from tests.host.placement import shapes
from tests.host.placement.shapes import REQUIRED, ZONE, api_object, ballast, machine, machines
from tests.support.http import decisions
from tests.support.policies import policy, webhook_policy
from webhook_sdk import StrategyRequest, evict, strategy
from webhook_sdk.testing import node, pod

ZONED = [machine("n1", "a"), machine("n2", "a"), machine("n3", "b"), machine("n4", "c")]
WEB = {"labels": {"app": "web"}}


@pytest.fixture
def sent(cli, serve):
    """The plan's outcome and its requests. The placement check is off."""

    def run(objects, *include, top=None, **registration):
        hook = serve(lambda call: decisions(call.json, evictions=[]))
        rules = webhook_policy(hook.url, top, include=["eligibleNodes", *include], **registration)
        outcome = cli.plan(rules, objects)
        assert outcome.errors == {}
        return outcome, [call.json for call in hook.calls]

    return run


@pytest.fixture
def eligible(sent):
    def run(*arguments, **options):
        return {
            name: nodes
            for request in sent(*arguments, **options)[1]
            for name, nodes in sets_of(request).items()
        }

    return run


def sets_of(request):
    pods, sets = request["candidates"] + request["pendingPods"], request["nodeSets"]
    return {p["name"]: None if (i := p["eligibleNodes"]) is None else sets[i] for p in pods}


def test_every_filter_counts_but_free_resources(eligible):
    port = {"containers": [{"name": "app", "ports": [{"containerPort": 80, "hostPort": 80}]}]}
    volume, claim = bound_volume("data", "default")
    volume["metadata"]["labels"] = {ZONE: "a"}
    barred = machine("n5", "a", taints=["gpu:NoSchedule"]), machine("n6", "a", unschedulable=True)
    objects = [
        *ZONED, *barred, volume, claim, shapes.csi_node("n2", 0), ballast("n2", 10),
        pod("big-1", "n1", cpu=9),
        pod("picky-1", "n1", spec=shapes.requires("n1", "n4")),
        pod("port-1", "n1", spec=port),
        pod("proxy", "n3", spec=port, owner=""),
        pod("disk-1", "n1", spec=shapes.mounts("data")),
        pod("lost-1", "n1", spec=shapes.mounts("absent")),
        pod("device-1", "n1", spec={"resourceClaims": [{"name": "gpu"}]}),
    ]  # fmt: skip
    assert eligible(objects) == {
        "big-1": ["n1", "n2", "n3", "n4"],
        "picky-1": ["n1", "n4"],
        "port-1": ["n1", "n2", "n4"],
        "disk-1": ["n1"],
        "lost-1": None,
        "device-1": None,
    }


def test_replicas_that_avoid_each_other_share_one_set(sent):
    def member(number):
        labels = {"app": "db", "statefulset.kubernetes.io/pod-name": f"db-{number}"}
        return pod(f"db-{number}", f"n{number}", labels=labels, spec=shapes.avoids("db"))

    _, [request] = sent([*ZONED, member(1), member(2)])
    assert request["nodeSets"] == [["n3", "n4"]]
    assert [candidate["eligibleNodes"] for candidate in request["candidates"]] == [0, 0]


def test_a_pod_does_not_keep_itself_out_of_its_zone(eligible):
    term = {"topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": "web"}}}
    shape = {**WEB, "spec": {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}}
    found = eligible([*ZONED, pod("web-1", "n1", **shape), pod("web-2", "n3", **shape)])
    assert found == {"web-1": ["n1", "n2", "n4"], "web-2": ["n3", "n4"]}


def test_a_template_that_names_a_node_allows_no_other(eligible):
    spec = {"replicas": 1, "template": {"spec": {"nodeName": "n1"}}}
    objects = [*ZONED, api_object("apps/v1", "ReplicaSet", "web", spec=spec), pod("web-1", "n1")]
    found = eligible([*objects, pod("api-1", "n1")])
    assert found == {"web-1": ["n1"], "api-1": ["n1", "n2", "n3", "n4"]}


def test_a_waiting_pod_is_not_in_its_own_way(eligible):
    shape = {**WEB, "spec": shapes.avoids("web")}
    objects = [
        *machines(2),
        pod("web-1", "n1", **shape),
        pod("web-2", "", phase="Pending", **shape),
    ]
    assert eligible(objects, "pendingPods")["web-2"] == ["n2"]


def test_a_nominated_pod_repels_as_if_it_had_arrived(eligible):
    nominated = {"phase": "Pending", "status": {"nominatedNodeName": "n2"}, "cpu": 5, **WEB}
    pods = pod("web-1", "", **nominated), pod("shy-1", "n1", spec=shapes.avoids("web"))
    assert eligible([*machines(3), ballast("n2", 9), *pods]) == {"shy-1": ["n1", "n3"]}


@pytest.mark.parametrize("scope", ["Node", "Pod"])
def test_a_batch_has_only_its_own_sets_and_they_are_whole(sent, scope):
    pods = pod("a-1", "n1", spec=shapes.requires("n1", "n4")), pod("b-1", "n2")
    _, requests = sent([*ZONED, *pods], scope=scope, batchSize=1)
    assert sorted((list(sets_of(r).items()), len(r["nodeSets"])) for r in requests) == [
        ([("a-1", ["n1", "n4"])], 1),
        ([("b-1", ["n1", "n2", "n3", "n4"])], 1),
    ]


def test_no_set_names_a_node_outside_the_profile(eligible):
    top = {"nodeSelector": f"{ZONE}=a"}
    assert eligible([*ZONED, pod("web-1", "n1")], top=top) == {"web-1": ["n1", "n2"]}


def test_the_sets_add_at_most_a_quarter_and_serve_the_most_pods(sent, monkeypatch):
    monkeypatch.setattr(node_sets, "ALWAYS_ALLOWED_BYTES", 0)
    names = [f"node-{number:03}".ljust(60, "x") for number in range(100)]
    pods = [
        pod(f"a{app}-{i}", names[app + i], labels={"app": f"a{app}"}, spec=shapes.avoids(f"a{app}"))
        for app in range(40)
        for i in range(10 if app == 39 else 2)
    ]
    outcome, [request] = sent([*map(node, names), *pods])
    found, sets = sets_of(request), request.pop("nodeSets")
    size, rest = (len(json.dumps(part, separators=(",", ":"))) for part in (sets, request))
    assert rest / 6 < size < rest / 4
    assert found["a39-0"] == names[:39] + names[49:]
    left_out = sum(nodes is None for nodes in found.values())
    assert [warning[:33] for warning in outcome.warnings] == [
        f"eligibleNodes is null for {left_out} pods"
    ]


def test_a_later_strategy_sees_the_moves_of_an_earlier_one(cli):
    seen = {}

    @strategy("First")
    def first(request: StrategyRequest):
        return [evict(p, "because") for p in request.candidates if p.name == "web-1"]

    @strategy("Second", include=["eligibleNodes"])
    def second(request: StrategyRequest):
        seen.update({p.name: request.eligible_for(p) for p in request.candidates})
        return []

    objects = [machine("n1", unschedulable=True), *machines(3)[1:], ballast("n3", 5)]
    objects += pod("web-1", "n1", **WEB), pod("shy-1", "n3", spec=shapes.avoids("web"))
    outcome = cli.plan(policy({"First": {}, "Second": {}}), objects, strategies=[first, second])
    assert (outcome.evicted, seen) == (["web-1"], {"shy-1": ("n3",)})
