"""Node usage averaged over time, so that one spike moves no pod."""

from collections.abc import Mapping

from webhook_sdk.views import Resources

SAMPLE_SECONDS = 5
# Upstream keeps the last value for ever. A node that has gone quiet is better left out.
FORGET_SECONDS = 300


class SmoothedUsage:
    def __init__(self) -> None:
        self._nodes: dict[str, tuple[float, Resources]] = {}

    def add(self, samples: Mapping[str, Resources], now: float) -> None:
        """Nine parts of the old value to one of the new, rounded half up."""
        nodes = {
            name: entry for name, entry in self._nodes.items() if now - entry[0] < FORGET_SECONDS
        }
        for name, sample in samples.items():
            old = nodes[name][1] if name in nodes else sample
            nodes[name] = (
                now,
                {key: (9 * old.get(key, new) + new + 5) // 10 for key, new in sample.items()},
            )
        self._nodes = nodes

    def current(self) -> dict[str, Resources]:
        return {name: usage for name, (_, usage) in self._nodes.items()}
