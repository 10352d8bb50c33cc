"""Stopping in good order at SIGINT or SIGTERM."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import current_thread, main_thread

from host.threads import Stop


@contextmanager
def stop_on_signals() -> Iterator[Stop]:
    """The eviction under way is finished and reported. A second signal ends the process at once."""
    stop = Stop()

    def request_stop(number: int, frame: object) -> None:
        stop.requested = True
        for each in numbers:
            signal.signal(each, signal.SIG_DFL)

    numbers = (signal.SIGINT, signal.SIGTERM) if current_thread() is main_thread() else ()
    previous = {number: signal.signal(number, request_stop) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
