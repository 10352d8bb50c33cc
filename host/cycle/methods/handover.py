"""A workload's part in a move. This wraps the move's own method.

    Prepare <-> Move -> Verify    the pod has gone
       |         |
       +---------+----> Abort     the pod stays

The method begins, and evicts, only straight after a Prepare that is done, since a workload may
give the pod its duties back at any time. `handover_endings.py` has the last two phases.
"""

from msgspec.structs import replace

from host.cluster.records import controller_of
from host.cycle.actions import CallHandover, EvictPod, LetThrough, Result
from host.cycle.candidates.disclosure import Disclosure
from host.cycle.events import Declined, Ended, GaveUp, Moved
from host.cycle.ledger.records import AnyRecord, Handover, MoveRecord
from host.cycle.methods import handover_calls as calls
from host.cycle.methods import handover_endings as endings
from host.cycle.methods.handover_calls import Next, after, handover_of, updated
from host.cycle.methods.method import Facts, Method, Transition, moved, why_called_off
from host.cycle.move import Move, is_replaced
from host.cycle.report import GONE_CODES, Code, Refused
from host.policy.webhooks import Webhook
from webhook_sdk.durations import parse_duration

_EVICTIONS = EvictPod, LetThrough
_UNPREPARED = "the pod went before its handover was done"


def begin(record: AnyRecord, move: Move, facts: Facts) -> AnyRecord:
    """Adds a handover to the record with which the move's method begins."""
    step, owner = facts.policy.handovers[move.handover], controller_of(move.pod.owners)
    assert isinstance(step.target, Webhook)
    assert step.target.handover
    [pod] = Disclosure(step, facts.model).pods([move.candidate])
    timeout = parse_duration(step.target.handover.timeout)
    handover = Handover(webhook=step.name, timeout=timeout, pod=pod, phase="Prepare")
    is_followed = owner and is_replaced(move.pod, move.decision.intent)
    return replace(record, handover=handover, owner=owner.uid if owner and is_followed else "")


def reconcile(method: Method, record: MoveRecord, facts: Facts, result: Result | None) -> Next:
    if record.handover is None:
        return method(record, facts, result)
    if record.handover.phase in ("Verify", "Abort"):
        return endings.reconcile(record, facts, result)
    if result is None:
        return _resume(method, record, facts)
    if isinstance(result.of, CallHandover):
        return _after_prepare(method, record, facts, result)
    return _follow(method(record, facts, result), record, facts)


def _resume(method: Method, record: MoveRecord, facts: Facts) -> Next:
    if record.state != "New":
        step = method(_in_move_phase(record), facts, None)
        if isinstance(step.action, _EVICTIONS):
            return _prepare(method, record, facts)
        return _follow(step, record, facts)
    original = facts.original(record)
    if original is None or original.view.terminating or not original.view.active:
        ended = GaveUp(record, _UNPREPARED), Ended(record, succeeded=False)
        return after(ended, endings.verify(updated(record, failure=_UNPREPARED), facts))
    is_just_admitted = not handover_of(record).calls
    if not is_just_admitted and (called_off := why_called_off(record, original, facts)):
        return _call_off(record, facts, called_off)
    return _prepare(method, record, facts)


def _prepare(method: Method, record: MoveRecord, facts: Facts) -> Next:
    handover = handover_of(record)
    deadline = handover.deadline or facts.now + handover.timeout
    record = updated(record, phase="Prepare", deadline=deadline)
    if cause := calls.why_impossible(record, facts):
        return _refuse(method, record, facts, Refused(Code.CALLED_OFF, cause))
    if late := _why_late(record, facts):
        return _refuse(method, record, facts, late)
    return calls.call(record, facts)


