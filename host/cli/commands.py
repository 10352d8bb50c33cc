"""The small commands."""

import sys
from argparse import Namespace

from host.calls.dispatch import Transports
from host.cli import flags as f
from host.cli.inputs import cluster_from, policy_from
from host.cluster.snapshot_file import encode_snapshot
from host.errors import InputError
from host.net.network import Network
from host.output.progress import Progress
from host.policy.catalog import Catalog
from host.policy.loading import load_policy
from host.text import counted, printable
from webhook_sdk.version import __version__


def policy_argument(parser: f.Parser) -> None:
    parser.add_argument("policy", metavar="POLICY", help="a file, or - for standard input")


def validate_flags(parser: f.Parser) -> None:
    policy_argument(parser)
    f.add_switch(parser, "--strict", "treat warnings as errors")


def validate(flags: Namespace, catalog: Catalog) -> int:
    policy = load_policy(flags.policy, catalog)
    if flags.strict and policy.warnings:
        raise InputError(*policy.warnings)
    _print_warnings(policy.warnings)
    print(f"The policy is valid, with {counted(len(policy.warnings), 'warning')}.")
    for profile, step in policy.strategies():
        vetoes = ", ".join(veto.name for veto in profile.vetoes)
        print(
            printable(
                f"  {profile.name or '(unnamed)'}: {step.name}{vetoes and f', subject to {vetoes}'}"
            )
        )
    if not any(policy.strategies()):
        print("  It enables no strategy.")
    return 0


def convert(flags: Namespace, catalog: Catalog) -> int:
    from host.policy.converting import convert_policy

    text, warnings = convert_policy(flags.policy, catalog)
    _print_warnings(warnings)
    print(text, end="")
    return 0


def snapshot_flags(parser: f.Parser) -> None:
    parser.add_argument(
        "--policy-config-file", metavar="FILE", help="also save this policy's ledger and objects"
    )
    f.add_cluster(parser)


def snapshot(flags: Namespace, catalog: Catalog) -> int:
    policy = policy_from(flags, catalog) if flags.policy_config_file else None
    with Network() as network, Progress() as progress:
        progress.stage("Reading the cluster")
        items = cluster_from(flags, Transports(network)).export(policy)
    sys.stdout.buffer.writelines(encode_snapshot(items))
    return 0


def demo(flags: Namespace, catalog: Catalog) -> int:
    from host.demo.run import run_demo

    return run_demo(flags.output)


def version(flags: Namespace, catalog: Catalog) -> int:
    print(f"Descheduler version {__version__} (descheduler-host)")
    return 0


def _print_warnings(warnings: list[str] | tuple[str, ...]) -> None:
    for warning in warnings:
        print(f"warning: {printable(warning)}", file=sys.stderr)
