"""The commands that show what a policy would do: plan, explain and simulate."""

from argparse import ArgumentTypeError, Namespace
from datetime import timedelta

from host.cli import flags as f
from host.cli.inputs import policy_from
from host.cli.scenes import add_sources, scenes_for
from host.errors import InputError
from host.output.formats import as_json, print_result
from host.policy.catalog import Catalog
from host.policy.loading import load_policy
from host.runs.comparison import compare, plan_beside_upstream
from host.runs.subjects import Subject

MAX_CYCLES = 10_000


def _add_inputs(parser: f.Parser, *formats: str) -> None:
    f.add_policy(parser)
    add_sources(parser, *formats)


def plan_flags(parser: f.Parser) -> None:
    parser.add_argument(
        "--compare", metavar="OLD_POLICY", help="show only what differs from this policy's plan"
    )
    _add_inputs(parser, "html", "markdown")


def plan(flags: Namespace, catalog: Catalog) -> int:
    if flags.compare is not None:
        return _compare(flags, catalog)
    if flags.output == "markdown":
        raise InputError("-o markdown prints a comparison; add --compare OLD_POLICY")
    with scenes_for(flags, policy_from(flags, catalog), predict=flags.output != "json") as (
        [scene],
        _,
    ):
        report, spared = (
            plan_beside_upstream(scene) if flags.output == "table" else (scene.plan(), [])
        )
        snapshot = scene.priced_snapshot()
    if flags.output == "html":
        from host.output.page import render_plan

        print(render_plan(report, snapshot), end="")
    else:
        print_result(report, flags.output, spared, snapshot)
    return 1 if report.errors else 0


def _compare(flags: Namespace, catalog: Catalog) -> int:
    from host.output.differences import print_comparison

    if flags.output == "html":
        raise InputError("--compare prints a table, json or markdown, but no html")
    if [flags.compare, flags.policy_config_file, flags.snapshot].count("-") > 1:
        raise InputError("only one of the policies and the snapshot can come from standard input")
    policies = load_policy(flags.compare, catalog), policy_from(flags, catalog)
    with scenes_for(flags, *policies, predict=False) as ([old, new], _):
        result = compare(old, new)
    if flags.output == "json":
        print(as_json(result))
    else:
        print_comparison(result, flags.output)
    return 1 if result.old.errors or result.new.errors else 0


def explain_flags(parser: f.Parser) -> None:
    parser.add_argument(
        "subjects", nargs="+", type=_subject, metavar="NAMESPACE/NAME | NODE",
        help="a pod, a workload such as shop/web or shop/deployment/web, or a node",
    )  # fmt: skip
    _add_inputs(parser)


def _subject(text: str) -> Subject:
    try:
        return Subject.parse(text)
    except ValueError:
        raise ArgumentTypeError("expected a pod, a workload or a node, such as shop/web") from None


def explain(flags: Namespace, catalog: Catalog) -> int:
    from host.output.findings import print_explanation
    from host.runs import explanation

    with scenes_for(flags, policy_from(flags, catalog), predict=True) as ([scene], _):
        result = explanation.explain(scene, flags.subjects)
    if flags.output == "json":
        print(as_json(result))
    else:
        print_explanation(result)
    return 1 if result.errors else 0


def simulate_flags(parser: f.Parser) -> None:
    parser.add_argument(
        "--cycles", type=f.count, default=5, metavar="N", help="how many cycles to run (default 5)"
    )
    parser.add_argument(
        "--descheduling-interval", type=f.duration, default="5m", metavar="DURATION",
        help="how far the clock moves between them (default 5m)",
    )  # fmt: skip
    f.add_switch(parser, "--strict", "exit with 1 unless the policy settles")
    _add_inputs(parser)


def simulate(flags: Namespace, catalog: Catalog) -> int:
    from host.output.findings import print_simulation
    from host.runs import simulation

    if not 1 <= flags.cycles <= MAX_CYCLES or not 1 <= flags.descheduling_interval <= 30 * 86400:
        raise InputError(
            f"--cycles must be from 1 to {MAX_CYCLES:,}, and the interval from 1s to 720h"
        )
    with scenes_for(flags, policy_from(flags, catalog), predict=True) as ([scene], progress):
        interval = timedelta(seconds=flags.descheduling_interval)
        result = simulation.simulate(scene, flags.cycles, interval, progress.stage)
    if flags.output == "json":
        print(as_json(result))
    else:
        print_simulation(result)
    return 1 if result.errors or (flags.strict and result.verdict != "Settles") else 0
