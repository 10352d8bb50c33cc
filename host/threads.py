"""Waiting for work that may never end."""

import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")


def in_daemon_thread(function: Callable[[], T]) -> Future[T]:
    """Runs the function in a new thread.

    Unlike an executor's thread, this one can be abandoned without holding up the exit.
    """
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as error:  # noqa: BLE001 - handed to whoever waits
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def answer_promptly() -> None:
    """Makes a busy cycle give the interpreter up sooner, so that admission calls are quick."""
    sys.setswitchinterval(0.0005)


class StoppedError(Exception):
    """The process was told to stop while it was waiting."""


class Stop:
    """A plain flag that is polled, because a signal handler may not take a lock."""

    POLL_SECONDS = 0.1

    def __init__(self) -> None:
        self.requested = False

    def sleep(self, seconds: float) -> bool:
        """Sleeps, and returns False if a stop cut that short."""
        deadline = time.monotonic() + seconds
        while not self.requested and (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, self.POLL_SECONDS))
        return not self.requested

    def wait_for(self, future: Future[T], timeout: float = float("inf")) -> T:
        """The future's result. Raises StoppedError or TimeoutError, having cancelled it."""
        deadline = time.monotonic() + timeout
        while not future.done():
            left = deadline - time.monotonic()
            if self.requested or left <= 0:
                future.cancel()
                raise StoppedError if self.requested else TimeoutError
            wait([future], min(left, self.POLL_SECONDS))
        return future.result()
