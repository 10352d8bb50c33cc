"""What `include: [eligibleNodes]` adds to a request that offers a whole cluster."""

import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from benchmarks.figures import Figure, ratio
from benchmarks.progress import say
from benchmarks.setting import Setting
from host.calls.dispatch import Transports
from host.cluster.snapshot import Snapshot
from host.cluster.snapshot_file import load_snapshot
from host.files.yaml_documents import Document
from host.memory import short_collections
from host.net.network import Network
from host.policy.catalog import Catalog
from host.policy.loading import build_policy
from host.policy.model import Step
from host.runs.scene import Scene
from tests.support.policies import plain_policy
from webhook_sdk import StrategyRequest, StrategyResponse
from webhook_sdk.wire import API_VERSION, Request

_GOAL, _RUNS = 1.25, 3


@dataclass
class _Receiver:
    """It encodes and decodes each request as the two ends do, with no network between them."""

    size: int = 0
    pods: int = 0
    without_set: int = 0

    def call(self, step: Step, requests: Sequence[Request], kind: type) -> list[Any]:
        [sent] = requests
        body = msgspec.json.encode(sent)
        pods = msgspec.json.decode(body, type=StrategyRequest).candidates
        self.size, self.pods = len(body), len(pods)
        self.without_set = sum(pod.eligible_nodes is None for pod in pods)
        return [
            StrategyResponse(
                api_version=API_VERSION, kind="StrategyResponse", uid=sent.uid, evictions=()
            )
        ]


def measure(setting: Setting) -> Iterator[Figure]:
    started = time.process_time()
    snapshot = load_snapshot(str(setting.large_cluster or setting.cluster))
    reading, nodes = time.process_time() - started, f"{len(snapshot.nodes):,} nodes"
    say(f"eligible: {nodes}")
    plain, full = _Receiver(), _Receiver()
    runs = [
        (_cycle(setting, snapshot, [], plain), _cycle(setting, snapshot, ["eligibleNodes"], full))
        for _ in range(_RUNS)
    ]
    without, with_sets = map(statistics.median, zip(*runs, strict=True))
    raw = {"cpu_seconds": runs, "reading_cpu_seconds": reading}
    sizes = full.size / 2**20, plain.size / 2**20
    yield ratio(f"request with / without eligibleNodes, {nodes}", *sizes, "MiB", _GOAL, {})
    yield ratio("the same, CPU of the cycle and the receiver", with_sets, without, "s", _GOAL, raw)
    whole = reading + with_sets, reading + without
    yield ratio("the same, and of reading the cluster", *whole, "s", _GOAL, raw)
    yield Figure("candidates with no set", full.without_set, basis=f"of {full.pods:,}")


def _cycle(setting: Setting, snapshot: Snapshot, include: list[str], receiver: _Receiver) -> float:
    webhook = {"name": "Hook", "url": "https://hook.invalid/", "include": include}
    document = Document("the policy", plain_policy({"Hook": {}}, webhooks=[webhook]))
    policy = build_policy(document, Catalog(), setting.scratch)
    with Network() as network, short_collections():
        # As in a service, the classes are known, and the snapshot's own indexes are not yet built.
        scene = Scene.of(policy, replace(snapshot), Transports(network))
        started = time.process_time()
        scene.with_ports(caller=receiver).plan()
        return time.process_time() - started
