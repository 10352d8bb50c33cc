"""Reading PodMoves, and writing and pruning them in the background."""

import asyncio
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

import msgspec

from host.cluster.objects import resource_name
from host.cluster.pod_moves import PodMove
from host.cluster.records import Key
from host.cluster.store import key_of
from host.errors import ClusterError
from host.kube.client import APPLY, ApiClient, ApiError
from host.kube.listing import ObjectList, collection_path, list_kind
from host.kube.write_queue import FLUSH_SECONDS, WriteQueue, lasting_cause
from host.logs import Complaint, surviving
from host.policy.history import History
from webhook_sdk.durations import parse_duration

MAX_WAITING = 10_000
RELIST_SECONDS = 3600
# A move is written when it begins and when it ends, so this keeps up with the evictions.
RATE_FACTOR = 2

_RESOURCE = resource_name(PodMove)


class NotServedError(ClusterError):
    """The cluster lacks the CRD."""


async def read_moves(client: ApiClient, namespace: str = "") -> list[PodMove]:
    """Lists the PodMoves, the oldest first. Raises ClusterError."""
    found = ObjectList()
    with _naming_the_crd():
        await list_kind(client, PodMove, found, namespace=namespace)
    return sorted((i for i in found.items if isinstance(i, PodMove)), key=lambda move: move.began)


async def write_move(client: ApiClient, move: PodMove) -> None:
    fields = msgspec.to_builtins(move.spec)
    body = {
        "apiVersion": PodMove.API_VERSION,
        "kind": PodMove.KIND,
        "metadata": {"namespace": move.metadata.namespace, "name": move.metadata.name},
        "spec": {key: value for key, value in fields.items() if value is not None},
    }
    path, action = _path(key_of(move)), f"create and patch {_RESOURCE}"
    params = {"fieldManager": "descheduler-host", "force": "true"}
    with _naming_the_crd():
        await client.call("PATCH", path, action, body, params=params, headers=APPLY)


async def delete_move(client: ApiClient, key: Key) -> None:
    try:
        await client.call("DELETE", _path(key), f"delete {_RESOURCE}")
    except ApiError as error:
        if error.answer.code != 404:
            raise


class PodMoveWriter:
    """Writes PodMoves in the background. Use it on the event loop only."""

    def __init__(self, client: ApiClient) -> None:
        self._client = client.with_own_throttle(RATE_FACTOR)
        self._queue = WriteQueue("PodMoves", self._write, MAX_WAITING)
        self.pruner = Pruner(client.with_own_throttle(RATE_FACTOR))

    async def add(self, move: PodMove) -> None:
        self._queue.add(move)

    async def close(self) -> None:
        await self._queue.close()
        await self.pruner.close()

    async def _write(self, move: PodMove) -> None:
        await write_move(self._client, move)
        self.pruner.note(move)


class Pruner:
    """Deletes old PodMoves. It remembers them, so a service need not list after each run."""

    def __init__(self, client: ApiClient) -> None:
        self._client, self._settings = client, History()
        # The oldest PodMove comes first.
        self._known: dict[Key, datetime] = {}
        self._listed_at, self._must_list = -math.inf, False
        self._task: asyncio.Task[None] | None = None
        self._complaint = Complaint()

    async def start(self, settings: History) -> None:
        """Starts pruning in the background, at the start of each cycle."""
        self._settings = settings
        self._must_list = time.monotonic() > self._listed_at + RELIST_SECONDS
        self._wake()

    def note(self, move: PodMove) -> None:
        self._known.setdefault(key_of(move), move.spec.started_at or datetime.now(UTC))
        self._wake()

    async def close(self) -> None:
        if self._task:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._task, FLUSH_SECONDS)

    def _wake(self) -> None:
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._prune())

    async def _prune(self) -> None:
        with surviving("pruning PodMoves"):
            try:
                if self._must_list:
                    await self._list()
                while key := self._next_to_go():
                    # A PodMove that cannot be deleted must not shield the rest.
                    del self._known[key]
                    await delete_move(self._client, key)
            except ClusterError as error:
                self._complaint.make(f"old PodMoves are not pruned: {lasting_cause(error)}")

    async def _list(self) -> None:
        self._must_list, self._known = False, {}
        listed = {key_of(move): move.began for move in await read_moves(self._client)}
        self._known, self._listed_at = listed | self._known, time.monotonic()

    def _next_to_go(self) -> Key | None:
        if (oldest := next(iter(self._known), None)) is None:
            return None
        age = time.time() - self._known[oldest].timestamp()
        too_many = len(self._known) > self._settings.max_records
        return oldest if too_many or age > parse_duration(self._settings.keep) else None


def _path(key: Key) -> str:
    return f"{collection_path(PodMove, key[0])}/{key[1]}"


@contextmanager
def _naming_the_crd() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.answer.code != 404 or error.answer.mentions("namespaces "):
            raise
        advice = "moves go on record only with history.enabled and the chart's crds/podmoves.yaml"
        raise NotServedError(f"the cluster does not serve {_RESOURCE}; {advice}") from None
