"""The nodes of a group: closing them, keeping them closed, and opening them again.

A closed node has a PreferNoSchedule taint, so it still takes a pod that fits nowhere else. It is
blocked with a NoSchedule taint only while that would not do: while a replacement that is drawn to
it has no node, or while it is kept for certain Pending pods.

A lasting NoSchedule taint or a cordon would make the scheduler preempt pods elsewhere, and the host
would have to notice each pod that needs the node. With PreferNoSchedule the scheduler decides that
by itself, even while the host is down.
"""

from collections.abc import Collection, Container

from msgspec.structs import replace

from host.cluster.marks import taints_of
from host.cycle.actions import (
    BlockNode,
    Change,
    Changes,
    CloseNode,
    ReopenNode,
    Result,
    Tolerate,
    UnblockNode,
)
from host.cycle.events import Event, GroupEnded, HoldExpired, NodesClosed, Warned
from host.cycle.fork import Fork
from host.cycle.gain import keeps_node_in_use
from host.cycle.ledger.group_record import GroupRecord
from host.cycle.methods.method import Facts, Transition
from host.cycle.wakeup import (
    NODE_READINESS,
    RETRY_SECONDS,
    UNSCHEDULABLE,
    Awaited,
    about_nodes,
    budgets_in,
)


def residents_of(group: GroupRecord, model: Fork, members: Container[str]) -> list[str]:
    """Returns the UIDs of the pods whose coming or going ends the group.

    A group that makes room watches DaemonSet pods. Any other watches the pods that are meant to
    stay.
    """
    pods = [r for node in group.nodes for r in model.pods_on(node) if r.view.uid not in members]
    if group.room_for:
        return [r.view.uid for r in pods if any(o.kind == "DaemonSet" for o in r.view.owners)]
    return [record.view.uid for record in pods if keeps_node_in_use(record)]


def reconcile(group: GroupRecord, facts: Facts, result: Result | None) -> Transition[GroupRecord]:
    if result:
        return _after_changes(group, facts, result)
    events: list[Event] = []
    if group.state != "Reopening":
        group = _reviewed(group, facts)
    if group.state == "Holding" and _has_held_enough(group, facts):
        if group.room_for:
            group = group.failing("the pods that it made room for got no node within moves.timeout")
        else:
            group = group.completing("nobody removed its nodes within moves.keepEmptyFor")
            events.append(HoldExpired(group.nodes))
    if changes := _changes(group, facts):
        return Transition(group, Changes(changes), events=events)
    return _ended(group) if group.state == "Reopening" else _waiting(group, facts)


def block(group: GroupRecord, facts: Facts, result: Result | None) -> Transition[GroupRecord]:
    """Adds the NoSchedule taint, before a move whose replacement would pick a closed node."""
    if result is None:
        return Transition(group, Changes(_blocking(group)))
    return Transition(replace(group, blocked=not result.refused))


def _changes(group: GroupRecord, facts: Facts) -> list[Change]:
    if (taint := group.taint) is None:
        return []
    if group.state == "Reopening":
        return [ReopenNode(node, taint) for node in group.nodes]
    if group.state == "Closing":
        closing: list[Change] = [CloseNode(node, taint) for node in group.nodes]
        return closing + (_blocking(group) if group.room_for else [])
    if in_use := _newly_landed(group, facts):
        return [ReopenNode(node, taint) for node in in_use]
    moves = facts.ledger.open_moves.values()
    unlanded = (r for r in moves if r.awaits_replacement or r.only_prepared)
    blocked = bool(group.room_for) or any(r.needs_blocking for r in unlanded)
    wanted, closings = set(taints_of(taint, blocked=blocked)), facts.model.snapshot.closings
    seen = [{t for t in closings.get(node, ()) if t.value == taint.value} for node in group.nodes]
    if blocked == group.blocked and all(taints == wanted for taints in seen if taints):
        return []
    return _blocking(group) if blocked else [UnblockNode(n, taint) for n in group.nodes]


def _blocking(group: GroupRecord) -> list[Change]:
    assert group.taint
    guests: list[Change] = [Tolerate(pod, group.taint) for pod in group.room_for]
    return guests + [BlockNode(node, group.taint) for node in group.nodes]


def _after_changes(group: GroupRecord, facts: Facts, result: Result) -> Transition[GroupRecord]:
    assert isinstance(result.of, Changes)
    changes, refused = result.of.changes, result.refused
    if refused and group.state == "Closing":
        return reconcile(
            group.failing(f"its nodes cannot be closed: {refused.message}"), facts, None
        )
    if refused:
        message = f"the closing of {', '.join(group.nodes)} cannot be changed: {refused.message}"
        if group.state == "Reopening":
            message = f"{', '.join(group.nodes)} is still closed: {refused.message}"
        error = Warned(group.profile, group.strategy, message, is_error=True)
        return Transition(group, None, Awaited(facts.now + RETRY_SECONDS), [error])
    if group.state == "Reopening":
        return _ended(group)
    if reopened := {change.node for change in changes if isinstance(change, ReopenNode)}:
        nodes = [node for node in group.nodes if node not in reopened]
        return reconcile(replace(group, nodes=nodes), facts, None)
    group = replace(group, blocked=isinstance(changes[-1], BlockNode))
    if group.state != "Closing":
        return _waiting(group, facts)
    group = replace(group, state="Moving", unseen_since=facts.now)
    return _waiting(group, facts)._replace(events=[NodesClosed(group)])


