"""Checks that hold for every strategy, veto and ranker, whatever it decides."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import msgspec

from host.cluster.builders import NOW
from host.harness.sample_cluster import PODS_PER_NODE, sample_cluster
from host.harness.subject import Check, Setting, Subject
from host.harness.trial import Trial, try_out
from webhook_sdk import PastDecision, RankResponse, StrategyRequest, StrategyResponse
from webhook_sdk.durations import parse_duration
from webhook_sdk.wire import Request

SMALL_NODES, LARGE_NODES = 4, 200

_LISTS = {"nodes", "candidates", "other_pods", "pending_pods", "node_sets", "evictions"}
_ALWAYS_INCLUDED = ["forecasts", "unreadyNodes", "eligibleNodes"]
_INCLUDES_BY_SCOPE = {
    "Cluster": [*_ALWAYS_INCLUDED, "otherPods", "pendingPods", "history"],
    "Node": [*_ALWAYS_INCLUDED, "otherPods"],
}
_ANSWER_PATHS = {
    "strategy": "$.evictions[{}].podUID",
    "veto": "$.vetoes[{}].podUID",
    "ranker": "$.costs",
}
_HISTORY = (
    PastDecision(
        pod_uid="moved", evicted=True, namespace="default", name="moved-1", node="removed",
        predicted_node="other", landed_node="other", decided_at=NOW,
    ),
    PastDecision(pod_uid="never-offered", evicted=False, code="NotOffered", decided_at=NOW),
)  # fmt: skip


def protocol_checks(subject: Subject, args: Mapping[str, Any]) -> Iterator[Check]:
    """Runs the checks on made-up clusters. Raises InputError."""
    if subject.resource:
        yield _resource_check(subject, args)
        return
    setting, path = _setting(subject, args), _ANSWER_PATHS[subject.role]

    first = try_out(subject, setting, alter=_with_history)
    yield Check("the reply follows the schema and repeats the uid", first.errors)
    if first.errors:
        return
    answers = _answers(first)
    note = f"{len(answers)} named" if answers else "it named none; a case file would test more"
    title = "it names only pods that were offered, once each, and nodes that exist"
    yield Check(title, first.strays, note)

    again = try_out(subject, setting, alter=_with_history)
    yield Check("it gives the same answer twice", _changes(path, answers, again))
    later = try_out(subject, setting, alter=lambda sent: with_unknown_fields(_with_history(sent)))
    yield Check("it ignores request fields that it does not know", _changes(path, answers, later))
    empty = try_out(subject, setting, alter=_emptied)
    yield Check("it copes with an empty cluster", _changes(path, [], empty))

    large = try_out(subject, replace(setting, objects=list(sample_cluster(LARGE_NODES))))
    yield Check(f"it copes with {LARGE_NODES * PODS_PER_NODE:,} pods in one request", large.faults)

    allowed = parse_duration(subject.registration.get("timeout", "10s")) / 2
    times = first.probe.slowest, large.probe.slowest
    slowest = max(times)
    late = [f"expected at most {allowed:.3g} s, took {slowest:.3g} s"] if slowest > allowed else []
    note = f"small {times[0] * 1000:.0f} ms, large {times[1] * 1000:.0f} ms"
    yield Check("it answers in half of its timeout", late, note)


def _setting(subject: Subject, args: Mapping[str, Any]) -> Setting:
    """A function gets what it declares. What a URL needs is not known, so it gets all there is."""
    given = subject.registration
    include = _INCLUDES_BY_SCOPE.get(given.get("scope", "Cluster"), _ALWAYS_INCLUDED)
    webhook = {
        "include": given.get("include", include),
        "annotations": given.get("annotations", ["*"]),
        "batchSize": LARGE_NODES * PODS_PER_NODE,
    }
    objects = list(sample_cluster(SMALL_NODES))
    return Setting(objects, args, webhook, moves={"closeNodes": True}, waits=False)


def _resource_check(subject: Subject, args: Mapping[str, Any]) -> Check:
    """A resource has no protocol to break, but its expression can trip over a missing key."""
    report = try_out(subject, Setting(list(sample_cluster(SMALL_NODES)), args)).report
    faults = [notice.message for notice in (*report.errors, *report.warnings)]
    return Check("it compiles, and gives true or false for pods of many shapes", faults)


def _answers(trial: Trial) -> list[str]:
    answers: list[str] = []
    for _, reply in trial.probe.calls:
        if isinstance(reply, RankResponse):
            answers += sorted(f"{cost} for {uid}" for uid, cost in (reply.costs or {}).items())
        else:
            entries = reply.evictions if isinstance(reply, StrategyResponse) else reply.vetoes
            answers += [entry.pod_uid for entry in entries or ()]
    return answers


def _changes(path: str, expected: list[str], trial: Trial) -> list[str]:
    if trial.errors or expected == (got := _answers(trial)):
        return trial.errors
    pairs = enumerate(zip([*expected, "nothing"], [*got, "nothing"], strict=False))
    index, (wanted, found) = next((i, pair) for i, pair in pairs if pair[0] != pair[1])
    return [f"{path.format(index)}: expected {wanted}, got {found}"]


def _with_history(request: Request) -> Request:
    """A first run has none. Its pods and nodes are gone, as they often are by the next run."""
    if isinstance(request, StrategyRequest) and "history" in (request.included or ()):
        return msgspec.structs.replace(request, history=_HISTORY)
    return request


def _emptied(request: Request) -> Request:
    lists = _LISTS.intersection(request.__struct_fields__)
    return msgspec.structs.replace(request, **dict.fromkeys(lists, ()))


def with_unknown_fields(request: Request) -> Any:
    """Returns the request as a later host might send it.

    Every object that is not a map gets a new field.
    """
    fields = {name: _extended(value) for name, value in msgspec.structs.asdict(request).items()}
    fields["capabilities"] = (*request.capabilities, "addedLater")
    later = msgspec.defstruct(
        "Later", [("added_later", bool, True)], bases=(type(request),), kw_only=True
    )
    return later(**fields)


def _extended(value: Any) -> Any:
    if isinstance(value, msgspec.Struct):
        names = zip(value.__struct_encode_fields__, value.__struct_fields__, strict=True)
        known = {key: _extended(getattr(value, name)) for key, name in names}
        return known | {"addedLater": {"list": [1, "two", None]}}
    return list(map(_extended, value)) if isinstance(value, tuple) else value
