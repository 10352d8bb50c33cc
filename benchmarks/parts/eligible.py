"""What `include: [eligibleNodes]` adds to a request that offers a whole cluster."""

import statistics
import time
from collections.abc import Iterator
from dataclasses import replace

import msgspec

from benchmarks.figures import Figure, MeasurementError, ratio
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
from host.runs.scene import Scene
from tests.support.policies import plain_policy
from webhook_sdk import Decision, StrategyRequest, Summary, evict, strategy
from webhook_sdk.server import ServerOptions, running

_GOAL, _RUNS, _SETS = 1.25, 3, ["eligibleNodes"]


@strategy("One")
def _one(request: StrategyRequest) -> Iterator[Decision | Summary]:
    """It does almost nothing, so that the request shows. On demand it measures that."""
    yield evict(request.candidates[0], "it is the first")
    if request.args["describe"]:
        without_set = sum(pod.eligible_nodes is None for pod in request.candidates)
        yield Summary(f"{len(msgspec.json.encode(request))} {without_set}")


def measure(setting: Setting) -> Iterator[Figure]:
    started = time.process_time()
    snapshot = load_snapshot(str(setting.large_cluster or setting.cluster))
    reading, nodes = time.process_time() - started, f"{len(snapshot.nodes):,} nodes"
    say(f"eligible: {nodes}")
    # The strategy is served in this process, so its CPU counts too.
    with Network() as network, network.loop.entered(running([_one], ServerOptions())) as url:

        def cycle(include: list[str], *, describe: bool = False) -> tuple[float, list[int]]:
            webhook = {"name": "One", "url": url, "include": include, "timeout": "10m"}
            rules = plain_policy({"One": {"describe": describe}}, webhooks=[webhook])
            return _cycle(Document("the policy", rules), snapshot, network, setting)

        (plain, pods), (full, unknown) = (cycle(each, describe=True)[1] for each in ([], _SETS))
        runs = [(cycle([])[0], cycle(_SETS)[0]) for _ in range(_RUNS)]
    without, with_sets = map(statistics.median, zip(*runs, strict=True))
    raw, sizes = {"cpu_seconds": runs, "reading": reading}, (full / 2**20, plain / 2**20)
    yield ratio(f"request with / without eligibleNodes, {nodes}", *sizes, "MiB", _GOAL, {})
    yield ratio("the same, CPU of a cycle and the webhook", with_sets, without, "s", _GOAL, raw)
    whole = reading + with_sets, reading + without
    yield ratio("the same, and of reading the cluster first", *whole, "s", _GOAL, raw)
    yield Figure("candidates with no set", unknown, basis=f"of {pods:,}")


def _cycle(
    rules: Document, snapshot: Snapshot, network: Network, setting: Setting
) -> tuple[float, list[int]]:
    """Its CPU seconds, and the numbers in the strategy's summary."""
    policy = build_policy(rules, Catalog(), setting.scratch)
    # As in a service, the pods have their classes, and the snapshot has no indexes yet.
    scene = Scene.of(policy, replace(snapshot), Transports(network))
    with short_collections():
        started = time.process_time()
        report = scene.plan()
        seconds = time.process_time() - started
    if report.errors:
        raise MeasurementError(report.errors[0].message)
    return seconds, [int(word) for word in (report.strategies[0].summary or "").split()]
