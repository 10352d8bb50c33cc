"""Finding pods by namespace and label without scanning them all."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from webhook_sdk.selectors import anchors, selector_problem, selects
from webhook_sdk.shapes import Labels, LabelSelector, PodAffinityTerm
from webhook_sdk.views import Pod


class PodIndex:
    """The pods that a selector or an affinity term selects."""

    def __init__(
        self, pods: Iterable[Pod], namespace_labels: Mapping[str, Labels] | None = None
    ) -> None:
        self._namespace_labels = namespace_labels or {}
        self._pods: dict[str, list[Pod]] = defaultdict(list)
        for pod in pods:
            self._pods[pod.namespace].append(pod)
        self._labelled: dict[tuple[str, str], dict[str | None, list[Pod]]] = {}

    def select(self, namespace: str, selector: LabelSelector | None) -> list[Pod]:
        """The pods of a namespace that match. A missing or invalid selector matches none."""
        if selector is None or selector_problem(selector):
            return []
        return self._select(namespace, selector)

    def selected_by(self, term: PodAffinityTerm, own_namespace: str) -> list[Pod]:
        """The pods that a term selects, when it stands on a pod of `own_namespace`."""
        selector = term.label_selector
        if selector is None or selector_problem(selector):
            return []
        if term.namespace_selector is None:
            namespaces = list(dict.fromkeys(term.namespaces)) or [own_namespace]
        else:
            namespaces = [name for name in self._pods if self.covers(term, own_namespace, name)]
        return [pod for namespace in namespaces for pod in self._select(namespace, selector)]

    def covers(self, term: PodAffinityTerm, own_namespace: str, namespace: str) -> bool:
        """Whether a term on a pod of `own_namespace` looks into `namespace`."""
        if not term.namespaces and term.namespace_selector is None:
            return namespace == own_namespace
        labels = self._namespace_labels.get(namespace) or {"kubernetes.io/metadata.name": namespace}
        return namespace in term.namespaces or selects(term.namespace_selector, labels)

    def _select(self, namespace: str, selector: LabelSelector) -> list[Pod]:
        pods = self._pods.get(namespace, [])
        if pods and (choices := anchors(selector)):
            groups = [
                [self._by_value(namespace, key).get(value, []) for key, value in pairs]
                for pairs in choices
            ]
            smallest = min(groups, key=lambda group: sum(map(len, group)))
            pods = [pod for part in smallest for pod in part]
        return [pod for pod in pods if selects(selector, pod.labels)]

    def _by_value(self, namespace: str, key: str) -> dict[str | None, list[Pod]]:
        if (found := self._labelled.get((namespace, key))) is None:
            found = self._labelled[namespace, key] = defaultdict(list)
            for pod in self._pods[namespace]:
                found[pod.labels.get(key)].append(pod)
        return found
