"""The `reactive` section: which strategies run as soon as a node changes."""

from collections.abc import Set
from typing import Literal

from host.policy.evictor_args import check_duration
from webhook_sdk import Args
from webhook_sdk.durations import Duration

NodeEvent = Literal[
    "NodeAdded", "NodeTainted", "NodeUntainted", "NodeLabels", "NodeReadiness",
    "NodeSchedulability", "NodeCondition",
]  # fmt: skip

# Each of these events can give a pod a place to go that it lacked before.
_NEW_ROOM: tuple[NodeEvent, ...] = (
    "NodeAdded",
    "NodeUntainted",
    "NodeReadiness",
    "NodeSchedulability",
)
_DEFAULTS: dict[str, tuple[NodeEvent, ...]] = {
    "RemovePodsViolatingNodeTaints": ("NodeTainted", *_NEW_ROOM),
    "RemovePodsViolatingNodeAffinity": ("NodeLabels", *_NEW_ROOM),
}


class Reactive(Args, frozen=True, kw_only=True):
    """Makes the service run when nodes change. Runs between two ticks share one cycle's limits."""

    enabled: bool = False
    """Whether to react at all."""
    debounce: Duration = "250ms"
    """How long nodes must be quiet before the run starts. It waits at most ten times this."""
    subscriptions: dict[str, tuple[NodeEvent, ...]] = {}
    """The events that start each strategy, by its name. An entry replaces the default."""

    def __post_init__(self) -> None:
        check_duration("debounce", self.debounce, positive=False)

    def wakes(self, strategy: str, events: Set[NodeEvent]) -> bool:
        wanted = self.subscriptions.get(strategy, _DEFAULTS.get(strategy, ()))
        return self.enabled and not events.isdisjoint(wanted)
