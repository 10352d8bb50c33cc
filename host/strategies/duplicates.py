"""RemoveDuplicates: replicas that crowd one node while others could take them."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter

from host.strategies.arguments import NameFilter, Scope
from host.strategies.pods import by_node, found, target_names
from host.strategies.surplus import Surplus, remove, untried
from webhook_sdk import (
    Args,
    NodeIndex,
    Plan,
    Pod,
    StrategyRequest,
    evict,
    eviction_order,
    strategy,
)

# The key is the namespace, the owner's kind and name, and the images.
_Groups = dict[tuple[str, str, str, tuple[str, ...]], list[Pod]]


class RemoveDuplicatesArgs(Args, frozen=True, kw_only=True):
    """Copies are pods with the same namespace, owners and images."""

    namespaces: NameFilter = NameFilter()
    """Narrows the pods by namespace."""
    exclude_owner_kinds: tuple[str, ...] = ()
    """Pods with an owner of these kinds are left alone."""


@strategy("RemoveDuplicates", extension_point="balance", include=["forecasts", "otherPods"])
def remove_duplicates(request: StrategyRequest, args: RemoveDuplicatesArgs) -> Plan:
    groups = _groups(request, args)
    crowded = {key: pods for key, pods in groups.items() if len({p.node for p in pods}) < len(pods)}
    surpluses = list(_surpluses(request, crowded))
    summary = found(len(crowded), len(groups), "sets of copies with several on one node")
    excess = sum(surplus.count for surplus in surpluses)
    return remove(request, surpluses, f"{summary}; pods over an even share: {excess:,}")


def _surpluses(request: StrategyRequest, crowded: _Groups) -> Iterator[Surplus]:
    nodes, names = NodeIndex(request.nodes), target_names()
    movable = {pod.uid for pod in untried(request, list(request.candidates), lambda pod: pod.node)}
    evicted = {outcome.pod_uid for outcome in request.outcomes if outcome.evicted}
    for (_, kind, name, _), pods in crowded.items():
        copies = dict(sorted(by_node(pods).items()))
        duplicates = {
            node: _duplicates(group) if group[1:] else [] for node, group in copies.items()
        }
        targets = nodes.none
        for pod in (pod for group in duplicates.values() for pod in group):
            feasible = nodes.matching(pod) & nodes.tolerated_by(pod)
            if len(feasible) >= 2:
                targets |= feasible
        if not targets:
            continue
        share = -(-len(pods) // len(targets))
        targets -= nodes.named(
            node for node, group in duplicates.items() if len(group) + 1 >= share
        )
        for node, group in duplicates.items():
            there = len(group) + 1
            if (count := there - share - sum(pod.uid in evicted for pod in copies[node])) <= 0:
                continue
            reason = f"its node has {there} pods of {kind} {name}; an even share is {share}"
            # The copies that would have been kept come last, in case the others must stay.
            ranked = {pod.uid: pod for pod in (*group, *copies[node]) if pod.uid in movable}
            choices = [
                (pod, evict(pod, reason, target_nodes=names(targets), max_replicas=share))
                for pod in ranked.values()
            ]
            yield Surplus(count, choices)


def _groups(request: StrategyRequest, args: RemoveDuplicatesArgs) -> _Groups:
    groups: _Groups = defaultdict(list)
    excluded = args.exclude_owner_kinds
    counted = [*request.candidates, *(p for p in request.other_pods if not p.terminating)]
    # Replicas stand next to each other.
    likeness = attrgetter("owners", "containers", "namespace", "phase")
    for _key, run in groupby(Scope(namespaces=args.namespaces).within(counted), likeness):
        pod, *_ = alike = list(run)
        if pod.active and not any(owner.kind in excluded for owner in pod.owners):
            images = tuple(sorted([c.image for c in pod.containers if c.role == "App"]))
            for owner in pod.owners:
                groups[pod.namespace, owner.kind, owner.name, images] += alike
    return groups


def _duplicates(pods: list[Pod]) -> list[Pod]:
    """All but the most important of each set of copies on one node, least important first."""
    pods = sorted(pods, key=eviction_order)
    originals = {frozenset((o.kind, o.name) for o in pod.owners): pod.uid for pod in pods}
    return [pod for pod in pods if pod.uid not in originals.values()]
