"""The page's chart and table of all nodes, before and after a plan."""

from collections import Counter
from collections.abc import Mapping
from itertools import cycle
from typing import Any, NamedTuple

from host.cluster.records import PodRecord
from host.cluster.snapshot import Snapshot
from host.cycle.node_facts import HEADINGS, NodeFacts
from host.cycle.report import Report
from host.runs.rescheduling import after_shutdowns, placed
from host.strategies.pods import gpus


class NodeChart(NamedTuple):
    """The snapshot has the prices. A report with no moves shows the nodes as they are."""

    snapshot: Snapshot
    report: Report
    # By node, a word or two to show beside its name, in place of the usual ones.
    notes: Mapping[str, str] = {}

    def data(self) -> dict[str, Any]:
        return {"facts": HEADINGS, "nodes": _nodes(self.report, self.snapshot, self.notes)}


def _nodes(
    report: Report, snapshot: Snapshot, own_notes: Mapping[str, str]
) -> list[dict[str, Any]]:
    """Requests as percentages of allocatable, before and after. Terminating pods are no load."""
    by_uid, moves = snapshot.table.by_uid, report.moves()
    routes = [(by_uid[m.uid], m.node, m.predicted_node) for m in moves if m.uid in by_uid]
    routes += _starting(report, snapshot)
    before, _ = after_shutdowns(snapshot)
    later = before.with_pods(
        placed(r, to or "", report.now) for r, _, to in routes if r.view.active
    )
    leaving = Counter(source for _, source, _ in routes)
    arriving = Counter(target for _, _, target in routes)
    emptied, rows = set(report.gain.nodes if report.gain else ()), []
    closed = {name for group in report.groups if group.deadline for name in group.close_nodes}
    for node in snapshot.nodes:
        name = node.name
        notes = {
            "emptied": name in emptied,
            "closed": name in closed,
            "cordoned": node.unschedulable,
        }
        note = next((word for word, holds in notes.items() if holds), "")
        row = {
            "name": name,
            "note": own_notes.get(name, note if node.ready else "not ready"),
            "emptied": name in emptied,
            "facts": NodeFacts.of(node),
            "price": node.price,
            "out": leaving[name],
            "in": arriving[name],
        }
        loads = [_amounts(at.table.requested.get(name, {})) for at in (before, later)]
        for resource, size in _amounts(node.allocatable).items():
            if size or resource != "gpu":
                row[resource] = [round(100 * at[resource] / size, 1) if size else 0 for at in loads]
        rows.append(row)
    return rows


def _starting(report: Report, snapshot: Snapshot) -> list[tuple[PodRecord, str, str | None]]:
    """The Pending pods that get room. A gang is taken to spread evenly over its nodes."""
    waiting = {f"{r.view.namespace}/{r.view.name}": r for r in snapshot.table.on_nodes([""])}
    return [
        (waiting[name], "", node)
        for group in report.groups
        if group.state in ("Moving", "Holding")
        for name, node in zip(group.make_room_for, cycle(group.close_nodes))
        if name in waiting
    ]


def _amounts(resources: Mapping[str, int]) -> dict[str, int]:
    return {name: resources.get(name, 0) for name in ("cpu", "memory")} | {"gpu": gpus(resources)}
