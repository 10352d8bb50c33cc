"""The cluster of the protocol check.

It has pods of many shapes, since a field that is null or empty is what strategies trip over, and
every kind of object that a request can hold.
"""

from collections.abc import Iterator
from typing import Any

from host.cluster.builders import disruption_budget, node, pod
from host.harness.objects import Object

PODS_PER_NODE = 25

_ZONE = "topology.kubernetes.io/zone"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_DB = {"labelSelector": {"matchLabels": {"app": "db"}}}
_NEAR_DB = {"topologyKey": "kubernetes.io/hostname", **_DB}
_ZONED = {"matchExpressions": [{"key": _ZONE, "operator": "Exists"}]}
_CHOOSY = {
    "tolerations": [{"key": "maintenance", "operator": "Exists"}],
    "topologySpreadConstraints": [
        {"maxSkew": 1, "topologyKey": _ZONE, "whenUnsatisfiable": "ScheduleAnyway", **_DB}
    ],
    "affinity": {
        "nodeAffinity": {
            _REQUIRED: {"nodeSelectorTerms": [_ZONED]},
            _PREFERRED: [{"weight": 1, "preference": _ZONED}],
        },
        "podAffinity": {_PREFERRED: [{"weight": 1, "podAffinityTerm": _NEAR_DB}]},
    },
}
_SHAPES: dict[str, dict[str, Any]] = {
    "agent": {
        "owner": "DaemonSet/agent",
        "namespace": "kube-system",
        "age": "2400h",
        "spec": {"containers": [{"name": "app", "image": "app:1", "ports": [{"hostPort": 9100}]}]},
    },
    "worker": {"labels": {"scheduling.x-k8s.io/pod-group": "training"}},
    "db": {
        "owner": "StatefulSet/db",
        "labels": {"app": "db"},
        "cpu": 2,
        "spec": {"affinity": {"podAntiAffinity": {_REQUIRED: [_NEAR_DB]}}},
    },
    "job": {"owner": "Job/job", "phase": "Failed", "age": "48h", "restart_policy": "Never"},
    "new": {
        "phase": "Pending",
        "age": "5s",
        "status": {"startTime": None, "conditions": [], "containerStatuses": []},
    },
    "flaky": {
        "restarts": 150,
        "last_reason": "OOMKilled",
        "ready": False,
        "priority": -5,
        "age": "2400h",
    },
    "choosy": {"spec": _CHOOSY},
    "web": {
        "namespace": "shop",
        "labels": {"app": "web"},
        "cpu": "100m",
        "memory": "256Mi",
        "priority": 0,
        "image_id": f"app@sha256:{'0' * 64}",
    },
}


def sample_cluster(size: int) -> Iterator[Object]:
    """The cluster has this many ready nodes, and one more that is not ready."""
    prefixes = [*_SHAPES, *["web"] * (PODS_PER_NODE - len(_SHAPES))]
    yield disruption_budget("db", selector={"app": "db"}, allowed=1)
    yield from (node("unready", ready=False), pod("stranded-0", "unready"), pod("waiting-0"))
    for index in range(size):
        name, labels = f"node-{index}", {_ZONE: f"zone-{index % 3}"}
        taints = ["maintenance=true:NoSchedule"] if index % 4 == 1 else []
        yield node(
            name, labels=labels if index else {}, taints=taints, unschedulable=index % 4 == 2
        )
        yield {
            "apiVersion": "metrics.k8s.io/v1beta1",
            "kind": "NodeMetrics",
            "metadata": {"name": name},
            "usage": {"cpu": str(1 + index % 4 * 2), "memory": "8Gi"},
        }
        for slot, prefix in enumerate(prefixes):
            yield pod(f"{prefix}-{index}x{slot}", name, **_SHAPES[prefix])
