"""What holds an urgent strategy, and what does not."""

import json

import pytest

from tests.host.cycle.bench import LEDGER, ledger_map
from tests.support.moves import leaving, moving_policy
from webhook_sdk.testing import NOW, disruption_budget, node, pod

SPOT = "s1", "s2", "s3"
NODES = [*map(node, SPOT), node("n1"), node("n2")]
PODS = [pod(f"app{n}-1", name, labels={"on": name}) for n, name in enumerate(SPOT)]


@pytest.fixture
def plan(cli, serve):
    def run(objects, *, urgent, safety=None, most="100%"):
        hook, moves = (
            serve(leaving(*SPOT, close=True)),
            {"closeNodes": True, "maxClosedNodes": most},
        )
        safety = {"ledger": LEDGER, **(safety or {})}
        return cli.plan(moving_policy(hook.url, moves, safety=safety, urgent=urgent), objects)

    return run


@pytest.mark.parametrize(("urgent", "moved"), [(False, 1), (True, 3)])
def test_the_cap_on_closed_nodes(plan, urgent, moved):
    assert len(plan([*NODES, *PODS], urgent=urgent, most=1).evicted) == moved


@pytest.mark.parametrize(("urgent", "moved"), [(False, 0), (True, 3)])
def test_an_outage(plan, urgent, moved):
    outcome = plan(
        [*NODES, node("lost", ready=False), *PODS], urgent=urgent, safety={"maxUnreadyNodes": 0}
    )
    assert len(outcome.evicted) == moved


@pytest.mark.parametrize(("urgent", "moved"), [(False, 2), (True, 3)])
def test_a_cooldown(plan, urgent, moved):
    cooling = {"touchedAt": NOW.timestamp(), "pausedUntil": NOW.timestamp() + 600}
    backoffs = {"main/Hook default/ReplicaSet/app0": cooling}
    ledger = ledger_map(json.dumps({"version": 3, "backoffs": backoffs}))
    assert len(plan([*NODES, *PODS, ledger], urgent=urgent).evicted) == moved


def test_budgets_opt_outs_and_the_pause_still_hold(plan):
    kept = pod("kept-1", "s2", annotations={"descheduler-host.io/do-not-evict": "true"})
    objects = [
        *NODES,
        PODS[0],
        kept,
        PODS[2],
        disruption_budget("b", selector={"on": "s1"}, allowed=0),
    ]
    assert plan(objects, urgent=True).evicted == ["app2-1"]
    paused = ledger_map("")
    paused["metadata"]["annotations"] = {"descheduler-host.io/paused": "an incident"}
    assert plan([*objects, paused], urgent=True).evicted == []
