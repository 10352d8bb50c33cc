"""Collects objects as they are read, keeping only the slim form of each."""

import threading
from collections import Counter
from collections.abc import Mapping
from sys import intern
from typing import Any

from msgspec.structs import replace

from host.cluster import objects
from host.cluster.annotations import own_opt_outs
from host.cluster.marks import tests_revision
from host.cluster.model import ClusterModel
from host.cluster.objects import KINDS, ApiObject, Kind
from host.cluster.pause import pause_in
from host.cluster.quantities import amounts, exact_amounts, rounded_up
from host.cluster.records import (
    ClaimRecord,
    ControllerRecord,
    Key,
    NamespaceRecord,
    SelectingRecord,
    controller_of,
)
from host.cluster.slimming import NO_ANNOTATIONS, FrozenDict, Slimmer
from host.cluster.snapshot import Snapshot, Unread
from host.cluster.unreadable import Placeholder
from host.errors import InputError

_MEASURED = {"cpu", "memory"}
# Between two runs that are far apart, short-lived pods must not fill the memory with their names.
_MOST_EXTRA_CHANGES = 1000
_NO_TEMPLATE = objects.TemplateSpec()


class Store:
    """One thread may change it while another takes snapshots."""

    def __init__(self, slimmer: Slimmer | None = None) -> None:
        self._slimmer = slimmer or Slimmer()
        self._items: dict[Kind, dict[Key, Any]] = {kind: {} for kind in KINDS}
        self.unread: dict[Kind, Unread] = {}
        self._model, self._lock = ClusterModel(), threading.Lock()
        # These pods have changed since the last snapshot. None means all of them.
        self._changed_pods: set[Key] | None = None

    def put(self, item: ApiObject) -> bool:
        """Add an object. Returns False if a different one already has its name."""
        value, kind, key = self._slim(item), type(item), key_of(item)
        with self._lock:
            kept = self._items[kind].setdefault(key, value)
            self._note(kind, key)
        return kept is value or bool(kept == value)

    def update(self, item: ApiObject) -> None:
        value, kind, key = self._slim(item), type(item), key_of(item)
        with self._lock:
            self._items[kind][key] = value
            self._note(kind, key)

    def remove(self, item: ApiObject) -> None:
        with self._lock:
            self._items[type(item)].pop(key := key_of(item), None)
            self._note(type(item), key)

    def of_kind(self, kind: Kind) -> Mapping[Key, Any]:
        return self._items[kind]

    def staging(self) -> "Store":
        """Returns an empty store for a list that must be complete before it replaces this one."""
        return Store(self._slimmer)

    def adopt(self, kind: Kind, staging: "Store") -> None:
        with self._lock:
            self._items[kind] = staging._items[kind]
            self._note(kind, None)
        self.unread.pop(kind, None)

    def clear(self, kind: Kind) -> None:
        with self._lock:
            self._items[kind] = {}
            self._note(kind, None)

    def check_uids(self, source: str) -> None:
        """Raises InputError if two pods share a UID, as pods copied by hand often do."""
        seen: dict[str, Key] = {}
        for key, record in self._items[objects.Pod].items():
            if (first := seen.setdefault(record.view.uid, key)) != key:
                pods = f"{'/'.join(first)} and {'/'.join(key)}"
                raise InputError(f"{source}: the pods {pods} have the same UID; each needs its own")

    def snapshot(self) -> Snapshot:
        """Returns the cluster as it is stored now. Only one thread may call this."""
        with self._lock:
            items = {kind: found.copy() for kind, found in self._items.items()}
            changed, self._changed_pods = self._changed_pods, set()
        try:
            return self._model.update(items, changed, self.unread)
        except BaseException:
            self._changed_pods = None  # The model may have taken in only a part of the changes.
            raise

    def _note(self, kind: Kind, key: Key | None) -> None:
        """Records that an object has changed or, with no key, that its whole kind has."""
        if kind is objects.Pod and self._changed_pods is not None:
            if (
                key is None
                or len(self._changed_pods) > len(self._items[kind]) + _MOST_EXTRA_CHANGES
            ):
                self._changed_pods = None
            else:
                self._changed_pods.add(key)

    def _slim(self, item: ApiObject) -> Any:
        match item:
            case objects.Pod():
                return self._slimmer.pod(item)
            case objects.Node():
                return self._slimmer.node(item)
            case objects.TeamStrategy():  # an unreadable one says so in its own status
                return item
            case _ if item.metadata.unreadable:
                return Placeholder(item.metadata.unreadable)
        return _slim_other(item)


