"""Node usage averaged over time, so that one spike moves no pod."""

import time
from collections.abc import Callable, Mapping

from webhook_sdk.views import Resources

SAMPLE_SECONDS = 5
# Upstream keeps the last value for ever. A node that has gone quiet is better left out.
FORGET_SECONDS = 300


class SmoothedUsage:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._nodes: dict[str, tuple[float, Resources]] = {}

    def add(self, samples: Mapping[str, Resources], now: float) -> None:
        """Nine parts of the old value to one of the new, rounded half up."""
        nodes = self._recent(now)
        for name, sample in samples.items():
            old = nodes[name][1] if name in nodes else sample
            nodes[name] = (
                now,
                {key: (9 * old.get(key, new) + new + 5) // 10 for key, new in sample.items()},
            )
        self._nodes = nodes

    def current(self) -> dict[str, Resources]:
        """Values expire here too, since sampling stops while the policy does not ask for it."""
        return {name: usage for name, (_, usage) in self._recent(self._clock()).items()}

    def _recent(self, now: float) -> dict[str, tuple[float, Resources]]:
        return {name: kept for name, kept in self._nodes.items() if now - kept[0] < FORGET_SECONDS}
