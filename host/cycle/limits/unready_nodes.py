"""`safety.maxUnreadyNodes`: during an outage, what still works is left alone."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from host.cluster.snapshot import Snapshot
from host.cluster.unreadable import UNREADABLE
from host.cycle.limits.limit import nothing_to_undo
from host.cycle.move import Move, Undo, is_available
from host.cycle.ports import Present
from host.cycle.report import Code, Refused
from host.policy.safety import share_of
from host.strategies.pods import belongs_to_node
from webhook_sdk import Node, Pod

# cluster-autoscaler gives a new node as long to start.
JOINING_SECONDS = 15 * 60


class UnreadyCount(NamedTuple):
    unready: int
    nodes: int

    def exceeds(self, most: int | str) -> bool:
        return self.unready > share_of(most, self.nodes)


def count_unready(nodes: Iterable[Node], pods: Iterable[Pod], now: float) -> UnreadyCount:
    """Counts the nodes that are not ready.

    A node that is joining is not counted: it is new, and no workload has run on it yet.
    """
    readable = [n for n in nodes if not any(c.reason == UNREADABLE for c in n.conditions)]
    unready = [node for node in readable if not node.ready]
    since = now - JOINING_SECONDS
    joining = {n.name for n in unready if n.created_at and n.created_at.timestamp() > since}
    if joining:
        started = (pod for pod in pods if pod.node in joining and pod.phase != "Pending")
        joining -= {pod.node for pod in started if not belongs_to_node(pod)}
    return UnreadyCount(len(unready) - len(joining), len(readable) - len(joining))


class UnreadyNodes:
    """A pod that serves nothing, or whose own node is not ready, may still go."""

    def __init__(self, most: int | str, snapshot: Snapshot, clock: Callable[[], float]) -> None:
        self._most, self._snapshot, self._clock = most, snapshot, clock
        self.outage = self._outage_among(snapshot.nodes)

    def refusal(self, move: Move) -> Refused | None:
        return self.outage if is_available(move.pod, self._snapshot.ready_nodes) else None

    lasting_refusal = refusal

    def refusal_at_present(self, move: Move, present: Present) -> Refused | None:
        nodes = present.nodes(self._snapshot.nodes)
        ready = {node.name for node in nodes if node.ready}
        if len(ready) == len(nodes) or not is_available(move.pod, ready):
            return None
        return self._outage_among(nodes)

    def spend(self, move: Move) -> Undo:
        return nothing_to_undo

    def _outage_among(self, nodes: Sequence[Node]) -> Refused | None:
        pods = (record.view for record in self._snapshot.pods)
        if not (count := count_unready(nodes, pods, self._clock())).exceeds(self._most):
            return None
        return Refused(
            Code.CLUSTER_UNHEALTHY,
            f"{count.unready:,} of {count.nodes:,} nodes are not ready, so healthy pods on the "
            f"others stay (safety.maxUnreadyNodes is {self._most})",
        )
