"""What happens in a cycle. The report, logs, metrics, Events and PodMoves all derive from these."""

from typing import NamedTuple

from host.cluster.pod_moves import MoveOutcome
from host.cycle.ledger.group_record import GroupRecord
from host.cycle.ledger.records import MoveRecord
from host.cycle.report import Eviction, GroupEntry, Refused
from webhook_sdk import Owner


class Moved(NamedTuple):
    """The pod has been evicted, or its move has begun and is `under_way`."""

    record: MoveRecord
    workload: Owner | None
    under_way: bool = False


class Declined(NamedTuple):
    """A decision, or a later step of its move, was refused."""

    entry: Eviction
    refused: Refused


class Delayed(NamedTuple):
    """A drained pod waits for a limit. Each run asks again, so this is not reported."""

    entry: Eviction
    refused: Refused


class GaveUp(NamedTuple):
    """The move will not happen, so its pod stays."""

    record: MoveRecord
    cause: str
    # This is set if trying again soon would fail in the same way.
    blames_workload: bool = False


class Ended(NamedTuple):
    """A move that outlasted its cycle is over."""

    record: MoveRecord
    succeeded: bool


class Noted(NamedTuple):
    """The move's PodMove gets a new outcome. The report does not change."""

    record: MoveRecord
    outcome: MoveOutcome
    message: str = ""


class NodesClosed(NamedTuple):
    group: GroupRecord


class HoldExpired(NamedTuple):
    """Nobody has removed these nodes in all the time for which they were held empty."""

    nodes: list[str]


class GroupEnded(NamedTuple):
    entry: GroupEntry


class Warned(NamedTuple):
    profile: str
    strategy: str
    message: str
    is_error: bool = False


Event = (
    Moved | Declined | Delayed | GaveUp | Ended | Noted
    | NodesClosed | HoldExpired | GroupEnded | Warned
)  # fmt: skip
