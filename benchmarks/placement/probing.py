"""Evicting pods in a row, and setting each prediction beside what the scheduler did."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from benchmarks.placement.clusters import generate
from benchmarks.placement.scheduler import Placed, Scheduler
from host.cluster import objects
from host.cluster.snapshot import Snapshot
from host.cluster.store import Store
from host.kube.client import ApiClient
from host.kube.listing import list_kinds
from host.kube.options import ClusterOptions
from host.kube.version import VersionReader
from host.net.http import new_session
from host.placement.predictor import BestNodes, Predictor
from webhook_sdk._scheduling.occupancy import Presence

_KINDS = objects.Node, objects.Namespace, objects.Claim, objects.PersistentVolume, objects.Pod


@dataclass(frozen=True)
class Probe:
    seed: int
    pod: str
    nodes: int
    scoring: str
    lingers: bool
    # The best nodes, knowing whether the evicted pods are still there.
    best: BestNodes
    # Not knowing it, as in the placement check.
    checked: BestNodes
    feasible: int
    real: Placed


def scoring_of(seed: int) -> str:
    return "MostAllocated" if seed % 2 else "LeastAllocated"


def probe(scheduler: Scheduler, seed: int) -> Iterator[Probe]:
    """As in a cycle, the cluster is read once, and the model keeps track from there."""
    cluster, scoring, lingers = generate(seed), scoring_of(seed), seed % 4 >= 2
    scheduler.load(cluster)
    snapshot = asyncio.run(read_snapshot(scheduler.kubeconfig))
    predictor = Predictor(snapshot, {objects.DEFAULT_SCHEDULER: scoring})
    records = {record.view.name: record for record in snapshot.pods}
    least = Presence.LEAVING if lingers else Presence.PRESENT
    for pod in cluster.probes:
        name, [owner] = pod["metadata"]["name"], pod["metadata"]["ownerReferences"]
        # A StatefulSet makes the new pod only once the old one is gone.
        scheduler.delete(pod, linger=lingers and owner["kind"] != "StatefulSet")
        record = records[name]
        predictor.leave(record)
        best, checked = predictor.best(record, least), predictor.after_eviction(record)
        unscored = replace(record, view=replace(record.view, scheduler_name="filters-only"))
        feasible = len(predictor.best(unscored, least).nodes)
        real = scheduler.replace(pod)
        if real.node:  # where it really went, so that a tie or a miss does not spoil the next probe
            predictor.arrive(record, real.node)
        yield Probe(seed, name, len(cluster.nodes), scoring, lingers, best, checked, feasible, real)


async def read_snapshot(kubeconfig: str) -> Snapshot:
    store = Store()
    async with await new_session() as session:
        client = ApiClient(session, ClusterOptions(kubeconfig=kubeconfig, qps=-1))
        await list_kinds(client, _KINDS, store)
        version = await VersionReader(client).read()
        store.put(objects.ServerVersion(metadata=objects.Metadata(version)))
    return store.snapshot()
