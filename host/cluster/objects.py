"""API objects, cut down to the fields that the host reads.

This is an allow-list: a field that is not named here is skipped while decoding, so it can reach
neither a webhook nor a snapshot file.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, ClassVar

from msgspec import Meta, Struct, field, json

from host.cluster.annotations import may_hold_manifest
from host.cluster.quantities import Quantity, nano_units
from webhook_sdk import (
    Affinity,
    ArgumentError,
    LabelSelector,
    NodeSelector,
    Owner,
    Taint,
    Toleration,
    TopologySpreadConstraint,
)

DEFAULT_SCHEDULER = "default-scheduler"

Time = Annotated[datetime, Meta(tz=True)]
Int32 = Annotated[int, Meta(ge=-(2**31), le=2**31 - 1)]
Quantities = dict[str, Quantity]


class Part(Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    pass


def _check(key: str, quantities: Mapping[str, Quantity]) -> None:
    for resource, quantity in quantities.items():
        try:
            nano_units(quantity)
        except ValueError as error:
            raise ArgumentError(f"{key}.{resource}", str(error)) from None


class Metadata(Part, frozen=True):
    name: str
    namespace: str = ""
    uid: str = ""
    generation: int = 0
    resource_version: str = ""
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[Owner, ...] = ()
    # The host adds this field to say why a part of the object was dropped. Snapshot files keep it.
    unreadable: str = ""

    def __post_init__(self) -> None:
        if self.annotations:
            for key in [k for k, value in self.annotations.items() if may_hold_manifest(k, value)]:
                del self.annotations[key]


class ApiObject(Part, frozen=True, kw_only=True):
    """A top-level object. The class variables say where the API serves it."""

    KIND: ClassVar[str]
    API_VERSION: ClassVar[str] = "v1"
    PLURAL: ClassVar[str]
    # Whether a cycle can go on when the cluster does not serve this kind, or forbids it.
    OPTIONAL: ClassVar[bool] = False

    metadata: Metadata


class Condition(Part, frozen=True):
    type: str
    status: str = ""
    reason: str = ""
    last_transition_time: Time | None = None


class Requirements(Part, frozen=True):
    requests: Quantities = {}
    limits: Quantities = {}

    def __post_init__(self) -> None:
        _check("requests", self.requests)
        _check("limits", self.limits)


class Port(Part, frozen=True):
    host_port: int = 0
    host_ip: str = field(default="", name="hostIP")
    protocol: str = "TCP"
    name: str = ""
    container_port: int = 0


class RestartRule(Part, frozen=True):
    action: str = ""


class Container(Part, frozen=True):
    name: str = ""
    image: str = ""
    restart_policy: str = ""
    restart_policy_rules: tuple[RestartRule, ...] = ()
    ports: tuple[Port, ...] = ()
    resources: Requirements = Requirements()


class HostPath(Part, frozen=True):
    path: str = ""


class ClaimReference(Part, frozen=True):
    claim_name: str


class Present(Part, frozen=True):
    """Something of which only the presence matters."""


class Volume(Part, frozen=True):
    name: str = ""
    host_path: HostPath | None = None
    empty_dir: Present | None = None
    persistent_volume_claim: ClaimReference | None = None
    ephemeral: Present | None = None
    aws_elastic_block_store: Present | None = None
    azure_disk: Present | None = None
    cinder: Present | None = None
    fc: Present | None = None
    gce_persistent_disk: Present | None = None
    iscsi: Present | None = None
    vsphere_volume: Present | None = None

    @property
    def is_inline_disk(self) -> bool:
        return bool(
            self.aws_elastic_block_store or self.azure_disk or self.cinder or self.fc
            or self.gce_persistent_disk or self.iscsi or self.vsphere_volume
        )  # fmt: skip


class Named(Part, frozen=True):
    name: str = ""


class SchedulingGroup(Part, frozen=True):
    pod_group_name: str = ""


class WorkloadReference(Part, frozen=True):
    """Kubernetes 1.35 has this in place of a scheduling group."""

    name: str = ""
    pod_group: str = ""


class PodSpec(Part, frozen=True):
    node_name: str = ""
    scheduler_name: str = DEFAULT_SCHEDULER
    restart_policy: str = "Always"
    active_deadline_seconds: int | None = None
    os: Named = Named()
    host_network: bool = False
    host_users: bool = True
    scheduling_group: SchedulingGroup | None = None
    workload_ref: WorkloadReference | None = None
    priority: Int32 | None = None
    priority_class_name: str = ""
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    ephemeral_containers: tuple[Container, ...] = ()
    resources: Requirements = Requirements()
    overhead: Quantities = {}
    volumes: tuple[Volume, ...] = ()
    scheduling_gates: tuple[Named, ...] = ()
    resource_claims: tuple[Present, ...] = ()
    node_selector: dict[str, str] = {}
    affinity: Affinity = Affinity()
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[TopologySpreadConstraint, ...] = ()

    def __post_init__(self) -> None:
        if self.overhead:
            _check("overhead", self.overhead)


class StateDetail(Part, frozen=True):
    reason: str = ""
    exit_code: Int32 = 0


class ContainerState(Part, frozen=True):
    waiting: StateDetail | None = None
    running: Present | None = None
    terminated: StateDetail | None = None


class Requests(Part, frozen=True):
    requests: Quantities = {}


class ContainerStatus(Part, frozen=True):
    name: str = ""
    restart_count: Int32 = 0
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()
    image_id: str = field(default="", name="imageID")
    # They differ from the spec while the container is being resized.
    resources: Requests | None = None
    allocated_resources: Quantities = {}

    def __post_init__(self) -> None:
        if self.resources:
            _check("resources.requests", self.resources.requests)
            _check("allocatedResources", self.allocated_resources)


class PodStatus(Part, frozen=True):
    phase: str = "Pending"
    reason: str = ""
    qos_class: str = ""
    nominated_node_name: str = ""
    pod_ip: str = field(default="", name="podIP")
    start_time: Time | None = None
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    ephemeral_container_statuses: tuple[ContainerStatus, ...] = ()
    # These two are of a pod-level resize.
    resources: Requirements | None = None
    allocated_resources: Quantities = {}
    extended_resource_claim_status: Present | None = None

    def __post_init__(self) -> None:
        if self.allocated_resources:
            _check("allocatedResources", self.allocated_resources)

    @property
    def ready(self) -> bool:
        for condition in self.conditions:
            if condition.type == "Ready":
                return condition.status == "True"
        return False


class Pod(ApiObject, frozen=True):
    KIND, PLURAL = "Pod", "pods"

    spec: PodSpec
    status: PodStatus = PodStatus()

    def __post_init__(self) -> None:
        if not self.metadata.uid:
            raise ArgumentError("metadata.uid", "a pod needs a UID: decisions name it by that")
        if self.metadata.creation_timestamp is None and not self.metadata.unreadable:
            raise ArgumentError("metadata.creationTimestamp", "a pod needs a creation time")


class NodeSpec(Part, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class Image(Part, frozen=True):
    names: tuple[str, ...] | None = None
    size_bytes: int = 0


class NodeInfo(Part, frozen=True):
    kubelet_version: str = ""


class NodeStatus(Part, frozen=True):
    node_info: NodeInfo = NodeInfo()
    declared_features: tuple[str, ...] = ()
    images: tuple[Image, ...] = ()
    capacity: Quantities = {}
    allocatable: Quantities = {}
    conditions: tuple[Condition, ...] = ()

    def __post_init__(self) -> None:
        _check("capacity", self.capacity)
        _check("allocatable", self.allocatable)


class Node(ApiObject, frozen=True):
    KIND, PLURAL = "Node", "nodes"

    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()


class NamespaceStatus(Part, frozen=True):
    phase: str = "Active"


class Namespace(ApiObject, frozen=True):
    KIND, PLURAL = "Namespace", "namespaces"

    status: NamespaceStatus = NamespaceStatus()


class ClaimSpec(Part, frozen=True):
    storage_class_name: str = ""
    volume_name: str = ""
    access_modes: tuple[str, ...] = ()
    resources: Requirements = Requirements()


class Claim(ApiObject, frozen=True):
    KIND, PLURAL, OPTIONAL = "PersistentVolumeClaim", "persistentvolumeclaims", True

    spec: ClaimSpec = ClaimSpec()


class VolumeAffinity(Part, frozen=True):
    required: NodeSelector | None = None


class CsiSource(Part, frozen=True):
    driver: str = ""


# Kubernetes serves these older kinds of volume through a CSI driver.
_MIGRATED = {
    "aws_elastic_block_store": "ebs.csi.aws.com",
    "azure_disk": "disk.csi.azure.com",
    "cinder": "cinder.csi.openstack.org",
    "gce_persistent_disk": "pd.csi.storage.gke.io",
    "vsphere_volume": "csi.vsphere.vmware.com",
}


class ClaimName(Part, frozen=True):
    namespace: str = ""
    name: str = ""


class PersistentVolumeSpec(Part, frozen=True):
    storage_class_name: str = ""
    claim_ref: ClaimName | None = None
    node_affinity: VolumeAffinity = VolumeAffinity()
    access_modes: tuple[str, ...] = ()
    csi: CsiSource | None = None
    aws_elastic_block_store: Present | None = None
    azure_disk: Present | None = None
    cinder: Present | None = None
    gce_persistent_disk: Present | None = None
    vsphere_volume: Present | None = None

    @property
    def driver(self) -> str:
        migrated = (driver for source, driver in _MIGRATED.items() if getattr(self, source))
        return self.csi.driver if self.csi else next(migrated, "")


class PersistentVolume(ApiObject, frozen=True):
    KIND, PLURAL, OPTIONAL = "PersistentVolume", "persistentvolumes", True

    spec: PersistentVolumeSpec = PersistentVolumeSpec()


class TopologyValues(Part, frozen=True):
    key: str
    values: tuple[str, ...] = ()


class TopologyTerm(Part, frozen=True):
    match_label_expressions: tuple[TopologyValues, ...] = ()


class StorageClass(ApiObject, frozen=True):
    KIND, API_VERSION, PLURAL = "StorageClass", "storage.k8s.io/v1", "storageclasses"
    OPTIONAL = True

    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[TopologyTerm, ...] = ()


class DeviceClassSpec(Part, frozen=True):
    extended_resource_name: str = ""


class DeviceClass(ApiObject, frozen=True):
    KIND, API_VERSION, PLURAL, OPTIONAL = "DeviceClass", "resource.k8s.io/v1", "deviceclasses", True

    spec: DeviceClassSpec = DeviceClassSpec()


class GangPolicy(Part, frozen=True):
    min_count: Int32 | None = None


class SchedulingPolicy(Part, frozen=True):
    gang: GangPolicy | None = None


class PodGroupSpec(Part, frozen=True):
    min_member: Int32 | None = None
    scheduling_policy: SchedulingPolicy | None = None


class PodGroup(ApiObject, frozen=True):
    """Several schedulers have a kind of this name."""

    KIND, PLURAL, OPTIONAL = "PodGroup", "podgroups", True

    spec: PodGroupSpec = PodGroupSpec()

    @property
    def min_members(self) -> int | None:
        if (policy := self.spec.scheduling_policy) is None:
            return self.spec.min_member
        return policy.gang.min_count if policy.gang else 1


class BuiltInPodGroup(PodGroup, frozen=True):
    API_VERSION = "scheduling.k8s.io/v1alpha2"


class VolcanoPodGroup(PodGroup, frozen=True):
    API_VERSION = "scheduling.volcano.sh/v1beta1"


class CoschedulingPodGroup(PodGroup, frozen=True):
    API_VERSION = "scheduling.x-k8s.io/v1alpha1"


class KaiPodGroup(PodGroup, frozen=True):
    API_VERSION = "scheduling.run.ai/v2alpha2"


class Count(Part, frozen=True):
    count: Int32 | None = None


class CsiDriver(Part, frozen=True):
    name: str
    allocatable: Count = Count()


class CsiNodeSpec(Part, frozen=True):
    drivers: tuple[CsiDriver, ...] | None = None


class CsiNode(ApiObject, frozen=True):
    KIND, API_VERSION, PLURAL, OPTIONAL = "CSINode", "storage.k8s.io/v1", "csinodes", True

    spec: CsiNodeSpec = CsiNodeSpec()


class TemplateContainer(Part, frozen=True):
    name: str = ""
    resources: Requirements = Requirements()


class TemplateSpec(Part, frozen=True):
    node_name: str = ""
    containers: tuple[TemplateContainer, ...] = ()
    init_containers: tuple[TemplateContainer, ...] = ()
    resources: Requirements = Requirements()


class Template(Part, frozen=True):
    spec: TemplateSpec = TemplateSpec()


class RollingUpdate(Part, frozen=True):
    max_surge: int | str | None = None


class UpdateStrategy(Part, frozen=True):
    type: str = ""
    rolling_update: RollingUpdate = RollingUpdate()

    @property
    def forbids_extra_pods(self) -> str:
        """Names the setting that forbids an extra pod, or returns ""."""
        if self.type == "Recreate":
            return "the strategy Recreate"
        return "maxSurge: 0" if self.rolling_update.max_surge in (0, "0%") else ""

    def extra_pods(self, replicas: int) -> int:
        """How many pods a rollout may add to the replicas. It is 1 where that cannot be read."""
        most = "25%" if self.rolling_update.max_surge is None else self.rolling_update.max_surge
        if isinstance(most, int):
            return most
        percent = most.removesuffix("%")[:9]
        return -(-replicas * int(percent) // 100) if percent.isdecimal() else 1


class ControllerSpec(Part, frozen=True):
    replicas: Int32 = 1
    template: Template = Template()
    strategy: UpdateStrategy = UpdateStrategy()
    min_ready_seconds: Int32 = 0


class ControllerStatus(Part, frozen=True):
    observed_generation: int = 0


class Controller(ApiObject, frozen=True):
    API_VERSION, OPTIONAL = "apps/v1", True

    spec: ControllerSpec = ControllerSpec()
    status: ControllerStatus = ControllerStatus()


class ReplicaSet(Controller, frozen=True):
    KIND, PLURAL = "ReplicaSet", "replicasets"


class Deployment(Controller, frozen=True):
    KIND, PLURAL = "Deployment", "deployments"


class StatefulSet(Controller, frozen=True):
    KIND, PLURAL = "StatefulSet", "statefulsets"


class ReplicationController(Controller, frozen=True):
    KIND, API_VERSION, PLURAL = "ReplicationController", "v1", "replicationcontrollers"


class ExitCodes(Part, frozen=True):
    operator: str = "In"
    values: tuple[int, ...] = ()


class ConditionPattern(Part, frozen=True):
    type: str
    status: str = "True"


class FailureRule(Part, frozen=True):
    action: str
    on_exit_codes: ExitCodes | None = None
    on_pod_conditions: tuple[ConditionPattern, ...] = ()


class FailurePolicy(Part, frozen=True):
    rules: tuple[FailureRule, ...] = ()


class JobSpec(Part, frozen=True):
    suspend: bool = False
    completions: Int32 | None = None
    backoff_limit: Int32 | None = None
    backoff_limit_per_index: Int32 | None = None
    pod_failure_policy: FailurePolicy = FailurePolicy()
    template: Template = Template()


class Uncounted(Part, frozen=True):
    failed: tuple[str, ...] = ()


class JobStatus(Part, frozen=True):
    succeeded: Int32 = 0
    failed: Int32 = 0
    uncounted_terminated_pods: Uncounted = Uncounted()
    conditions: tuple[ConditionPattern, ...] = ()


class Job(ApiObject, frozen=True):
    KIND, API_VERSION, PLURAL, OPTIONAL = "Job", "batch/v1", "jobs", True

    spec: JobSpec = JobSpec()
    status: JobStatus = JobStatus()

    @property
    def annotations(self) -> Mapping[str, str]:
        return self.metadata.annotations


class ScopeTest(Part, frozen=True):
    scope_name: str
    operator: str = "Exists"
    values: tuple[str, ...] = ()


class ScopeSelector(Part, frozen=True):
    match_expressions: tuple[ScopeTest, ...] = ()


class QuotaSpec(Part, frozen=True):
    hard: Quantities = {}
    scopes: tuple[str, ...] = ()
    scope_selector: ScopeSelector = ScopeSelector()

    def __post_init__(self) -> None:
        _check("hard", self.hard)


class QuotaStatus(Part, frozen=True):
    hard: Quantities = {}
    used: Quantities = {}

    def __post_init__(self) -> None:
        _check("hard", self.hard)
        _check("used", self.used)


class ResourceQuota(ApiObject, frozen=True):
    KIND, PLURAL, OPTIONAL = "ResourceQuota", "resourcequotas", True

    spec: QuotaSpec = QuotaSpec()
    status: QuotaStatus = QuotaStatus()


class ServicePort(Part, frozen=True):
    port: int = 0
    protocol: str = "TCP"
    target_port: int | str = 0


class ServiceSpec(Part, frozen=True):
    selector: dict[str, str] | None = None
    type: str = "ClusterIP"
    ports: tuple[ServicePort, ...] = ()


class Service(ApiObject, frozen=True):
    KIND, PLURAL, OPTIONAL = "Service", "services", True

    spec: ServiceSpec = ServiceSpec()

    @property
    def selectors(self) -> list[LabelSelector]:
        return [LabelSelector(match_labels=self.spec.selector or {})]


class Peer(Part, frozen=True):
    pod_selector: LabelSelector | None = None


class TrafficRule(Part, frozen=True):
    sources: tuple[Peer, ...] = field(default=(), name="from")
    to: tuple[Peer, ...] = ()


class NetworkPolicySpec(Peer, frozen=True):
    ingress: tuple[TrafficRule, ...] = ()
    egress: tuple[TrafficRule, ...] = ()


class NetworkPolicy(ApiObject, frozen=True):
    KIND, API_VERSION, PLURAL = "NetworkPolicy", "networking.k8s.io/v1", "networkpolicies"
    OPTIONAL = True

    spec: NetworkPolicySpec = NetworkPolicySpec()

    @property
    def selectors(self) -> list[LabelSelector]:
        rules = *self.spec.ingress, *self.spec.egress
        peers = self.spec, *(peer for rule in rules for peer in (*rule.sources, *rule.to))
        return [peer.pod_selector for peer in peers if peer.pod_selector]


class ServerVersion(ApiObject, frozen=True):
    """The host's own kind for a snapshot file. Its name is the version, such as v1.34.3."""

    KIND, API_VERSION, PLURAL = "ServerVersion", "descheduler-host.io/v1", "serverversions"


