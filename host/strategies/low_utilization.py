"""LowNodeUtilization: relieve overutilized nodes while others are underutilized."""

from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Literal

from host.strategies.arguments import Count
from host.strategies.pods import found, target_names
from host.strategies.utilization import (
    BASIC_RESOURCES,
    Amount,
    Drain,
    Load,
    Thresholds,
    UtilizationArgs,
    describe,
    describe_inaction,
    exact,
    node_loads,
    requested_by,
)
from webhook_sdk import (
    Args,
    ArgumentError,
    Node,
    NodeIndex,
    Plan,
    Pod,
    StrategyRequest,
    Summary,
    UsageQuery,
    strategy,
)

METRIC_RESOURCE = "MetricResource"


class EvictionLimits(Args, frozen=True, kw_only=True):
    """Limits on one run of this strategy."""

    node: Count | None = None
    """The most evictions from one node."""


class PrometheusQuery(Args, frozen=True, kw_only=True):
    """What to ask Prometheus."""

    query: str = ""
    """An instant query with one sample from 0 to 1 for each node, labelled `instance`."""


class MetricsUtilization(Args, frozen=True, kw_only=True):
    """Judge nodes by measured usage, not by requests."""

    source: Literal["", "KubernetesMetrics", "Prometheus"] = ""
    """Where the usage comes from. The policy must list it under `metricsProviders`."""
    metrics_server: bool = False
    """The older spelling of `source: KubernetesMetrics`."""
    prometheus: PrometheusQuery | None = None
    """The query, for `source: Prometheus`."""

    def __post_init__(self) -> None:
        if self.source == "KubernetesMetrics" and (self.metrics_server or self.prometheus):
            raise ArgumentError(
                "source", "KubernetesMetrics takes neither metricsServer nor prometheus"
            )
        if self.source == "Prometheus" and not (self.prometheus and self.prometheus.query):
            raise ArgumentError("prometheus.query", "source Prometheus needs a query")
        if not self.source and not self.metrics_server:
            raise ArgumentError("source", "set it to KubernetesMetrics or Prometheus")


