"""Moves pods off spot nodes that are about to be reclaimed."""

from collections.abc import Iterator

from webhook_sdk import (
    Args,
    Decision,
    Fit,
    NodeIndex,
    StrategyRequest,
    evict,
    eviction_order,
    strategy,
)


class Settings(Args, frozen=True):
    notice_taints: tuple[str, ...] = (
        "aws-node-termination-handler/spot-itn",
        "cloud.google.com/impending-node-termination",
    )
    risk_taints: tuple[str, ...] = ("aws-node-termination-handler/rebalance-recommendation",)


@strategy("SpotReclaim", include=["otherPods"])
def decide(request: StrategyRequest, args: Settings) -> Iterator[Decision]:
    nodes = NodeIndex(request.nodes)
    doomed, at_risk = (
        nodes.named(node.name for node in request.nodes if any(t.key in keys for t in node.taints))
        for keys in (args.notice_taints, args.risk_taints)
    )
    fit = Fit(nodes, [*request.candidates, *request.other_pods], request.namespace_labels)
    # If a limit cuts the list short, the pods that matter most have had their turn.
    pods = sorted((pod for pod in request.candidates if pod.active), key=eviction_order)[::-1]
    for pod in pods:
        if pod.node in doomed:  # even with no room elsewhere: a pending pod wakes the autoscaler
            yield evict(pod, f"{pod.node} is about to be reclaimed", intent="Restart")
    for pod in pods:
        if pod.node in at_risk - doomed and (safe := fit.destinations(pod) - doomed - at_risk):
            yield evict(pod, f"{pod.node} is likely to be reclaimed", target_nodes=safe)
