"""Moving a pod that no controller recreates: a webhook starts its replacement, and then it goes.

A start is never repeated while its result is unknown. So whatever fails, the original stays and
there is at most one replacement.
"""

from msgspec.structs import replace

from host.cycle.actions import CallMigration, EvictPod, QueryMigration, Result
from host.cycle.events import Declined, Ended, Event, GaveUp, Noted, Warned
from host.cycle.ledger.records import MigrateRecord
from host.cycle.methods.method import Facts, Transition, common_fields, moved
from host.cycle.methods.requests import find_request, start_request
from host.cycle.move import MAX_REASON, Move
from host.cycle.report import Code, Refused
from host.cycle.wakeup import RETRY_SECONDS, Awaited, budgets_in
from host.policy.webhooks import Webhook
from host.text import printable
from webhook_sdk import MigrationResponse
from webhook_sdk.durations import parse_duration
from webhook_sdk.selectors import is_subdomain


def begin(move: Move, facts: Facts) -> MigrateRecord:
    newest = facts.model.state.newest_in[move.pod.namespace].timestamp()
    return MigrateRecord(
        state="New", migration=move.migration, newest_pod=newest, **common_fields(move, facts)
    )


def reconcile(
    record: MigrateRecord, facts: Facts, result: Result | None
) -> Transition[MigrateRecord]:
    if result is None:
        return _start(record, facts) if record.state == "New" else _resume(record, facts)
    if isinstance(result.of, CallMigration):
        return _after_start(record, facts, result)
    if isinstance(result.of, QueryMigration):
        named, error = _take_name(record, facts, result)
        none_started = _names_none(result)
        step = _advance(named, facts, none_started=none_started)
        return step._replace(events=[*_faults(record, named, error), *step.events])
    if result.refused:
        return _waiting(record, facts, Declined(record.eviction, result.refused))
    return Transition(None, events=[moved(record, facts), Ended(record, succeeded=True)])


def _start(record: MigrateRecord, facts: Facts) -> Transition[MigrateRecord]:
    step = facts.policy.migrations[record.migration]
    # A call that is still running must not be mistaken for one that started nothing.
    deadline = facts.now + step.settings.timeout_seconds + _takeover_timeout(record, facts)
    request = start_request(step, record.eviction, facts.model, facts.read_at)
    return Transition(
        replace(record, state="Starting", deadline=deadline), CallMigration(step, request)
    )


def _after_start(record: MigrateRecord, facts: Facts, result: Result) -> Transition[MigrateRecord]:
    refused, name, entry = result.refused, record.migration, record.eviction
    if result.reply and _names_none(result):
        reason = printable(result.reply.reason, MAX_REASON) or "no reason given"
        refused = Refused(Code.MIGRATION_DECLINED, f"{name}: {reason}")
    if refused:
        return Transition(None, events=[Declined(entry, refused)])
    named, error = _take_name(record, facts, result)
    if error:
        refused = Refused(Code.MIGRATION_FAILED, f"{name} failed: {error}")
        events = Declined(entry, refused), Noted(named, "InProgress", refused.message)
        return _waiting(named, facts, *events, *_faults(record, named, error))
    if named.replacement:
        named = replace(named, deadline=facts.now + _takeover_timeout(record, facts))
    return _waiting(named, facts, moved(named, facts, under_way=True))


def _resume(record: MigrateRecord, facts: Facts) -> Transition[MigrateRecord]:
    original = facts.original(record)
    if original is None or not original.view.active or original.view.terminating:
        crashed = original is not None and original.view.phase == "Failed"
        if _has_taken_over(record, facts) and not crashed:
            return Transition(None, events=[Ended(record, succeeded=True)])
        return _end_in_failure(record, "it ended before its replacement had taken over")
    if not record.replacement and (step := facts.policy.migrations.get(record.migration)):
        query = find_request(step, record.eviction, facts.read_at)
        return Transition(record, QueryMigration(step, query))
    return _advance(record, facts)


