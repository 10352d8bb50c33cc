"""Starting the replacement first: the pod is detached from its ReplicaSet, which makes another.

The pod keeps serving, and goes only once the workload is as available without it as it was with it.
Whatever else happens, the surge is undone.
"""

from msgspec.structs import replace

from host.cluster.records import PodRecord, ready_since
from host.cycle.actions import Detach, EvictPod, LetThrough, PodName, Result
from host.cycle.events import Declined, Ended, Event, GaveUp, Warned
from host.cycle.ledger.content import targets_key
from host.cycle.ledger.records import SurgeRecord
from host.cycle.methods import reattaching
from host.cycle.methods.method import (
    NOT_EVICTED_BY_OTHER_TOOL,
    PERMIT_SECONDS,
    Facts,
    Transition,
    common_fields,
    for_replacement,
    landing_fields,
    moved,
    why_called_off,
)
from host.cycle.methods.trouble import trouble_of
from host.cycle.move import Move, is_available
from host.cycle.report import GONE_CODES, Code, Refused
from host.cycle.surging import deployment_of, why_no_longer
from host.cycle.wakeup import RETRY_SECONDS, Awaited, budgets_in


def begin(move: Move, facts: Facts) -> SurgeRecord:
    workloads, targets = facts.model.workloads, move.decision.target_nodes
    counts = facts.model.counts(workload := workloads.of(move.pod))
    # A replica that is still starting, as after a scale-up, is waited for too.
    stuck = workloads.stuck(workload, facts.now - facts.timeout)
    return SurgeRecord(
        state="New",
        targets=None if targets is None else targets_key(targets),
        missing_replicas=min(max(counts.desired - counts.available, 0), stuck),
        **common_fields(move, facts),
        **landing_fields(move),
    )


def reconcile(record: SurgeRecord, facts: Facts, result: Result | None) -> Transition[SurgeRecord]:
    if result is None:
        return _detach(record, facts) if record.state == "New" else _resume(record, facts)
    if record.state == "Starting":
        return _after_detaching(record, facts, result.refused)
    if record.state == "Ready":
        return _after_eviction(record, facts, result)
    return _undoing(record, facts, result)


def _detach(record: SurgeRecord, facts: Facts) -> Transition[SurgeRecord]:
    original = facts.model.state.by_uid[record.eviction.uid]
    pod, starting = (
        original.view,
        replace(record, state="Starting", deadline=facts.now + facts.timeout),
    )
    # Much may have changed since the move was admitted, if its handover took long.
    if cause := why_no_longer(pod, facts.model):
        return Transition(
            None, events=[Declined(record.eviction, Refused(Code.CANNOT_SURGE, cause))]
        )
    # A drain finishes the surge of another host, which may have been killed.
    if original.detached_by:
        return _after_detaching(replace(starting, adopted=True), facts, None)._replace(
            wait_for=Awaited(facts.now)
        )
    deployment = deployment_of(pod, facts.model.snapshot)
    assert deployment
    return Transition(starting, Detach(PodName.of(pod), facts.signature, deployment[0]))


def _after_detaching(
    record: SurgeRecord, facts: Facts, refused: Refused | None
) -> Transition[SurgeRecord]:
    if refused is None:
        return _waiting(record, facts, moved(record, facts, under_way=True))
    if refused.code is Code.OUTCOME_UNKNOWN:
        return _undo(record, facts, f"it could not be detached: {refused.message}", Code.STOPPED)
    return Transition(None, events=[Declined(record.eviction, refused)])


def _resume(record: SurgeRecord, facts: Facts) -> Transition[SurgeRecord]:
    original = facts.original(record)
    if original is None or original.view.terminating:
        was_covered = record.replacement or record.state in ("Ready", "Permitted")
        if record.state != "Undoing" and was_covered:
            return Transition(None, events=[Ended(record, succeeded=True)])
        gave_up = GaveUp(record, record.cause or "it went before it had a replacement")
        return Transition(None, events=[gave_up, Ended(record, succeeded=False)])
    if record.state == "Undoing":
        return _undoing(record, facts, None)
    if called_off := _why_called_off(record, original, facts):
        return _undo(record, facts, called_off.message, called_off.code)
    if not original.detached_by:  # The cache may not show the mark yet.
        detached_at = record.deadline - facts.timeout if record.handover else record.began
        shown_by = min(detached_at + facts.cache_lag, record.deadline)
        if record.replacement or record.adopted or facts.now > shown_by:
            return _undo(record, facts, "someone has attached it again", Code.STOPPED)
        return _waiting(record, facts, until=shown_by)
    ready_at = _dispensable_from(record, original, facts)
    if ready_at is not None and ready_at <= facts.now:
        return _evict_or_permit(record, facts)
    if facts.now > record.deadline:
        causes = "no replacement was Ready within moves.timeout", trouble_of(record, facts)
        return _undo(record, facts, ": ".join(filter(None, causes)))
    return _waiting(record, facts, until=ready_at)


