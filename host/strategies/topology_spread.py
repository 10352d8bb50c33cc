"""RemovePodsViolatingTopologySpreadConstraint: pods in domains that hold too many."""

from collections import defaultdict
from collections.abc import Container, Iterator
from functools import reduce
from operator import attrgetter, or_
from typing import Literal, NamedTuple

from host.strategies.arguments import Scope
from host.strategies.pods import cost_of, fit_within, found
from host.strategies.spread_sizes import surplus, with_empty_domains
from host.strategies.surplus import Surplus, remove, untried
from webhook_sdk import (
    LabelSelector,
    NodeAffinity,
    NodeIndex,
    NodeSet,
    Plan,
    Pod,
    PodIndex,
    Requirement,
    StrategyRequest,
    TopologySpreadConstraint,
    evict,
    eviction_order,
    strategy,
)


class TopologySpreadArgs(Scope, frozen=True, kw_only=True):
    """Every matching pod is counted, as the scheduler counts. The scope narrows which may go."""

    constraints: tuple[Literal["DoNotSchedule", "ScheduleAnyway"], ...] = ("DoNotSchedule",)
    """The `whenUnsatisfiable` values to act on. Empty means the default."""
    topology_balance_node_fit: bool = True
    """Spare a chosen pod that fits no node in the domains that need more."""


class _Rule(NamedTuple):
    """A constraint as it applies to one pod. Replicas give equal rules."""

    namespace: str
    key: str
    max_skew: int
    tests: tuple[Requirement, ...]
    eligible: NodeSet


@strategy(
    "RemovePodsViolatingTopologySpreadConstraint", extension_point="balance", include=["otherPods"]
)
def topology_spread(request: StrategyRequest, args: TopologySpreadArgs) -> Plan:
    balancer = _Balancer(request, args)
    ruled = args.within(filter(attrgetter("topology_spread_constraints"), request.candidates))
    movable = untried(request, [pod for pod in ruled if pod.active], balancer.domains_of)
    carriers: dict[_Rule, set[str]] = defaultdict(set)
    for pod in movable:
        for rule in balancer.rules(pod).values():
            carriers[rule].add(pod.uid)
    # A pod that lacks the constraint stays, since the scheduler would not spread its replacement.
    surpluses = [s for rule, own in carriers.items() for s in balancer.balance(rule, own)]
    summary = found(balancer.violated, len(carriers), "spread constraints over their maxSkew")
    movers = sum(min(surplus.count, len(surplus.choices)) for surplus in surpluses)
    return remove(request, surpluses, f"{summary}; pods that could even them out: {movers:,}")


