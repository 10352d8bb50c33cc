"""What both strategies need: which pods can go, where each would land, and how to say so."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from host.strategies.packing.gangs import Gangs
from host.strategies.packing.wishes import Wishes, spot_nodes
from host.strategies.pods import MIRROR, belongs_to_node, gpus, target_names
from webhook_sdk import (
    ArgumentError,
    Decision,
    Layout,
    NodeSet,
    Pod,
    StrategyRequest,
    evict,
    parse_duration,
)

ANNOTATIONS = (MIRROR,)
CANNOT_CLOSE = "it does nothing, since the policy does not let it close nodes (moves.closeNodes)"

_ZONE = "topology.kubernetes.io/zone"


class Mover:
    def __init__(
        self, request: StrategyRequest, ceilings: Mapping[str, float], *, allow_spot: bool = True
    ) -> None:
        layout = self.layout = Layout(request, ceilings)
        self.request, self._ceilings, self.gangs = request, ceilings, Gangs(request, layout)
        # The nodes that take no pod from an on-demand node.
        self.spot = layout.nodes.none if allow_spot else spot_nodes(layout.nodes)
        self._allow_spot = allow_spot
        self._wishes = Wishes(request, layout, self.spot)
        decided = {outcome.pod_uid for outcome in request.outcomes if not outcome.may_retry}
        movable = [
            pod
            for pod in request.candidates
            if pod.active
            and (not pod.refusal or pod.refusal_passes)
            and pod.uid not in decided
            and not belongs_to_node(pod)
            and self.gangs.can_spare(pod)
            and layout.suitable(pod).without(pod.node)
        ]
        self._movable = {pod.uid for pod in movable}
        # By a pod's UID, the pods that require it on their node.
        self.followers = {
            pod.uid: [other for other in dependents if other.node == pod.node]
            for pod in movable
            if (dependents := layout.dependents(pod))
        }
        evicted = {outcome.pod_uid for outcome in request.outcomes if outcome.evicted}
        # The nodes that groups of earlier rounds have closed.
        self.vacated = {pod.node for pod in request.candidates if pod.uid in evicted}
        self._sizes: dict[str, tuple[int, float]] = {}
        # By a pod's UID, the nodes that were acceptable when it was last given a place.
        self._accepted: dict[str, NodeSet] = {}
        # This counts every landing that was worked out. Searches stop by this count, never by a
        # clock.
        self.tries, self._names_in = 0, target_names()

    def can_go(self, pod: Pod) -> bool:
        """Says whether the pod may be moved.

        A pod moves only once, so one that has a new place stays there.
        """
        return pod.uid in self._movable and self.layout.node_of(pod) == pod.node

    def is_steered(self, pod: Pod) -> bool:
        return self.request.steering and pod.landing is None

    def expects_pods(self, node: str) -> bool:
        """Whether a pod is on its way there. Closing the node would strand it."""
        return bool(self.layout.nodes[node].arriving.requests) or any(
            pod.node != node for pod in self.layout.pods_on(node)
        )

    def room_on(self, node: str) -> dict[str, int]:
        """What moves may still put on it."""
        size, ceilings = self.layout.nodes[node].allocatable, self._ceilings
        return {
            name: max(free - int(size.get(name, 0) * (100 - ceilings.get(name, 100)) / 100), 0)
            for name, free in self.layout.free(node).items()
        }

    def landing(self, pod: Pod, among: NodeSet) -> str | None:
        """The node that the pod would get. Without steering it may be one that will not do."""
        self.tries += 1
        layout = self.layout
        if not self.is_steered(pod):
            return layout.likeliest(pod)
        among &= self._acceptable(pod)
        if followers := self.followers.get(pod.uid):
            among = self._with_room_for([pod, *followers], among) or among
        # A pod that keeps its zone leaves the balance between zones as it is.
        zone = layout.nodes.domains(_ZONE).get(layout.nodes[pod.node].labels.get(_ZONE, ""))
        return (zone and layout.tightest(pod, among & zone)) or layout.tightest(pod, among)

    def move(self, pod: Pod, among: NodeSet) -> bool:
        """Returns whether the pod has a place among these nodes, which is then reserved."""
        node = self.landing(pod, among)
        if node is None or not (self.is_steered(pod) or self.will_do(pod, node, among)):
            return False
        self.layout.move(pod, node)
        return True

    def will_do(self, pod: Pod, node: str, among: NodeSet) -> bool:
        """Whether a node that the pod fits is also acceptable for it."""
        acceptable = self._accepted[pod.uid] = self._acceptable(pod)
        if node not in among or node not in acceptable:
            return False
        free, size = self.layout.free(node), self.layout.nodes[node].allocatable
        asked = {**(pod.replacement_requests or pod.requests), "pods": 1}
        return all(
            size.get(name, 0) - free[name] + asked.get(name, 0) <= size.get(name, 0) * most / 100
            for name, most in self._ceilings.items()
        )

    def seat(self, pod: Pod) -> bool:
        """Reserve the room that a Pending pod will get with no help. Returns whether it has any."""
        node = pod.nominated_node or (None if pod.gated else self.layout.likeliest(pod))
        if node:
            self.layout.move(pod, node)
        return bool(node)

    def size(self, pod: Pod) -> tuple[int, float]:
        """Measures a pod by its GPUs, and then by the sum of its shares of the largest node."""
        if pod.uid not in self._sizes:
            shares = (amount / self._largest.get(name, 1) for name, amount in pod.requests.items())
            self._sizes[pod.uid] = gpus(pod.requests), sum(sorted(shares))
        return self._sizes[pod.uid]

    def largest_first(self, pods: Iterable[Pod]) -> list[Pod]:
        return sorted(pods, key=lambda pod: (self.size(pod), pod.namespace, pod.name), reverse=True)

    def in_order(self, pods: Iterable[Pod]) -> list[Pod]:
        """The largest go first, but a pod goes after those that it requires."""

        def turn(pod: Pod) -> int:
            return pod.affinity.pod_affinity.required != () and 1 + (pod.uid not in self.followers)

        return sorted(self.largest_first(pods), key=turn)

    def decision(self, pod: Pod, reason: str, group: str, among: NodeSet) -> Decision:
        """Makes the decision that moves the pod.

        With steering it names the reserved node, and otherwise the acceptable ones of `among`.
        """
        layout, ceilings = self.layout, self._ceilings or None
        if self.is_steered(pod):
            targets: tuple[str, ...] | None = (layout.node_of(pod) or "",)
        else:
            useful = among & self._accepted[pod.uid]
            # The list is long, so it is sent only where it keeps the pod off some node.
            may_be_spot = pod.landing == "Unlisted" and not self._allow_spot
            at_risk = may_be_spot or layout.allowed(pod) - useful
            targets = self._names_in(useful) if at_risk else None
        return evict(pod, reason, target_nodes=targets, max_utilization=ceilings, group=group)

    def _acceptable(self, pod: Pod) -> NodeSet:
        if not self.gangs.can_spare(pod):
            return self.layout.nodes.none
        return self._wishes.acceptable(pod, self._leaves)

    def _leaves(self, pod: Pod) -> bool:
        return self.can_go(pod) and self.layout.is_closed(pod.node)

    def _with_room_for(self, pods: Sequence[Pod], among: NodeSet) -> NodeSet:
        wanted = total(pods)
        for pod in pods:
            among &= self.layout.suitable(pod)
        rooms = ((name, self.room_on(name)) for name in among)
        roomy = (name for name, room in rooms if all(room[r] >= n for r, n in wanted.items()))
        return self.layout.nodes.named(roomy)

    @cached_property
    def _largest(self) -> dict[str, int]:
        largest: dict[str, int] = {}
        for node in self.request.nodes:
            for name, amount in node.allocatable.items():
                largest[name] = max(largest.get(name, 1), amount)
        return largest


def total(pods: Sequence[Pod]) -> Counter[str]:
    """Sums the pods' requests. The key `pods` has their number."""
    amounts = Counter(pods=len(pods))
    for pod in pods:
        for name, amount in pod.requests.items():
            amounts[name] += amount
    return amounts


def check_age(key: str, text: str) -> None:
    try:
        seconds = parse_duration(text)
    except ValueError as error:
        raise ArgumentError(key, str(error)) from None
    if seconds < 0:
        raise ArgumentError(key, "cannot be negative")
