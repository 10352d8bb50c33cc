"""Readings of pods and nodes that several strategies share."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cache

from webhook_sdk import Container, Fit, Node, NodeIndex, NodeSet, Pod, StrategyRequest

# The refusals that say that a replacement would land nowhere useful.
PLACEMENT_CODES = ("WouldReturn", "WouldMissTarget", "WouldStayPending")

MIRROR = "kubernetes.io/config.mirror"
HOURS_IN_A_MONTH = 730

_SPOT_LABELS = {
    "karpenter.sh/capacity-type": ("spot",),
    "eks.amazonaws.com/capacityType": ("SPOT",),
    "cloud.google.com/gke-spot": ("true",),
    "cloud.google.com/gke-preemptible": ("true",),
    "cloud.google.com/gke-provisioning": ("spot", "preemptible"),
    "kubernetes.azure.com/scalesetpriority": ("spot",),
    "kubernetes.azure.com/priority": ("spot",),
    "node.kubernetes.io/lifecycle": ("spot",),
    "node-role.kubernetes.io/spot-worker": ("true", ""),
}
_NAMES_SHOWN = 3
_SECOND = timedelta(seconds=1)


def seconds_since(moment: datetime, now: datetime) -> int:
    """Returns whole seconds, rounded down, and negative for a moment in the future."""
    return (now - moment) // _SECOND


def describe_seconds(seconds: int) -> str:
    days, hours, minutes = seconds // 86400, seconds // 3600 % 24, seconds // 60 % 60
    parts = zip((days, hours, minutes, seconds % 60), "dhms", strict=True)
    return "".join([f"{amount}{unit}" for amount, unit in parts if amount][:2]) or "0s"


def first_few(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if names[_NAMES_SHOWN:] else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more


def belongs_to_node(pod: Pod) -> bool:
    """Whether it is a DaemonSet or static pod, which keeps no autoscaler from removing a node."""
    return MIRROR in pod.annotations or any(o.kind in ("DaemonSet", "Node") for o in pod.owners)


def gpus(resources: Mapping[str, int]) -> int:
    """Sums the GPUs of every vendor, such as `nvidia.com/gpu` and `amd.com/gpu`."""
    return sum(amount for name, amount in resources.items() if name.endswith("/gpu"))


def is_spot(node: Node) -> bool:
    return any(node.labels.get(key) in values for key, values in _SPOT_LABELS.items())


def containers(pod: Pod, *, init: bool = False, ephemeral: bool = False) -> list[Container]:
    """The app containers, and on request the others. Sidecars count as init containers."""
    wanted = {"App": True, "Init": init, "Sidecar": init, "Ephemeral": ephemeral}
    return [container for container in pod.containers if wanted.get(container.role)]


def reason_among(pod: Pod, of: Iterable[Container], reasons: Collection[str]) -> str | None:
    """The first reason of the pod or of these containers that is in `reasons`."""
    given = (pod.reason, *(container.reason for container in of))
    return next((reason for reason in given if reason and reason in reasons), None)


def exit_code_among(of: Iterable[Container], codes: Collection[int]) -> int | None:
    return next((c.exit_code for c in of if c.exit_code in codes), None)


def by_node(pods: Iterable[Pod]) -> dict[str, list[Pod]]:
    """Pods keep their order, and nodes come in the order of their first pod."""
    groups = defaultdict(list)
    for pod in pods:
        groups[pod.node].append(pod)
    return dict(groups)


def cost_of(pod: Pod) -> float:
    """Returns the cost that the rankers gave the pod.

    All pods cost the same without a ranker, so that sorting by this keeps their order.
    """
    return pod.cost or 0


def found(count: int, total: int, what: str) -> str:
    """How every built-in's summary begins."""
    return f"found {count:,} of {total:,} {what}"


def fit_within(request: StrategyRequest, nodes: NodeIndex) -> Fit:
    return Fit(nodes, (*request.candidates, *request.other_pods), request.namespace_labels)


def target_names() -> Callable[[NodeSet], tuple[str, ...]]:
    """Returns a function that lists a set's names, and makes each long list only once."""
    return cache(tuple)
