"""How other tools mark a node that they drain, and how long each waits for an eviction."""

import math
from collections.abc import Iterable

from webhook_sdk import Node

_KARPENTER = "karpenter.sh/disrupt"
# By the start of a taint's key, the seconds for which an eviction from such a node may be held.
_LONGEST_HOLD: dict[str, float] = {
    # cluster-autoscaler gives a pod two minutes, and tries every 10 s.
    "ToBeDeletedByClusterAutoscaler": 90,
    # The node has two minutes to live, and its pods need some of that to shut down.
    "aws-node-termination-handler/spot-itn": 30,
    # The handler's drain ends after two minutes.
    "aws-node-termination-handler/": 90,
    # A spot node on GKE has 30 s.
    "cloud.google.com/impending-node-termination": 10,
    # An update of the node group fails after 15 minutes.
    "eks.amazonaws.com/nodegroup": 600,
    _KARPENTER: math.inf,
    "medik8s.io/drain": math.inf,
    "shredder.ethos.adobe.net/upgrade-status": math.inf,
    "node.kubernetes.io/unschedulable": math.inf,
    # The node is down already.
    "node.cloudprovider.kubernetes.io/shutdown": 0,
    "node.kubernetes.io/out-of-service": 0,
}
# Karpenter marks a spot node that has two minutes to live just as one that it only replaces.
_KARPENTER_SPOT_LONGEST_HOLD = 75


def why_being_drained(taint_keys: Iterable[str], *, cordoned: bool) -> str | None:
    """Says which tool is draining the node, as a clause that follows the node's name."""
    if cordoned:
        return "is cordoned"
    keys = (key for key in taint_keys if key.startswith(tuple(_LONGEST_HOLD)))
    return next((f"is being drained by another tool (taint {key})" for key in keys), None)


def is_draining(node: Node) -> bool:
    keys = (taint.key for taint in node.taints)
    return why_being_drained(keys, cordoned=node.unschedulable) is not None


def patience_of(node: Node) -> float:
    """Returns how many seconds the least patient tool that has marked the node will wait."""
    marks = {mark for taint in node.taints for mark in _LONGEST_HOLD if taint.key.startswith(mark)}
    patience = min(map(_LONGEST_HOLD.__getitem__, marks), default=math.inf)
    if _KARPENTER in marks and node.labels.get("karpenter.sh/capacity-type") == "spot":
        return min(patience, _KARPENTER_SPOT_LONGEST_HOLD)
    return patience
