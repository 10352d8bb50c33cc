"""The strategies behind the command `drain` and the guard. No profile of a policy names them."""

import math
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
    """Empties the nodes of the cause, but for the pods whose UIDs are in its `data.except`.

    By a controller's UID, `data.atOnce` says how many of its pods move at once. The default is one.
    """
    nodes, excepted = set(request.cause.nodes), set(request.cause.data.get("except", ()))
    pods = [
        pod
        for pod in request.candidates
        if pod.node in nodes and pod.uid not in excepted and not belongs_to_node(pod)
    ]
    replicas, at_once = Counter(map(_controller_uid, pods)), request.cause.data.get("atOnce", {})
    # The workload with the most turns left decides how long the drain takes, so it goes first.
    turns = {uid: math.ceil(count / at_once.get(uid, 1)) for uid, count in replicas.items() if uid}
    for pod in sorted(pods, key=lambda pod: -turns.get(_controller_uid(pod), 0)):
        yield leave_node(pod, f"{pod.node} is being drained")


def _controller_uid(pod: Pod) -> str:
    return next((owner.uid for owner in pod.owners if owner.controller), "")


@strategy("GuardDrains", include=["unreadyNodes"])
def guard_drains(request: StrategyRequest) -> Iterator[Decision]:
    """Moves the pods whose UIDs are in the cause's `data.pods`, in that order."""
    candidates = {pod.uid: pod for pod in request.candidates}
    for pod in filter(None, map(candidates.get, request.cause.data.get("pods", ()))):
        yield leave_node(pod, f"another tool is draining {pod.node}")
