import pytest

from tests.support.policies import EVERY_RUNNING_POD, policy
from webhook_sdk.testing import node, pod

TAINTS = {"RemovePodsViolatingNodeTaints": {}}
TAINTED, CORDONED = node("n1", taints=["old:NoSchedule"]), node("n1", unschedulable=True)
BARE = pod("shell", "n1", owner="")
NAMED = (
    "protected pods keep 1 tainted or cordoned node from emptying: "
    "default/shell on n1: it has no owner to recreate it"
)


@pytest.mark.parametrize(
    ("strategies", "objects"),
    [
        (TAINTS, [TAINTED]),
        (TAINTS, [CORDONED]),
        (EVERY_RUNNING_POD, [CORDONED, pod("web-1", "n1")]),
    ],
)
def test_a_protected_pod_on_a_node_that_should_empty_is_named(cli, strategies, objects):
    others = node("n2"), pod("agent-1", "n1", owner="DaemonSet")
    assert NAMED in cli.plan(policy(strategies), [*objects, BARE, *others]).warnings


@pytest.mark.parametrize(
    ("strategies", "held"),
    [
        (TAINTS, pod("shell", "n1", owner="", spec={"tolerations": [{"operator": "Exists"}]})),
        ({"RemovePodsViolatingNodeTaints": {"excludedTaints": ["old"]}}, BARE),
        ({"RemoveFailedPods": {}}, BARE),
    ],
)
def test_a_pod_that_nobody_wants_gone_is_not_named(cli, strategies, held):
    warnings = cli.plan(policy(strategies), [TAINTED, node("n2"), held]).warnings
    assert not [warning for warning in warnings if "from emptying" in warning]
