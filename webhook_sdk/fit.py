"""Where else a pod could run: the test behind `nodeFit`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from webhook_sdk._scheduling.census import Census, Rule, Selected
from webhook_sdk._scheduling.classes import Classifier, PodClass
from webhook_sdk.node_index import NodeIndex, NodeSet
from webhook_sdk.selectors import selector_problem
from webhook_sdk.shapes import Labels
from webhook_sdk.views import Pod


class Fit:
    """Tests readiness, cordons, node selection, taints, room, and anti-affinity both ways.

    Nothing is reserved: any number of pods can fit on the strength of one free slot.
    Pod affinity, spread constraints, host ports and volumes are not examined.
    """

    def __init__(
        self,
        nodes: NodeIndex,
        pods: Iterable[Pod],
        namespace_labels: Mapping[str, Labels] | None = None,
    ) -> None:
        self._nodes, self._pods, self._namespace_labels = nodes, pods, namespace_labels or {}
        self._classifier = Classifier()

    def destinations(self, pod: Pod) -> NodeSet:
        """The nodes, other than its own, that the pod fits."""
        return self._by_class.destinations(self._classifier.class_of(pod), pod)

    @cached_property
    def _by_class(self) -> "ClassFit":
        members = self._classifier.grouped(self._pods)
        return ClassFit(self._nodes, Census(members, self._namespace_labels))


class ClassFit:
    """Does the work of `Fit`, for pods whose classes are known."""

    def __init__(self, nodes: NodeIndex, census: Census) -> None:
        self._nodes, self._census = nodes, census
        self._verdicts: dict[PodClass, tuple[NodeSet, list[_Exclusion]]] = {}
        self._exclusions: dict[tuple[str, Selected], _Exclusion] = {}

    def destinations(self, kind: PodClass, pod: Pod) -> NodeSet:
        if (known := self._verdicts.get(kind)) is None:
            known = self._verdicts[kind] = self._judge(kind)
        found, exclusions = known
        for exclusion in exclusions:
            found -= exclusion.closed_to(pod)
        return found.without(pod.node)

    def _judge(self, kind: PodClass) -> tuple[NodeSet, list["_Exclusion"]]:
        nodes, pod = self._nodes, kind.sample
        found = nodes.open_to(pod) & nodes.matching(pod) & nodes.tolerated_by(pod)
        found &= nodes.with_room_for(pod) & nodes.ready
        terms = pod.affinity.pod_anti_affinity.required
        if not found or any(selector_problem(term.label_selector) for term in terms):
            return nodes.none, []
        rules = *self._census.avoided_by(kind), *self._census.avoiding(kind)
        return found, [self._exclusion(rule) for rule in rules if rule.is_readable]

    def _exclusion(self, rule: Rule) -> "_Exclusion":
        if (key := (rule.topology_key, rule.pods)) not in self._exclusions:
            active = (kind for kind in rule.pods.classes if kind.sample.active)
            pods = (pod for kind in active for pod in self._census.members[kind])
            here = (pod for pod in pods if pod.node in self._names)
            self._exclusions[key] = _Exclusion(self._nodes, rule.topology_key, here)
        return self._exclusions[key]

    @cached_property
    def _names(self) -> set[str]:
        return set(self._nodes.all)


class _Exclusion:
    """The topology domains that some pods close to a newcomer."""

    def __init__(self, nodes: NodeIndex, key: str, pods: Iterable[Pod]) -> None:
        domains, residents = nodes.domains(key), defaultdict(set)
        for pod in pods:
            if (value := nodes[pod.node].labels.get(key)) is not None:
                residents[value].add(pod.uid)
        self._closed = nodes.none
        for value in residents:
            self._closed |= domains[value]
        self._sole = {min(uids): domains[v] for v, uids in residents.items() if len(uids) == 1}

    def closed_to(self, pod: Pod) -> NodeSet:
        """Returns the nodes that anti-affinity closes to the pod.

        A domain that only the pod itself closes opens when it leaves.
        """
        vacated = self._sole.get(pod.uid)
        return self._closed if vacated is None else self._closed - vacated
