"""Every built-in says what it saw."""

import pytest

from host.strategies import UPSTREAM
from tests.host.strategies import shapes as s
from tests.support.policies import policy
from webhook_sdk.testing import disruption_budget, node, pod

CLUSTER = [
    *s.zones("a", "b"),
    node("c", labels={"zone": "c"}, taints=["old:NoSchedule"]),
    *s.replicas("web", "a", 3, cpu=2, spec=s.spreading("web")),
    *s.replicas("db", "b", 2, spec=s.avoiding("db")),
    pod("old-1", "c", age="50h", restarts=7, spec=s.requiring(s.in_zone("nowhere"))),
    pod("job-1", "b", phase="Failed", age="5m"),
]
SAID = {
    "PodLifeTime": (
        {"maxPodLifeTimeSeconds": 86400},
        "found 1 of 7 candidates in scope to meet every criterion; "
        "the oldest is 2d2h old, and the limit is 1d",
    ),
    "RemoveFailedPods": (
        {},
        "found 0 of 1 Failed candidates in scope to be at least 1h old and meet the other criteria",
    ),
    s.RESTARTS: (
        {"podRestartThreshold": 10},
        "found 0 of 1 restarted candidates in scope to meet every criterion; "
        "the highest count is 7, and the threshold is 10",
    ),
    s.TAINTS: (
        {},
        "found 1 of 3 nodes with a taint that counts; "
        "1 of the 1 candidates there do not tolerate it",
    ),
    s.AFFINITY: (
        {"nodeAffinityType": [s.REQUIRED]},
        "found 1 of 1 candidates with a node affinity on a node that does not suit it best, "
        "and a better node for 0",
    ),
    s.ANTI_AFFINITY: (
        {},
        "found 2 of 2 candidates with a required anti-affinity near a pod that they must avoid",
    ),
    "RemoveDuplicates": (
        {},
        "found 2 of 3 sets of copies with several on one node; pods over an even share: 2",
    ),
    s.SPREAD: (
        {},
        "found 1 of 1 spread constraints over their maxSkew; pods that could even them out: 2",
    ),
    s.LOW: (
        s.between(20, 62.5, numberOfNodes=2),
        "found 2 of 3 nodes open and at or under cpu 20%; 1 over cpu 62.5%; "
        "it acts only on more than numberOfNodes, 2",
    ),
    s.HIGH: (
        {"thresholds": {"cpu": 20}},
        "found 2 of 3 nodes at or under cpu 20%; 1 over that and open to their pods",
    ),
}


@pytest.mark.parametrize("name", UPSTREAM)
def test_the_summary_has_the_figures(cli, name):
    args, said = SAID[name]
    assert cli.plan(policy({name: args}), CLUSTER).summaries == {name: said}


@pytest.mark.parametrize("check", [False, True], ids=["unchecked", "checked"])
def test_there_is_a_summary_even_with_no_pods(cli, check):
    rules = policy(
        {name: args for name, (args, _) in SAID.items()}, safety={"placementCheck": check}
    )
    summaries = cli.plan(rules, s.NODES).summaries
    assert all(summaries[name].startswith("found ") for name in UPSTREAM)


def test_deviation_thresholds_are_given_as_they_worked_out(cli):
    rules = policy({s.LOW: s.between(10, 10, useDeviationThresholds=True)})
    said = "found 2 of 3 nodes open and at or under cpu 15%; 1 over cpu 35%"
    assert cli.plan(rules, CLUSTER).summaries == {s.LOW: said}


@pytest.mark.parametrize(("above", "warns"), [(10, True), (70, False)])
def test_a_mean_below_the_deviation_is_named_as_the_cause(cli, above, warns):
    rules = policy({s.LOW: s.between(40, above, useDeviationThresholds=True)})
    pods = [s.pod(f"web-{n}", f"n{n}", cpu=cpu) for n, cpu in enumerate(["10m", "10m", 6])]
    result = cli.plan(rules, [*(s.node(f"n{n}", cpu=8) for n in range(3)), *pods])
    assert "must be 40 points below that; lower thresholds.cpu" in result.summaries[s.LOW]
    assert any("it cannot act" in warning for warning in result.warnings) == warns


def test_later_rounds_do_not_replace_what_was_first_seen(cli):
    pods = s.replicas("web", "a", 4, spec=s.spreading("web"))
    objects = [*s.zones("a", "b"), *pods, disruption_budget("web", selector={}, allowed=1)]
    [run] = cli.plan(policy({s.SPREAD: {}}, safety={"placementCheck": True}), objects).report[
        "strategies"
    ]
    assert run["rounds"] > 1
    assert run["summary"].endswith("pods that could even them out: 2")
