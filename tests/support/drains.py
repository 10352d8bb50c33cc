"""A control plane with workloads to drain, and the ways to drain it."""

import base64
import subprocess
from contextlib import contextmanager

from tests.support import binaries
from tests.support.api import collection
from tests.support.processes import BIN, Process, wait_until
from tests.support.timeline import Timeline, app_of, is_ready
from tests.support.workloads import running
from webhook_sdk.testing import node

GUARD = "guard.descheduler-host.io"


def start_on(api, first, *objects, others=("n2", "n3")):
    """The workloads start on the node `first`, since the others are added only afterwards."""
    api.add(node(first))
    api.add(*objects)
    for item in objects:
        if item["kind"] in ("Deployment", "StatefulSet"):
            running(api, item["metadata"]["name"], item["spec"]["replicas"])
    for item in objects:
        if item["kind"] == "PodDisruptionBudget":
            path = f"{collection(item)}/{item['metadata']['name']}"
            wait_until(lambda p=path: _is_whole(api.get(p)["status"]), "the budget's status")
    api.add(*map(node, others))


def _is_whole(status):
    return status["currentHealthy"] and status["currentHealthy"] >= status["expectedPods"]


def budget(app, **spec):
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": app},
        "spec": {"selector": {"matchLabels": {"app": app}}, **spec},
    }


def pods_on(api, name):
    return sorted(n for n, pod in api.pods().items() if pod["spec"].get("nodeName") == name)


def cordon(api, name, cordoned=True):
    api.patch(f"/api/v1/nodes/{name}", {"spec": {"unschedulable": cordoned}})


def drain_ledgers(api):
    names = (item["metadata"]["name"] for item in api.items("/api/v1/configmaps"))
    return [name for name in names if name.startswith("descheduler-host-drain")]


@contextmanager
def fewest_ready(api):
    """Gives a map that holds, once the block has ended, the fewest Ready pods of each app."""
    fewest = {}
    with Timeline(api, "/api/v1/pods") as timeline:
        yield fewest
    fewest |= {app: min(counts) for app, counts in timeline.counts(is_ready, app_of).items()}


def drain_process(cluster, log, *arguments):
    command = [BIN / "descheduler-host", "drain", f"--kubeconfig={cluster.kubeconfig}", *arguments]
    return Process(command, log)


def kubectl_drain(cluster, *arguments):
    command = [binaries.require("kubectl"), f"--kubeconfig={cluster.kubeconfig}", "drain"]
    cache = f"--cache-dir={cluster.folder}/kubectl"
    return subprocess.run(
        [*command, cache, "--ignore-daemonsets", *arguments], capture_output=True, text=True
    )


def evict(api, name, namespace="default", query="", **parts):
    """As another tool does. Returns the response."""
    body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}, **parts}
    return api.send("POST", f"/api/v1/namespaces/{namespace}/pods/{name}/eviction{query}", body)


def register_guard(cluster, port):
    """Returns once the API server calls the webhook."""
    rule = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["CREATE"],
        "resources": ["pods/eviction"],
    }
    webhook = {
        "name": GUARD,
        "admissionReviewVersions": ["v1"],
        "sideEffects": "NoneOnDryRun",
        "failurePolicy": "Ignore",
        "timeoutSeconds": 5,
        "rules": [rule],
        "clientConfig": {
            "url": f"https://127.0.0.1:{port}/admission/evictions",
            "caBundle": base64.b64encode(cluster.ca_file.read_bytes()).decode(),
        },
    }
    cluster.api.add(
        {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": f"guard-{port}"},
            "webhooks": [webhook],
        }
    )
    wait_until(lambda: calls_guard(cluster.api), "the guard's webhook")


def calls_guard(api, sender=None):
    """Whether the API server asks the guard about the eviction of a pod that does not exist."""

    def calls():
        lines = api.send("GET", "/metrics").text.splitlines()
        counted = "apiserver_admission_webhook_request_total{"
        return sum(float(s.split()[-1]) for s in lines if s.startswith(counted) and GUARD in s)

    before = calls()
    evict(sender or api, "probe")
    return calls() > before
