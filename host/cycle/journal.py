"""Turns events into the report, and logs each at once, so that a crash hides no eviction."""

import logging
from collections.abc import Callable, Container, Set
from dataclasses import dataclass, field
from datetime import UTC, datetime

from msgspec.structs import asdict, replace

from host.cycle.events import (
    Declined,
    Delayed,
    Ended,
    Event,
    GroupEnded,
    Moved,
    NodesClosed,
    Warned,
)
from host.cycle.ledger.content import Content
from host.cycle.ledger.records import EvictRecord, MoveRecord
from host.cycle.past_decisions import PastDecisions
from host.cycle.report import Code, Eviction, Notice, OpenMove, Refusal, Refused, Report
from host.logs import Complaint, log
from host.text import printable

_TRIAL = Refused(Code.DRY_RUN, "it would be evicted, but the strategy has dryRun")


@dataclass(frozen=True)
class Journal:
    report: Report
    decisions: PastDecisions
    publish: Callable[[Event], None]
    # The names of the profiles that drain. Their pods wait for their turn, and are not refused.
    drains: Container[str] = ()
    # A strategy with dryRun has its moves reported as refused.
    trial: bool = False
    _said: set[Warned] = field(default_factory=set)

    def note(self, event: Event) -> None:
        if self.trial and isinstance(event, Moved):
            event = Declined(event.record.eviction, _TRIAL)
        if isinstance(event, Declined) and event.entry.profile in self.drains:
            event = Delayed(*event) if event.refused.may_pass else event
        match event:
            case Moved(record, under_way=under_way):
                self._moved(replace(record.eviction, in_progress=under_way))
            case Declined(entry, refused):
                self._declined(replace(entry, in_progress=False), refused)
            case Ended(record, succeeded):
                state = "Succeeded" if succeeded else "Failed"
                self.report.ended.append(_described(record, state))
            case NodesClosed(group):
                verb = "would close" if self.report.dry_run or self.trial else "closed"
                nodes = ", ".join(group.nodes)
                log.info("%s: %s %s for the group %s", group.strategy, verb, nodes, group.name)
            case GroupEnded(entry):
                self.report.groups.append(replace(entry, message=printable(entry.message)))
                ending = ": ".join(filter(None, (entry.state.lower(), printable(entry.message))))
                log.info("%s: group %s is %s", entry.strategy, entry.name, ending)
            case Warned() if event not in self._said:
                self._said.add(event)
                self._warned(event)
        self.decisions.note(event)
        self.publish(event)

    def warn(self, profile: str, strategy: str, message: str) -> None:
        self.note(Warned(profile, strategy, message))

    def error(self, profile: str, strategy: str, message: str) -> None:
        self.note(Warned(profile, strategy, message, is_error=True))

    def warn_of_lasting(self, message: str | None, complaint: Complaint) -> None:
        """Warns of a lasting fault in each report, but in the log only when the fault changes."""
        if message is None:
            complaint.clear()
        else:
            self.report.warnings.append(Notice(message=printable(message)))
            complaint.make(printable(message))

    def withdraw_refusals(self, strategy: str, uids: Set[str]) -> None:
        """Drops the refusals of pods that were chosen again, so that each is reported once."""
        if uids:
            kept = (r for r in self.report.refusals if r.uid not in uids or r.strategy != strategy)
            self.report.refusals = list(kept)

    def list_open(self, content: Content) -> None:
        report, groups = self.report, content.groups.values()
        # To the reader of a plan, an eviction that it proposes is not in flight.
        since = report.now.timestamp() if report.dry_run else float("inf")
        report.in_flight = [
            _described(record, record.stage)
            for record in content.open_moves.values()
            if not record.only_followed
            and not (isinstance(record, EvictRecord) and record.began >= since)
        ]
        report.in_flight += [
            OpenMove(
                **asdict(queued.eviction),
                state="Queued",
                migration=None,
                replacement=None,
                deadline=None,
            )
            for group in groups
            for queued in group.queued.values()
        ]
        report.groups += [replace(g.entry(), message=printable(g.message)) for g in groups]

    def _moved(self, entry: Eviction) -> None:
        self.report.evictions.append(entry)
        verbs = ("would move", "began to move") if entry.in_progress else ("would evict", "evicted")
        route = entry.node + (f" (to {entry.predicted_node})" if entry.predicted_node else "")
        reason = entry.reason and f": {entry.reason}"
        words = entry.strategy, verbs[not self.report.dry_run], entry.label, route, reason
        log.info("%s: %s %s from %s%s", *words, extra={"entry": entry})

    def _declined(self, decided: Eviction, why: Refused) -> None:
        message = printable(why.message)
        entry = Refusal(**asdict(decided), code=why.code, message=message, targets=why.targets)
        self.report.refusals.append(entry)
        level = logging.DEBUG if why.code is Code.COOLDOWN else logging.INFO
        words = entry.strategy, entry.label, entry.code, entry.message
        log.log(level, "%s: refused %s: %s: %s", *words, extra={"entry": entry})

    def _warned(self, event: Warned) -> None:
        profile, strategy, message, is_error = event
        notice = Notice(profile=profile, strategy=strategy, message=printable(message))
        if is_error:
            self.report.errors.append(notice)
            log.error("%s failed: %s", strategy or "the cycle", notice.message)
        else:
            self.report.warnings.append(notice)
            log.warning("%s%s", f"{strategy}: " if strategy else "", notice.message)


def _described(record: MoveRecord, state: str) -> OpenMove:
    handover = record.handover
    deadline = (handover and handover.phase != "Move" and handover.deadline) or record.deadline
    return OpenMove(
        **asdict(record.eviction),
        state=state,
        migration=getattr(record, "migration", None),
        replacement=record.replacement or None,
        deadline=datetime.fromtimestamp(deadline, UTC) if deadline else None,
        message=printable(record.cause),
    )
