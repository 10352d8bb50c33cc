"""Runs moves on the loop, and charges what happens to the limits and the model."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple, cast

from msgspec.structs import replace

from host.cycle.events import Declined, Ended, Event, GaveUp, Moved
from host.cycle.execution.landings import note_landing
from host.cycle.execution.loop import Loop
from host.cycle.execution.replacements import Replacements
from host.cycle.ledger.records import AnyRecord, MoveRecord
from host.cycle.methods import closing, evacuate, evict, handover, migrate, surge
from host.cycle.methods.method import Facts, Method
from host.cycle.move import MethodName, Move
from host.cycle.outcomes import outcome_of
from host.cycle.report import GONE_CODES, Code, Refused
from webhook_sdk import Decision, Outcome
from webhook_sdk.wire import Intent


class _MoveMethod(NamedTuple):
    begin: Callable[[Move, Facts], AnyRecord]
    reconcile: Method


_METHODS: dict[str, _MoveMethod] = {
    MethodName.EVICT: _MoveMethod(evict.begin, evict.reconcile),
    MethodName.EVACUATE: _MoveMethod(evacuate.begin, evacuate.reconcile),
    MethodName.MIGRATE: _MoveMethod(migrate.begin, migrate.reconcile),
    MethodName.SURGE: _MoveMethod(surge.begin, surge.reconcile),
}
_UNBLOCKED = Refused(Code.API_ERROR, "the closed nodes cannot be kept from its replacement")
_ABORTING = Refused(Code.NOW_PROTECTED, "the handover of its last move is being aborted")


class Executor:
    def __init__(self, loop: Loop) -> None:
        self.loop = loop
        self._model, self._limits, self._content = loop.model, loop.limits, loop.ledger.content
        self._open = self._content.open_moves
        self._replacements = Replacements(loop.model, self._content)
        # Closing this stack gives back all that the moves have taken from the limits and the model.
        self.spending = ExitStack()

    def start(self, move: Move) -> tuple[Outcome, Refused | None]:
        """Begins a move that has been admitted, and takes it as far as it can go now."""
        if move.needs_blocking and not self._block_closed_nodes():
            return self.refuse(move, _UNBLOCKED), _UNBLOCKED
        method, uid = _METHODS[move.method], move.pod.uid
        if uid in self._open and self._open[uid].stage == "Aborting":
            # The abort began during this cycle.
            return self.refuse(move, _ABORTING), _ABORTING
        record = method.begin(move, self.loop.facts())
        if move.handover:
            record = handover.begin(record, move, self.loop.facts())
        if move.method.starts_replacement_first:
            self._content.keep_targets(move.decision.target_nodes)
        self._open[uid] = self._replacements.expect(record) if record.owner else record
        events = self._run(uid, move)
        if (kept := self._open.get(uid)) and kept.replacement:
            self.loop.ledger.save()  # A crash would otherwise lose the replacement's name.
        evicted = self._charge(move, events)
        if kept and kept.under_way and not evicted:
            self._count(replace(move, under_way=True, method=MethodName(kept.eviction.method)))
        if refused := _refusal_among(events):
            self.loop.admission_of(move.profile).note_failure(move, refused)
        return outcome_of(uid, refused, evicted=evicted or bool(kept and kept.under_way)), refused

    def refuse(self, move: Move, refused: Refused) -> Outcome:
        self.loop.journal.note(Declined(move.entry(), refused))
        return outcome_of(move.pod.uid, refused)

    def resume(self) -> None:
        """Takes each open move as far as it can go, and counts those that stay open."""
        for begun in list(evacuate.begun_by_others(self.loop.facts())):
            self._open[begun.eviction.uid] = begun
        # Handovers whose pod has gone come first, since the others must reckon with their replicas.
        for record in sorted(self._open.values(), key=lambda r: not r.handover or r.under_way):
            self._resume(self._replacements.observed(record, paused=bool(self._limits.paused)))
            self._count_unverified(record.eviction.uid)
        # The moves are counted only now. Otherwise two moves that each hold the last share of a
        # limit would block each other.
        for uid, record in self._open.items():
            if record.under_way and uid not in self._model.leaving:
                self._count(replace(self._move_of(record), under_way=True))

    def _resume(self, record: AnyRecord) -> None:
        uid = record.eviction.uid
        move = self._move_of(record) if uid in self._model.state.by_uid else None
        self._open[uid] = record
        events = self._run(uid, move)
        if move and any(isinstance(event, Moved | Declined) for event in events):
            self._charge(move, events)
        elif record.under_way and not (uid in self._open and self._open[uid].under_way):
            self._limits.rates.ended(record)  # The pod has gone without an eviction.

    def _run(self, uid: str, move: Move | None) -> list[Event]:
        method = _METHODS[self._open[uid].eviction.method].reconcile
        events = self.loop.run(partial(handover.reconcile, method), self._open, uid, move)
        for event in events:
            if isinstance(event, GaveUp):
                self._after_failure(event)
            elif isinstance(event, Ended):
                note_landing(event.record, self.loop)
        return events

    def _count_unverified(self, uid: str) -> None:
        """A replacement that is Ready counts as unavailable until its handover is over."""
        record = self._open.get(uid)
        if not record or not record.handover or record.under_way or uid in self._model.leaving:
            return
        replacement = self.loop.facts().replacement(record)
        if replacement and self._model.workloads.is_available(replacement.view):
            self._model.distrust(replacement.view)
            self._limits.budgets.distrust(replacement.view)

    def _charge(self, move: Move, events: Sequence[Event]) -> bool:
        """Charges the events to the limits and the model. Returns whether the pod may be gone."""
        code = refused.code if (refused := _refusal_among(events)) else None
        if code is Code.OUTCOME_UNKNOWN or any(_is_eviction(event) for event in events):
            self._count(move)
        elif code in GONE_CODES:
            # A pod that has already gone uses up no limit, but its workload is a replica short.
            self.spending.callback(self._model.apply(move))
        elif code is Code.DISRUPTION_BUDGET:
            self._limits.budgets.exhaust(move)
        return move.pod.uid in self._model.leaving

    def _count(self, move: Move) -> None:
        self.spending.callback(self._limits.spend(move))
        self.spending.callback(self._model.apply(move))

    def _after_failure(self, failure: GaveUp) -> None:
        record, cause, blames_workload = failure
        entry, groups = record.eviction, self._content.groups
        # A member that is still queued was interrupted before it began, and is started again.
        if (group := groups.get(record.group_key)) and entry.uid not in group.queued:
            groups[record.group_key] = group.failing(f"{entry.label} stays: {cause}")
        if blames_workload:
            cause = f"a {'handover' if record.failed_in_handover else 'surge'} failed: {cause}"
            self._limits.cool_down(entry.profile, entry.strategy, record.workload, cause)

    def _block_closed_nodes(self) -> bool:
        groups = self._content.groups
        keys = [key for key, group in groups.items() if group.is_closed and not group.blocked]
        for key in keys:
            self.loop.run(closing.block, groups, key)
        return all(groups[key].blocked for key in keys)

    def _move_of(self, record: MoveRecord) -> Move:
        """Rebuilds the move from its record. The pod must still exist."""
        entry, state = record.eviction, self._model.state
        method, intent = MethodName(entry.method), cast(Intent, entry.intent)
        named = bool(record.replacement) and record.replacement_key in state.by_key
        has_surged = method.starts_replacement_first and record.state != "New"
        return Move(
            state.by_uid[entry.uid],
            entry.profile,
            entry.strategy,
            Decision(pod_uid=entry.uid, reason=entry.reason, intent=intent, group=entry.group),
            method,
            getattr(record, "migration", ""),
            record.handover.webhook if record.handover else "",
            target=entry.predicted_node,
            resumed=True,
            preparing=record.state == "New",
            replaced=named or record.state == "Evacuating" or has_surged,
            landed=entry.landed_node,
        )


def _refusal_among(events: Sequence[Event]) -> Refused | None:
    return next((event.refused for event in events if isinstance(event, Declined)), None)


def _is_eviction(event: Event) -> bool:
    return isinstance(event, Moved) and not event.under_way
