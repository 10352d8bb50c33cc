"""What the two utilization strategies share: node load, and draining sources into headroom.

Percentages are exact fractions, so that a node at a threshold is never above it by rounding.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated

from host.strategies.arguments import NameFilter
from host.strategies.pods import by_node
from webhook_sdk import (
    Args,
    ArgumentError,
    Meta,
    Node,
    NodeIndex,
    Plan,
    Pod,
    StrategyRequest,
    eviction_order,
)

Amount = int | Fraction
Amounts = Mapping[str, Amount]
Thresholds = dict[str, Annotated[float, Meta(ge=0, le=100)]]

BASIC_RESOURCES = ("cpu", "memory", "pods")


class UtilizationArgs(Args, frozen=True, kw_only=True):
    thresholds: Thresholds
    """Percentages by resource. A node at or below all of them is underutilized."""
    number_of_nodes: int = 0
    """Act only when more nodes than this are underutilized."""
    evictable_namespaces: NameFilter = NameFilter()
    """Namespaces to `exclude` from eviction. Their pods still count as usage."""

    def __post_init__(self) -> None:
        if not self.thresholds:
            raise ArgumentError("thresholds", "set at least one resource")
        if self.evictable_namespaces.include:
            raise ArgumentError("evictableNamespaces.include", "only exclude is supported here")


def exact(percentages: Mapping[str, float]) -> dict[str, Fraction]:
    """The decimal that the user wrote, not the nearest binary float."""
    return {resource: Fraction(str(value)) for resource, value in percentages.items()}


@dataclass
class Load:
    """One node's use of the tracked resources."""

    node: Node
    used: dict[str, Amount]
    capacity: Amounts

    def percent(self, resource: str) -> Fraction:
        capacity = self.capacity.get(resource, 0)
        return Fraction(self.used[resource] * 100, capacity) if capacity else Fraction(0)

    def above(self, bounds: Mapping[str, Fraction]) -> list[str]:
        return [resource for resource, bound in bounds.items() if self.percent(resource) > bound]

    def describe(self, resources: Iterable[str]) -> str:
        return ", ".join(f"{name} {float(round(self.percent(name), 2)):g}%" for name in resources)

    @property
    def weight(self) -> Amount:
        """Upstream adds raw units, so memory nearly always decides the order of nodes."""
        return sum(self.used.values())


def node_load(node: Node, usage: Amounts, configured: Iterable[str]) -> Load:
    used = {resource: usage.get(resource, 0) for resource in (*BASIC_RESOURCES, *configured)}
    return Load(node, used, node.allocatable or node.capacity)


def requested_by(pod: Pod) -> Amounts:
    return {**pod.requests, "pods": 1}


@dataclass
class Drain:
    """Evicts from source nodes while the destinations have headroom in every tracked resource."""

    request: StrategyRequest
    plan: Plan
    candidates: Iterable[Pod]
    destinations: Sequence[Load]
    ceiling: Callable[[Load, str], Amount]
    reason: Callable[[Load], str]
    # Where a pod of some size should go from a source.
    targets: Callable[[Load, Amounts], tuple[str, ...] | None]
    max_utilization: Mapping[str, float] | None = None
    size_of: Callable[[Pod], Amounts | None] = requested_by
    stop_at_ceiling: bool = False
    most_per_node: int | None = None

    def run(self, sources: Sequence[Load]) -> None:
        nodes = NodeIndex(self.request.nodes)
        accepting = nodes.named(load.node.name for load in self.destinations)
        names = {load.node.name for load in sources}
        pods = by_node(
            pod
            for pod in self.candidates
            if pod.node in names and pod.active and accepting & nodes.tolerated_by(pod)
        )
        self._headroom = {
            resource: sum(self.ceiling(d, resource) - d.used[resource] for d in self.destinations)
            for resource in self.destinations[0].used
        }
        self._refused_for_targets = any(
            outcome.code in ("WouldReturn", "WouldMissTarget", "WouldStayPending")
            for outcome in self.request.outcomes
        )
        reasons = [self.reason(source) for source in sources]
        # What earlier rounds evicted is spent first, whichever node it came from.
        counts = [self._replay(source, pods.get(source.node.name, [])) for source in sources]
        for source, reason, count in zip(sources, reasons, counts, strict=True):
            self._drain(source, pods.get(source.node.name, []), reason, count)

    def _replay(self, source: Load, pods: list[Pod]) -> int:
        gone = [pod for pod in pods if pod.uid in self.plan.already_evicted]
        for pod in gone:
            self._subtract(source, self.size_of(pod) or {})
        return len(gone)

    def _drain(self, source: Load, pods: list[Pod], reason: str, count: int) -> None:
        ceilings = {resource: self.ceiling(source, resource) for resource in source.used}
        for pod in sorted(pods, key=eviction_order):
            relieved = all(source.used[resource] <= most for resource, most in ceilings.items())
            if (
                min(self._headroom.values()) <= 0
                or (self.stop_at_ceiling and relieved)
                or (self.most_per_node is not None and count >= self.most_per_node)
            ):
                return
            if (size := self.size_of(pod)) is None:
                continue
            targets = self.targets(source, size) if self.request.placement_check else None
            if targets == () and self._refused_for_targets:
                continue  # sure to be refused too, and each refusal costs one of the few rounds
            if self.plan.evict(
                pod, reason, target_nodes=targets, max_utilization=self.max_utilization
            ):
                self._subtract(source, size)
                count += 1
            elif self.plan.exhausted:
                return

    def _subtract(self, source: Load, size: Amounts) -> None:
        for resource in self._headroom:
            source.used[resource] -= size.get(resource, 0)
            self._headroom[resource] -= size.get(resource, 0)
