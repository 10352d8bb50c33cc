"""Choosing the command, and turning failures into a message and an exit status."""

import errno
import io
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from host.cli import cleanup, commands, draining, flags, history, inspecting, pausing, previews, run
from host.errors import HostError, InputError
from host.logs import configure_logs, log
from host.policy.catalog import Catalog
from host.text import printable
from webhook_sdk import Ranker, Strategy, Veto
from webhook_sdk.conform import suggest

PROGRAM = "descheduler-host"


class Command(NamedTuple):
    summary: str
    add_flags: Callable[[flags.Parser], None]
    execute: Callable[[Namespace, Catalog], int]


EVICT = Command("Evict the pods that the policy's strategies choose.", run.add_flags, run.run)
COMMANDS = {
    "inspect": Command(
        "Show what blocks drains, and what is wasted.", inspecting.inspect_flags, inspecting.inspect
    ),
    "drain": Command(
        "Empty nodes, starting each replacement first.", draining.drain_flags, draining.drain
    ),
    "move": Command("Ask a running host to move one pod.", draining.move_flags, draining.move),
    "plan": Command("Show what a cycle would evict.", previews.plan_flags, previews.plan),
    "explain": Command("Say why some pods go or stay.", previews.explain_flags, previews.explain),
    "simulate": Command(
        "Show whether the policy settles or loops.", previews.simulate_flags, previews.simulate
    ),
    "validate": Command("Check a policy.", commands.validate_flags, commands.validate),
    "convert": Command(
        "Print a v1alpha1 policy as v1alpha2.", commands.policy_argument, commands.convert
    ),
    "snapshot": Command(
        "Print the cluster, less its secrets, for plan.", commands.snapshot_flags, commands.snapshot
    ),
    "history": Command("Print the moves on record.", history.history_flags, history.history),
    "pause": Command("Stop all evictions, now.", pausing.pause_flags, pausing.pause),
    "resume": Command("End a pause.", pausing.resume_flags, pausing.resume),
    "cleanup": Command(
        "Reopen nodes, attach pods again and remove gates.",
        cleanup.cleanup_flags,
        cleanup.cleanup,
    ),
    "demo": Command("Run a webhook on a bundled cluster.", flags.add_output, commands.demo),
    "version": Command("Print the version.", lambda parser: None, commands.version),
}


def main(
    argv: Sequence[str] | None = None, *, strategies: Iterable[Strategy | Veto | Ranker] = ()
) -> int:
    """The stock command line, with some strategies of the caller's. Returns the exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    if not flags.asks_for_json_logs(arguments):
        return guarded(lambda: _dispatch(arguments, Catalog(strategies)))
    configure_logs(0, "json")
    try:
        return guarded(lambda: _dispatch(arguments, Catalog(strategies)), partial(log.error, "%s"))
    except Exception:  # noqa: BLE001 - Python would print it as plain text
        log.exception("the host has crashed")
        return 1


def kubectl_safe_drain() -> int:
    """Runs `drain` as a kubectl plugin.

    kubectl lets no plugin take the name of a command of its own, such as `drain`.
    """
    return main(["drain", *sys.argv[1:]])


def _print_error(line: str) -> None:
    print(f"error: {printable(line)}", file=sys.stderr)


def guarded(work: Callable[[], int], say_error: Callable[[str], None] = _print_error) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = work()
        sys.stdout.flush()
    except HostError as error:
        for line in error.args:
            say_error(line)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        say_error(f"cannot write the output: {error.strerror}")
        return 1
    return status


def _dispatch(arguments: list[str], catalog: Catalog) -> int:
    if arguments and not arguments[0].startswith("-"):
        name = arguments.pop(0)
        if name not in COMMANDS:
            raise InputError(f"unknown command {name!r}; {suggest(name, COMMANDS)}")
        command = COMMANDS[name]
        parser = flags.Parser(f"{PROGRAM} {name}", command.summary)
    else:
        listing = "".join(f"\n  {name:<10}{other.summary}" for name, other in COMMANDS.items())
        command = EVICT
        parser = flags.Parser(
            PROGRAM, command.summary, f"commands, of which only drain and move evict:{listing}"
        )
    command.add_flags(parser)
    flags.add_verbosity(parser)
    parsed = parser.read(arguments)
    configure_logs(parsed.v, getattr(parsed, "logging_format", "text"))
    return command.execute(parsed, catalog)
