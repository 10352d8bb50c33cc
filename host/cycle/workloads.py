"""Which workload a pod belongs to."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from host.cluster.objects import WORKLOADS, Job
from host.cluster.records import ControllerRecord, Key, Known, controller_of
from host.cluster.snapshot import Snapshot
from host.cycle.move import is_available, is_ready, is_stuck
from host.cycle.ports import Present
from webhook_sdk import Owner, Pod

_OWNER_KINDS = {kind.KIND: kind for kind in WORKLOADS}


class Counts(NamedTuple):
    desired: int
    existing: int
    available: int

    @property
    def unavailable(self) -> int:
        return max(self.desired, self.existing) - self.available


class Workloads:
    """A workload is named `namespace/Kind/name`. A Deployment is one across its ReplicaSets."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._names: dict[str, str] = {}
        self._counts: dict[str, Counts] = {}

    def of(self, pod: Pod) -> str:
        if (name := self._names.get(pod.uid)) is None:
            name = self._names[pod.uid] = f"{pod.namespace}/{self._top_owner(pod)}"
        return name

    def pods(self, workload: str) -> list[Pod]:
        """Returns the workload's pods that have not finished."""
        return self._members.get(workload, [])

    def owned_by(self, controller_uid: str) -> list[Pod]:
        """Returns the controller's pods that have not finished."""
        return self._by_controller.get(controller_uid, [])

    def controller(self, workload: str) -> ControllerRecord | None:
        namespace, kind, name = workload.split("/", 2)
        return self._snapshot.controllers.get(kind, {}).get((namespace, name))

    def known_owner(self, pod: Pod) -> Known | None:
        """Returns the topmost owner that was read. A ReplicaSet's annotations can be stale."""
        owner, (_, kind, name) = controller_of(pod.owners), self.of(pod).split("/", 2)
        top = self._known(kind, (pod.namespace, name))
        return top or (self._known(owner.kind, (pod.namespace, owner.name)) if owner else None)

    def desired_at_present(self, pod: Pod, present: Present) -> int:
        """Returns how many replicas the pod's workload wants now. Raises ClusterError."""
        workload = self.of(pod)
        if self.controller(workload) and (owner := self.known_owner(pod)):
            record = present.current(owner).record
            if isinstance(record, ControllerRecord):
                return record.replicas
        return self.desired(workload)

    def _known(self, kind: str, key: Key) -> Known | None:
        snapshot = self._snapshot
        records = snapshot.jobs if kind == Job.KIND else snapshot.controllers.get(kind, {})
        return Known(_OWNER_KINDS[kind], key, records[key]) if key in records else None

    def desired(self, workload: str) -> int:
        controller = self.controller(workload)
        return controller.replicas if controller else self._tallies[0][workload]

    def counts(self, workload: str) -> Counts:
        if workload not in self._counts:
            pods, available = self.pods(workload), self._tallies[1][workload]
            self._counts[workload] = Counts(self.desired(workload), len(pods), available)
        return self._counts[workload]

    def stuck(self, workload: str, since: float) -> int:
        if not self.counts(workload).unavailable:
            return 0
        return sum(is_stuck(pod, self._snapshot.ready_nodes, since) for pod in self.pods(workload))

    def is_available(self, pod: Pod) -> bool:
        return is_available(pod, self._snapshot.ready_nodes)

    def owner_of(self, pod: Pod) -> Owner | None:
        """Returns the pod's topmost owner that the snapshot shows."""
        owner = controller_of(pod.owners) or next(iter(pod.owners), None)
        if owner is None or owner.kind != "ReplicaSet":
            return owner
        known = self._snapshot.controllers["ReplicaSet"].get((pod.namespace, owner.name))
        return (known and known.controlled_by) or owner

    def _top_owner(self, pod: Pod) -> str:
        if (owner := self.owner_of(pod)) is None:
            return f"Pod/{pod.name}"
        sets = self._snapshot.controllers["ReplicaSet"]
        if owner.kind == "ReplicaSet" and (pod.namespace, owner.name) not in sets:
            suffix = f"-{pod.labels.get('pod-template-hash')}"
            if owner.name.endswith(suffix):  # A Deployment names its ReplicaSets in this way.
                return f"Deployment/{owner.name.removesuffix(suffix)}"
        return f"{owner.kind}/{owner.name}"

    @cached_property
    def _members(self) -> dict[str, list[Pod]]:
        members: dict[str, list[Pod]] = defaultdict(list)
        for pods in self._replicas:
            members[self.of(pods[0])] += pods
        return members

    @cached_property
    def _by_controller(self) -> dict[str, list[Pod]]:
        owned: dict[str, list[Pod]] = defaultdict(list)
        for pods in self._replicas:
            if owner := controller_of(pods[0].owners):
                owned[owner.uid] += pods
        return owned

    @cached_property
    def _tallies(self) -> tuple[Counter[str], Counter[str]]:
        """Counts each workload's pods that are not terminating, and those that are available."""
        live, available, snapshot = Counter[str](), Counter[str](), self._snapshot
        for pods in (pods for pods in self._replicas if not pods[0].terminating):
            live[workload := self.of(pods[0])] += len(pods)
            available[workload] += len(pods) * pods[0].ready
        for node in snapshot.table.by_node.keys() - snapshot.ready_nodes:
            available.subtract(self.of(p) for p in snapshot.table.by_node[node] if is_ready(p))
        return live, available

    @cached_property
    def _replicas(self) -> list[Sequence[Pod]]:
        """The pods that have not finished, class by class."""
        return [pods for pods in self._snapshot.table.by_class.values() if pods[0].active]

    @cached_property
    def live_replica_sets(self) -> Counter[str]:
        """Counts the ReplicaSets that want pods, by their Deployment's UID. Two mean a rollout."""
        sets = self._snapshot.controllers["ReplicaSet"].values()
        return Counter(s.controlled_by.uid for s in sets if s.controlled_by and s.replicas)
