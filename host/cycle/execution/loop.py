"""The one loop. It asks a method for the next action, and then persists, checks and sends.

The ledger is written first, so a crash can only overcount. Writing takes time, so the last check
comes after it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from host.cycle.actions import Action, Result, is_harmless
from host.cycle.admission.admit import Admission
from host.cycle.candidates.opt_outs import OptOuts
from host.cycle.events import Event
from host.cycle.fork import Fork
from host.cycle.journal import Journal
from host.cycle.ledger.records import MoveRecord
from host.cycle.ledger.writing import Ledger
from host.cycle.limits.combined import Limits
from host.cycle.methods.method import Facts, Method
from host.cycle.move import Move
from host.cycle.ports import Effects, Steering
from host.cycle.report import Code, Refused
from host.cycle.wakeup import Awaited
from host.policy.model import Policy

OVERLOAD_ATTEMPTS = 4


@dataclass(frozen=True, kw_only=True)
class Loop:
    policy: Policy
    model: Fork
    limits: Limits
    ledger: Ledger
    opt_outs: OptOuts
    effects: Effects
    steering: Steering
    # This returns the admission of the profile with the given name.
    admission_of: Callable[[str], Admission]
    journal: Journal
    # What the records that stay open are waiting for.
    awaited: Awaited
    read_at: datetime
    clock: Callable[[], float]
    must_yield: Callable[[], bool]

    def facts(self) -> Facts:
        content, now, trial = self.ledger.content, self.clock(), self.journal.trial
        return Facts(
            self.policy, self.model, self.limits, content, self.opt_outs, self.read_at, now, trial
        )

    def run(
        self, method: Method, records: dict[str, Any], key: str, move: Move | None = None
    ) -> list[Event]:
        """Takes one of the records as far as it can go now, and returns what has happened."""
        events: list[Event] = []
        result = None
        while True:
            record, action, wait_for, news = method(records[key], self.facts(), result)
            self._keep(records, key, record)
            for event in news:
                self.journal.note(event)
            events += news
            if wait_for:
                self.awaited.add(wait_for)
            if action is None:
                return events
            result = self._perform(action, key, record, move)

    def _keep(self, records: dict[str, Any], key: str, record: object) -> None:
        if record is None:
            del records[key]
        else:
            records[key] = record
        steered = isinstance(record, MoveRecord) and record.steered and record.awaits_replacement
        self.steering.expect(key, records[key] if steered else None)

    def _perform(self, action: Action, key: str, record: Any, move: Move | None) -> Result:
        if is_harmless(action):
            # The ledger is saved first, or else after a crash the host would carry on the move that
            # it is undoing.
            self.ledger.save()
            refused = self.effects.await_turn(action)
            return Result(action, refused) if refused else self.effects.send(action)
        if move and move.resumed and (refused := self.admission_of(move.profile).readmit(move)):
            return Result(action, refused)
        # `await_turn` waits out the server's Retry-After before each new attempt.
        for _ in range(OVERLOAD_ATTEMPTS):
            refused = self.effects.await_turn(action) or self._persist(key, record, move)
            if move and not refused:
                refused = self.admission_of(move.profile).last_check(move, record)
            result = Result(action, refused) if refused else self.effects.send(action)
            if not result.refused or result.refused.code is not Code.API_OVERLOADED:
                break
        return result

    def _persist(self, key: str, record: Any, move: Move | None) -> Refused | None:
        """Writes the ledger before an action.

        A move that is under way is counted by its record. Any other move needs a reservation.
        """
        if move and not record.under_way:
            return self.ledger.reserve(self.limits.reservations(move), self.clock())
        return self.ledger.persist(key, record)
