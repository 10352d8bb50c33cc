"""Running cycles until the nodes are empty, only blockers are left, or the drain is stopped."""

import math
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import replace

from msgspec import structs

from host.cluster.snapshot import Snapshot
from host.cycle.events import Event, Moved
from host.cycle.ledger.records import MoveRecord
from host.cycle.ledger.stores import CONFLICT
from host.cycle.report import Code, Refused, Report
from host.cycle.run import Extent
from host.cycle.surging import max_surge_of
from host.cycle.wakeup import Awaited, about_nodes
from host.errors import ClusterError
from host.kube.purging import remove_ledger
from host.policy.model import Policy
from host.runs.blockers import Blocker, Survey
from host.runs.cache import Cache
from host.runs.drain.checks import why_paused
from host.runs.drain.status import DrainOutcome, DrainStatus, Watcher
from host.runs.drain.tally import Tally
from host.runs.live import Cluster, halt_when_old
from host.threads import Stop, StoppedError
from webhook_sdk import Cause

# The status of a budget or a quota lags behind the pods, so a blocker is looked at twice.
SETTLING_SECONDS = 1
LONGEST_WAIT = 1
# A drain retries a ledger that it cannot use for this long, and likewise the undoing of its open
# moves.
RETRY_FOR_SECONDS = 30
# After this long, the cache shows whether an eviction that went unanswered has taken place.
DOUBT_SECONDS = 5
# A cycle begins moves for at most this long. Only the next cycle finishes the moves that are ready,
# sees a pause and shows progress.
BEGINNING_SECONDS = 4


class _StoppedEarlyError(Exception):
    """The drain cannot go on. The message is the reason that the user is shown."""


