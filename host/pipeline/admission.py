"""What becomes of each decision of one run of a strategy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import asdict

from host.pipeline.allowances import Allowances
from host.pipeline.journal import Journal
from host.pipeline.ports import Ports
from host.pipeline.profile_view import ProfileView
from host.pipeline.report import POD_GONE, POD_REPLACED, Code, Eviction, Refusal, Refused
from host.pipeline.vetoes import MAX_REASON, Vetoes
from host.policy.model import Step
from host.text import printable
from webhook_sdk import Decision, Outcome, Pod

# After these the pod is not there to be chosen again, though nothing says that we evicted it.
_VANISHED = (Code.POD_GONE, Code.POD_REPLACED)


@dataclass
class Admission:
    view: ProfileView
    step: Step
    offered: Sequence[Pod]
    allowances: Allowances
    vetoes: Vetoes
    ports: Ports
    journal: Journal
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    gone: list[Pod] = field(default_factory=list)

    def admit(self, decisions: Sequence[Decision]) -> bool:
        """Carry out one round. Returns whether a refusal came that the plan did not expect."""
        offered = {pod.uid: pod for pod in self.offered} if decisions else {}
        valid: dict[str, tuple[Decision, Pod, Eviction]] = {}
        for decision in decisions:
            uid = decision.pod_uid
            if uid not in offered:
                self._refuse(
                    self._entry(decision), Refused(Code.NOT_OFFERED, self._why_not_offered(uid))
                )
            elif uid in valid or uid in self.outcomes:
                self._refuse(self._entry(decision), Refused(Code.DUPLICATE, "it was named before"))
            else:
                valid[uid] = decision, offered[uid], self._entry(decision)
        queue, surprised = list(valid.values()), False
        for position, (decision, pod, entry) in enumerate(queue):
            if not decision.expect_refusal:
                refused = self._attempt(pod, entry, queue, position)
                surprised |= refused is not None
            elif not (refused := self._foreseen(pod)):
                continue  # an earlier surprise left room, so the next round may choose it after all
            self._settle(pod, entry, refused)
        return surprised

    def _attempt(
        self, pod: Pod, entry: Eviction, queue: list[tuple[Decision, Pod, Eviction]], position: int
    ) -> Refused | None:
        def upcoming() -> Iterator[Eviction]:
            for index in range(position + 1, len(queue)):
                decision, later, later_entry = queue[index]
                if not decision.expect_refusal and not self._own_refusal(later):
                    yield later_entry

        evictor = self.ports.evictor
        refused = self._own_refusal(pod) or (evictor.halted() if evictor else None)
        refused = refused or self.vetoes.refusal(entry, upcoming)
        if refused or evictor is None:
            return refused or self.allowances.disruptions.forecast(pod)[0]
        # The API server judges budgets: operators rely on seeing evictions that it will refuse.
        refused = evictor.evict(entry, lambda: self._changed_since(pod))
        if refused and refused.code is Code.DISRUPTION_BUDGET:
            self.allowances.disruptions.exhaust(pod)
        return refused

    def _changed_since(self, pod: Pod) -> Refused | None:
        if self.ports.latest is None:
            return None
        latest = self.ports.latest((pod.namespace, pod.name))
        if latest is None or latest.view.uid != pod.uid:
            return POD_GONE if latest is None else POD_REPLACED
        reason = self.view.protections.why_protected(latest)
        return Refused(Code.NOW_PROTECTED, f"since it was chosen: {reason}") if reason else None

    def _own_refusal(self, pod: Pod) -> Refused | None:
        return self.allowances.own_refusal(pod, self.view, self.step)

    def _foreseen(self, pod: Pod) -> Refused | None:
        return self._own_refusal(pod) or self.allowances.disruptions.forecast(pod)[0]

    def _settle(self, pod: Pod, entry: Eviction, refused: Refused | None) -> None:
        code = refused.code if refused else None
        spends = code in (None, Code.OUTCOME_UNKNOWN)
        gone = spends or code in _VANISHED
        self.outcomes[pod.uid] = Outcome(pod_uid=pod.uid, evicted=gone, code=code and code.value)
        if spends:
            self.allowances.spend(pod, self.step)
        if gone and not self.step.settings.dry_run:
            self.gone.append(pod)
        if refused:
            self._refuse(entry, refused)
        elif self.step.settings.dry_run:
            self._refuse(
                entry, Refused(Code.DRY_RUN, "it would be evicted, but the strategy has dryRun")
            )
        else:
            self.journal.evicted(entry)

    def _refuse(self, entry: Eviction, refused: Refused) -> None:
        refusal = Refusal(**asdict(entry), code=refused.code, message=printable(refused.message))
        self.journal.refused(refusal)
        if self.ports.evictor:
            self.ports.evictor.refused(refusal)

    def _entry(self, decision: Decision) -> Eviction:
        record = self.view.state.by_uid.get(decision.pod_uid)
        pod = (
            record.view
            if record
            else Pod(uid=printable(decision.pod_uid, 64), namespace="", name="")
        )
        return Eviction(
            namespace=pod.namespace,
            name=pod.name,
            uid=pod.uid,
            node=pod.node,
            profile=self.view.profile.name,
            strategy=self.step.name,
            reason=printable(decision.reason, MAX_REASON),
            intent=decision.intent,
        )

    def _why_not_offered(self, uid: str) -> str:
        record = self.view.state.by_uid.get(uid)
        if record is None:
            return "no candidate has this UID"
        reason = self.view.protections.why_protected(record)
        return (
            f"it is protected: {reason}" if reason else "it is outside what this strategy was shown"
        )
