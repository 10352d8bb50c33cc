"""MoveRequestedPods: pods whose annotation names the node that they should move to."""

from collections.abc import Iterator

from host.strategies.arguments import Scope
from host.strategies.pods import found
from webhook_sdk import Decision, StrategyRequest, Summary, evict, strategy

MOVE_TO = "descheduler-host.io/move-to"


@strategy(
    "MoveRequestedPods",
    extension_point="deschedule",
    include=["otherPods", "unreadyNodes"],
    annotations=[MOVE_TO],
)
def move_requested_pods(request: StrategyRequest, args: Scope) -> Iterator[Decision | Summary]:
    """Moves each annotated pod. It names protected ones too, so the asker learns why they stay."""
    pods = (*request.candidates, *request.other_pods)
    asking = args.within(p for p in pods if p.annotations and p.active and not p.terminating)
    moves = [(pod, pod.annotations[MOVE_TO].strip()) for pod in asking]
    moves = [(pod, target) for pod, target in moves if target and target != pod.node]
    for pod, target in moves:
        yield evict(pod, f"it is annotated to move to {target}", target_nodes=[target])
    yield Summary(found(len(moves), len(pods), "pods that ask for another node"))
