"""A real API server and kube-scheduler, with no controller or kubelet to change anything."""
# The inherited methods are test support, which is untyped.
# mypy: allow-untyped-calls

import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from benchmarks.placement.clusters import RandomCluster, bound_volume
from benchmarks.placement.templates import HOSTNAME, NAMESPACES, OVERHEAD, RUNTIME_CLASS, Object
from tests.support.api import collection
from tests.support.control_plane import ControlPlane

T = TypeVar("T")

_FLAGS = {
    "kube-apiserver": [
        # No controller is there to take this plugin's finalizers off again.
        "--disable-admission-plugins=StorageObjectInUseProtection",
        "--delete-collection-workers=4",
    ],
    # At this level it logs each verdict, and how many nodes passed its filters.
    "kube-scheduler": ["--v=2"],
}
_BOUND = re.compile(r'bound pod to node" pod="[^/]+/([^"]+)" node="([^"]+)".* feasibleNodes=(\d+)')
_UNFIT = re.compile(r'no fit; waiting" pod="[^/]+/([^"]+)"')
_PATIENCE_SECONDS = 120


class Placed(NamedTuple):
    node: str | None
    feasible: int


def scoring_config(strategy: str) -> Object:
    """The default profile, but for how it scores resources."""
    fit = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": strategy}}}
    return {"profiles": [{"schedulerName": "default-scheduler", "pluginConfig": [fit]}]}


class Scheduler(ControlPlane):
    def __init__(self, folder: Path, scoring: str) -> None:
        super().__init__(folder, controllers=False, scheduler_config=scoring_config(scoring))
        self._uids: dict[str, str] = {}
        self._verdicts: dict[str, Placed] = {}
        self._filled: set[str] = set()
        self._unread = ""

    def __enter__(self) -> Self:
        super().__enter__()
        with self._stack:
            for name, team in NAMESPACES.items():
                metadata = {"name": name, "labels": {"team": team}}
                self.api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
            runtime = {"metadata": {"name": RUNTIME_CLASS}, "overhead": {"podFixed": OVERHEAD}}
            path = "/apis/node.k8s.io/v1/runtimeclasses"
            self.api.call("POST", path, {**runtime, "handler": RUNTIME_CLASS})
            self._start_controllers()
            self._log = self._stack.enter_context((self.folder / "kube-scheduler.log").open())
            # Lasting threads keep their connections.
            self._pool = self._stack.enter_context(ThreadPoolExecutor(6))
            self._stack = self._stack.pop_all()
        return self

    def _start(self, program: str, *flags: str) -> Any:
        if program == "kube-controller-manager":
            return None
        return super()._start(program, *flags, *_FLAGS.get(program, ()))

    def load(self, cluster: RandomCluster) -> None:
        """Replaces the previous cluster, and returns once the scheduler knows the new one."""
        at_once = {"gracePeriodSeconds": 0}
        list(self._pool.map(lambda path: self.api.call("DELETE", path, at_once), self._filled))
        self._filled.clear()
        *nodes, last = cluster.nodes
        made = self._add(*cluster.controllers, *cluster.storage, *nodes)
        self._uids = {
            item["metadata"]["name"]: item["metadata"]["uid"]
            for item in made
            if item["apiVersion"] == "apps/v1"
        }
        self._catch_up(last)
        self._add(*map(self._owned, cluster.pods))
        for pod in cluster.terminating:
            self.delete(pod, linger=True)

    def delete(self, pod: Object, *, linger: bool) -> None:
        """With no kubelet, a pod that lingers stays terminating."""
        self.api.call("DELETE", _path(pod), {"gracePeriodSeconds": 600 if linger else 0})

    def replace(self, pod: Object) -> Placed:
        """Creates the pod again, unbound. One that fits nowhere is taken away."""
        name = f"{pod['metadata']['name']}-again"
        spec = {key: value for key, value in pod["spec"].items() if key != "nodeName"}
        new = self._owned({**pod, "metadata": {**pod["metadata"], "name": name}, "spec": spec})
        self.api.create(new)
        placed = _await(lambda: self._logged(name), f"a verdict on {name}")
        if placed.node is None:
            # Once it has written the status, the scheduler is done with the pod.
            _await(lambda: self.api.get(_path(new))["status"].get("conditions"), "its status")
            self.delete(new, linger=False)
        return placed

    def _add(self, *items: Object) -> list[Object]:
        self._filled.update(map(collection, items))
        return list(self._pool.map(self.api.create, items))

    def _owned(self, pod: Object) -> Object:
        [owner] = pod["metadata"]["ownerReferences"]
        owner = {**owner, "uid": self._uids.get(owner["name"], owner["name"])}
        return {**pod, "metadata": {**pod["metadata"], "ownerReferences": [owner]}}

    def _catch_up(self, last_node: Object) -> None:
        """Watches keep their order, so binding a pod that needs the last node, volume and claim
        shows that the scheduler has seen all the others."""
        name = last_node["metadata"]["name"]
        self._add(*bound_volume(name, "default"), last_node)
        spec = {
            "containers": [{"name": "app", "image": "absent:1"}],
            "nodeSelector": {HOSTNAME: name},
            "tolerations": [{"operator": "Exists"}],
            "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}],
        }
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}
        self.api.create(pod)
        _await(lambda: (p := self._logged(name)) and p.node, f"the scheduler to see {name}")
        self.delete(pod, linger=False)

    def _logged(self, name: str) -> Placed | None:
        lines, _, self._unread = (self._unread + self._log.read()).rpartition("\n")
        self._verdicts |= dict.fromkeys(_UNFIT.findall(lines), Placed(None, 0))
        self._verdicts |= {pod: Placed(on, int(count)) for pod, on, count in _BOUND.findall(lines)}
        return self._verdicts.pop(name, None)


def _path(item: Object) -> str:
    return f"{collection(item)}/{item['metadata']['name']}"


def _await(result: Callable[[], T | None], what: str) -> T:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        time.sleep(0.005)
        if (found := result()) is not None:
            return found
    raise TimeoutError(f"gave up waiting for {what}")
