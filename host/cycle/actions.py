"""All that a cycle may ask of the world, as data. Each change to an object is safe to repeat."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from host.cluster.records import PodRecord
from host.cycle.report import Eviction, Refused
from host.policy.model import Step
from webhook_sdk import (
    HandoverRequest,
    HandoverResponse,
    MigrationQuery,
    MigrationRequest,
    MigrationResponse,
    Owner,
    Pod,
    Taint,
)


class PodName(NamedTuple):
    namespace: str
    name: str
    uid: str

    @classmethod
    def of(cls, pod: Pod | Eviction) -> "PodName":
        return cls(pod.namespace, pod.name, pod.uid)

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


@dataclass(frozen=True)
class EvictPod:
    entry: Eviction
    # A dry run gives this answer in place of the API server's.
    expected: Refused | None = None


@dataclass(frozen=True)
class LetThrough:
    """Tells the guard to allow another tool's eviction of the pod. No request is sent."""

    entry: Eviction


@dataclass(frozen=True)
class EvictReplacement:
    """Evicts the pod that a surge has added, to undo that surge."""

    entry: Eviction


@dataclass(frozen=True)
class CallMigration:
    step: Step
    request: MigrationRequest


@dataclass(frozen=True)
class QueryMigration:
    step: Step
    request: MigrationQuery


@dataclass(frozen=True)
class CallHandover:
    step: Step
    request: HandoverRequest


@dataclass(frozen=True)
class ReadReplicas:
    """Reads all pods that share a controller with `known` from the API server, not a cache."""

    known: Sequence[Pod]


@dataclass(frozen=True)
class Cordon:
    node: str


@dataclass(frozen=True)
class CloseNode:
    node: str
    taint: Taint


@dataclass(frozen=True)
class BlockNode:
    """Adds the NoSchedule taint to a node that is closed."""

    node: str
    taint: Taint


@dataclass(frozen=True)
class UnblockNode:
    node: str
    taint: Taint


@dataclass(frozen=True)
class ReopenNode:
    node: str
    taint: Taint


@dataclass(frozen=True)
class Tolerate:
    """Lets a Pending pod onto closed nodes.

    Kubernetes never lets a toleration be removed, but this one matches nothing once the nodes
    reopen.
    """

    pod: PodName
    taint: Taint


@dataclass(frozen=True)
class Detach:
    pod: PodName
    signature: str
    deployment: Owner


@dataclass(frozen=True)
class Reattach:
    pod: PodName


@dataclass(frozen=True)
class MarkSurplus:
    """Marks the pod so that its ReplicaSet deletes it before any other."""

    pod: PodName


@dataclass(frozen=True)
class UnmarkSurplus:
    pod: PodName


@dataclass(frozen=True)
class Nominate:
    pod: PodName
    node: str


@dataclass(frozen=True)
class Ungate:
    pod: PodName


TaintChange = CloseNode | BlockNode | UnblockNode | ReopenNode
NodeChange = TaintChange | Cordon
Change = NodeChange | Tolerate | Detach | Reattach | MarkSurplus | UnmarkSurplus | Nominate | Ungate
# These change nothing or undo something, so neither a pause nor a lost lease holds them back.
Harmless = (
    UnblockNode | ReopenNode | Reattach | MarkSurplus | UnmarkSurplus | Ungate
    | EvictReplacement | QueryMigration | ReadReplicas
)  # fmt: skip


@dataclass(frozen=True)
class Changes:
    """Changes to make in order. A failure stops the rest, unless the change is harmless."""

    changes: Sequence[Change]


Action = (
    Change | Changes | EvictPod | LetThrough | EvictReplacement
    | CallMigration | QueryMigration | CallHandover | ReadReplicas
)  # fmt: skip


def is_harmless(action: Action) -> bool:
    if isinstance(action, CallHandover):
        return action.request.phase != "Prepare"
    parts = action.changes if isinstance(action, Changes) else [action]
    return all(isinstance(part, Harmless) for part in parts)


class Result(NamedTuple):
    """What became of an action. A dry run asks no webhook, so it has neither reply nor error."""

    of: Action
    refused: Refused | None = None
    reply: MigrationResponse | HandoverResponse | None = None
    error: str = ""
    pods: Sequence[PodRecord] = ()
