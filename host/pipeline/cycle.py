"""One cycle: every enabled strategy in turn, on one snapshot."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial

from host.cluster.snapshot import Snapshot
from host.errors import StrategyError
from host.pipeline.admission import Admission
from host.pipeline.allowances import Allowances
from host.pipeline.disruptions import Disruptions
from host.pipeline.journal import Journal
from host.pipeline.limits import Limits, Spent
from host.pipeline.offers import Offer
from host.pipeline.ports import Ports
from host.pipeline.profile_view import ProfileView
from host.pipeline.protections import priority_threshold
from host.pipeline.report import Report, StrategyRun
from host.pipeline.state import ClusterState
from host.pipeline.vetoes import MAX_REASON, Vetoes
from host.policy.model import Policy, Profile, Step
from host.text import counted, printable

MAX_ROUNDS = 10
MAX_WARNINGS = 20


@dataclass(frozen=True)
class Extent:
    """Which strategies a cycle runs, and how much of its limits earlier cycles have used."""

    includes: Callable[[Profile, Step], bool] = lambda profile, step: True
    spent: Spent = field(default_factory=Spent)


def run_cycle(
    policy: Policy, snapshot: Snapshot, now: datetime, ports: Ports, extent: Extent | None = None
) -> Report:
    """Raises InputError, before anything is evicted, if the policy does not suit the cluster."""
    extent = extent or Extent()
    for profile in policy.profiles:
        priority_threshold(profile, snapshot)
    cycle = _Cycle(policy, snapshot, now, ports, Limits(policy.document, extent.spent))
    for profile, step in policy.strategies():
        if extent.includes(profile, step):
            with ports.observer.strategy(profile.name, step.name):
                cycle.run(profile, step)
    ports.observer.reported(cycle.journal.report)
    return cycle.journal.report


class _Cycle:
    def __init__(
        self, policy: Policy, snapshot: Snapshot, now: datetime, ports: Ports, limits: Limits
    ) -> None:
        self._policy, self._now, self._ports = policy, now, ports
        self.journal = Journal(Report(now=now, dry_run=ports.evictor is None))
        self._state = ClusterState.of(snapshot)
        self._allowances = Allowances(limits, Disruptions(snapshot.disruption_budgets))
        self._views: dict[Profile, ProfileView] = {}
        self._failed_vetoes: dict[str, str] = {}

    def run(self, profile: Profile, step: Step) -> None:
        view, evictor = self._view(profile), self._ports.evictor
        if len(view.nodes) < (least := self._policy.document.min_nodes):
            message = f"sees {counted(len(view.nodes), 'ready node')}, and minNodes is {least}"
            self.journal.warn(
                profile.name, "", f"profile {profile.name!r} does nothing: it {message}"
            )
            return
        if evictor and (halt := evictor.halted()):
            self.journal.warn(profile.name, step.name, f"not run: {halt.message}")
            return
        offer = Offer(view, step, self._now, dry_run=evictor is None)
        admission = self._admission(view, step, offer)
        self._run_rounds(offer, admission)
        if admission.gone:
            self._state = self._state.without(admission.gone)
            self._views.clear()

    def _view(self, profile: Profile) -> ProfileView:
        if profile not in self._views:
            disruptions = self._allowances.disruptions
            self._views[profile] = ProfileView(profile, self._state, disruptions, self._now)
        return self._views[profile]

    def _admission(self, view: ProfileView, step: Step, offer: Offer) -> Admission:
        allowances, ports = self._allowances, self._ports
        if step.settings.dry_run:
            allowances, ports = allowances.fork(), replace(ports, evictor=None)
        dry_run = ports.evictor is None
        vetoes = Vetoes(view, ports.caller, self.journal, self._failed_vetoes, dry_run=dry_run)
        return Admission(view, step, offer.candidates, allowances, vetoes, ports, self.journal)

    def _run_rounds(self, offer: Offer, admission: Admission) -> None:
        step, profile = admission.step, admission.view.profile.name
        warn, rounds = partial(self.journal.warn, profile, step.name), 0
        try:
            if step.settings.usage:
                offer.add_usage(self._ports.meter.measure(step.settings.usage), warn)
            for rounds in range(1, MAX_ROUNDS + 1):
                requests = offer.requests(
                    admission.allowances, rounds, [*admission.outcomes.values()]
                )
                replies = self._ports.caller.decide(step, requests)
                notes = dict.fromkeys(note for reply in replies for note in reply.warnings or ())
                for note in list(notes)[:MAX_WARNINGS]:
                    warn(printable(note, MAX_REASON))
                surprised = admission.admit([d for reply in replies for d in reply.evictions or ()])
                if not (surprised and replies[0].replan and self._may_replan(offer, admission)):
                    break
            else:
                warn(f"still refused after {MAX_ROUNDS} rounds; the rest waits for the next cycle")
        except StrategyError as error:
            self.journal.error(profile, step.name, str(error))
        run = StrategyRun(
            profile=profile, strategy=step.name, candidates=len(offer.candidates), rounds=rounds
        )
        self.journal.report.strategies.append(run)

    def _may_replan(self, offer: Offer, admission: Admission) -> bool:
        halted = admission.ports.evictor and admission.ports.evictor.halted()
        left = admission.allowances.limits.total_left(admission.step)
        return offer.allows_replanning and not halted and left != 0
