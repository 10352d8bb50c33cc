"""A workload's part in a move: Prepare before it, and then Verify after it or else Abort.

This wraps the move's own method, which is at work only in the phase Move.
"""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from host.cluster.records import controller_of
from host.cycle.actions import CallHandover, Result
from host.cycle.candidates.disclosure import Disclosure
from host.cycle.events import Declined, Ended, Event, GaveUp, Moved, Noted, Warned
from host.cycle.ledger.records import AnyRecord, Handover, MoveRecord
from host.cycle.methods.method import (
    Facts,
    Method,
    Transition,
    for_replacement,
    moved,
    why_called_off,
)
from host.cycle.methods.requests import handover_request
from host.cycle.move import MAX_REASON, Move, is_replaced
from host.cycle.report import GONE_CODES, Code, Refused
from host.cycle.wakeup import budgets_in
from host.policy.webhooks import Webhook
from host.text import printable
from webhook_sdk import HandoverResponse
from webhook_sdk.durations import parse_duration
from webhook_sdk.handover_wire import Phase

RETRY_SECONDS, SOONEST_RETRY, LATEST_RETRY = 5, 1, 60

Next = Transition[MoveRecord]


def begin(record: AnyRecord, move: Move, facts: Facts) -> AnyRecord:
    """It takes the record with which the move's method would begin."""
    step, owner = facts.policy.handovers[move.handover], controller_of(move.pod.owners)
    [pod] = Disclosure(step, facts.model).pods([move.candidate])
    deadline = facts.now + _timeout(step.name, facts)
    handover = Handover(webhook=step.name, phase="Prepare", pod=pod, deadline=deadline)
    is_followed = owner and is_replaced(move.pod, move.decision.intent)
    return replace(record, handover=handover, owner=owner.uid if owner and is_followed else "")


def reconcile(method: Method, record: MoveRecord, facts: Facts, result: Result | None) -> Next:
    if (handover := record.handover) is None:
        return method(record, facts, result)
    if handover.phase == "Move":
        return _moving(method, record, facts, result)
    if handover.webhook not in facts.policy.handovers:
        return _without_webhook(record, handover)
    if handover.phase == "Prepare" and result and _is_done(result):
        return _moving(method, _in(record, phase="Move", retry_at=facts.now), facts, None)
    phases = {"Prepare": _preparing, "Verify": _verifying, "Abort": _aborting}
    return phases[handover.phase](record, handover, facts, result)


def _preparing(record: MoveRecord, handover: Handover, facts: Facts, result: Result | None) -> Next:
    if result:
        return _after_prepare(record, handover, facts, result)
    if (original := facts.original(record)) is None or original.view.terminating:
        gone = Noted(record, "Failed", "the pod went before its handover was done")
        return _after(_verify(record, facts), Ended(record, succeeded=False), gone)
    if called_off := why_called_off(record, original, facts):
        return _call_off(record, facts, called_off)
    if facts.now > handover.deadline:
        late = f"{handover.webhook} was not done within its timeout", record.cause
        return _call_off(
            record, facts, Refused(Code.HANDOVER_FAILED, ": ".join(filter(None, late)))
        )
    return _call("Prepare", record, handover, facts)


def _after_prepare(record: MoveRecord, handover: Handover, facts: Facts, result: Result) -> Next:
    is_first = not handover.retry_at
    if (refused := result.refused) and is_first:
        return Transition(None, events=[Declined(record.eviction, refused)])
    if result.error:
        refused = Refused(Code.HANDOVER_FAILED, f"{handover.webhook} failed: {result.error}")
    if refused and not refused.may_pass and refused.code not in GONE_CODES:
        return _call_off(record, facts, refused)
    step = _retrying(record, facts, result)
    return _after(step, *[moved(record, facts, under_way=True)] * is_first)


def _moving(method: Method, record: MoveRecord, facts: Facts, result: Result | None) -> Next:
    step = method(replace(record, cause="") if record.state == "New" else record, facts, result)
    if step.record is not None:
        return step
    refused = next((e.refused for e in step.events if isinstance(e, Declined)), None)
    last = next((e.record for e in step.events if isinstance(e, Moved | Ended)), record)
    original = facts.original(record)
    is_evicted = any(isinstance(event, Moved) for event in step.events)
    if is_evicted or original is None or original.view.terminating:
        return _after(_verify(last, facts), *step.events)
    was_undone = any(isinstance(event, GaveUp) for event in step.events)
    if was_undone or refused is None:
        return _after(_abort(last, facts), *step.events)
    unbegun = _in(replace(record, state="New", deadline=0), phase="Prepare")
    if not refused.may_pass and refused.code not in GONE_CODES:
        return _call_off(unbegun, facts, refused)
    # The workload may take the pod's duties back meanwhile, so it is asked again before each try.
    step = _retrying(unbegun, facts, Result(result.of, refused) if result else None)
    return _after(step, Declined(record.eviction, refused))


def _verify(record: MoveRecord, facts: Facts) -> Next:
    if not record.owner:  # nothing replaces the pod
        return Transition(None)
    record = _in(_left_alone(record), phase="Verify", deadline=0, retry_at=0)
    record = replace(record, deadline=facts.now + facts.timeout, cause="")
    assert record.handover
    noted = Noted(record, "InProgress", f"{record.handover.webhook} has yet to verify it")
    return _after(_verifying(record, record.handover, facts, None), noted)


