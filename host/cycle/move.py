"""A decision that is on its way to becoming an eviction."""

from collections.abc import Callable, Container
from enum import StrEnum
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from host.cluster.records import PodRecord, controller_of, ready_since
from host.cycle.report import Eviction
from host.text import printable
from webhook_sdk import Decision, Pod

MAX_REASON = 256

Undo = Callable[[], Any]


class MethodName(StrEnum):
    """The way in which a move is carried out."""

    EVICT = "Evict"
    EVACUATE = "Evacuate"
    MIGRATE = "Migrate"
    SURGE = "Surge"

    @property
    def starts_replacement_first(self) -> bool:
        """Whether the workload adds the new pod first, and so loses no availability."""
        return self is MethodName.SURGE


class Move(Struct, frozen=True, gc=False):
    candidate: PodRecord
    profile: str
    strategy: str
    decision: Decision
    method: MethodName
    # The name of the migration webhook, if that is the method.
    migration: str = ""
    # The name of the handover webhook that takes part, if any.
    handover: str = ""
    # It surges if it can, and is otherwise evicted within the limits.
    surge_is_optional: bool = False
    # Where the replacement is predicted to land.
    target: str | None = None
    # It has begun, and the pod is still there.
    under_way: bool = False
    # An earlier cycle admitted it.
    resumed: bool = False
    # It is resumed, but only its handover has begun.
    preparing: bool = False
    # The snapshot already shows its replacement, so no room has to be reserved.
    replaced: bool = False
    # Where that replacement runs, if that is known.
    landed: str | None = None
    # The host will land the replacement on the target.
    steered: bool = False
    # The scheduler would put the replacement on a closed node, unless those are blocked.
    needs_blocking: bool = False
    # It is refused without a useful place to land, even with the placement check off.
    must_land: bool = False
    # Its group's key in the ledger.
    group_key: str = ""

    @property
    def pod(self) -> Pod:
        return self.candidate.view

    @property
    def takes_a_replica(self) -> bool:
        """Whether its workload is a replica short for a while. A handover makes it so."""
        return bool(self.handover) or not self.method.starts_replacement_first

    def without_surge(self) -> "Move":
        return replace(self, method=MethodName.EVICT, surge_is_optional=False)

    def entry(self) -> Eviction:
        entry = entry_for(self.pod, self.profile, self.strategy, self.decision)
        return replace(
            entry, predicted_node=self.target, method=self.method.value, landed_node=self.landed
        )


def entry_for(pod: Pod, profile: str, strategy: str, decision: Decision) -> Eviction:
    return Eviction(
        namespace=pod.namespace,
        name=pod.name,
        uid=pod.uid,
        node=pod.node,
        profile=profile,
        strategy=strategy,
        reason=printable(decision.reason, MAX_REASON),
        intent=decision.intent,
        group=decision.group and printable(decision.group, MAX_REASON),
    )


def is_replaced(pod: Pod, intent: str) -> bool:
    """Whether a controller makes a new pod that needs a node."""
    return intent != "Remove" and pod.active and controller_of(pod.owners) is not None


def is_ready(pod: Pod) -> bool:
    return pod.ready and pod.active and not pod.terminating


def is_available(pod: Pod, ready_nodes: Container[str]) -> bool:
    """Says whether the pod is Ready on a node that is ready.

    A pod's status outlives its node, since only that node's kubelet would correct it at once.
    """
    return is_ready(pod) and pod.node in ready_nodes


def is_stuck(pod: Pod, ready_nodes: Container[str], since: float) -> bool:
    """Whether it has lost its node, or has not been Ready since that time."""
    if not pod.active or pod.terminating or is_available(pod, ready_nodes):
        return False
    return pod.ready or ready_since(pod) < since
