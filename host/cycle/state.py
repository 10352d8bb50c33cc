"""The cluster as the next strategy sees it: the snapshot, less the pods evicted so far."""

from collections import Counter
from collections.abc import Container, Iterable, Set
from datetime import datetime
from functools import cached_property

from msgspec.structs import replace

from host.cluster.pod_table import NO_REQUESTS
from host.cluster.records import PodRecord
from host.cluster.slimming import NO_ANNOTATIONS
from host.cluster.snapshot import Snapshot
from host.strategies.pods import by_node
from webhook_sdk import LabelSelector, Node, NodeIndex, Pod, selects
from webhook_sdk.fit import ClassFit


class ClusterState:
    """A state never changes. Each index is built when it is first needed."""

    def __init__(
        self, snapshot: Snapshot, closed: Container[str], gone: Iterable[Pod] = ()
    ) -> None:
        self.snapshot, self.gone = snapshot, tuple(gone)
        self._left = snapshot.with_pods((), self.gone) if self.gone else snapshot
        self._table, self.by_uid = self._left.table, self._left.table.by_uid
        # This covers the whole snapshot, including the pods that are gone.
        self.by_key = snapshot.table.by_key
        self.nodes = {
            node.name: replace(
                node,
                requested=self._table.requested.get(node.name, NO_REQUESTS),
                annotations=NO_ANNOTATIONS,
                closed=node.name in closed,
            )
            for node in snapshot.nodes
        }

    def ready_nodes(self, selector: LabelSelector) -> list[Node]:
        return [node for node in self._ready if selects(selector, node.labels)]

    def on_nodes(self, names: Set[str]) -> dict[str, PodRecord]:
        """Returns a new map of the pods on these nodes. The empty name stands for no node."""
        by_node = self._table.by_node
        if 2 * len(names) < len(by_node):
            return {record.view.uid: record for record in self._table.on_nodes(names)}
        return less(self.by_uid, (pod for name in by_node.keys() - names for pod in by_node[name]))

    @cached_property
    def _ready(self) -> list[Node]:
        return [node for node in self.nodes.values() if node.ready]

    @cached_property
    def node_index(self) -> NodeIndex:
        return NodeIndex(self.nodes.values())

    @cached_property
    def fit(self) -> ClassFit:
        return ClassFit(self.node_index, self._left.census)

    @cached_property
    def terminating(self) -> dict[str, list[Pod]]:
        """Maps each node to the pods that are shutting down and still hold their room."""
        found = self._table.in_classes(lambda first: first.view.terminating and first.view.active)
        return by_node(record.view for record in found)

    @cached_property
    def newest_in(self) -> dict[str, datetime]:
        """When the newest pod of each namespace was created."""
        by_age = sorted((r.view for r in self.snapshot.pods), key=lambda pod: pod.created_at)
        return {pod.namespace: pod.created_at for pod in by_age}

    @cached_property
    def replica_counts(self) -> Counter[tuple[str, bool]]:
        """The number of pods, by owner UID and by whether they are live."""
        counts = Counter[tuple[str, bool]]()
        for pods in self._table.by_class.values():
            for owner in pods[0].owners:
                counts[owner.uid, pods[0].active and not pods[0].terminating] += len(pods)
        return counts


def less(records: dict[str, PodRecord], gone: Iterable[Pod]) -> dict[str, PodRecord]:
    """Returns the records without the gone pods. Copying is far faster than filtering."""
    remaining = records.copy()
    for pod in gone:
        remaining.pop(pod.uid, None)
    return remaining