class SnapshotTime(ApiObject, frozen=True):
    """The host's own kind, whose `creationTimestamp` is when the cluster was read."""

    KIND, API_VERSION, PLURAL = "SnapshotTime", "descheduler-host.io/v1", "snapshottimes"


class UnreadKind(ApiObject, frozen=True):
    """The host's own kind. It names a kind that could not be read, which must not seem empty."""

    KIND, API_VERSION, PLURAL = "UnreadKind", "descheduler-host.io/v1", "unreadkinds"


LEDGER_KEY = "ledger.json"


class LedgerData(Part, frozen=True, rename={"ledger": LEDGER_KEY}):
    ledger: str = ""


class LedgerMap(ApiObject, frozen=True):
    """A ledger's ConfigMap in a snapshot file. These are never listed."""

    KIND, PLURAL = "ConfigMap", "configmaps"

    data: LedgerData = LedgerData()


class PriorityClass(ApiObject, frozen=True):
    KIND, API_VERSION, PLURAL = "PriorityClass", "scheduling.k8s.io/v1", "priorityclasses"

    value: Int32 = 0


class DisruptionBudgetSpec(Part, frozen=True):
    selector: LabelSelector | None = None
    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    unhealthy_pod_eviction_policy: str = "IfHealthyBudget"


class DisruptionBudgetStatus(Part, frozen=True):
    observed_generation: int = 0
    disruptions_allowed: Int32 = 0
    current_healthy: Int32 = 0
    desired_healthy: Int32 = 0
    expected_pods: Int32 = 0
    disrupted_pods: dict[str, str] = {}


