"""A real etcd, API server, scheduler and controller manager, on loopback."""

import json
import secrets
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import requests
import trustme

from tests.support import binaries
from tests.support.api import Api, collection
from tests.support.kubelets import Kubelets
from tests.support.processes import Process, free_port, wait_until

_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "Request", "resources": [{"group": "", "resources": ["pods/eviction"]}]},
        {"level": "None", "users": ["setup", "system:apiserver"]},
        {"level": "RequestResponse", "resources": [{"group": "", "resources": ["secrets"]}]},
        {"level": "Metadata"},
    ],
}
_WIPED = (
    ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"),
    ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration"),
    ("apps/v1", "Deployment"), ("apps/v1", "ReplicaSet"), ("apps/v1", "StatefulSet"),
    ("apps/v1", "DaemonSet"), ("batch/v1", "Job"),
    ("v1", "ResourceQuota"), ("storage.k8s.io/v1", "CSINode"),
    ("resource.k8s.io/v1", "ResourceClaim"),
    ("policy/v1", "PodDisruptionBudget"), ("v1", "Pod"), ("v1", "Node"),
    ("v1", "PersistentVolumeClaim"), ("v1", "PersistentVolume"), ("v1", "ConfigMap"),
    ("v1", "Secret"), ("coordination.k8s.io/v1", "Lease"), ("events.k8s.io/v1", "Event"),
    ("scheduling.k8s.io/v1", "PriorityClass"),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
)  # fmt: skip
_SYSTEM_NAMES = ("system-", "extension-apiserver", "kube-apiserver", "apiserver-")


@dataclass(frozen=True)
class SeenEviction:
    namespace: str
    name: str
    code: int
    user: str
    at: datetime
    body: dict


