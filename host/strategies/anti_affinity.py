"""RemovePodsViolatingInterPodAntiAffinity: pods that are near a pod that they must avoid."""

from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter

from host.strategies.arguments import Scope
from host.strategies.pods import by_node, cost_of, found
from webhook_sdk import (
    Plan,
    Pod,
    PodAffinityTerm,
    PodIndex,
    StrategyRequest,
    Summary,
    eviction_order,
    selector_problem,
    strategy,
)

_Domains = dict[str, dict[str, Pod]]


class InterPodAntiAffinityArgs(Scope, frozen=True, kw_only=True):
    """Pods outside the scope stay, but are seen as conflicts."""


@strategy(
    "RemovePodsViolatingInterPodAntiAffinity",
    extension_point="deschedule",
    include=["otherPods", "forecasts"],
)
def inter_pod_anti_affinity(request: StrategyRequest, args: InterPodAntiAffinityArgs) -> Plan:
    plan = Plan(request)
    seen = (*request.candidates, *request.other_pods)
    live = (pod for pod in seen if pod.active and not pod.terminating)
    population = _Population(request, live, plan.already_evicted)
    having = filter(attrgetter("affinity.pod_anti_affinity.required"), request.candidates)
    ruled = [pod for pod in args.within(having) if pod.active]
    suspects = [pod for pod in ruled if population.conflict_of(pod)]
    if request.round == 1:
        what = "candidates with a required anti-affinity near a pod that they must avoid"
        plan.add(Summary(found(len(suspects), len(ruled), what)))
    # Nodes take turns from the one with the least important pod, so important pods tend to stay.
    turns = by_node(sorted(suspects, key=eviction_order)).values()
    for pod in sorted((pod for pods in turns for pod in pods), key=cost_of):
        if (conflict := population.conflict_of(pod)) is None:
            continue
        other, key = conflict
        reason = f"must not share {key} with {other.namespace}/{other.name}"
        # After a refusal the host counts the limits, so that a small limit hides no pod.
        if plan.evict(pod, reason, counts_toward={}):
            population.remove(pod)
    return plan


class _Population:
    def __init__(self, request: StrategyRequest, pods: Iterable[Pod], gone: Iterable[str]) -> None:
        self._labels = {node.name: node.labels for node in request.nodes}
        self._index = PodIndex(pods, request.namespace_labels)
        self._gone = set(gone)
        self._texts: dict[int, str] = {}
        self._by_term: dict[tuple[str, str], _Domains | None] = {}

    def remove(self, pod: Pod) -> None:
        self._gone.add(pod.uid)

    def conflict_of(self, pod: Pod) -> tuple[Pod, str] | None:
        """A pod that this one's own rules forbid, and the topology key that they share."""
        for term in pod.affinity.pod_anti_affinity.required:
            domains = self._selected(term, pod.namespace)
            if domains is None:
                return None
            value = self._labels[pod.node].get(term.topology_key)
            for uid, other in ({} if value is None else domains.get(value, {})).items():
                if uid != pod.uid and uid not in self._gone:
                    return other, term.topology_key
        return None

    def _selected(self, term: PodAffinityTerm, namespace: str) -> _Domains | None:
        """The pods that a term selects, by domain and UID. None if its selector is invalid."""
        # In process replicas share one term, and `repr` is slow. Over the wire each has its own.
        if (text := self._texts.get(id(term))) is None:
            text = self._texts[id(term)] = repr(term)
        is_local = not term.namespaces and term.namespace_selector is None
        key = text, namespace if is_local else ""
        if key not in self._by_term:
            domains: _Domains = defaultdict(dict)
            for pod in self._index.selected_by(term, namespace):
                if (value := self._labels[pod.node].get(term.topology_key)) is not None:
                    domains[value][pod.uid] = pod
            self._by_term[key] = None if selector_problem(term.label_selector) else domains
        return self._by_term[key]
