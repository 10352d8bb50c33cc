"""A node's pool, zone, type and capacity type, read from the labels that clouds commonly use."""

from collections.abc import Iterable
from typing import NamedTuple

from host.strategies.pods import is_spot
from webhook_sdk import Node

_POOL = (
    "karpenter.sh/nodepool", "eks.amazonaws.com/nodegroup", "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool", "kubernetes.azure.com/agentpool", "agentpool",
    "kops.k8s.io/instancegroup", "doks.digitalocean.com/node-pool",
)  # fmt: skip
_ZONE = "topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"
_TYPE = "node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type"
_CAPACITY = "karpenter.sh/capacity-type", "eks.amazonaws.com/capacityType"

HEADINGS = "Pool", "Zone", "Type", "Capacity"


class NodeFacts(NamedTuple):
    """A field is empty if no label gives it."""

    pool: str
    zone: str
    type: str
    capacity: str

    @classmethod
    def of(cls, node: Node) -> "NodeFacts":
        def label(keys: Iterable[str]) -> str:
            return next(filter(None, map(node.labels.get, keys)), "")

        capacity = "spot" if is_spot(node) else label(_CAPACITY).lower().replace("_", "-")
        return cls(label(_POOL), label(_ZONE), label(_TYPE), capacity)
