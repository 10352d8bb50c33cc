"""The scheduler's filters. Each gives what is wrong with the other nodes, and those that pass.

`unblocked` are the nodes that the host keeps from the pod with no NoSchedule taint.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from webhook_sdk._scheduling.census import Census, Selected
from webhook_sdk._scheduling.classes import PodClass
from webhook_sdk._scheduling.node_table import Mask, NodeTable
from webhook_sdk._scheduling.occupancy import Occupancy, Presence
from webhook_sdk._scheduling.spread import spread_allows
from webhook_sdk.shapes import Taint
from webhook_sdk.taints import tolerates

Test = tuple[str, Mask]

# The scheduler never reads a node's conditions. It goes by these, which may not be there yet.
_UNREADY = tuple(
    Taint(key=f"node.kubernetes.io/{state}", effect="NoSchedule")
    for state in ("not-ready", "unreachable")
)


def filters(
    occupancy: Occupancy, kind: PodClass, least: Presence, unblocked: Mask
) -> Iterator[Test]:
    yield "closed", unblocked
    yield from node_filters(occupancy.table, kind)
    yield from room_filters(occupancy, kind, least)
    yield from pod_filters(occupancy, kind, least, unblocked)


def passing(table: NodeTable, tests: Iterable[Test]) -> Mask:
    found = table.everywhere()
    for _, nodes in tests:
        found &= nodes
    return found


def describe_obstacles(among: Mask, tests: Iterable[Test]) -> str:
    """Says how many nodes each obstacle rules out.

    Each node is counted under the first test that it fails.
    """
    left, counts = among.copy(), Counter[str]()
    for obstacle, nodes in tests:
        counts[obstacle] += int(np.count_nonzero(left & ~nodes))
        left &= nodes
    return ", ".join(f"{count:,} {obstacle}" for obstacle, count in (+counts).most_common())


def node_filters(table: NodeTable, kind: PodClass) -> list[Test]:
    """Returns the filters that no other pod affects, less those that every node passes."""
    if (tests := table.node_tests.get(kind)) is None:
        pod, index = kind.sample, table.index
        unready = any(tolerates(pod.tolerations, taint) for taint in _UNREADY)
        sets = {
            "out of its volumes' reach": index.within_reach(pod),
            "not ready": index.all if unready else index.ready,
            "cordoned": index.open_to(pod),
            "with a taint that it does not tolerate": index.tolerated_by(pod),
            "outside its node selector or affinity": index.matching(pod),
            "without a feature that it needs": index.supporting(pod),
        }
        tests = [(why, table.mask(nodes)) for why, nodes in sets.items() if nodes != index.all]
        table.node_tests[kind] = tests
    return tests


def room_filters(occupancy: Occupancy, kind: PodClass, least: Presence) -> Iterator[Test]:
    pod, free = kind.sample, occupancy.free[least]
    for resource in (*(pod.replacement_requests or pod.requests), "pods"):
        if need := kind.demand[resource]:
            yield f"short of {resource}", free[occupancy.row[resource]] >= need


def pod_filters(
    occupancy: Occupancy, kind: PodClass, least: Presence, unblocked: Mask
) -> Iterator[Test]:
    """The rules about other pods. They count only the pods that `consulted` names."""
    pod, census = kind.sample, occupancy.census
    for port in pod.host_ports:
        rivals = occupancy.per_node(census.rivals_for(port), least)
        yield f"with host port {port.port} in use", rivals == 0
    if pod.topology_spread_constraints:
        yield "against its spread constraints", spread_allows(occupancy, kind, unblocked)
    if pod.affinity.pod_affinity.required:
        yield "against its pod affinity", _near_companions(occupancy, kind, least)
    for whose, rules in (
        ("its", census.avoided_by(kind)),
        ("another pod's", census.avoiding(kind)),
    ):
        for rule in rules:
            near = occupancy.per_domain(rule.pods, rule.topology_key, least)
            yield f"against {whose} anti-affinity", near == 0


def consulted(census: Census, kind: PodClass) -> Iterator[Selected]:
    yield from map(census.rivals_for, kind.sample.host_ports)
    yield from census.counted_by(kind)
    yield census.companions_of(kind)
    yield from (rule.pods for rule in (*census.avoided_by(kind), *census.avoiding(kind)))


def _near_companions(occupancy: Occupancy, kind: PodClass, least: Presence) -> Mask:
    """The first of a group that selects itself needs no companion."""
    table, companions = occupancy.table, occupancy.census.companions_of(kind)
    labelled, near, any_found = table.everywhere(), table.everywhere(), False
    for term in kind.sample.affinity.pod_affinity.required:
        accompanied = occupancy.per_domain(companions, term.topology_key, least) > 0
        labelled &= table.domains(term.topology_key) > 0
        near &= accompanied
        any_found |= bool(accompanied.any())
    return labelled if not any_found and kind in companions.classes else near