class _Balancer:
    def __init__(self, request: StrategyRequest, args: TopologySpreadArgs) -> None:
        self._nodes = NodeIndex(request.nodes)
        self._fit = fit_within(request, self._nodes)
        pods = (*request.candidates, *request.other_pods)
        self._pods = PodIndex(pod for pod in pods if pod.active and not pod.terminating)
        self._moved = {o.pod_uid: o.predicted_node or "" for o in request.outcomes if o.evicted}
        self._must_fit = args.topology_balance_node_fit
        self._kinds = args.constraints or ("DoNotSchedule",)
        self._domains: dict[tuple[str, NodeSet], tuple[list[str], NodeSet]] = {}
        self._rules: dict[tuple[object, ...], dict[int, _Rule]] = {}
        self.violated = 0

    def domains_of(self, pod: Pod) -> tuple[str | None, ...]:
        labels = self._nodes[pod.node].labels
        return tuple(labels.get(c.topology_key) for c in pod.topology_spread_constraints)

    def rules(self, pod: Pod) -> dict[int, _Rule]:
        """Returns the pod's rules, each under the position of its constraint."""
        parts = pod.topology_spread_constraints, pod.labels, pod.affinity, pod.tolerations
        key = (
            pod.namespace,
            id(pod.node_selector),
            *map(id, parts),
        )  # Inside the host, replicas share these objects.
        if key not in self._rules:
            self._rules[key] = {
                position: rule
                for position, constraint in enumerate(pod.topology_spread_constraints)
                if constraint.when_unsatisfiable in self._kinds
                and (rule := self._rule(pod, constraint))
            }
        return self._rules[key]

    def _rule(self, pod: Pod, constraint: TopologySpreadConstraint) -> _Rule | None:
        selector = constraint.label_selector
        if selector is None:
            return None
        pairs = [*selector.match_labels.items()]
        pairs += [
            (key, pod.labels[key]) for key in constraint.match_label_keys if key in pod.labels
        ]
        tests = [Requirement(key=key, operator="In", values=(value,)) for key, value in pairs]
        if not tests and not selector.match_expressions:
            return None  # To the scheduler, an empty selector counts nothing.
        eligible = self._nodes.all
        if constraint.node_affinity_policy == "Honor":
            eligible &= self._nodes.matching(pod)
        if constraint.node_taints_policy == "Honor":
            eligible &= self._nodes.tolerated_by(pod)
        key, max_skew = constraint.topology_key, constraint.max_skew
        return _Rule(pod.namespace, key, max_skew, (*tests, *selector.match_expressions), eligible)

    def balance(self, rule: _Rule, may_go: Container[str]) -> Iterator[Surplus]:
        (domains, labelled), members = self._eligible_domains(rule), self._members(rule)
        counts = [len(pods) for pods in members.values()]
        smallest = min(counts, default=0) if len(members) == len(domains) else 0
        skew = max(counts, default=0) - smallest
        if skew <= max(rule.max_skew, 0):
            return
        self.violated += 1
        sizes = with_empty_domains({value: len(pods) for value, pods in members.items()}, domains)
        nodes_in, total = self._nodes.domains(rule.key), sum(counts)
        full = (nodes_in[value] for value in members if sizes[value] * len(domains) >= total)
        destinations = labelled - reduce(or_, full, self._nodes.none)
        movable = {
            value: self._ranked([pod for pod in pods if pod.uid in may_go], destinations)
            for value, pods in members.items()
        }
        limits = {value: len(pods) for value, pods in movable.items()}
        costs = {value: min(map(cost_of, pods), default=0) for value, pods in movable.items()}
        for value, count in sorted(surplus(sizes, limits, rule.max_skew, costs).items()):
            reason = (
                f"{rule.key}={value} has {sizes[value]} pods: skew {skew}, over {rule.max_skew}"
            )
            choices = [(p, evict(p, reason, spread=self.rules(p))) for p in movable[value]]
            yield Surplus(count, choices)

    def _ranked(self, pods: list[Pod], destinations: NodeSet) -> list[Pod]:
        stuck = {pod.uid for pod in pods if not self._fit.destinations(pod) & destinations}
        pods = sorted(
            pods, key=lambda p: (p.uid in stuck, cost_of(p), _is_choosy(p), eviction_order(p))
        )
        return [pod for pod in pods if not (self._must_fit and pod.uid in stuck)]

    def _members(self, rule: _Rule) -> dict[str, list[Pod]]:
        """A pod that an earlier round evicted is counted where its replacement will land."""
        members = defaultdict(list)
        for pod in self._pods.select(rule.namespace, LabelSelector(match_expressions=rule.tests)):
            node = self._moved.get(pod.uid, pod.node)
            if node in rule.eligible and rule.key in (labels := self._nodes[node].labels):
                members[labels[rule.key]].append(pod)
        return members

    def _eligible_domains(self, rule: _Rule) -> tuple[list[str], NodeSet]:
        """Returns the domains' names in order, and the eligible nodes that are in a domain."""
        key = rule.key, rule.eligible
        if key not in self._domains:
            values = {name: self._nodes[name].labels.get(rule.key) for name in rule.eligible}
            inside = {name: value for name, value in values.items() if value is not None}
            self._domains[key] = sorted(set(inside.values())), self._nodes.named(inside)
        return self._domains[key]


def _is_choosy(pod: Pod) -> bool:
    return bool(pod.node_selector) or pod.affinity.node_affinity != NodeAffinity()
