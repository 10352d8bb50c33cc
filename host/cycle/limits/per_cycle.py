"""The limits on one cycle: upstream's three, and each strategy's cap."""

from collections import Counter
from collections.abc import Callable, Iterable

from host.cycle.move import Move, Undo
from host.cycle.report import Code, Refused
from host.policy.model import Policy
from host.policy.teams import account_of

Spent = Counter[tuple[Code, str]]

_WORDS = {
    Code.TOTAL_LIMIT: "total",
    Code.NODE_LIMIT: "node",
    Code.NAMESPACE_LIMIT: "namespace",
    Code.STRATEGY_LIMIT: "maxEvictionsPerCycle",
}


class PerCycle:
    """Counts moves in `spent`, which cycles may share. Each cycle counts resumed moves anew."""

    def __init__(self, policy: Policy, spent: Spent, concerns: Callable[[str], bool]) -> None:
        """`concerns` takes the name of a strategy, and says whether `spent` is its account."""
        self.concerns = concerns
        self._total = policy.document.max_no_of_pods_to_evict_total
        self._per_node = policy.document.max_no_of_pods_to_evict_per_node
        self._per_namespace = policy.document.max_no_of_pods_to_evict_per_namespace
        self._caps = {s.name: s.settings.max_evictions_per_cycle for _, s in policy.strategies()}
        self._new, self._resumed = spent, Spent()

    def applies_to(self, strategy: str) -> bool:
        return any(limit is not None for limit in self._limits(strategy))

    def refusal(self, move: Move) -> Refused | None:
        if not self.concerns(move.strategy):
            return None
        for key, limit in zip(_keys(move), self._limits(move.strategy), strict=True):
            if limit is None:
                continue
            # A resumed move got its share when it began, which `spent` may still show.
            if self._resumed[key] + (0 if move.resumed else self._new[key]) >= limit:
                return Refused(key[0], f"{_WORDS[key[0]]} eviction limit exceeded ({limit})")
        return None

    def lasting_refusal(self, move: Move) -> Refused | None:
        return self.refusal(move) if 0 in self._limits(move.strategy) else None

    def spend(self, move: Move) -> Undo:
        counts = self._resumed if move.resumed else self._new
        keys = _keys(move) if self.concerns(move.strategy) else ()
        counts.update(keys)
        return lambda: counts.subtract(keys)

    def totals_left(self, strategy: str) -> list[int]:
        cap = self._left(Code.STRATEGY_LIMIT, [account_of(strategy)], self._caps.get(strategy))
        return [*self._left(Code.TOTAL_LIMIT, [""], self._total).values(), *cap.values()]

    def left_by_node(self, nodes: Iterable[str]) -> dict[str, int]:
        return self._left(Code.NODE_LIMIT, nodes, self._per_node)

    def left_by_namespace(self, namespaces: Iterable[str]) -> dict[str, int]:
        return self._left(Code.NAMESPACE_LIMIT, namespaces, self._per_namespace)

    def _left(self, code: Code, subjects: Iterable[str], limit: int | None) -> dict[str, int]:
        if limit is None:
            return {}
        return {s: max(limit - self._new[code, s] - self._resumed[code, s], 0) for s in subjects}

    def _limits(self, strategy: str) -> tuple[int | None, ...]:
        return self._total, self._per_node, self._per_namespace, self._caps.get(strategy)


def _keys(move: Move) -> tuple[tuple[Code, str], ...]:
    """Returns the counters that a move uses, in the order in which upstream tests them."""
    return (
        (Code.TOTAL_LIMIT, ""),
        (Code.NODE_LIMIT, move.pod.node),
        (Code.NAMESPACE_LIMIT, move.pod.namespace),
        (Code.STRATEGY_LIMIT, account_of(move.strategy)),
    )