class DisruptionBudget(ApiObject, frozen=True):
    KIND, API_VERSION, PLURAL = "PodDisruptionBudget", "policy/v1", "poddisruptionbudgets"

    spec: DisruptionBudgetSpec = DisruptionBudgetSpec()
    status: DisruptionBudgetStatus = DisruptionBudgetStatus()


class Measured(Part, frozen=True):
    usage: Quantities = {}

    def __post_init__(self) -> None:
        _check("usage", self.usage)


class NodeMetrics(ApiObject, frozen=True):
    KIND, API_VERSION, PLURAL = "NodeMetrics", "metrics.k8s.io/v1beta1", "nodes"
    OPTIONAL = True

    usage: Quantities = {}

    def __post_init__(self) -> None:
        _check("usage", self.usage)


class PodMetrics(ApiObject, frozen=True):
    KIND, API_VERSION, PLURAL = "PodMetrics", "metrics.k8s.io/v1beta1", "pods"
    OPTIONAL = True

    containers: tuple[Measured, ...] = ()


class StrategyResource(ApiObject, frozen=True):
    """A DeschedulerStrategy. The spec is checked only at a run, so a bad one spoils no other."""

    KIND, API_VERSION = "DeschedulerStrategy", "descheduler-host.io/v1alpha1"
    PLURAL, OPTIONAL = "deschedulerstrategies", True

    spec: dict[str, Any] = {}


