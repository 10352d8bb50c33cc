"""A cluster at one moment."""

from collections.abc import Mapping
from dataclasses import dataclass

from msgspec import Struct

from host.cluster.objects import DisruptionBudget, Kind, StrategyResource, Volume
from webhook_sdk import Node, Pod
from webhook_sdk.shapes import Labels
from webhook_sdk.views import Resources

Key = tuple[str, str]


class PodRecord(Struct, frozen=True, gc=False):
    """What strategies see of a pod, and what only the host sees."""

    view: Pod
    annotations: Labels
    volumes: tuple[Volume, ...]
    has_resource_claims: bool


@dataclass(frozen=True)
class Snapshot:
    """Nodes and pods are sorted by name, so that the order in which they were read never matters.

    A node here has all of its annotations and no `requested`; each offer adjusts both.
    """

    nodes: tuple[Node, ...]
    pods: tuple[PodRecord, ...]
    namespace_labels: Mapping[str, Labels]
    storage_classes: Mapping[Key, str]
    priority_classes: Mapping[str, int]
    disruption_budgets: tuple[DisruptionBudget, ...]
    node_usage: Mapping[str, Resources]
    pod_usage: Mapping[Key, Resources]
    strategy_resources: Mapping[str, StrategyResource]
    # Why a kind that a cycle can do without was not read.
    unread: Mapping[Kind, str]
