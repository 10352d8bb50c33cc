"""What a cycle needs from the outside world."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, Protocol, TypeVar

from host.cluster.granted import Objects
from host.cluster.grants import Grant
from host.cluster.records import Key, Known, PodRecord
from host.cluster.snapshot import Snapshot
from host.cycle.actions import Action, Changes, EvictPod, Result
from host.cycle.events import Event
from host.cycle.ledger.records import MoveRecord
from host.cycle.ledger.stores import LedgerStore
from host.cycle.report import Refused, Report
from host.errors import StrategyError
from host.policy.model import Step
from webhook_sdk import (
    HandoverResponse,
    MigrationResponse,
    Node,
    Pod,
    RankResponse,
    StrategyRequest,
    StrategyResponse,
    UsageQuery,
    VetoResponse,
)
from webhook_sdk.views import Resources
from webhook_sdk.wire import Request

Reply = TypeVar(
    "Reply", HandoverResponse, MigrationResponse, RankResponse, StrategyResponse, VetoResponse
)


class Caller(Protocol):
    """Asks strategies and the other kinds of webhook, wherever they run."""

    def call(self, step: Step, requests: Sequence[Request], kind: type[Reply]) -> list[Reply]:
        """Returns one reply for each request. Raises StrategyError."""


class TeamCall(NamedTuple):
    step: Step
    request: StrategyRequest


TeamAnswer = StrategyResponse | StrategyError
# Asks all these TeamStrategies at once. It raises PreemptedError if the function returns True.
AskTeams = Callable[[Sequence[TeamCall], Callable[[], bool]], Sequence[TeamAnswer]]


@dataclass(frozen=True)
class Usage:
    nodes: Mapping[str, Resources] = field(default_factory=dict)
    pods: Mapping[Key, Resources] = field(default_factory=dict)
    loads: Mapping[str, float] = field(default_factory=dict)
    warnings: Sequence[str] = ()


class Meter(Protocol):
    def measure(self, query: UsageQuery) -> Usage:
        """Returns the usage samples that a strategy asks for. Raises StrategyError."""

    def prices(self, query: str) -> Mapping[str, str]:
        """Returns each node's price sample as Prometheus wrote it. Raises StrategyError."""


# This returns the objects of a grant, or raises StrategyError.
ReadObjects = Callable[[Grant], Objects]


class Present(Protocol):
    """The cluster as it is now.

    Each method takes what the snapshot holds, and gives that back if it knows no better. Each
    raises ClusterError.
    """

    def pod(self, known: PodRecord) -> PodRecord | None:
        """The pod that has its name now."""

    def pods(self, known: Sequence[Pod]) -> list[Pod]:
        """Returns those of these pods, all of one workload, that still exist."""

    def node(self, known: Node) -> Node | None: ...

    def nodes(self, known: Sequence[Node]) -> Sequence[Node]:
        """Returns all nodes of the cluster, including new ones."""

    def current(self, known: Known) -> Known: ...

    def afresh(self) -> "Server":
        """Returns a reader that asks the API server itself, and not a cache."""


class Server(Protocol):
    """Reads pods from the API server. Each method raises ClusterError."""

    def pod(self, known: PodRecord) -> PodRecord | None:
        """The pod that has its name now."""

    def replicas(self, known: Sequence[Pod]) -> list[PodRecord]:
        """Returns all pods that now have the same controller as these."""


class Effects(Protocol):
    """All that changes the cluster. It decides nothing, and only sends."""

    dry: bool
    # This is None in a dry run, which makes no last check.
    present: Present | None

    def halted(self) -> Refused | None:
        """Why nothing more may be changed in this cycle, if that is so."""

    def await_turn(self, action: Action) -> Refused | None:
        """Waits until the action can be sent at once, so that the last check is still fresh."""

    def send(self, action: Action) -> Result: ...

    def publish(self, event: Event) -> None:
        """Queues the event as Events and PodMoves. It returns at once, and never fails."""


class DryEffects:
    """Changes nothing, calls no webhook, and answers each eviction as it was expected to be."""

    dry: bool = True
    present: Present | None = None

    def __init__(self) -> None:
        self.actions: list[Action] = []

    def halted(self) -> Refused | None:
        return None

    def await_turn(self, action: Action) -> Refused | None:
        return None

    def send(self, action: Action) -> Result:
        self.actions += action.changes if isinstance(action, Changes) else [action]
        return Result(action, action.expected if isinstance(action, EvictPod) else None)

    def publish(self, event: Event) -> None:
        return None


class Steering:
    """What gates, nominates and ungates replacements. This one does nothing, as in a dry run."""

    def __init__(self, why_off: str | None = None) -> None:
        self.why_off = why_off
        # The UIDs of the pods whose replacement it has lately nominated.
        self.nominated: deque[str] = deque(maxlen=5000)

    def expect(self, uid: str, record: MoveRecord | None) -> None:
        """Steers the replacement of the pod `uid`, or stops doing so if `record` is None."""


class Observer:
    """Where metrics and tracing hook in. This one observes nothing."""

    def cycle(self) -> AbstractContextManager[object]:
        return nullcontext()

    def strategy(self, profile: str, name: str) -> AbstractContextManager[object]:
        return nullcontext()

    def webhook(self, name: str) -> AbstractContextManager[Mapping[str, str]]:
        """Wraps one webhook call, and yields the headers to add to it."""
        return nullcontext({})

    def reported(self, report: Report, snapshot: Snapshot) -> None:
        pass


@dataclass(frozen=True)
class Ports:
    caller: Caller
    meter: Meter
    ledger: LedgerStore
    objects: ReadObjects
    ask_teams: AskTeams
    effects: Effects = field(default_factory=DryEffects)
    steering: Steering = field(default_factory=Steering)
    observer: Observer = field(default_factory=Observer)
    # Without a clock, time stands still at the `now` of the cycle.
    clock: Callable[[], datetime] | None = None
    # Whether an urgent run is waiting, for which the cycle should end at its next decision.
    must_yield: Callable[[], bool] = lambda: False
    # Sleeps for some seconds, and returns False if it was cut short. The service has none, since
    # it gives a strategy that asks to be run again another run.
    wait: Callable[[float], bool] | None = None
