"""Closes a node whose GPUs are at fault, and moves the pods that use them."""

from collections.abc import Iterator

from webhook_sdk import Args, Decision, Group, Node, StrategyRequest, evict, strategy


class Settings(Args, frozen=True):
    conditions: tuple[str, ...] = ("GpuUnhealthy",)
    resource: str = "nvidia.com/gpu"


def fault_of(node: Node, request: StrategyRequest, args: Settings) -> str | None:
    if node.name in request.cause.nodes and "fault" in request.cause.data:
        return str(request.cause.data["fault"])
    faults = (c for c in node.conditions if c.type in args.conditions and c.status == "True")
    return next((fault.type for fault in faults), None)


@strategy("GpuFault", include=["unreadyNodes"])
def decide(request: StrategyRequest, args: Settings) -> Iterator[Decision | Group]:
    for node in request.nodes:
        if not (fault := fault_of(node, request, args)):
            continue
        on_node = (pod for pod in request.candidates if pod.node == node.name and pod.active)
        if users := [pod for pod in on_node if pod.requests.get(args.resource)]:
            closed = (node.name,) if node.closable else None
            yield Group(name=node.name, pace="Gradual", close_nodes=closed)
            yield from (evict(pod, f"{node.name} has {fault}", group=node.name) for pod in users)
