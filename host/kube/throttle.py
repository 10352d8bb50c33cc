"""A limit on the rate of API requests."""

import asyncio
import time

DEFAULT_QPS, DEFAULT_BURST = 5, 10
_MAX_BURST = 2**31  # This is no limit in practice, and is within the range of a float.


class Throttle:
    """A token bucket that can also be told to pause, when the server is overloaded."""

    def __init__(self, qps: float, burst: int) -> None:
        self._interval = 0 if qps < 0 else 1 / (qps or DEFAULT_QPS)
        self._slack = self._interval * (min(burst or DEFAULT_BURST, _MAX_BURST) - 1)
        self._paid_until = self._paused_until = float("-inf")

    def reserve(self, now: float) -> float:
        """Take a turn, and return how long to wait for it."""
        start = max(now, self._paused_until, self._paid_until - self._slack)
        self._paid_until = max(self._paid_until, start) + self._interval
        return start - now

    async def wait(self) -> None:
        await asyncio.sleep(self.reserve(time.monotonic()))

    def pause(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)
