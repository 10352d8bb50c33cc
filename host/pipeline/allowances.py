"""What is left to spend in a cycle, and so which evictions are sure to be refused."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from host.pipeline.disruptions import Disruptions
from host.pipeline.limits import Limits
from host.pipeline.profile_view import ProfileView
from host.pipeline.report import Refused
from host.policy.model import Step
from webhook_sdk import Budget, Pod


@dataclass(frozen=True)
class Allowances:
    limits: Limits
    disruptions: Disruptions

    def fork(self) -> "Allowances":
        """A copy for a strategy in dry run to spend."""
        return Allowances(self.limits.fork(), self.disruptions.fork())

    def spend(self, pod: Pod, step: Step) -> None:
        self.limits.spend(pod, step)
        self.disruptions.spend(pod)

    def own_refusal(self, pod: Pod, view: ProfileView, step: Step) -> Refused | None:
        """What the host refuses by itself, without asking anyone."""
        return (
            view.pre_eviction_refusal(pod)
            or self.limits.refusal(pod, step)
            or self.disruptions.unknown_policy(pod)
        )

    def marked(self, pods: Sequence[Pod], view: ProfileView, step: Step) -> list[Pod]:
        marked = []
        for pod in pods:
            by_budget, budget = self.disruptions.forecast(pod)
            refused = self.own_refusal(pod, view, step) or by_budget
            if refused or budget:
                code = refused.code.value if refused else None
                marked.append(replace(pod, refusal=code, disruption_budget=budget))
            else:
                marked.append(pod)
        return marked

    def budget(self, step: Step, pods: Sequence[Pod]) -> Budget:
        keys = sorted({pod.disruption_budget for pod in pods if pod.disruption_budget})
        left = {key: self.disruptions.left(key) for key in keys}
        return replace(self.limits.budget(step, pods), disruption_budgets=left)
