"""Which pods there are, by class, and which of them each rule is about."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, wraps
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from webhook_sdk._scheduling.classes import PodClass
from webhook_sdk._scheduling.unknowns import is_readable
from webhook_sdk.pod_index import PodIndex, TermIndex, term_key
from webhook_sdk.selectors import selects
from webhook_sdk.shapes import (
    Labels,
    LabelSelector,
    PodAffinityTerm,
    TopologySpreadConstraint,
)
from webhook_sdk.views import HostPort, Pod

T = TypeVar("T")

_ANY_ADDRESS = "", "0.0.0.0"


class Selected:
    """The classes that one rule is about. Equal rules share one, so it can serve as a key."""

    __slots__ = ("classes",)

    def __init__(self, classes: Iterable[PodClass] = ()) -> None:
        self.classes = dict.fromkeys(classes)


class Rule(NamedTuple):
    """A term about `pods`, or one that `pods` have about another. Hard ones have no weight."""

    topology_key: str
    weight: int | None
    pods: Selected
    is_readable: bool = True


def _remembered(find: Callable[["Census", PodClass], T]) -> Callable[["Census", PodClass], T]:
    @wraps(find)
    def remembered(census: "Census", kind: PodClass) -> T:
        if (found := census.answers.get((find, kind))) is None:
            found = census.answers[find, kind] = find(census, kind)
        return found

    return remembered


class Census:
    """An index of the pods that never changes. Each search is made when it is first needed."""

    def __init__(
        self, members: Mapping[PodClass, Sequence[Pod]], namespace_labels: Mapping[str, Labels]
    ) -> None:
        self.members, self._namespace_labels = members, namespace_labels
        self._selections: dict[Hashable, Selected] = {}
        self.answers: dict[Hashable, Any] = {}

    @_remembered
    def avoided_by(self, kind: PodClass) -> list[Rule]:
        """Returns the rules of the class's own required anti-affinity."""
        pod = kind.sample
        return [
            Rule(term.topology_key, None, self._selected_by([term], pod.namespace))
            for term in pod.affinity.pod_anti_affinity.required
        ]

    @_remembered
    def avoiding(self, kind: PodClass) -> list[Rule]:
        """The required anti-affinity that others have against it."""
        return list(self._hard_terms.matching(kind.sample))

    @_remembered
    def companions_of(self, kind: PodClass) -> Selected:
        """The pods that match every term of its required affinity."""
        pod = kind.sample
        return self._selected_by(pod.affinity.pod_affinity.required, pod.namespace)

    @_remembered
    def requiring(self, kind: PodClass) -> list[PodClass]:
        """The classes for which it is a companion."""
        likely = self._affinity_terms.matching(kind.sample)
        return [other for other in likely if kind in self.companions_of(other).classes]

    @_remembered
    def pulls_on(self, kind: PodClass) -> list[Rule]:
        """Returns the class's preferences about other pods, and theirs about the class."""
        pod = kind.sample
        own = (
            Rule(term.topology_key, weight, self._selected_by([term], pod.namespace))
            for term, weight in _weighted_terms(pod)
        )
        return [*own, *(rule for rule in self._soft_terms.matching(pod) if rule.weight)]

    @_remembered
    def counted_by(self, kind: PodClass) -> list[Selected]:
        """Returns the pods that each of its spread constraints counts."""
        pod = kind.sample
        terms = (_counting(pod, constraint) for constraint in pod.topology_spread_constraints)
        return [self._selected_by(each, pod.namespace) for each in terms]

    @_remembered
    def siblings_of(self, kind: PodClass) -> Selected:
        """The pods of the same controller."""
        return self._owned_by(kind.controller_uid)

    def rivals_for(self, port: HostPort) -> Selected:
        """The pods that leave no room for another with this host port."""
        if port not in self._selections:
            self._selections[port] = Selected(
                kind
                for address, kind in self._port_users[port.protocol, port.port]
                if port.address in (address, *_ANY_ADDRESS) or address in _ANY_ADDRESS
            )
        return self._selections[port]

    def _owned_by(self, uid: str | None) -> Selected:
        if (key := ("owner", uid)) not in self._selections:
            self._selections[key] = Selected(() if uid is None else self._by_controller[uid])
        return self._selections[key]

    def _selected_by(self, terms: Sequence[PodAffinityTerm], namespace: str) -> Selected:
        key = tuple([term_key(term, namespace) for term in terms])
        if key not in self._selections:
            samples = self._index.selected_by(terms[0], namespace) if terms else []
            for term in terms[1:]:
                samples = [
                    pod
                    for pod in samples
                    if selects(term.label_selector, pod.labels)
                    and self._index.covers(term, namespace, pod.namespace)
                ]
            self._selections[key] = Selected(self._by_sample[pod.uid] for pod in samples)
        return self._selections[key]

    @cached_property
    def _by_sample(self) -> dict[str, PodClass]:
        return {kind.sample.uid: kind for kind in self.members}

    @cached_property
    def _index(self) -> PodIndex:
        return PodIndex([kind.sample for kind in self.members], self._namespace_labels)

    @cached_property
    def _by_controller(self) -> dict[str | None, list[PodClass]]:
        owned = defaultdict(list)
        for kind in self.members:
            owned[kind.controller_uid].append(kind)
        return owned

    @cached_property
    def _port_users(self) -> dict[tuple[str, int], list[tuple[str, PodClass]]]:
        users = defaultdict(list)
        for kind in self.members:
            for port in kind.sample.host_ports:
                users[port.protocol, port.port].append((port.address, kind))
        return users

    @cached_property
    def _with_rules(self) -> list[PodClass]:
        return [kind for kind in self.members if kind.has_pod_affinity]

    @cached_property
    def _hard_terms(self) -> TermIndex[Rule]:
        return self._terms(lambda pod: ((t, None) for t in pod.affinity.pod_anti_affinity.required))

    @cached_property
    def _soft_terms(self) -> TermIndex[Rule]:
        """A required affinity also draws its companions a little."""
        return self._terms(
            lambda pod: [
                *_weighted_terms(pod),
                *((t, 1) for t in pod.affinity.pod_affinity.required),
            ]
        )

    @cached_property
    def _affinity_terms(self) -> TermIndex[PodClass]:
        index = TermIndex[PodClass](self._namespace_labels)
        for kind in self._with_rules:
            for term in kind.sample.affinity.pod_affinity.required[:1]:
                index.add(term, kind.sample.namespace, kind)
        return index

    def _terms(
        self, terms_of: Callable[[Pod], Iterable[tuple[PodAffinityTerm, int | None]]]
    ) -> TermIndex[Rule]:
        index = TermIndex[Rule](self._namespace_labels)
        rules: dict[Hashable, Rule] = {}
        for kind in self._with_rules:
            namespace = kind.sample.namespace
            seen: dict[Hashable, int] = {}
            for term, weight in terms_of(kind.sample):
                same = term_key(term, namespace), weight
                seen[same] = seen.get(same, 0) + 1  # A term that is repeated counts each time.
                if (key := (same, seen[same])) not in rules:
                    # A hard rule that cannot be read may be about any pod.
                    readable = weight is not None or is_readable(term.label_selector)
                    rules[key] = Rule(term.topology_key, weight, Selected(), readable)
                    read = term if readable else replace(term, label_selector=LabelSelector())
                    index.add(read, namespace, rules[key])
                rules[key].pods.classes[kind] = None
        return index


def _weighted_terms(pod: Pod) -> Iterator[tuple[PodAffinityTerm, int]]:
    for sign, rules in ((1, pod.affinity.pod_affinity), (-1, pod.affinity.pod_anti_affinity)):
        for preference in rules.preferred:
            yield preference.pod_affinity_term, sign * min(max(preference.weight, 0), 100)


def _counting(pod: Pod, constraint: TopologySpreadConstraint) -> list[PodAffinityTerm]:
    if (selector := constraint.label_selector) is None:
        return []
    own = {key: pod.labels[key] for key in constraint.match_label_keys if key in pod.labels}
    labels, tests = {**selector.match_labels, **own}, selector.match_expressions
    if not labels and not tests:  # To the scheduler, an empty selector counts nothing here.
        return []
    narrowed = LabelSelector(match_labels=labels, match_expressions=tests)
    return [PodAffinityTerm(label_selector=narrowed)]
