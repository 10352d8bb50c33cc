"""What a case can expect beyond which pods go."""

import pytest
from jsonschema import validate

from tests.support.deployments import deployment
from webhook_sdk import Group, State, Summary, evict, eviction_order, ranker, strategy
from webhook_sdk.schema_files import load_schema
from webhook_sdk.testing import check_cases, node, pod, run

CLUSTER = {
    "nodes": [{"name": "n1", "cpu": 2}, {"name": "n2"}, {"name": "n3", "unschedulable": True}],
    "pods": [{"name": name, "node": "n1", "cpu": 1} for name in ("a-1", "b-1")],
}
BOTH = {"evicted": ["a-1", "b-1"]}


@strategy("Mover")
def mover(request, args):
    yield Summary(f"saw {len(request.candidates)} pods")
    yield State({"runs": 1})
    for each in sorted(request.candidates, key=eviction_order)[: args.get("most")]:
        yield evict(each, "go", target_nodes=args.get("to"), group=args.get("group"))


@pytest.fixture
def faults(cli):
    def of(case, target=mover):
        validate(CLUSTER | case, load_schema("case/v1"))
        try:
            check_cases(target, cli.file(CLUSTER | case))
        except AssertionError as error:
            return [line.strip() for line in str(error).splitlines()[1:]]
        return []

    return of


@pytest.mark.parametrize(
    ("key", "right", "wrong", "fault"),
    [
        ("targets", {"a-1": ["n3", "n2"]}, {"a-1": []}, "a-1 should have the targets [], not"),
        ("landsOn", {"a-1": "n2"}, {"a-1": "n3"}, "a-1 should land on n3, not n2"),
        ("methods", {"a-1": "Evict"}, {"a-1": "Surge"}, "a-1 should go by Surge, not Evict"),
        ("groups", {"g": ["b-1", "a-1"]}, {"g": ["a-1"]}, "the group g should hold ['a-1'], but"),
        ("summary", "2 pods", "3 pods", "the summary should contain '3 pods', but is 'saw 2"),
        ("state", {"runs": 1}, {}, "the state should be {}, but is {'runs': 1}"),
    ],
)
def test_an_expectation_passes_only_if_it_is_met(faults, key, right, wrong, fault):
    case = {**BOTH, "args": {"to": ["n2", "n3"], "group": "g"}}
    assert faults(case | {key: right}) == []
    [found] = faults(case | {key: wrong})
    assert found.startswith(f"! {fault}")


def test_safety_turns_the_placement_check_on(faults):
    case = {"args": {"to": ["n3"]}, "safety": {"placementCheck": True}}
    assert faults(case | {"evicted": [], "refused": {"a-1": "WouldMissTarget"}}) == []


def test_a_refusal_must_have_the_words_that_the_case_gives(faults):
    case = {"args": {"to": ["n3"]}, "evicted": []}
    assert faults(case | {"messages": {"a-1": "n3 is cordoned"}}) == []
    [found] = faults(case | {"messages": {"a-1": "n3 is short of cpu"}})
    assert found.startswith("! a-1 should be refused with the words 'n3 is short of cpu', but was")


def test_a_target_that_is_no_node_fails_even_with_no_placement_check(faults):
    fault = "$.evictions[*].targetNodes: expected the names of nodes, got 'nowhere'"
    assert faults({**BOTH, "args": {"to": ["n2", "nowhere"]}}) == [fault]
    with pytest.raises(AssertionError, match="nowhere"):
        run(mover, [node("n1"), pod("a-1", "n1")], args={"to": ["nowhere"]})


def test_moves_lets_a_strategy_close_nodes(faults):
    seen = []
    looker = strategy("Looker")(lambda request: seen.append(request.capabilities) or [])
    for moves in ({}, {"closeNodes": True}):
        assert faults({"evicted": [], "moves": moves}, looker) == []
    assert ["closeNodes" in capabilities for capabilities in seen] == [False, True]


def test_a_group_that_closes_a_node_is_carried_out(faults):
    @strategy("Drain")
    def drain(request):
        if pods := [each for each in request.candidates if each.node == "n1"]:
            yield Group(name="n1", pace="Gradual", close_nodes=("n1",))
            yield from (evict(each, "drain", group="n1") for each in pods)

    case = {**BOTH, "moves": {"closeNodes": True}, "landsOn": {"a-1": "n2", "b-1": "n2"}}
    assert faults(case | {"then": [{"evicted": []}]}, drain) == []


