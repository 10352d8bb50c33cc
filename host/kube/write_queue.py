"""Writes that are best effort, and so never hold an eviction up."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Generic, TypeVar

from host.errors import ClusterError
from host.kube.client import ApiError
from host.logs import Complaint, surviving

FLUSH_SECONDS = 10

T = TypeVar("T")


class WriteQueue(Generic[T]):
    """Writes items in the background. Use it on the event loop only.

    `write` may raise ClusterError.
    """

    def __init__(self, what: str, write: Callable[[T], Awaitable[object]], limit: int) -> None:
        self._what, self._write = what, write
        self._queue: asyncio.Queue[T] = asyncio.Queue(limit)
        self._worker: asyncio.Task[None] | None = None
        self._complaint = Complaint()

    def add(self, item: T) -> None:
        self._worker = self._worker or asyncio.create_task(self._work())
        try:
            self._queue.put_nowait(item)
        except asyncio.QueueFull:
            self._complain(f"more than {self._queue.maxsize} are waiting")

    async def close(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._queue.join(), FLUSH_SECONDS)
        if self._worker:
            self._worker.cancel()
        if not self._queue.empty():
            self._complain(f"{self._queue.qsize()} were still waiting at exit")

    async def _work(self) -> None:
        while True:
            item = await self._queue.get()
            with surviving(f"writing {self._what}"):
                try:
                    await self._write(item)
                except ClusterError as error:
                    self._complain(lasting_cause(error))
            self._queue.task_done()

    def _complain(self, cause: str) -> None:
        self._complaint.make(f"some {self._what} were not written: {cause}")


def lasting_cause(error: ClusterError) -> str:
    """Describes the error without the server's own words, which differ from object to object."""
    return str(error).partition(" (")[0] if isinstance(error, ApiError) else str(error)
