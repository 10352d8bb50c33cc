"""The one worker: it takes runs from the queue, so that two cycles never overlap."""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from host.cluster.marks import STEERING
from host.cluster.records import NodeRecord, PodRecord
from host.cluster.snapshot import Snapshot
from host.cycle.events import Delayed, Event, GaveUp, Noted
from host.cycle.ledger.records import MoveRecord
from host.cycle.limits.per_cycle import Spent
from host.cycle.report import Code, Notice, Refused, Report
from host.cycle.run import check_suits
from host.cycle.wakeup import RETRY_SECONDS
from host.cycle.workloads import Workloads
from host.errors import ClusterError, InputError
from host.kube.client import ApiError
from host.kube.lease import Elector
from host.kube.publishing import Publisher
from host.logs import log
from host.memory import collect_after_cycle
from host.output.summary import summarize
from host.policy.model import Policy, Profile, Step
from host.policy.reactive import RunEvent
from host.runs.cache import Cache
from host.runs.cleanup import clean_up
from host.runs.follow_ups import FollowUps
from host.runs.live import Cluster, Halt, halt_when_old
from host.service.forwarding import Peers
from host.service.guard import Guard, Host
from host.service.metrics import Metrics
from host.service.node_events import events_between
from host.service.options import Schedule
from host.service.pause_watch import PauseWatch
from host.service.policy_file import PolicyFile
from host.service.queue import Run, RunQueue
from host.service.steerer import Steerer
from host.strategies.requested import MOVE_TO
from host.text import counted
from host.threads import Stop, StoppedError
from webhook_sdk import Cause
from webhook_sdk.durations import parse_duration

_FOLLOW_UPS = {"ReplacementReady", "RefusalCleared"}


