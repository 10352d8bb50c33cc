"""A refusal says why each of the decision's targets cannot have the pod."""

import json

import pytest

from benchmarks.placement.clusters import bound_volume
from host.cycle.admission import targets as explaining
from host.cycle.past_decisions import MAX_REFUSAL_BYTES
from host.kube.move_requests import event_answering
from host.strategies.requested import MOVE_TO
from tests.host.cycle.bench import LEDGER
from tests.host.placement import shapes
from tests.host.placement.shapes import ZONE, ballast, machine
from tests.support.http import decisions
from tests.support.policies import policy, webhook_policy
from webhook_sdk.testing import pod

ELSEWHERE = "it would land on empty, which is not a target"
PORT = {"containers": [{"name": "app", "ports": [{"containerPort": 80, "hostPort": 80}]}]}
# The scheduler prefers the node `empty` to every other.
NODES = [machine("old", unschedulable=True), machine("empty", "a"), machine("n2", "b")]
WEB = pod("web-1", "old", cpu=2)
VOLUME, CLAIM = bound_volume("data", "default")
VOLUME["metadata"]["labels"] = {ZONE: "a"}


@pytest.fixture
def ask(cli, serve):
    """Decides on all candidates in round 1. Gives the command's outcome, and the last request."""

    def run(objects, fields, *, command=(), reply=None, top=None, evictor=None):
        def answer(call):
            chosen = decisions(call.json)["evictions"] if call.json["round"] == 1 else []
            more = (reply or {}) if chosen else {}
            chosen = [{**decision, **fields} for decision in chosen]
            return decisions(call.json, evictions=chosen, replan=True, **more)

        hook, top = serve(answer), top or {}
        safety = {"placementCheck": True, **top.get("safety", {})}
        rules = webhook_policy(hook.url, {**top, "safety": safety}, evictor)
        if command:
            return cli(*command, *cli.inputs(rules, objects)), None
        return cli.plan(rules, objects), hook.calls[-1].json

    return run


@pytest.mark.parametrize(
    ("objects", "fields", "verdict"),
    [
        ([WEB, ballast("n2", 9)], {}, "n2 is short of cpu"),
        (
            [pod("web-1", "old", spec=PORT), pod("proxy", "n2", owner="", spec=PORT)],
            {},
            "n2 has host port 80 in use",
        ),
        (
            [VOLUME, CLAIM, pod("web-1", "old", spec=shapes.mounts("data"))],
            {},
            "n2 is out of its volumes' reach",
        ),
        ([WEB, ballast("n2", 5)], {}, "it fits n2, but steering is off (moves.steer)"),
        (
            [WEB, ballast("n2", 5)],
            {"maxUtilization": {"cpu": 60}},
            "it could land on n2, and take it to cpu 70%, over 60%",
        ),
    ],
    ids=["full", "port", "volume", "unsteered", "another aim"],
)
def test_the_report_and_the_next_round_say_why(ask, objects, fields, verdict):
    result, request = ask([*NODES, *objects], {"targetNodes": ["n2", "n9"], **fields})
    targets = {"n2": verdict, "n9": "there is no node n9"}
    message = f"{verdict}; there is no node n9; {ELSEWHERE}"
    for entry in (*result.report["refusals"], *request["outcomes"]):
        assert entry | {"code": "WouldMissTarget", "message": message, "targets": targets} == entry
    assert len(result.report["refusals"]) == len(request["outcomes"]) == 1


@pytest.mark.parametrize("command", [("plan",), ("explain", "default/web-1")])
def test_tables_say_it_too(ask, command):
    done, _ = ask([*NODES, WEB, ballast("n2", 9)], {"targetNodes": ["n2"]}, command=command)
    assert "n2 is short of cpu" in " ".join(done.out.split())


def test_explain_lists_the_targets(ask):
    command = "explain", "default/web-1", "-o", "json"
    done, _ = ask([*NODES, WEB], {"targetNodes": ["old"]}, command=command)
    [finding] = json.loads(done.out)["pods"][0]["findings"]
    assert finding["targets"] == {"old": "it is on old already"}


def test_a_steered_pod_needs_room_at_once(ask):
    steered = {"safety": {"ledger": LEDGER}, "moves": {"steer": True}}
    objects = [*NODES, pod("a-1", "n2", cpu=9), pod("b-1", "old", cpu=2), machine("n3")]
    objects[-3]["spec"]["nodeSelector"] = {ZONE: "a"}
    result, _ = ask(objects, {"targetNodes": ["n2", "empty"]}, top=steered)
    [refusal] = result.report["refusals"]
    assert (result.evicted, refusal["targets"]) == (
        ["a-1"],
        {"n2": "n2 is short of cpu until evicted pods have gone", "empty": "empty is short of cpu"},
    )


def test_a_refusal_by_node_fit_tells_of_the_targets(ask):
    objects = [*NODES, pod("web-1", "old", cpu=11)]
    result, _ = ask(objects, {"targetNodes": ["n2"]}, evictor={"nodeFit": True})
    [refusal] = result.report["refusals"]
    assert refusal["message"] == "n2 is short of cpu; it fits no other node (nodeFit)"