def test_a_case_can_expect_a_surge(faults):
    case = {"pods": [], "objects": deployment(), "moves": {"surge": "SingleReplica"}}
    assert faults(case | {"evicted": ["web-abc-0"], "methods": {"web-abc-0": "Surge"}}) == []


def test_a_later_cycle_is_told_what_became_of_earlier_decisions(faults):
    seen = []

    @strategy("Learner", include=["history"])
    def learner(request):
        seen.append([(past.name, past.evicted) for past in request.history])
        yield from (evict(each, "go") for each in request.candidates if each.name == "a-1")

    assert faults({"evicted": ["a-1"], "then": [{"evicted": []}]}, learner) == []
    assert seen == [[], [("a-1", True)]]


def test_a_strategy_is_shown_the_costs_of_its_case(faults):
    assert faults({"args": {"most": 1}, "costs": {"a-1": 5}, "evicted": ["b-1"]}) == []


def test_a_ranker_is_held_to_the_order_and_the_costs(faults):
    cost = ranker("Cost")(lambda r: {p.uid: 5 for p in r.candidates if p.name == "a-1"})
    assert faults({"evicted": ["b-1", "a-1"], "costs": {"a-1": 5, "b-1": 0}}, cost) == []
    assert faults({**BOTH, "costs": {"a-1": 4}}, cost) == [
        "! the order should be a-1, b-1, but is b-1, a-1",
        "! a-1 should cost 4.0, not 5.0",
    ]
    assert faults({**BOTH, "ordered": False}, cost) == []


def test_a_ranker_that_fails_fails_its_case(faults):
    [fault] = faults(BOTH, ranker("Broken")(lambda request: 1 / 0))
    assert "ZeroDivisionError" in fault


def test_state_lasts_from_cycle_to_cycle_while_the_cluster_changes(faults):
    seen = []

    @strategy("Patient")
    def patient(request):
        seen.append((f"{request.now:%H:%M}", [p.name for p in request.candidates]))
        unready = [p for p in request.candidates if not p.ready]
        yield State({p.name: True for p in unready})
        yield from (evict(p, "still unready") for p in unready if p.name in request.state)

    turns_unready = {"pods": [{"name": "a-1", "node": "n1", "ready": False}], "evicted": []}
    then = [turns_unready, {"after": "1h", "evicted": ["a-1"]}, {"evicted": [], "state": {}}]

    assert faults({"evicted": [], "then": then}, patient) == []
    both = ["a-1", "b-1"]
    assert seen == [("00:00", both), ("00:05", both), ("01:05", both), ("01:10", ["b-1"])]
    [fault] = faults({"evicted": [], "then": [turns_unready, {"evicted": []}]}, patient)
    assert fault == "cycle 3: + a-1 should stay, but was evicted: still unready"


def test_a_case_describes_pending_pods_and_earlier_runs(faults):
    @strategy("Odd", include=["pendingPods"])
    def odd(request):
        for each in (*request.candidates, *request.pending_pods):
            [app] = each.containers
            traits = each.phase, app.image_id, app.last_reason, each.restart_policy
            if traits in (("Pending", "", "", "Always"), ("Running", "a@1", "OOMKilled", "Never")):
                yield evict(each, "odd")

    shape = {"imageID": "a@1", "lastReason": "OOMKilled", "restartPolicy": "Never"}
    pods = [{"name": "p-1"}, {"name": "q-1", "node": "n1", **shape}, *CLUSTER["pods"]]
    case = {"pods": pods, "safety": {"placementCheck": False}, "evicted": ["p-1", "q-1"]}
    assert faults(case, odd) == []


def test_run_takes_safety_and_costs_and_gives_the_decisions():
    objects = [node("n1", cpu=2), node("n2"), pod("a-1", "n1", cpu=1), pod("b-1", "n1", cpu=1)]
    args, safety = {"most": 1, "to": ["n2"]}, {"placementCheck": True}
    result = run(mover, objects, args=args, safety=safety, costs={"a-1": 1})
    assert (result.evicted, result.decisions["b-1"].target_nodes) == (["b-1"], ("n2",))
    assert result.report.evictions[0].predicted_node == "n2"
