"""Marks that no open move accounts for, as after the ledger was deleted, and undoing them."""

from collections.abc import Container, Iterator
from typing import NamedTuple

from host.cluster.marks import SURPLUS, closing_signature
from host.cluster.records import PodRecord, controller_of
from host.cycle.actions import Change, PodName, Reattach, ReopenNode, Result, Ungate, UnmarkSurplus
from host.cycle.events import Warned
from host.cycle.methods import reattaching
from host.cycle.methods.method import Facts, Transition
from host.cycle.surging import replica_set_of
from host.cycle.wakeup import RETRY_SECONDS, Awaited


class Stray(NamedTuple):
    repair: Change
    description: str
    # This names the host that left the mark. Any host may remove a gate or a surplus mark.
    signature: str | None = None


def find(facts: Facts, gated_before: float) -> Iterator[Stray]:
    snapshot, ledger = facts.model.snapshot, facts.ledger
    recorded = {group.taint.value for group in ledger.groups.values() if group.taint}
    for node, taints in snapshot.closings.items():
        for value, taint in {taint.value: taint for taint in taints}.items():
            if value not in recorded:
                repair = ReopenNode(node, taint)
                yield Stray(repair, f"{node} was left closed", closing_signature(taint))
    for record in snapshot.table.in_classes(_is_marked):
        yield from _on_pod(record, facts, gated_before)


def split(strays: Iterator[Stray], ours: Container[str]) -> tuple[list[Stray], list[Stray]]:
    """Separates the marks that this host may undo from those of hosts with another ledger."""
    parts: tuple[list[Stray], list[Stray]] = [], []
    for stray in strays:
        parts[stray.signature is not None and stray.signature not in ours].append(stray)
    return parts


def reconcile(stray: Stray, facts: Facts, result: Result | None) -> Transition[Stray]:
    if isinstance(stray.repair, Reattach):
        pod = facts.model.state.by_uid[stray.repair.pod.uid].view
        # Only `cleanup` undoes a mark that has a record.
        record = facts.ledger.open_moves.get(pod.uid)
        action = reattaching.next_action(pod, record, facts, result)
    else:
        action = None if result else stray.repair
    if action:
        return Transition(stray, action)
    # Attaching a pod may leave a surplus mark, which a later run takes off.
    later = Awaited(facts.now + RETRY_SECONDS)
    if result and result.refused:
        error = Warned("", "sweep", f"{stray.description}: {result.refused.message}", is_error=True)
        return Transition(stray, None, later, [error])
    return Transition(None, None, later if isinstance(stray.repair, Reattach) else None)


def _is_marked(record: PodRecord) -> bool:
    return bool(record.detached_by) or record.at_our_gate or SURPLUS in record.annotations


def _on_pod(record: PodRecord, facts: Facts, gated_before: float) -> Iterator[Stray]:
    pod, name = record.view, PodName.of(record.view)
    if pod.terminating:
        return
    if record.at_our_gate and pod.created_at.timestamp() < gated_before:
        yield Stray(Ungate(name), f"{name} was left gated")
    if record.detached_by and pod.uid not in facts.ledger.open_moves:
        yield Stray(Reattach(name), f"{name} was left detached", record.detached_by)
    if SURPLUS in record.annotations and not _is_about_to_go(record, facts):
        yield Stray(UnmarkSurplus(name), f"{name} was left marked as surplus")


def _is_about_to_go(record: PodRecord, facts: Facts) -> bool:
    """Whether its ReplicaSet has a pod too many, or will have once a detached one is back."""
    owner, model = controller_of(record.view.owners), facts.model
    replica_set = replica_set_of(record.view, model.snapshot)
    if not owner or not replica_set:
        return False
    return (
        sum(not p.terminating for p in model.workloads.owned_by(owner.uid)) > replica_set.replicas
    )
