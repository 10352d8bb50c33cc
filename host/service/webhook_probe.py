"""Finding out whether the API server reaches the admission webhook.

A Service gets its endpoints seconds after its pod is up, and a firewall may never let the call
through. So the host asks the API server to create a pod as a dry run, and waits to be called.
"""

import math
import time
import uuid
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from host.cycle.admission.steerability import SYSTEM_NAMESPACES
from host.cycle.wakeup import RETRY_SECONDS
from host.errors import ClusterError
from host.kube.client import ApiClient, explain

TRUSTED_SECONDS = 5
# For this long after a start, a failure most likely means that the Service has no endpoint yet.
STARTING_SECONDS = 10
STARTING_RETRY_SECONDS = 0.5
TIMEOUT = 5

_NAME = "descheduler-host-probe"
_OFF = "steering is off until the API server reaches its webhook"
_NOT_CALLED = (
    "a pod was admitted without a call. Check the MutatingWebhookConfiguration, its Service and "
    "certificate, and the firewall of the control plane"
)


class WebhookProbe:
    def __init__(self, client: ApiClient) -> None:
        self._client, self._namespace, self._failures = client, "default", 0
        self._awaited, self._was_called = "", False
        self.restart()

    def restart(self) -> None:
        self.why_unreached: str | None = None
        # These are monotonic times.
        self._tried_at, self.starting_until = -math.inf, math.inf

    @property
    def is_starting(self) -> bool:
        return bool(self.why_unreached) and time.monotonic() < self.starting_until

    @property
    def is_due(self) -> bool:
        """Whether to probe again. A failure can take seconds, so not every run probes."""
        retry = STARTING_RETRY_SECONDS if self.is_starting else RETRY_SECONDS
        age = time.monotonic() - self._tried_at
        return age > (retry if self.why_unreached else TRUSTED_SECONDS)

    def note_call(self, pod_name: str) -> None:
        self._was_called |= pod_name == self._awaited

    async def attempt(self, namespaces: Iterable[str]) -> None:
        """Probes once. A fault may be one namespace's, so a failure is retried in another."""
        self.starting_until = min(self.starting_until, time.monotonic() + STARTING_SECONDS)
        others = sorted(set(namespaces).difference(SYSTEM_NAMESPACES, [self._namespace]))
        self._awaited, self._was_called = f"{_NAME}-{uuid.uuid4().hex}", False
        refusal = await self._create(self._namespace)
        if not self._was_called and others:
            await self._create(other := others[self._failures % len(others)])
            self._namespace = other if self._was_called else self._namespace
        self._tried_at = time.monotonic()
        self._failures += not self._was_called
        if self._was_called:  # It does not matter if a later stage has refused the pod.
            self.why_unreached = None
        elif self._tried_at < self.starting_until and not refusal:
            self.why_unreached = f"{_OFF}, which can take some seconds after a start"
        else:
            self.why_unreached = f"{_OFF}: {refusal.replace(self._awaited, _NAME) or _NOT_CALLED}"

    async def _create(self, namespace: str) -> str:
        """Creates the probe pod as a dry run. Returns the API server's refusal, if any."""
        path, pod = f"/api/v1/namespaces/{quote(namespace)}/pods", _pod_named(self._awaited)
        try:
            answer = await self._client.send(
                "POST", path, pod, params={"dryRun": "All"}, seconds=TIMEOUT
            )
        except ClusterError as error:
            return str(error)
        return "" if answer.ok else explain(answer, "create pods (only as a dry run)")


def _pod_named(name: str) -> dict[str, Any]:
    """The webhook is called only for pods that have a controller."""
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": _NAME, "uid": name}
    restricted = {
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "ownerReferences": [owner | {"controller": True}]},
        "spec": {"containers": [{"name": "probe", "image": _NAME, "securityContext": restricted}]},
    }