def _reviewed(group: GroupRecord, facts: Facts) -> GroupRecord:
    """Returns the group, ended if the policy or the cluster calls for that."""
    state = facts.model.state
    if cause := _why_forbidden(group, facts):
        return group.failing(cause)
    if not group.nodes:
        return group
    guests = (state.by_uid.get(pod.uid) for pod in group.room_for)
    if group.room_for and not any(r and not (r.view.node or r.view.terminating) for r in guests):
        return group.completing("the pods that it made room for wait no longer")
    if not (nodes := [node for node in group.nodes if node in state.nodes]):
        return group.completing("its nodes have been removed")
    if group.residents is None:  # Version 2 of the ledger does not list them.
        members = group.queued.keys() | facts.ledger.open_moves.keys()
        group = replace(group, residents=residents_of(group, facts.model, members))
    closings, value = facts.model.snapshot.closings, group.taint and group.taint.value
    lacking = [n for n in nodes if all(taint.value != value for taint in closings.get(n, ()))]
    if not lacking:
        group = replace(group, unseen_since=None)
    elif group.state != "Closing" and facts.now > (group.unseen_since or 0) + facts.cache_lag:
        cause = f"someone has reopened {lacking[0]}"
    if not (cause := _why_in_the_way(group, nodes, facts) or cause):
        return group
    emptied = group.state == "Holding" and not group.room_for
    return group.completing(cause) if emptied else group.failing(cause)


def _why_forbidden(group: GroupRecord, facts: Facts) -> str | None:
    policy, limits = facts.policy, facts.limits
    if limits.paused:
        return limits.paused.message
    outage = limits.outage_for(group.strategy)
    if outage and not facts.model.snapshot.ready_nodes.isdisjoint(group.nodes):
        return f"{outage.code}: {outage.message}"
    step = policy.strategy_named(group.profile, group.strategy)
    if step is None or (step.settings.dry_run and not facts.on_trial):
        return "the policy no longer runs its strategy"
    if group.nodes and not policy.may_close_nodes(step):
        return "the policy no longer lets its strategy close nodes"
    return None


def _why_in_the_way(group: GroupRecord, nodes: Collection[str], facts: Facts) -> str | None:
    """Says whether the closing hinders another tool, a DaemonSet or a pod that needs a node."""
    for node in nodes if group.state != "Holding" or group.room_for else ():
        if clause := facts.limits.closings_for(group.strategy).why_left_to_others(node):
            return f"{node} {clause}"
    if group.room_for:
        present = {r.view.uid for node in nodes for r in facts.model.pods_on(node)}
        lost = not present.issuperset(group.residents or ())
        return "a DaemonSet has to replace its pod there" if lost else None
    newly_landed = _newly_landed(group, facts)
    if newly_landed and (group.state != "Holding" or len(newly_landed) == len(nodes)):
        node, pod = next(iter(newly_landed.items()))
        return f"{pod} has landed on {node}"
    return None


def _newly_landed(group: GroupRecord, facts: Facts) -> dict[str, str]:
    """Maps each node to a pod that has landed on it since the group was planned."""
    known = set(group.residents or ()), group.queued, facts.ledger.open_moves, facts.model.leaving
    return {
        node: f"{record.view.namespace}/{record.view.name}"
        for node in (() if group.room_for else group.nodes)
        for record in facts.model.pods_on(node)
        if keeps_node_in_use(record) and not any(record.view.uid in uids for uids in known)
    }


def _has_held_enough(group: GroupRecord, facts: Facts) -> bool:
    """A StatefulSet replaces a pod only once it has shut down."""
    busy = any(node in facts.model.state.terminating for node in group.nodes)
    return facts.now > group.deadline + (facts.timeout if busy else 0)


def _waiting(group: GroupRecord, facts: Facts) -> Transition[GroupRecord]:
    holds = group.state == "Holding" and group.deadline > facts.now
    subjects = {NODE_READINESS, *about_nodes(group.nodes), *(pod.uid for pod in group.room_for)}
    subjects.update(group.residents or () if group.room_for else [UNSCHEDULABLE] * group.blocked)
    for uid, queued in group.queued.items():
        subjects |= {uid, queued.owner, budgets_in(queued.eviction.namespace)}
    at = group.deadline if holds else facts.now + RETRY_SECONDS
    return Transition(group, wait_for=Awaited(at, subjects))


def _ended(group: GroupRecord) -> Transition[GroupRecord]:
    failure = "Partial" if 0 < len(group.queued) < group.size else "Failed"
    return Transition(
        None, events=[GroupEnded(group.entry(failure if group.failed else "Completed"))]
    )
