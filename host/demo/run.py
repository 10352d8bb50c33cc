"""`descheduler-host demo`: an inspection, the dry run of a drain and a plan, on one cluster."""

import sys
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from host.calls.dispatch import Transports
from host.cluster.snapshot import Snapshot
from host.cluster.snapshot_file import load_snapshot
from host.cycle.report import Report
from host.demo.spot import spot
from host.logs import silenced
from host.net.network import Network
from host.output.console import Screen
from host.output.draining import DrainDisplay
from host.output.formats import as_json
from host.output.inspection import print_inspection
from host.output.review import Review, notices
from host.policy.catalog import Catalog
from host.policy.loading import build_policy, load_drain_policy
from host.policy.model import Drain
from host.policy.unwrapping import find_policy
from host.runs.drain.command import surveyed
from host.runs.inspection.command import inspect
from host.runs.inspection.starting_policy import UNUSED_LEDGER, trial_policy
from host.runs.scene import Scene
from webhook_sdk.server import ServerOptions, running

FOLDER = Path(__file__).parent
TAKEN_AT = datetime(2026, 6, 1, tzinfo=UTC)
DRAINED = "std-c"


def run_demo(output: str) -> int:
    """Runs the demo. With JSON output it prints only the plan's report."""
    snapshot = load_snapshot(str(FOLDER / "cluster.json"))
    source = find_policy(str(FOLDER / "policy.yaml")).document
    with (
        silenced(),
        Network() as network,
        network.loop.entered(running([spot], ServerOptions())) as url,
    ):
        source.value["webhooks"][0]["url"] = url
        print(
            f"A bundled cluster of {len(snapshot.nodes)} nodes: spot-a has become expensive, "
            f"{DRAINED} is due for\nmaintenance, and a job waits for 8 GPUs. "
            f"Its webhook is {url}",
            file=sys.stderr,
        )
        scene = partial(Scene.of, snapshot=snapshot, transports=Transports(network), now=TAKEN_AT)
        report = scene(build_policy(source, Catalog(), FOLDER)).plan()
        if output == "json":
            print(as_json(report))
        else:
            draining = scene(load_drain_policy(None, Catalog(), Drain(), UNUSED_LEDGER))
            _show_command("inspect")
            print_inspection(inspect(draining, scene(trial_policy({})), {}).inspection)
            _show_drain(draining)
            _show_plan(report, snapshot)
    return 1 if report.errors else 0


def _show_command(words: str) -> None:
    screen = Screen()
    screen.print()
    screen.say(f"$ descheduler-host {words}", "bold reverse")


def _show_drain(scene: Scene) -> None:
    _show_command(f"drain {DRAINED} --dry-run")
    status, _ = surveyed(scene, [DRAINED], "demo", [], dry_run=True)
    with DrainDisplay("table") as display:
        display.surveyed(status)
        display.ended(status)


def _show_plan(report: Report, snapshot: Snapshot) -> None:
    """Prints the plan without most of its tables, to keep the demo short."""
    _show_command("plan --policy-config-file host/demo/policy.yaml  # shortened")
    screen, review = Screen(), Review(report, snapshot)
    for line in review.headline():
        screen.say(*line)
    screen.print()
    for section in review.moves(), review.refusals(), *notices([], report.errors):
        screen.section(section)
