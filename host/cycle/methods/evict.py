"""The plain method: evict the pod, and leave the rest to its controller.

The move stays on record only if something depends on where and how the replacement starts.
"""

from msgspec.structs import replace

from host.cycle.actions import EvictPod, LetThrough, Result
from host.cycle.events import Declined, Ended, Event, GaveUp, Noted
from host.cycle.ledger.records import EvictRecord, MoveRecord
from host.cycle.ledger.writing import MAX_LANDINGS
from host.cycle.methods.evacuate import after_denial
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
from host.cycle.move import Move, is_replaced
from host.cycle.report import Code


def begin(move: Move, facts: Facts) -> EvictRecord:
    followed = move.steered or move.needs_blocking or _is_in_a_history(move, facts)
    landing = landing_fields(move) if followed else {}
    return EvictRecord(state="New", **common_fields(move, facts), **landing)


def reconcile(record: EvictRecord, facts: Facts, result: Result | None) -> Transition[MoveRecord]:
    if result:
        return _after_eviction(record, facts, result)
    if record.state == "Landing":
        return _landing(record, facts)
    if record.state == "Landed":
        return _landed(record, facts)
    if record.state == "Permitted":
        return _permitted(record, facts)
    if facts.is_guarded(record):
        permitted = replace(record, state="Permitted", deadline=facts.now + PERMIT_SECONDS)
        return Transition(permitted, LetThrough(record.eviction))
    if record.owner:
        record = replace(record, state="Landing", deadline=facts.now + facts.timeout)
    pod = facts.model.state.by_uid[record.eviction.uid].view
    return Transition(record, EvictPod(record.eviction, facts.limits.budgets.answer(pod)))


def _after_eviction(record: EvictRecord, facts: Facts, result: Result) -> Transition[MoveRecord]:
    events: list[Event]
    if (refused := result.refused) is None:
        events = [moved(record, facts, under_way=record.under_way)]
    elif refused.code is Code.OUTCOME_UNKNOWN:
        record = replace(record, cause=refused.message)
        events = [Declined(record.eviction, refused), Noted(record, "Unknown", refused.message)]
    else:
        # Older versions of KubeVirt do not annotate their pods, so only the answer tells.
        evacuation = after_denial(record, facts, refused)
        return evacuation or Transition(None, events=[Declined(record.eviction, refused)])
    stays_open = record.owner or record.under_way
    return _waiting(record, facts, *events) if stays_open else Transition(None, events=events)


def _permitted(record: EvictRecord, facts: Facts) -> Transition[MoveRecord]:
    """Until the other tool has evicted the pod, the move holds its share of each limit."""
    original = facts.original(record)
    if original is None or original.view.terminating:
        if not record.owner:
            return Transition(None, events=[Ended(record, succeeded=True)])
        return _landing(replace(record, state="Landing", deadline=facts.now + facts.timeout), facts)
    called_off = why_called_off(record, original, facts)
    if not called_off and facts.now <= record.deadline:
        return _waiting(record, facts)
    gave_up = GaveUp(record, called_off.message if called_off else NOT_EVICTED_BY_OTHER_TOOL)
    return Transition(None, events=[gave_up, Ended(record, succeeded=False)])


def _landing(record: EvictRecord, facts: Facts) -> Transition[MoveRecord]:
    original = facts.original(record)
    if original and not original.view.terminating:  # The host died before it sent the request.
        gave_up = GaveUp(record, "the pod was not evicted")
        return Transition(None, events=[gave_up, Ended(record, succeeded=False)])
    if record.replacement or original is None:
        # The doubt ends only here, since the cache shows a pod as terminating even if its eviction
        # went unanswered.
        record = replace(record, cause="")
    ended = Ended(record, succeeded=True)
    if record.replacement:
        if not facts.policy.document.history.enabled:
            return Transition(None, events=[ended])
        after = _landed(replace(record, state="Landed"), facts)
        return after._replace(events=[ended, *after.events])
    if facts.now <= record.deadline:
        return _waiting(record, facts)
    if trouble := trouble_of(record, facts):
        return Transition(None, events=[ended, Noted(record, "Failed", trouble)])
    if record.cause:
        return Transition(None, events=[ended, Noted(record, "Unknown", record.cause)])
    late = Noted(record, "Succeeded", "no replacement had a node within moves.timeout")
    return Transition(None, events=[ended, late])


def _landed(record: EvictRecord, facts: Facts) -> Transition[MoveRecord]:
    """Marks the PodMove as Failed for as long as the replacement cannot start."""
    replacement = facts.replacement(record)
    started = replacement is not None and (
        replacement.view.ready or replacement.view.phase == "Succeeded"
    )
    trouble = "" if started else trouble_of(record, facts) or record.cause
    noted = Noted(record, "Failed" if trouble else "Succeeded", trouble)
    events = [noted] if trouble != record.cause else []
    if started or replacement is None or facts.now > record.deadline:
        return Transition(None, events=events)
    return _waiting(replace(record, cause=trouble), facts, *events)


def _waiting(record: EvictRecord, facts: Facts, *events: Event) -> Transition[MoveRecord]:
    blocks = record.needs_blocking and record.awaits_replacement
    return Transition(record, None, for_replacement(record, facts, in_this_run=blocks), events)


def _is_in_a_history(move: Move, facts: Facts) -> bool:
    wanted = f"{move.profile}/{move.strategy}" in facts.ledger.decisions
    return (
        (wanted or facts.policy.document.history.enabled)
        and is_replaced(move.pod, move.decision.intent)
        and len(facts.ledger.open_moves) < MAX_LANDINGS
    )
