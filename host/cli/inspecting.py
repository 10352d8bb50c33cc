"""The command inspect."""

from argparse import Namespace
from contextlib import nullcontext
from pathlib import Path

from host.cli import flags as f
from host.cli.scenes import add_sources, scenes_for
from host.errors import InputError
from host.logs import silenced
from host.output.formats import as_json
from host.policy.catalog import Catalog
from host.policy.loading import build_drain_policy, source_or_defaults
from host.policy.model import Drain


def inspect_flags(parser: f.Parser) -> None:
    f.add_switch(parser, "--details", "list every finding, with its nodes and its cause")
    parser.add_argument(
        "--write-policy", metavar="FILE", help="save the starting policy in this new file"
    )
    parser.add_argument(
        "--price-annotation", metavar="KEY",
        help="the node annotation that holds the price of an hour (default: estimate the prices)",
    )  # fmt: skip
    parser.add_argument(
        "--policy-config-file", metavar="FILE",
        help="take prices, and a drain's safeguards and webhooks, from this policy",
    )  # fmt: skip
    parser.set_defaults(record_dir=None)
    add_sources(parser, "html")


def inspect(flags: Namespace, catalog: Catalog) -> int:
    from host.output.inspection import print_inspection, print_starting_policy
    from host.policy.converting import yaml_text
    from host.runs.inspection import command
    from host.runs.inspection.starting_policy import UNUSED_LEDGER, facts_in, trial_policy

    if (path := flags.policy_config_file) == flags.snapshot == "-":
        raise InputError("only one of the policy and the snapshot can come from standard input")
    source = source_or_defaults(path)
    draining = build_drain_policy(source, catalog, Path(path or "").parent, Drain(), UNUSED_LEDGER)
    facts = facts_in(source.value, flags.price_annotation)
    with (
        scenes_for(flags, draining, trial_policy(facts), predict=True) as ([drain, trial], _),
        nullcontext() if flags.v else silenced(),
    ):
        result, plan, snapshot = command.inspect(drain, trial, facts)
    if flags.write_policy is not None:
        _write_new(flags.write_policy, yaml_text(result.policy))
    if flags.output == "json":
        print(as_json(result))
    elif flags.output == "html":
        from host.output.inspection_page import render_inspection

        print(render_inspection(result, plan, snapshot), end="")
    else:
        print_inspection(result, details=flags.details)
        print_starting_policy(result, flags.write_policy, details=flags.details)
    return 1 if result.errors else 0


def _write_new(path: str, text: str) -> None:
    """A policy that is there already may be in use, so it is never overwritten."""
    try:
        with Path(path).open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"--write-policy: cannot create {path}: {error.strerror}") from None
