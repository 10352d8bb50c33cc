"""One seeded random cluster: its objects, and the pods to evict from it."""

from dataclasses import dataclass
from random import Random

from benchmarks.placement.templates import (
    DISKS,
    GPU,
    IMAGE_MIB,
    NAMESPACES,
    RACK,
    TIERS,
    ZONE,
    ZONES,
    Object,
    Templates,
)
from webhook_sdk.testing import node

# Beyond this the scheduler looks at only a sample of the nodes.
MOST_NODES = 100
PROBES = 8
_TAINTS = {
    "dedicated=batch:NoSchedule": 0.08,
    "dedicated=infra:NoExecute": 0.05,
    "spot:PreferNoSchedule": 0.15,
    "old:PreferNoSchedule": 0.1,
}


@dataclass(frozen=True)
class RandomCluster:
    """A pod's owner reference lacks its UID, which the API server has yet to choose."""

    nodes: list[Object]
    controllers: list[Object]
    storage: list[Object]
    pods: list[Object]
    terminating: list[Object]
    probes: list[Object]


def generate(seed: int) -> RandomCluster:
    """Pods are bound at random, so many break their own rules, as a descheduler's pods do."""
    random = Random(seed)
    size = min(round(2 * 55 ** random.random()), MOST_NODES)
    # No name recurs, so the scheduler cannot take one cluster's object for another's.
    names = [f"c{seed}-n{i}" for i in range(size)]
    apps = [f"c{seed}-w{i}" for i in range(random.randint(4, 8))]
    templates, alike = Templates(random, names, apps), random.random() < 0.3
    controllers, storage, pods = [], [], []
    for app in apps:
        controller = _controller(random, app, templates.spec(app))
        controllers.append(controller)
        if random.random() < 0.2:
            storage += _storage(random, app, controller["metadata"]["namespace"], templates)
            volume = {"name": "data", "persistentVolumeClaim": {"claimName": app}}
            controller["spec"]["template"]["spec"]["volumes"] = [volume]
        homes = random.sample(names, random.randint(1, size))
        for i in range(random.randint(2, 4 + size // 4)):
            pods.append(_pod(controller, f"{app}-{i}", random.choice(homes)))
    pods = _admitted(pods)
    probes = random.sample(pods, min(PROBES, len(pods)))
    others = [pod for pod in pods if pod not in probes]
    for pod in others:
        if random.random() < 0.04:
            pod["status"] = {"phase": "Succeeded"}
    return RandomCluster(
        nodes=[_node(random, name, alike) for name in names],
        controllers=[c for c in controllers if c["kind"] != "Job"],
        storage=storage,
        pods=pods,
        terminating=[pod for pod in others if "status" not in pod and random.random() < 0.05],
        probes=probes,
    )


def _admitted(pods: list[Object]) -> list[Object]:
    """A kubelet rejects the second user of a host port, and the scheduler counts on that."""
    admitted, taken = [], set[tuple[str, str, int]]()
    for pod in pods:
        spec = pod["spec"]
        wanted = {
            (spec["nodeName"], port["protocol"], port["hostPort"])
            for container in (*spec["containers"], *spec.get("initContainers", ()))
            for port in container.get("ports", ())
        }
        if taken.isdisjoint(wanted):
            taken |= wanted
            admitted.append(pod)
    return admitted


def _node(random: Random, name: str, alike: bool) -> Object:
    """Nodes that are `alike` in size and images give ties and close scores."""
    labels = {"disk": random.choice(DISKS), "generation": str(random.randint(1, 5))}
    if random.random() < 0.93:
        labels[ZONE] = random.choice(ZONES)
    if random.random() < 0.8:
        labels[RACK] = f"r{random.randrange(6)}"
    ready, cordoned = random.random() > 0.03, random.random() < 0.06
    taints = [taint for taint, share in _TAINTS.items() if random.random() < share]
    made = node(
        name,
        labels=labels,
        cpu=8 if alike else random.choice(["2", "4", "7910m", "16"]),
        memory="32Gi" if alike else random.choice(["4Gi", "15Gi", "32Gi", "64G"]),
        pods=random.choice([1, 2, 4, 110, 110, 110, 110, 110]),
        # The node controller, which does not run here, would add this one.
        taints=taints if ready else [*taints, "node.kubernetes.io/not-ready:NoSchedule"],
        ready=ready,
        unschedulable=cordoned,
    )
    extra = {"ephemeral-storage": random.choice(["40Gi", "100Gi"])}
    if random.random() < 0.35:
        extra[GPU] = str(random.choice([1, 2, 4]))
    made["status"]["capacity"] |= extra
    made["status"]["allocatable"] |= extra
    made["status"]["images"] = [
        {"names": [image], "sizeBytes": mib * 2**20}
        for image, mib in IMAGE_MIB.items()
        if not alike and random.random() < 0.4
    ]
    return made


def _controller(random: Random, app: str, spec: Object) -> Object:
    """The scheduler spreads the pods of a ReplicaSet or StatefulSet by default, but not a Job's."""
    kind = random.choice(["ReplicaSet"] * 4 + ["StatefulSet", "Job"])
    labels = {"app": app, "tier": random.choice(TIERS), "version": random.choice(["1", "2"])}
    return {
        "apiVersion": "batch/v1" if kind == "Job" else "apps/v1",
        "kind": kind,
        "metadata": {"name": app, "namespace": random.choice(list(NAMESPACES))},
        "spec": {
            "selector": {"matchLabels": {"app": app}},
            "template": {"metadata": {"labels": labels}, "spec": spec},
        },
    }


def _pod(controller: Object, name: str, node_name: str) -> Object:
    template, metadata = controller["spec"]["template"], controller["metadata"]
    owner = {key: controller[key] for key in ("apiVersion", "kind")}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": name,
            "namespace": metadata["namespace"],
            "labels": template["metadata"]["labels"],
            "ownerReferences": [{**owner, "name": metadata["name"], "controller": True}],
        },
        "spec": {**template["spec"], "nodeName": node_name},
    }


def _storage(random: Random, name: str, namespace: str, templates: Templates) -> list[Object]:
    volume, claim = bound_volume(name, namespace)
    if random.random() < 0.7:
        terms = [templates.node_term() for _ in range(random.randint(1, 2))]
        volume["spec"]["nodeAffinity"] = {"required": {"nodeSelectorTerms": terms}}
    else:
        key = random.choice([ZONE, "failure-domain.beta.kubernetes.io/zone"])
        volume["metadata"]["labels"] = {key: "__".join(random.sample(ZONES, random.randint(1, 2)))}
    return [volume, claim]


def bound_volume(name: str, namespace: str) -> list[Object]:
    """A volume and its claim, as the volume controller leaves them."""
    size, modes = {"storage": "1Gi"}, ["ReadWriteMany"]
    source = {"driver": "disk.example.com", "volumeHandle": name}
    annotations = {"pv.kubernetes.io/bind-completed": "yes"}
    return [
        {
            "apiVersion": "v1",
            "kind": "PersistentVolume",
            "metadata": {"name": name},
            "spec": {"capacity": size, "accessModes": modes, "csi": source},
        },
        {
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "metadata": {"name": name, "namespace": namespace, "annotations": annotations},
            "spec": {"accessModes": modes, "resources": {"requests": size}, "volumeName": name},
        },
    ]
