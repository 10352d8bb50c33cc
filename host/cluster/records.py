"""The slim form in which each object is kept."""

from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from host.cluster.annotations import DO_NOT_DISRUPT, acted_on
from host.cluster.objects import Image, Job, Kind, ServiceSpec, TemplateSpec, Volume
from host.cluster.quantities import Quantity
from webhook_sdk import LabelSelector, Node, Owner, Pod, Taint
from webhook_sdk._scheduling.classes import Classifier, PodClass
from webhook_sdk.shapes import Labels
from webhook_sdk.views import Resources

Key = tuple[str, str]


class Traits(Struct, frozen=True, gc=False):
    """Facts about a pod that take few values, so that many pods can share one object."""

    os: str
    has_deadline: bool
    has_pod_resources: bool
    has_inline_disk: bool
    has_resource_claims: bool
    # Its spec has changed since it was created, perhaps by a resize.
    may_be_resized: bool
    # Its own spec names its gang.
    has_built_in_group: bool


class PodRecord(Struct, frozen=True, gc=False):
    """What strategies see of a pod, and what only the host sees."""

    view: Pod
    annotations: Labels
    volumes: tuple[Volume, ...]
    traits: Traits
    # What it holds on its node, if an unfinished resize makes that differ from its requests.
    held: Resources | None
    # Why it, or an object that may concern it, cannot be read. Such a pod is never evicted.
    unreadable: str = ""
    # The signature of the host that has detached it. Its view is as if it were still attached.
    detached_by: str = ""
    at_our_gate: bool = False
    # Where a TeamStrategy that it serves is called. A pod with hostNetwork has no IP of its own.
    own_ip: str = ""
    named_ports: tuple[tuple[str, int], ...] = ()
    # The pod's class. After a change to any other field, `classified` renews it.
    kind: PodClass = PodClass(Pod(uid="", name=""), None)


def classified(record: PodRecord, classifier: Classifier) -> PodRecord:
    """The host's classes also tell apart what protections, limits and methods go by."""
    pod, annotations = record.view, acted_on(record.annotations)
    # The verdict on such a pod depends on its own name or age.
    is_unique = not pod.owners or record.detached_by or DO_NOT_DISRUPT in annotations
    marks = record.unreadable, record.detached_by, record.at_our_gate, pod.uid if is_unique else ""
    more = annotations, record.volumes, record.traits, pod.qos_class, pod.gated, marks
    return replace(record, kind=classifier.class_of(pod, record.held, more))


class NodeRecord(Struct, frozen=True, gc=False):
    view: Node
    images: tuple[Image, ...]
    kubelet_version: str
    # The taints with which a host has closed it. They are not in the view.
    closings: tuple[Taint, ...]
    unreadable: str = ""


class ControllerRecord(Struct, frozen=True, gc=False):
    uid: str
    replicas: int
    controlled_by: Owner | None
    template: TemplateSpec
    deleted: bool
    # The setting that lets no pod run beyond its replicas, if any.
    forbids_extra_pods: str
    # How many pods a rollout may add.
    max_surge: int
    generation: int
    min_ready_seconds: int
    # Its controller has yet to act on a change of its spec.
    unobserved: bool
    # Only the opt-out annotations are kept.
    annotations: Labels


class NamespaceRecord(Struct, frozen=True, gc=False):
    labels: Labels
    terminating: bool
    # Only the opt-out annotations are kept.
    annotations: Labels


class SelectingRecord(Struct, frozen=True, gc=False):
    """Stands for a Service or a NetworkPolicy."""

    # Those of its selectors that test `pod-template-hash`.
    revision_selectors: tuple[LabelSelector, ...]
    service: ServiceSpec | None


class ClaimRecord(Struct, frozen=True, gc=False):
    storage_class_name: str = ""
    volume_name: str = ""
    deleted: bool = False
    access_modes: tuple[str, ...] = ()
    size: Quantity = 0
    # The claim belongs to an ephemeral volume, and is deleted with its pod.
    is_ephemeral: bool = False


class Known(NamedTuple):
    """A namespace or a workload, with what it takes to read it again."""

    kind: Kind
    key: Key
    record: NamespaceRecord | ControllerRecord | Job

    def updated(self, found: object) -> "Known":
        """Returns the newer record, or this one if the object is gone or cannot be read."""
        return self._replace(record=found) if isinstance(found, type(self.record)) else self


def controller_of(owners: tuple[Owner, ...]) -> Owner | None:
    for owner in owners:
        if owner.controller:
            return owner
    return None


def is_unschedulable(pod: Pod) -> bool:
    """Whether the scheduler has found no node for it."""
    return not pod.node and any(
        c.type == "PodScheduled" and c.reason == "Unschedulable" for c in pod.conditions
    )


def ready_since(pod: Pod) -> float:
    times = (c.last_transition_time for c in pod.conditions if c.type == "Ready")
    return (next(times, None) or pod.created_at).timestamp()
