"""Warnings about policies that are valid but cannot be what their author meant."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from host.net.urls import is_loopback
from host.policy.document import PolicyDocument
from host.policy.model import Profile
from webhook_sdk import LabelSelector, Requirement
from webhook_sdk.conform import KeyPath, Problem, suggest
from webhook_sdk.selectors import holds, parse_selector

_SOURCES = ("KubernetesMetrics", "Prometheus")


def advise(document: PolicyDocument, profiles: Sequence[Profile]) -> Iterator[Problem]:
    yield from _impossible_selectors(document, profiles)
    yield from _opposed_utilization(profiles)
    for index, provider in enumerate(document.metrics_providers):
        path: KeyPath = ("metricsProviders", index)
        if provider.source not in _SOURCES:
            advice = suggest(provider.source, _SOURCES)
            yield Problem((*path, "source"), f"unknown source, ignored; {advice}")
        server = provider.prometheus
        plain = server and server.url.startswith("http:") and not is_loopback(server.url)
        if server and plain and server.auth_token:
            yield Problem((*path, "prometheus", "url"), "the token will travel unencrypted")


def _impossible_selectors(
    document: PolicyDocument, profiles: Sequence[Profile]
) -> Iterator[Problem]:
    if key := _contradiction(parse_selector(document.node_selector)):
        yield Problem(("nodeSelector",), _can_match_nothing(key))
        return
    for index, profile in enumerate(profiles):
        if key := _contradiction(profile.node_selector):
            yield Problem(("profiles", index, "nodeSelector"), _can_match_nothing(key))
        if key := _contradiction(parse_selector(profile.evictor.node_selector)):
            message = f"DefaultEvictor's nodeSelector {_can_match_nothing(key)}"
            yield Problem(("profiles", index, "pluginConfig"), message)


def _can_match_nothing(key: str) -> str:
    return f"can match no node: a comma means 'and'; for either value write '{key} in (a,b)'"


def _contradiction(selector: LabelSelector) -> str | None:
    """A key whose tests no value can pass together."""
    tests: dict[str, list[Requirement]] = defaultdict(list)
    for test in selector.match_expressions:
        tests[test.key].append(test)
    for key, group in tests.items():
        values = {"\0unlisted", *(value for test in group for value in test.values)}
        for test in group:
            if test.operator in ("Gt", "Lt"):
                values |= {str(int(test.values[0]) + step) for step in (-1, 1)}
        options = [{}, *({key: value} for value in values)]
        if not any(all(holds(test, labels) for test in group) for labels in options):
            return key
    return None


def _opposed_utilization(profiles: Sequence[Profile]) -> Iterator[Problem]:
    def enabling(name: str) -> list[Profile]:
        return [profile for profile in profiles if any(s.name == name for s in profile.balance)]

    for high in enabling("HighNodeUtilization"):
        for low in enabling("LowNodeUtilization"):
            both = (*high.node_selector.match_expressions, *low.node_selector.match_expressions)
            if not _contradiction(LabelSelector(match_expressions=both)):
                yield Problem(
                    ("profiles", profiles.index(high), "plugins", "balance"),
                    "LowNodeUtilization spreads pods and HighNodeUtilization packs them; "
                    "on the same nodes they undo each other's work",
                )
                return