class Cycles:
    def __init__(
        self,
        cluster: Cluster,
        policy: Policy,
        watcher: Watcher,
        status: DrainStatus,
        first: Snapshot,
    ) -> None:
        self._cluster, self._policy, self._watcher, self._status = cluster, policy, watcher, status
        self._network, self._nodes = (
            cluster.transports.network,
            [node.name for node in status.nodes],
        )
        self._cache, self._tally = Cache(self._network, cluster.client), Tally(self._nodes, first)
        self._snapshot, self._awaited = first, Awaited()
        self._open_moves: Mapping[str, MoveRecord] = {}
        self._blockers: Mapping[str, Blocker] = {}
        self._warnings: list[str] = []
        self._deadline, self._ledger_worked_at = math.inf, time.monotonic()
        self._cycle_ends_at = math.inf

    def run(self, blockers: Mapping[str, Blocker], deadline: float) -> DrainStatus:
        """Empties the nodes, which must be cordoned already, and returns the final status."""
        self._blockers, self._deadline = blockers, deadline
        with closing(self._cache):
            try:
                outcome, message = self._until_done(), ""
            except (_StoppedEarlyError, ClusterError, StoppedError) as error:
                outcome, message = "Stopped", str(error) or "it was interrupted"
            if CONFLICT in message:  # The open moves now belong to the other drain.
                return self._status_with(outcome, "another drain of the same nodes is running")
            left = self._finish(interrupted=outcome == "Stopped")
        if left and outcome == "Drained":
            outcome = "Blocked"
        return self._status_with(outcome, "; ".join(filter(None, (message, left))))

    def _until_done(self) -> DrainOutcome:
        blocked_since = math.inf
        while True:
            report = self._cycle(self._policy)
            self._check_can_go_on(report)
            if not self._tally.pods and not self._busy_moves():
                return "Drained"
            is_busy = report.evictions or report.ended or self._busy_moves()
            if is_busy or not self._only_blockers_are_left():
                blocked_since = math.inf
            elif time.monotonic() >= blocked_since + SETTLING_SECONDS:
                return "Blocked"
            else:
                blocked_since = min(blocked_since, time.monotonic())
            self._watcher.progressed(self._status_with("Draining", self._awaited_handovers()))
            self._wait()

    def _cycle(self, policy: Policy) -> Report:
        cache, tally = self._cache, self._tally
        cache.wait_until_current(policy)
        too_old, self._snapshot = halt_when_old(policy), cache.snapshot()
        moves = self._open_moves.values()
        tally.observe(self._snapshot, (move for move in moves if move.stage == "Unverified"))
        nodes = () if self._uncordoned() else tuple(self._nodes)
        data = {"except": tally.left_alone(), "atOnce": self._surges_at_once()}
        cause = Cause(kind="Trigger", nodes=nodes, data=data)
        extent = Extent(cause_of=lambda profile, step: cause, listen=self._note_event)
        self._cycle_ends_at = math.inf
        scene = self._cluster.scene(policy, self._snapshot, extent=extent)
        scene = scene.with_ports(must_yield=lambda: time.monotonic() > self._cycle_ends_at)
        result, fault = self._cluster.evicting_cycle(
            scene, lambda: self._why_too_late() or cache.why_stale(policy) or too_old(), cache
        )
        report, self._open_moves = result.report, result.open_moves
        cache.note_evicted(report.possibly_evicted(), DOUBT_SECONDS)
        cache.note_evicted(entry for entry in report.evictions if not entry.in_progress)
        self._awaited = result.wakeup.open_moves
        notices = (notice.message for notice in (*report.errors, *report.warnings))
        self._warnings = [*filter(None, [fault]), *notices]
        return report

    def _surges_at_once(self) -> dict[str, int]:
        """Returns how many pods of each controller that is left may surge at once, by its UID."""
        samples = {record.kind.controller_uid: record.view for record in self._tally.pods}
        return {uid: max_surge_of(pod, self._snapshot) for uid, pod in samples.items() if uid}

    def _note_event(self, event: Event) -> None:
        if isinstance(event, Moved) and event.record.eviction.uid not in self._open_moves:
            self._cycle_ends_at = min(self._cycle_ends_at, time.monotonic() + BEGINNING_SECONDS)
        self._tally.note(event)
        self._watcher.happened(event)

    def _why_too_late(self) -> Refused | None:
        is_late = time.monotonic() > self._deadline
        return Refused(Code.STOPPED, "its --timeout has passed") if is_late else None

    def _uncordoned(self) -> list[str]:
        chosen = set(self._nodes)
        return [n.name for n in self._snapshot.nodes if n.name in chosen and not n.unschedulable]

    def _check_can_go_on(self, report: Report) -> None:
        if self._network.stop.requested:
            raise StoppedError
        fault = next((error.message for error in report.errors if not error.strategy), None)
        if fault is None:
            self._ledger_worked_at = time.monotonic()
        elif CONFLICT in fault or time.monotonic() > self._ledger_worked_at + RETRY_FOR_SECONDS:
            raise _StoppedEarlyError(fault)
        if uncordoned := self._uncordoned():
            raise _StoppedEarlyError(f"someone has uncordoned {uncordoned[0]}")
        if self._tally.pods or self._busy_moves():
            if late := self._why_too_late():
                raise _StoppedEarlyError(late.message)
            if pause := why_paused(self._cluster, self._policy):
                raise _StoppedEarlyError(pause)

    def _busy_moves(self) -> list[MoveRecord]:
        """Returns the open moves off the drained nodes that are still worth waiting for."""
        return [
            move
            for move in self._open_moves.values()
            if move.eviction.node in self._nodes and not move.only_followed and not move.is_stalled
        ]

    def _awaited_handovers(self) -> str:
        verifying = (move for move in self._open_moves.values() if move.stage == "Verifying")
        first = next(verifying, None)
        clauses = (
            (f"the handover of {first.eviction.label} is being verified", first.cause)
            if first
            else ()
        )
        return ": ".join(filter(None, clauses))

    def _only_blockers_are_left(self) -> bool:
        if any(record.view.terminating for record in self._tally.pods):
            return False
        survey = Survey(self._cluster.scene(self._policy, self._snapshot))
        self._blockers = self._tally.blockers() | survey.of(self._nodes).blockers
        return all(record.view.uid in self._blockers for record in self._tally.pods)

    def _wait(self) -> None:
        subjects = self._awaited.subjects | about_nodes(self._nodes)
        subjects.update(record.view.uid for record in self._tally.pods)
        until = min(self._awaited.at, time.time() + LONGEST_WAIT)
        while True:
            time.sleep(Stop.POLL_SECONDS)
            has_changed = not subjects.isdisjoint(self._cache.take_changes())
            if has_changed or time.time() >= until or self._network.stop.requested:
                return

    def _finish(self, *, interrupted: bool) -> str:
        """Undoes the open moves if the drain was interrupted, and deletes its ledger.

        A cycle whose policy lacks the strategy does the undoing. The result describes what stays
        open.
        """
        # A second signal ends the process, so the first must not stop the undoing.
        self._network.stop.requested, self._deadline = False, math.inf
        idle = replace(self._policy, profiles=(replace(self._policy.profiles[0], deschedule=()),))
        give_up = time.monotonic() + RETRY_FOR_SECONDS
        try:
            while interrupted and time.monotonic() < give_up:
                report = self._cycle(idle)
                undoing = (move.stage in ("Undoing", "Aborting") for move in self._busy_moves())
                interrupted = bool(report.ended or report.errors or any(undoing))
                time.sleep(SETTLING_SECONDS if interrupted else 0)
            stay_open = [
                m for m in self._open_moves.values() if m.eviction.strategy and not m.only_followed
            ]
            if stay_open or interrupted:
                named = "".join(f" ({m.eviction.label} is {m.stage})" for m in stay_open[:1])
                return f"some moves are still open{named}; run the same command again to end them"
            key = self._policy.document.safety.ledger_key
            with suppress(ClusterError):  # An empty ledger does no harm.
                self._network.run(remove_ledger(self._cluster.client, key, dry=False))
        except ClusterError as error:
            return f"open moves may be left, so run the same command again: {error}"
        return ""

    def _status_with(self, outcome: DrainOutcome, message: str) -> DrainStatus:
        # Builds the status. A pod that was a blocker at first may be moving by now.
        blockers = {uid: b for uid, b in self._blockers.items() if uid not in self._open_moves}
        nodes = self._tally.statuses(self._tally.blockers() | blockers, self._open_moves)
        warnings = list(dict.fromkeys([*self._status.warnings, *self._warnings]))
        return structs.replace(
            self._status, outcome=outcome, message=message, nodes=nodes, warnings=warnings
        )
