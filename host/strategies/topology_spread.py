"""RemovePodsViolatingTopologySpreadConstraint: pods in domains that hold too many."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from host.strategies.arguments import Scope
from host.strategies.pods import fit_within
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
    balancer = _Balancer(request, movable, must_fit=args.topology_balance_node_fit)
    kinds = args.constraints or ("DoNotSchedule",)
    rules = dict.fromkeys(
        balancer.rule(pod, constraint)
        for pod in movable
        for constraint in pod.topology_spread_constraints
        if constraint.when_unsatisfiable in kinds
    )
    decisions: dict[str, Decision] = {}
    for rule in filter(None, rules):
        for decision in balancer.balance(rule):
            decisions.setdefault(decision.pod_uid, decision)
    yield from decisions.values()


class _Balancer:
    def __init__(self, request: StrategyRequest, movable: Iterable[Pod], *, must_fit: bool) -> None:
        self._nodes = NodeIndex(request.nodes)
        self._fit = fit_within(request, self._nodes)
        pods = (*request.candidates, *request.other_pods)
        self._pods = PodIndex(pod for pod in pods if pod.active and not pod.terminating)
        self._movable = {pod.uid for pod in movable}
        self._must_fit = must_fit
        self._domains: dict[tuple[str, NodeSet], dict[str, NodeSet]] = {}

    def rule(self, pod: Pod, constraint: TopologySpreadConstraint) -> _Rule | None:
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
        destinations, total = self._nodes.none, sum(counts)
        for value, size in sizes.items():
            if size * len(sizes) < total:
                destinations |= domains[value]
        movable = {v: [p for p in pods if p.uid in self._movable] for v, pods in members.items()}
        limits = {value: len(pods) for value, pods in movable.items()}
        for value, count in sorted(surplus(sizes, limits, rule.max_skew).items()):
            reason = (
                f"{rule.key}={value} has {sizes[value]} pods: skew {skew}, over {rule.max_skew}"
            )
            for pod in self._choose(movable[value], count, destinations):
                yield evict(pod, reason)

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
