"""The strategies behind the command `drain` and the guard. No profile of a policy names them."""

from collections import Counter
from collections.abc import Iterator

from host.strategies.pods import belongs_to_node
from webhook_sdk import Decision, Pod, StrategyRequest, evict, strategy


def leave_node(pod: Pod, reason: str) -> Decision:
    """Decides that the pod leaves its node.

    Nothing replaces a pod that has finished or has no controller, so it needs no place.
    """
    is_replaced = pod.active and any(owner.controller for owner in pod.owners)
    return evict(pod, reason, intent="Move" if is_replaced else "Remove")


@strategy("DrainNodes", include=["unreadyNodes"])
def drain_nodes(request: StrategyRequest) -> Iterator[Decision]:
    """Empties the nodes of the cause, but for the pods whose UIDs are in its `data.except`."""
    nodes, excepted = set(request.cause.nodes), set(request.cause.data.get("except", ()))
    pods = [
        pod
        for pod in request.candidates
        if pod.node in nodes and pod.uid not in excepted and not belongs_to_node(pod)
    ]
    # A workload's replicas take turns, so the one with the most decides how long the drain takes.
    replicas = Counter(pod.owners for pod in pods)
    for pod in sorted(pods, key=lambda pod: -replicas[pod.owners]):
        yield leave_node(pod, f"{pod.node} is being drained")


@strategy("GuardDrains", include=["unreadyNodes"])
def guard_drains(request: StrategyRequest) -> Iterator[Decision]:
    """Moves the pods whose UIDs are in the cause's `data.pods`, in that order."""
    candidates = {pod.uid: pod for pod in request.candidates}
    for pod in filter(None, map(candidates.get, request.cause.data.get("pods", ()))):
        yield leave_node(pod, f"another tool is draining {pod.node}")
