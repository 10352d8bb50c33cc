"""Whether a move would serve the spread constraints that its decision names."""

from collections.abc import Sequence

from host.cluster.records import PodRecord
from webhook_sdk._scheduling.node_table import Mask
from webhook_sdk._scheduling.occupancy import Occupancy, Presence
from webhook_sdk._scheduling.spread import eligible_for, with_every_key


def spread_faults(
    occupancy: Occupancy, record: PodRecord, chosen: Sequence[int], itself: Sequence[int]
) -> list[tuple[str, Mask]]:
    """Returns each cause with the nodes on which it spoils the spread, the gravest first.

    `itself` are the nodes on which the pod, or a replacement of it, is counted now.
    """
    table, pod = occupancy.table, record.view
    own, evened = table.position[pod.node], ~table.everywhere()
    worsened: dict[str, Mask] = {}
    pairs = zip(
        pod.topology_spread_constraints, occupancy.census.counted_by(record.kind), strict=True
    )
    for constraint, matching in (pair for i, pair in enumerate(pairs) if i in chosen):
        key, is_counted = constraint.topology_key, record.kind in matching.classes
        eligible = with_every_key(table, [constraint])
        eligible &= eligible_for(table, pod, constraint, table.everywhere())
        others = occupancy.per_node(matching, Presence.STAYING) - is_counted * table.per_node(
            itself
        )
        counts = table.per_domain(key, others * eligible)
        # The most other pods that a domain can hold with this pod in it, within `maxSkew`.
        most = counts[eligible].min(initial=others.sum()) + constraint.max_skew - 1
        if is_counted and eligible[own] and counts[own] > most:
            evened |= eligible & (counts < counts[own])
        worsened[key] = worsened.get(key, False) | ~eligible | (counts > max(most, counts[own]))
    faults = [
        (f"which would make its spread over {k} worse", nodes) for k, nodes in worsened.items()
    ]
    return [*reversed(faults), ("which would not even out its spread", ~evened)]
