"""The cluster of a case file, which the harness tests on and `plan` takes as a snapshot."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any, Literal

from msgspec import field
from msgspec.structs import asdict

from host.cluster import builders
from host.cluster.objects import Time
from host.cluster.quantities import Quantity
from webhook_sdk import Args
from webhook_sdk.conform import ConformError, KeyPath, Problem, suggest
from webhook_sdk.durations import Duration


class CaseNode(Args, frozen=True, kw_only=True):
    """A node. What is left out has the builder's default."""

    name: str
    """Its name, which is also its `kubernetes.io/hostname` label."""
    labels: dict[str, str] | None = None
    """Its other labels."""
    annotations: dict[str, str] | None = None
    """Its annotations."""
    cpu: Quantity | None = None
    """Allocatable CPU; 8 by default."""
    memory: Quantity | None = None
    """Allocatable memory; 32Gi by default."""
    pods: int | None = None
    """Pod slots; 110 by default."""
    resources: dict[str, Quantity] | None = None
    """Other allocatable resources, such as `nvidia.com/gpu`."""
    taints: tuple[str, ...] | None = None
    """Taints, written `key=value:NoSchedule`."""
    ready: bool | None = None
    """Whether it is ready; true by default."""
    conditions: dict[str, bool] | None = None
    """By type, its other conditions."""
    unschedulable: bool | None = None
    """Whether it is cordoned."""


class CasePod(Args, frozen=True, kw_only=True):
    """A pod. What is left out has the builder's default."""

    name: str
    """Its name."""
    node: str | None = None
    """The name of its node. Without one it is Pending, and the scheduler has found no place."""
    namespace: str = "default"
    """Its namespace."""
    labels: dict[str, str] | None = None
    """Its labels."""
    annotations: dict[str, str] | None = None
    """Its annotations."""
    cpu: Quantity | None = None
    """Its CPU request."""
    memory: Quantity | None = None
    """Its memory request."""
    image: str | None = None
    """Its image."""
    owner: str | None = None
    """`Kind/name`, a kind alone, or "" for none. By default `web-1` belongs to ReplicaSet `web`."""
    age: Duration | None = None
    """How long ago it was created; 1h by default."""
    phase: Literal["Pending", "Running", "Succeeded", "Failed", "Unknown"] | None = None
    """Its phase; Running by default."""
    ready: bool | None = None
    """Whether it is ready; by default, when it is Running."""
    restarts: int | None = None
    """Its container's restart count."""
    priority: int | None = None
    """Its priority."""
    image_id: str | None = field(default=None, name="imageID")
    """The image that its container runs, with the digest."""
    last_reason: str | None = None
    """Why its container's previous run ended, such as OOMKilled."""
    restart_policy: Literal["Always", "OnFailure", "Never"] | None = None
    """Its restart policy; Always by default."""
    spec: dict[str, Any] | None = None
    """Keys to lay over its `spec`, in Kubernetes' shape."""
    status: dict[str, Any] | None = None
    """Keys to lay over its `status`, in Kubernetes' shape."""


class CaseCluster(Args, frozen=True, kw_only=True):
    now: Time | None = None
    """The time of the cycle; 2026-06-01T00:00:00Z by default."""
    nodes: tuple[CaseNode, ...] = ()
    """The nodes."""
    pods: tuple[CasePod, ...] = ()
    """The pods."""
    objects: tuple[dict[str, Any], ...] = ()
    """Further Kubernetes objects, such as budgets, namespaces and NodeMetrics."""

    def built(self, now: datetime, earlier_nodes: Iterable[str] = ()) -> Iterator[builders.Object]:
        """Yields its nodes and pods as Kubernetes objects. Raises ConformError."""
        nodes = {*earlier_nodes, *(node.name for node in self.nodes), *node_names(self.objects)}
        for index, node in enumerate(self.nodes):
            yield _built(builders.node, node, ("nodes", index))
        for index, pod in enumerate(self.pods):
            if pod.node is not None and pod.node not in nodes:
                cause = f"{pod.name} is on the unknown node {pod.node}"
                advice = suggest(pod.node, sorted(nodes))
                raise ConformError([Problem(("pods", index), f"{cause}; {advice}")])
            yield _built(builders.pod, pod, ("pods", index), now=now)


def key_of(value: Mapping[str, Any]) -> tuple[str, str, str]:
    """The kind, namespace and name of an object that nothing has checked yet."""
    metadata = value.get("metadata")
    names = metadata if isinstance(metadata, Mapping) else {}
    return str(value.get("kind")), str(names.get("namespace") or "default"), str(names.get("name"))


def node_names(objects: Iterable[Mapping[str, Any]]) -> set[str]:
    return {name for kind, _, name in map(key_of, objects) if kind == "Node"}


def _built(
    build: Callable[..., builders.Object], entry: Args, path: KeyPath, **more: Any
) -> builders.Object:
    try:
        return build(**{k: v for k, v in asdict(entry).items() if v is not None}, **more)
    except (ValueError, OverflowError) as error:
        raise ConformError([Problem(path, str(error))]) from None
