"""What a cycle leaves waiting, and which changes in the cluster are worth another run for that."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from host.cluster.annotations import acted_on
from host.cluster.marks import closing_signature
from host.cluster.objects import DisruptionBudget
from host.cluster.records import (
    ControllerRecord,
    NodeRecord,
    PodRecord,
    controller_of,
    is_unschedulable,
)
from host.cycle.ledger.records import MoveRecord
from webhook_sdk import Pod

# The host retries after this long where no change would wake it, as after a repair that failed.
RETRY_SECONDS = 15

PAUSED, RESUMED = "a pause", "no pause"
NODE_READINESS = "the readiness of a node"
UNSCHEDULABLE = "an unschedulable pod"


@dataclass
class Awaited:
    """A time, and subjects: the UID or name of a pod or of its controller, a node, or a budget."""

    at: float = math.inf
    subjects: set[str] = field(default_factory=set)
    # The moves that a single run waits for, each with the pods of its controller as last seen.
    replacements: list[tuple[MoveRecord, list[Pod]]] = field(default_factory=list)

    def by(self, moment: float) -> None:
        self.at = min(self.at, moment)

    def add(self, other: "Awaited") -> None:
        self.by(other.at)
        self.subjects |= other.subjects
        self.replacements += other.replacements


@dataclass
class Wakeup:
    open_moves: Awaited = field(default_factory=Awaited)
    # By profile and strategy, what would let its refused decisions go ahead.
    refusals: dict[tuple[str, str], Awaited] = field(default_factory=dict)
    # By profile and strategy, when it has asked to be run again.
    runs_again: dict[tuple[str, str], float] = field(default_factory=dict)
    # The cycle ended early for an urgent run.
    preempted: bool = False
    # A pause came after the open moves had had their turn, so another cycle must undo them.
    paused_late: bool = False

    def await_pause(self, *, paused: bool, seen_in_time: bool) -> None:
        """Makes the open moves wait for a pause, or for the end of the current one."""
        self.open_moves.subjects.add(RESUMED if paused else PAUSED)
        if paused:
            self.open_moves.replacements, self.paused_late = [], not seen_in_time
        if self.paused_late:
            self.open_moves.by(0)


def budgets_in(namespace: str) -> str:
    return f"budgets in {namespace}"


def about_nodes(names: Iterable[str]) -> set[str]:
    """Returns the subjects for a change to one of these nodes, or a pod landing on it."""
    return {f"node {name}" for name in names}


def marks_signed(signature: str | None) -> str:
    return f"marks of {signature}"


def subjects_of(old: Any, new: Any) -> set[str]:
    """Returns the subjects that a change concerns.

    `old` or `new` is None for a create or delete.
    """
    match new or old:
        case PodRecord(view=pod) if _progress(old) != _progress(new):
            owner = controller_of(pod.owners)
            subjects = {pod.uid, f"{pod.namespace}/{pod.name}", *([owner.uid] if owner else [])}
            if new and new.detached_by and not pod.terminating:
                subjects.add(marks_signed(new.detached_by))
            if new and pod.node and not (old and old.view.node):
                subjects |= about_nodes([pod.node])
            return subjects | {UNSCHEDULABLE} if new and is_unschedulable(pod) else subjects
        case NodeRecord(view=node) if _marks(old) != _marks(new):
            signatures = map(closing_signature, new.closings if new else ())
            subjects = {*about_nodes([node.name]), *map(marks_signed, signatures)}
            ready = {record.view.ready if record else True for record in (old, new)}
            return subjects | {NODE_READINESS} if len(ready) > 1 else subjects
        case ControllerRecord(uid=uid, controlled_by=owner) if old != new:
            return {uid, owner.uid} if owner else {uid}
        case DisruptionBudget() as budget if not new or budget.status.disruptions_allowed:
            return {budgets_in(budget.metadata.namespace)}
    return set()


def _progress(record: PodRecord | None) -> object:
    if record is None:
        return None
    pod = record.view
    return (
        pod.uid,
        pod.node,
        pod.ready,
        pod.active,
        pod.terminating,
        is_unschedulable(pod),
        record.detached_by,
        acted_on(record.annotations),
        [container.reason for container in pod.containers],
    )


def _marks(record: NodeRecord | None) -> object:
    return record and (
        record.closings,
        record.view.taints,
        record.view.unschedulable,
        record.view.ready,
    )