def _evict_or_permit(record: SurgeRecord, facts: Facts) -> Transition[SurgeRecord]:
    if record.state != "Permitted":
        action = LetThrough if facts.is_guarded(record) else EvictPod
        return Transition(replace(record, state="Ready"), action(record.eviction))
    if facts.now > record.deadline:
        return _undo(record, facts, NOT_EVICTED_BY_OTHER_TOOL, Code.CALLED_OFF)
    return Transition(record, None, for_replacement(record, facts, in_this_run=False))


def _why_called_off(record: SurgeRecord, original: PodRecord, facts: Facts) -> Refused | None:
    entry = record.eviction
    if called_off := why_called_off(record, original, facts):
        return called_off
    if facts.policy.document.moves.surge == "Never":
        return Refused(Code.STOPPED, "the policy no longer asks for it")
    if record.state == "Starting" and not original.detached_by:
        return Refused(Code.STOPPED, "the host was interrupted before it had detached the pod")
    targets, node = facts.ledger.targets(record.targets), entry.landed_node
    returned = node == entry.node and entry.intent == "Move"
    if not original.view.active:
        cause: str | None = "it has ended"
    elif node and (returned or (targets is not None and node not in targets)):
        cause = f"its replacement landed on {node}, which is not a target"
    else:
        cause = why_no_longer(original.view, facts.model)
    return Refused(Code.SURGE_FAILED, cause) if cause else None


def _dispensable_from(record: SurgeRecord, original: PodRecord, facts: Facts) -> float | None:
    """When the workload can do without the original, as far as is known now."""
    counts, snapshot = facts.model.counts(record.workload), facts.model.snapshot
    others = counts.available - is_available(original.view, snapshot.ready_nodes)
    if (replacement := facts.replacement(record)) is None:
        # The workload may have been scaled down meanwhile.
        return 0 if others >= counts.desired else None
    ready = is_available(replacement.view, snapshot.ready_nodes)
    if not ready or others < counts.desired - record.missing_replicas:
        return None
    deployment = deployment_of(original.view, snapshot)
    wait = deployment[1].min_ready_seconds if deployment else 0
    return ready_since(replacement.view) + wait if wait else 0


def _after_eviction(record: SurgeRecord, facts: Facts, result: Result) -> Transition[SurgeRecord]:
    refused = result.refused
    if refused is None and isinstance(result.of, LetThrough):
        permitted = replace(record, state="Permitted", deadline=facts.now + PERMIT_SECONDS)
        return _evict_or_permit(permitted, facts)
    if refused is None:
        return Transition(None, events=[moved(record, facts), Ended(record, succeeded=True)])
    declined = Declined(record.eviction, refused)
    if refused.code in GONE_CODES:
        return Transition(None, events=[declined, Ended(record, succeeded=True)])
    passes = refused.may_pass and facts.now <= record.deadline
    if passes or refused.code is Code.OUTCOME_UNKNOWN:
        return Transition(record, None, _for_retry(record, facts), [declined])
    if refused.code in (Code.PAUSED, Code.CLUSTER_UNHEALTHY, Code.CALLED_OFF, Code.HANDOVER_FAILED):
        return _undo(record, facts, refused.message, refused.code)
    return _undo(record, facts, f"it may not be evicted ({refused.code}: {refused.message})")


def _undo(
    record: SurgeRecord, facts: Facts, cause: str, code: Code = Code.SURGE_FAILED
) -> Transition[SurgeRecord]:
    return _undoing(replace(record, state="Undoing", cause=cause, code=code), facts, None)


def _undoing(record: SurgeRecord, facts: Facts, result: Result | None) -> Transition[SurgeRecord]:
    entry = record.eviction
    original = facts.model.state.by_uid[entry.uid].view
    if action := reattaching.next_action(original, record, facts, result):
        return Transition(record, action)
    declined = Declined(entry, Refused(record.code, record.cause))
    if result and result.refused:
        message = f"{entry.label} is still detached: {result.refused.message}"
        error = Warned(entry.profile, entry.strategy, message, is_error=True)
        return Transition(record, None, _for_retry(record, facts), [error, declined])
    is_to_blame = record.code in (Code.SURGE_FAILED, Code.HANDOVER_FAILED)
    gave_up = GaveUp(record, record.cause, blames_workload=is_to_blame)
    # The sweep of a later run takes the surplus mark off a pod that was not deleted after all.
    later = Awaited(facts.now + RETRY_SECONDS)
    return Transition(None, None, later, [declined, gave_up, Ended(record, succeeded=False)])


def _waiting(
    record: SurgeRecord, facts: Facts, *events: Event, until: float | None = None
) -> Transition[SurgeRecord]:
    record = replace(record, state="Waiting")
    awaited = for_replacement(record, facts, in_this_run=True)
    awaited.by(until or awaited.at)
    return Transition(record, None, awaited, events)


def _for_retry(record: SurgeRecord, facts: Facts) -> Awaited:
    awaited = for_replacement(record, facts, in_this_run=False)
    awaited.add(Awaited(facts.now + RETRY_SECONDS, {budgets_in(record.eviction.namespace)}))
    return awaited
