"""How a handover ends: with Verify if its pod has gone, and with Abort if it stays."""

from msgspec.structs import replace

from host.cycle.actions import Result
from host.cycle.events import Event, Moved, Noted, Warned
from host.cycle.ledger.records import MoveRecord
from host.cycle.methods import handover_calls as calls
from host.cycle.methods.handover_calls import Next, after, handover_of, updated
from host.cycle.methods.method import Facts, Transition, for_replacement
from host.cycle.methods.trouble import trouble_of

# After so many calls, a webhook that fails to answer Abort holds up no single run or drain.
AWAITED_ABORTS = 3


def awaiting_landing(step: Next, record: MoveRecord, facts: Facts) -> Next:
    """Makes the run wait for the replacement of an evicted pod.

    A plain eviction is over at once, but a handover holds a single run up until it ends.
    """
    is_news = any(isinstance(event, Moved) for event in step.events)
    waiting = Transition(step.record, None, step.wait_for, [_unverified(record)] * is_news)
    return after(step.events, waiting, for_replacement(record, facts, in_this_run=True))


def verify(record: MoveRecord, facts: Facts) -> Next:
    if not record.owner:  # Nothing replaces the pod, so there is nothing to verify.
        return Transition(None)
    deadline = record.deadline if record.state == "Landing" else facts.now + facts.timeout
    record = _entering("Verify", record, deadline)
    return after([_unverified(record)], reconcile(record, facts, None))


def abort(record: MoveRecord, facts: Facts) -> Next:
    record = replace(record, owner="", replacement="")
    return reconcile(
        _entering("Abort", record, facts.now + handover_of(record).timeout), facts, None
    )


def reconcile(record: MoveRecord, facts: Facts, result: Result | None) -> Next:
    phase = handover_of(record).phase
    if cause := calls.why_impossible(record, facts):
        message = f"{cause}, so no {phase} is sent for {record.eviction.label}"
        unknown = [Noted(record, "Unknown", cause)] * (phase == "Verify")
        return Transition(None, events=[_error(record, message), *unknown])
    if phase == "Abort":
        return _after_abort(record, facts, result) if result else calls.call(record, facts)
    return _after_verify(record, facts, result) if result else _verifying(record, facts)


def _verifying(record: MoveRecord, facts: Facts) -> Next:
    """A late replacement is still verified, since nothing else shows that the workload is whole."""
    replacement, handover = facts.replacement(record), handover_of(record)
    is_ready = record.is_ready(replacement, facts.model.snapshot.ready_nodes)
    news: list[Event] = []
    if is_ready and not handover.calls:
        record = updated(record, deadline=facts.now + handover.timeout, stalled=False)
    elif facts.now > handover.deadline:
        if replacement is None and not facts.model.workloads.counts(record.workload).unavailable:
            unneeded = Noted(record, "Unknown", "it got no replacement to verify")
            return Transition(None, events=[unneeded])
        if not handover.stalled:
            record, news = updated(record, stalled=True), _overdue(record, facts)
    return after(news, calls.call(record, facts) if is_ready else calls.wait(record, facts))


def _after_verify(record: MoveRecord, facts: Facts, result: Result) -> Next:
    if not calls.is_done(result):
        return calls.retry(record, facts, result)
    failure = handover_of(record).failure
    return Transition(None, events=[Noted(record, "Failed" if failure else "Succeeded", failure)])


def _after_abort(record: MoveRecord, facts: Facts, result: Result) -> Next:
    if calls.is_done(result):
        return Transition(None)
    handover = handover_of(record)
    stalled = bool(result.error) and handover.calls >= AWAITED_ABORTS
    step = calls.retry(updated(record, stalled=stalled), facts, result)
    if facts.now <= handover.deadline or step.record is None:
        return step
    clauses = f"it has not confirmed the abort for {record.eviction.label}", step.record.cause
    return Transition(None, events=[_error(record, ": ".join(filter(None, clauses)))])


def _entering(phase: str, record: MoveRecord, deadline: float) -> MoveRecord:
    record = replace(record, steered=False, needs_blocking=False, cause="")
    return updated(record, phase=phase, deadline=deadline, retry_at=0, calls=0)


def _unverified(record: MoveRecord) -> Noted:
    return Noted(record, "InProgress", f"{handover_of(record).webhook} has yet to verify it")


def _overdue(record: MoveRecord, facts: Facts) -> list[Event]:
    late = f"the replacement of {record.eviction.label} was not verified in time"
    cause = ": ".join(filter(None, (late, trouble_of(record, facts) or record.cause)))
    warning = _error(record, f"{cause}. It counts as unavailable until it is")
    return [warning, Noted(record, "Failed", cause)]


def _error(record: MoveRecord, message: str) -> Warned:
    return Warned(record.eviction.profile, handover_of(record).webhook, message, is_error=True)