def _after_prepare(method: Method, record: MoveRecord, facts: Facts, result: Result) -> Next:
    handover, refused = handover_of(record), result.refused
    if refused and not result.error and handover.calls == 1:
        # The webhook has not been called, so there is nothing to abort.
        return Transition(None, events=[Declined(record.eviction, refused)])
    if result.error and not refused:
        refused = Refused(Code.HANDOVER_FAILED, f"{handover.webhook} failed: {result.error}")
    if refused := refused or _why_late(record, facts):
        return _refuse(method, record, facts, refused)
    if not calls.is_done(result):
        return _announced(calls.retry(record, facts, result), record, facts)
    record = _in_move_phase(record)
    return _follow(method(record, facts, None), record, facts)


def _why_late(record: MoveRecord, facts: Facts) -> Refused | None:
    handover = handover_of(record)
    if facts.now <= handover.deadline:
        return None
    clauses = f"the timeout of {handover.webhook} has passed", record.cause
    return Refused(Code.HANDOVER_FAILED, ": ".join(filter(None, clauses)))


def _refuse(method: Method, record: MoveRecord, facts: Facts, refused: Refused) -> Next:
    """A method that has begun may have something to undo, so it is told that it cannot evict."""
    if record.state == "New":
        return _after_refusal(record, facts, refused)
    step = method(_in_move_phase(record), facts, None)
    if isinstance(step.action, _EVICTIONS):
        step = method(step.record, facts, Result(step.action, refused))
    return _follow(step, record, facts)


def _after_refusal(record: MoveRecord, facts: Facts, refused: Refused) -> Next:
    """Retries or calls off a refused move whose method has left nothing to undo.

    If the eviction's outcome is unknown, a later run sees whether the pod has gone.
    """
    record = updated(replace(record, state="New", deadline=0), phase="Prepare")
    if not refused.may_pass and refused.code not in (*GONE_CODES, Code.OUTCOME_UNKNOWN):
        return _call_off(record, facts, refused)
    step = calls.retry(record, facts, refused)
    return _announced(after([Declined(record.eviction, refused)], step), record, facts)


def _call_off(record: MoveRecord, facts: Facts, why: Refused) -> Next:
    gave_up = GaveUp(record, why.message, blames_workload=why.code is Code.HANDOVER_FAILED)
    events = Declined(record.eviction, why), gave_up, Ended(record, succeeded=False)
    return after(events, endings.abort(record, facts))


def _follow(step: Next, record: MoveRecord, facts: Facts) -> Next:
    """Takes a step of the method. Where that would end the move, the next phase begins."""
    if handover_of(record).calls > 1:  # The move's beginning has already been reported.
        news = [e for e in step.events if not (isinstance(e, Moved) and e.under_way)]
        step = step._replace(events=news)
    evicted = next((e for e in step.events if isinstance(e, Moved) and not e.under_way), None)
    ended = next((e for e in step.events if isinstance(e, Ended)), None)
    if step.record and not ended:
        return step if step.action else _while_method_waits(step, step.record, facts)
    last = ended or evicted
    if last is None:
        [refused] = (event.refused for event in step.events if isinstance(event, Declined))
        return _after_refusal(record, facts, refused)
    original = facts.original(record)
    has_gone = evicted or (ended and ended.succeeded) or not original or original.view.terminating
    ending = endings.verify if has_gone else endings.abort
    return after(step.events, ending(last.record, facts), step.wait_for)


def _while_method_waits(step: Next, record: MoveRecord, facts: Facts) -> Next:
    """The method waits for something, so a later Prepare has its whole timeout."""
    step = step._replace(record=updated(record, deadline=0, retry_at=0))
    is_landing = record.state == "Landing"
    return endings.awaiting_landing(step, record, facts) if is_landing else step


def _in_move_phase(record: MoveRecord) -> MoveRecord:
    """Returns the record in the phase Move, without the cause that Prepare last waited for."""
    is_moving = handover_of(record).phase == "Move"
    return record if is_moving else updated(replace(record, cause=""), phase="Move")


def _announced(step: Next, record: MoveRecord, facts: Facts) -> Next:
    """A move that stays open after its first Prepare is reported as begun."""
    is_first = handover_of(record).calls == 1
    return after([moved(record, facts, under_way=True)], step) if is_first else step
