"""Starting a run as soon as what an earlier one left waiting can go on."""

import time
from dataclasses import dataclass, field

from host.cycle.wakeup import Awaited, Wakeup


@dataclass
class FollowUps:
    _open_moves: Awaited = field(default_factory=Awaited)
    _refusals: dict[tuple[str, str], Awaited] = field(default_factory=dict)
    # The profiles and strategies whose refused decisions may now go ahead.
    due: set[tuple[str, str]] = field(default_factory=set)

    def note(self, wakeup: Wakeup, ran: set[tuple[str, str]]) -> None:
        """After a run that could evict, in which these strategies `ran`."""
        self._open_moves = wakeup.open_moves
        kept = {key: awaited for key, awaited in self._refusals.items() if key not in ran}
        self._refusals, self.due = kept | wakeup.refusals, self.due - ran

    def retry_at(self, moment: float) -> None:
        self._open_moves.by(moment)

    def check(self, changed: set[str]) -> tuple[bool, bool]:
        """Whether open moves, and whether refused decisions, have just become worth a run."""
        now = time.time()

        def has_come(awaited: Awaited) -> bool:
            return now >= awaited.at or not awaited.subjects.isdisjoint(changed)

        if moves := has_come(self._open_moves):
            self._open_moves = Awaited()
        cleared = {key for key, awaited in self._refusals.items() if has_come(awaited)}
        for key in cleared:
            del self._refusals[key]
        self.due |= cleared
        return moves, bool(cleared)
