"""From API objects to views. Replicas share the parts that they have in common."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from sys import intern
from typing import Any, NoReturn, TypeVar

from msgspec.json import Encoder

from host.cluster import objects
from host.cluster.annotations import PREFER_NO_EVICTION
from host.cluster.gangs import gang_named_by
from host.cluster.marks import DETACHED, STEERING, TEMPLATE_HASH, Detachment, closing_signature
from host.cluster.quantities import LARGEST, amounts
from host.cluster.records import NodeRecord, PodRecord, Traits, classified, controller_of
from host.cluster.requests import effective_requests, held_requests, qos_class
from webhook_sdk import Condition, Container, HostPort, Node, Pod
from webhook_sdk._scheduling.classes import Classifier
from webhook_sdk.views import EPOCH, Resources

T = TypeVar("T")
S = TypeVar("S")

# Values are remembered in two generations of this size. Forgetting one only costs some sharing.
_GENERATION = 2_000
_RESIZE = "PodResizePending"
_HAS_CLAIMS = "it has resource claims, and which nodes have free devices is not known"
_encode = Encoder().encode
_traits = lru_cache(maxsize=256)(Traits)
_shared_ports = lru_cache(maxsize=1024)(lambda ports: ports)


def _named_ports(containers: tuple[objects.Container, ...]) -> tuple[tuple[str, int], ...]:
    named = [(p.name, p.container_port) for c in containers for p in c.ports if p.name]
    return _shared_ports(tuple(named)) if named else ()


class FrozenDict(dict[str, T]):
    """A shared map. A strategy in this process must not be able to change it for other pods."""

    __slots__ = ()

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("pods and nodes are read-only; change a copy")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class Slimmer:
    def __init__(self) -> None:
        self._shared: dict[tuple[object, bytes], Any] = {}
        self._older: dict[tuple[object, bytes], Any] = {}
        self._classifier = Classifier()

    def node(self, node: objects.Node) -> NodeRecord:
        metadata, status = node.metadata, node.status
        closings = tuple(filter(closing_signature, node.spec.taints))
        view = Node(
            name=intern(metadata.name),
            labels=_frozen(metadata.labels),
            annotations=_frozen(metadata.annotations),
            created_at=metadata.creation_timestamp,
            unschedulable=node.spec.unschedulable,
            taints=tuple(taint for taint in node.spec.taints if taint not in closings),
            conditions=self._share(_conditions, status.conditions),
            capacity=self._share(_amounts, status.capacity),
            allocatable=self._share(_amounts, status.allocatable),
            # As upstream has it, a node that reports no Ready condition at all is ready.
            ready=all(c.status == "True" for c in status.conditions if c.type == "Ready"),
            features=self._share(_same, status.declared_features),
        )
        images, kubelet = (
            tuple(map(self._share_image, status.images)),
            status.node_info.kubelet_version,
        )
        return NodeRecord(view, images, intern(kubelet), closings, metadata.unreadable)

    def pod(self, pod: objects.Pod) -> PodRecord:
        metadata, spec, status, share = pod.metadata, pod.spec, pod.status, self._share
        statuses = (
            *status.container_statuses,
            *status.init_container_statuses,
            *status.ephemeral_container_statuses,
        )
        declared = objects.PodSpec(
            containers=spec.containers,
            init_containers=spec.init_containers,
            ephemeral_containers=spec.ephemeral_containers,
            resources=spec.resources,
            overhead=spec.overhead,
        )
        infeasible = any(c.reason == "Infeasible" and c.type == _RESIZE for c in status.conditions)
        sizes = (status.resources.requests, status.allocated_resources) if status.resources else ()
        requests, held, containers, ports, features = share(
            _from_containers, (declared, statuses, sizes, infeasible)
        )
        if spec.host_network and not spec.host_users:
            features += ("UserNamespacesHostNetworkSupport",)
        has_claims = bool(spec.resource_claims or status.extended_resource_claim_status)
        unreadable = metadata.unreadable
        if LARGEST in requests.values():  # The scheduler's own count overflows here, often to zero.
            unreadable = unreadable or "it requests more than Kubernetes can count"
            requests = FrozenDict({name: n if n < LARGEST else 0 for name, n in requests.items()})
        node_selector, affinity, tolerations, spread, volumes = share(
            _placement,
            (
                spec.node_selector,
                spec.affinity,
                spec.tolerations,
                spec.topology_spread_constraints,
                tuple(filter(_matters, spec.volumes)),
            ),
        )
        labels, owners, detached_by = metadata.labels, metadata.owner_references, ""
        mark = DETACHED in metadata.annotations and Detachment.read(metadata.annotations)
        others = tuple(o for o in owners if o.uid != mark.deployment_uid) if mark else owners
        if mark and TEMPLATE_HASH not in labels and not controller_of(others):
            labels, detached_by = {**labels, TEMPLATE_HASH: mark.template_hash}, mark.signature
            owners = mark.controller, *others
        view = Pod(
            uid=metadata.uid,
            namespace=intern(metadata.namespace or "default"),
            name=metadata.name,
            node=intern(spec.node_name),
            labels=share(_frozen, labels),
            annotations=NO_ANNOTATIONS,
            owners=share(tuple, owners),
            created_at=metadata.creation_timestamp or EPOCH,
            started_at=status.start_time,
            phase=intern(status.phase),
            reason=intern(status.reason),
            ready=status.ready,
            terminating=metadata.deletion_timestamp is not None,
            conditions=share(_conditions, status.conditions),
            priority=spec.priority,
            priority_class_name=intern(spec.priority_class_name),
            qos_class=intern(status.qos_class or qos_class(spec)),
            prefers_no_eviction=PREFER_NO_EVICTION in metadata.annotations,
            requests=requests,
            containers=containers,
            scheduler_name=intern(spec.scheduler_name),
            node_selector=node_selector,
            affinity=affinity,
            tolerations=tolerations,
            topology_spread_constraints=spread,
            restart_policy=intern(spec.restart_policy),
            nominated_node=None if spec.node_name else status.nominated_node_name or None,
            gated=bool(spec.scheduling_gates),
            host_ports=ports,
            node_features=features,
            placement_unknown=_HAS_CLAIMS if has_claims else None,
            gang=gang_named_by(pod),
        )
        annotations = share(_frozen, metadata.annotations)
        # Before Kubernetes 1.33 a pod has no generation, so only its status hints at a resize.
        changed = metadata.generation > 1 or (
            not metadata.generation and any(s.resources for s in statuses)
        )
        record = PodRecord(
            view,
            annotations,
            volumes,
            _traits(
                spec.os.name,
                spec.active_deadline_seconds is not None,
                bool(spec.resources.requests or spec.resources.limits),
                any(volume.is_inline_disk for volume in spec.volumes),
                bool(spec.resource_claims),
                changed,
                bool(spec.scheduling_group or spec.workload_ref),
            ),
            held,
            unreadable=unreadable,
            detached_by=detached_by,
            at_our_gate=view.gated and any(g.name == STEERING for g in spec.scheduling_gates),
            own_ip="" if spec.host_network else status.pod_ip,
            named_ports=_named_ports(spec.containers + spec.init_containers),
        )
        return classified(record, self._classifier)

    def _share_image(self, image: objects.Image) -> objects.Image:
        return self._share(_same, image)

    def _share(self, make: Callable[[S], T], source: S) -> T:
        key = make, _encode(source)
        found: T | None = self._shared.get(key)
        if found is None:
            found = self._older[key] if key in self._older else make(source)
            if len(self._shared) >= _GENERATION:
                self._older, self._shared = self._shared, {}
            self._shared[key] = found
        return found


NO_ANNOTATIONS: FrozenDict[str] = FrozenDict()


def _same(value: T) -> T:
    return value


def _frozen(labels: dict[str, str]) -> FrozenDict[str]:
    return FrozenDict({intern(key): value for key, value in sorted(labels.items())})


def _amounts(quantities: objects.Quantities) -> FrozenDict[int]:
    return FrozenDict(amounts(quantities))


def _placement(parts: tuple[Any, ...]) -> tuple[Any, ...]:
    return _frozen(parts[0]), *parts[1:]


def _matters(volume: objects.Volume) -> bool:
    claimed = volume.persistent_volume_claim or volume.ephemeral
    return bool(volume.host_path or volume.empty_dir or claimed)


def _conditions(conditions: tuple[objects.Condition, ...]) -> tuple[Condition, ...]:
    return tuple(
        Condition(
            type=intern(condition.type),
            status=intern(condition.status),
            reason=intern(condition.reason),
            last_transition_time=condition.last_transition_time,
        )
        for condition in conditions
    )


def _from_containers(
    source: tuple[
        objects.PodSpec, tuple[objects.ContainerStatus, ...], tuple[objects.Quantities, ...], bool
    ],
) -> tuple[
    FrozenDict[int], Resources | None, tuple[Container, ...], tuple[HostPort, ...], tuple[str, ...]
]:
    """The pod's requests, what it holds, its containers, its ports and the features it needs."""
    spec, statuses = source[:2]
    lasting = (*spec.containers, *(c for c in spec.init_containers if c.restart_policy))
    ports = tuple(
        HostPort(port=port.host_port, protocol=port.protocol, address=port.host_ip)
        for container in lasting
        for port in container.ports
        if port.host_port
    )
    rules = (r for c in (*spec.containers, *spec.init_containers) for r in c.restart_policy_rules)
    restarts_all = any(rule.action == "RestartAllContainers" for rule in rules)
    features = ("RestartAllContainersOnContainerExits",) if restarts_all else ()
    requests, held = FrozenDict(effective_requests(spec)), held_requests(*source)
    containers = tuple(_containers(spec, statuses))
    return requests, None if held == requests else held, containers, ports, features


def _containers(
    spec: objects.PodSpec, statuses: tuple[objects.ContainerStatus, ...]
) -> Iterator[Container]:
    status_of = {status.name: status for status in statuses}
    roles = [("App", container) for container in spec.containers]
    roles += [
        ("Sidecar" if c.restart_policy == "Always" else "Init", c) for c in spec.init_containers
    ]
    roles += [("Ephemeral", container) for container in spec.ephemeral_containers]
    for role, container in roles:
        status = status_of.get(container.name, objects.ContainerStatus())
        waiting, ended = status.state.waiting, status.state.terminated
        state = "Running" if status.state.running else "Unknown"
        yield Container(
            name=container.name,
            role=role,
            image=container.image,
            requests=_amounts(container.resources.requests),
            limits=_amounts(container.resources.limits),
            restart_count=status.restart_count,
            state="Terminated" if ended else "Waiting" if waiting else state,
            reason=(ended or waiting or objects.StateDetail()).reason,
            exit_code=ended.exit_code if ended else None,
            image_id=status.image_id,
            last_reason=(status.last_state.terminated or objects.StateDetail()).reason,
        )
