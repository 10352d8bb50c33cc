"""The two ends of a request to move a pod: its annotation, and the Events that answer it."""

from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec

from host.cycle.actions import PodName
from host.cycle.events import Declined, Event, GaveUp, Moved
from host.kube.client import ApiClient, ApiError
from host.kube.events import event_about
from host.strategies.requested import MOVE_TO, move_requested_pods
from host.text import cut_to_bytes, printable

BEGUN, REFUSED, FAILED = "MoveBegun", "MoveRefused", "MoveFailed"


class News(NamedTuple):
    event_name: str
    reason: str
    message: str


def event_answering(event: Event) -> dict[str, Any] | None:
    """Makes the Event that tells `move` how its request goes. A plain eviction needs none."""
    match event:
        case Moved(record, under_way=True):
            entry, reason = record.eviction, BEGUN
            note = f"its move has begun ({entry.method})"
        case Declined(entry, refused):
            reason, note = REFUSED, f"{refused.code}: {refused.message}"
        case GaveUp(record, note):
            entry, reason = record.eviction, FAILED
        case _:
            return None
    if entry.strategy != move_requested_pods.name or not entry.name:
        return None
    kind = "Normal" if reason == BEGUN else "Warning"
    return event_about(entry) | {
        "type": kind,
        "reason": reason,
        "note": cut_to_bytes(printable(note), 1024),
    }


async def set_target(client: ApiClient, pod: PodName, node: str | None) -> None:
    """Sets the pod's move-to annotation, or removes it if `node` is None. Raises ClusterError."""
    path = f"/api/v1/namespaces/{quote(pod.namespace)}/pods/{quote(pod.name)}"
    # A UID cannot change, so the patch fails on another pod of the same name.
    patch = {"metadata": {"uid": pod.uid, "annotations": {MOVE_TO: node}}}
    try:
        await client.call("PATCH", path, "patch pods", patch)
    except ApiError as error:
        if node or error.answer.code not in (404, 409, 422):
            raise


class _Name(msgspec.Struct):
    name: str


class _Event(msgspec.Struct):
    metadata: _Name
    reason: str = ""
    message: str = ""


class _Events(msgspec.Struct):
    items: list[_Event] | None


async def read_news(client: ApiClient, pod: PodName) -> list[News]:
    """Returns the Events that answer a request, the oldest first. Raises ClusterError."""
    path, about = (
        f"/api/v1/namespaces/{quote(pod.namespace)}/events",
        f"involvedObject.uid={pod.uid}",
    )
    body = await client.call("GET", path, "list events", params={"fieldSelector": about})
    events = msgspec.json.decode(body, type=_Events).items or ()
    answers = (event for event in events if event.reason in (BEGUN, REFUSED, FAILED))
    return sorted(News(event.metadata.name, event.reason, event.message) for event in answers)
