"""`descheduler-sdk test`."""

import logging
from argparse import Namespace
from typing import Any

from host.cli.main import guarded
from host.errors import InputError
from host.files.yaml_documents import read_documents
from host.logs import log
from webhook_sdk import server
from webhook_sdk.testing.files import file_checks
from webhook_sdk.testing.protocol import protocol_checks
from webhook_sdk.testing.subject import Target, subject_for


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
    webhook = {
        "timeout": flags.timeout,
        "caFile": flags.ca_file,
        "certFile": flags.cert_file,
        "keyFile": flags.key_file,
        "tokenFile": flags.token_file,
    }
    args, passed, failed = _args(flags), 0, 0
    with subject_for(target, veto=flags.veto, name=flags.name, webhook=webhook) as subject:
        for check in (
            file_checks(subject, flags.words) if flags.words else protocol_checks(subject, args)
        ):
            print(check, flush=True)
            passed, failed = passed + (not check.faults), failed + bool(check.faults)
    print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


def _args(flags: Namespace) -> dict[str, Any]:
    values = [
        document.value for document in read_documents(flags.args.encode(errors="replace"), "--args")
    ]
    if len(values) != 1 or not isinstance(values[0], dict):
        raise InputError("--args: expected a mapping, such as '{maxPrice: 0.2}'")
    if values[0] and flags.words:
        raise InputError("--args is for the protocol check; a case has its own args")
    return values[0]
