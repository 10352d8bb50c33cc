"""A drain from start to end: it checks, lists the blockers, cordons, and then runs its cycles."""

import hashlib
from collections.abc import Sequence

from msgspec.structs import replace

from host.cluster.snapshot import Snapshot
from host.cycle.actions import Changes, Cordon
from host.cycle.needs import kinds_needed
from host.errors import ClusterError
from host.kube.permissions import lacking
from host.policy.model import Policy
from host.runs.blockers import Survey, Verdicts
from host.runs.drain import checks
from host.runs.drain.cycles import Cycles
from host.runs.drain.status import DrainStatus, NodeStatus, PodStatus, Watcher
from host.runs.live import Cluster
from host.runs.scene import Scene


def ledger_for(names: Sequence[str], selector: str) -> str:
    """Names the drain's ledger after the nodes that were asked for.

    The same command then finds its ledger again, and drains of other nodes can run beside it.
    """
    digest = hashlib.sha256(" ".join([selector, *sorted(set(names))]).encode()).hexdigest()
    return f"kube-system/descheduler-host-drain-{digest[:10]}"


def drain(
    cluster: Cluster,
    policy: Policy,
    watcher: Watcher,
    *,
    names: Sequence[str],
    selector: str,
    dry_run: bool,
    deadline: float,
) -> DrainStatus:
    """Drains the nodes until the monotonic time `deadline`, and returns how that ended.

    It raises HostError or StoppedError only before any pod has moved.
    """
    run = cluster.transports.network.run
    watcher.connected(context := run(cluster.client.describe_context()))
    snapshot = cluster.read(kinds_needed(policy))
    nodes = checks.chosen_nodes(snapshot, names, selector)
    if unreadable := checks.unreadable_kinds(policy, snapshot):
        raise ClusterError(*unreadable)
    missing = run(lacking(cluster.client, checks.permissions(policy, snapshot, nodes)))
    faults = [f"not allowed to {action}: grant that permission in RBAC" for action in missing]
    if faults and not dry_run:
        raise ClusterError(*faults, "nothing was changed")
    if pause := checks.why_paused(cluster, policy):
        raise ClusterError(pause, "nothing was changed")
    scene = cluster.scene(policy, snapshot)
    status, verdicts = surveyed(scene, nodes, context, faults, dry_run=dry_run)
    watcher.surveyed(status)
    if dry_run:
        return status
    cycles = Cycles(cluster, policy, watcher, replace(status, outcome="Draining"), snapshot)
    # All nodes are cordoned first, so that no replacement lands on one that is drained later.
    cordons = Changes([Cordon(name) for name in nodes])
    if refused := cluster.effects(scene, lambda: None, None).send(cordons).refused:
        raise ClusterError(
            f"not all nodes could be cordoned, so no pod was moved: {refused.message}"
        )
    return cycles.run(verdicts.blockers, deadline)


def surveyed(
    scene: Scene, nodes: Sequence[str], context: str, warnings: Sequence[str], *, dry_run: bool
) -> tuple[DrainStatus, Verdicts]:
    """Predicts how a drain of these nodes would go, from the snapshot alone."""
    snapshot, verdicts = scene.snapshot, Survey(scene).of(nodes)
    unready = [name for name in nodes if name not in snapshot.ready_nodes]
    status = DrainStatus(
        context=context,
        dry_run=dry_run,
        outcome="Blocked" if verdicts.blockers else "Drained",
        nodes=[_planned(name, snapshot, verdicts) for name in nodes],
        warnings=[
            *warnings,
            *(f"{n} is not ready, so it cannot confirm that its pods stop" for n in unready),
        ],
    )
    return status, verdicts


def _planned(name: str, snapshot: Snapshot, verdicts: Verdicts) -> NodeStatus:
    uids = [pod.uid for pod in snapshot.table.by_node.get(name, ())]
    moves = (verdicts.moves[uid] for uid in uids if uid in verdicts.moves)
    return NodeStatus(
        name=name,
        blockers=[verdicts.blockers[uid] for uid in uids if uid in verdicts.blockers],
        pods=[
            PodStatus(
                namespace=m.pod.namespace, name=m.pod.name, state="Waiting", method=m.method.value
            )
            for m in moves
        ],
    )
