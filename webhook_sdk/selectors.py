"""Label selectors: matching, Kubernetes' syntax checks, and the string form."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Generic, TypeVar

from webhook_sdk.shapes import Labels, LabelSelector, Requirement

T = TypeVar("T")

_NAME = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = re.compile(rf"{_DNS_LABEL}(\.{_DNS_LABEL})*")
_INTEGER = re.compile(r"[-+]?[0-9]{1,19}")
_NAME_RULE = (
    "up to 63 letters, digits, '-', '_' and '.', starting and ending with a letter or digit"
)

_WORD = r"[^\s!=<>(),]"
_CLAUSE = re.compile(
    rf"""\s*+(?:
        !\s*+(?P<absent>{_WORD}++)
      | (?P<key>{_WORD}++)
        (?: \s*+(?P<sign>==|=|!=|>|<)\s*+(?P<value>{_WORD}*+)
          | \s++(?P<set>in|notin)\s*+\((?P<values>[^()]*+)\)
        )?
    )\s*+(?:,(?!\s*+\Z)|\Z)""",
    re.VERBOSE,
)
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn"}
_OPERATORS |= {">": "Gt", "<": "Lt"}


def is_subdomain(name: str) -> bool:
    """Whether this can be the name of a Kubernetes object."""
    return len(name) <= 253 and _SUBDOMAIN.fullmatch(name) is not None


def holds(requirement: Requirement, labels: Labels) -> bool:
    """Whether the labels pass one test. An unknown operator passes nothing."""
    value, operator = labels.get(requirement.key), requirement.operator
    if operator == "In":
        return value in requirement.values
    if operator == "NotIn":
        return value not in requirement.values
    if operator == "Exists":
        return value is not None
    if operator == "DoesNotExist":
        return value is None
    if operator not in ("Gt", "Lt") or value is None or len(requirement.values) != 1:
        return False
    bound = requirement.values[0]
    if not (_INTEGER.fullmatch(value) and _INTEGER.fullmatch(bound)):
        return False
    return int(value) > int(bound) if operator == "Gt" else int(value) < int(bound)


def selects(selector: LabelSelector | None, labels: Labels) -> bool:
    """Whether the selector matches. As in a pod's spec, None selects nothing."""
    if selector is None or not selector.match_labels.items() <= labels.items():
        return False
    return not selector.match_expressions or all(
        holds(requirement, labels) for requirement in selector.match_expressions
    )


@lru_cache(maxsize=8192)
def requirement_problem(requirement: Requirement, *, numeric: bool = False) -> str | None:
    """Why Kubernetes would reject the test. Only node selectors allow the `numeric` operators."""
    key, operator, values = requirement.key, requirement.operator, requirement.values
    prefix, slash, name = key.rpartition("/")
    if not _NAME.fullmatch(name) or (slash and not is_subdomain(prefix)):
        return f"{key!r} is not a label key: use {_NAME_RULE}, after an optional 'domain/'"
    if operator in ("In", "NotIn"):
        if not values:
            return f"{operator} on {key!r} needs at least one value"
    elif operator in ("Exists", "DoesNotExist"):
        if values:
            return f"{operator} on {key!r} takes no values"
    elif numeric and operator in ("Gt", "Lt"):
        if len(values) != 1 or not _INTEGER.fullmatch(values[0]):
            return f"{operator} on {key!r} needs one whole number"
    else:
        return f"{operator!r} is not an operator: use In, NotIn, Exists or DoesNotExist"
    for value in values:
        if value and not _NAME.fullmatch(value):
            return f"{value!r} is not a label value: use {_NAME_RULE}"
    return None


def selector_problem(selector: LabelSelector | None) -> str | None:
    """Why Kubernetes would reject the selector, or None if it is valid."""
    if selector is None:
        return None
    pairs = selector.match_labels.items()
    tests = [Requirement(key=key, operator="In", values=(value,)) for key, value in pairs]
    return next(filter(None, map(requirement_problem, [*tests, *selector.match_expressions])), None)


def parse_selector(text: str) -> LabelSelector:
    """Read the form `a=b,c!=d,e in (x,y),!f`. Raises ValueError."""
    requirements = []
    position, text = 0, text.strip()
    while position < len(text):
        clause = _CLAUSE.match(text, position)
        if clause is None:
            raise ValueError(
                f"cannot read the selector at {text[position : position + 40]!r}: "
                "write it like 'a=b,c!=d,e in (x,y),!f'"
            )
        requirement = _requirement(clause)
        if problem := requirement_problem(requirement, numeric=True):
            raise ValueError(problem)
        requirements.append(requirement)
        position = clause.end()
    return LabelSelector(match_expressions=tuple(requirements))


def _requirement(clause: re.Match[str]) -> Requirement:
    if clause["absent"]:
        return Requirement(key=clause["absent"], operator="DoesNotExist")
    if clause["sign"]:
        operator = _OPERATORS[clause["sign"]]
        return Requirement(key=clause["key"], operator=operator, values=(clause["value"],))
    if clause["set"]:
        values = tuple(value.strip() for value in clause["values"].split(","))
        return Requirement(key=clause["key"], operator=_OPERATORS[clause["set"]], values=values)
    return Requirement(key=clause["key"], operator="Exists")


def anchors(selector: LabelSelector) -> list[list[tuple[str, str]]]:
    """Lists of labels, such that whatever the selector matches has one label from each list."""
    found = [[pair] for pair in selector.match_labels.items()]
    for test in selector.match_expressions:
        if test.operator == "In":
            found.append([(test.key, value) for value in dict.fromkeys(test.values)])
    return found


class SelectorIndex(Generic[T]):
    """Finds the entries whose selector matches some labels, without trying every selector."""

    def __init__(self) -> None:
        self._anchored: dict[tuple[str, str], list[tuple[LabelSelector, T]]] = defaultdict(list)
        self._rest: list[tuple[LabelSelector, T]] = []

    def add(self, selector: LabelSelector | None, entry: T) -> None:
        """Add an entry. A missing or invalid selector matches nothing."""
        if selector is None or selector_problem(selector):
            return
        if choices := anchors(selector):
            # Many selectors share a label such as `managed-by`: file under the least crowded.
            pairs = min(choices, key=lambda pairs: sum(len(self._anchored[p]) for p in pairs))
            for pair in pairs:
                self._anchored[pair].append((selector, entry))
        else:
            self._rest.append((selector, entry))

    def matching(self, labels: Labels) -> Iterator[T]:
        for entries in (self._rest, *filter(None, map(self._anchored.get, labels.items()))):
            for selector, entry in entries:
                if selects(selector, labels):
                    yield entry
