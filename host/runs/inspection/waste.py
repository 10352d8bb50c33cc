"""What the packing strategies would gain, and what keeps the other nodes in use."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from functools import partial

from host.cluster.drainers import is_draining
from host.cycle.candidates.protections import LOCAL_STORAGE
from host.cycle.gain import keeps_node_in_use
from host.cycle.report import Eviction, Report
from host.runs.inspection.hazards import Replicas, serves
from host.runs.inspection.result import Finding, label_of
from host.runs.inspection.starting_policy import CONSOLIDATE, PROFILE
from host.runs.pins import Pins
from host.strategies.packing.consolidate import ConsolidateNodesArgs
from host.strategies.pods import gpus
from host.text import counted
from webhook_sdk import Node, parse_duration

_waste = partial(Finding, topic="Waste")
_NO_WORKERS = "control-plane node", "virtual node"
_MIN_AGE = timedelta(seconds=parse_duration(ConsolidateNodesArgs().min_node_age))


def find_waste(report: Report, pins: Pins, replicas: Replicas) -> Iterator[Finding]:
    moves = {move.uid: move for move in (*report.evictions, *report.in_flight)}
    emptied, leaving = report.gain.nodes if report.gain else [], Counter[str]()
    leaving.update(move.node for move in moves.values())
    for group in (group for group in report.groups if group.state in ("Moving", "Holding")):
        for pod in group.make_room_for:
            yield _waste(
                code="PendingPodCouldStart",
                object=f"Pod {pod}",
                message=f"it would start once {counted(group.members, 'pod')} had moved away",
                advice="run MakeRoomForPendingPods",
                nodes=list(group.close_nodes),
            )
    for name in emptied:
        yield _waste(
            code="NodeCouldBeEmptied",
            object=f"Node {name}",
            message=f"other nodes have room for its {counted(leaving[name], 'pod')}",
            advice="run ConsolidateNodes; an autoscaler then has to remove the nodes",
            nodes=[name],
        )
    yield from _replicas_packed_together(moves, replicas)
    nodes = pins.loop.model.state.nodes
    # No node is spare while many are down.
    can_shrink = len(nodes) > 1 and not pins.loop.limits.unready_nodes.outage
    for node in nodes.values() if can_shrink else ():
        is_new = node.created_at and report.now - node.created_at < _MIN_AGE
        if node.ready and not is_new and not leaving[node.name] and _is_half_empty(node):
            yield from _why_in_use(node, pins)


def _replicas_packed_together(moves: dict[str, Eviction], replicas: Replicas) -> Iterator[Finding]:
    """Finds workloads that packing would put on one node, since their pods allow that."""
    for workload, own in replicas.items():
        before = {record.view.node for record in own}
        after = {
            (move.predicted_node if (move := moves.get(r.view.uid)) else None) or r.view.node
            for r in own
        }
        if len(before) > 1 and len(after) == 1 and serves(own[0]):
            yield _waste(
                code="ReplicasWouldShareNode",
                object=label_of(workload),
                message=f"packing would put all {len(own):,} of its replicas on one node",
                advice="first give it a topologySpreadConstraint on kubernetes.io/hostname",
                nodes=sorted(after),
            )


def _is_half_empty(node: Node) -> bool:
    used, size = node.requested, node.allocatable
    shares = [(used.get(name, 0), size.get(name, 0)) for name in ("cpu", "memory", "pods")]
    return all(2 * part < whole for part, whole in [*shares, (gpus(used), gpus(size))] if whole)


def _why_in_use(node: Node, pins: Pins) -> Iterator[Finding]:
    name, model, found = node.name, pins.loop.model, partial(_waste, nodes=[node.name])
    users = list(filter(keeps_node_in_use, model.pods_on(name)))
    if cause := pins.of_node(name):
        # A node that is on its way out, or that is no worker, is no waste.
        if not (is_draining(node) or node.closed or cause.endswith(_NO_WORKERS)):
            advice = "remove the cause, if the node may go"
            yield found(
                code="NodeIsKept", object=f"Node {name}", message=f"it {cause}", advice=advice
            )
    elif not users:
        yield found(
            code="NodeIsEmpty",
            object=f"Node {name}",
            message="no pod keeps it in use",
            advice="remove it, or lower the minimum size of its node group",
        )
    for record in () if cause else users:
        if reason := pins.of_pod(record, PROFILE, CONSOLIDATE):
            has_scratch = reason.endswith(f"an emptyDir {LOCAL_STORAGE}")
            yield found(
                code="LocalDataKeepsNode" if has_scratch else "PodKeepsNode",
                object=label_of(model.workloads.of(record.view)),
                message=reason,
                advice="if that data may be lost, set DefaultEvictor's evictEmptyDirPods: true"
                if has_scratch
                else "remove the cause, or gather such pods on a few nodes",
            )
