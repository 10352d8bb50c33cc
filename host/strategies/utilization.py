"""What the two utilization strategies share: node load, and draining sources into headroom.

Percentages are exact fractions, so that a node at a threshold is never above it by rounding.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from math import ceil
from typing import Annotated

from host.strategies.arguments import NameFilter
from host.strategies.pods import PLACEMENT_CODES, by_node, cost_of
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


def describe(percentages: Mapping[str, Fraction]) -> str:
    return ", ".join(f"{name} {float(round(value, 2)):g}%" for name, value in percentages.items())


def describe_inaction(underutilized: int, args: UtilizationArgs) -> str:
    """The end of a summary, where `numberOfNodes` is why nothing is done."""
    held = 0 < underutilized <= args.number_of_nodes
    return f"; it acts only on more than numberOfNodes, {args.number_of_nodes}" if held else ""


@dataclass(frozen=True)
class Load:
    """One node's use of the tracked resources."""

    node: Node
    used: Amounts
    capacity: Amounts
    arriving: Amounts = field(default_factory=dict)

    def with_arrivals(self) -> "Load":
        """Arrivals are only predicted, so they take up room but are no reason to evict."""
        if not self.arriving:
            return self
        used = {name: amount + self.arriving.get(name, 0) for name, amount in self.used.items()}
        return Load(self.node, used, self.capacity)

    def percent(self, resource: str) -> Fraction:
        capacity = self.capacity.get(resource, 0)
        return Fraction(self.used[resource] * 100, capacity) if capacity else Fraction(0)

    def above(self, bounds: Mapping[str, Fraction]) -> list[str]:
        """Returns the resources that exceed their bounds. It avoids fractions, which are slow."""
        return [
            resource
            for resource, bound in bounds.items()
            if (capacity := self.capacity.get(resource, 0))
            and self.used[resource] * 100 * bound.denominator > bound.numerator * capacity
        ]

    def describe(self, resources: Iterable[str]) -> str:
        return describe({name: self.percent(name) for name in resources if name in self.used})

    @property
    def weight(self) -> Amount:
        """Upstream adds raw units, so memory nearly always decides the order of nodes."""
        return sum(self.used.values())


def node_loads(
    request: StrategyRequest, configured: Collection[str], *, measured: bool = False
) -> Iterator[Load]:
    """Yields the load of each node.

    A node with no sample, which the host has already reported, is left out.

    So are terminating pods, the resources that a node does not have, and a node that has none of
    the configured ones.
    """
    tracked = (*BASIC_RESOURCES, *configured)
    for node in request.nodes:
        capacity, total = node.allocatable or node.capacity, node.requested
        leaving, arriving = node.terminating.requests, node.arriving.requests
        if measured:
            if node.usage is None:
                continue
            total = {**node.usage, "pods": node.requested.get("pods", 0)}
            leaving, arriving = node.terminating.usage, node.arriving.usage
        if any(capacity.get(name) for name in configured):
            had = {name: capacity[name] for name in tracked if capacity.get(name)}
            used = {name: max(total.get(name, 0) - leaving.get(name, 0), 0) for name in had}
            yield Load(node, used, had, arriving)


def requested_by(pod: Pod) -> Mapping[str, int]:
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
    # Where a pod of some size should go.
    targets: Callable[[Mapping[str, int]], tuple[str, ...]]
    max_load: Mapping[str, float] | None = None
    # This returns None for a pod with no sample, and an empty map if no pod's size can be known.
    size_of: Callable[[Pod], Mapping[str, int] | None] = requested_by
    # Whether sources are to be emptied, or only brought down to their ceilings.
    empties: bool = False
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
        evicted = self.plan.already_evicted
        gone = [pod for pod in self.request.candidates if pod.uid in evicted] if evicted else []
        # What earlier rounds evicted is spent first, whichever node it came from.
        self._resources = dict.fromkeys(
            r for load in (*self.destinations, *sources) for r in load.used
        )
        for resource in self._resources:
            left_over = self._headroom(resource) - self._total(gone, resource)
            self.plan.caps[_room(resource)] = left_over
        self._refused_for_targets = any(o.code in PLACEMENT_CODES for o in self.request.outcomes)
        gone_from = by_node(gone)
        left = {name: [p for p in pods.get(name, ()) if p.uid not in evicted] for name in names}
        wholly = self.empties and self.request.placement_check
        for turn in self._turns(sources, left):
            if not wholly or self._have_room(left[turn[0].node.name]):
                for source in turn:
                    self._set_goals(source, gone_from.get(source.node.name, []))
                self._drain(turn, left)

    def _turns(
        self, sources: Sequence[Load], pods: Mapping[str, list[Pod]]
    ) -> list[Sequence[Load]]:
        """One node at a time. Under a ranker all at once, or the cheapest to empty first."""
        if not self.empties and any(pod.cost for group in pods.values() for pod in group):
            return [sources]
        return [[s] for s in sorted(sources, key=lambda s: sum(map(cost_of, pods[s.node.name])))]

    def _headroom(self, resource: str) -> int:
        having = (load for load in self.destinations if resource in load.used)
        rooms = [self.ceiling(load, resource) - load.used[resource] for load in having]
        return ceil(sum(room for room in rooms if room > 0))

    def _have_room(self, pods: Sequence[Pod]) -> bool:
        left = self.plan.caps
        return all(self._total(pods, name) <= max(left[_room(name)], 0) for name in self._resources)

    def _set_goals(self, source: Load, gone: Sequence[Pod]) -> None:
        node = source.node.name
        if self.most_per_node is not None:
            self.plan.caps[_evictions(node)] = self.most_per_node - len(gone)
        for resource in () if self.empties else self._resources:
            excess = ceil(source.used.get(resource, 0) - self.ceiling(source, resource))
            self.plan.goals[_excess(node, resource)] = excess - self._total(gone, resource)

    def _drain(self, sources: Sequence[Load], pods: Mapping[str, list[Pod]]) -> None:
        of_node = {source.node.name: (source, self.reason(source)) for source in sources}
        usual = (pod for name in of_node for pod in sorted(pods[name], key=eviction_order))
        for pod in sorted(usual, key=cost_of):
            source, reason = of_node[pod.node]
            if (size := self.size_of(pod)) is None:
                continue
            targets = self.targets(size)
            if targets == () and self._refused_for_targets:
                continue  # This pod is sure to be refused too.
            goes = self.plan.evict(
                pod,
                reason,
                target_nodes=targets,
                max_load=self.max_load,
                counts_toward=self._amounts(source, size),
            )
            if not goes and self.plan.exhausted:
                return

    def _amounts(self, source: Load, size: Mapping[str, int]) -> dict[str, int]:
        """A resource that a pod does not use has no bearing on it."""
        node = source.node.name
        amounts = {} if self.most_per_node is None else {_evictions(node): 1}
        for resource in self._resources:
            amount = size.get(resource, 0)
            if amount or not size:
                amounts[_room(resource)] = amount
                if not self.empties:
                    amounts[_excess(node, resource)] = amount
        return amounts

    def _total(self, pods: Iterable[Pod], resource: str) -> int:
        return sum((self.size_of(pod) or {}).get(resource, 0) for pod in pods)


def _room(resource: str) -> str:
    return f"room for {resource}"


def _excess(node: str, resource: str) -> str:
    return f"excess {resource} on {node}"


def _evictions(node: str) -> str:
    return f"evictions from {node}"
