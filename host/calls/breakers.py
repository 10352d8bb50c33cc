"""A webhook that keeps failing is left alone for a while, so that cycles do not wait for it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Literal

from host.errors import StrategyError
from host.net.urls import origin
from host.policy.webhooks import Webhook
from host.text import printable
from webhook_sdk.shapes import Record

FAILURES_TO_TRIP = 3
FIRST_PAUSE, LONGEST_PAUSE = 30, 300

Health = Literal["NotCalled", "Healthy", "Failing", "Open"]


class WebhookHealth(Record, frozen=True, kw_only=True):
    """How the calls to one webhook have gone."""

    name: str
    """The name of its registration."""
    server: str
    """The scheme, host and port of its URL."""
    state: Health
    """Open means that it has failed too often, and is not called for a while."""
    failures_in_a_row: int
    """The failed calls since the last success."""
    last_error: str
    """Why the last failed call failed. Empty if none has."""
    last_success: datetime | None
    """When a call last succeeded."""
    probe_in_seconds: int
    """While it is Open: the time until it may be called again."""


class Breaker:
    def __init__(self, webhook: Webhook, clock: Callable[[], float] = time.monotonic) -> None:
        self.webhook, self._clock = webhook, clock
        self._failures, self._last_error, self._open_until = 0, "", float("-inf")
        self._last_success: datetime | None = None

    @contextmanager
    def guarding(self) -> Iterator[None]:
        """Wraps a call, and counts its failure. Raises StrategyError while the breaker is open.

        The first call after that time tests whether the webhook has recovered.
        """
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

    def describe(self) -> WebhookHealth:
        pause = max(self._open_until - self._clock(), 0)
        unfailed: Health = "Healthy" if self._last_success else "NotCalled"
        return WebhookHealth(
            name=self.webhook.name,
            server=origin(self.webhook.endpoint),
            state="Open" if pause else "Failing" if self._failures else unfailed,
            failures_in_a_row=self._failures,
            last_error=self._last_error,
            last_success=self._last_success,
            probe_in_seconds=round(pause),
        )


class Breakers:
    def __init__(self) -> None:
        self._by_name: dict[str, Breaker] = {}

    def of(self, webhook: Webhook) -> Breaker:
        """Returns the webhook's breaker. A registration that has been edited starts afresh."""
        known = self._by_name.get(webhook.name)
        if known is None or known.webhook != webhook:
            known = self._by_name[webhook.name] = Breaker(webhook)
        return known
