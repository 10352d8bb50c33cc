"""`descheduler-sdk test`."""

import logging
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from host.cli.main import guarded
from host.errors import InputError
from host.files.reading import read_utf8
from host.files.yaml_documents import read_documents
from host.harness.files import file_checks
from host.harness.handovers import handover_checks
from host.harness.migrations import migration_checks
from host.harness.objects import Object
from host.harness.protocol import protocol_checks
from host.harness.subject import MAX_MANIFEST_BYTES, Check, Subject, Target, read_team, subject_for
from host.logs import log
from webhook_sdk import Handover, Migration, server
from webhook_sdk.targets import UsageError, import_function


def run_command(target: Target, flags: Namespace) -> int:
    levels = {logger: logger.level for logger in (log, server.log)}
    for logger in levels:
        logger.setLevel(logging.CRITICAL)  # each check reports its own failure
    try:
        return guarded(lambda: _run(target, flags))
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


def _run(target: Target, flags: Namespace) -> int:
    webhook: dict[str, Any] = {
        "timeout": flags.timeout,
        "caFile": flags.ca_file,
        "certFile": flags.cert_file,
        "keyFile": flags.key_file,
        "tokenFile": flags.token_file,
    }
    if objects := read_args(flags.objects, "--objects"):
        webhook["objects"] = objects
    team, target = _team_and_target(target, flags)
    args, passed, failed = read_args(flags.args), 0, 0
    if args and flags.words:
        raise InputError("--args is for the protocol check; a case has its own args")
    migration = isinstance(target, Migration) or (flags.migration and isinstance(target, str))
    handover = isinstance(target, Handover) or (flags.handover and isinstance(target, str))
    _check_flags(flags, migration=migration, handover=handover)
    with subject_for(
        target,
        veto=flags.veto,
        ranker=flags.ranker,
        migration=migration,
        handover=handover,
        name=flags.name,
        webhook=webhook,
    ) as subject:
        if team and (subject.role != "strategy" or migration):
            raise InputError("only a strategy can serve a TeamStrategy")
        for check in _checks(replace(subject, team=team), flags, args, migration=migration):
            print(check, flush=True)
            passed, failed = passed + (not check.faults), failed + bool(check.faults)
    print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


def _team_and_target(target: Target, flags: Namespace) -> tuple[Object | None, Target]:
    """A TeamStrategy's manifest comes first, and then the function or the URL that serves it."""
    words = flags.words
    if isinstance(target, Path) and (team := read_team(str(target))):
        if not words or ":" not in words[0]:
            raise InputError(f"{target}: say what serves it, with MODULE:FUNCTION or --url URL")
        try:
            target = import_function(words.pop(0))
        except UsageError as error:
            raise InputError(str(error)) from None
    elif not isinstance(target, Path) and words and (team := read_team(words[0])):
        del words[0]
    else:
        return None, target
    if not words:  # the protocol check's own pods are in this namespace
        team = {**team, "metadata": {**team["metadata"], "namespace": "default"}}
    return team, target


def _check_flags(flags: Namespace, *, migration: bool, handover: bool) -> None:
    if flags.handover and not handover:
        raise InputError("--handover is for --url; a function needs @handover in its place")
    if handover and (flags.migration or (flags.words and (flags.pod or flags.node))):
        raise InputError("a handover webhook takes no --migration, and a case no --pod or --node")
    if migration and (flags.words or flags.veto or flags.ranker):
        raise InputError(
            "a migration webhook has only a protocol check: no files, and no --veto or --ranker"
        )
    if not migration and not handover and (flags.migration or flags.pod or flags.node):
        raise InputError(
            "--migration, --pod and --node are for a migration webhook: "
            "--url URL --migration, or a function made with @migration. "
            "A handover webhook takes the last two as well"
        )


def _checks(
    subject: Subject, flags: Namespace, args: dict[str, Any], *, migration: bool
) -> Iterable[Check]:
    if flags.words:
        return file_checks(subject, flags.words)
    pod = None if flags.pod is None else _read_pod(flags.pod)
    if subject.role == "handover":
        return handover_checks(subject, args, pod, flags.node)
    if not migration:
        return protocol_checks(subject, args)
    print("This really asks the webhook to start a replacement, and removes nothing.", flush=True)
    return migration_checks(subject, args, pod, flags.node)[0]


def _read_pod(path: str) -> dict[str, Any]:
    values = [
        document.value for document in read_documents(read_utf8(path, MAX_MANIFEST_BYTES), path)
    ]
    if len(values) != 1 or not isinstance(values[0], dict):
        raise InputError(f"{path}: expected one Pod, as `kubectl get pod NAME -o yaml` prints it")
    return values[0]


def read_args(text: str, flag: str = "--args") -> dict[str, Any]:
    values = [each.value for each in read_documents(text.encode(errors="replace"), flag)]
    if len(values) != 1 or not isinstance(values[0], dict):
        raise InputError(f"{flag}: expected a mapping, such as '{{key: value}}'")
    return values[0]
