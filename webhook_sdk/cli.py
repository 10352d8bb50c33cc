"""The `descheduler-sdk` command. Only `test` and `registration` load the host."""

import argparse
import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from webhook_sdk.optional import NotInstalledError, optional_import
from webhook_sdk.scaffold import LANGUAGES, update_types, write_project
from webhook_sdk.targets import UsageError, import_function
from webhook_sdk.version import __version__


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        "descheduler-sdk", description="Write, serve and test strategies.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary, add_flags, execute in (
        ("new", "write a working project", _new_flags, _new),
        ("update-types", "rewrite a project's wire.go or wire.ts", _update_flags, _update),
        ("serve", "serve Python functions as webhooks", _serve_flags, _serve),
        ("test", "check the protocol, run case files or replay recordings", _test_flags, _test),
        ("registration", "print a function's entry for the policy", _entry_flags, _entry),
    ):
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        add_flags(command)
        command.set_defaults(execute=execute)
    if arguments and arguments[0] in commands.choices:  # so that flags may stand between files
        flags = commands.choices[arguments[0]].parse_intermixed_args(arguments[1:])
    else:
        flags = parser.parse_args(arguments)
    try:
        return int(flags.execute(flags))
    except (UsageError, NotInstalledError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _new_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the folder to make, such as old-pods")
    parser.add_argument("--language", choices=LANGUAGES, default="python")


def _new(flags: argparse.Namespace) -> int:
    for path in write_project(Path(flags.name), flags.language):
        print(f"wrote {path}")
    print(f"Next: read {Path(flags.name, 'README.md')}")
    return 0


def _update_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", default=".", metavar="FOLDER", help="default the current one"
    )


def _update(flags: argparse.Namespace) -> int:
    for path, changed in update_types(Path(flags.folder)).items():
        print(f"updated {path}" if changed else f"{path} is up to date")
    return 0


def _serve_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("targets", nargs="+", metavar="MODULE:FUNCTION")
    parser.add_argument(
        "--host", default="127.0.0.1", help="the address to listen on (0.0.0.0 in a pod)"
    )
    parser.add_argument("--port", type=int, default=8080, help="default 8080; 0 picks a free one")
    parser.add_argument("--cert-file", metavar="FILE", help="serve TLS with this PEM certificate")
    parser.add_argument("--key-file", metavar="FILE", help="its PEM key")
    parser.add_argument(
        "--client-ca-file", metavar="FILE", help="require a client certificate from this CA"
    )
    parser.add_argument(
        "--token-file", metavar="FILE", help="require the bearer token in this file"
    )


def _serve(flags: argparse.Namespace) -> int:
    import asyncio

    from webhook_sdk.server import ServerOptions, read_token, serve
    from webhook_sdk.server_tls import renewing_tls

    functions = [import_function(target) for target in flags.targets]
    names = [function.name for function in functions]
    if len(set(names)) < len(names):
        raise UsageError(f"two functions have the same name: {', '.join(names)}")
    # An unset shell variable must not switch a protection off.
    for key in ("cert_file", "key_file", "client_ca_file", "token_file"):
        if getattr(flags, key) == "":
            raise UsageError(f"--{key.replace('_', '-')} is empty; name a file, or leave it out")
    if bool(flags.cert_file) != bool(flags.key_file) or (
        flags.client_ca_file and not flags.cert_file
    ):
        raise UsageError("TLS needs both --cert-file and --key-file")

    def announce(url: str) -> None:
        print("\n".join(f"serving {name} at {url}/{name}" for name in names), flush=True)

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    try:
        if flags.token_file:
            read_token(flags.token_file)
        tls = flags.cert_file and renewing_tls(
            flags.cert_file, flags.key_file, flags.client_ca_file
        )
        options = ServerOptions(
            host=flags.host, port=flags.port, tls=tls or None, token_file=flags.token_file
        )
        asyncio.run(serve(functions, options, announce))
    except (OSError, OverflowError) as error:
        raise UsageError(f"cannot serve: {error}") from None
    return 0


def _test_flags(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s (--url URL | MODULE:FUNCTION | RESOURCE.yaml) [FILE ...] [options]"
    parser.add_argument(
        "words", nargs="*", metavar="FILE",
        help="case files, recordings, or folders of them; with none, the protocol is checked",
    )  # fmt: skip
    parser.add_argument("--url", help="a running webhook, in any language")
    parser.add_argument("--veto", action="store_true", help="the URL is a veto, not a strategy")
    parser.add_argument("--ranker", action="store_true", help="the URL is a ranker")
    parser.add_argument(
        "--migration", action="store_true",
        help="the URL is a migration webhook; the check REALLY asks it to start a replacement",
    )  # fmt: skip
    parser.add_argument(
        "--handover", action="store_true",
        help="the URL is a handover webhook; the checks REALLY send it each phase",
    )  # fmt: skip
    parser.add_argument(
        "--pod", metavar="FILE", help="for those two: the Pod that moves (default a made-up one)"
    )
    parser.add_argument("--node", metavar="NAME", help="for those two: the target node")
    parser.add_argument("--name", help="the name to call it by, and whose recordings to replay")
    parser.add_argument(
        "--args", default="{}", metavar="YAML", help="the args for the protocol check"
    )
    parser.add_argument(
        "--objects", default="{}", metavar="YAML", help="the registration's objects, for a URL"
    )
    parser.add_argument(
        "--timeout", default="10s", metavar="DURATION", help="for each call (default 10s)"
    )
    parser.add_argument("--ca-file", metavar="FILE", help="trust this CA")
    parser.add_argument("--cert-file", metavar="FILE", help="present this client certificate")
    parser.add_argument("--key-file", metavar="FILE", help="its key")
    parser.add_argument("--token-file", metavar="FILE", help="send the bearer token in this file")


def _test(flags: argparse.Namespace) -> int:
    if not flags.url and not flags.words:
        raise UsageError("say what to test: --url URL, MODULE:FUNCTION or a resource's file")
    target = flags.url
    if not target:
        word = flags.words.pop(0)
        target = Path(word) if word.endswith((".yaml", ".yml", ".json")) else import_function(word)

    with optional_import("`descheduler-sdk test`"):
        from host.harness.command import run_command

    return run_command(target, flags)


def _entry_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", metavar="MODULE:FUNCTION")
    parser.add_argument("--url", default="", help="where it is served (default a placeholder)")
    parser.add_argument("--name", help="its name in the policy (default the function's)")
    parser.add_argument(
        "--args", default="{}", metavar="YAML",
        help="the args of a migration or a handover, or for `usage`",
    )  # fmt: skip


def _entry(flags: argparse.Namespace) -> int:
    with optional_import("`descheduler-sdk registration`"):
        from host.harness.registration import print_registration

    return print_registration(import_function(flags.target), flags)
