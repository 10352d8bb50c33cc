"""A webhook that keeps failing is left alone for a while, so that cycles do not wait for it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from host.errors import StrategyError
from host.net.urls import origin
from host.policy.webhooks import Webhook
from host.text import printable

FAILURES_TO_TRIP = 3
FIRST_PAUSE, LONGEST_PAUSE = 30, 300


class Breaker:
    def __init__(self, webhook: Webhook, clock: Callable[[], float] = time.monotonic) -> None:
        self.webhook, self._clock = webhook, clock
        self._failures, self._last_error, self._open_until = 0, "", float("-inf")
        self._last_success: datetime | None = None

    @contextmanager
    def guarding(self) -> Iterator[None]:
        """Raises StrategyError while it is open. The first call after the pause is the probe."""
        if self._clock() < self._open_until:
            raise StrategyError(
                f"not called, after {self._failures} failures in a row: {self._last_error}"
            )
        try:
            yield
        except StrategyError as error:
            self._failures, self._last_error = self._failures + 1, printable(str(error))
            if (beyond := self._failures - FAILURES_TO_TRIP) >= 0:
                self._open_until = self._clock() + min(
                    FIRST_PAUSE * 2 ** min(beyond, 10), LONGEST_PAUSE
                )
            raise
        self._failures, self._last_success = 0, datetime.now(UTC)

    def describe(self) -> dict[str, Any]:
        pause = max(self._open_until - self._clock(), 0)
        closed = "Failing" if self._failures else "Healthy" if self._last_success else "NotCalled"
        return {
            "name": self.webhook.name,
            "server": origin(self.webhook.endpoint),
            "state": "Open" if pause else closed,
            "failuresInARow": self._failures,
            "lastError": self._last_error,
            "lastSuccess": self._last_success,
            "probeInSeconds": round(pause),
        }


class Breakers:
    def __init__(self) -> None:
        self._by_name: dict[str, Breaker] = {}

    def of(self, webhook: Webhook) -> Breaker:
        """A registration that has been edited starts afresh."""
        known = self._by_name.get(webhook.name)
        if known is None or known.webhook != webhook:
            known = self._by_name[webhook.name] = Breaker(webhook)
        return known
