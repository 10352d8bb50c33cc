"""Topology spread constraints, as a filter and as a score.

Unlike every other rule, they leave terminating pods out.
"""

import math
from collections.abc import Iterable

import numpy as np

from webhook_sdk._scheduling.census import Selected
from webhook_sdk._scheduling.classes import PodClass
from webhook_sdk._scheduling.node_table import Mask, NodeTable, Numbers
from webhook_sdk._scheduling.occupancy import Occupancy, Presence
from webhook_sdk.selectors import selects
from webhook_sdk.shapes import TopologySpreadConstraint
from webhook_sdk.views import Pod

HOSTNAME = "kubernetes.io/hostname"

_DEFAULTS = (
    TopologySpreadConstraint(topology_key=HOSTNAME, max_skew=3),
    TopologySpreadConstraint(topology_key="topology.kubernetes.io/zone", max_skew=5),
)
_SPREAD_BY_DEFAULT = ("ReplicaSet", "StatefulSet", "ReplicationController")

_Counting = list[tuple[TopologySpreadConstraint, Selected]]


def hard_spreads(
    occupancy: Occupancy, kind: PodClass, unblocked: Mask
) -> list[tuple[TopologySpreadConstraint, Selected, Mask]]:
    """Returns each hard constraint with the pods that it counts, and the nodes where it does."""
    if not (hard := _constraints(occupancy, kind, "DoNotSchedule")):
        return []
    table = occupancy.table
    labelled = with_every_key(table, (constraint for constraint, _ in hard))
    return [
        (constraint, pods, labelled & eligible_for(table, kind.sample, constraint, unblocked))
        for constraint, pods in hard
    ]


def spread_allows(occupancy: Occupancy, kind: PodClass, unblocked: Mask) -> Mask:
    table, pod, hard = occupancy.table, kind.sample, hard_spreads(occupancy, kind, unblocked)
    allowed = with_every_key(table, (constraint for constraint, _, _ in hard))
    for constraint, pods, eligible in hard:
        key, fewest = constraint.topology_key, constraint.min_domains or 1
        counts = table.per_domain(key, occupancy.per_node(pods, Presence.STAYING) * eligible)
        enough = eligible.any() and (fewest < 2 or table.count_domains(key, eligible) >= fewest)
        smallest = counts[eligible].min() if enough else 0
        itself = selects(constraint.label_selector, pod.labels)
        allowed = allowed & (counts <= constraint.max_skew + smallest - itself)
    return allowed


def spread_score(
    occupancy: Occupancy, kind: PodClass, feasible: Mask, unblocked: Mask
) -> Numbers | int:
    """Returns the spread score of each feasible node."""
    table, pod = occupancy.table, kind.sample
    if soft := _constraints(occupancy, kind, "ScheduleAnyway"):
        labelled = with_every_key(table, (constraint for constraint, _ in soft))
    elif not pod.topology_spread_constraints and _is_spread_by_default(pod):
        siblings = occupancy.census.siblings_of(kind)
        labelled, soft = table.everywhere(), [(constraint, siblings) for constraint in _DEFAULTS]
    else:
        return 0
    scored = feasible & labelled
    if not (size := int(np.count_nonzero(scored))):
        return 0
    # Starting at one half makes the later truncation round to the nearest.
    crowding = np.full(len(table.names), 0.5)
    counted = {pods: occupancy.per_node(pods, Presence.STAYING) for pods in {p for _, p in soft}}
    for constraint, pods in soft:
        key, counts, domains = constraint.topology_key, counted[pods], size
        if key != HOSTNAME:
            eligible = labelled & eligible_for(table, pod, constraint, unblocked)
            counts = table.per_domain(key, counts * eligible)
            domains = table.count_domains(key, scored)
        weighted = counts * math.log(domains + 2) + (constraint.max_skew - 1)
        crowding += weighted * table.labelled(key)
    points = crowding.astype(np.int64)
    among = points[scored]
    least, most = among.min(), among.max()
    scores = 100 * (most + least - points) // most if most else 100
    found: Numbers = (scores * scored)[feasible]
    return found


def with_every_key(table: NodeTable, constraints: Iterable[TopologySpreadConstraint]) -> Mask:
    labelled = table.everywhere()
    for constraint in constraints:
        labelled &= table.labelled(constraint.topology_key)
    return labelled


def eligible_for(
    table: NodeTable, pod: Pod, constraint: TopologySpreadConstraint, unblocked: Mask
) -> Mask:
    """The nodes whose pods count, and whose domains can be the emptiest."""
    nodes = (
        table.index.matching(pod) if constraint.node_affinity_policy == "Honor" else table.index.all
    )
    if constraint.node_taints_policy != "Honor":
        return table.mask(nodes)
    return table.mask(nodes & table.index.tolerated_by(pod)) & unblocked


def _constraints(occupancy: Occupancy, kind: PodClass, when_unsatisfiable: str) -> _Counting:
    if not (constraints := kind.sample.topology_spread_constraints):
        return []
    pairs = zip(constraints, occupancy.census.counted_by(kind), strict=True)
    return [pair for pair in pairs if pair[0].when_unsatisfiable == when_unsatisfiable]


def _is_spread_by_default(pod: Pod) -> bool:
    return any(owner.controller and owner.kind in _SPREAD_BY_DEFAULT for owner in pod.owners)