def _advance(
    record: MigrateRecord, facts: Facts, *, none_started: bool = False
) -> Transition[MigrateRecord]:
    if _has_taken_over(record, facts):
        node = facts.model.state.by_key[record.replacement_key].view.node
        entry = replace(record.eviction, landed_node=node)
        record = replace(record, eviction=entry)
        profiles = {profile.name for profile in facts.policy.profiles}
        if record.migration in facts.policy.migrations and entry.profile in profiles:
            expected = facts.limits.budgets.answer(facts.model.state.by_uid[entry.uid].view)
            return Transition(replace(record, state="Ready"), EvictPod(entry, expected))
        cause = "its profile or webhook is gone"
    elif facts.now <= record.deadline:
        return _waiting(
            replace(record, state="Waiting") if record.state == "Ready" else record, facts
        )
    elif none_started or _was_deleted(record, facts):
        # Without a record, the pod may be tried again.
        return _end_in_failure(record, "it has no replacement")
    elif record.replacement:
        cause = f"{record.replacement} did not take over in time; delete one of the two pods"
    else:
        cause = "the webhook has neither named its replacement nor said that it started none"
    entry = record.eviction
    warning = Warned(entry.profile, record.migration, f"{entry.label} stays: {cause}")
    return _waiting(replace(record, state="Failed"), facts, warning, *_giving_up(record, cause))


def _names_none(result: Result) -> bool:
    return isinstance(result.reply, MigrationResponse) and result.reply.replacement is None


def _take_name(record: MigrateRecord, facts: Facts, result: Result) -> tuple[MigrateRecord, str]:
    """Returns the record with the replacement that the webhook named, and the webhook's fault.

    After a false name, the original is never evicted.
    """
    if (
        not isinstance(result.reply, MigrationResponse)
        or (name := result.reply.replacement) is None
    ):
        return record, result.error
    key = record.eviction.namespace, name
    if not is_subdomain(name):
        fault = "cannot be the name of a pod"
    elif (pod := facts.model.state.by_key.get(key)) and not record.predates(pod.view):
        fault = "existed before"
    elif any(other.replacement_key == key for other in facts.ledger.open_moves.values()):
        fault = "replaces another pod"
    else:
        state = "Waiting" if record.state == "Starting" else record.state
        return replace(record, replacement=name, state=state), ""
    return replace(record, state="Failed"), f"it named {printable(name, 64)!r}, which {fault}"


def _faults(before: MigrateRecord, after: MigrateRecord, error: str) -> list[Event]:
    if not error:
        return []
    warned = Warned(before.eviction.profile, before.migration, error, is_error=True)
    return [warned, *(_giving_up(before, error) if after.state == "Failed" else ())]


def _giving_up(record: MigrateRecord, cause: str) -> list[Event]:
    return [] if record.state == "Failed" else [GaveUp(record, cause)]


def _end_in_failure(record: MigrateRecord, cause: str) -> Transition[MigrateRecord]:
    return Transition(None, events=[*_giving_up(record, cause), Ended(record, succeeded=False)])


def _waiting(record: MigrateRecord, facts: Facts, *events: Event) -> Transition[MigrateRecord]:
    awaited = Awaited(subjects={record.eviction.uid} if record.group_key else set())
    if record.state in ("Starting", "Waiting"):
        awaited.by(record.deadline)
    if record.state == "Waiting":
        awaited.subjects.add("/".join(record.replacement_key))
        awaited.replacements.append((record, []))
    elif record.state == "Ready":
        awaited.add(Awaited(facts.now + RETRY_SECONDS, {budgets_in(record.eviction.namespace)}))
    return Transition(record, None, awaited, events)


def _was_deleted(record: MigrateRecord, facts: Facts) -> bool:
    """A replacement that a lagging cache or a slow list lacks may exist all the same."""
    missing = bool(record.replacement) and facts.replacement(record) is None
    return missing and facts.read_at.timestamp() - facts.cache_lag > record.deadline


def _takeover_timeout(record: MigrateRecord, facts: Facts) -> float:
    webhook = facts.policy.migrations[record.migration].target
    assert isinstance(webhook, Webhook)
    assert webhook.migration
    return parse_duration(webhook.migration.timeout)


def _has_taken_over(record: MigrateRecord, facts: Facts) -> bool:
    ready_nodes = facts.model.snapshot.ready_nodes
    return record.state != "Failed" and record.is_ready(facts.replacement(record), ready_nodes)