def _slim_other(item: ApiObject) -> Any:
    metadata, deleted = item.metadata, item.metadata.deletion_timestamp is not None
    opt_outs = own_opt_outs(metadata.annotations) or NO_ANNOTATIONS
    match item:
        case objects.Namespace():
            terminating = deleted or item.status.phase == "Terminating"
            return NamespaceRecord(FrozenDict(metadata.labels), terminating, opt_outs)
        case objects.Claim():
            spec, size = item.spec, item.spec.resources.requests.get("storage", 0)
            of_pod = any(o.kind == "Pod" for o in metadata.owner_references)
            return ClaimRecord(
                spec.storage_class_name, spec.volume_name, deleted, spec.access_modes, size, of_pod
            )
        case objects.Service() | objects.NetworkPolicy():
            service = item.spec if isinstance(item, objects.Service) else None
            return SelectingRecord(tuple(filter(tests_revision, item.selectors)), service)
        case objects.CsiNode():
            return {driver.name: driver.allocatable.count for driver in item.spec.drivers or ()}
        case objects.Controller():
            return ControllerRecord(
                uid=metadata.uid,
                replicas=item.spec.replicas,
                controlled_by=controller_of(metadata.owner_references),
                # Old revisions pile up, and have no pod that needs their template.
                template=item.spec.template.spec if item.spec.replicas else _NO_TEMPLATE,
                deleted=deleted,
                forbids_extra_pods=item.spec.strategy.forbids_extra_pods,
                max_surge=item.spec.strategy.extra_pods(item.spec.replicas),
                generation=metadata.generation,
                min_ready_seconds=item.spec.min_ready_seconds,
                unobserved=0 < item.status.observed_generation < metadata.generation,
                annotations=opt_outs,
            )
        case objects.Job():  # Finished Jobs pile up, so most of their metadata is dropped.
            bare = objects.Metadata(
                metadata.name, deletion_timestamp=metadata.deletion_timestamp, annotations=opt_outs
            )
            return replace(item, metadata=bare)
        case objects.NodeMetrics():
            return FrozenDict(amounts(item.usage)) if item.usage.keys() >= _MEASURED else None
        case objects.PodMetrics():
            return _pod_usage(item)
    return _only_value(item)


def _only_value(item: ApiObject) -> Any:
    """Returns the one value that the host needs of a simple kind, or else the whole object."""
    match item:
        case objects.PodGroup():
            return item.min_members
        case objects.DeviceClass():
            return item.spec.extended_resource_name
        case objects.LedgerMap():
            return item.data.ledger, pause_in({"annotations": item.metadata.annotations})
        case objects.SnapshotTime():
            return item.metadata.creation_timestamp
        case objects.PriorityClass():
            return item.value
    return item


def key_of(item: ApiObject) -> Key:
    return intern(item.metadata.namespace), item.metadata.name


def _pod_usage(metrics: objects.PodMetrics) -> FrozenDict[int] | None:
    """Sums the pod's usage, or returns None unless every container was measured."""
    total: Counter[str] = Counter()
    for container in metrics.containers:
        if not container.usage.keys() >= _MEASURED:
            return None
        total.update(exact_amounts(container.usage))
    return FrozenDict(rounded_up(total)) if total else None
