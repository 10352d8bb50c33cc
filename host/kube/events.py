"""Events about evictions, in upstream's words. They are best effort and never delay one."""

import socket
import time
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from host.cycle.report import Eviction
from host.kube.client import ApiClient, ApiError
from host.kube.write_queue import FLUSH_SECONDS, WriteQueue
from host.strategies import UPSTREAM
from host.text import cut_to_bytes
from webhook_sdk import Owner

REQUESTED_BY = "sigs.k8s.io/descheduler"
CONTROLLER = "sigs.k8s.io.descheduler"
MAX_WAITING = 1000


def detail_of(eviction: Eviction) -> str:
    """Returns the reason, except for upstream's strategies, whose exact text people match on."""
    return "" if eviction.strategy in UPSTREAM else eviction.reason


def event_about(entry: Eviction, *, failure: str | None = None, detail: str = "") -> dict[str, Any]:
    note = f"pod eviction from {entry.node} node by {REQUESTED_BY}"
    if failure is not None:
        note += f" failed: {failure}"
    elif detail:
        note += f": {detail}"
    return {
        "apiVersion": "events.k8s.io/v1",
        "kind": "Event",
        "metadata": {
            "name": f"{entry.name[:230].rstrip('.-')}.{time.time_ns():x}",
            "namespace": entry.namespace,
        },
        "eventTime": datetime.now(UTC).isoformat(timespec="microseconds"),
        "type": "Normal" if failure is None else "Warning",
        "reason": cut_to_bytes(entry.strategy, 128) if failure is None else "EvictionFailed",
        "action": "Descheduled",
        "note": cut_to_bytes(note, 1024),
        "reportingController": CONTROLLER,
        "reportingInstance": cut_to_bytes(f"{CONTROLLER}-{socket.gethostname()}", 128),
        "regarding": {
            "apiVersion": "v1",
            "kind": "Pod",
            "namespace": entry.namespace,
            "name": entry.name,
            "uid": entry.uid,
        },
    }


def event_on_workload(owner: Owner, entry: Eviction, *, under_way: bool) -> dict[str, Any]:
    """Makes the Event on the workload, which outlives the pod and always has the reason."""
    event, verb = event_about(entry), "began to move" if under_way else "evicted"
    note = f"{entry.strategy} {verb} pod {entry.name} from {entry.node or 'the queue'}"
    workload = {"apiVersion": owner.api_version, "kind": owner.kind, "name": owner.name}
    return event | {
        "reason": "PodMoving" if under_way else "PodEvicted",
        "action": entry.method,
        "note": cut_to_bytes(f"{note}: {entry.reason or 'no reason given'}", 1024),
        "regarding": {**workload, "namespace": entry.namespace, "uid": owner.uid},
        "related": event["regarding"],
    }


class EventWriter:
    """Writes Events in the background. Use it on the event loop only."""

    def __init__(self, client: ApiClient) -> None:
        self._client = client.with_own_throttle()
        self._queue = WriteQueue("Events", self._write, MAX_WAITING)
        self.close = self._queue.close

    async def add(self, event: dict[str, Any]) -> None:
        self._queue.add(event)

    async def _write(self, event: dict[str, Any]) -> None:
        path = f"/apis/events.k8s.io/v1/namespaces/{quote(event['metadata']['namespace'])}/events"
        await self._client.throttle.wait()
        answer = await self._client.send("POST", path, event, seconds=FLUSH_SECONDS)
        if not answer.ok:
            raise ApiError(answer, "create events.events.k8s.io")
