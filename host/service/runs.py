"""A run of the service: what it is for, and how far it has got."""

import uuid
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from host.cycle.limits.per_cycle import Spent
from host.cycle.report import Report
from host.policy.reactive import NodeEvent
from host.service.answers import RunState, RunSummary, Trigger
from host.service.follow_ups import Turn
from host.service.slow_calls import SlowCalls
from webhook_sdk import Cause

# A scope says which strategies run. All: every one that the run's profile and trigger allow. Nodes:
# those that subscribe to its events. Due: those whose follow-up is due. Requests: those that serve
# requests to move a pod. OpenMoves: none. The guard's strategy joins every run that may evict.
Scope = Literal["All", "Nodes", "Due", "Requests", "OpenMoves"]

NO_TRIGGER = Trigger()
_EVENTS = {"Due": "RefusalCleared", "Requests": "MoveRequested", "OpenMoves": "ReplacementReady"}


class Order(NamedTuple):
    """What a run is for. Equal orders that are still waiting are one run."""

    scope: Scope
    dry_run: bool = False
    # An urgent run goes first, and a run that is under way ends early for it.
    urgent: bool = False
    profile: str | None = None
    trigger: Trigger = NO_TRIGGER

    @property
    def is_paced(self) -> bool:
        """Whether `--min-run-gap` applies."""
        return not (self.dry_run or self.urgent or self.scope == "OpenMoves")

    @property
    def has_every_strategy(self) -> bool:
        return self.scope == "All" and not self.profile and not self.trigger.strategy


@dataclass
class Progress:
    """What a run keeps while it makes way for an urgent one."""

    # The strategies that are still to run.
    turns: dict[Turn, Cause]
    spent: Spent
    report: Report | None = None
    calls: SlowCalls = field(default_factory=SlowCalls)


@dataclass(eq=False)
class Run:
    order: Order
    queued: float
    not_before: float = 0
    causes: set[str] = field(default_factory=set)
    # The keys are node names.
    events: dict[str, set[NodeEvent]] = field(default_factory=dict)
    progress: Progress | None = None
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    state: RunState = "Queued"
    # The keys of these two are fields of RunSummary.
    times: dict[str, Any] = field(default_factory=lambda: {"queued_at": datetime.now(UTC)})
    outcome: dict[str, Any] = field(default_factory=dict)
    # Only those who wait get the whole report. What is kept is cut, to bound memory.
    waiters: list[Future[Report | None]] = field(default_factory=list)
    report: Report | None = None

    def describe(self) -> RunSummary:
        events: set[str] = {event for of_node in list(self.events.values()) for event in of_node}
        return RunSummary(
            id=self.id,
            state=self.state,
            causes=sorted(self.causes),
            dry_run=self.order.dry_run,
            profile=self.order.profile,
            events=[named] if (named := _EVENTS.get(self.order.scope)) else sorted(events),
            **self.times,
            **self.outcome,
        )