class ControlPlane:
    """`kubeconfig` is for the host under test. `api` is for the test, and is not audited."""

    def __init__(
        self,
        folder,
        *,
        controllers=True,
        kubelets=True,
        audit=True,
        scheduler_config=None,
        api_server_flags=(),
        controller_flags=(),
    ):
        self._controller_flags, self._has_kubelets, self._audits = controller_flags, kubelets, audit
        self.folder, self._controllers = Path(folder), controllers
        self._scheduler_config, self._api_server_flags = scheduler_config, api_server_flags
        self._stack, self._audit_start = ExitStack(), 0
        self.etcd_url = f"http://127.0.0.1:{free_port()}"
        self.port = free_port()
        self.url, self.ca_file = f"https://127.0.0.1:{self.port}", self.folder / "ca.pem"
        self.tokens = {user: secrets.token_hex(16) for user in ("setup", "admin")}
        self.api = Api(self.url, self.ca_file, self.tokens["setup"])
        self.kubelets = Kubelets(self.api)

    def __enter__(self):
        with self._stack:
            self._stack.callback(self.api.close)
            self._write_files()
            self.kubeconfig = self.write_kubeconfig("admin", {"token": self.tokens["admin"]})
            self._start_etcd()
            self.start_api_server()
            if self._controllers:
                self._start_controllers()
            if self._controllers and self._has_kubelets:
                self._stack.enter_context(self.kubelets)
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *exception):
        self._stack.close()

    def write_kubeconfig(self, name, user, server=None):
        cluster = {"server": server or self.url, "certificate-authority": str(self.ca_file)}
        return write_kubeconfig(self.folder / f"{name}.kubeconfig", cluster, user)

    def service_account_token(self, name, namespace="default"):
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token"
        return self.api.call("POST", path, {"spec": {}})["status"]["token"]

    def token_with(self, *rules):
        """The token of a new service account that has only these RBAC rules."""
        name, rbac = f"user-{secrets.token_hex(4)}", "rbac.authorization.k8s.io"
        metadata, version = {"name": name}, f"{rbac}/v1"
        self.api.add(
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata},
            {"apiVersion": version, "kind": "ClusterRole", "metadata": metadata, "rules": rules},
            {
                "apiVersion": version,
                "kind": "ClusterRoleBinding",
                "metadata": metadata,
                "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": name},
                "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": "default"}],
            },
        )
        return self.service_account_token(name)

    def kubeconfig_with(self, *rules):
        return self.write_kubeconfig(secrets.token_hex(4), {"token": self.token_with(*rules)})

    def audit(self):
        """The requests of everyone but the test itself, since the last reset."""
        with (self.folder / "audit.log").open("rb") as file:
            file.seek(self._audit_start)
            return [json.loads(line) for line in file if line.endswith(b"\n")]

    def evictions(self):
        return [
            SeenEviction(
                entry["objectRef"]["namespace"],
                entry["objectRef"]["name"],
                entry["responseStatus"]["code"],
                entry["user"].get("username", ""),
                datetime.fromisoformat(entry["requestReceivedTimestamp"]),
                entry.get("requestObject", {}),
            )
            for entry in self.audit()
            if entry.get("objectRef", {}).get("subresource") == "eviction"
        ]

    def evicted(self):
        """The names of the pods whose eviction the API server accepted, in order."""
        return [seen.name for seen in self.evictions() if seen.code == 201]

    def reset(self):
        self.kubelets.handles, self.kubelets.start_seconds = lambda pod: True, 0
        wait_until(lambda: not self._wipe(), "an empty cluster")
        self._audit_start = (self.folder / "audit.log").stat().st_size

    def _wipe(self):
        found = 0
        for version, kind in _WIPED:
            stub = {"apiVersion": version, "kind": kind, "metadata": {}}
            for item in self.api.items(collection(stub).replace("/namespaces/default", "")):
                if (name := item["metadata"]["name"]).startswith(_SYSTEM_NAMES):
                    continue
                found, path = found + 1, f"{collection({**stub, **item})}/{name}"
                if item["metadata"].get("finalizers") and kind != "CustomResourceDefinition":
                    self.api.send("PATCH", path, {"metadata": {"finalizers": None}})
                self.api.send(
                    "DELETE", path, {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
                )
        return found

    def _start(self, program, *flags):
        command = [binaries.require(program), *flags]
        return self._stack.enter_context(Process(command, self.folder / f"{program}.log"))

    def _write_files(self):
        self.ca = trustme.CA()
        self.ca.cert_pem.write_to_path(self.ca_file)
        self.ca.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
            self.folder / "server.pem"
        )
        trustme.CA().private_key_pem.write_to_path(self.folder / "signing.pem")
        lines = (f"{token},{user},{user},system:masters\n" for user, token in self.tokens.items())
        (self.folder / "tokens.csv").write_text("".join(lines))
        audited = _AUDIT_POLICY if self._audits else _AUDIT_POLICY | {"rules": [{"level": "None"}]}
        (self.folder / "audit.json").write_text(json.dumps(audited))

    def _start_etcd(self):
        peer = f"http://127.0.0.1:{free_port()}"
        etcd = self._start(
            "etcd", f"--data-dir={self.folder}/etcd", "--unsafe-no-fsync",
            "--quota-backend-bytes=8000000000",
            f"--listen-client-urls={self.etcd_url}", f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        )  # fmt: skip
        # With much data it can take longer to open than the API server waits.
        etcd.wait_until(lambda: "ready to serve client requests" in etcd.output, "etcd", 600)

    def start_api_server(self):
        at = self.folder
        self.api_server = self._start(
            "kube-apiserver", f"--etcd-servers={self.etcd_url}", f"--secure-port={self.port}",
            "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
            f"--tls-cert-file={at}/server.pem", f"--tls-private-key-file={at}/server.pem",
            f"--client-ca-file={self.ca_file}", f"--token-auth-file={at}/tokens.csv",
            "--authorization-mode=RBAC", "--service-account-issuer=https://127.0.0.1",
            f"--service-account-key-file={at}/signing.pem",
            f"--service-account-signing-key-file={at}/signing.pem",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            f"--audit-policy-file={at}/audit.json", f"--audit-log-path={at}/audit.log",
            "--audit-log-maxsize=10000", *self._api_server_flags,
        )  # fmt: skip
        self.api_server.wait_until(self._ready, "the API server", 120)

    def _ready(self):
        try:
            return self.api.send("GET", "/readyz").ok and self.api.get("/api/v1/namespaces/default")
        except requests.RequestException:
            return False

    def _start_controllers(self):
        kubeconfig = self.write_kubeconfig("setup", {"token": self.tokens["setup"]})
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(kubeconfig), "qps": 500, "burst": 500},
            "leaderElection": {"leaderElect": False},
            **(self._scheduler_config or {}),
        }
        (self.folder / "scheduler.json").write_text(json.dumps(config))
        self._start("kube-scheduler", "--secure-port=0", f"--config={self.folder}/scheduler.json")
        self._start(
            "kube-controller-manager", "--secure-port=0", "--leader-elect=false",
            f"--kubeconfig={kubeconfig}", "--kube-api-qps=500", "--kube-api-burst=500",
            "--controllers=deployment,replicaset,statefulset,disruption,job,resourcequota,"
            "daemonset,clusterrole-aggregation", *self._controller_flags,
        )  # fmt: skip


def write_kubeconfig(path, cluster, user=None):
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user or {}}],
    }
    Path(path).write_text(json.dumps(config))
    return str(path)