MAX_TEAM_SPEC_BYTES, MAX_TEAM_SPEC_DEPTH = 64 * 2**10, 32


class TeamStatus(Part, frozen=True):
    observed_generation: int = 0
    message: str = ""


class TeamStrategy(ApiObject, frozen=True):
    """A team's strategy. Decoding checks the spec's size, and a run checks the rest."""

    KIND, API_VERSION = "TeamStrategy", "descheduler-host.io/v1alpha1"
    PLURAL, OPTIONAL = "teamstrategies", True

    spec: dict[str, Any] = {}
    status: TeamStatus = TeamStatus()

    def __post_init__(self) -> None:
        if _is_deeper(self.spec, MAX_TEAM_SPEC_DEPTH):
            raise ArgumentError("spec", f"it is nested more than {MAX_TEAM_SPEC_DEPTH} deep")
        if len(json.encode(self.spec)) > MAX_TEAM_SPEC_BYTES:
            raise ArgumentError("spec", f"it is over the limit of {MAX_TEAM_SPEC_BYTES >> 10} KiB")

    @property
    def namespace(self) -> str:
        return self.metadata.namespace or "default"

    @property
    def label(self) -> str:
        return f"{self.namespace}/{self.metadata.name}"


def _is_deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    members = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(member, levels - 1) for member in members)


