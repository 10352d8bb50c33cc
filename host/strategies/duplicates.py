"""RemoveDuplicates: replicas that crowd one node while others could take them."""

from collections import defaultdict
from collections.abc import Iterator

from host.strategies.arguments import NameFilter, Scope
from host.strategies.pods import by_node, target_names
from webhook_sdk import (
    Args,
    Decision,
    NodeIndex,
    Pod,
    StrategyRequest,
    evict,
    eviction_order,
    strategy,
)

# A pod that DefaultEvictor turns down is not counted. One that a budget holds back is.
_NOT_COUNTED = ("NoNodeFits", "NamespaceNotSelected")


class RemoveDuplicatesArgs(Args, frozen=True, kw_only=True):
    """Copies are pods with the same namespace, owners and images."""

    namespaces: NameFilter = NameFilter()
    """Narrows the pods by namespace."""
    exclude_owner_kinds: tuple[str, ...] = ()
    """Pods with an owner of these kinds are left alone."""


@strategy("RemoveDuplicates", extension_point="balance", include=["forecasts"])
def remove_duplicates(request: StrategyRequest, args: RemoveDuplicatesArgs) -> Iterator[Decision]:
    nodes, names = NodeIndex(request.nodes), target_names(request)
    chosen: set[str] = set()
    for (_, kind, name, _), pods in _groups(request, args).items():
        if len({pod.node for pod in pods}) == len(pods):
            continue
        duplicates = {
            node: _duplicates(group) if group[1:] else []
            for node, group in sorted(by_node(pods).items())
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
        for group in duplicates.values():
            reason = (
                f"its node has {len(group) + 1} pods of {kind} {name}; an even share is {share}"
            )
            for pod in group[: max(len(group) - (share - 1), 0)]:
                if pod.uid not in chosen:
                    chosen.add(pod.uid)
                    yield evict(pod, reason, target_nodes=names(targets), max_replicas=share)


def _groups(
    request: StrategyRequest, args: RemoveDuplicatesArgs
) -> dict[tuple[str, str, str, tuple[str, ...]], list[Pod]]:
    groups = defaultdict(list)
    excluded = args.exclude_owner_kinds
    pods = Scope(namespaces=args.namespaces).within(request.candidates)
    images_of: dict[int, tuple[str, ...]] = {}  # in process, replicas share their containers
    for pod in pods:
        if not pod.active or pod.refusal in _NOT_COUNTED:
            continue
        if excluded and any(owner.kind in excluded for owner in pod.owners):
            continue
        if (images := images_of.get(id(pod.containers))) is None:
            images = images_of[id(pod.containers)] = tuple(
                sorted(c.image for c in pod.containers if c.role == "App")
            )
        for owner in pod.owners:
            groups[pod.namespace, owner.kind, owner.name, images].append(pod)
    return groups


def _duplicates(pods: list[Pod]) -> list[Pod]:
    """All but the most important of each set of copies on one node, least important first."""
    pods = sorted(pods, key=eviction_order)
    originals = {frozenset((o.kind, o.name) for o in pod.owners): pod.uid for pod in pods}
    return [pod for pod in pods if pod.uid not in originals.values()]
