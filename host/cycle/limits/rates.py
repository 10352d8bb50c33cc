"""`rateLimits`: sliding windows over the ledger's evictions."""

import math
from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from host.cycle.ledger.content import Entry
from host.cycle.ledger.records import MoveRecord
from host.cycle.ledger.writing import RESERVATION_SECONDS, Ledger
from host.cycle.limits.limit import nothing_to_undo
from host.cycle.move import Move, Undo
from host.cycle.report import Code, Refused
from host.cycle.workloads import Workloads
from host.policy.safety import RateLimit
from host.policy.teams import account_of, is_team
from webhook_sdk.durations import parse_duration

# Longer than a reservation, writing the ledger and an eviction can take together.
AHEAD_SECONDS = RESERVATION_SECONDS + 60

_SUBJECTS: dict[str, Callable[[Entry], str]] = {
    "Cluster": lambda entry: "",
    "Namespace": lambda entry: entry.namespace,
    "Node": lambda entry: entry.node,
    "Workload": lambda entry: entry.workload,
    "Strategy": lambda entry: account_of(entry.strategy),
}


def _reserved(limit: RateLimit, strategy: str) -> int:
    """Teams leave half of each limit that all namespaces share to the operator's strategies."""
    return limit.evictions // 2 if limit.per in ("Cluster", "Node") and is_team(strategy) else 0


class Rates:
    """Without a ledger that works, no limit over time can be kept, so every move is refused."""

    def __init__(
        self,
        limits: Sequence[RateLimit],
        ledger: Ledger,
        workloads: Workloads,
        clock: Callable[[], float],
    ) -> None:
        self._limits = [(limit, parse_duration(limit.period)) for limit in limits]
        self._ledger, self._workloads, self._clock = ledger, workloads, clock
        self._times: dict[tuple[str, str], list[float]] = defaultdict(list)
        entries, ledger.content.evictions = ledger.content.evictions, []
        expired = clock() - max((period for _, period in self._limits), default=0)
        for entry in entries:
            if entry.at > expired:
                self._count(entry, stored=True)

    @property
    def applies(self) -> bool:
        return bool(self._limits or self._ledger.failure)

    def refusal(self, move: Move) -> Refused | None:
        if self._ledger.failure:
            return self._ledger.failure
        entry = self._entry(move, self._clock())
        for limit, period in self._limits:
            subject = _SUBJECTS[limit.per](entry)
            if (left := self._left(limit, period, subject, entry.at)) == 0:
                whose = f"{limit.per.lower()} {subject}" if subject else "the cluster"
                message = f"{whose} has had its {limit.evictions} in {limit.period}"
                return Refused(Code.RATE_LIMIT, message)
            if not move.resumed and left <= _reserved(limit, move.strategy):
                message = f"teams may not use the last half of the rate limit per {limit.per}"
                return Refused(Code.RATE_LIMIT, message)
        return None

    def lasting_refusal(self, move: Move) -> Refused | None:
        shut = self._ledger.failure or any(limit.evictions == 0 for limit, _ in self._limits)
        return self.refusal(move) if shut else None

    def spend(self, move: Move) -> Undo:
        """Counts the move against the rates.

        A move that is under way has its record in the ledger, and is counted in each cycle.
        """
        return self._count(self._entry(move, self._now_rounded_up()), stored=not move.under_way)

    def ended(self, record: MoveRecord) -> None:
        """Counts a move that has ended as an eviction made now."""
        began, at = record.eviction, self._now_rounded_up()
        entry = Entry(at, began.namespace, began.node, record.workload, began.strategy)
        self._count(entry, stored=True)

    def ahead_of(self, move: Move) -> list[Entry]:
        """What the ledger must hold while an eviction's answer is not known."""
        at = math.ceil(self._clock()) + AHEAD_SECONDS
        return [self._entry(move, at)] if self._limits else []

    def next_room(self, move: Move) -> float:
        """When every limit will have room for it, if nothing else is evicted."""
        entry, moments = self._entry(move, 0), [0.0]
        for limit, period in self._limits:
            times = self._times.get((limit.per, _SUBJECTS[limit.per](entry)), [])
            if len(times) >= limit.evictions:
                moments.append(times[-limit.evictions] + period if limit.evictions else math.inf)
        return max(moments)

    def left(self, per: str, subjects: Iterable[str], strategy: str = "") -> dict[str, int]:
        """Returns how many evictions each subject has left, or nothing without such a limit."""
        limits, now = [pair for pair in self._limits if pair[0].per == per], self._clock()
        if not limits:
            return {}
        return {
            name: min(
                max(self._left(limit, period, name, now) - _reserved(limit, strategy), 0)
                for limit, period in limits
            )
            for name in subjects
        }

    def _count(self, entry: Entry, *, stored: bool) -> Undo:
        if not self._limits:
            return nothing_to_undo
        entries = self._ledger.content.evictions if stored else []
        entries.append(entry)
        groups = [self._times[per, subject(entry)] for per, subject in _SUBJECTS.items()]
        for times in groups:
            insort(times, entry.at)

        def undo() -> None:
            entries.pop()
            for times in groups:
                del times[bisect_right(times, entry.at) - 1]

        return undo

    def _left(self, limit: RateLimit, period: float, subject: str, now: float) -> int:
        times = self._times.get((limit.per, subject), [])
        return max(limit.evictions - (len(times) - bisect_right(times, now - period)), 0)

    def _entry(self, move: Move, at: float) -> Entry:
        pod = move.pod
        return Entry(at, pod.namespace, pod.node, self._workloads.of(pod), move.strategy)

    def _now_rounded_up(self) -> float:
        return math.ceil(self._clock() * 1000) / 1000
