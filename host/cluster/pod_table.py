"""The pods of a cluster, by name, UID, class and node, and what they request of each node."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import TypeVar

from host.cluster.records import Key, PodRecord
from host.cluster.slimming import FrozenDict
from webhook_sdk import Pod
from webhook_sdk._scheduling.classes import PodClass
from webhook_sdk.views import Resources

G = TypeVar("G")

NO_REQUESTS = FrozenDict({"cpu": 0, "memory": 0, "pods": 0})

_NAME = attrgetter("namespace", "name")
_UID = attrgetter("view.uid")


@dataclass(frozen=True)
class PodTable:
    """An immutable index of the pods.

    Pods are sorted by name and classes by their first pod, so the order of arrival never matters.
    """

    by_key: Mapping[Key, PodRecord] = field(default_factory=dict)
    by_uid: dict[str, PodRecord] = field(default_factory=dict)
    by_class: Mapping[PodClass, Sequence[Pod]] = field(default_factory=dict)
    # Pods that wait for a node are under the empty name.
    by_node: Mapping[str, Sequence[Pod]] = field(default_factory=dict)
    # This sums, by node, the requests of the pods that have not finished.
    requested: Mapping[str, Resources] = field(default_factory=dict)

    def updated(self, changes: Mapping[Key, PodRecord | None]) -> "PodTable":
        """Returns a table with these changes, redoing only what they touch. None removes a pod."""
        known = self.by_key
        changes = {key: record for key, record in changes.items() if known.get(key) != record}
        if not changes:
            return self
        old = [known[key] for key in changes if key in known]
        new = [record for record in changes.values() if record]
        by_key, by_uid = self._renamed(changes)
        by_class = _regrouped(self.by_class, old, new, attrgetter("kind"))
        by_node = _regrouped(self.by_node, old, new, attrgetter("view.node"))
        requested = dict(self.requested)
        for node in {record.view.node for record in (*old, *new)}:
            requested.pop(node, None)
            if node and node in by_node:
                requested[node] = _total(by_node[node])
        in_order = dict(sorted(by_class.items(), key=lambda item: _NAME(item[1][0])))
        return PodTable(by_key, by_uid, in_order, by_node, requested)

    @cached_property
    def firsts(self) -> list[PodRecord]:
        """One pod of each class."""
        return [self.by_uid[pods[0].uid] for pods in self.by_class.values()]

    def in_classes(self, test: Callable[[PodRecord], object]) -> list[PodRecord]:
        """The pods that pass a test which is the same for a whole class."""
        kinds = [record.kind for record in filter(test, self.firsts)]
        return self.records(sorted((p for kind in kinds for p in self.by_class[kind]), key=_NAME))

    def on_nodes(self, names: Iterable[str]) -> list[PodRecord]:
        pods = (pod for name in names for pod in self.by_node.get(name, ()))
        return self.records(sorted(pods, key=_NAME))

    def records(self, pods: Iterable[Pod]) -> list[PodRecord]:
        return [self.by_uid[pod.uid] for pod in pods]

    def _renamed(
        self, changes: Mapping[Key, PodRecord | None]
    ) -> tuple[dict[Key, PodRecord], dict[str, PodRecord]]:
        """Copying a map is many times faster than making it, which only a new pod calls for."""
        by_key, by_uid, in_order = dict(self.by_key), self.by_uid.copy(), True
        for key, record in changes.items():
            if record is None:
                by_uid.pop(by_key.pop(key).view.uid, None)
            else:
                in_order &= key in by_key and by_key[key].view.uid == record.view.uid
                by_key[key] = by_uid[record.view.uid] = record
        if not in_order:
            keys = sorted(by_key)
            records = list(map(by_key.__getitem__, keys))
            by_key = dict(zip(keys, records, strict=True))
            by_uid = dict(zip(map(_UID, records), records, strict=True))
        return by_key, by_uid


def _regrouped(
    groups: Mapping[G, Sequence[Pod]],
    old: Iterable[PodRecord],
    new: Iterable[PodRecord],
    group_of: Callable[[PodRecord], G],
) -> dict[G, Sequence[Pod]]:
    leaving, coming = defaultdict[G, set[str]](set), defaultdict[G, list[Pod]](list)
    for record in old:
        leaving[group_of(record)].add(record.view.uid)
    for record in new:
        coming[group_of(record)].append(record.view)
    result = dict(groups)
    for group in leaving.keys() | coming.keys():
        staying = [pod for pod in result.pop(group, ()) if pod.uid not in leaving[group]]
        if pods := sorted(staying + coming[group], key=_NAME):
            result[group] = pods
    return result


def _total(pods: Iterable[Pod]) -> Resources:
    total = Counter(NO_REQUESTS)
    for pod in pods:
        if pod.active:
            total["pods"] += 1
            for resource, amount in pod.requests.items():
                total[resource] += amount
    return FrozenDict(NO_REQUESTS | dict(sorted(total.items())))
