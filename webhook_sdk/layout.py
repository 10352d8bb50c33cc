"""Where pods would be after some moves: the host's own model of the scheduler, for a strategy."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING

from webhook_sdk.node_index import NodeIndex, NodeSet
from webhook_sdk.optional import optional_import
from webhook_sdk.views import Node, Pod, Resources
from webhook_sdk.wire import StrategyRequest

if TYPE_CHECKING:
    from webhook_sdk._scheduling.trying import Trying


class Layout:
    """A request's pods on its nodes, to try moves on. It needs `include: [otherPods]`.

    It starts from the cluster as it will be: terminating pods have gone, and the replacements of
    earlier strategies and rounds have arrived. A pod fits a node that is open and passes the
    scheduler's filters. Only the limits on attached volumes are not examined. A pod that has
    `placement_unknown` fits nowhere.

    `max_utilization` has percentages of allocatable, by resource, that no move may exceed.
    """

    def __init__(
        self, request: StrategyRequest, max_utilization: Mapping[str, float] | None = None
    ) -> None:
        # The import is late because it loads numpy, which most strategies do not need.
        with optional_import("Layout"):
            from webhook_sdk._scheduling.trying import Trying

        listed = (*request.candidates, *request.other_pods, *request.pending_pods)
        pods = {pod.uid: pod for pod in listed if pod.active and not pod.terminating}
        loads = list(map(_load_in_the_end, request.nodes))
        self._trying: Trying = Trying(request, pods.values(), loads, max_utilization or {})
        self.nodes: NodeIndex = self._trying.table.index
        self._pods, self._node_of = pods, dict[str, str | None]()
        self._on_node: dict[str | None, dict[str, Pod]] = {node.name: {} for node in request.nodes}
        self._on_node[None] = {}
        for uid, pod in pods.items():
            node = self._node_of[uid] = pod.node if pod.node in self._on_node else None
            self._on_node[node][uid] = pod
        for outcome in request.outcomes:
            if outcome.evicted and outcome.pod_uid in pods:
                self.move(pods[outcome.pod_uid], outcome.predicted_node)

    def node_of(self, pod: Pod) -> str | None:
        """Where the pod is now. None if it waits for a node, or has been taken off its own."""
        return self._node_of[self._known(pod)]

    def pods_on(self, node: str) -> list[Pod]:
        """The request's pods that are on the node now."""
        return list(self._on_node[node].values())

    def free(self, node: str) -> dict[str, int]:
        """What is left on the node of `pods`, and of each resource that some pod requests."""
        return self._trying.free(node)

    def suitable(self, pod: Pod) -> NodeSet:
        """The nodes that the pod would fit if they were empty, and no move had closed them."""
        return self._trying.suitable(self._known(pod))

    def allowed(self, pod: Pod) -> NodeSet:
        """The nodes, other than its present one, that the pod would fit if they had room."""
        return self._trying.allowed(self._known(pod))

    def destinations(self, pod: Pod) -> NodeSet:
        """The nodes, other than its present one, that the pod fits."""
        return self._trying.destinations(self._known(pod))

    def tightest(self, pod: Pod, among: NodeSet) -> str | None:
        """The destination on which the pod wastes the least room, among those that it prefers.

        It follows preferred affinities and soft taints, and then avoids its siblings.
        """
        return self._trying.tightest(self._known(pod), among)

    def likeliest(self, pod: Pod) -> str | None:
        """The scheduler's pick, which knows nothing of `max_utilization`. Of a tie, the first."""
        return self._trying.likeliest(self._known(pod))

    def dependents(self, pod: Pod) -> list[Pod]:
        """The pods whose required pod affinity only this pod meets, where they all are now."""
        return [self._pods[uid] for uid in self._trying.dependents(self._known(pod))]

    def move(self, pod: Pod, node: str | None) -> None:
        """Free the pod's room and reserve room on `node`, fitting or not. None only frees it."""
        node = node if node in self._on_node else None
        self._trying.log.append(partial(self._note, pod.uid, self.node_of(pod)))
        self._note(pod.uid, node)
        self._trying.put(pod.uid, node, is_new=node != pod.node)

    def close(self, node: str, closed: bool = True) -> None:
        """Let no further pod fit the node. With `closed=False`, take that back."""
        self._trying.close(node, closed=closed)

    def is_closed(self, node: str) -> bool:
        """Whether the host or `close` has closed it."""
        return self._trying.is_closed(node)

    def checkpoint(self) -> Callable[[], None]:
        """Returns a function that undoes every move and closing from now on."""
        return self._trying.log.checkpoint()

    def _known(self, pod: Pod) -> str:
        if pod.uid not in self._pods:
            raise ValueError(f"{pod.name} is not among the request's pods that hold or want room")
        return pod.uid

    def _note(self, uid: str, node: str | None) -> None:
        self._on_node[node][uid] = self._on_node[self._node_of[uid]].pop(uid)
        self._node_of[uid] = node


def _load_in_the_end(node: Node) -> Resources:
    if not node.arriving.requests and not node.terminating.requests:
        return node.requested
    load = Counter(node.requested)
    load.update(node.arriving.requests)
    load.subtract(node.terminating.requests)
    return load
