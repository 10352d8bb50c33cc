"""What a cycle's groups achieve once they have finished: empty nodes, and pods that start."""

from collections.abc import Collection, Iterable

from host.cluster.records import PodRecord
from host.cluster.snapshot import Snapshot
from host.cycle.report import Gain, Report
from host.strategies.pods import HOURS_IN_A_MONTH, MIRROR, belongs_to_node, gpus


def gain_of(report: Report, snapshot: Snapshot) -> Gain | None:
    groups = [group for group in report.groups if group.state in ("Moving", "Holding")]
    if not groups:
        return None
    moves = [*report.evictions, *report.in_flight]
    closed = {name for group in groups if not group.make_room_for for name in group.close_nodes}
    leaving = {move.uid for move in moves}
    staying = (
        record for record in snapshot.table.on_nodes(closed) if record.view.uid not in leaving
    )
    emptied = empty_among(closed & {move.node for move in moves}, staying)
    return gain_from(emptied, [pod for group in groups for pod in group.make_room_for], snapshot)


def empty_among(names: set[str], pods: Iterable[PodRecord]) -> set[str]:
    live = (r for r in pods if r.view.node in names and r.view.active and not r.view.terminating)
    return names - {record.view.node for record in live if keeps_node_in_use(record)}


def keeps_node_in_use(record: PodRecord) -> bool:
    return MIRROR not in record.annotations and not belongs_to_node(record.view)


def gain_from(emptied: Collection[str], started: Iterable[str], snapshot: Snapshot) -> Gain | None:
    nodes = [node for node in snapshot.nodes if node.name in emptied]
    prices = [node.price for node in nodes if node.price is not None]
    gain = Gain(
        nodes=[node.name for node in nodes],
        cpus=sum(node.allocatable.get("cpu", 0) for node in nodes) / 1000,
        gpus=sum(gpus(node.allocatable) for node in nodes),
        pending_pods=sorted(started),
        saving_per_month=round(sum(prices) * HOURS_IN_A_MONTH, 2) if prices else None,
        unpriced_nodes=[node.name for node in nodes if node.price is None],
    )
    return gain if gain.nodes or gain.pending_pods else None
