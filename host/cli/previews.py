"""The commands that show what a policy would do: plan, explain and simulate."""

from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial

from host.calls.dispatch import Transports
from host.cli import flags as f
from host.cli.inputs import cluster_from, policy_from
from host.cli.service_flags import add_feature_gates
from host.cluster.objects import Kind, Pod
from host.cluster.snapshot_file import load_snapshot
from host.cycle.needs import grants_needed, kinds_needed
from host.cycle.run import Extent
from host.errors import InputError
from host.memory import short_collections
from host.net.network import Network
from host.output.formats import as_json, print_result
from host.output.progress import Progress
from host.policy.catalog import Catalog
from host.policy.loading import load_policy
from host.policy.model import Policy
from host.runs.comparison import compare, plan_beside_upstream
from host.runs.scene import Scene
from host.runs.skipping import check_registered, without_webhooks
from host.runs.subjects import Subject

MAX_CYCLES = 10_000


def _add_inputs(parser: f.Parser, *formats: str) -> None:
    f.add_policy(parser)
    parser.add_argument(
        "--snapshot", metavar="FILE", help="read this file, or - for standard input, not a cluster"
    )
    parser.add_argument(
        "--now", type=f.moment, metavar="TIME",
        help="the time to assume, in RFC 3339 (default: the snapshot's, or else the clock's)",
    )  # fmt: skip
    parser.add_argument(
        "--skip-webhook", action="append", default=[], metavar="NAME",
        help="leave this webhook out, with a warning; may be repeated",
    )  # fmt: skip
    f.add_output(parser, *formats)
    f.add_cluster(parser)
    add_feature_gates(parser)


@contextmanager
def _scenes(
    flags: Namespace, *policies: Policy, predict: bool
) -> Iterator[tuple[list[Scene], Progress]]:
    """One for each policy, all on the same snapshot and at the same time."""
    check_registered(flags.skip_webhook, policies)
    extent = Extent(always_predict=predict)
    with (
        short_collections(),
        Network() as network,
        Progress(wanted=flags.v < 1 and flags.snapshot != "-") as progress,
    ):
        transports = Transports(network, flags.record_dir, progress)
        if flags.snapshot is None:
            progress.stage("Reading the cluster")
            cluster = cluster_from(flags, transports)
            snapshot = cluster.read(_kinds_needed_by_any(policies, predict=predict))
            make: Callable[..., Scene] = cluster.scene
        else:
            progress.stage("Reading the snapshot")
            snapshot = load_snapshot(flags.snapshot, grants_needed(*policies))
            make = partial(Scene.of, transports=transports)
        scenes, now = [], flags.now
        for policy in policies:
            scene = make(policy, snapshot, now=now, extent=extent)
            scenes.append(without_webhooks(scene, flags.skip_webhook))
            now = scene.now
        progress.stage("Planning")
        yield scenes, progress


def _kinds_needed_by_any(policies: Iterable[Policy], *, predict: bool) -> list[Kind]:
    kinds = (kind for policy in policies for kind in kinds_needed(policy, always_predict=predict))
    return sorted(dict.fromkeys(kinds), key=lambda kind: kind is Pod)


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
    with _scenes(flags, policy_from(flags, catalog), predict=flags.output != "json") as (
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
    with _scenes(flags, *policies, predict=False) as ([old, new], _):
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

    with _scenes(flags, policy_from(flags, catalog), predict=True) as ([scene], _):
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
    with _scenes(flags, policy_from(flags, catalog), predict=True) as ([scene], progress):
        interval = timedelta(seconds=flags.descheduling_interval)
        result = simulation.simulate(scene, flags.cycles, interval, progress.stage)
    if flags.output == "json":
        print(as_json(result))
    else:
        print_simulation(result)
    return 1 if result.errors or (flags.strict and result.verdict != "Settles") else 0
