"""The commands drain and move."""

import math
import time
from argparse import ArgumentTypeError, Namespace
from contextlib import nullcontext
from dataclasses import replace

from msgspec import structs

from host.calls.dispatch import Transports
from host.cli import flags as f
from host.cli.inputs import cluster_from
from host.cli.signals import stop_on_signals
from host.errors import InputError
from host.logs import silenced
from host.memory import short_collections
from host.net.network import Network
from host.policy.catalog import Catalog
from host.policy.loading import load_drain_policy
from host.policy.model import Drain, Policy
from host.policy.safety import Safety
from host.text import printable
from host.threads import StoppedError
from webhook_sdk import ArgumentError
from webhook_sdk.selectors import parse_selector

INTERRUPTED = 130


def drain_flags(parser: f.Parser) -> None:
    parser.add_argument("nodes", nargs="*", type=_node, metavar="NODE")
    parser.add_argument(
        "-l", "--selector", type=_selector, default="", help="drain the nodes with these labels"
    )
    parser.add_argument(
        "--dry-run", nargs="?", const=True, default=False, type=_dry_run, metavar="BOOL",
        help="only list the blockers, and exit as a real drain would",
    )  # fmt: skip
    _add_timeout(parser, "undo the open moves and stop")
    f.add_switch(parser, "--allow-downtime", "also evict an only replica that cannot surge")
    f.add_switch(parser, "--force", "also evict pods that have no controller")
    f.add_switch(parser, "--delete-emptydir-data", "also move pods that have an emptyDir volume")
    f.add_switch(parser, "--ignore-daemonsets", "accepted, and not needed: their pods always stay")
    parser.add_argument(
        "--grace-period", type=int, default=-1, metavar="SECONDS",
        help="how long each pod may take to stop (default: its own setting)",
    )  # fmt: skip
    parser.add_argument(
        "--policy-config-file", metavar="FILE", help="take safeguards and webhooks from this policy"
    )
    parser.add_argument(
        "--ledger", type=_ledger, metavar="NAMESPACE/NAME",
        help="the ConfigMap for the open moves (default: one in kube-system, for these nodes)",
    )  # fmt: skip
    f.add_output(parser)
    # A drain sends one request at a time, and the pods' start-up times are to set its pace.
    f.add_cluster(parser, qps=-1)


def _add_timeout(parser: f.Parser, what: str) -> None:
    parser.add_argument(
        "--timeout", type=f.duration, default="0", metavar="DURATION",
        help=f"{what} after so long (default 0, which is never)",
    )  # fmt: skip


def _deadline(flags: Namespace) -> float:
    return time.monotonic() + flags.timeout if flags.timeout else math.inf


def _node(text: str) -> str:
    return text.removeprefix("node/").removeprefix("nodes/")


def _selector(text: str) -> str:
    try:
        parse_selector(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None
    return text.strip()


def _dry_run(text: str) -> bool:
    """Parses --dry-run, which takes kubectl's values too."""
    return text in ("client", "server") or (text != "none" and f.boolean(text))


def _ledger(text: str) -> str:
    try:
        return Safety(ledger=text).ledger
    except ArgumentError as error:
        raise ArgumentTypeError(str(error)) from None


def drain(flags: Namespace, catalog: Catalog) -> int:
    from host.output.draining import DrainDisplay
    from host.runs.drain import command

    if bool(flags.nodes) == bool(flags.selector):
        both = ", but not both" if flags.nodes else ""
        raise InputError(f"name the nodes to drain, or choose them with -l{both}")
    ledger = flags.ledger or command.ledger_for(flags.nodes, flags.selector)
    policy = _drain_policy(flags, catalog, ledger)
    with (
        stop_on_signals() as stop,
        short_collections(),
        Network(stop) as network,
        DrainDisplay(flags.output) as display,
        nullcontext() if flags.v else silenced(),
    ):
        cluster = cluster_from(flags, Transports(network))
        try:
            status = command.drain(
                cluster,
                policy,
                display,
                names=flags.nodes,
                selector=flags.selector,
                dry_run=flags.dry_run,
                deadline=_deadline(flags),
            )
        except StoppedError:
            return INTERRUPTED
        display.ended(status)
    return 0 if status.outcome == "Drained" else 1


def _drain_policy(flags: Namespace, catalog: Catalog, ledger: str) -> Policy:
    rules = Drain(
        force=flags.force,
        allow_downtime=flags.allow_downtime,
        delete_empty_dirs=flags.delete_emptydir_data,
    )
    policy = load_drain_policy(flags.policy_config_file, catalog, rules, ledger)
    if flags.grace_period < 0:
        return policy
    document = structs.replace(policy.document, grace_period_seconds=flags.grace_period)
    return replace(policy, document=document)


def move_flags(parser: f.Parser) -> None:
    parser.add_argument("pod", type=f.pod_key, metavar="NAMESPACE/POD")
    parser.add_argument(
        "--to", required=True, type=_node, metavar="NODE", help="where it should go"
    )
    _add_timeout(parser, "call the move off")
    f.add_cluster(parser)


def move(flags: Namespace, catalog: Catalog) -> int:
    from host.runs.requesting import request_move

    def say(line: str) -> None:
        print(printable(line), flush=True)

    with stop_on_signals() as stop, Network(stop) as network:
        cluster = cluster_from(flags, Transports(network))
        try:
            return 0 if request_move(cluster, flags.pod, flags.to, _deadline(flags), say) else 1
        except StoppedError:
            say("The request is withdrawn. If the pod has not left yet, it stays.")
            return INTERRUPTED
