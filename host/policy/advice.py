"""Warnings about policies that are valid but cannot be what their author meant."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice
from operator import or_
from typing import Any

from msgspec.structs import astuple

from host.net.urls import is_loopback
from host.policy.document import PolicyDocument
from host.policy.model import Profile
from host.policy.name_lists import impossible_names
from host.policy.safety import Window
from host.policy.unwrapping import key_ignoring_case
from host.strategies import PACKING
from host.strategies.low_utilization import LowNodeUtilizationArgs
from webhook_sdk import LabelSelector, Requirement
from webhook_sdk.conform import KeyPath, Problem, suggest
from webhook_sdk.selectors import holds, parse_selector

_SOURCES = ("KubernetesMetrics", "Prometheus")
# At most this many pairs of profiles are compared, since advice is not worth a slow start.
_MOST_COMPARISONS = 50_000

_Tests = tuple[Requirement, ...]


def advise(
    written: Any, document: PolicyDocument, profiles: Sequence[Profile]
) -> Iterator[Problem]:
    """Yields warnings about a policy that is valid.

    `written` is the plain value, which still tells an empty list from an absent one.
    """
    yield from impossible_names(document.webhooks, ("webhooks",))
    yield from _idle_webhooks(document, profiles)
    yield from _open_windows(written, document.safety.windows)
    yield from _impossible_selectors(document, profiles)
    for packer in ("HighNodeUtilization", "ConsolidateNodes"):
        yield from _opposed_utilization(profiles, packer)
    yield from _unable_to_close(document, profiles)
    yield from _forgetful(document)
    yield from _at_odds_with_check(document, profiles)
    for index, webhook in enumerate(document.webhooks):
        if webhook.may_close_nodes and not document.moves.close_nodes:
            yield Problem(("webhooks", index, "mayCloseNodes"), "it also needs moves.closeNodes")
    for index, provider in enumerate(document.metrics_providers):
        path: KeyPath = ("metricsProviders", index)
        if provider.source not in _SOURCES:
            advice = suggest(provider.source, _SOURCES)
            yield Problem((*path, "source"), f"unknown source, ignored; {advice}")
        server = provider.prometheus
        if server and provider.source == "KubernetesMetrics":
            yield Problem((*path, "prometheus"), "ignored: it needs source Prometheus")
        plain = server and server.url.lower().startswith("http:") and not is_loopback(server.url)
        if server and plain and server.auth_token:
            yield Problem((*path, "prometheus", "url"), "the token will travel unencrypted")


def advise_on_args(args: object, path: KeyPath) -> Iterator[Problem]:
    """Yields warnings on the parsed arguments of DefaultEvictor or a built-in strategy."""
    yield from impossible_names(args, path)
    metrics = args.metrics_utilization if isinstance(args, LowNodeUtilizationArgs) else None
    if metrics and metrics.metrics_server and metrics.prometheus:
        message = "this wins over prometheus, whose query is never asked; remove one of the two"
        yield Problem((*path, "metricsUtilization", "metricsServer"), message)


def _idle_webhooks(document: PolicyDocument, profiles: Sequence[Profile]) -> Iterator[Problem]:
    """Warns of webhooks that no profile uses, unless a profile disables them by name."""
    points = [point for section in document.profiles for point in astuple(section.plugins)]
    named = {name for point in points for name in (*point.enabled, *point.disabled)}
    named.update(veto.name for profile in profiles for veto in profile.vetoes)
    for index, webhook in enumerate(document.webhooks):
        if webhook.name not in named and not webhook.role:
            message = (
                f"no profile enables {webhook.name}, so it is never called; a veto belongs "
                "under plugins.preevictionfilter, and a strategy under deschedule or balance"
            )
            yield Problem(("webhooks", index, "name"), message)


def _open_windows(written: Any, windows: Sequence[Window]) -> Iterator[Problem]:
    safety = written.get(key_ignoring_case(written, "safety")) or {}
    if not windows and any(key.lower() == "windows" for key in safety):
        message = "an empty list allows evictions at all times; to allow none, use --dry-run"
        yield Problem(("safety", "windows"), message)
    for index, window in enumerate(windows):
        if not window.days and (window.start, window.end) == (Window().start, Window().end):
            message = "this window is always open; give it days, or a start and an end"
            yield Problem(("safety", "windows", index), message)


def _forgetful(document: PolicyDocument) -> Iterator[Problem]:
    if document.rate_limits and not document.safety.ledger:
        lost = "without safety.ledger they are forgotten at a restart or a failover"
        yield Problem(("rateLimits",), f"{lost}, and a single run refuses to start")


def _at_odds_with_check(document: PolicyDocument, profiles: Sequence[Profile]) -> Iterator[Problem]:
    spreads = document.safety.scheduler_scoring == "LeastAllocated"
    for index, profile in enumerate(profiles):
        if document.moves.steer and not profile.placement_check:
            message = f"it needs safety.placementCheck, so profile {profile.name!r} is not steered"
            yield Problem(("moves", "steer"), message)
        packs = any(s.name == "HighNodeUtilization" and s.is_built_in for s in profile.balance)
        if packs and spreads and profile.placement_check and not document.moves.steer:
            yield Problem(
                ("profiles", index, "plugins", "balance"),
                "HighNodeUtilization needs a scheduler that packs; if yours does, set "
                "safety.schedulerScoring: MostAllocated, or its pods are refused as WouldReturn",
            )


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
    tests: dict[str, dict[str, list[Requirement]]] = defaultdict(lambda: defaultdict(list))
    for test in selector.match_expressions:
        tests[test.key][test.operator].append(test)
    return next((key for key, group in tests.items() if not _can_pass(key, group)), None)


def _can_pass(key: str, by_operator: dict[str, list[Requirement]]) -> bool:
    if "DoesNotExist" in by_operator:
        return by_operator.keys() <= {"DoesNotExist", "NotIn"}
    tightest = [
        pick(by_operator[operator], key=lambda test: int(test.values[0]))
        for operator, pick in (("Gt", max), ("Lt", min))
        if operator in by_operator
    ]
    if "In" not in by_operator:
        return len(tightest) < 2 or int(tightest[0].values[0]) + 1 < int(tightest[1].values[0])
    values = set.intersection(*(set(test.values) for test in by_operator["In"]))
    values.difference_update(*(test.values for test in by_operator["NotIn"]))
    return any(all(holds(test, {key: value}) for test in tightest) for value in values)


def _opposed_utilization(profiles: Sequence[Profile], packer: str) -> Iterator[Problem]:
    def enabling(name: str) -> dict[int, _Tests]:
        return {
            index: profile.node_selector.match_expressions
            for index, profile in enumerate(profiles)
            if any(step.name == name and step.is_built_in for step in profile.balance)
        }

    pairs = _likely_overlaps(enabling(packer), enabling("LowNodeUtilization"))
    for index, both in islice(pairs, _MOST_COMPARISONS):
        if not _contradiction(LabelSelector(match_expressions=both)):
            yield Problem(
                ("profiles", index, "plugins", "balance"),
                f"LowNodeUtilization spreads pods and {packer} packs them; "
                "on the same nodes they undo each other's work",
            )
            return


def _likely_overlaps(
    these: dict[int, _Tests], those: dict[int, _Tests]
) -> Iterator[tuple[int, _Tests]]:
    """Pairs of selectors, joined. Those that demand other values of one label are left out."""
    others = list(dict.fromkeys(those.values()))
    # The other selectors as the bits of integers, by the label or the value that they demand.
    demanding: dict[tuple[str, ...], int] = defaultdict(int)
    for position, tests in enumerate(others):
        for test in (test for test in tests if test.operator == "In"):
            for demand in ((test.key,), *((test.key, value) for value in test.values)):
                demanding[demand] |= 1 << position
    for index, tests in these.items():
        left = (1 << len(others)) - 1
        for test in (test for test in tests if test.operator == "In"):
            agreeing = reduce(or_, (demanding[test.key, value] for value in test.values), 0)
            left &= agreeing | ~demanding[test.key,]
        while left:
            left ^= 1 << (position := left.bit_length() - 1)
            yield index, (*tests, *others[position])


def _unable_to_close(document: PolicyDocument, profiles: Sequence[Profile]) -> Iterator[Problem]:
    for index, profile in enumerate(() if document.moves.close_nodes else profiles):
        for step in (step for step in profile.balance if step.target in PACKING.values()):
            message = f"{step.name} does nothing without moves.closeNodes"
            yield Problem(("profiles", index, "plugins", "balance"), message)
