"""Pods and nodes as strategies see them: flat, immutable and ready to use.

Words from a fixed set, such as phases, are plain strings, so that a later host may add to them.
"""

from collections.abc import Mapping
from datetime import UTC, datetime

from msgspec import field

from webhook_sdk.shapes import (
    Affinity,
    Labels,
    NodeSelector,
    Record,
    Taint,
    Toleration,
    TopologySpreadConstraint,
)

Resources = Mapping[str, int]

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Owner(Record, frozen=True, kw_only=True):
    """An owner reference."""

    api_version: str = ""
    """The owner's API group and version."""
    kind: str
    """The owner's kind, such as ReplicaSet."""
    name: str
    """The owner's name."""
    uid: str = ""
    """The owner's UID."""
    controller: bool = False
    """Whether this owner is the one that manages the pod."""


class Condition(Record, frozen=True, kw_only=True):
    """A condition of a pod or node."""

    type: str
    """The condition's type, such as Ready."""
    status: str = ""
    """True, False or Unknown."""
    reason: str = ""
    """A machine-readable cause; may be empty."""
    last_transition_time: datetime | None = None
    """When the status last changed."""


class Workload(Record, frozen=True, kw_only=True):
    """What a pod is a replica of. A Deployment is one workload across its ReplicaSets."""

    kind: str
    """Its kind, such as Deployment."""
    name: str
    """Its name."""
    replicas: int = 0
    """How many pods it should have. Where the host cannot read that, how many it has."""
    unavailable: int = 0
    """How many are unready, terminating or missing, or were evicted earlier in this cycle."""


class Container(Record, frozen=True, kw_only=True):
    """A container and its current state. Its command and environment are never sent."""

    name: str
    """The container's name."""
    role: str = "App"
    """App, Init, Sidecar (an init container that keeps running) or Ephemeral."""
    image: str = ""
    """The image, as the pod's spec names it."""
    requests: Resources = {}
    """Its own requests: CPU in millicores, the rest in whole units."""
    limits: Resources = {}
    """Its own limits, in the same units."""
    restart_count: int = 0
    """How often it has been restarted."""
    state: str = "Unknown"
    """Waiting, Running, Terminated, or Unknown when it has no status."""
    reason: str = ""
    """Why it is waiting or terminated, such as CrashLoopBackOff; otherwise empty."""
    exit_code: int | None = None
    """The exit code while it is terminated; otherwise null."""
    image_id: str = field(default="", name="imageID")
    """The image that it runs, with its digest, as its node reports it. Empty until then."""
    last_reason: str = ""
    """Why its previous run ended, such as OOMKilled. Empty if it has not been restarted."""


class HostPort(Record, frozen=True, kw_only=True):
    """A port of its node that a pod takes."""

    port: int
    """The port's number."""
    protocol: str = "TCP"
    """TCP, UDP or SCTP."""
    address: str = ""
    """The node's address that it is bound to. Empty and 0.0.0.0 mean all."""


class Gang(Record, frozen=True, kw_only=True):
    """Pods that are only of use when enough of them run."""

    name: str
    """Its name within the pod's namespace."""
    min_members: int | None = None
    """How many must run. Null if that is not known, which is safest read as all of them."""


