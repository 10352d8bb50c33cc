"""The command `cleanup`."""

from argparse import Namespace
from pathlib import Path

from host.calls.dispatch import Transports
from host.cli import flags as f
from host.cli.inputs import cluster_from
from host.cli.service_flags import add_lease_name
from host.errors import ClusterError
from host.net.network import Network
from host.policy.catalog import Catalog
from host.policy.document import PolicyDocument
from host.policy.loading import load_document
from host.policy.model import Policy
from host.text import printable


def cleanup_flags(parser: f.Parser) -> None:
    parser.add_argument(
        "--policy-config-file", metavar="FILE",
        help="the policy, which names the ledger; without one, the marks of every host are undone",
    )  # fmt: skip
    f.add_switch(parser, "--dry-run", "only list what would be undone")
    f.add_switch(parser, "--purge", "also delete the ledger, the Lease and every PodMove")
    add_lease_name(parser.add_argument_group("the Lease of a host that has stopped"), default=None)
    f.add_cluster(parser)


def cleanup(flags: Namespace, catalog: Catalog) -> int:
    from host.runs.cleanup import clean_up, purge

    path, name, dry = flags.policy_config_file, flags.leader_elect_resource_name, flags.dry_run
    # No strategy runs, so neither a plugin nor a webhook's files need to be there.
    document = load_document(path) if path else PolicyDocument(api_version="descheduler/v1alpha2")
    policy = Policy(document, profiles=(), warnings=(), folder=Path())
    lease = (flags.leader_elect_resource_namespace, name) if name else None
    with Network() as network:
        cluster = cluster_from(flags, Transports(network))
        cleaned = clean_up(cluster, policy, dry=dry, lease=lease)
        _print_all("would undo" if dry else "undone", cleaned.undone)
        _print_all("left", cleaned.left)
        if cleaned.faults:
            raise ClusterError(*cleaned.faults)
        if flags.purge and cleaned.left:
            raise ClusterError("nothing was purged, since what is left may still need its records")
        if flags.purge:
            removed = purge(cluster, policy, dry=dry, lease=lease)
            _print_all("would delete" if dry else "deleted", removed)
            _print_all("not looked for", _unnamed(policy, has_lease=bool(lease)))
        elif not cleaned.undone and not cleaned.left:
            print("Nothing was left behind.")
    return 0


def _unnamed(policy: Policy, *, has_lease: bool) -> list[str]:
    """Names what the flags leave out. No name is guessed, since upstream's Lease has ours too."""
    ledger = [] if policy.document.safety.ledger else ["a ledger, since no policy names one"]
    return ledger + (
        [] if has_lease else ["a Lease, since --leader-elect-resource-name is not set"]
    )


def _print_all(heading: str, lines: list[str]) -> None:
    for line in lines:
        print(printable(f"{heading}: {line}"))
