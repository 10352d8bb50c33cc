"""What the commands that only look have in common: a snapshot or a cluster, read once."""

from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from host.calls.dispatch import Transports
from host.cli import flags as f
from host.cli.inputs import cluster_from
from host.cli.service_flags import add_feature_gates
from host.cluster.objects import Kind, Pod
from host.cluster.snapshot_file import load_snapshot
from host.cycle.needs import grants_needed, kinds_needed
from host.cycle.run import Extent
from host.errors import InputError
from host.memory import short_collections
from host.net.network import Network
from host.output.progress import Progress
from host.policy.model import Policy
from host.policy.teams import ALL_TEAMS, is_team
from host.runs.redirecting import redirected_webhooks, with_teams_redirected, with_webhooks
from host.runs.scene import Scene
from host.runs.skipping import check_registered, without_webhooks


def add_sources(parser: f.Parser, *formats: str) -> None:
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
    parser.add_argument(
        "--webhook-url", action="append", default=[], type=_name_and_url, metavar="NAME=URL",
        help="call this webhook at another URL, with no token or certificate; may be repeated",
    )  # fmt: skip
    f.add_output(parser, *formats)
    f.add_cluster(parser)
    add_feature_gates(parser)


def _name_and_url(text: str) -> tuple[str, str]:
    name, _, url = text.partition("=")
    if not name or not url or "://" in name:
        raise ArgumentTypeError("expected NAME=URL, such as OldPods=http://127.0.0.1:8080/OldPods")
    return name, url


def _webhook_urls(flags: Namespace) -> dict[str, str]:
    urls: dict[str, str] = {}
    for name, url in flags.webhook_url:
        if name in urls or name in flags.skip_webhook:
            raise InputError(f"name {name!r} only once among --webhook-url and --skip-webhook")
        urls[name] = url
    return urls


@contextmanager
def scenes_for(
    flags: Namespace, *policies: Policy, predict: bool
) -> Iterator[tuple[list[Scene], Progress]]:
    """Yields a scene for each policy, all on the same snapshot and at the same time."""
    urls = _webhook_urls(flags)
    has_teams = any(policy.teams_profile for policy in policies)
    skipped = (name for name in flags.skip_webhook if not (has_teams and name == ALL_TEAMS))
    for flag, names in (("--skip-webhook", skipped), ("--webhook-url", urls)):
        check_registered(flag, (n for n in names if not (has_teams and is_team(n))), policies)
    redirected = [redirected_webhooks(policy, urls) for policy in policies]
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
        for policy, webhooks in zip(policies, redirected, strict=True):
            scene = make(policy, snapshot, now=now, extent=extent)
            scene = with_teams_redirected(scene, urls, flags.skip_webhook)
            scenes.append(with_webhooks(without_webhooks(scene, flags.skip_webhook), webhooks))
            now = scene.now
        progress.stage("Planning")
        yield scenes, progress


def _kinds_needed_by_any(policies: Iterable[Policy], *, predict: bool) -> list[Kind]:
    kinds = (kind for policy in policies for kind in kinds_needed(policy, always_predict=predict))
    return sorted(dict.fromkeys(kinds), key=lambda kind: kind is Pod)
