"""Running the command line inside the test's process, which is many times quicker."""

import json
from dataclasses import dataclass
from itertools import count

from host import main
from webhook_sdk.testing import NOW

# A snapshot with no object of a kind that its pods refer to is taken to lack that kind.
_BYSTANDERS = [
    {"apiVersion": version, "kind": kind, "metadata": {"namespace": "unused", "name": "unused"}}
    for version, kinds in {
        "apps/v1": ("ReplicaSet", "Deployment", "StatefulSet"),
        "batch/v1": ("Job",),
        "v1": ("PersistentVolumeClaim",),
    }.items()
    for kind in kinds
] + [{"apiVersion": "policy/v1", "kind": "PodDisruptionBudgetList", "items": []}]


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def report(self):
        assert self.out, self.err
        return json.loads(self.out)

    @property
    def evicted(self):
        return [entry["name"] for entry in self.report["evictions"]]

    @property
    def refused(self):
        return {entry["name"]: entry["code"] for entry in self.report["refusals"]}

    @property
    def errors(self):
        return {entry["strategy"]: entry["message"] for entry in self.report["errors"]}

    @property
    def summaries(self):
        return {entry["strategy"]: entry["summary"] for entry in self.report["strategies"]}

    @property
    def warnings(self):
        return [entry["message"] for entry in self.report["warnings"]]


class Cli:
    def __init__(self, folder, capture):
        self._folder, self._capture, self._numbers = folder, capture, count()

    def __call__(self, *arguments, strategies=()):
        self._capture.readouterr()
        status = main([str(argument) for argument in arguments], strategies=strategies)
        return Outcome(status, *self._capture.readouterr())

    def file(self, content, name=None):
        """Text and bytes are written as they are, and anything else as JSON."""
        path = self._folder / (name or f"file-{next(self._numbers)}.yaml")
        if not isinstance(content, str | bytes):
            content = json.dumps(content, indent=1)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def inputs(self, policy, objects):
        """The flags for a policy and a snapshot."""
        if isinstance(objects, list):
            objects = {"apiVersion": "v1", "kind": "List", "items": [*objects, *_BYSTANDERS]}
        return (
            "--policy-config-file",
            self.file(policy),
            "--snapshot",
            self.file(objects),
            "--now",
            NOW.isoformat(),
        )

    def plan(self, policy, objects, *flags, strategies=()):
        return self(
            "plan", *self.inputs(policy, objects), "-o", "json", *flags, strategies=strategies
        )

    def evict(self, policy, kubeconfig, *flags, strategies=()):
        flags = "--secure-port=0", "--client-connection-qps=-1", "-o", "json", *flags
        return self(
            "--kubeconfig",
            kubeconfig,
            "--policy-config-file",
            self.file(policy),
            *flags,
            strategies=strategies,
        )