Kind = type[ApiObject]

CONTROLLERS: tuple[Kind, ...] = (ReplicaSet, Deployment, StatefulSet, ReplicationController)
WORKLOADS: tuple[Kind, ...] = (*CONTROLLERS, Job)
# These kinds direct traffic by the labels of pods.
SELECTING: tuple[Kind, ...] = (Service, NetworkPolicy)
POD_GROUPS: tuple[Kind, ...] = (BuiltInPodGroup, VolcanoPodGroup, CoschedulingPodGroup, KaiPodGroup)
LISTED: tuple[Kind, ...] = (
    Namespace,
    Node,
    PriorityClass,
    Claim,
    PersistentVolume,
    StorageClass,
    CsiNode,
    DeviceClass,
    *POD_GROUPS,
    *WORKLOADS,
    ResourceQuota,
    *SELECTING,
    DisruptionBudget,
    Pod,
    NodeMetrics,
    PodMetrics,
    StrategyResource,
    TeamStrategy,
)
KINDS: tuple[Kind, ...] = (*LISTED, LedgerMap, ServerVersion, SnapshotTime, UnreadKind)
# These kinds may be down for a while, and then only the strategies that need them fail.
ADD_ONS: tuple[Kind, ...] = (NodeMetrics, PodMetrics, StrategyResource, TeamStrategy, *POD_GROUPS)


def resource_name(kind: Kind) -> str:
    """Returns the kind's name as RBAC and kubectl spell it."""
    return f"{kind.PLURAL}.{kind.API_VERSION.rpartition('/')[0]}".removesuffix(".")
