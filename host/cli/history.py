"""The command history."""

from argparse import ArgumentTypeError, Namespace
from contextlib import suppress

import msgspec

from host.calls.dispatch import Transports
from host.cli import flags as f
from host.cli.inputs import cluster_from
from host.logs import log
from host.net.network import Network
from host.output.formats import as_json
from host.policy.catalog import Catalog
from host.policy.loading import load_document
from host.runs.subjects import Subject
from webhook_sdk.selectors import is_subdomain


def history_flags(parser: f.Parser) -> None:
    parser.add_argument(
        "subject", nargs="*", type=_subject, metavar="NAMESPACE[/NAME]",
        help="only the moves of this namespace, workload, pod or replacement",
    )  # fmt: skip
    parser.add_argument(
        "--policy-config-file", metavar="FILE", help="warn if this policy keeps no history"
    )
    f.add_output(parser)
    f.add_cluster(parser)


def _subject(text: str) -> Subject:
    """A name alone is a namespace here."""
    with suppress(ValueError):
        subject = Subject.parse(text.removesuffix("/"))
        subject = subject if subject.namespace else Subject(subject.name, "", "")
        if is_subdomain(subject.namespace):
            return subject
    raise ArgumentTypeError(
        "expected a namespace, a pod or a workload, such as shop, shop/web-1 or shop/deployment/web"
    )


def history(flags: Namespace, catalog: Catalog) -> int:
    from host.output.moves import print_history

    if flags.policy_config_file and not load_document(flags.policy_config_file).history.enabled:
        log.warning("this policy adds nothing to the history, since history.enabled is off")
    wanted = set(flags.subject)
    with Network() as network:
        cluster = cluster_from(flags, Transports(network))
        moves = [
            move
            for namespace in sorted({subject.namespace for subject in wanted}) or [""]
            for move in cluster.past_moves(namespace)
            if not wanted
            or any(
                s.namespace == namespace and (not s.name or s.took_part_in(move.spec))
                for s in wanted
            )
        ]
    moves.sort(key=lambda move: move.began, reverse=True)
    if flags.output == "json":
        rows = [{"namespace": m.metadata.namespace} | msgspec.to_builtins(m.spec) for m in moves]
        print(as_json({"moves": rows}))
    else:
        print_history(moves)
    return 0
