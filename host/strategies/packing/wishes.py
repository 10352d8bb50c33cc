"""What a move must respect, though the scheduler would allow otherwise."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from host.strategies.pods import is_spot
from webhook_sdk import Layout, NodeIndex, NodeSet, Owner, Pod, StrategyRequest, selects


def spot_nodes(nodes: NodeIndex) -> NodeSet:
    return nodes.named(name for name in nodes.all if is_spot(nodes[name]))


class Wishes:
    """`spot` are the nodes that take no pod from any other kind of node."""

    def __init__(self, request: StrategyRequest, layout: Layout, spot: NodeSet) -> None:
        self._layout, self._nodes, self._spot = layout, layout.nodes, spot
        self._replicas = defaultdict[tuple[Owner, ...], list[Pod]](list)
        for pod in (*request.candidates, *request.other_pods):
            has_rules = pod.affinity.pod_anti_affinity.preferred or pod.topology_spread_constraints
            if has_rules and pod.owners and pod.active and not pod.terminating:
                self._replicas[pod.owners].append(pod)

    def acceptable(self, pod: Pod, leaves_too: Callable[[Pod], bool]) -> NodeSet:
        """The nodes to which the pod may go, where the others are now."""
        found = self._nodes.all if pod.node in self._spot else self._nodes.all - self._spot
        for key in _keys_to_stay_apart_in(pod):
            found -= self._last_other_domain(pod, key)
        for dependent in self._layout.dependents(pod):
            for term in () if leaves_too(dependent) else dependent.affinity.pod_affinity.required:
                found &= self._domain_of(self._layout.node_of(dependent), term.topology_key)
        return found

    def _last_other_domain(self, pod: Pod, key: str) -> NodeSet:
        """Replicas that prefer to be apart are never all put together."""
        replicas, none = self._replicas[pod.owners], self._nodes.none
        places = (self._layout.node_of(other) for other in replicas if other.uid != pod.uid)
        domains = (self._domain_of(place, key) for place in places if place)
        if not (first := next(domains, none)) or any(domain != first for domain in domains):
            return none
        return none if all(replica.node in first for replica in replicas) else first

    def _domain_of(self, node: str | None, key: str) -> NodeSet:
        value = self._nodes[node].labels.get(key) if node else None
        return self._nodes.none if value is None else self._nodes.domains(key)[value]


def _keys_to_stay_apart_in(pod: Pod) -> Iterator[str]:
    for preference in pod.affinity.pod_anti_affinity.preferred:
        if selects(preference.pod_affinity_term.label_selector, pod.labels):
            yield preference.pod_affinity_term.topology_key
    for constraint in pod.topology_spread_constraints:
        is_soft = constraint.when_unsatisfiable == "ScheduleAnyway"
        if is_soft and selects(constraint.label_selector, pod.labels):
            yield constraint.topology_key
