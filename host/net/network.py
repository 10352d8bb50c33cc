"""The process's way onto the network. A plan that needs none never loads asyncio or aiohttp."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeVar

from host.threads import Stop

if TYPE_CHECKING:
    from aiohttp import ClientSession

    from host.net.background import BackgroundLoop

T = TypeVar("T")


class Network:
    def __init__(self, stop: Stop | None = None) -> None:
        self.stop = stop or Stop()
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    @cached_property
    def loop(self) -> BackgroundLoop:
        from host.net.background import BackgroundLoop

        return self._cleanup.enter_context(BackgroundLoop())

    @cached_property
    def session(self) -> ClientSession:
        """The session for webhooks and Prometheus. The API client has a pool of its own."""
        return self.open_session()

    def open_session(self) -> ClientSession:
        from host.net.http import new_session

        session = self.loop.run(new_session())
        self.at_exit(session.close)
        return session

    def at_exit(self, close: Callable[[], Coroutine[Any, Any, object]]) -> None:
        """Registers a function to run on the loop at exit. The last one registered runs first."""
        loop = self.loop
        self._cleanup.callback(lambda: loop.run(close()))

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Wait for work that may be abandoned. Raises StoppedError."""
        return self.stop.wait_for(self.loop.start(work))
