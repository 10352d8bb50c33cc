"""Keeping one kind of object current in a store.

Promised: the store holds a complete list plus later changes in order, and `current_as_of` is a time
at which nothing was missing. Not promised: any order between kinds, or seeing every state that an
object passed through. A pod that is deleted and recreated may look like one update.

A silent connection looks like a quiet cluster, so only a bookmark or a watch that ends on time
proves that the store is current.
"""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable
from typing import Any

import aiohttp
import msgspec
import tenacity

from host.cluster.decoding import decode_at_any_depth
from host.cluster.objects import Kind
from host.cluster.store import Store, key_of
from host.errors import ClusterError
from host.kube.answers import Answer, Status
from host.kube.client import ApiClient, ApiError, read_answer
from host.kube.listing import Source, decode_item, list_kind, why_unread
from host.logs import Complaint

# The server sends a bookmark this long before a watch times out.
BOOKMARK_LEAD = 2
SHORTEST_WATCH = BOOKMARK_LEAD + 1
LONGEST_WATCH = 60
GRACE_SECONDS = 5
QUIET_SECONDS = 0.5
# Under upstream's permissions several kinds are forbidden for good, and each try is an audit entry.
UNREAD_BACKOFF = tenacity.wait_exponential(0.4, max=60)
BACKOFF = tenacity.wait_random_exponential(0.4, min=0.2, max=15)


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


class _Version(msgspec.Struct, rename="camel"):
    resource_version: str


class _Bookmark(msgspec.Struct):
    metadata: _Version


_EVENT = msgspec.json.Decoder(_Event)


class Watch(ABC):
    """Watches are kept short on purpose: each that ends on time proves the connection alive."""

    def __init__(self, client: ApiClient, source: Source) -> None:
        self._client, self._source = client, source
        self._version: str | None = None
        self._complaint = Complaint()
        self._confirmed = False
        self.watch_seconds = SHORTEST_WATCH
        self.current_as_of: float | None = None
        self.failure: ClusterError | None = None

    @abstractmethod
    async def _list(self) -> str:
        """Replaces all that is kept, and returns the version of the list."""

    @abstractmethod
    def _take(self, item: msgspec.Raw, *, deleted: bool) -> str:
        """Applies a change, and returns the version of the object. Raises ClusterError."""

    @property
    @abstractmethod
    def _tries_rarely(self) -> bool: ...

    def _complain(self, error: ClusterError) -> None:
        self._complaint.make(str(error))

    def keep_within(self, max_age: float) -> None:
        self.watch_seconds = int(min(max(max_age / 3, SHORTEST_WATCH), LONGEST_WATCH))

    async def run(self) -> None:
        while True:
            async for attempt in tenacity.AsyncRetrying(
                retry=tenacity.retry_if_exception_type(ClusterError),
                wait=lambda state: (UNREAD_BACKOFF if self._tries_rarely else BACKOFF)(state),
            ):
                with attempt:
                    await self._step()

    async def _step(self) -> None:
        """Runs one watch, after a list if there is no version to resume from."""
        try:
            if self._version is None:
                started = time.monotonic()
                self._version = await self._list()
                self.current_as_of, self.failure = started, None
            await self._watch()
        except ClusterError as error:
            self._note(error)
            if isinstance(error, ApiError):
                await asyncio.sleep(error.answer.retry_after)
            raise
        except Exception as error:
            # The store may hold half of a change, so only a new list makes it current again.
            failure = ClusterError(f"the watch of {self._source.name} failed: {error!r}")
            self._version = None
            self._note(failure)
            raise failure from error
        self.failure = None
        self._complaint.clear()

    def _note(self, error: ClusterError) -> None:
        self._confirmed, self.failure = False, error
        code = error.answer.code if isinstance(error, ApiError) else None
        too_new = (
            isinstance(error, ApiError)
            and error.answer.cause("ResourceVersionTooLarge") is not None
        )
        if code != 410:
            self._complain(error)
        # A kind that cannot be watched (405) is kept current by lists alone.
        if code in (403, 404, 405, 410) or too_new:
            self._version = None

    async def _watch(self) -> None:
        seconds = self.watch_seconds if self._confirmed else SHORTEST_WATCH
        # Where long watches are cut short, a short one has to confirm that the store is current.
        self._confirmed = False
        params = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self._version or "",
            "timeoutSeconds": str(seconds),
            **self._source.selectors,
        }
        started = last_heard = time.monotonic()
        path, headers = self._source.path, self._source.headers(watch=True)
        async with self._client.open(
            "GET", path, None, params=params, headers=headers, seconds=seconds + GRACE_SECONDS
        ) as response:
            if response.status != 200:
                raise self._error(await read_answer(response))
            async for line in _lines(response):
                if self._apply(line):
                    self._confirm(started + seconds - BOOKMARK_LEAD)
                last_heard = time.monotonic()
        ended = time.monotonic()
        if ended - started < 1:
            raise ClusterError(f"the watch of {self._source.name} ended at once")
        # An early end proves nothing, and while events still flowed, more may have been waiting.
        if ended - started >= seconds and ended - last_heard >= QUIET_SECONDS:
            self._confirm(started + seconds)

    def _confirm(self, latest_possible: float) -> None:
        """After a stall, or a pause of this process, what is read now was sent long ago."""
        self.current_as_of, self._confirmed = min(time.monotonic(), latest_possible), True

    def _apply(self, line: bytes) -> bool:
        """Applies one line of the watch, and returns whether it was a bookmark."""
        try:
            event = decode_at_any_depth(_EVENT, line)
            if event.type == "ERROR":
                code = msgspec.json.decode(event.object, type=Status).code
                raise self._error(Answer(code, bytes(event.object)))
            if event.type == "BOOKMARK":
                self._version = msgspec.json.decode(
                    event.object, type=_Bookmark
                ).metadata.resource_version
                return True
        except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
            raise ClusterError(f"the watch of {self._source.name} is damaged: {error}") from None
        try:
            self._version = self._take(event.object, deleted=event.type == "DELETED")
        except ClusterError:
            # Resuming would replay the faulty event, even after its object is deleted.
            self._version = None
            raise
        return False

    def _error(self, answer: Answer) -> ApiError:
        return ApiError(answer, f"watch {self._source.name}")