class Pod(Record, frozen=True, kw_only=True):
    """A pod."""

    uid: str
    """The pod's UID, by which a decision names it."""
    namespace: str = "default"
    """The pod's namespace."""
    name: str
    """The pod's name."""
    node: str = ""
    """The name of its node. Empty for a pod that waits for one."""
    labels: Labels = {}
    """Its labels."""
    annotations: Labels = {}
    """Those of its annotations that the registration declares."""
    owners: tuple[Owner, ...] = ()
    """Its owner references."""
    created_at: datetime = EPOCH
    """When it was created."""
    started_at: datetime | None = None
    """When its node took it on; null if that has not happened."""
    phase: str = "Running"
    """Pending, Running, Succeeded, Failed or Unknown."""
    reason: str = ""
    """Its `status.reason`, such as Evicted; often empty."""
    ready: bool = False
    """Whether its Ready condition is True."""
    terminating: bool = False
    """Whether it is being deleted. Never true of a candidate."""
    conditions: tuple[Condition, ...] = ()
    """Its conditions."""
    priority: int | None = None
    """Its priority; null if it has none."""
    priority_class_name: str = ""
    """The name of its PriorityClass; may be empty."""
    qos_class: str = "BestEffort"
    """BestEffort, Burstable or Guaranteed."""
    prefers_no_eviction: bool = False
    """Whether it has the `prefer-no-eviction` annotation, which asks to be chosen last."""
    requests: Resources = {}
    """Effective requests, with init containers, sidecars and overhead: CPU in millicores, the
    rest in whole units. `cpu` and `memory` are always there."""
    containers: tuple[Container, ...] = ()
    """Its containers of every role."""
    scheduler_name: str = "default-scheduler"
    """The scheduler that places it."""
    node_selector: Labels = {}
    """Labels that its node must have."""
    affinity: Affinity = Affinity()
    """Its affinity rules."""
    tolerations: tuple[Toleration, ...] = ()
    """The taints that it accepts."""
    topology_spread_constraints: tuple[TopologySpreadConstraint, ...] = ()
    """Its spread constraints."""
    usage: Resources | None = None
    """Measured `cpu` and `memory` of a candidate, if the registration asks for KubernetesMetrics
    and there is a sample."""
    refusal: str | None = None
    """With `include: [forecasts]`: the code with which evicting this candidate is sure to be
    refused, such as NoNodeFits or PodDisruptionBudget. With the placement check on, NoNodeFits
    does not hold back a Remove. Among `pendingPods`, a protected one always has NotOffered."""
    disruption_budget: str | None = None
    """With `include: [forecasts]`: the key in `budget.disruptionBudgets` that evicting this
    candidate would spend."""
    restart_policy: str = "Always"
    """Always, OnFailure or Never."""
    nominated_node: str | None = None
    """For a pod that waits: the node on which the scheduler is making room for it, if any."""
    workload: Workload | None = None
    """Its workload. Null if it has no owner."""
    cost: float | None = None
    """What evicting this candidate costs, if one of the profile's rankers has said so."""
    gated: bool = False
    """Whether a scheduling gate keeps it from being scheduled."""
    refusal_passes: bool = False
    """Whether its `refusal` comes from a limit that waiting cures, so that it would only delay a
    Gradual group."""
    host_ports: tuple[HostPort, ...] = ()
    """The ports of its node that it takes."""
    volume_nodes: tuple[NodeSelector, ...] = ()
    """Where its volumes can follow it: a node must match every one. One with no terms, as for a
    claim that cannot be bound, matches no node."""
    node_features: tuple[str, ...] = ()
    """The `features` that its node must declare."""
    replacement_requests: Resources | None = None
    """What its replacement would request, if it was resized and so differs from its template."""
    placement_unknown: str | None = None
    """Why the host cannot judge where it fits, as for a pod with resource claims."""
    landing: str | None = None
    """With `include: [forecasts]`, for a strategy that may close nodes. Unsteered: the scheduler
    picks its node, though the request has `steering`. Unlisted: the scheduler picks, and could take
    a node that the request lacks. Otherwise null."""
    gang: Gang | None = None
    """Its gang. Null too if its group lets each pod run alone."""
    eligible_nodes: int | None = None
    """With `include: [eligibleNodes]`, for a candidate or a pod that waits: an index into the
    request's `nodeSets`. Once the pod has left, those nodes pass all the scheduler's filters but
    free resources. Draw no conclusion about its own node. Null if the host cannot tell."""

    @property
    def active(self) -> bool:
        """Whether the pod holds room on its node: it has neither succeeded nor failed."""
        return self.phase != "Succeeded" and self.phase != "Failed"


class Totals(Record, frozen=True, kw_only=True):
    """What some pods add up to. `pods` is their number. With no pods, the maps are empty."""

    requests: Resources = {}
    """Their summed requests."""
    usage: Resources = {}
    """Their measured usage, if the registration asks for KubernetesMetrics."""


class Node(Record, frozen=True, kw_only=True):
    """A node."""

    name: str
    """The node's name."""
    labels: Labels = {}
    """Its labels."""
    annotations: Labels = {}
    """Those of its annotations that the registration declares."""
    created_at: datetime | None = None
    """When it joined the cluster."""
    unschedulable: bool = False
    """Whether it is cordoned."""
    taints: tuple[Taint, ...] = ()
    """Its taints."""
    conditions: tuple[Condition, ...] = ()
    """Its conditions."""
    capacity: Resources = {}
    """All that it has: CPU in millicores, the rest in whole units."""
    allocatable: Resources = {}
    """What pods may use, in the same units."""
    requested: Resources = {}
    """The summed requests of all its active pods, offered or not. `pods` is their number.
    `cpu`, `memory` and `pods` are always there."""
    usage: Resources | None = None
    """Measured `cpu` and `memory`, if the registration asks for KubernetesMetrics and there is a
    sample."""
    load: float | None = None
    """Its sample, from 0 to 1, if the registration has a Prometheus query and there is one."""
    terminating: Totals = Totals()
    """In a StrategyRequest: its pods that are shutting down. They are part of `requested` and
    `usage`."""
    arriving: Totals = Totals()
    """In a StrategyRequest: the replacements of earlier strategies' evictions that are predicted
    to land here. They are no part of `requested` or `usage`."""
    ready: bool = True
    """Whether it is ready. It can be false only with `include: [unreadyNodes]`."""
    closed: bool = False
    """Whether the host has closed it to new pods. The taint that does so is not in `taints`."""
    closable: bool = False
    """In a StrategyRequest: whether a group of the reply may close it."""
    unremoved: bool = False
    """For a strategy that may close nodes: when it was last closed, it stayed empty for all of
    `moves.keepEmptyFor`, and nobody removed it."""
    irremovable: str | None = None
    """For a strategy that may close nodes: why emptying it would not let it be removed, as a clause
    such as "is a control-plane node"."""
    features: tuple[str, ...] = ()
    """The features that its kubelet declares, from Kubernetes 1.36."""
    price: float | None = None
    """What it costs for an hour, if the policy's `prices` know that. Null does not mean free."""