class Worker:
    """A standby keeps no cache. A new leader lists afresh, and so sees all its predecessor did."""

    def __init__(
        self,
        cluster: Cluster,
        policies: PolicyFile,
        schedule: Schedule,
        elector: Elector | None,
        steerer: Steerer | None,
        metrics: Metrics,
        peers: Peers,
    ) -> None:
        self.cluster, self.policies, self.schedule = cluster, policies, schedule
        self.elector, self._steerer, self._metrics = elector, steerer, metrics
        self.pauses = PauseWatch(cluster.client, policies)
        self.queue = RunQueue(schedule.min_gap)
        self.cache: Cache | None = None
        host = Host(
            lambda: policies.current, self._cache_for_moves, self._run_guard, metrics.count_guarded
        )
        self.guard = Guard(cluster.client, elector, peers, host)
        self._network = cluster.transports.network
        self._reactive_spent = self._latest_spent = Spent()
        self._follow_ups = FollowUps()
        self._ledgers: frozenset[str] = frozenset()
        self._last_policy: Policy | None = None
        self._has_run = self._has_open_moves = False
        # If the strategies await steering, the monotonic time at which they stop waiting.
        self._rerun_by: float | None = None

    @property
    def term(self) -> int | None:
        return self.elector.term if self.elector else 1

    def run(self) -> None:
        """Until told to stop. Raises HostError if it can never work as it was started."""
        try:
            while not self._network.stop.requested:
                if (term := self.term) is None:
                    self.queue.abandon("this replica is no longer the leader")
                    time.sleep(Stop.POLL_SECONDS)
                else:
                    self._lead(term)
        finally:
            self.queue.abandon("the process is stopping")

    def _lead(self, term: int) -> None:
        cache = self.cache = Cache(self._network, self.cluster.client, self._changed)
        next_tick = time.monotonic()
        # If the first run fails, what a predecessor left open must not wait for the next tick.
        if self.policies.current.document.safety.ledger and not self.schedule.dry_run:
            self._follow_ups.retry_at(time.time() + RETRY_SECONDS)
        try:
            while self.term == term and not self._network.stop.requested:
                if time.monotonic() >= next_tick:
                    next_tick = time.monotonic() + self.schedule.interval
                    self._reactive_spent = Spent()
                    self.queue.submit("Timer", dry_run=self.schedule.dry_run)
                self._follow_up(cache)
                self._rerun_with_steering(cache)
                if run := self.queue.take(min(Stop.POLL_SECONDS, next_tick - time.monotonic())):
                    self._execute(run, cache, term)
                    collect_after_cycle()
        finally:
            cache.close()
            self.cache, self._follow_ups, self._rerun_by = None, FollowUps(), None
            if self._steerer:
                self._steerer.forget_all()
                self._steerer.probe.restart()
        if not self._network.stop.requested:
            log.warning("lost the lease; standing by")

    def _cache_for_moves(self) -> Cache | None:
        is_idle = self.schedule.dry_run or self.pauses.current or self._network.stop.requested
        return None if is_idle or self.term is None else self.cache

    def _run_guard(self) -> None:
        self.queue.submit("Guard", dry_run=False, events=frozenset({"ReplacementReady"}))

    def _tell_guard(
        self,
        cause: Cause | None,
        events: Sequence[Event],
        open_moves: Mapping[str, MoveRecord],
        snapshot: Snapshot | None,
    ) -> None:
        news = [event for event in events if isinstance(event, Delayed | GaveUp)]
        overdue = self._network.loop.run(self.guard.note_run(cause, news, open_moves))
        publisher = Publisher(self._network, self.cluster.writers, self.policies.current.document)
        for asked, entry in overdue if snapshot else ():
            assert snapshot
            workload = Workloads(snapshot).of(asked.pod)
            record = MoveRecord(
                eviction=entry, workload=workload, state="New", began=asked.first_call
            )
            message = f"its eviction was let through at the guard's deadline: {asked.message}"
            publisher.publish(Noted(record, "Failed", message))

    def _follow_up(self, cache: Cache) -> None:
        """Open moves go on in a run that no strategy joins. A reloaded policy may end them."""
        policy = self.policies.current
        moves, refusals = self._follow_ups.check(cache.take_changes() | self.pauses.take_news())
        if moves or (self._last_policy and self._last_policy is not policy):
            self._last_policy = None
            cause = "Migration" if policy.migrations else "OpenMoves"
            self.queue.submit(cause, dry_run=False, events=frozenset({"ReplacementReady"}))
        if refusals and (reactive := policy.document.reactive).enabled:
            debounce = parse_duration(reactive.debounce)
            events: frozenset[RunEvent] = frozenset({"RefusalCleared"})
            self.queue.submit("RefusalCleared", dry_run=False, events=events, debounce=debounce)

    def _probe_webhook(self, policy: Policy, cache: Cache, *, retry_now: bool) -> None:
        if not (steerer := self._steerer):
            return
        if not policy.document.moves.steer:
            steerer.probe.restart()
        elif steerer.probe.is_due or (retry_now and steerer.why_off):
            self._network.run(steerer.probe.attempt(cache.namespaces()))
        steerer.why_off = steerer.probe.why_unreached

    def _defers_strategies(self, run: Run) -> bool:
        """Just after a start, they wait for steering. If they run without it, they run again."""
        if not (steerer := self._steerer) or run.dry_run or run.events or run.profile:
            return False
        defers = steerer.probe.is_starting and run.causes == {"Timer"}
        latest = steerer.probe.starting_until if defers else math.inf
        self._rerun_by = latest if steerer.why_off else None
        return defers

    def _rerun_with_steering(self, cache: Cache) -> None:
        if self._rerun_by is None or not self._steerer:
            return
        policy, is_overdue = self.policies.current, time.monotonic() > self._rerun_by
        with suppress(StoppedError):
            self._probe_webhook(policy, cache, retry_now=is_overdue)
        if is_overdue or not self._steerer.why_off:
            self._rerun_by = math.inf if self._steerer.why_off else None
            # As a follow-up, it shares the limits of the run before.
            self._follow_ups.due |= {(p.name, step.name) for p, step in policy.strategies()}
            self.queue.submit("Steering", dry_run=False, events=frozenset({"RefusalCleared"}))

    def _changed(self, old: Any, new: Any) -> None:
        if isinstance(new, NodeRecord):
            self._node_changed(old, new)
        if isinstance(new, PodRecord) and old and _asks_to_move(old, new):
            self._move_requested()
        # The steering's own watch misses a gated pod from which something has taken the label.
        missed = isinstance(new, PodRecord) and new.at_our_gate and STEERING not in new.view.labels
        if missed and self._steerer and not self.schedule.dry_run:
            self._steerer.pod_changed(old, new)

    def _move_requested(self) -> None:
        if any(step.serves_requests for _, step in self.policies.current.strategies()):
            events: frozenset[RunEvent] = frozenset({"MoveRequested"})
            self.queue.submit("MoveRequested", dry_run=self.schedule.dry_run, events=events)

    def _node_changed(self, old: NodeRecord | None, new: NodeRecord) -> None:
        policy, events = (
            self.policies.current,
            frozenset(events_between(old.view if old else None, new.view)),
        )
        reactive = policy.document.reactive
        if events and any(reactive.wakes(step.name, events) for _, step in policy.strategies()):
            debounce = parse_duration(reactive.debounce)
            self.queue.submit(
                "NodeEvent", dry_run=self.schedule.dry_run, events=events, debounce=debounce
            )

    def _execute(self, run: Run, cache: Cache, term: int) -> None:
        result: Report | str = "the process is stopping"
        try:
            with self.cluster.transports.observer.cycle():
                result = self._cycle(run, cache, term)
            self._has_run = True
            log.info("run %s (%s): %s", run.id, ", ".join(sorted(run.causes)), summarize(result))
        except StoppedError:
            pass
        except (ClusterError, InputError) as error:
            result = str(error)
            denied = isinstance(error, ApiError) and error.answer.code == 403
            if not self._has_run and (denied or isinstance(error, InputError)):
                raise
            log.error("run %s evicted nothing: %s", run.id, error)
            if not run.dry_run:  # the guard fails open
                self._tell_guard(self.guard.evictions.cause(), (), {}, None)
            if isinstance(error, InputError) and not run.dry_run:
                self._undo_open_moves()
            if "ReplacementReady" in run.events:
                self._follow_ups.retry_at(time.time() + RETRY_SECONDS)
        finally:
            # A triggered dry run says nothing of whether real ones work.
            if run.dry_run == self.schedule.dry_run:
                self._metrics.count_run(result, every_strategy=not run.events and not run.profile)
            self.queue.finish(run, result)

    def _undo_open_moves(self) -> None:
        """No cycle can run until the policy suits the cluster again, so none would end them."""
        if self._has_open_moves:
            with suppress(ClusterError, StoppedError):  # the next run tries again
                cleaned = clean_up(self.cluster, self.policies.current, dry=False)
                self._has_open_moves = bool(cleaned.faults)
                undone = counted(len(cleaned.undone), "mark")
                log.warning("open moves are called off: %s undone", undone)

    def _cycle(self, run: Run, cache: Cache, term: int) -> Report:
        def prepare(policy: Policy) -> tuple[Policy, Halt, Snapshot]:
            cache.wait_until_current(policy)
            if not run.dry_run:
                self._probe_webhook(policy, cache, retry_now=not run.events)
            halt, snapshot = self._halt(policy, cache, term), cache.snapshot()
            check_suits(policy, snapshot)
            return policy, halt, snapshot

        policy, halt, snapshot = self.policies.newest_suitable(prepare)

        due, defers = set(self._follow_ups.due), self._defers_strategies(run)

        held, events = None if run.dry_run else self.guard.evictions.cause(), list[Event]()

        def cause_of(profile: Profile, step: Step) -> Cause | None:
            if profile.drain:
                return held
            woken = not run.events or policy.document.reactive.wakes(step.name, run.events)
            woken |= "RefusalCleared" in run.events and (profile.name, step.name) in due
            woken |= "MoveRequested" in run.events and step.serves_requests
            return Cause() if woken and not defers and run.profile in (None, profile.name) else None

        # However often a node flaps, the runs that it starts between two ticks share their limits.
        spent = self._reactive_spent if run.events else Spent()
        if run.events and run.events <= _FOLLOW_UPS:  # it finishes what the latest run began
            spent = self._latest_spent
        self._ledgers |= {policy.document.safety.ledger}
        extent = replace(
            self.cluster.extent,
            cause_of=cause_of,
            listen=events.append,
            spent=spent,
            former_ledgers=self._ledgers,
        )
        scene = self.cluster.scene(policy, snapshot, extent=extent, node_usage=cache.usage.current)
        if run.dry_run:
            return self.cluster.rehearse(scene) if self.schedule.dry_run else scene.plan()
        (report, wakeup, open_moves), fault = self.cluster.evicting_cycle(
            scene, halt, cache, self._steerer
        )
        self._tell_guard(held, events, open_moves, snapshot)
        self._follow_ups.note(
            wakeup, {(p.name, s.name) for p, s in policy.strategies() if cause_of(p, s)}
        )
        self._latest_spent = spent
        self._has_open_moves = bool(report.in_flight or report.groups)
        self._last_policy = policy if self._has_open_moves else None
        cache.note_evicted(report.possibly_evicted())
        if fault:
            log.error("%s", fault)
            report.errors.append(Notice(message=fault))
        return report

    def _halt(self, policy: Policy, cache: Cache, term: int) -> Halt:
        too_old = halt_when_old(policy)

        def halt() -> Refused | None:
            if self.term != term:
                return Refused(Code.LEASE_LOST, "this replica no longer holds the lease")
            if self.policies.current is not policy:
                return Refused(Code.STOPPED, "the policy has changed since this cycle began")
            return cache.why_stale(policy) or too_old()

        return halt


def _asks_to_move(old: PodRecord, new: PodRecord) -> bool:
    target = new.annotations.get(MOVE_TO)
    return bool(target) and target != old.annotations.get(MOVE_TO)
