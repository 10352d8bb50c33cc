"""What becomes of each decision of one run of a strategy."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from host.pipeline.allowances import Gate
from host.pipeline.journal import Journal
from host.pipeline.landings import Landings, is_replaced
from host.pipeline.ports import Ports
from host.pipeline.profile_view import ProfileView
from host.pipeline.report import Code, Eviction, Refused
from host.pipeline.screening import Proposal, screen
from host.pipeline.vetoes import Vetoes
from host.policy.model import Step
from webhook_sdk import Decision, Outcome, Pod

# After these the pod is not there to be chosen again, though nothing says that we evicted it.
_VANISHED = (Code.POD_GONE, Code.POD_REPLACED)
_DRY_RUN = Refused(Code.DRY_RUN, "it would be evicted, but the strategy has dryRun")


@dataclass
class Admission:
    view: ProfileView
    step: Step
    gate: Gate
    landings: Landings
    vetoes: Vetoes
    ports: Ports
    journal: Journal
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    gone: list[Pod] = field(default_factory=list)

    def admit(self, decisions: Sequence[Decision], offered: Sequence[Pod]) -> bool:
        """Carry out one round. Returns whether a refusal came that the plan did not expect."""
        proposals, strays = screen(decisions, offered, self.outcomes, self.view, self.step.name)
        for stray in strays:
            self.journal.refused(*stray)
        if cooldowns := self.gate.cooldowns:
            for proposal in proposals:
                cooldowns.chosen(proposal.pod, proposal.decision.intent)
        surprised = False
        for position, proposal in enumerate(proposals):
            if not proposal.decision.expect_refusal:
                proposal, refused = self._attempt(
                    proposal, partial(self._upcoming, proposals, position + 1)
                )
                surprised |= refused is not None
            elif not (refused := self.gate.foreseen(proposal.pod)):
                continue  # an earlier surprise left room, so the next round may choose it after all
            self._settle(proposal, refused)
        return surprised

    def _upcoming(self, proposals: list[Proposal], start: int) -> Iterator[Eviction]:
        for proposal in map(proposals.__getitem__, range(start, len(proposals))):
            if not proposal.decision.expect_refusal and not self.gate.refusal(proposal.pod):
                yield proposal.entry

    def _attempt(
        self, proposal: Proposal, upcoming: Callable[[], Iterator[Eviction]]
    ) -> tuple[Proposal, Refused | None]:
        evictor = self.ports.evictor
        if refused := self.gate.refusal(proposal.pod) or (evictor.halted() if evictor else None):
            return proposal, refused
        node, futile = self.landings.predict(proposal.record, proposal.decision)
        proposal = proposal._replace(entry=replace(proposal.entry, predicted_node=node))
        refused = futile if self.view.profile.placement_check else None
        return proposal, refused or self.vetoes.refusal(proposal.entry, upcoming) or self._evict(
            proposal
        )

    def _evict(self, proposal: Proposal) -> Refused | None:
        pod, allowances = proposal.pod, self.gate.allowances
        if self.ports.evictor is None:
            return allowances.disruptions.forecast(pod)[0]

        def last_check() -> Refused | None:
            changed = self.view.protections.changed_since(pod, self.ports.latest)
            return changed or allowances.pacing.write_ahead(pod, self.step.name)

        # The API server judges budgets: operators rely on seeing evictions that it will refuse.
        refused = self.ports.evictor.evict(proposal.entry, last_check)
        if refused and refused.code is Code.DISRUPTION_BUDGET:
            allowances.disruptions.exhaust(pod)
        return refused

    def _settle(self, proposal: Proposal, refused: Refused | None) -> None:
        pod, entry, cooldowns = proposal.pod, proposal.entry, self.gate.cooldowns
        code = refused.code if refused else None
        spends = code in (None, Code.OUTCOME_UNKNOWN)
        gone = spends or code in _VANISHED
        self.outcomes[pod.uid] = Outcome(pod_uid=pod.uid, evicted=gone, code=code and code.value)
        if spends:
            self.gate.spend(pod)
        if gone:
            self.gone.append(pod)
            self.landings.moved(proposal.record, entry.predicted_node)
        if cooldowns and spends and is_replaced(pod, entry.intent):
            cooldowns.evicted(pod, entry.intent)
        if cooldowns and code is Code.DISRUPTION_BUDGET:
            cooldowns.blocked_by_budget(pod)
        if refused is None and not self.step.settings.dry_run:
            self.journal.evicted(entry)
            return
        refusal = self.journal.refused(entry, refused or _DRY_RUN)
        if self.ports.evictor:
            self.ports.evictor.refused(refusal)