def test_many_targets_are_counted_and_only_some_are_listed(ask):
    tainted = [machine(f"t{number}", taints=["gpu:NoSchedule"]) for number in range(30)]
    names = [*(f"t{number}" for number in range(30)), "n2", "n2", "x" * 5000]
    result, _ = ask([*NODES, *tainted, WEB, ballast("n2", 5)], {"targetNodes": names})
    [refusal] = result.report["refusals"]
    assert list(refusal["targets"]) == names[: explaining.MAX_TARGETS]
    assert refusal["message"] == (
        "of its 32 targets, 30 with a taint that it does not tolerate, 1 with room for it, "
        f"1 unknown; t0 has a taint that it does not tolerate; {ELSEWHERE}"
    )


def test_only_so_many_refusals_are_explained(ask, monkeypatch):
    monkeypatch.setattr(explaining, "MAX_EXPLAINED", 2)
    pods = (pod(f"web-{number}", "old") for number in range(3))
    result, _ = ask([*NODES, *pods], {"targetNodes": ["n9"]})
    assert [bool(entry["targets"]) for entry in result.report["refusals"]] == [True, True, False]


def test_a_strategy_learns_nothing_of_nodes_outside_its_profile(ask):
    nodes = [machine("old", "a", unschedulable=True), machine("n1", "a"), machine("n2", "b")]
    objects = [*nodes, machine("n3", "b"), ballast("n1", 9), ballast("n2", 9), WEB]
    top = {"nodeSelector": f"{ZONE}=a"}
    result, request = ask(objects, {"targetNodes": ["n1", "n2", "n9"]}, top=top)
    [refusal], [outcome] = result.report["refusals"], request["outcomes"]
    assert refusal["targets"]["n2"] == "n2 is short of cpu"
    assert outcome["targets"] == {
        "n1": "n1 is short of cpu",
        "n2": "no node n2 matches the profile's nodeSelector",
        "n9": "no node n9 matches the profile's nodeSelector",
    }
    assert "n3" in refusal["message"]
    assert "n3" not in outcome["message"]


def test_in_a_group_the_member_at_fault_has_the_targets(ask):
    objects = [*NODES[::2], pod("a-1", "old", cpu=6), pod("b-1", "old", cpu=6)]
    fields = {"targetNodes": ["n2"], "group": "all"}
    result, request = ask(objects, fields, reply={"groups": [{"name": "all"}]})
    for entries in (result.report["refusals"], request["outcomes"]):
        assert [entry["targets"] for entry in entries] == [{}, {"n2": "n2 is short of cpu"}]
        for entry in entries:
            assert "default/b-1 cannot go (WouldStayPending: n2 is short of cpu" in entry["message"]


def test_a_strategy_is_not_told_of_other_pods_or_of_a_vetos_reason(bench, serve):
    hidden = pod("secret-1", "n1", namespace="other")

    def answer(call):
        if call.json["kind"] == "VetoRequest":
            vetoes = [
                {"podUID": e["pod"]["uid"], "reason": "secret"} for e in call.json["evictions"]
            ]
            return {key: call.json[key] for key in ("apiVersion", "uid")} | {
                "kind": "VetoResponse",
                "vetoes": vetoes,
            }
        member, single = decisions(call.json)["evictions"]
        chosen = [single, *({**d, "group": "g"} for d in (member, {"podUID": "uid-hidden"}))]
        return decisions(call.json, evictions=chosen, groups=[{"name": "g"}])

    hidden["metadata"]["uid"], hook = "uid-hidden", serve(answer)
    seen = {"namespaces": {"include": ["default"]}, "include": ["history"]}
    webhooks = [{"name": "Hook", "url": hook.url, **seen}, {"name": "No", "url": hook.url}]
    rules = policy({"Hook": {}}, vetoes=["No"], webhooks=webhooks)
    objects = [hidden, pod("a-1", "n1"), pod("b-1", "n1")]
    assert str(bench.cycle(rules, objects).refusals).count("secret") == 3
    bench.cycle(rules, objects)
    history = [call.json["history"] for call in hook.calls if "history" in call.json][-1]
    assert {past["code"] for past in history} == {"NotOffered", "GroupRefused", "Vetoed"}
    assert all(past["message"] and "secret" not in str(past) for past in history)


def test_the_history_keeps_the_words_of_the_latest_refusals(bench, serve):
    names = [f"absent-{number}".ljust(200, "x") for number in range(20)]

    def answer(call):
        chosen = [{**d, "targetNodes": names} for d in decisions(call.json)["evictions"]]
        return decisions(call.json, evictions=chosen)

    hook = serve(answer)
    rules = webhook_policy(hook.url, {"safety": {"placementCheck": True}}, include=["history"])
    pods = [pod(f"web-{number:03}", "n1") for number in range(120)]
    bench.cycle(rules, pods)
    bench.cycle(rules, pods)
    history = hook.calls[-1].json["history"]
    assert (len(history), history[0]["targets"], history[0]["message"]) == (100, {}, "")
    assert history[-1]["targets"] == {name: f"there is no node {name}" for name in names}
    assert MAX_REFUSAL_BYTES / 2 < bench.ledger.largest < MAX_REFUSAL_BYTES + 1000


def test_whoever_asks_for_a_move_is_told_of_their_node(bench):
    asking = pod("web-1", "old", cpu=2, annotations={MOVE_TO: "n2"})
    rules = policy({"MoveRequestedPods": {}}, safety={"placementCheck": True})
    bench.cycle(rules, [*NODES, machine("n1", unschedulable=True), ballast("n2", 9), asking])
    [answer] = filter(None, map(event_answering, bench.events))
    assert answer["note"] == f"WouldMissTarget: n2 is short of cpu; {ELSEWHERE}"
