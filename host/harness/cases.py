"""Case files: a small cluster, and the pods that should go."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, Literal

from msgspec.structs import asdict

from host.cluster.builders import NOW
from host.cluster.case_cluster import key_of, node_names
from host.cycle.ledger.stores import MemoryLedger
from host.cycle.report import Report
from host.errors import InputError
from host.files.yaml_documents import Document
from host.harness.expectations import Cycle, differences, plain
from host.harness.objects import Object
from host.harness.subject import Check, Setting, Subject
from host.harness.trial import try_out
from host.policy.loading import located
from webhook_sdk import Cause
from webhook_sdk.conform import ConformError, KeyPath, Problem, conform, suggest
from webhook_sdk.durations import Duration, parse_duration


class LaterCycle(Cycle, frozen=True, kw_only=True):
    """The evicted pods are gone. What it lists joins the cluster, or replaces its namesake."""

    after: Duration = "5m"
    """How long after the cycle before it runs, unless `now` is set."""


class Case(Cycle, frozen=True, kw_only=True):
    """One test of a webhook. For a veto, a ranker or a handover, every candidate is proposed."""

    api_version: Literal["descheduler-host.io/v1"] = "descheduler-host.io/v1"
    """The version of the format."""
    kind: Literal["Case"] = "Case"
    """The kind of document."""
    name: str = ""
    """What the case shows."""
    args: dict[str, Any] = {}
    """The `args` that a profile would give."""
    webhook: dict[str, Any] = {}
    """Keys of the registration, such as `annotations` and `include`."""
    evictor: dict[str, Any] = {}
    """DefaultEvictor's `args`."""
    safety: dict[str, Any] = {}
    """The policy's `safety`."""
    moves: dict[str, Any] = {}
    """The policy's `moves`. `closeNodes` brings `mayCloseNodes`."""
    prices: dict[str, Any] = {}
    """The policy's `prices`."""
    then: tuple[LaterCycle, ...] = ()
    """Further cycles, in which the host remembers the strategy's `state`."""

    def setting(self, cycle: Cycle, objects: list[Object], now: datetime) -> Setting:
        costs = {plain(name): cost for name, cost in (self.costs | cycle.costs).items()}
        policy = self.args, self.webhook, self.evictor
        cause = Cause(**asdict(cycle.cause)) if cycle.cause else Cause()
        return Setting(objects, *policy, now, self.safety, self.moves, costs, cause, self.prices)


def run_case(subject: Subject, document: Document) -> Check:
    """Runs one case of a file. Raises InputError."""
    place = f"{document.name}:{document.line(())}"
    try:
        case = conform(document.value, Case)
        faults, warnings = _run(subject, case)
    except ConformError as error:
        raise InputError(*located(document, error.problems)) from None
    except InputError as error:
        raise InputError(*(f"{place}: {line}" for line in error.args)) from None
    note = "; ".join(f"warning: {message}" for message in dict.fromkeys(warnings))
    return Check(f"{place} {case.name}".strip(), faults, note)


def _run(subject: Subject, case: Case) -> tuple[list[str], list[str]]:
    """The faults of the first cycle that has any, and the warnings."""
    objects: list[Object] = []
    ledger, now, warnings = MemoryLedger(), NOW, []
    for number, cycle in enumerate((case, *case.then)):
        try:
            now = _time_of(cycle, now)
            objects = _updated(objects, cycle, now)
            if problems := list(_unknown_names(cycle, objects)):
                raise ConformError(problems)
        except ConformError as error:
            path: KeyPath = ("then", number - 1) if number else ()
            moved = [Problem((*path, *p.path), p.message) for p in error.problems]
            raise ConformError(moved) from None
        trial = try_out(subject, case.setting(cycle, objects, now), ledger=ledger)
        warnings += [notice.message for notice in trial.report.warnings]
        if faults := trial.faults or list(differences(cycle, trial, subject.role)):
            if subject.team:
                faults.append(f"  A team sees only the namespace {key_of(subject.team)[1]}")
            return [f"cycle {number + 1}: {f}" if case.then else f for f in faults], warnings
        objects = _remaining(objects, trial.report)
    return [], warnings


def _time_of(cycle: Cycle, before: datetime) -> datetime:
    if cycle.now or not isinstance(cycle, LaterCycle):
        return cycle.now or before
    try:
        return before + timedelta(seconds=parse_duration(cycle.after))
    except (ValueError, OverflowError) as error:
        raise ConformError([Problem(("after",), str(error))]) from None


def _updated(objects: list[Object], cycle: Cycle, now: datetime) -> list[Object]:
    listed = [*cycle.built(now, node_names(objects)), *cycle.objects]
    replaced = set(map(key_of, listed))
    return [*(value for value in objects if key_of(value) not in replaced), *listed]


def _remaining(objects: list[Object], report: Report) -> list[Object]:
    gone = {("Pod", e.namespace, e.name) for e in report.evictions if not e.in_progress}
    return [value for value in objects if key_of(value) not in gone]


def _unknown_names(cycle: Cycle, objects: list[Object]) -> Iterator[Problem]:
    pods = {plain(f"{ns}/{name}") for kind, ns, name in map(key_of, objects) if kind == "Pod"}
    known = {"pod": pods, "node": node_names(objects)}
    for key, kind, name in cycle.names():
        if name not in known[kind]:
            advice = suggest(name, sorted(known[kind]))
            yield Problem((key,), f"there is no {kind} {name}; {advice}")
