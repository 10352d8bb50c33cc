"""The cluster after a cycle: evicted pods are gone, and their replacements run where predicted."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime

from msgspec import structs

from host.cluster.marks import BLOCKING_KEY
from host.cluster.objects import DisruptionBudget
from host.cluster.records import PodRecord, controller_of
from host.cluster.snapshot import Snapshot
from host.cycle.actions import Action, CloseNode, ReopenNode, Tolerate
from host.cycle.creation.jobs import after_eviction
from host.cycle.creation.replacement import Creation
from host.cycle.limits.disruption_budgets import DisruptionBudgets
from host.cycle.move import is_replaced
from host.cycle.report import Eviction
from host.cycle.workloads import Workloads
from host.placement.kubelet import why_not_run
from host.placement.predictor import Predictor
from webhook_sdk import Condition, NodeIndex, Pod, Toleration

_UNSCHEDULABLE = Condition(type="PodScheduled", status="False", reason="Unschedulable")


def after(
    snapshot: Snapshot, evictions: list[Eviction], now: datetime, scoring: Mapping[str, str]
) -> tuple[Snapshot, dict[str, Pod]]:
    """The new snapshot, and each replacement by the UID of the pod that it replaces."""
    entries, successors = {entry.uid: entry for entry in evictions}, _Successors(snapshot, now)
    gone = [record for record in snapshot.pods if record.view.uid in entries]
    born = {
        uid: successors.of(record, entries[uid])
        for uid, record in ((record.view.uid, record) for record in gone)
        if entries[uid].in_progress or is_replaced(record.view, entries[uid].intent)
    }
    later = snapshot.with_pods(born.values(), (record.view for record in gone))
    if "" in later.table.by_node:
        scheduled, by_uid = Predictor(later, scoring).scheduled, later.table.by_uid
        later = later.with_pods(placed(by_uid[uid], node, now) for uid, node in scheduled.items())
    replacements = {uid: later.table.by_uid[record.view.uid].view for uid, record in born.items()}
    budgets = _adjusted_budgets(snapshot, later.pods)
    return replace(later, jobs=successors.jobs, disruption_budgets=budgets), replacements


def after_shutdowns(snapshot: Snapshot) -> tuple[Snapshot, list[Pod]]:
    """Returns the snapshot without its terminating pods, and those pods."""
    ended = [record.view for record in snapshot.table.in_classes(lambda r: r.view.terminating)]
    return snapshot.with_pods((), ended), ended


def with_changes(snapshot: Snapshot, changes: Iterable[Action]) -> Snapshot:
    """Returns the snapshot with the taints and tolerations that a real cycle would have left."""
    closings, tolerations = dict(snapshot.closings), {}
    for change in changes:
        if isinstance(change, CloseNode):
            closings[change.node] = (change.taint,)
        elif isinstance(change, ReopenNode):
            closings.pop(change.node, None)
        elif isinstance(change, Tolerate):
            tolerations[change.pod.uid] = Toleration(key=BLOCKING_KEY, value=change.taint.value)
    guests = (snapshot.table.by_uid[uid] for uid in tolerations if uid in snapshot.table.by_uid)
    return replace(snapshot, closings=closings).with_pods(
        _tolerating(record, tolerations[record.view.uid]) for record in guests
    )


def _tolerating(record: PodRecord, extra: Toleration) -> PodRecord:
    view = structs.replace(record.view, tolerations=(*record.view.tolerations, extra))
    return structs.replace(record, view=view)


class _Successors:
    """Makes the replacements. One that would not be created or would not run stays Pending."""

    def __init__(self, snapshot: Snapshot, now: datetime) -> None:
        self._snapshot, self._now, self.jobs = snapshot, now, dict(snapshot.jobs)
        self._creation = Creation(replace(snapshot, jobs=self.jobs), Workloads(snapshot))
        self._nodes = NodeIndex(snapshot.nodes)

    def of(self, record: PodRecord, entry: Eviction) -> PodRecord:
        node, owner = entry.predicted_node or "", controller_of(record.view.owners)
        creation, successor = self._creation, _fresh_copy(record, self._now)
        lost = not entry.in_progress and (
            creation.not_recreated(record, ()) or creation.not_accepted(record)
        )
        if lost or (node and why_not_run(record, node, self._nodes, self._snapshot)):
            held = structs.replace(successor, view=structs.replace(successor.view, gated=True))
            return placed(held, "", self._now)
        if owner and owner.kind == "Job" and (key := (entry.namespace, owner.name)) in self.jobs:
            self.jobs[key], successor = after_eviction(self.jobs[key], successor)
        return placed(successor, node, self._now)


def _fresh_copy(record: PodRecord, now: datetime) -> PodRecord:
    """Makes a healthy copy of the pod. Its name gets a `+`, unless a StatefulSet owns it."""
    pod, owner = record.view, controller_of(record.view.owners)
    containers = tuple(
        structs.replace(
            container, restart_count=0, state="Running", reason="", exit_code=None, last_reason=""
        )
        for container in pod.containers
    )
    name = pod.name if owner and owner.kind == "StatefulSet" else f"{pod.name}+"
    view = structs.replace(
        pod,
        uid=f"{pod.uid}+",
        name=name,
        created_at=now,
        containers=containers,
        reason="",
        requests=pod.replacement_requests or pod.requests,
        replacement_requests=None,
    )
    return structs.replace(record, view=view, held=None)


def placed(record: PodRecord, node: str, now: datetime) -> PodRecord:
    condition = (
        Condition(type="Ready", status="True", last_transition_time=now) if node else _UNSCHEDULABLE
    )
    view = structs.replace(
        record.view,
        node=node,
        phase="Running" if node else "Pending",
        ready=bool(node),
        started_at=now if node else None,
        conditions=(condition,),
        nominated_node=None,
    )
    return structs.replace(record, view=view)


def _adjusted_budgets(
    snapshot: Snapshot, pods: Iterable[PodRecord]
) -> tuple[DisruptionBudget, ...]:
    """Adjusts each budget by the change in its Ready pods. Any other disruption passes."""
    disruptions, change = DisruptionBudgets(snapshot), Counter[str]()
    before, now = (
        {id(r): r.view for r in group if r.view.ready} for group in (snapshot.pods, pods)
    )
    for sign, ready, others in ((-1, before, now), (1, now, before)):
        for key in ready.keys() - others.keys():
            change.update(dict.fromkeys(disruptions.covering(ready[key]), sign))
    budgets = []
    for budget in snapshot.disruption_budgets:
        status, delta = (
            budget.status,
            change[f"{budget.metadata.namespace or 'default'}/{budget.metadata.name}"],
        )
        spare = status.disruptions_allowed or min(
            status.current_healthy - status.desired_healthy, 0
        )
        status = structs.replace(
            status,
            disruptions_allowed=max(spare + delta, 0),
            current_healthy=status.current_healthy + delta,
        )
        budgets.append(structs.replace(budget, status=status))
    return tuple(budgets)
