"""HighNodeUtilization: empty the underutilized nodes, so that they can be removed."""

from typing import Literal

from host.strategies.utilization import Drain, Load, UtilizationArgs, exact, node_load
from webhook_sdk import Plan, Pod, StrategyRequest, strategy


class HighNodeUtilizationArgs(UtilizationArgs, frozen=True, kw_only=True):
    """Needs a scheduler that scores with MostAllocated."""

    eviction_modes: tuple[Literal["OnlyThresholdingResources"], ...] = ()
    """OnlyThresholdingResources: evict only pods that request a resource in `thresholds`."""

    def may_move(self, pod: Pod) -> bool:
        return self.evictable_namespaces.allows(pod.namespace) and (
            not self.eviction_modes
            or any(name in self.thresholds for c in pod.containers for name in c.requests)
        )


@strategy("HighNodeUtilization", extension_point="balance", include=["forecasts"])
def high_node_utilization(request: StrategyRequest, args: HighNodeUtilizationArgs) -> Plan:
    plan, bounds = Plan(request), exact(args.thresholds)
    sources: list[Load] = []
    destinations: list[Load] = []
    for node in request.nodes:
        load = node_load(node, node.requested, bounds)
        if not load.above(bounds):
            sources.append(load)
        elif not node.unschedulable:
            destinations.append(load)
    if destinations and len(sources) > args.number_of_nodes:
        names = tuple(load.node.name for load in destinations)
        Drain(
            request,
            plan,
            candidates=filter(args.may_move, request.candidates),
            destinations=destinations,
            ceiling=lambda load, resource: load.capacity.get(resource, 0),
            targets=lambda source, size: names,
            reason=lambda load: f"its node is underutilized: {load.describe(bounds)}",
        ).run(sorted(sources, key=lambda load: load.weight))
    return plan
