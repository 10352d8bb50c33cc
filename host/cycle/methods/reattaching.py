"""Giving a detached pod back to its ReplicaSet, so that the replacement goes and no other pod.

With a pod too many, a ReplicaSet deletes the one that has got least far in starting. Only among
equals does it go by the deletion cost. Left to itself, it often picks a pod that shares a node.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from host.cluster.marks import SURPLUS
from host.cluster.records import PodRecord, controller_of, ready_since
from host.cycle.actions import (
    Action,
    EvictReplacement,
    MarkSurplus,
    PodName,
    ReadReplicas,
    Reattach,
    Result,
)
from host.cycle.ledger.records import MoveRecord
from host.cycle.methods.method import Facts
from host.cycle.move import is_available
from host.cycle.report import GONE_CODES
from host.cycle.surging import replica_set_of
from webhook_sdk import Pod


def next_action(
    original: Pod, record: MoveRecord | None, facts: Facts, result: Result | None
) -> Action | None:
    """Returns the next step of reattaching, or None once that is done or has failed.

    A stray mark has no `record`.
    """
    if result is None:
        owner = controller_of(original.owners)
        return ReadReplicas([original, *facts.model.workloads.owned_by(owner.uid if owner else "")])
    if isinstance(result.of, Reattach) or (
        result.refused and result.refused.code not in GONE_CODES
    ):
        return None
    reattach = Reattach(PodName.of(original))
    if isinstance(result.of, ReadReplicas):
        return _preparation(original, record, facts, result.pods) or reattach
    return reattach


def _preparation(
    original: Pod, record: MoveRecord | None, facts: Facts, found: Sequence[PodRecord]
) -> Action | None:
    live = [r for r in found if r.view.active and not r.view.terminating]
    detached = next((r.view for r in live if r.view.uid == original.uid and r.detached_by), None)
    # One that is marked already is about to go, in the undoing of another surge.
    attached = [r.view for r in live if not r.detached_by and SURPLUS not in r.annotations]
    replica_set = replica_set_of(original, facts.model.snapshot)
    if not detached or not attached or (replica_set and len(attached) < replica_set.replicas):
        return None  # The ReplicaSet will not have a pod too many.
    named = next((pod for pod in attached if record and pod.name == record.replacement), None)
    replacement = named or max(attached, key=lambda p: (p.created_at, not p.ready, ready_since(p)))
    ready_nodes = facts.model.snapshot.ready_nodes
    if is_available(replacement, ready_nodes) and not is_available(detached, ready_nodes):
        return MarkSurplus(PodName.of(detached))  # Otherwise the only pod that serves would go.
    # A pod that has no node has never run, so nothing is lost with it.
    behind = any(pod.node and _progress(pod) < _progress(replacement) for pod in attached)
    if record and named and behind:
        entry = replace(record.eviction, name=named.name, uid=named.uid, node=named.node)
        return EvictReplacement(replace(entry, reason=f"the surge of {original.name} is undone"))
    return MarkSurplus(PodName.of(replacement))


def _progress(pod: Pod) -> tuple[bool, int, bool]:
    return bool(pod.node), {"Pending": 0, "Unknown": 1}.get(pod.phase, 2), pod.ready
