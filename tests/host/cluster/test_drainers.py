"""Which nodes count as draining, and for how long an eviction from one may be held."""

import math

import pytest

from host.cluster.drainers import is_draining, patience_of
from webhook_sdk import Node, Taint

SPOT = {"karpenter.sh/capacity-type": "spot"}


def marked(*keys, **parts):
    return Node(name="n1", taints=tuple(Taint(key=k, effect="NoSchedule") for k in keys), **parts)


@pytest.mark.parametrize(
    ("node", "seconds"),
    [
        (marked(unschedulable=True), math.inf),
        (marked("karpenter.sh/disrupted"), math.inf),
        (marked("karpenter.sh/disruption"), math.inf),
        (marked("karpenter.sh/disrupted", labels=SPOT), 75),
        (marked("node.kubernetes.io/unschedulable", labels=SPOT), math.inf),
        (marked("ToBeDeletedByClusterAutoscaler"), 90),
        (marked("aws-node-termination-handler/scheduled-maintenance"), 90),
        (marked("aws-node-termination-handler/spot-itn", "karpenter.sh/disrupted"), 30),
        (marked("cloud.google.com/impending-node-termination", unschedulable=True), 10),
        (marked("node.kubernetes.io/out-of-service"), 0),
    ],
)
def test_the_least_patient_tool_sets_the_deadline(node, seconds):
    assert is_draining(node)
    assert patience_of(node) == seconds


@pytest.mark.parametrize(
    "key", ["DeletionCandidateOfClusterAutoscaler", "descheduler-host.io/closed", "dedicated"]
)
def test_other_taints_are_no_drain(key):
    assert not is_draining(marked(key))
