"""Short ways to write Kubernetes objects. Each gives the plain dict that the API would."""

import re
import uuid
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from host.cluster.quantities import Quantity
from webhook_sdk.durations import parse_duration

NOW = datetime(2026, 6, 1, tzinfo=UTC)

Object = dict[str, Any]

_TAINT = re.compile(
    r"(?P<key>[^=:]+)(=(?P<value>[^:]*))?:(?P<effect>NoSchedule|PreferNoSchedule|NoExecute)"
)


def node(
    name: str,
    *,
    labels: Mapping[str, str] | None = None,
    annotations: Mapping[str, str] | None = None,
    cpu: Quantity = 8,
    memory: Quantity = "32Gi",
    pods: int = 110,
    resources: Mapping[str, Quantity] | None = None,
    taints: Sequence[str] = (),
    ready: bool = True,
    conditions: Mapping[str, bool] | None = None,
    unschedulable: bool = False,
) -> Object:
    """Taints are written as for kubectl: `key=value:NoSchedule`."""
    size = {"cpu": str(cpu), "memory": str(memory), "pods": str(pods)}
    size |= {resource: str(amount) for resource, amount in (resources or {}).items()}
    states = [
        _ready(ready),
        *({"type": t, "status": str(s)} for t, s in (conditions or {}).items()),
    ]
    labels = {"kubernetes.io/hostname": name, **(labels or {})}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels, "annotations": dict(annotations or {})},
        "spec": {"taints": [_taint(text) for text in taints], "unschedulable": unschedulable},
        "status": {"capacity": size, "allocatable": dict(size), "conditions": states},
    }


def pod(
    name: str,
    node: str | None = None,
    *,
    namespace: str = "default",
    labels: Mapping[str, str] | None = None,
    annotations: Mapping[str, str] | None = None,
    cpu: Quantity | None = None,
    memory: Quantity | None = None,
    image: str = "app:1",
    owner: str = "ReplicaSet",
    age: str = "1h",
    phase: str = "Running",
    ready: bool | None = None,
    restarts: int = 0,
    priority: int | None = None,
    image_id: str = "",
    last_reason: str = "",
    restart_policy: str | None = None,
    spec: Mapping[str, Any] | None = None,
    status: Mapping[str, Any] | None = None,
    now: datetime = NOW,
) -> Object:
    """Builds a pod.

    `owner` is `Kind/name`, or empty for none. With a kind alone, `web-1` belongs to `web`.

    With no node it is Pending, and the scheduler has found no place for it. `spec` and `status` are
    laid over the result, for all that has no short form.
    """
    created = f"{(now - timedelta(seconds=parse_duration(age))).astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    requests = {
        key: str(value) for key, value in (("cpu", cpu), ("memory", memory)) if value is not None
    }
    ready = phase == "Running" if ready is None else ready
    states: dict[str, Object] = {
        "Running": {"running": {}},
        "Succeeded": {"terminated": {"exitCode": 0, "reason": "Completed"}},
        "Failed": {"terminated": {"exitCode": 1, "reason": "Error"}},
    }
    state = states.get(phase, {"waiting": {"reason": "ContainerCreating"}})
    container: Object = {"name": "app", "restartCount": restarts, "state": state}
    if image_id:
        container["imageID"] = image_id
    if last_reason:
        container["lastState"] = {"terminated": {"exitCode": 1, "reason": last_reason}}
    usual: Object = {
        "phase": phase,
        "startTime": created,
        "conditions": [{**_ready(ready), "lastTransitionTime": created}],
        "containerStatuses": [container],
    }
    if node is None:
        waiting = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
        usual = {"phase": "Pending", "conditions": [{**waiting, "lastTransitionTime": created}]}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": name,
            "namespace": namespace,
            "uid": _uid("Pod", namespace, name),
            "creationTimestamp": created,
            "labels": dict(labels or {}),
            "annotations": dict(annotations or {}),
            "ownerReferences": [_owner(owner, namespace, name)] if owner else [],
        },
        "spec": {
            "nodeName": node or "",
            "containers": [{"name": "app", "image": image, "resources": {"requests": requests}}],
            **({} if priority is None else {"priority": priority}),
            **({} if restart_policy is None else {"restartPolicy": restart_policy}),
            **(spec or {}),
        },
        "status": {**usual, **(status or {})},
    }


def disruption_budget(
    name: str, *, selector: Mapping[str, str], allowed: int = 0, namespace: str = "default"
) -> Object:
    """A PodDisruptionBudget that allows so many more disruptions of the pods with these labels."""
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"selector": {"matchLabels": dict(selector)}, "maxUnavailable": allowed},
        "status": {"disruptionsAllowed": allowed},
    }


def _ready(ready: bool) -> Object:
    return {"type": "Ready", "status": str(ready)}


def _taint(text: str) -> Object:
    match = _TAINT.fullmatch(text)
    if match is None:
        raise ValueError(f"write a taint as key=value:NoSchedule or key:NoExecute, not {text!r}")
    return match.groupdict(default="")


def _owner(owner: str, namespace: str, pod_name: str) -> Object:
    kind, _, name = owner.partition("/")
    name = name or pod_name.rpartition("-")[0] or pod_name
    version = "batch/v1" if kind == "Job" else "apps/v1"
    uid = _uid(kind, namespace, name)
    return {"apiVersion": version, "kind": kind, "name": name, "uid": uid, "controller": True}


def _uid(*parts: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, "/".join(parts)))