def _verifying(record: MoveRecord, handover: Handover, facts: Facts, result: Result | None) -> Next:
    if result and _is_done(result):
        return Transition(None, events=[Noted(record, "Succeeded")])
    if result:
        step = _retrying(record, facts, result)
        if handover.overdue or facts.now <= handover.deadline or step.record is None:
            return step
        cause = f"{handover.webhook} has not verified {record.replacement} within its timeout"
        warning = _error(record, f"{cause}, so that pod counts as unavailable")
        overdue = step._replace(record=_in(step.record, overdue=True))
        return _after(overdue, warning, Noted(record, "Failed", cause))
    replacement = facts.replacement(record)
    if replacement is None and facts.now > record.deadline:
        return Transition(
            None, events=[Noted(record, "Unknown", "it got no replacement to verify")]
        )
    if not record.is_ready(replacement, facts.model.snapshot.ready_nodes):
        in_time = facts.now <= record.deadline
        waiting = _in(record, overdue=not in_time)
        return Transition(waiting, None, for_replacement(record, facts, in_this_run=in_time))
    deadline = handover.deadline or facts.now + _timeout(handover.webhook, facts)
    record = _in(record, deadline=deadline, overdue=facts.now > deadline and handover.overdue)
    return _call("Verify", record, handover, facts)


def _call_off(record: MoveRecord, facts: Facts, why: Refused) -> Next:
    gave_up = GaveUp(record, why.message, blames_workload=why.code is Code.HANDOVER_FAILED)
    events = Declined(record.eviction, why), gave_up, Ended(record, succeeded=False)
    return _after(_abort(record, facts), *events)


def _abort(record: MoveRecord, facts: Facts) -> Next:
    assert record.handover
    deadline = facts.now + _timeout(record.handover.webhook, facts)
    record = _in(_left_alone(record), phase="Abort", deadline=deadline, retry_at=0)
    assert record.handover
    return _aborting(replace(record, owner=""), record.handover, facts, None)


def _aborting(record: MoveRecord, handover: Handover, facts: Facts, result: Result | None) -> Next:
    if result is None:
        return _call("Abort", record, handover, facts)
    if _is_done(result):
        return Transition(None)
    if facts.now <= handover.deadline:
        return _retrying(record, facts, result)
    message = f"{handover.webhook} has not confirmed the abort for {record.eviction.label}"
    return Transition(None, events=[_error(record, f"{message}: {_reason(result)}")])


def _without_webhook(record: MoveRecord, handover: Handover) -> Next:
    cause = f"the policy no longer has the handover webhook {handover.webhook}"
    events: list[Event] = [_error(record, f"{cause}, so {record.eviction.label} is left as it is")]
    if handover.phase == "Prepare":
        events += GaveUp(record, cause), Ended(record, succeeded=False)
    return Transition(None, events=events)


def _call(phase: Phase, record: MoveRecord, handover: Handover, facts: Facts) -> Next:
    if (step := facts.policy.handovers.get(handover.webhook)) is None:
        assert record.handover
        return _without_webhook(record, record.handover)
    if facts.now < handover.retry_at:
        return _waiting(record, facts)
    request = handover_request(step, phase, record, facts.model, facts.read_at)
    return Transition(record, CallHandover(step, request))


def _retrying(record: MoveRecord, facts: Facts, result: Result | None) -> Next:
    reply = result.reply if result and isinstance(result.reply, HandoverResponse) else None
    asked = reply.retry_after_seconds if reply else None
    wait = RETRY_SECONDS if asked is None else min(max(asked, SOONEST_RETRY), LATEST_RETRY)
    record = replace(record, cause=_reason(result) if result else "")
    return _waiting(_in(record, retry_at=facts.now + wait), facts)


def _waiting(record: MoveRecord, facts: Facts) -> Next:
    handover = record.handover
    assert handover
    awaited = for_replacement(record, facts, in_this_run=not handover.overdue)
    awaited.at = (
        handover.retry_at if handover.overdue else min(handover.retry_at, handover.deadline)
    )
    awaited.subjects.add(budgets_in(record.eviction.namespace))
    return Transition(record, None, awaited)


def _is_done(result: Result) -> bool:
    """A dry run asks no webhook, and goes on as if it were done."""
    if isinstance(result.reply, HandoverResponse):
        return result.reply.done
    return not result.refused and not result.error


def _reason(result: Result) -> str:
    said = result.refused.message if result.refused else result.reply and result.reply.reason
    return printable(said or result.error, MAX_REASON)


def _timeout(name: str, facts: Facts) -> float:
    step = facts.policy.handovers.get(name)
    section = step.target.handover if step and isinstance(step.target, Webhook) else None
    return parse_duration(section.timeout) if section else 0


def _in(record: MoveRecord, **changes: Any) -> MoveRecord:
    """The record, with these changes to its handover."""
    assert record.handover
    return replace(record, handover=replace(record.handover, **changes))


def _left_alone(record: MoveRecord) -> MoveRecord:
    return replace(record, steered=False, needs_blocking=False)


def _after(step: Next, *earlier: Event) -> Next:
    events: Sequence[Event] = [*earlier, *step.events]
    return step._replace(events=events)


def _error(record: MoveRecord, message: str) -> Warned:
    assert record.handover
    return Warned(record.eviction.profile, record.handover.webhook, message, is_error=True)
