"""Real controllers' objects, for tests on the control plane."""

from tests.support.processes import wait_until
from webhook_sdk.testing import pod


def workload(kind, name, replicas, **shape):
    template = pod(name, "", labels={"app": name}, **shape)
    spec = {key: value for key, value in template["spec"].items() if key != "nodeName"}
    metadata = {key: template["metadata"][key] for key in ("labels", "annotations")}
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": metadata, "spec": spec},
            **({"podManagementPolicy": "Parallel"} if kind == "StatefulSet" else {}),
        },
    }


def place_replicas(api, name, nodes, **shape):
    """A ReplicaSet that adopts pods which were created already bound, one on each of `nodes`."""
    api.add(
        *(
            pod(f"{name}-{i}", on, labels={"app": name}, owner="", **shape)
            for i, on in enumerate(nodes)
        )
    )
    api.add(workload("ReplicaSet", name, len(nodes), **shape))

    def adopted():
        pods = api.items("/api/v1/pods", labelSelector=f"app={name}")
        return len(pods) == len(nodes) and all(p["metadata"].get("ownerReferences") for p in pods)

    wait_until(adopted, f"{name} to adopt its pods")


def running(api, name, count):
    """Waits until so many pods of a workload run, and returns them."""

    def settled():
        pods = api.items("/api/v1/pods", labelSelector=f"app={name}")
        live = [
            p
            for p in pods
            if p["status"]["phase"] == "Running" and "deletionTimestamp" not in p["metadata"]
        ]
        return len(live) == len(pods) == count and live

    return wait_until(settled, f"{count} running pods of {name}")


def budget(api, app, *, min_available, allowed, name=None, **spec):
    """A budget, once the real controller has worked out that it allows so many disruptions."""
    name = name or app
    spec = {"minAvailable": min_available, "selector": {"matchLabels": {"app": app}}, **spec}
    api.add(
        {
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": {"name": name},
            "spec": spec,
        }
    )

    def settled():
        status = api.get(f"/apis/policy/v1/namespaces/default/poddisruptionbudgets/{name}")[
            "status"
        ]
        return (
            status.get("observedGeneration")
            and status["expectedPods"]
            and status["disruptionsAllowed"] == allowed
        )

    wait_until(settled, f"the status of budget {name}")