class LowNodeUtilizationArgs(UtilizationArgs, frozen=True, kw_only=True):
    """Pods leave overutilized nodes while the underutilized ones have headroom."""

    target_thresholds: Thresholds
    """Percentages for the same resources. A node above any of them is overutilized."""
    use_deviation_thresholds: bool = False
    """Read both kinds of threshold as distances from the mean of all nodes."""
    eviction_limits: EvictionLimits = EvictionLimits()
    """Limits on one run."""
    metrics_utilization: MetricsUtilization | None = None
    """Judge nodes by measured usage."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.thresholds.keys() != self.target_thresholds.keys():
            raise ArgumentError("targetThresholds", "must name the same resources as thresholds")
        for resource, low in self.thresholds.items():
            if low > self.target_thresholds[resource] and not self.use_deviation_thresholds:
                raise ArgumentError(
                    f"thresholds.{resource}", "must not exceed its target threshold"
                )


def usage_query(args: LowNodeUtilizationArgs) -> UsageQuery | None:
    """Returns the usage to measure, and checks the resource names.

    As in upstream, they are checked only if the strategy is enabled.
    """
    metrics = args.metrics_utilization
    if metrics is None:
        return None
    if metrics.prometheus and not metrics.metrics_server:
        if args.thresholds.keys() != {METRIC_RESOURCE}:
            raise ArgumentError("thresholds", f"with Prometheus the only key is {METRIC_RESOURCE}")
        return UsageQuery(source="Prometheus", query=metrics.prometheus.query)
    if not args.thresholds.keys() <= set(BASIC_RESOURCES):
        raise ArgumentError("thresholds", "KubernetesMetrics measures only cpu, memory and pods")
    return UsageQuery(source="KubernetesMetrics")


@strategy("LowNodeUtilization", extension_point="balance", include=["forecasts"], usage=usage_query)
def low_node_utilization(request: StrategyRequest, args: LowNodeUtilizationArgs) -> Plan:
    plan = Plan(request)
    source = query.source if (query := usage_query(args)) else None
    loads = _loads(request, source, args)
    expected = [load.with_arrivals() for load in loads]
    low, high = _bounds(expected, args)
    # A pod's share of a Prometheus sample is unknown, so move one, let it go and measure again.
    blind = source == "Prometheus"
    sources: list[Load] = []
    destinations: list[Load] = []
    for load, later in zip(loads, expected, strict=True):
        outdated = blind and load.node.terminating.requests
        if not load.node.unschedulable and not load.node.closed and not load.above(low):
            destinations.append(later)
        elif load.above(high) and not outdated:
            sources.append(load)
    under = found(len(destinations), len(loads), f"nodes open and at or under {describe(low)}")
    over = f"{len(sources):,} over {describe(high)}"
    inaction = describe_inaction(len(destinations), args)
    if not destinations and (cause := _why_mean_is_too_low(expected, low, args)):
        inaction = f"; {cause}"
        if sources:
            plan.warn(cause)
    plan.add(Summary(f"{under}; {over}{inaction}"))
    if not sources or len(destinations) <= max(args.number_of_nodes, 0):
        return plan

    def ceiling(load: Load, resource: str) -> Amount:
        share = high.get(resource, Fraction(100)) * load.capacity.get(resource, 0) / 100
        return share if blind else int(share)

    most_per_node = args.eviction_limits.node
    if blind and most_per_node is None:
        most_per_node = 1
    # A policy that moves several pods of a node without measuring lets several arrive too.
    bounded = not blind or most_per_node == 1
    Drain(
        request,
        plan,
        candidates=(p for p in request.candidates if args.evictable_namespaces.allows(p.namespace)),
        destinations=destinations,
        ceiling=ceiling,
        reason=lambda load: f"its node is overutilized: {load.describe(load.above(high))}",
        targets=_Receivers(destinations if blind else expected, high).targets,
        max_load={name: float(bound) for name, bound in high.items()} if bounded else None,
        size_of=lambda pod: _size(pod, source),
        most_per_node=most_per_node,
    ).run(sorted(sources, key=lambda load: -load.weight))
    return plan


class _Receivers:
    """The nodes that could take a pod without becoming overutilized themselves."""

    def __init__(self, loads: Sequence[Load], high: Mapping[str, Fraction]) -> None:
        self._loads, self._high, self._names = loads, high, target_names()

    def targets(self, size: Mapping[str, int]) -> tuple[str, ...]:
        needs = {resource: size.get(resource, 0) for resource in self._high}
        return self._names(self._room.with_room_for(Pod(uid="", name="", requests=needs)))

    @cached_property
    def _room(self) -> NodeIndex:
        """Stand-in nodes whose allocatable is what is left below the high bounds."""
        return NodeIndex(
            Node(name=load.node.name, allocatable={"pods": 1} | self._left(load))
            for load in self._loads
            if not load.above(self._high)
        )

    def _left(self, load: Load) -> dict[str, int]:
        return {
            name: int(bound * load.capacity[name] / 100 - load.used[name])
            for name, bound in self._high.items()
            if name in load.capacity
        }


def _loads(request: StrategyRequest, source: str | None, args: UtilizationArgs) -> list[Load]:
    if source != "Prometheus":
        return list(node_loads(request, args.thresholds, measured=source is not None))
    return [
        Load(node, {METRIC_RESOURCE: Fraction(str(node.load)) * 100}, {METRIC_RESOURCE: 100})
        for node in request.nodes
        if node.load is not None
    ]


def _size(pod: Pod, source: str | None) -> Mapping[str, int] | None:
    if source == "KubernetesMetrics":
        return None if pod.usage is None else {**pod.usage, "pods": 1}
    return {} if source else requested_by(pod)


def _bounds(
    loads: Sequence[Load], args: LowNodeUtilizationArgs
) -> tuple[Mapping[str, Fraction], Mapping[str, Fraction]]:
    low, high = exact(args.thresholds), exact(args.target_thresholds)
    if args.use_deviation_thresholds:
        for resource in low:
            mean = _mean_percent([load for load in loads if resource in load.capacity], resource)
            low[resource] = min(max(mean - low[resource], Fraction(0)), Fraction(100))
            high[resource] = min(mean + high[resource], Fraction(100))
    return low, high


def _why_mean_is_too_low(
    loads: Sequence[Load], low: Mapping[str, Fraction], args: LowNodeUtilizationArgs
) -> str | None:
    """Explains a low bound that has fallen to zero, which only an unused node can meet."""
    for name in (name for name in low if args.use_deviation_thresholds and not low[name]):
        if mean := _mean_percent([load for load in loads if name in load.capacity], name):
            return (
                f"it cannot act, since the mean is only {describe({name: mean})} and an "
                f"underutilized node must be {args.thresholds[name]:g} points below that; "
                f"lower thresholds.{name}"
            )
    return None


def _mean_percent(loads: Sequence[Load], resource: str) -> Fraction:
    # Nodes come in few sizes, and adding within a size keeps the denominators small.
    used_by_capacity: Counter[Amount] = Counter()
    for load in loads:
        used_by_capacity.update({load.capacity[resource]: load.used[resource]})
    shares = (Fraction(used, capacity) for capacity, used in used_by_capacity.items() if capacity)
    return sum(shares, Fraction(0)) * 100 / max(len(loads), 1)
