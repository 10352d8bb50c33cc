"""A cluster at one moment."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from host.cluster.granted import Granted, Objects
from host.cluster.grants import Grant
from host.cluster.images import Images
from host.cluster.objects import (
    DisruptionBudget,
    Job,
    Kind,
    PersistentVolume,
    ResourceQuota,
    ServiceSpec,
    StrategyResource,
    TeamStrategy,
    resource_name,
)
from host.cluster.pause import Pause
from host.cluster.pod_table import PodTable
from host.cluster.records import (
    ClaimRecord,
    ControllerRecord,
    Key,
    NamespaceRecord,
    PodRecord,
    classified,
)
from webhook_sdk import LabelSelector, Node, Pod, Taint
from webhook_sdk._scheduling.census import Census
from webhook_sdk._scheduling.classes import Classifier
from webhook_sdk.shapes import Labels
from webhook_sdk.views import Resources

FORBIDDEN = "the host is not allowed to list"
ABSENT = "the snapshot has no"


class Unread(NamedTuple):
    """Why a kind was not read: as words to stand before its name, and in full."""

    cause: str
    detail: str

    @classmethod
    def because(cls, cause: str, kind: Kind) -> "Unread":
        return cls(cause, f"{cause} {resource_name(kind)}")


@dataclass(frozen=True)
class Snapshot:
    """Nodes and pods are sorted by name, so that the order in which they were read never matters.

    A node here has all of its annotations, and `table` has its `requested`.
    """

    nodes: tuple[Node, ...]
    table: PodTable
    namespaces: Mapping[str, NamespaceRecord]
    namespace_labels: Mapping[str, Labels]
    images: Images
    closings: Mapping[str, tuple[Taint, ...]]
    terminating_namespaces: frozenset[str]
    claims: Mapping[Key, ClaimRecord]
    volumes: Mapping[str, PersistentVolume]
    # By node, each driver's limit on attached volumes.
    csi_drivers: Mapping[str, Mapping[str, int | None]]
    # The keys are the kind, and then the namespace and name.
    controllers: Mapping[str, Mapping[Key, ControllerRecord]]
    jobs: Mapping[Key, Job]
    # The keys are namespaces.
    quotas: Mapping[str, list[ResourceQuota]]
    # By namespace, the selectors that test `pod-template-hash`, each with its object's label.
    revision_selectors: Mapping[str, list[tuple[str, LabelSelector]]]
    # The minor versions of Kubernetes that the control plane may have.
    minor_versions: range
    # What a snapshot file records as its time.
    taken_at: datetime | None
    ledgers: Mapping[Key, tuple[str, Pause | None]]
    priority_classes: Mapping[str, int]
    disruption_budgets: tuple[DisruptionBudget, ...]
    node_usage: Mapping[str, Resources]
    pod_usage: Mapping[Key, Resources]
    strategy_resources: Mapping[str, StrategyResource]
    team_strategies: tuple[TeamStrategy, ...]
    services: Mapping[Key, ServiceSpec]
    # Why a kind that a cycle can do without was not read.
    unread: Mapping[Kind, Unread]
    # The objects that cannot be read, and what was done about each.
    warnings: tuple[str, ...]
    # The nodes whose free room is unknown for that reason, each with the object at fault.
    uncertain_nodes: Mapping[str, str]
    # What a file or a case holds for the grants that it was read with.
    granted: Mapping[Grant, Granted] = field(default_factory=dict)

    @property
    def pods(self) -> Collection[PodRecord]:
        return self.table.by_uid.values()

    @cached_property
    def census(self) -> Census:
        return Census(self.table.by_class, self.namespace_labels)

    def with_pods(self, changed: Iterable[PodRecord], gone: Iterable[Pod] = ()) -> "Snapshot":
        """Returns a snapshot with these pods changed or gone.

        A changed pod takes the place of any that has its name.
        """
        classifier = Classifier()
        changes: dict[Key, PodRecord | None] = {(pod.namespace, pod.name): None for pod in gone}
        changes |= {(r.view.namespace, r.view.name): classified(r, classifier) for r in changed}
        return replace(self, table=self.table.updated(changes))

    @cached_property
    def ready_nodes(self) -> frozenset[str]:
        return frozenset(node.name for node in self.nodes if node.ready)

    def objects_of(self, grant: Grant) -> Objects:
        """Returns the objects that a file holds for the grant. Raises StrategyError."""
        unread = Granted(grant, f"the {grant.resource_name} were not read")
        return self.granted.get(grant, unread).objects()

    def why_missing(self, kind: Kind) -> str:
        """Says why an object of this kind is not in the snapshot."""
        if unread := self.unread.get(kind):
            return f"{unread.cause} {resource_name(kind)}"
        return "it is not among the objects that were read"
