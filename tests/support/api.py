"""A small client with which tests set up a real API server, and see what it saw."""

import threading
from concurrent.futures import ThreadPoolExecutor

import requests

KEEP_STATUS = "test.example/keep-status"

_CLUSTER_SCOPED = {
    "Namespace", "Node", "PersistentVolume", "PriorityClass", "StorageClass", "ClusterRole",
    "ClusterRoleBinding", "CustomResourceDefinition", "DeschedulerStrategy",
    "ValidatingWebhookConfiguration", "MutatingWebhookConfiguration", "CSINode",
}  # fmt: skip


def collection(item):
    kind, version = item["kind"], item["apiVersion"]
    plural = kind.lower().removesuffix("y") + {"y": "ies", "s": "es"}.get(kind[-1], "s")
    scope = (
        ""
        if kind in _CLUSTER_SCOPED
        else f"/namespaces/{item['metadata'].get('namespace', 'default')}"
    )
    return f"/{'apis' if '/' in version else 'api'}/{version}{scope}/{plural}"


class Api:
    def __init__(self, url, ca_file, token):
        self.url, self._ca_file, self._token = url, str(ca_file), token
        self._local, self._sessions = threading.local(), {}

    def close(self):
        for session in [*self._sessions.values()]:
            session.close()

    def send(self, method, path, body=None, **options):
        if not hasattr(self._local, "session"):
            self._local.session = requests.Session()
            self._local.session.trust_env = False
            self._sessions[threading.current_thread()] = self._local.session
            for ended in [thread for thread in [*self._sessions] if not thread.is_alive()]:
                self._sessions.pop(ended, self._local.session).close()
        headers = {"Authorization": f"Bearer {self._token}"}
        if method == "PATCH":
            headers["Content-Type"] = "application/merge-patch+json"
        options.setdefault("timeout", 120)
        return self._local.session.request(
            method, self.url + path, json=body, headers=headers, verify=self._ca_file, **options
        )

    def call(self, method, path, body=None, *, tolerate=(), **options):
        response = self.send(method, path, body, **options)
        assert response.ok or response.status_code in tolerate, f"{method} {path}: {response.text}"
        return response.json() if response.ok else None

    def get(self, path):
        return self.call("GET", path, tolerate=[404])

    def items(self, path, **params):
        return self.call("GET", path, params=params)["items"]

    def patch(self, path, body):
        return self.call("PATCH", path, body)

    def create(self, item):
        """Creates its namespace too. A pod gets its `status`; its age is the server's to set."""
        metadata = {
            k: v for k, v in item["metadata"].items() if k not in ("uid", "creationTimestamp")
        }
        status = item.get("status") if item["kind"] == "Pod" else None
        if status:
            metadata["annotations"] = {**metadata.get("annotations", {}), KEEP_STATUS: ""}
        path, body = collection(item), {**item, "metadata": metadata}
        made = self.call(
            "POST", path, body, tolerate=[404, 409] if item["kind"] == "Namespace" else [404]
        )
        if made is None and item["kind"] != "Namespace":
            self.create(
                {
                    "apiVersion": "v1",
                    "kind": "Namespace",
                    "metadata": {"name": metadata.get("namespace", "default")},
                }
            )
            made = self.call("POST", path, body)
        return (
            self.patch(f"{path}/{metadata['name']}/status", {"status": status}) if status else made
        )

    def add(self, *items):
        """Kind by kind, in the order given, and several at a time within a kind."""
        made = []
        with ThreadPoolExecutor(4) as pool:
            for kind in dict.fromkeys(item["kind"] for item in items):
                made += pool.map(self.create, [item for item in items if item["kind"] == kind])
        return made

    def pods(self):
        """Those that are not terminating, by name."""
        pods = self.items("/api/v1/pods")
        return {p["metadata"]["name"]: p for p in pods if "deletionTimestamp" not in p["metadata"]}

    def delete_pod(self, name, namespace="default"):
        path = f"/api/v1/namespaces/{namespace}/pods/{name}"
        self.call("DELETE", path, {"gracePeriodSeconds": 0}, tolerate=[404])
