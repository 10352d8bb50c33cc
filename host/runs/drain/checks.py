"""What a drain makes sure of before it changes anything."""

from collections.abc import Collection, Iterator, Sequence

from host.cluster.objects import resource_name
from host.cluster.snapshot import Snapshot
from host.cycle.gain import keeps_node_in_use
from host.cycle.needs import kinds_needed_to_drain
from host.errors import InputError
from host.kube.pausing import PauseSwitch
from host.kube.permissions import Permission
from host.policy.model import Policy
from host.policy.safety import Safety
from host.runs.live import Cluster
from webhook_sdk import selects
from webhook_sdk.conform import nearest
from webhook_sdk.selectors import parse_selector


def chosen_nodes(snapshot: Snapshot, names: Sequence[str], selector: str) -> list[str]:
    """Returns the nodes that the names or the selector pick. Raises InputError if none."""
    known = [node.name for node in snapshot.nodes]
    if unknown := sorted(set(names) - set(known)):
        raise InputError(*(_no_such_node(name, known) for name in unknown))
    if names:
        return sorted(set(names))
    parsed = parse_selector(selector)
    if chosen := [node.name for node in snapshot.nodes if selects(parsed, node.labels)]:
        return chosen
    raise InputError(f"no node matches the selector {selector}")


def _no_such_node(name: str, known: Sequence[str]) -> str:
    match = nearest(name, known)
    return f"there is no node {name}" + (f"; did you mean {match}?" if match else "")


def unreadable_kinds(policy: Policy, snapshot: Snapshot) -> list[str]:
    kinds = kinds_needed_to_drain(policy)
    return [snapshot.unread[kind].detail for kind in kinds if kind in snapshot.unread]


def permissions(policy: Policy, snapshot: Snapshot, nodes: Collection[str]) -> Iterator[Permission]:
    """Yields the permissions that the drain needs, apart from `list`, which it has used."""
    for kind in kinds_needed_to_drain(policy):
        yield Permission("watch", resource_name(kind))
    yield from (Permission(verb, "nodes") for verb in ("get", "patch"))
    moving = filter(keeps_node_in_use, snapshot.table.on_nodes(nodes))
    if namespaces := {record.view.namespace for record in moving}:
        yield Permission("create", "pods/eviction", namespaces)
        yield from (Permission(verb, "pods", namespaces) for verb in ("get", "patch"))
    namespace, name = policy.document.safety.ledger_key
    yield Permission("create", "configmaps", [namespace])
    for verb in ("get", "update", "delete"):
        yield Permission(verb, "configmaps", [namespace], name)


def why_paused(cluster: Cluster, policy: Policy) -> str | None:
    """Describes a pause of the service whose policy the drain uses. Raises ClusterError."""
    [drain] = policy.drains.values()
    if not drain.service_ledger:
        return None
    switch = PauseSwitch(cluster.client, Safety(ledger=drain.service_ledger))
    pause = cluster.transports.network.run(switch.read())
    return f"evictions are {pause}" if pause else None
