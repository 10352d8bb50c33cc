"""The model of the cluster that is kept between runs. Each snapshot is made from the one before.

Pods are many, so only those that have changed are looked at, and those that depend on other
objects. Nothing is changed in place, so an older snapshot stays as it was.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from msgspec import structs

from host.cluster import objects
from host.cluster.completing import Completer, depends_on_others
from host.cluster.images import Images
from host.cluster.objects import Kind
from host.cluster.pod_table import PodTable
from host.cluster.records import Key, PodRecord
from host.cluster.snapshot import Snapshot, Unread
from host.cluster.unreadable import Records, set_aside_unreadable
from host.cluster.versions import minor_versions
from webhook_sdk import LabelSelector


class ClusterModel:
    def __init__(self) -> None:
        self._table, self._images = PodTable(), Images({})
        # The pods that depend on other objects, as they were read.
        self._dependents: dict[Key, PodRecord] = {}
        # By namespace, the unreadable object on whose account its pods are protected.
        self._faults: dict[str, str] = {}

    def update(
        self, items: Records, changed_pods: set[Key] | None, unread: Mapping[Kind, Unread]
    ) -> Snapshot:
        """Returns the next snapshot. With `changed_pods` None, it starts afresh.

        `items` must be copies, since they may be changed.
        """
        pods: dict[Key, PodRecord] = items[objects.Pod]
        if changed_pods is None:
            self._table, self._dependents = PodTable(), {}
        changes = {key: pods.get(key) for key in (pods if changed_pods is None else changed_pods)}
        for key, record in changes.items():
            if record and depends_on_others(record):
                self._dependents[key] = record
            else:
                self._dependents.pop(key, None)
        pending = items[objects.Pod] = self._dependents.copy()
        warnings, faults = set_aside_unreadable(items)
        if namespaces := faults.keys() | self._faults.keys():
            for key in (key for key in pods if key[0] in namespaces):
                record = pending.get(key, pods[key])
                cause = record.unreadable or faults.get(key[0], "")
                pending[key] = structs.replace(record, unreadable=cause)
        snapshot = self._without_pods(items, unread, warnings)
        completer, before = Completer(snapshot, items), self._table.by_key
        changes |= {key: completer.completed(r, before.get(key)) for key, r in pending.items()}
        self._table, self._faults = self._table.updated(changes), faults
        return replace(snapshot, table=self._table)

    def _without_pods(
        self, items: Records, unread: Mapping[Kind, Unread], warnings: tuple[str, ...]
    ) -> Snapshot:
        nodes, namespaces = _sorted(items[objects.Node]), _by_name(items[objects.Namespace])
        quotas = defaultdict(list)
        for quota in _sorted(items[objects.ResourceQuota]):
            quotas[quota.metadata.namespace].append(quota)
        server = next(iter(_by_name(items[objects.ServerVersion])), "")
        if (images := Images({node.view.name: node.images for node in nodes})) != self._images:
            self._images = images
        return Snapshot(
            nodes=tuple(node.view for node in nodes),
            images=self._images,
            closings={node.view.name: node.closings for node in nodes if node.closings},
            table=PodTable(),
            namespaces=namespaces,
            namespace_labels={name: record.labels for name, record in namespaces.items()},
            terminating_namespaces=frozenset(n for n, r in namespaces.items() if r.terminating),
            claims=items[objects.Claim],
            volumes=_by_name(items[objects.PersistentVolume]),
            controllers={kind.KIND: items[kind] for kind in objects.CONTROLLERS},
            csi_drivers=_by_name(items[objects.CsiNode]),
            jobs=items[objects.Job],
            quotas=dict(quotas),
            revision_selectors=_revision_selectors(items),
            minor_versions=minor_versions(server, {node.kubelet_version for node in nodes}),
            taken_at=max(filter(None, items[objects.SnapshotTime].values()), default=None),
            ledgers=items[objects.LedgerMap],
            priority_classes=_by_name(items[objects.PriorityClass]),
            disruption_budgets=_sorted(items[objects.DisruptionBudget]),
            node_usage={k: v for k, v in _by_name(items[objects.NodeMetrics]).items() if v},
            pod_usage={k: v for k, v in items[objects.PodMetrics].items() if v},
            strategy_resources=_by_name(items[objects.StrategyResource]),
            team_strategies=_sorted(items[objects.TeamStrategy]),
            services={key: record.service for key, record in items[objects.Service].items()},
            unread=dict(unread),
            warnings=warnings,
            uncertain_nodes={node.view.name: node.unreadable for node in nodes if node.unreadable},
        )


def _revision_selectors(
    items: Mapping[Kind, Mapping[Key, Any]],
) -> dict[str, list[tuple[str, LabelSelector]]]:
    found = defaultdict[str, list[tuple[str, LabelSelector]]](list)
    for kind in objects.SELECTING:
        testing = ((key, r.revision_selectors) for key, r in items[kind].items())
        for (namespace, name), selectors in sorted(each for each in testing if each[1]):
            found[namespace] += [(f"{kind.KIND} {name}", selector) for selector in selectors]
    return dict(found)


def _sorted(items: Mapping[Key, Any]) -> tuple[Any, ...]:
    return tuple(items[key] for key in sorted(items))


def _by_name(items: Mapping[Key, Any]) -> dict[str, Any]:
    return {key[1]: items[key] for key in sorted(items)}
