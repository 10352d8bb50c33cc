"""What a cycle needs from the outside world."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from host.cluster.snapshot import Key
from host.pipeline.report import Eviction, Refusal, Refused
from host.policy.model import Step
from webhook_sdk import StrategyRequest, StrategyResponse, UsageQuery, VetoRequest, VetoResponse
from webhook_sdk.views import Resources


class Caller(Protocol):
    """Asks strategies and vetoes, wherever they run. Both methods raise StrategyError."""

    def decide(self, step: Step, batches: Sequence[StrategyRequest]) -> list[StrategyResponse]: ...

    def review(self, step: Step, request: VetoRequest) -> VetoResponse: ...


@dataclass(frozen=True)
class Usage:
    nodes: Mapping[str, Resources] = field(default_factory=dict)
    pods: Mapping[Key, Resources] = field(default_factory=dict)
    loads: Mapping[str, float] = field(default_factory=dict)


class Meter(Protocol):
    def measure(self, query: UsageQuery) -> Usage:
        """Raises StrategyError."""


class Evictor(Protocol):
    """Evicts for real. A cycle that has none is a dry run."""

    def halted(self) -> Refused | None:
        """Why nothing more may be evicted in this cycle, if that is so."""

    def evict(self, eviction: Eviction) -> Refused | None: ...

    def refused(self, refusal: Refusal) -> None:
        """Told of every refusal, whoever made it."""


@dataclass(frozen=True)
class Ports:
    caller: Caller
    meter: Meter
    evictor: Evictor | None = None
