"""Taking some pods out of a node or domain that has too many, when any of them would do."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from host.strategies.pods import PLACEMENT_CODES, cost_of
from webhook_sdk import Decision, Plan, Pod, StrategyRequest, Summary

# The pods of these kinds come from one template, and have no volumes of their own that outlast
# them.
_INTERCHANGEABLE = ("ReplicaSet", "ReplicationController")


@dataclass(frozen=True)
class Surplus:
    """`count` of the pods should go. Each comes with its decision, and the best choice first."""

    count: int
    choices: Sequence[tuple[Pod, Decision]]


def remove(request: StrategyRequest, surpluses: Sequence[Surplus], summary: str) -> Plan:
    plan = Plan(request)
    if request.round == 1:  # Later rounds see only what is left to do.
        plan.add(Summary(summary))
    amounts: dict[str, dict[str, int]] = defaultdict(dict)
    for number, surplus in enumerate(surpluses):
        plan.goals[goal := f"surplus {number}"] = surplus.count
        for pod, _ in surplus.choices:
            amounts[pod.uid][goal] = 1
    choices = (choice for surplus in surpluses for choice in surplus.choices)
    for pod, decision in sorted(choices, key=lambda choice: cost_of(choice[0])):
        plan.evict(
            pod,
            decision.reason,
            target_nodes=decision.target_nodes,
            max_replicas=decision.max_replicas,
            spread=decision.spread,
            counts_toward=amounts[pod.uid],
        )
    return plan


def untried(
    request: StrategyRequest, pods: list[Pod], place: Callable[[Pod], Hashable]
) -> list[Pod]:
    """Leaves out the pods of earlier rounds, and exact copies of those that had nowhere to go.

    A copy in the same `place` would land on the same useless node. A pod that would return to its
    own node shows that only for the copies beside it.
    """
    codes = {outcome.pod_uid: outcome.code for outcome in request.outcomes}
    if not codes:
        return pods
    futile = {
        (pod.owners, pod.node if codes[pod.uid] == "WouldReturn" else place(pod)): _shape(pod)
        for pod in pods
        if codes.get(pod.uid) in PLACEMENT_CODES
        and any(owner.kind in _INTERCHANGEABLE for owner in pod.owners)
    }

    def is_copy(pod: Pod) -> bool:
        return _shape(pod) in (futile.get((pod.owners, where)) for where in (pod.node, place(pod)))

    return [pod for pod in pods if pod.uid not in codes and not is_copy(pod)]


def _shape(pod: Pod) -> tuple[object, ...]:
    """A resize or an admission webhook can make one replica differ from the next."""
    rules = pod.node_selector, pod.affinity, pod.tolerations, pod.topology_spread_constraints
    return pod.labels, pod.requests, *rules
