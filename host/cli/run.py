"""The command with no name: the one that evicts."""

from __future__ import annotations

from argparse import Namespace
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from host.calls.dispatch import Transports
from host.cli import flags as f
from host.cli import service_flags as s
from host.cli.inputs import cluster_from, policy_from
from host.cli.signals import stop_on_signals
from host.memory import share_one_heap
from host.net.network import Network
from host.output.formats import print_result
from host.policy.catalog import Catalog
from host.threads import StoppedError

if TYPE_CHECKING:
    from host.service.metrics import Metrics


def add_flags(parser: f.Parser) -> None:
    f.add_policy(parser)
    f.add_switch(parser, "--dry-run", "decide, but evict nothing")
    parser.add_argument(
        "-o", "--output", choices=("table", "json", "none"),
        help="how a single run prints its report (default table, or none with JSON logs)",
    )  # fmt: skip
    f.add_cluster(parser)
    s.add_service_flags(parser)


def run(flags: Namespace, catalog: Catalog) -> int:
    from host.service.telemetry import Telemetry

    s.check_service_flags(flags)
    share_one_heap()
    with (
        stop_on_signals() as stop,
        closing(Telemetry(s.tracing_from(flags), dry_run=flags.dry_run)) as telemetry,
        Network(stop) as network,
        suppress(StoppedError),
    ):
        transports = Transports(network, flags.record_dir, telemetry)
        start = _serve if flags.descheduling_interval else _run_once
        start(flags, catalog, transports, telemetry.metrics)
    return 0


def _run_once(flags: Namespace, catalog: Catalog, transports: Transports, metrics: Metrics) -> None:
    from host.runs.live import EvictionsImpossibleError
    from host.service.process import run_once

    policy = policy_from(flags, catalog)
    cluster = cluster_from(flags, transports, evicts=not flags.dry_run)
    output = flags.output or ("none" if flags.logging_format == "json" else "table")
    try:
        report = run_once(cluster, policy, s.serving_from(flags), metrics, dry_run=flags.dry_run)
    except EvictionsImpossibleError as error:
        print_result(error.report, output)
        raise
    print_result(report, output)


def _serve(flags: Namespace, catalog: Catalog, transports: Transports, metrics: Metrics) -> None:
    from host.kube.lease import LeaseOptions
    from host.service.policy_file import PolicyFile
    from host.service.process import run_service

    policies = PolicyFile(flags.policy_config_file, catalog)
    cluster = cluster_from(flags, transports, evicts=not flags.dry_run)
    lease = LeaseOptions(
        namespace=flags.leader_elect_resource_namespace,
        name=flags.leader_elect_resource_name,
        duration=flags.leader_elect_lease_duration,
        renew_deadline=flags.leader_elect_renew_deadline,
        retry_period=flags.leader_elect_retry_period,
    )
    elects = flags.leader_elect and not flags.dry_run
    run_service(
        cluster,
        policies,
        s.schedule_from(flags),
        s.serving_from(flags),
        lease if elects else None,
        metrics,
    )