class Reflector(Watch):
    """A watch of a kind that the host reads itself."""

    def __init__(
        self,
        client: ApiClient,
        kind: Kind,
        store: Store,
        changed: Callable[[Any, Any], None] | None,
        label: str = "",
    ) -> None:
        """`changed` gets the old and the new object, either of which may be None.

        With a `label`, only the objects that have it are kept, and the first list counts as
        changes.
        """
        super().__init__(client, Source.of(kind, label))
        self._kind, self._store, self._changed, self._label = kind, store, changed, label

    async def _list(self) -> str:
        staging = self._store.staging()
        version = await list_kind(self._client, self._kind, staging, self._label)
        before = self._store.of_kind(self._kind)
        self._store.adopt(self._kind, staging)
        if self._changed and (self._label or self.current_as_of is not None):
            after = self._store.of_kind(self._kind)
            for key in after.keys() | before.keys():
                self._changed(before.get(key), after.get(key))
        return version

    def _take(self, item: msgspec.Raw, *, deleted: bool) -> str:
        decoded, items = decode_item(item, self._kind), self._store.of_kind(self._kind)
        before = items.get(key := key_of(decoded))
        (self._store.remove if deleted else self._store.update)(decoded)
        if self._changed:
            self._changed(before, items.get(key))
        return decoded.metadata.resource_version

    @property
    def _tries_rarely(self) -> bool:
        return self._kind in self._store.unread

    def _complain(self, error: ClusterError) -> None:
        """Logs the fault, unless the kind is optional: the cycle warns of those."""
        lists_optional = self._kind.OPTIONAL and not self._version
        if lists_optional and isinstance(error, ApiError) and error.answer.code in (403, 404):
            self._store.clear(self._kind)
            self._store.unread[self._kind] = why_unread(self._kind, error)
        else:
            super()._complain(error)


async def _lines(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    """aiohttp's own line reader fails on an object larger than its buffer."""
    rest = b""
    async for chunk in response.content.iter_any():
        *lines, rest = (rest + chunk).split(b"\n")
        for line in filter(None, lines):
            yield line
        await asyncio.sleep(0)
    if rest:  # `_apply` finds this line damaged, so the end does not pass for a clean one.
        yield rest
