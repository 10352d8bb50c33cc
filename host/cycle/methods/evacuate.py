"""A background eviction: KubeVirt denies the request, and moves the machine by itself."""

from collections.abc import Iterator

from msgspec.structs import replace

from host.cluster.annotations import IN_PROGRESS, REQUEST_EVICT_ONLY
from host.cycle.actions import EvictPod, Result
from host.cycle.events import Declined, Ended, GaveUp, Noted
from host.cycle.ledger.records import EvacuateRecord, MoveRecord
from host.cycle.methods.method import Facts, Transition, common_fields, moved
from host.cycle.move import MethodName, Move, entry_for
from host.cycle.report import Code, Refused
from host.cycle.wakeup import Awaited
from webhook_sdk import evict

CONFIRMATION_SECONDS = 600

# What KubeVirt says when it has started a live migration.
_BEGUN = Refused(Code.ADMISSION_DENIED, "Eviction triggered evacuation")


def begin(move: Move, facts: Facts) -> EvacuateRecord:
    return EvacuateRecord(state="New", **common_fields(move, facts))


def begun_by_others(facts: Facts) -> Iterator[EvacuateRecord]:
    for record in facts.model.snapshot.table.in_classes(lambda r: IN_PROGRESS in r.annotations):
        if REQUEST_EVICT_ONLY in record.annotations:
            pod = record.view
            if pod.active and not pod.terminating and pod.uid not in facts.ledger.open_moves:
                entry = entry_for(pod, "", "", evict(pod, "it is being evacuated"))
                yield EvacuateRecord(
                    eviction=replace(entry, method=MethodName.EVACUATE.value),
                    workload=facts.model.workloads.of(pod),
                    state="Evacuating",
                )


def reconcile(
    record: EvacuateRecord, facts: Facts, result: Result | None
) -> Transition[MoveRecord]:
    if record.state != "New":
        return _follow(record, facts)
    if result is None:
        return Transition(record, EvictPod(record.eviction, _BEGUN))
    if (refused := result.refused) is None:
        return Transition(None, events=[moved(record, facts)])
    doubts = [Noted(record, "Unknown", refused.message)] * (refused.code is Code.OUTCOME_UNKNOWN)
    declined = Transition(None, events=[Declined(record.eviction, refused), *doubts])
    return after_denial(record, facts, refused) or declined


def after_denial(
    record: MoveRecord, facts: Facts, refused: Refused
) -> Transition[MoveRecord] | None:
    """The evacuation that this answer to an eviction has begun, if any."""
    if refused.code is not _BEGUN.code or _BEGUN.message not in refused.message:
        return None
    begun = EvacuateRecord(
        eviction=replace(record.eviction, method=MethodName.EVACUATE.value),
        workload=record.workload,
        state="Requested",
        deadline=facts.now + CONFIRMATION_SECONDS,
        began=record.began,
        group_key=record.group_key,
        handover=record.handover,
        # A handover looks out for the replacement, to verify it.
        owner=record.owner if record.handover else "",
        newest_pod=record.newest_pod,
    )
    return _waiting(begun)._replace(events=[moved(begun, facts, under_way=True)])


def _follow(record: EvacuateRecord, facts: Facts) -> Transition[MoveRecord]:
    """Follows the evacuation. A confirmed one has no deadline, since it can take hours."""
    pod = facts.original(record)
    if pod and pod.view.phase == "Failed":
        cause = "its pod has failed"
    elif pod is None or not pod.view.active or pod.view.terminating:
        return Transition(None, events=[Ended(record, succeeded=True)])
    elif IN_PROGRESS in pod.annotations:
        return _waiting(replace(record, state="Evacuating", deadline=0))
    elif record.state == "Evacuating":
        cause = "its evacuation was called off"
    elif facts.now > record.deadline:
        cause = "its evacuation did not begin"
    else:
        return _waiting(record)
    return Transition(None, events=[GaveUp(record, cause), Ended(record, succeeded=False)])


def _waiting(record: EvacuateRecord) -> Transition[MoveRecord]:
    """Keeps the move open. The pod's departure starts a run only for a group or a handover."""
    awaited = Awaited(
        subjects={record.eviction.uid} if record.group_key or record.handover else set()
    )
    if record.state == "Requested":
        awaited.by(record.deadline)
    return Transition(record, wait_for=awaited)
