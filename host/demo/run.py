"""`descheduler-host demo`."""

import sys
from datetime import UTC, datetime
from pathlib import Path

from host.calls.dispatch import Transports
from host.cluster.snapshot_file import load_snapshot
from host.demo.spot import spot
from host.net.network import Network
from host.output.formats import print_result
from host.policy.catalog import Catalog
from host.policy.loading import build_policy
from host.policy.unwrapping import find_policy
from host.runs.scene import Scene
from webhook_sdk.server import ServerOptions, running

FOLDER = Path(__file__).parent
TAKEN_AT = datetime(2026, 6, 1, tzinfo=UTC)


def run_demo(output: str) -> int:
    snapshot = load_snapshot(str(FOLDER / "cluster.json"))
    source = find_policy(str(FOLDER / "policy.yaml")).document
    with Network() as network, network.loop.entered(running([spot], ServerOptions())) as url:
        source.value["webhooks"][0]["url"] = url
        print(
            f"A bundled cluster of {len(snapshot.nodes)} nodes and {len(snapshot.pods)} pods.\n"
            "One spot node has become expensive, and another is tainted for maintenance.\n"
            "A job needs 8 GPUs on one node, and the free ones are scattered over four.\n"
            f"Asking the webhook Spot at {url}, then three built-ins.\n",
            file=sys.stderr,
        )
        policy = build_policy(source, Catalog(), FOLDER)
        report = Scene.of(policy, snapshot, Transports(network), now=TAKEN_AT).plan()
    print_result(report, output, snapshot=snapshot)
    return 1 if report.errors else 0
