"""The order of a cycle: the moves that are open, then every enabled strategy in turn."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache
from typing import NamedTuple

from host.cluster.marks import signature_of
from host.cluster.snapshot import Snapshot
from host.cycle.admission.admit import Admission
from host.cycle.calls import Calls
from host.cycle.candidates.costs import costs_for
from host.cycle.candidates.forecasts import Forecasts
from host.cycle.candidates.holdouts import describe_holdouts
from host.cycle.candidates.opt_outs import OptOuts
from host.cycle.candidates.protections import Protections, priority_threshold
from host.cycle.candidates.requests import Requests
from host.cycle.candidates.selection import Selection
from host.cycle.events import Event
from host.cycle.execution.executor import Executor
from host.cycle.execution.landings import why_stopped
from host.cycle.execution.loop import Loop
from host.cycle.execution.sweep import sweep
from host.cycle.fork import Fork
from host.cycle.gain import gain_of
from host.cycle.groups.progress import Groups
from host.cycle.journal import Journal
from host.cycle.ledger.records import MoveRecord
from host.cycle.ledger.writing import Ledger
from host.cycle.limits.combined import Limits
from host.cycle.limits.cooldowns import Cooldowns
from host.cycle.limits.new_causes import forget_new_causes, remember_nodes
from host.cycle.limits.per_cycle import Spent
from host.cycle.needs import describe_unread
from host.cycle.past_decisions import PastDecisions
from host.cycle.ports import Caller, DryEffects, Ports, Steering, TeamCall
from host.cycle.pricing import priced
from host.cycle.report import Report
from host.cycle.risks import Risks
from host.cycle.rounds import Rounds
from host.cycle.strategy_state import forget_removed_strategies
from host.cycle.teams import Answered, TeamViews, describe_idle, with_teams
from host.cycle.wakeup import Awaited, Wakeup
from host.errors import PreemptedError
from host.logs import Complaint
from host.policy.model import Policy, Profile, Step
from host.policy.teams import ALL_TEAMS
from host.text import counted
from webhook_sdk import Cause


def on_every_tick(profile: Profile, step: Step) -> Cause | None:
    """Gives every strategy the periodic cause, except a drain, which needs named nodes."""
    return None if profile.drain else Cause()


@dataclass(frozen=True, kw_only=True)
class Extent:
    """What a caller can vary about a cycle. The defaults run every strategy once."""

    # This returns why a strategy runs, or None to skip the strategy.
    cause_of: Callable[[Profile, Step], Cause | None] = on_every_tick
    # What earlier cycles have used of the per-cycle limits.
    spent: Spent = field(default_factory=Spent)
    # What urgent strategies have used, if they have per-cycle limits of their own.
    spent_urgently: Spent | None = None
    # Predict landing nodes even where the placement check is off.
    always_predict: bool = False
    # The ledgers that this process used before a reload, whose marks are also its own.
    former_ledgers: frozenset[str] = frozenset()
    # By topic, what the process last logged about a lasting fault.
    complaints: Mapping[str, Complaint] = field(default_factory=lambda: defaultdict(Complaint))
    # This is called with what each strategy is about to see.
    inspect: Callable[[Selection, Step], object] = lambda selection, step: None
    # This is called with each event as it happens.
    listen: Callable[[Event], object] = lambda event: None


class CycleResult(NamedTuple):
    report: Report
    wakeup: Wakeup
    # The keys are pod UIDs.
    open_moves: Mapping[str, MoveRecord]


def check_suits(policy: Policy, snapshot: Snapshot) -> None:
    """Raises InputError for a fault of the policy that shows only against the cluster."""
    for profile in policy.profiles:
        priority_threshold(profile, snapshot)


def run_cycle(
    policy: Policy, snapshot: Snapshot, now: datetime, ports: Ports, extent: Extent
) -> CycleResult:
    """Runs one cycle: first the open moves, and then each strategy in turn.

    Raises InputError, before anything is evicted, if the policy does not suit the cluster.
    """
    check_suits(policy, snapshot)
    snapshot, warnings = priced(snapshot, policy.document.prices, ports.meter)
    warnings = {**warnings, "teams": describe_idle(policy, snapshot)}
    policy = with_teams(policy, snapshot, now)
    cycle = Cycle(policy, snapshot, now, ports, extent)
    for topic, warning in warnings.items():
        cycle.complain(topic, warning)
    cycle.resume()
    selections: dict[Profile, Selection] = {}
    turns = [
        (p, step, cause) for p, step in policy.strategies() if (cause := extent.cause_of(p, step))
    ]
    teams = [turn for turn in turns if turn[1].is_team]
    try:
        for position, (profile, step, cause) in enumerate(t for t in turns if not t[1].is_team):
            if position and not turns[position - 1][0].drain and ports.must_yield():
                raise PreemptedError
            with ports.observer.strategy(profile.name, step.name):
                selections[profile] = cycle.select(profile, selections.get(profile))
                extent.inspect(selections[profile], step)
                cycle.run_strategy(selections[profile], step, cause)
        if teams:
            profile, _, cause = teams[0]
            with ports.observer.strategy(profile.name, ALL_TEAMS):
                cycle.run_teams(cycle.select(profile), [step for _, step, _ in teams], cause)
    except PreemptedError:
        return cycle.finish(preempted=True)
    return cycle.finish()


class Cycle:
    """Builds the stages of one cycle, and gives each only the parts that it uses."""

    def __init__(
        self, policy: Policy, snapshot: Snapshot, now: datetime, ports: Ports, extent: Extent
    ) -> None:
        def clock() -> float:
            return (ports.clock() if ports.clock else now).timestamp()

        def publish(event: Event) -> None:
            ports.effects.publish(event)
            extent.listen(event)

        self._policy, self._now, self._ports, self._extent = policy, now, ports, extent
        self._clock, self._safety, self._wakeup = clock, policy.document.safety, Wakeup()
        ledger = self._ledger = Ledger(ports.ledger)
        predicts = extent.always_predict or policy.predicts
        self._model = Fork(snapshot, self._safety, predicts=predicts)
        self._limits = Limits(
            policy, self._model, ledger, extent.spent, extent.spent_urgently, clock
        )
        report = Report(now=now, dry_run=ports.effects.dry)
        self._journal = Journal(report, PastDecisions(ledger, policy, now), publish, policy.drains)
        self._calls = Calls(ports.caller, now, ports.effects.dry)
        self._opt_outs = OptOuts(self._safety, self._model, self._journal, clock)
        self._costs: dict[Profile, Mapping[str, float]] = {}
        self._paused_from_start = ledger.paused is not None
        self._steers = False

    def resume(self) -> None:
        """Undoes the marks that nothing accounts for, and carries the open moves on."""
        model, content = self._model, self._ledger.content
        for warning in model.snapshot.warnings:
            self._journal.warn("", "", warning)
        self.complain("unread", describe_unread(model.snapshot, predicts=model.predicts))
        forget_new_causes(content, model)
        forget_removed_strategies(content, self._policy)
        if self._policy.document.moves.steer:
            unsteered = self._ports.steering.why_off or why_stopped(content, self._clock())
            self.complain("steering", unsteered)
            self._steers = unsteered is None
        names = {self._safety.ledger, *self._extent.former_ledgers} - {""}
        executor = Executor(self.loop())
        self.complain("marks", sweep(executor.loop, set(map(signature_of, names))))
        executor.resume()
        Groups(executor).resume()

    def select(self, profile: Profile, earlier: Selection | None = None) -> Selection:
        self._model.catch_up()
        if earlier and earlier.state is self._model.state:
            return earlier
        return self._selection(profile, earlier)

    def run_teams(self, selection: Selection, steps: Sequence[Step], cause: Cause) -> None:
        """Asks them all at once, and then carries out each reply. Raises PreemptedError."""
        if not self._may_run(selection, steps[0]):
            return
        views, must_yield = TeamViews(selection, steps), self._ports.must_yield
        calls = [TeamCall(s, views.request_for(s, self._calls, self._limits, cause)) for s in steps]
        answers = self._ports.ask_teams(calls, must_yield)
        for position, (step, answer) in enumerate(zip(steps, answers, strict=True)):
            if position and must_yield():
                raise PreemptedError
            self._extent.inspect(selection, step)
            self.run_strategy(views.selection_of(step), step, cause, Answered(answer))

    def run_strategy(
        self, selection: Selection, step: Step, cause: Cause, caller: Caller | None = None
    ) -> None:
        profile, calls = selection.profile, self._calls
        if not self._may_run(selection, step):
            return
        with ExitStack() as trial:
            loop = self.loop()
            # A strategy with dryRun goes through the same steps, and all that it spent is given
            # back.
            if step.settings.dry_run:
                trial.callback(self._ledger.checkpoint())
                loop, calls = _on_trial(loop), replace(calls, dry=True)
            content, budgets = self._ledger.content, self._limits.budgets
            label = step.label_in(profile)
            applies = self._limits.has_cooldowns(profile.name, step.name)
            cooldowns = Cooldowns(
                self._safety, content, self._model, budgets, label, self._clock(), applies=applies
            )
            limits = self._limits.for_strategy(step.name, cooldowns)
            admission = Admission(
                selection, limits, calls, loop.effects, loop.journal, steers=self._steers
            )
            executor = Executor(replace(loop, limits=limits, admission_of=lambda _: admission))
            if step.settings.dry_run:
                trial.push(executor.spending)
            if profile not in self._costs:
                self._costs[profile] = costs_for(selection, calls, self._journal)
            outlook = admission.placement.outlook if self._policy.may_close_nodes(step) else None
            forecasts = Forecasts(selection, limits, step.name, admission.forecast, outlook)
            requests = Requests(
                step, selection, limits, forecasts, self._costs[profile], self._ledger, cause
            )
            rounds = Rounds(step, requests, calls, executor, cooldowns, caller or calls)
            rounds.run(self._ports.meter, self._ports.objects, self._ports.wait)
        moves = self._journal.report.evictions
        left = {e.node for e in moves if (e.profile, e.strategy) == (profile.name, step.name)}
        if step.is_team:  # it is not followed up
            return
        self.complain(f"holdouts {label}", describe_holdouts(selection, step, left))
        if profile.drain:
            self._wakeup.open_moves.add(rounds.awaited)
        elif (self._policy.document.reactive.enabled or step.is_urgent) and not calls.dry:
            self._wakeup.refusals[profile.name, step.name] = rounds.awaited
        if rounds.run_again_after and not calls.dry:
            moment = self._clock() + rounds.run_again_after
            self._wakeup.runs_again[profile.name, step.name] = moment

    def finish(self, *, preempted: bool = False) -> CycleResult:
        ledger, journal, model = self._ledger, self._journal, self._model
        self._wakeup.preempted = preempted
        Groups(Executor(self.loop())).unblock()
        if outage := self._limits.unready_nodes.outage:
            journal.warn("", "", outage.message)
        remember_nodes(ledger.content, model)
        ledger.content.drop_unused()
        ledger.save()
        if ledger.failure:
            journal.error("", "", ledger.failure.message)
        if ledger.paused:
            journal.warn("", "", ledger.paused.message)
        journal.list_open(ledger.content)
        journal.report.gain = gain_of(journal.report, model.snapshot)
        if journal.report.dry_run and journal.report.moves():
            journal.report.risks = Risks(journal.report, self._policy, model, self._opt_outs).find()
        if ledger.content.open_moves or ledger.content.groups:
            paused = bool(ledger.paused)
            self._wakeup.await_pause(paused=paused, seen_in_time=self._paused_from_start)
        self._ports.observer.reported(journal.report, model.snapshot)
        return CycleResult(journal.report, self._wakeup, ledger.content.open_moves)

    def loop(self) -> Loop:
        """Builds the loop for moves outside a strategy's turn. Admissions are made on demand."""

        @cache
        def admission_of(name: str) -> Admission:
            profile = next(profile for profile in self._policy.profiles if profile.name == name)
            parts = self._limits, self._calls, self._ports.effects, self._journal
            return Admission(self._selection(profile), *parts, steers=self._steers)

        return Loop(
            policy=self._policy,
            model=self._model,
            limits=self._limits,
            ledger=self._ledger,
            opt_outs=self._opt_outs,
            effects=self._ports.effects,
            steering=self._ports.steering,
            admission_of=admission_of,
            journal=self._journal,
            awaited=self._wakeup.open_moves,
            read_at=self._now,
            clock=self._clock,
            must_yield=self._ports.must_yield,
        )

    def _selection(self, profile: Profile, earlier: Selection | None = None) -> Selection:
        protections = Protections(
            self._policy,
            profile,
            self._model.state,
            budgets=self._limits.budgets,
            opt_outs=self._opt_outs,
            open_moves=self._ledger.content.open_moves,
            now=self._now,
        )
        return Selection(
            self._policy, profile, self._model, protections, self._limits.surges, earlier
        )

    def _may_run(self, selection: Selection, step: Step) -> bool:
        profile, nodes = selection.profile.name, len(selection.nodes)
        if nodes < (least := self._policy.document.min_nodes) and not selection.profile.drain:
            cause = f"it sees {counted(nodes, 'ready node')}, and minNodes is {least}"
            self._journal.warn(profile, "", f"profile {profile!r} does nothing: {cause}")
            return False
        if halt := self._ports.effects.halted():
            self._journal.warn(profile, step.name, f"not run: {halt.message}")
        return not halt

    def complain(self, topic: str, message: str | None) -> None:
        self._journal.warn_of_lasting(message, self._extent.complaints[topic])


def _on_trial(loop: Loop) -> Loop:
    effects = DryEffects()
    journal = replace(loop.journal, publish=effects.publish, trial=True)
    return replace(loop, effects=effects, steering=Steering(), journal=journal, awaited=Awaited())
