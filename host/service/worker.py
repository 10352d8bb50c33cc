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
from host.policy.teams import is_team
from host.runs.cache import Cache
from host.runs.cleanup import clean_up
from host.runs.live import Cluster, Halt, halt_when_old
from host.runs.scene import Scene
from host.service.agenda import Agenda
from host.service.forwarding import Peers
from host.service.guard import Guard, Host
from host.service.metrics import Metrics
from host.service.options import Schedule
from host.service.pause_watch import PauseWatch
from host.service.policy_file import PolicyFile
from host.service.queue import RunQueue
from host.service.runs import Progress, Run
from host.service.steerer import Steerer
from host.text import counted
from host.threads import Stop, StoppedError
from webhook_sdk import Cause
from webhook_sdk.durations import parse_duration


class Worker:
    """Runs cycles while this replica leads.

    A standby keeps no cache. A new leader lists the cluster afresh, and so sees all that its
    predecessor did.
    """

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
        self.agenda = Agenda(self.queue, policies, dry_run=schedule.dry_run)
        self.cache: Cache | None = None
        start_run, count = self.agenda.guard_has_work, metrics.count_guarded
        host = Host(lambda: policies.current, self._cache_for_moves, start_run, count)
        self.guard = Guard(cluster.client, elector, peers, host)
        self._network = cluster.transports.network
        self._ledgers: frozenset[str] = frozenset()
        self._has_run = self._has_open_moves = False
        # If the strategies await steering, the monotonic time at which they stop waiting.
        self._rerun_by: float | None = None

    @property
    def term(self) -> int | None:
        return self.elector.term if self.elector else 1

    def run(self) -> None:
        """Works until told to stop. Raises HostError for a fault that no retry would cure."""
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
            self.agenda.follow_ups.retry_at(time.time() + RETRY_SECONDS)
        try:
            while self.term == term and not self._network.stop.requested:
                if time.monotonic() >= next_tick:
                    next_tick = time.monotonic() + self.schedule.interval
                    self.agenda.tick()
                self._follow_up(cache)
                self._rerun_with_steering(cache)
                if run := self.queue.take(min(Stop.POLL_SECONDS, next_tick - time.monotonic())):
                    self._execute(run, cache, term)
                    collect_after_cycle()
        finally:
            cache.close()
            self.cache, self._rerun_by = None, None
            self.agenda.start_afresh()
            if self._steerer:
                self._steerer.forget_all()
                self._steerer.probe.restart()
        if not self._network.stop.requested:
            log.warning("lost the lease; standing by")

    def _cache_for_moves(self) -> Cache | None:
        is_idle = self.schedule.dry_run or self.pauses.current or self._network.stop.requested
        return None if is_idle or self.term is None else self.cache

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
        self.agenda.follow_up(cache.take_changes() | self.pauses.take_news())

    def _probe_webhook(self, policy: Policy, cache: Cache, *, retry_now: bool) -> None:
        if not (steerer := self._steerer):
            return
        if not policy.document.moves.steer:
            steerer.probe.restart()
        elif steerer.probe.is_due or (retry_now and steerer.why_off):
            self._network.run(steerer.probe.attempt(cache.namespaces()))
        steerer.why_off = steerer.probe.why_unreached

    def _defers_strategies(self, run: Run) -> bool:
        """Whether the strategies wait for steering, as they do just after a start.

        If they run without steering, they run again once it works.
        """
        if not (steerer := self._steerer) or run.order.dry_run or not run.order.has_every_strategy:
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
            self.agenda.run_all_again("Steering")

    def _changed(self, old: Any, new: Any) -> None:
        if isinstance(new, NodeRecord):
            self.agenda.node_changed(old, new)
        if isinstance(new, PodRecord) and old:
            self.agenda.pod_changed(old, new)
        # The steering's own watch misses a gated pod from which something has taken the label.
        missed = isinstance(new, PodRecord) and new.at_our_gate and STEERING not in new.view.labels
        if missed and self._steerer and not self.schedule.dry_run:
            self._steerer.pod_changed(old, new)

    def _execute(self, run: Run, cache: Cache, term: int) -> None:
        order, progress = run.order, run.progress or self.agenda.begin(run)
        result: Report | str = "the process is stopping"
        try:
            with self.cluster.transports.observer.cycle():
                result = self._cycle(run, progress, cache, term)
            self._has_run = True
        except StoppedError:
            pass
        except (ClusterError, InputError) as error:
            result = str(error)
            self._after_failure(run, error)
        finally:
            if isinstance(result, Report) and progress.turns:
                run.progress = progress
                self.queue.put_back(run)
            else:
                # A triggered dry run says nothing of whether real ones work.
                if order.dry_run == self.schedule.dry_run:
                    self._metrics.count_run(result, every_strategy=order.has_every_strategy)
                if isinstance(result, Report):
                    causes = ", ".join(sorted(run.causes))
                    log.info("run %s (%s): %s", run.id, causes, summarize(result))
                self.queue.finish(run, result)

    def _after_failure(self, run: Run, error: ClusterError | InputError) -> None:
        denied = isinstance(error, ApiError) and error.answer.code == 403
        if not self._has_run and (denied or isinstance(error, InputError)):
            raise error
        log.error("run %s evicted nothing: %s", run.id, error)
        if not run.order.dry_run:  # The guard lets the held evictions through.
            self._tell_guard(self.guard.evictions.cause(), (), {}, None)
        if isinstance(error, InputError) and not run.order.dry_run:
            self._undo_open_moves()
        if run.order.scope == "OpenMoves":
            self.agenda.follow_ups.retry_at(time.time() + RETRY_SECONDS)

    def _undo_open_moves(self) -> None:
        """Undoes the open moves, since no cycle can run until the policy suits the cluster."""
        if self._has_open_moves:
            with suppress(ClusterError, StoppedError):  # The next run tries again.
                cleaned = clean_up(self.cluster, self.policies.current, dry=False)
                self._has_open_moves = bool(cleaned.faults)
                undone = counted(len(cleaned.undone), "mark")
                log.warning("open moves are called off: %s undone", undone)

    def _cycle(self, run: Run, progress: Progress, cache: Cache, term: int) -> Report:
        """Runs one cycle, and leaves in `progress` the strategies that an urgent run cut off."""
        order = run.order

        def prepare(policy: Policy) -> tuple[Policy, Halt, Snapshot]:
            cache.wait_until_current(policy)
            if not order.dry_run:
                retry_now = order.scope == "All" and not order.urgent and not run.progress
                self._probe_webhook(policy, cache, retry_now=retry_now)
            halt, snapshot = self._halt(policy, cache, term), cache.snapshot()
            check_suits(policy, snapshot)
            return policy, halt, snapshot

        policy, halt, snapshot = self.policies.newest_suitable(prepare)
        turns = {} if self._defers_strategies(run) else progress.turns
        held, events = None if order.dry_run else self.guard.evictions.cause(), list[Event]()
        self._ledgers |= {policy.document.safety.ledger}
        earlier = progress.report.strategies if progress.report else ()
        had_turn = {(turn.profile, turn.strategy) for turn in earlier if is_team(turn.strategy)}

        def cause_of(profile: Profile, step: Step) -> Cause | None:
            if (profile.name, step.name) in had_turn:
                return None
            return held if profile.drain else turns.get((profile.name, step.name_in_policy))

        extent = replace(
            self.cluster.extent,
            cause_of=cause_of,
            listen=events.append,
            spent=Spent() if order.dry_run else progress.spent,
            spent_urgently=None if order.dry_run else self.agenda.spent_urgently,
            former_ledgers=self._ledgers,
        )
        scene = self.cluster.scene(policy, snapshot, extent=extent, node_usage=cache.usage.current)
        scene = self._yielding(scene.with_ports(objects=cache.grants.objects), run, progress, cache)
        # A dry run that was cut off starts again from the top, since what one strategy would do
        # affects the next.
        if order.dry_run:
            report, wakeup, _ = scene.run()
            progress.turns = turns if wakeup.preempted else {}
            return (
                self.cluster.noting_open_moves(report, snapshot)
                if self.schedule.dry_run
                else report
            )
        result, fault = self.cluster.evicting_cycle(scene, halt, cache, self._steerer)
        report, preempted = result.report, result.wakeup.preempted
        done = {(turn.profile, turn.strategy) for turn in report.strategies}
        was_cut = preempted and not any(profile in policy.drains for profile, _ in done)
        self._tell_guard(None if was_cut else held, events, result.open_moves, snapshot)
        progress.turns = {turn: c for turn, c in turns.items() if preempted and turn not in done}
        self.agenda.note(
            policy, {t: c for t, c in turns.items() if t not in progress.turns}, result
        )
        self._has_open_moves = bool(report.in_flight or report.groups)
        cache.note_evicted(report.possibly_evicted())
        if fault:
            log.error("%s", fault)
            report.errors.append(Notice(message=fault))
        if progress.report:
            progress.report.extend(report)
        progress.report = progress.report or report
        return progress.report

    def _yielding(self, scene: Scene, run: Run, progress: Progress, cache: Cache) -> Scene:
        """Returns the scene, set to end its cycle early for an urgent run."""

        def must_yield() -> bool:
            self._follow_up(cache)
            return self.queue.has_urgent()

        # Under --dry-run no state outlasts a cycle, so a strategy is run again within it.
        scene, policy = (
            scene if self.schedule.dry_run else scene.with_ports(wait=None),
            scene.policy,
        )
        if run.order.urgent or not any(p.drain or s.is_urgent for p, s in policy.strategies()):
            return scene
        max_age = parse_duration(policy.document.safety.max_snapshot_age)
        caller = progress.calls.around(scene.ports.caller, must_yield, max_age)
        return scene.with_ports(caller=caller, must_yield=must_yield)

    def _halt(self, policy: Policy, cache: Cache, term: int) -> Halt:
        too_old = halt_when_old(policy)

        def halt() -> Refused | None:
            if self.term != term:
                return Refused(Code.LEASE_LOST, "this replica no longer holds the lease")
            if self.policies.current is not policy:
                return Refused(Code.STOPPED, "the policy has changed since this cycle began")
            return cache.why_stale(policy) or too_old()

        return halt
