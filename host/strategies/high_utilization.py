"""HighNodeUtilization: empty the underutilized nodes, so that they can be removed."""

from collections.abc import Sequence
from typing import Literal

from host.strategies.pods import MIRROR, belongs_to_node, by_node, first_few, fit_within, found
from host.strategies.utilization import (
    Drain,
    Load,
    UtilizationArgs,
    describe,
    describe_inaction,
    exact,
    node_loads,
)
from webhook_sdk import NodeIndex, Plan, Pod, StrategyRequest, Summary, strategy


class HighNodeUtilizationArgs(UtilizationArgs, frozen=True, kw_only=True):
    """Needs a scheduler that scores with MostAllocated."""

    eviction_modes: tuple[Literal["OnlyThresholdingResources"], ...] = ()
    """OnlyThresholdingResources: evict only pods that request a resource in `thresholds`."""

    def concerns(self, pod: Pod) -> bool:
        requested = (name for container in pod.containers for name in container.requests)
        return not self.eviction_modes or any(name in self.thresholds for name in requested)

    def may_move(self, pod: Pod) -> bool:
        return self.evictable_namespaces.allows(pod.namespace) and self.concerns(pod)


@strategy(
    "HighNodeUtilization",
    extension_point="balance",
    include=["forecasts", "otherPods"],
    annotations=[MIRROR],
)
def high_node_utilization(request: StrategyRequest, args: HighNodeUtilizationArgs) -> Plan:
    plan, bounds = Plan(request), exact(args.thresholds)
    sources: list[Load] = []
    destinations: list[Load] = []
    loads = [load.with_arrivals() for load in node_loads(request, bounds)]
    for load in loads:
        if not load.above(bounds):
            sources.append(load)
        elif not load.node.unschedulable and not load.node.closed:
            destinations.append(load)
    under = found(len(sources), len(loads), f"nodes at or under {describe(bounds)}")
    others = f"{len(destinations):,} over that and open to their pods"
    plan.add(Summary(f"{under}; {others}{describe_inaction(len(sources), args)}"))
    if not destinations or len(sources) <= args.number_of_nodes:
        return plan

    def reason(load: Load) -> str:
        return f"its node is underutilized: {load.describe(bounds)}"

    names = tuple(load.node.name for load in destinations)
    movable = (pod for pod in request.candidates if pod.active and args.may_move(pod))
    candidates = [pod for pod in movable if not belongs_to_node(pod)]
    # Whether a node can be emptied wholly is a prediction of where its pods would land.
    predicts = request.placement_check
    kept = _pods_that_stay(request, args, sources, names, candidates) if predicts else {}
    offered = {pod.uid for pod in candidates}
    for source in sources:
        for pod in (pod for pod in kept.get(source.node.name, ()) if pod.uid in offered):
            # A decision with no target is sure to be refused, so the report says what holds the
            # pod.
            plan.evict(pod, reason(source), target_nodes=(), counts_toward={})
    if kept and request.round == 1:
        plan.warn(_describe(kept))
    sources = [s for s in sources if s.node.name not in kept and not s.node.arriving.requests]
    Drain(
        request,
        plan,
        candidates=candidates,
        destinations=destinations,
        ceiling=lambda load, resource: load.capacity.get(resource, 0),
        targets=lambda size: names,
        reason=reason,
        empties=True,
    ).run(sorted(sources, key=lambda load: load.weight))
    return plan


def _pods_that_stay(
    request: StrategyRequest,
    args: HighNodeUtilizationArgs,
    sources: Sequence[Load],
    destinations: Sequence[str],
    candidates: Sequence[Pod],
) -> dict[str, list[Pod]]:
    """Maps each node to the pods that cannot leave it. Moving the others would free no node."""
    nodes = NodeIndex(request.nodes)
    fit, accepting = fit_within(request, nodes), nodes.named(destinations)
    names = {load.node.name for load in sources} & {pod.node for pod in candidates}
    outcomes = {outcome.pod_uid: outcome.evicted for outcome in request.outcomes}
    offered = {pod.uid for pod in candidates if not pod.refusal}

    def leaves(pod: Pod) -> bool:
        if pod.uid in outcomes:
            return outcomes[pod.uid]
        return pod.terminating or (pod.uid in offered and bool(fit.destinations(pod) & accepting))

    pods = (p for p in (*request.other_pods, *request.candidates) if p.node in names and p.active)
    return by_node(p for p in pods if args.concerns(p) and not belongs_to_node(p) and not leaves(p))


def _describe(kept: dict[str, list[Pod]]) -> str:
    causes = [f"{node} ({pods[0].namespace}/{pods[0].name})" for node, pods in sorted(kept.items())]
    return f"not emptied, since a pod cannot leave: {first_few(causes)}"
