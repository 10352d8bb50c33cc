"""Starting a run as soon as what an earlier one left waiting can go on."""

import time
from collections.abc import Container, Mapping
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from host.cycle.wakeup import Awaited, Wakeup
from webhook_sdk import Cause

# These bound the follow-ups that repeat the nodes or data of a trigger or an event, which may be
# out of date by then.
MAX_WAITING, MAX_WAIT_SECONDS = 200, 2 * 3600

# The names of a profile and of one of its strategies.
Turn = tuple[str, str]


class _Subject(NamedTuple):
    """The key of a follow-up. Calls with different nodes or data are followed up separately."""

    turn: Turn
    body: bytes

    @classmethod
    def of(cls, turn: Turn, cause: Cause) -> "_Subject":
        has_body = cause.nodes or cause.data
        return cls(turn, msgspec.json.encode((cause.nodes, cause.data)) if has_body else b"")


class _FollowUp(NamedTuple):
    cause: Cause
    refusals: Awaited
    run_again_at: float | None
    noted_at: float


class FollowUps:
    def __init__(self) -> None:
        self._open_moves = Awaited()
        self._waiting: dict[_Subject, _FollowUp] = {}
        self._due: dict[_Subject, Cause] = {}

    def note(self, wakeup: Wakeup, ran: Mapping[Turn, Cause]) -> None:
        """Remembers what a real run of the strategies in `ran` has left waiting."""
        self._open_moves = wakeup.open_moves
        for turn, cause in ran.items():
            self._due.pop(subject := _Subject.of(turn, cause), None)
            self._waiting.pop(subject, None)
            refusals, again = wakeup.refusals.get(turn, Awaited()), wakeup.runs_again.get(turn)
            if refusals != Awaited() or again:
                self._waiting[subject] = _FollowUp(cause, refusals, again, time.time())
        with_body = [subject for subject in self._waiting if subject.body]
        for age, subject in enumerate(reversed(with_body)):
            is_old = time.time() > self._waiting[subject].noted_at + MAX_WAIT_SECONDS
            if is_old or age >= MAX_WAITING:
                del self._waiting[subject]

    def retry_at(self, moment: float) -> None:
        self._open_moves.by(moment)

    def make_due(self, turn: Turn) -> None:
        self._due[_Subject(turn, b"")] = Cause(kind="FollowUp")

    def check(self, changed: set[str]) -> bool:
        """Finds the strategies that are due. Returns whether the open moves are worth a run."""
        now = time.time()

        def has_come(awaited: Awaited) -> bool:
            return now >= awaited.at or not awaited.subjects.isdisjoint(changed)

        for subject, (cause, refusals, again, _) in list(self._waiting.items()):
            if (is_time := again is not None and now >= again) or has_come(refusals):
                self._due[subject] = replace(cause, kind="RunAgain" if is_time else "FollowUp")
                del self._waiting[subject]
        if moves := has_come(self._open_moves):
            self._open_moves = Awaited()
        return moves

    def due(self, among: Container[Turn]) -> dict[Turn, Cause]:
        """Returns each strategy's oldest due cause, since a run asks a strategy only once."""
        return {s.turn: cause for s, cause in reversed(self._due.items()) if s.turn in among}

    def take_due(self, among: Container[Turn]) -> dict[Turn, Cause]:
        taken = self.due(among)
        for turn, cause in taken.items():
            del self._due[_Subject.of(turn, cause)]
        return taken
