"""Finding the pods that a rule selects, and the rules that select a pod, without a scan."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import chain, groupby
from operator import attrgetter
from typing import Generic, TypeVar

from msgspec.json import encode

from webhook_sdk.selectors import SelectorIndex, anchors, selector_problem, selects
from webhook_sdk.shapes import Labels, LabelSelector, PodAffinityTerm
from webhook_sdk.views import Pod

T = TypeVar("T")

_LABELS = attrgetter("labels")


class _ByLabel(Generic[T]):
    def __init__(self, items: Sequence[T], labels_of: Callable[[T], Labels]) -> None:
        self._items, self._labels_of = items, labels_of
        self._by_key: dict[str, dict[str | None, list[T]]] = {}

    def narrowed(self, selector: LabelSelector) -> list[Sequence[T]]:
        """Groups that hold every item that the selector matches, and maybe others."""
        choices: list[list[Sequence[T]]] = [
            [self._by_value(key).get(value, ()) for key, value in pairs]
            for pairs in anchors(selector)
        ]
        return min(choices, key=_size, default=[self._items])

    def _by_value(self, key: str) -> dict[str | None, list[T]]:
        if (found := self._by_key.get(key)) is None:
            found = self._by_key[key] = defaultdict(list)
            for labels, run in groupby(self._items, self._labels_of):
                found[labels.get(key)] += run
        return found


def _size(groups: Iterable[Sequence[object]]) -> int:
    return sum(map(len, groups))


class PodIndex:
    """The pods that a selector or an affinity term selects."""

    def __init__(
        self, pods: Iterable[Pod], namespace_labels: Mapping[str, Labels] | None = None
    ) -> None:
        self._namespace_labels = namespace_labels or {}
        self._pods: dict[str, list[Pod]] = defaultdict(list)
        for namespace, run in groupby(pods, attrgetter("namespace")):
            self._pods[namespace] += run
        self._within = {name: _ByLabel(found, _LABELS) for name, found in self._pods.items()}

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
            likely = self._likely_namespaces(selector, term.namespace_selector)
            namespaces = sorted(
                (n for n in likely.union(term.namespaces) if self.covers(term, own_namespace, n)),
                key=lambda name: self._order.get(name, 0),
            )
        return [pod for namespace in namespaces for pod in self._select(namespace, selector)]

    def covers(self, term: PodAffinityTerm, own_namespace: str, namespace: str) -> bool:
        """Whether a term on a pod of `own_namespace` looks into `namespace`."""
        if _is_local(term):
            return namespace == own_namespace
        labels = _namespace_labels(self._namespace_labels, namespace)
        return namespace in term.namespaces or selects(term.namespace_selector, labels)

    def _select(self, namespace: str, selector: LabelSelector) -> list[Pod]:
        groups = self._within[namespace].narrowed(selector) if namespace in self._within else ()
        runs = groupby(chain.from_iterable(groups), _LABELS)  # Replicas have equal labels.
        return [pod for labels, run in runs if selects(selector, labels) for pod in run]

    def _likely_namespaces(self, of_pods: LabelSelector, of_namespaces: LabelSelector) -> set[str]:
        """Either selector may be the one that rules out most namespaces."""
        pods, names = self._everywhere.narrowed(of_pods), self._names.narrowed(of_namespaces)
        if _size(names) <= _size(pods):
            return {name for group in names for name in group}
        return {pod.namespace for group in pods for pod in group}

    @cached_property
    def _everywhere(self) -> _ByLabel[Pod]:
        return _ByLabel([pod for pods in self._pods.values() for pod in pods], _LABELS)

    @cached_property
    def _names(self) -> _ByLabel[str]:
        return _ByLabel(list(self._pods), partial(_namespace_labels, self._namespace_labels))

    @cached_property
    def _order(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self._pods)}


class TermIndex(Generic[T]):
    """Finds the entries whose affinity term selects a pod."""

    def __init__(self, namespace_labels: Mapping[str, Labels] | None) -> None:
        self._namespace_labels = namespace_labels or {}
        self._by_name: dict[str, SelectorIndex[T]] = defaultdict(SelectorIndex)
        self._by_selector: dict[bytes, SelectorIndex[tuple[PodAffinityTerm, T]]] = {}
        self._selectors: SelectorIndex[bytes] = SelectorIndex()

    def add(self, term: PodAffinityTerm, own_namespace: str, entry: T) -> None:
        for name in [own_namespace] if _is_local(term) else set(term.namespaces):
            self._by_name[name].add(term.label_selector, entry)
        if (selector := term.namespace_selector) is not None:
            if (key := encode(selector)) not in self._by_selector:
                self._by_selector[key] = SelectorIndex()
                self._selectors.add(
                    LabelSelector() if selector_problem(selector) else selector, key
                )
            self._by_selector[key].add(term.label_selector, (term, entry))

    def matching(self, pod: Pod) -> Iterator[T]:
        if pod.namespace in self._by_name:
            yield from self._by_name[pod.namespace].matching(pod.labels)
        labels = _namespace_labels(self._namespace_labels, pod.namespace)
        for key in self._selectors.matching(labels) if self._by_selector else ():
            for term, entry in self._by_selector[key].matching(pod.labels):
                if pod.namespace not in term.namespaces and selects(
                    term.namespace_selector, labels
                ):
                    yield entry


def term_key(term: PodAffinityTerm, own_namespace: str) -> bytes:
    """Returns a key that is equal for terms that mean the same, whichever pods have them."""
    return encode((term, own_namespace if _is_local(term) else None))


def _is_local(term: PodAffinityTerm) -> bool:
    return not term.namespaces and term.namespace_selector is None


def _namespace_labels(known: Mapping[str, Labels], namespace: str) -> Labels:
    return known.get(namespace) or {"kubernetes.io/metadata.name": namespace}
