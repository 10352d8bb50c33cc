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
    # A dry run gives this answer.
    expected: Refused | None = None


@dataclass(frozen=True)
class LetThrough:
    """The guard is to allow another tool's eviction of the pod. Nothing is sent for this."""

    entry: Eviction


@dataclass(frozen=True)
class EvictReplacement:
    """It takes back the pod that a surge has added."""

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
    """The pods that have the controller of these, from the API server and not from a cache."""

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
    """Kubernetes never lets a toleration be removed. This one is useless once its closing ends."""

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
    """Its ReplicaSet is to delete this pod before any other."""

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
    """Several, in order. A failure ends them, unless they are harmless."""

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
