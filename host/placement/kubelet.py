"""Why a pod would not run on a node, though the scheduler, or its template, puts it there."""

from collections.abc import Hashable

from host.cluster.records import PodRecord
from host.cluster.snapshot import Snapshot
from host.placement.attachments import disks_of
from webhook_sdk import Node, NodeIndex, Taint, tolerates

_OS = "kubernetes.io/os"
_CRITICAL_PRIORITY = 2_000_000_000
_MEMORY_PRESSURE = Taint(key="node.kubernetes.io/memory-pressure", effect="NoSchedule")


def why_not_run(record: PodRecord, name: str, nodes: NodeIndex, snapshot: Snapshot) -> str | None:
    """Says why the pod would not run on the node, as a clause that follows the node's name."""
    pod, node = record.view, nodes[name]
    if not node.ready:
        return "which is not ready"
    # An image that runs on one operating system is not taken to run on another.
    system = record.traits.os or (pod.node in nodes.all and nodes[pod.node].labels.get(_OS))
    if system and node.labels.get(_OS, system) != system:
        return f"which runs {node.labels[_OS]}, not {system}"
    for condition in node.conditions:
        if condition.status == "True" and _bars(condition.type, record):
            return f"which has the condition {condition.type}"
    for taint in node.taints:
        if taint.effect == "NoExecute" and not tolerates(pod.tolerations, taint):
            return f"whose taint {taint.key} it does not tolerate"
    if name not in nodes.matching(pod):
        return "which is outside its node selector or affinity"
    if (drivers := snapshot.csi_drivers.get(name)) is not None:
        for disk in disks_of(record, snapshot):
            if disk.driver not in drivers:
                return f"which lacks the volume driver {disk.driver}"
    return None


def kubelet_traits(node: Node, snapshot: Snapshot) -> Hashable:
    """All that `why_not_run` reads of a node, apart from the labels that a pod selects."""
    conditions = tuple(c.type for c in node.conditions if c.status == "True")
    taints = tuple(taint for taint in node.taints if taint.effect == "NoExecute")
    drivers = snapshot.csi_drivers.get(node.name)
    installed = None if drivers is None else frozenset(drivers)
    return node.ready, node.labels.get(_OS), conditions, taints, installed


def _bars(condition: str, record: PodRecord) -> bool:
    """Whether the kubelet refuses the pod under this condition.

    The condition has a taint too, but a pod may tolerate that, and it comes a moment later.
    """
    pod = record.view
    if condition == "NetworkUnavailable":
        return True
    if (pod.priority or 0) >= _CRITICAL_PRIORITY:
        return False
    if condition == "MemoryPressure":
        return pod.qos_class == "BestEffort" and not tolerates(pod.tolerations, _MEMORY_PRESSURE)
    return condition in ("DiskPressure", "PIDPressure")
