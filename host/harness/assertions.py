"""The harness as functions for pytest.

`target` is a decorated function, a webhook's URL, or the Path of a DeschedulerStrategy's file.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from os import PathLike, fspath
from typing import Any

from host.cluster.builders import NOW
from host.cycle.report import Report
from host.harness.files import file_checks
from host.harness.handovers import handover_checks
from host.harness.migrations import migration_checks
from host.harness.objects import Object
from host.harness.protocol import protocol_checks
from host.harness.subject import Check, Setting, Subject, Target, short_name, subject_for
from host.harness.trial import try_out
from host.harness.webhook_keys import grants_in
from host.kube.official_client import plain_objects
from webhook_sdk import Decision

Options = Mapping[str, Any] | None


@dataclass(frozen=True)
class Result:
    """Pods are named `name` in the namespace `default`, and `namespace/name` elsewhere."""

    evicted: list[str]
    refused: dict[str, str]
    report: Report
    decisions: dict[str, Decision] = field(default_factory=dict)


def run(
    target: Target,
    objects: Iterable[object],
    *,
    args: Options = None,
    webhook: Options = None,
    evictor: Options = None,
    now: datetime = NOW,
    veto: bool = False,
    ranker: bool = False,
    safety: Options = None,
    moves: Options = None,
    costs: Mapping[str, float] | None = None,
    handover: bool = False,
) -> Result:
    """One cycle on these objects, which are mappings, or models of the `kubernetes` package.

    Raises AssertionError if the target breaks the protocol.
    """
    with subject_for(
        target, veto=veto, ranker=ranker, handover=handover, webhook=webhook
    ) as subject:
        cluster = _mappings(objects, subject)
        setting = Setting(
            cluster, args or {}, {}, evictor or {}, now, safety or {}, moves or {}, costs or {}
        )
        trial = try_out(subject, setting)
    _require([Check(subject.name, trial.faults)])
    report = trial.report
    refused = {short_name(entry): entry.code.value for entry in report.refusals}
    return Result(
        [short_name(entry) for entry in report.evictions], refused, report, trial.decisions
    )


def check_cases(
    target: Target,
    *paths: str | PathLike[str],
    webhook: Options = None,
    veto: bool = False,
    ranker: bool = False,
    handover: bool = False,
) -> None:
    """Run case files, recordings or folders of them. Raises AssertionError with the differences."""
    if not paths:
        raise TypeError("check_cases needs at least one path")
    with subject_for(
        target, veto=veto, ranker=ranker, handover=handover, webhook=webhook
    ) as subject:
        _require(file_checks(subject, [fspath(path) for path in paths]))


def check_protocol(
    target: Target,
    *,
    args: Options = None,
    webhook: Options = None,
    veto: bool = False,
    ranker: bool = False,
) -> None:
    """Raises AssertionError with each check that failed."""
    with subject_for(target, veto=veto, ranker=ranker, webhook=webhook) as subject:
        if subject.role == "handover":
            raise TypeError("check_handover checks the protocol of a handover webhook")
        _require(protocol_checks(subject, args or {}))


def check_migration(
    target: Target,
    *,
    pod: object = None,
    node: str | None = None,
    args: Options = None,
    webhook: Options = None,
) -> str | None:
    """REALLY asks a migration webhook to start a replacement of `pod` on `node`, and leaves it.

    Returns its name, or None if the webhook declined. Raises AssertionError as check_protocol does.
    """
    with subject_for(target, migration=True, webhook=webhook) as subject:
        given = None if pod is None else _mappings([pod], subject)[0]
        checks, replacement = migration_checks(subject, args or {}, given, node)
    _require(checks)
    return replacement


def check_handover(
    target: Target,
    *,
    pod: object = None,
    node: str | None = None,
    args: Options = None,
    webhook: Options = None,
) -> None:
    """REALLY sends a handover webhook each phase for `pod`. Raises as check_protocol does."""
    with subject_for(target, handover=True, webhook=webhook) as subject:
        if subject.role != "handover":
            raise TypeError("check_handover is for handover webhooks")
        given = None if pod is None else _mappings([pod], subject)[0]
        _require(handover_checks(subject, args or {}, given, node))


def _mappings(objects: Iterable[object], subject: Subject) -> list[Object]:
    """A list, such as a V1PodList, stands for its items."""
    grants = grants_in(subject.registration)
    found: list[Object] = []
    for value in plain_objects(objects, grants):
        kind = str(value.get("kind"))
        if kind.endswith("List") and isinstance(value.get("items"), list | tuple):
            implied = {"apiVersion": value.get("apiVersion"), "kind": kind.removesuffix("List")}
            found += (implied | item for item in value["items"])
        else:
            found.append(value)
    return found


def _require(checks: Iterable[Check]) -> None:
    if failed := [check for check in checks if check.faults]:
        raise AssertionError("\n".join(map(str, failed)))
