"""`descheduler-sdk registration`: a function's entry under `webhooks`, checked by the host."""

import textwrap
from argparse import Namespace
from typing import Any
from urllib.parse import quote

from msgspec import json, to_builtins

from host.cli.main import guarded
from host.errors import InputError
from host.harness.args_schema import args_schema
from host.harness.command import read_args
from host.harness.webhook_keys import check_registration
from host.net.urls import is_loopback
from host.policy.converting import yaml_text
from host.text import printable
from webhook_sdk.functions import Function, Handover, Migration, Ranker, Strategy, Veto

_PLACEHOLDER_LABEL = "example.com/moved-by"
_PLACES: dict[type, str] = {
    Strategy: "a profile's deschedule or balance",
    Veto: "vetoes, or a profile's preevictionfilter",
    Ranker: "a profile's sort",
}


def print_registration(function: Function, flags: Namespace) -> int:
    def work() -> int:
        name, args = flags.name or function.name, read_args(flags.args)
        print(_Entry(function, name, flags.url, args).text(), end="")
        return 0

    return guarded(work)


class _Entry:
    """The keys, and notes on what the reader has yet to do. Raises InputError."""

    def __init__(self, function: Function, name: str, url: str, args: dict[str, Any]) -> None:
        self._function, self._args = function, args
        # A migration's `find` is given the same args.
        self._parsers = [function, *([function.find] if isinstance(function, Migration) else [])]
        self._keys: dict[str, Any] = {"name": name}
        self._notes: list[str] = []
        if args or isinstance(function, Migration | Handover):
            self._check_args()
        self._add_url(url)
        for key in ("include", "annotations"):
            if declared := getattr(function, key, ()):
                self._keys[key] = list(declared)
        if objects := getattr(function, "objects", None):
            self._keys["objects"] = json.decode(json.encode(objects))
        self._add_usage()
        self._add_role()
        self._add_schema()

    def text(self) -> str:
        check_registration(self._keys)
        notes = "".join(f"# {printable(note)}\n" for note in self._notes)
        return textwrap.indent(notes + yaml_text([self._keys]), "  ")

    def _check_args(self) -> None:
        for parser in self._parsers:
            try:
                parser.parse_args(self._args)
            except ValueError as error:
                raise InputError(f"--args: {error}") from None

    def _add_url(self, url: str) -> None:
        self._keys["url"] = url or f"http://127.0.0.1:8080/{quote(self._function.name)}"
        if not url:
            self._notes.append("The url is that of `descheduler-sdk serve` on the same machine.")
        try:
            exposed = url.lower().startswith("http:") and not is_loopback(url)
        except ValueError as error:
            raise InputError(f"--url: {error}") from None
        if exposed:
            self._keys["allowInsecureHTTP"] = True
            self._notes.append("With plain http, anyone on the path can read and answer its calls.")

    def _add_usage(self) -> None:
        if (usage := getattr(self._function, "usage", None)) is None:
            return
        try:
            query = usage(self._function.parse_args(self._args))
        except Exception as error:  # noqa: BLE001 - the author's code may raise anything
            self._notes.append(f"`usage` is missing, as it depends on the args: {error}")
            self._notes.append("Run this again with --args.")
            return
        if self._function.args_type is not None:
            given = "the args that were given" if self._args else "the default args"
            self._notes.append(f"Whether it needs `usage`, and which, was worked out from {given}.")
        if query:
            self._keys["usage"] = {key: value for key, value in to_builtins(query).items() if value}
            self._notes.append(f"The policy needs {query.source} under metricsProviders.")

    def _add_role(self) -> None:
        if not isinstance(self._function, Migration | Handover):
            place = _PLACES[type(self._function)]
            self._notes.append(f"Enable it by name under {place}; its args go in pluginConfig.")
            return
        self._keys["labelSelector"] = {"matchLabels": {_PLACEHOLDER_LABEL: "this-webhook"}}
        role = "migration" if isinstance(self._function, Migration) else "handover"
        self._keys[role] = {"args": self._args} if self._args else {}
        self._notes.append("Set labelSelector to the pods that it moves. It needs safety.ledger.")

    def _add_schema(self) -> None:
        types = dict.fromkeys(p.args_type for p in self._parsers if p.args_type is not None)
        if types:
            self._keys["argsSchema"], unexpressed = args_schema(types)
            if unexpressed:
                self._notes.append(f"Only the function itself checks {', '.join(unexpressed)}.")
