"""Flags in the spellings that Go programs accept."""

import argparse
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import NoReturn

import msgspec

from host.cluster.objects import Time
from host.errors import InputError
from webhook_sdk.durations import parse_duration

_BOOLEANS = dict.fromkeys(("1", "t", "true"), True) | dict.fromkeys(("0", "f", "false"), False)


class Parser(argparse.ArgumentParser):
    """No abbreviations: `--dry` must not be taken for `--dry-run`, nor stop being so later."""

    def __init__(self, prog: str, description: str, epilog: str | None = None) -> None:
        super().__init__(
            prog,
            description=description,
            epilog=epilog,
            allow_abbrev=False,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")

    def read(self, arguments: Sequence[str]) -> argparse.Namespace:
        """Parses the arguments. As in Go, a switch takes a value only after `=`."""
        switches = {
            flag
            for action in self._actions
            if action.nargs == "?"
            for flag in action.option_strings
        }
        words = map(_with_dashes, arguments)
        return self.parse_args([f"{word}=true" if word in switches else word for word in words])


def asks_for_json_logs(arguments: Sequence[str]) -> bool:
    """Looks for the flag before parsing, so that a mistake in the flags is logged as JSON too."""
    words = [word for argument in arguments for word in _with_dashes(argument).split("=", 1)]
    formats = [value for flag, value in pairwise(words) if flag == "--logging-format"]
    return formats[-1:] == ["json"]


def _with_dashes(argument: str) -> str:
    name, equals, value = argument.partition("=")
    return name.replace("_", "-") + equals + value if name.startswith("--") else argument


def add_switch(group: argparse._ActionsContainer, flag: str, explanation: str) -> None:
    """Adds a flag that is written `--flag`, `--flag=true` or `--flag=false`."""
    group.add_argument(
        flag, nargs="?", const=True, default=False, type=boolean, metavar="BOOL", help=explanation
    )


def boolean(text: str) -> bool:
    if text.lower() not in _BOOLEANS:
        raise argparse.ArgumentTypeError(f"expected true or false, got {text!r}")
    return _BOOLEANS[text.lower()]


def duration(text: str) -> float:
    try:
        seconds = parse_duration(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    if seconds < 0:
        raise argparse.ArgumentTypeError("cannot be negative")
    return seconds


def moment(text: str) -> datetime:
    try:
        parsed: datetime = msgspec.convert(text, Time)
    except msgspec.ValidationError:
        raise argparse.ArgumentTypeError(
            f"expected a time such as 2026-06-01T00:00:00Z, got {text!r}"
        ) from None
    return parsed


def pod_key(text: str) -> tuple[str, str]:
    namespace, _, name = text.partition("/")
    if not namespace or not name:
        example = f"default/{text.strip('/') or 'web-1'}"
        raise argparse.ArgumentTypeError(f"expected a pod such as {example}")
    return namespace, name


def count(text: str) -> int:
    if not text.isascii() or not text.isdigit():
        raise argparse.ArgumentTypeError(f"expected a whole number, 0 or more, got {text!r}")
    return int(text)


def rate(text: str) -> float:
    value = float(text)
    if not abs(value) < float("inf"):
        raise ValueError(text)
    return value


def add_verbosity(parser: Parser) -> None:
    parser.add_argument(
        "-v", "--v", type=int, default=0, metavar="LEVEL",
        help="1 logs each eviction and refusal, 4 why each pod is protected",
    )  # fmt: skip


def add_policy(parser: Parser) -> None:
    parser.add_argument("--policy-config-file", required=True, metavar="FILE", help="the policy")
    parser.add_argument(
        "--record-dir", metavar="DIR", help="save each request and its reply in this folder"
    )


def add_cluster(parser: Parser, qps: float = 0) -> None:
    group = parser.add_argument_group("cluster")
    group.add_argument(
        "--kubeconfig",
        "--client-connection-kubeconfig",
        metavar="FILE",
        help="the cluster and its credentials",
    )
    group.add_argument("--context", metavar="NAME", help="a context other than the current one")
    group.add_argument(
        "--client-connection-qps", type=rate, default=qps, metavar="RATE",
        help=f"API requests a second (default {qps or 5}; negative for no limit)",
    )  # fmt: skip
    group.add_argument(
        "--client-connection-burst", type=count, default=0, metavar="N",
        help="API requests that may go at once (default 10)",
    )  # fmt: skip


def add_output(parser: Parser, *more: str) -> None:
    parser.add_argument(
        "-o",
        "--output",
        choices=("table", "json", *more),
        default="table",
        help="how to print the result",
    )
