"""Backing off from a workload whose evictions achieve nothing, or whose budget keeps refusing."""

import copy
from collections.abc import Container, Iterable
from datetime import UTC, datetime

import msgspec

from host.cluster.records import is_unschedulable, ready_since
from host.cycle.fork import Fork
from host.cycle.ledger.content import Backoff, Content
from host.cycle.limits.disruption_budgets import DisruptionBudgets
from host.cycle.limits.limit import nothing_to_undo
from host.cycle.limits.new_causes import remember_nodes
from host.cycle.move import MethodName, Move, Undo, is_replaced
from host.cycle.report import Code, Refused
from host.policy.safety import Cooldown, Safety
from host.policy.teams import TEAMS_PROFILE
from webhook_sdk import Pod
from webhook_sdk.durations import parse_duration

REFUSALS_BEFORE_QUIET = 3
PENDING_SECONDS = 60
# With this much on top, a ledger that is full of evictions still fits its ConfigMap.
MAX_BACKOFF_BYTES = 128 * 1024
# A backoff remembers this many of the nodes that a workload left, and this many replacements.
MAX_REMEMBERED = 5


class Cooldowns:
    """The cooldowns during one run of one strategy, which `label` names as `profile/strategy`.

    Evictions achieved nothing if a replacement is back on the same node, cannot be scheduled, or is
    chosen again: for a move by the first run that could choose it, and for a restart before it has
    been Ready for as long as a first cooldown lasts.
    """

    def __init__(
        self,
        safety: Safety,
        content: Content,
        model: Fork,
        budgets: DisruptionBudgets,
        label: str,
        now: float,
        *,
        applies: bool,
    ) -> None:
        self.applies = applies
        self._settings = safety.cooldown
        self._longest = parse_duration(safety.cooldown.max)
        self._content, self._model, self._budgets, self._now = content, model, budgets, now
        self._backoffs, self._workloads = content.backoffs if self.applies else {}, model.workloads
        self._prefix = f"{label} "
        self._replacements: dict[str, dict[str, Pod]] = {}
        self._evicted: set[str] = set()
        self._blocked: set[str] = set()
        self._notes: list[str] = []
        for key, backoff in list(self._backoffs.items()):
            if now > _idle_from(backoff) + self._longest:
                del self._backoffs[key]
            elif key.startswith(self._prefix) and (
                backoff.newest_pod is not None or backoff.replacements
            ):
                self._review(key.removeprefix(self._prefix), backoff)
        # This bound is never below the true size. It saves encoding the whole map after each
        # change.
        self._size_bound = self._trim()

    def chosen(self, moves: Iterable[Move]) -> None:
        for move in moves if self._replacements else ():
            workload = self._workloads.of(move.pod)
            again = move.pod.uid in self._replacements.get(workload, ())
            if again and (move.decision.intent == "Move" or _is_one_off_restart(move)):
                self._start_cooldown(workload, "the replacement was chosen again")
                self._keep_bounded(workload)

    def refusal(self, move: Move) -> Refused | None:
        """Refuses a move whose workload is cooling down.

        A cooldown that a budget caused ends as soon as the budget allows an eviction.
        """
        backoff = self._backoffs.get(self._prefix + self._workloads.of(move.pod))
        if backoff and move.pod.active and self._now < backoff.paused_until:
            message = f"left alone until {_time(backoff.paused_until)}: {backoff.cause}"
        elif backoff and self._now < backoff.quiet_until and self._budgets.forecast(move):
            message = f"not tried until {_time(backoff.quiet_until)}: its budget keeps refusing"
        else:
            return None
        return Refused(Code.COOLDOWN, message)

    def lasting_refusal(self, move: Move) -> Refused | None:
        return self.refusal(move)

    def spend(self, move: Move) -> Undo:
        pod, intent = move.pod, move.decision.intent
        by_others = move.method in (MethodName.MIGRATE, MethodName.EVACUATE)
        if (move.under_way and by_others) or not is_replaced(pod, intent):
            return nothing_to_undo
        workload = self._workloads.of(pod)
        key, evicted_before = self._prefix + workload, workload in self._evicted
        before, backoff = copy.copy(self._backoffs.get(key)), self._touch(workload)
        if backoff.newest_pod is None:
            created = (member.created_at.timestamp() for member in self._workloads.pods(workload))
            backoff.newest_pod = max(created, default=self._now)
        if intent == "Move":
            backoff.moved_from = sorted({*backoff.moved_from, pod.node})[:MAX_REMEMBERED]
            remember_nodes(self._content, self._model)
        backoff.restarted |= _is_one_off_restart(move)
        backoff.budget_refusals, backoff.quiet_until = 0, 0
        self._evicted.add(workload)
        self._keep_bounded(workload)

        def undo() -> None:
            self._backoffs.pop(key, None)
            if before:
                self._backoffs[key] = before
            if not evicted_before:
                self._evicted.remove(workload)

        return undo

    def blocked_by_budget(self, move: Move) -> None:
        if self.applies:
            self._blocked.add(self._workloads.of(move.pod))

    def finish(self, candidates: Container[str]) -> list[str]:
        """Judges the strategy's run, and returns a note on each cooldown that has begun."""
        for workload in sorted(self._blocked - self._evicted):
            backoff = self._touch(workload)
            backoff.budget_refusals += 1
            if (beyond := backoff.budget_refusals - REFUSALS_BEFORE_QUIET) >= 0:
                backoff.quiet_until = self._now + _doubled(self._settings, beyond)
        for workload, pods in self._replacements.items():
            if watching := self._backoffs.get(self._prefix + workload):
                well = (pod for pod in pods.values() if self._is_stably_ready(pod, watching))
                passed_over = {pod.uid for pod in well if pod.uid in candidates}
                self._conclude(workload, watching, pods.keys() - passed_over)
        self._size_bound = self._trim()
        return self._notes

    def _review(self, workload: str, backoff: Backoff) -> None:
        pods = self._workloads.pods(workload)
        new = backoff.replacements_among(pods)
        unplaced = [pod for pod in new if not pod.node]
        if any(pod.node in backoff.moved_from and backoff.is_new(pod) for pod in new):
            self._start_cooldown(workload, "a replacement came back to the same node")
        elif any(map(self._is_stuck, unplaced)) and not any(pod.terminating for pod in pods):
            self._start_cooldown(workload, "a replacement cannot be scheduled")
        elif not unplaced:
            self._replacements[workload] = {pod.uid: pod for pod in new}
            if any(map(backoff.is_new, new)):
                judged = backoff.moved_from or backoff.replacements or backoff.restarted
                backoff.newest_pod, backoff.moved_from = None, []
                backoff.replacements = [pod.uid for pod in new[:MAX_REMEMBERED] if judged]

    def _conclude(self, workload: str, backoff: Backoff, unjudged: Container[str]) -> None:
        """A replacement that is too young to be a candidate, say, is judged by a later run."""
        backoff.replacements = [uid for uid in backoff.replacements if uid in unjudged]
        if backoff.replacements or not self._replacements[workload]:
            return
        backoff.futile = 0  # The evictions did some good.
        if backoff.newest_pod is None and not backoff.budget_refusals:
            del self._backoffs[self._prefix + workload]

    def _is_stably_ready(self, pod: Pod, backoff: Backoff) -> bool:
        """A pod that crashes in a loop is Ready now and then."""
        needed = parse_duration(self._settings.initial)
        return pod.ready and (not backoff.restarted or ready_since(pod) + needed <= self._now)

    def _is_stuck(self, pod: Pod) -> bool:
        return is_unschedulable(pod) or self._now - pod.created_at.timestamp() > PENDING_SECONDS

    def _start_cooldown(self, workload: str, cause: str) -> None:
        backoff = self._touch(workload)
        pause(backoff, self._settings, cause, self._now)
        self._replacements.pop(workload, None)
        self._notes.append(f"leaving {workload} alone until {_time(backoff.paused_until)}: {cause}")

    def _touch(self, workload: str) -> Backoff:
        backoff = self._backoffs.setdefault(self._prefix + workload, Backoff(self._now))
        backoff.touched_at = self._now
        return backoff

    def _keep_bounded(self, workload: str) -> None:
        """The ledger is written before each eviction, so the bound must hold within a run too."""
        key = self._prefix + workload
        self._size_bound += _size({key: self._backoffs[key]})
        if self._size_bound > MAX_BACKOFF_BYTES:
            self._size_bound = self._trim()

    def _trim(self) -> int:
        """Forgets the backoffs that have been idle longest, and returns the size that is left."""
        backoffs = self._backoffs
        # Leaving room spares the next change another trim.
        size, goal = _size(backoffs), MAX_BACKOFF_BYTES * 0.9
        if size <= goal:
            return size
        # Those of teams go first, so that a team cannot push out the operator's.
        for key in sorted(
            backoffs, key=lambda key: (not key.startswith(TEAMS_PROFILE), _idle_from(backoffs[key]))
        ):
            size -= _size({key: backoffs.pop(key)}) - len("{}")
            if size <= goal:
                break
        return _size(backoffs)


def pause(backoff: Backoff, settings: Cooldown, cause: str, now: float) -> None:
    backoff.touched_at, backoff.cause = now, cause
    backoff.paused_until = now + _doubled(settings, backoff.futile)
    backoff.futile += 1
    backoff.stop_watching()


def _is_one_off_restart(move: Move) -> bool:
    return move.decision.intent == "Restart" and not move.decision.periodic


def _doubled(settings: Cooldown, times: int) -> float:
    longer = parse_duration(settings.initial) * 2.0 ** min(max(times, 0), 64)
    return min(longer, parse_duration(settings.max))


def _idle_from(backoff: Backoff) -> float:
    return max(backoff.touched_at, backoff.paused_until, backoff.quiet_until)


def _size(backoffs: dict[str, Backoff]) -> int:
    return len(msgspec.json.encode(backoffs))


def _time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(min(seconds, 2**37), UTC):%Y-%m-%dT%H:%M:%SZ}"
