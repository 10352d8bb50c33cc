"""How far a drain has got, as plain data."""

from typing import Literal, Protocol

from host.cycle.events import Event
from host.runs.blockers import Blocker
from webhook_sdk.shapes import Record

# In a dry run, Drained and Blocked say how a real one would end.
DrainOutcome = Literal["Draining", "Drained", "Blocked", "Stopped"]


class PodStatus(Record, frozen=True, kw_only=True):
    """A pod that is still to leave, and is no blocker."""

    namespace: str
    name: str
    # Waiting, Moving or Terminating.
    state: str
    # Evict, Surge, Migrate or Evacuate, where that is known.
    method: str | None = None
    message: str = ""


class NodeStatus(Record, frozen=True, kw_only=True):
    name: str
    blockers: list[Blocker]
    pods: list[PodStatus]
    # How many pods have left it since the drain began.
    moved: int = 0


class DrainStatus(Record, frozen=True, kw_only=True):
    context: str
    dry_run: bool
    outcome: DrainOutcome
    # Why it has stopped, or what it waits for apart from the pods.
    message: str = ""
    nodes: list[NodeStatus]
    warnings: list[str] = []

    @property
    def blockers(self) -> list[tuple[str, Blocker]]:
        return [(node.name, blocker) for node in self.nodes for blocker in node.blockers]

    @property
    def pods(self) -> list[tuple[str, PodStatus]]:
        return [(node.name, pod) for node in self.nodes for pod in node.pods]


class Watcher(Protocol):
    """Shows the drain's progress to the user."""

    def connected(self, context: str) -> None: ...

    def surveyed(self, status: DrainStatus) -> None:
        """Shows the blockers and the planned moves, before anything is changed."""

    def happened(self, event: Event) -> None: ...

    def progressed(self, status: DrainStatus) -> None: ...
