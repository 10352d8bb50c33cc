"""Calling a handover webhook until it is done, which is the same in each phase."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from host.cycle import wakeup
from host.cycle.actions import CallHandover, Result
from host.cycle.events import Event
from host.cycle.ledger.records import Handover, MoveRecord
from host.cycle.methods.method import Facts, Transition, for_replacement
from host.cycle.methods.requests import handover_request
from host.cycle.move import MAX_REASON
from host.cycle.report import Refused
from host.text import printable
from webhook_sdk import HandoverResponse

RETRY_SECONDS, SOONEST_RETRY, LATEST_RETRY = 5, 1, 60

Next = Transition[MoveRecord]


def handover_of(record: MoveRecord) -> Handover:
    assert record.handover
    return record.handover


def updated(record: MoveRecord, **changes: Any) -> MoveRecord:
    """The record, with these changes to its handover."""
    return replace(record, handover=replace(handover_of(record), **changes))


def after(events: Sequence[Event], step: Next, awaited: wakeup.Awaited | None = None) -> Next:
    """The step, with earlier events and with more to wait for."""
    if awaited and step.wait_for:
        awaited.add(step.wait_for)
    return step._replace(events=[*events, *step.events], wait_for=awaited or step.wait_for)


def why_impossible(record: MoveRecord, facts: Facts) -> str | None:
    name = handover_of(record).webhook
    is_known = name in facts.policy.handovers
    return None if is_known else f"the policy no longer has the handover webhook {name}"


def call(record: MoveRecord, facts: Facts) -> Next:
    """Sends the record's phase, once that is due."""
    handover = handover_of(record)
    if facts.now < handover.retry_at:
        return wait(record, facts)
    step = facts.policy.handovers[handover.webhook]
    request = handover_request(step, record, facts.model, facts.read_at)
    return Transition(updated(record, calls=handover.calls + 1), CallHandover(step, request))


def is_done(result: Result) -> bool:
    """Says whether the phase is over. A dry run asks no webhook, and goes on as if it were done."""
    if isinstance(result.reply, HandoverResponse):
        return result.reply.done
    return not result.refused and not result.error


def retry(record: MoveRecord, facts: Facts, why: Result | Refused) -> Next:
    seconds: float = RETRY_SECONDS
    if isinstance(why, Refused):
        cause = why.message
    elif not isinstance(why.reply, HandoverResponse):
        cause = why.refused.message if why.refused else why.error
    else:
        cause = why.reply.reason
        if (asked := why.reply.retry_after_seconds) is not None:
            seconds = min(max(asked, SOONEST_RETRY), LATEST_RETRY)
    record = replace(record, cause=printable(cause, MAX_REASON))
    return wait(updated(record, retry_at=facts.now + seconds), facts)


def wait(record: MoveRecord, facts: Facts) -> Next:
    """Waits for the next call, the deadline or a change to the workload's pods."""
    handover = handover_of(record)
    awaited = for_replacement(record, facts, in_this_run=not handover.stalled)
    if handover.stalled:  # A stall may last for days, so the retries are spaced out.
        awaited.at = max(handover.retry_at, facts.now + wakeup.RETRY_SECONDS)
    else:
        moments = handover.retry_at, handover.deadline
        awaited.at = min((at for at in moments if at > facts.now), default=facts.now)
    return Transition(record, None, awaited)
