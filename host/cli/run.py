"""The command with no name: the one that evicts."""

import signal
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from threading import current_thread, main_thread

from host.calls.dispatch import Transports
from host.cli import flags as f
from host.cli.inputs import cluster_from, policy_from
from host.logs import log
from host.net.network import Network
from host.output.formats import print_result
from host.policy.catalog import Catalog
from host.threads import Stop, StoppedError


def add_flags(parser: f.Parser) -> None:
    f.add_policy(parser)
    f.add_switch(parser, "--dry-run", "decide, but evict nothing")
    parser.add_argument(
        "-o",
        "--output",
        choices=("table", "json", "none"),
        default="table",
        help="how to print the report",
    )
    parser.add_argument(
        "--secure-port",
        type=f.count,
        default=0,
        metavar="PORT",
        help="accepted; no server runs yet",
    )
    f.add_cluster(parser)


def run(flags: Namespace, catalog: Catalog) -> int:
    from host.runs.live import EvictionsImpossibleError

    policy = policy_from(flags, catalog)
    if flags.secure_port:
        log.warning("--secure-port is ignored: this release has no server")
    with _stop_on_signals() as stop, Network(stop) as network:
        cluster = cluster_from(
            flags, Transports(network, flags.record_dir), evicts=not flags.dry_run
        )
        try:
            report = cluster.plan(policy) if flags.dry_run else cluster.evict(policy)
        except StoppedError:
            return 0
        except EvictionsImpossibleError as error:
            print_result(error.report, flags.output)
            raise
    print_result(report, flags.output)
    return 0


@contextmanager
def _stop_on_signals() -> Iterator[Stop]:
    """The eviction under way is finished and reported. A second signal ends the process at once."""
    stop = Stop()

    def request_stop(number: int, frame: object) -> None:
        stop.requested = True
        signal.signal(number, signal.SIG_DFL)

    numbers = (signal.SIGINT, signal.SIGTERM) if current_thread() is main_thread() else ()
    previous = {number: signal.signal(number, request_stop) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
