"""The one queue that the timer, the trigger and all events feed."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from datetime import UTC, datetime
from typing import Any

import msgspec

from host.cycle.report import Report
from host.policy.reactive import NodeEvent
from host.service.runs import NO_TRIGGER, Order, Run

KEPT_RUNS = 20
KEPT_ENTRIES = 1000
LONGEST_DEBOUNCE = 10
# Triggers with different bodies are never merged, so the number of waiting runs needs a bound.
MAX_WAITING = 200
# After so many urgent runs in a row, an ordinary one that is waiting gets a turn.
MAX_URGENT_IN_A_ROW = 20


class QueueFullError(Exception):
    pass


class RunQueue:
    """Holds the waiting runs and the latest ones. Any thread may use it."""

    def __init__(self, min_gap: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._min_gap, self._clock = min_gap, clock
        self._changed = threading.Condition()
        self._waiting: list[Run] = []
        self._started: deque[Run] = deque(maxlen=KEPT_RUNS)
        self._evicting_may_start, self._urgent_in_a_row = float("-inf"), 0

    def submit(
        self,
        cause: str,
        order: Order,
        *,
        events: Mapping[str, set[NodeEvent]] = {},
        debounce: float = 0,
        waiter: Future[Report | None] | None = None,
    ) -> Run:
        """Queues a run, or merges it into an equal one that is waiting.

        Raises QueueFullError, but only for a trigger with a body.
        """
        with self._changed:
            now, unbegun = self._clock(), (run for run in self._waiting if not run.progress)
            if (run := next((run for run in unbegun if run.order == order), None)) is None:
                alike = sum(other.order.urgent == order.urgent for other in self._waiting)
                if alike >= MAX_WAITING and order.trigger != NO_TRIGGER:
                    raise QueueFullError
                self._waiting.append(run := Run(order, now))
            run.causes = run.causes | {cause}
            for node, happened in events.items():
                run.events[node] = run.events.get(node, set()) | happened
            run.not_before = min(now + debounce, run.queued + LONGEST_DEBOUNCE * debounce)
            run.waiters += [waiter] if waiter else []
            self._changed.notify()
            return run

    def has_urgent(self) -> bool:
        with self._changed:
            return any(r.order.urgent and r.not_before <= self._clock() for r in self._waiting)

    def take(self, patience: float) -> Run | None:
        """The next run that may start, or None after waiting a little for one."""
        with self._changed:
            now, urgent_first = self._clock(), self._urgent_in_a_row < MAX_URGENT_IN_A_ROW
            for run in sorted(self._waiting, key=lambda run: run.order.urgent != urgent_first):
                paced = run.order.is_paced and not run.progress
                start = max(run.not_before, self._evicting_may_start if paced else now)
                if start <= now:
                    self._start(run)
                    return run
                patience = min(patience, start - now)
            self._changed.wait(patience)
            return None

    def _start(self, run: Run) -> None:
        self._waiting.remove(run)
        self._started.append(run)
        self._urgent_in_a_row = self._urgent_in_a_row + 1 if run.order.urgent else 0
        run.state, run.times = "Running", {"started_at": datetime.now(UTC), **run.times}

    def put_back(self, run: Run) -> None:
        """Requeues a run that has made way for an urgent one, ahead of the other ordinary runs."""
        with self._changed:
            self._started.remove(run)
            self._waiting.insert(0, run)

    def finish(self, run: Run, result: Report | str) -> None:
        """Ends the run and wakes those who wait. `result` is its report, or why there is none."""
        report = result if isinstance(result, Report) else None
        with self._changed:
            if run.order.is_paced:
                self._evicting_may_start = self._clock() + self._min_gap
            run.outcome, run.progress = _counts(report) if report else {"error": result}, None
            run.report = report and msgspec.structs.replace(
                report,
                evictions=report.evictions[:KEPT_ENTRIES],
                refusals=report.refusals[:KEPT_ENTRIES],
            )
            run.times = {**run.times, "finished_at": datetime.now(UTC)}
            run.state = "Finished" if report else "Failed"
            waiters, run.waiters = run.waiters, []
            for earlier in self._started if report and not run.order.dry_run else ():
                if report and earlier.report and not earlier.order.dry_run:
                    earlier.report.note_landings(report)
            # Many runs for open moves change nothing, and they must not push the others out of the
            # list.
            only_looked = report and report.is_idle and run.order.scope == "OpenMoves"
            if only_looked and run in self._started:
                self._started.remove(run)
        for waiter in waiters:
            if waiter.set_running_or_notify_cancel():
                waiter.set_result(report)

    def abandon(self, why: str) -> None:
        with self._changed:
            waiting, self._waiting = self._waiting, []
            self._started.extend(waiting)
        for run in waiting:
            self.finish(run, why)

    def runs(self) -> list[Run]:
        """Returns the kept and the waiting runs, the newest first."""
        with self._changed:
            return [*self._started, *self._waiting][::-1]


def _counts(report: Report) -> dict[str, Any]:
    return {
        "eviction_count": len(report.evictions),
        "refusal_counts": dict(Counter(refusal.code.value for refusal in report.refusals)),
        "error_count": len(report.errors),
    }
