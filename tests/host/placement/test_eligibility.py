"""The sets that pods share are those that each would get alone, and those of the real scheduler."""

import asyncio

import pytest

from benchmarks.placement.clusters import generate
from benchmarks.placement.probing import read_snapshot
from benchmarks.placement.scheduler import Scheduler
from host.harness.objects import snapshot_of
from host.placement.eligibility import Eligibility
from host.placement.predictor import Predictor
from tests.host.placement import shapes
from tests.host.placement.shapes import HOSTNAME, machines
from tests.support import binaries
from webhook_sdk.testing import NOW, pod


def shared_sets(snapshot, predictor):
    classes = map(snapshot.table.records, snapshot.table.by_class.values())
    return {
        record.view.name: set(predictor.occupancy.table.names[mask])
        for records, mask in Eligibility(predictor).of(classes)
        for record in records
    }


def as_created(item):
    metadata = item["metadata"]
    owners = [{**owner, "uid": owner["name"]} for owner in metadata["ownerReferences"]]
    added = {"uid": metadata["name"], "creationTimestamp": NOW.isoformat()}
    return item | {"metadata": metadata | added | {"ownerReferences": owners}}


def test_sharing_changes_no_verdict_on_another_node():
    compared = 0
    for seed in range(40):
        cluster = generate(seed)
        snapshot = snapshot_of([*cluster.nodes, *cluster.storage, *map(as_created, cluster.pods)])
        predictor = Predictor(snapshot, {})
        shared, names = shared_sets(snapshot, predictor), predictor.occupancy.table.names
        for record in snapshot.pods:
            alone = set(names[predictor.allowed(record) & predictor.attachable(record)])
            assert shared[record.view.name] ^ alone <= {record.view.node}, (seed, record.view.name)
            compared += bool(alone)
    assert compared > 500


def test_a_spread_over_nodes_depends_on_the_node_that_the_pod_leaves():
    shape = {"labels": {"app": "web"}, "spec": shapes.spreads("web", hard=HOSTNAME)}
    homes = "n1", "n2", "n3", "n3"
    snapshot = snapshot_of(
        [*machines(3), *(pod(f"web-{i}", on, **shape) for i, on in enumerate(homes))]
    )
    shared = shared_sets(snapshot, Predictor(snapshot, {}))
    assert shared["web-0"] - {"n1"} == shared["web-1"] - {"n2"} == set()
    assert shared["web-2"] - {"n3"} == {"n1", "n2"}


@pytest.mark.cluster
def test_the_real_scheduler_finds_the_same_nodes(tmp_path):
    """It logs only how many nodes pass, and its filters include free resources."""
    binaries.require("kube-scheduler")
    narrowed = 0
    with Scheduler(tmp_path, "LeastAllocated") as scheduler:
        for seed in (0, 5, 6):
            scheduler.load(cluster := generate(seed))
            for probe in cluster.probes:
                snapshot = asyncio.run(read_snapshot(scheduler.kubeconfig))
                predictor, name = Predictor(snapshot, {}), probe["metadata"]["name"]
                [record] = (record for record in snapshot.pods if record.view.name == name)
                eligible, own = shared_sets(snapshot, predictor)[name], record.view.node
                predictor.leave(record)
                failing = {
                    (why.startswith("short of"), node)
                    for why, passing in predictor.tests(record, at_once=False)
                    for node in predictor.occupancy.table.names[~passing]
                }
                full = {node for for_room, node in failing if for_room}
                expected = (eligible - {own} - full) | ({own} - {node for _, node in failing})
                scheduler.delete(probe, linger=False)
                real = scheduler.replace(probe)
                assert (real.feasible, real.node in expected) == (len(expected), bool(expected))
                narrowed += 0 < len(eligible) < len(cluster.nodes)
    assert narrowed > 10
