"""Undoing at once all that moves have changed, whatever the ledger says or lacks."""

import math
import time
from collections.abc import Container
from dataclasses import dataclass, field
from datetime import UTC, datetime

from msgspec.structs import replace

from host.cluster import objects
from host.cluster.marks import signature_of
from host.cluster.pod_moves import MoveOutcome, PodMove
from host.cluster.records import Key
from host.cluster.store import key_of
from host.cycle.actions import Reattach
from host.cycle.execution.loop import Loop
from host.cycle.execution.sweep import describe_foreign, repair
from host.cycle.ledger.content import Content
from host.cycle.ledger.records import EvictRecord, SurgeRecord
from host.cycle.methods import strays
from host.cycle.run import Cycle
from host.kube.client import ApiError
from host.kube.pod_moves import NotServedError, delete_move, write_move
from host.kube.purging import release_lease, remove_lease, remove_ledger
from host.policy.model import Policy
from host.runs.live import Cluster
from host.text import counted

# A ReplicaSet takes a moment to delete the pod that is too many.
SETTLING_SECONDS = 1


@dataclass
class Cleaned:
    undone: list[str] = field(default_factory=list)
    # This describes what the command found and may not undo.
    left: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def clean_up(cluster: Cluster, policy: Policy, *, dry: bool, lease: Key | None = None) -> Cleaned:
    """Undoes the marks of the policy's ledger, or of every host if it names none.

    Raises ClusterError if the cluster cannot be read.
    """
    cleaned, loop = Cleaned(), _loop(cluster, policy, dry=dry)
    ours, theirs = _marks(loop)
    cleaned.left += [describe_foreign(theirs)] if theirs else []
    cleaned.left += loop.model.snapshot.warnings  # An object that cannot be read may hide a mark.
    cleaned.undone += [stray.description for stray in ours if repair(loop, stray)]
    cleaned.faults += [error.message for error in loop.journal.report.errors]
    reattached = {stray.repair.pod.uid for stray in ours if isinstance(stray.repair, Reattach)}
    if reattached and not dry:
        time.sleep(SETTLING_SECONDS)
        later = _loop(cluster, policy, dry=dry)
        for surplus in (stray for stray in _marks(later)[0] if stray.signature is None):
            repair(later, surplus)
        cleaned.faults += [error.message for error in later.journal.report.errors]
    if cleaned.faults:
        return cleaned
    called_off = reattached | loop.ledger.content.open_moves.keys()
    _forget_moves(loop, cleaned)
    cleaned.undone += _close_history(cluster, loop, called_off, reattached)
    if lease and cluster.transports.network.run(release_lease(cluster.client, lease, dry=dry)):
        cleaned.undone.append(f"the Lease {'/'.join(lease)} was left held")
    return cleaned


def purge(cluster: Cluster, policy: Policy, *, dry: bool, lease: Key | None) -> list[str]:
    """Removes the host's records, and returns what they were. Raises ClusterError."""
    run, client, safety = cluster.transports.network.run, cluster.client, policy.document.safety
    removed = []
    if safety.ledger and run(remove_ledger(client, safety.ledger_key, dry=dry)):
        removed.append(f"the ledger {safety.ledger}")
    if lease and run(remove_lease(client, lease, dry=dry)):
        removed.append(f"the Lease {'/'.join(lease)}")
    if moves := _past_moves(cluster, required=True):
        removed.append(counted(len(moves), "PodMove"))
    for move in () if dry else moves:
        run(delete_move(client, key_of(move)))
    return removed


def _loop(cluster: Cluster, policy: Policy, *, dry: bool) -> Loop:
    snapshot = cluster.read([objects.Node, objects.ReplicaSet, objects.Pod])
    scene = cluster.scene(policy, snapshot)
    if not dry:
        effects = cluster.effects(scene, lambda: None, None)
        scene = scene.with_ports(effects=effects, ledger=cluster.ledger_of(policy))
    return Cycle(policy, snapshot, datetime.now(UTC), scene.ports, scene.extent).loop()


def _marks(loop: Loop) -> tuple[list[strays.Stray], list[strays.Stray]]:
    found = strays.find(loop.facts()._replace(ledger=Content()), math.inf)
    name = loop.policy.document.safety.ledger
    return strays.split(found, {signature_of(name)}) if name else (list(found), [])


def _forget_moves(loop: Loop, cleaned: Cleaned) -> None:
    """Drops open moves from the ledger, except those that a webhook or KubeVirt carries out."""
    ledger, content = loop.ledger, loop.ledger.content
    changed = bool(content.groups or content.steering_stopped_until)
    for uid, record in list(content.open_moves.items()):
        if record.handover and record.stage != "Unverified":
            cleaned.left.append(
                f"{record.eviction.label} is in a handover with {record.handover.webhook}, which "
                "only a run can verify or abort"
            )
        elif record.handover or isinstance(record, EvictRecord | SurgeRecord):
            del content.open_moves[uid]
            changed = True
        elif (entry := record.eviction).strategy:
            cleaned.left.append(
                f"{entry.label} is in an open move ({entry.method}: {record.state})"
            )
    if changed:
        content.groups, content.steering_stopped_until, content.steering_stops = {}, 0, 0
        content.drop_unused()
        ledger.save()
    if ledger.failure:
        cleaned.faults.append(ledger.failure.message)


def _close_history(
    cluster: Cluster, loop: Loop, called_off: Container[str], reattached: Container[str]
) -> list[str]:
    """Ends the PodMoves that are still InProgress, since no host may be left to do so.

    A host that still runs corrects them later.
    """
    document, closed = loop.policy.document, []
    for move in _past_moves(cluster, required=document.history.enabled):
        spec = move.spec
        if spec.outcome != "InProgress" or (document.safety.ledger and spec.uid not in called_off):
            continue
        outcome: MoveOutcome = "Failed" if spec.uid in reattached else "Unknown"
        message = "cleanup has called it off" if outcome == "Failed" else "it was open at a cleanup"
        spec = replace(spec, outcome=outcome, message=message, ended_at=datetime.now(UTC))
        if not loop.effects.dry:
            cluster.transports.network.run(write_move(cluster.client, replace(move, spec=spec)))
        closed.append(f"the PodMove {'/'.join(key_of(move))} was left InProgress")
    return closed


def _past_moves(cluster: Cluster, *, required: bool) -> list[PodMove]:
    try:
        return cluster.past_moves("")
    except NotServedError:
        return []
    except ApiError as error:
        if required or error.answer.code != 403:
            # A host that writes no PodMoves has no permission to read them.
            raise
        return []
