"""The limits on one cycle: upstream's three, and each strategy's cap."""

import copy
from collections import Counter
from collections.abc import Iterable, Sequence

from host.pipeline.report import Code, Refused
from host.policy.document import PolicyDocument
from host.policy.model import Step
from webhook_sdk import Budget, Pod

Spent = Counter[tuple[Code, str]]

_WORDS = {
    Code.TOTAL_LIMIT: "total",
    Code.NODE_LIMIT: "node",
    Code.NAMESPACE_LIMIT: "namespace",
    Code.STRATEGY_LIMIT: "maxEvictionsPerCycle",
}


class Limits:
    def __init__(self, document: PolicyDocument, spent: Spent) -> None:
        self._total = document.max_no_of_pods_to_evict_total
        self._per_node = document.max_no_of_pods_to_evict_per_node
        self._per_namespace = document.max_no_of_pods_to_evict_per_namespace
        self._spent = spent

    def fork(self) -> "Limits":
        forked = copy.copy(self)
        forked._spent = self._spent.copy()
        return forked

    def refusal(self, pod: Pod, step: Step) -> Refused | None:
        for code, subject, limit in self._applying(pod, step):
            if limit is not None and self._spent[code, subject] >= limit:
                return Refused(code, f"{_WORDS[code]} eviction limit exceeded ({limit})")
        return None

    def spend(self, pod: Pod, step: Step) -> None:
        self._spent.update((code, subject) for code, subject, _ in self._applying(pod, step))

    def total_left(self, step: Step) -> int | None:
        left = [
            *self._left(Code.TOTAL_LIMIT, [""], self._total).values(),
            *self._left(
                Code.STRATEGY_LIMIT, [step.name], step.settings.max_evictions_per_cycle
            ).values(),
        ]
        return min(left, default=None)

    def budget(self, step: Step, pods: Sequence[Pod]) -> Budget:
        return Budget(
            total=self.total_left(step),
            nodes=self._left(Code.NODE_LIMIT, (pod.node for pod in pods), self._per_node),
            namespaces=self._left(
                Code.NAMESPACE_LIMIT, (pod.namespace for pod in pods), self._per_namespace
            ),
        )

    def _left(self, code: Code, subjects: Iterable[str], limit: int | None) -> dict[str, int]:
        if limit is None:
            return {}
        return {name: max(limit - self._spent[code, name], 0) for name in sorted(set(subjects))}

    def _applying(self, pod: Pod, step: Step) -> tuple[tuple[Code, str, int | None], ...]:
        return (
            (Code.TOTAL_LIMIT, "", self._total),
            (Code.NODE_LIMIT, pod.node, self._per_node),
            (Code.NAMESPACE_LIMIT, pod.namespace, self._per_namespace),
            (Code.STRATEGY_LIMIT, step.name, step.settings.max_evictions_per_cycle),
        )
