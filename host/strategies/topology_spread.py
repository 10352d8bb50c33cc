"""RemovePodsViolatingTopologySpreadConstraint: pods in domains that hold too many."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Literal

from host.strategies.arguments import Scope
from host.strategies.pods import fit_within, target_names
from host.strategies.spread_sizes import surplus
from webhook_sdk import (
    Decision,
    LabelSelector,
    NodeAffinity,
    NodeIndex,
    NodeSet,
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


@dataclass(frozen=True)
class _Rule:
    """A constraint as it applies to one pod. Replicas give equal rules."""

    namespace: str
    key: str
    max_skew: int
    tests: tuple[Requirement, ...]
    eligible: NodeSet


@strategy(
    "RemovePodsViolatingTopologySpreadConstraint", extension_point="balance", include=["otherPods"]
)
def topology_spread(request: StrategyRequest, args: TopologySpreadArgs) -> Iterator[Decision]:
    movable = [pod for pod in args.within(request.candidates) if pod.active]
    balancer = _Balancer(request, movable, args)
    rules = dict.fromkeys(
        rule for pod in movable if pod.topology_spread_constraints for rule in balancer.rules(pod)
    )
    decisions: dict[str, Decision] = {}
    for rule in rules:
        for decision in balancer.balance(rule):
            decisions.setdefault(decision.pod_uid, decision)
    yield from decisions.values()


class _Balancer:
    def __init__(
        self, request: StrategyRequest, movable: Iterable[Pod], args: TopologySpreadArgs
    ) -> None:
        self._nodes = NodeIndex(request.nodes)
        self._fit = fit_within(request, self._nodes)
        pods = (*request.candidates, *request.other_pods)
        self._pods = PodIndex(pod for pod in pods if pod.active and not pod.terminating)
        self._movable = {pod.uid for pod in movable}
        self._must_fit, self._kinds = (
            args.topology_balance_node_fit,
            args.constraints or ("DoNotSchedule",),
        )
        self._names = target_names(request) if request.placement_check else None
        self._domains: dict[tuple[str, NodeSet], dict[str, NodeSet]] = {}

    def rules(self, pod: Pod) -> Iterator[_Rule]:
        accepted = (
            c for c in pod.topology_spread_constraints if c.when_unsatisfiable in self._kinds
        )
        return filter(None, (self._rule(pod, constraint) for constraint in accepted))

    def _rule(self, pod: Pod, constraint: TopologySpreadConstraint) -> _Rule | None:
        selector = constraint.label_selector
        if selector is None:
            return None
        pairs = [*selector.match_labels.items()]
        pairs += [
            (key, pod.labels[key]) for key in constraint.match_label_keys if key in pod.labels
        ]
        tests = [Requirement(key=key, operator="In", values=(value,)) for key, value in pairs]
        eligible = self._nodes.all
        if constraint.node_affinity_policy == "Honor":
            eligible &= self._nodes.matching(pod)
        if constraint.node_taints_policy == "Honor":
            eligible &= self._nodes.tolerated_by(pod)
        key, max_skew = constraint.topology_key, constraint.max_skew
        return _Rule(pod.namespace, key, max_skew, (*tests, *selector.match_expressions), eligible)

    def balance(self, rule: _Rule) -> Iterator[Decision]:
        domains, members = self._eligible_domains(rule), self._members(rule)
        counts = [len(pods) for pods in members.values()]
        smallest = min(counts, default=0) if len(members) == len(domains) else 0
        skew = max(counts, default=0) - smallest
        if skew <= max(rule.max_skew, 0):
            return
        sizes = {value: len(members.get(value, ())) for value in domains}
        total = sum(counts)
        destinations = self._nodes_of(
            rule, (v for v, size in sizes.items() if size * len(sizes) < total)
        )
        movable = {v: [p for p in pods if p.uid in self._movable] for v, pods in members.items()}
        limits = {value: len(pods) for value, pods in movable.items()}
        for value, count in sorted(surplus(sizes, limits, rule.max_skew).items()):
            reason = (
                f"{rule.key}={value} has {sizes[value]} pods: skew {skew}, over {rule.max_skew}"
            )
            for earlier, pod in enumerate(self._choose(movable[value], count, destinations)):
                targets = self._names and self._names(self._cures(pod, rule, sizes, value))
                # Earlier moves may all land on one node, which must stay below what is left here.
                most = max(sizes[value] - earlier - 1, 1) if self._names else None
                yield evict(pod, reason, target_nodes=targets, max_replicas=most)

    def _cures(self, pod: Pod, rule: _Rule, sizes: dict[str, int], own: str) -> NodeSet:
        """Where the move evens this rule out, without breaking another one of the pod's."""
        nodes = self._nodes_of(
            rule, (value for value, size in sizes.items() if size + 1 < sizes[own])
        )
        for other in self.rules(pod):
            if other != rule:
                members = self._members(other)
                left = {
                    v: sum(p.uid != pod.uid for p in members.get(v, ()))
                    for v in self._eligible_domains(other)
                }
                where = self._nodes[pod.node].labels.get(other.key, "")
                most = max(min(left.values(), default=0) + other.max_skew - 1, left.get(where, 0))
                nodes &= self._nodes_of(
                    other, (value for value, size in left.items() if size <= most)
                )
        return nodes

    def _nodes_of(self, rule: _Rule, values: Iterable[str]) -> NodeSet:
        domains = self._eligible_domains(rule)
        return reduce(or_, (domains[value] for value in values), self._nodes.none)

    def _choose(self, pods: list[Pod], count: int, destinations: NodeSet) -> list[Pod]:
        stuck = {pod.uid for pod in pods if not self._fit.destinations(pod) & destinations}
        pods = sorted(pods, key=lambda p: (p.uid in stuck, _is_choosy(p), eviction_order(p)))
        return [pod for pod in pods[:count] if not (self._must_fit and pod.uid in stuck)]

    def _members(self, rule: _Rule) -> dict[str, list[Pod]]:
        members = defaultdict(list)
        for pod in self._pods.select(rule.namespace, LabelSelector(match_expressions=rule.tests)):
            value = self._nodes[pod.node].labels.get(rule.key)
            if value is not None and pod.node in rule.eligible:
                members[value].append(pod)
        return members

    def _eligible_domains(self, rule: _Rule) -> dict[str, NodeSet]:
        key = rule.key, rule.eligible
        if key not in self._domains:
            narrowed = (
                (v, nodes & rule.eligible) for v, nodes in self._nodes.domains(rule.key).items()
            )
            self._domains[key] = {value: nodes for value, nodes in narrowed if nodes}
        return self._domains[key]


def _is_choosy(pod: Pod) -> bool:
    return bool(pod.node_selector) or pod.affinity.node_affinity != NodeAffinity()
