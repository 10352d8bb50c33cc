"""What counts as a node's load."""

import pytest

from tests.host.placement.shapes import ballast, checked, machine, machines, requires
from tests.host.strategies.shapes import HIGH, LOW, TAINTS, between, replicas, terminating
from tests.host.usage.test_kubernetes_metrics import SOURCE, node_metrics, pod_metrics
from tests.support.policies import policy
from webhook_sdk.testing import disruption_budget, pod

GPU = "example.com/gpu"
ON = {"placementCheck": True}
MEASURED = between(30, 60, metricsUtilization=SOURCE)


def shutting_down(on, count):
    return [terminating(item) for item in replicas("old", on, count, cpu=1)]


def with_gpus(name, count):
    item = machine(name)
    item["status"]["allocatable"][GPU] = str(count)
    return item


def trainers(on, count):
    resources = {"requests": {"cpu": "100m", GPU: "1"}}
    return replicas(
        "train", on, count, spec={"containers": [{"name": "a", "resources": resources}]}
    )


def counts(results):
    return tuple(map(len, results))


@pytest.mark.parametrize(("leaving", "expected"), [(3, 0), (2, 1), (0, 3)])
def test_terminating_pods_are_no_reason_to_evict_more(either_way, leaving, expected):
    pods = replicas("web", "n1", 8 - leaving, cpu=1) + shutting_down("n1", leaving)
    assert len(either_way(LOW, between(25, 50), machines(3) + pods)) == expected


def test_a_node_that_is_about_to_be_idle_takes_pods(either_way):
    pods = [*replicas("web", "n1", 9, cpu=1), *shutting_down("n2", 4)]
    assert either_way(LOW, between(25, 70), machines(2) + pods) == ["web-n1x0", "web-n1x1"]


def test_terminating_pods_do_not_count_against_the_target_of_the_landing_node(evicted):
    pods = [pod("web-0", "n1", cpu=2), ballast("n1", 7), *shutting_down("n2", 4)]
    assert evicted(LOW, between(25, 50), machines(2) + pods, safety=ON) == ["web-0"]


def test_pods_are_not_packed_onto_a_node_that_only_looks_busy(either_way):
    objects = [*machines(2), pod("web-0", "n1", cpu=1), *shutting_down("n2", 6)]
    args = {"thresholds": {"cpu": 20}}
    assert either_way(HIGH, args, objects, "MostAllocated") == []


def test_the_usage_of_terminating_pods_is_taken_off(either_way):
    pods = [pod("web-0", "n1", cpu=1), ballast("n1", 1), terminating(pod("old-0", "n1"))]
    samples = [node_metrics("n1", "8"), node_metrics("n2", "1")]
    samples += [pod_metrics("web-0", "2"), pod_metrics("old-0", "3")]
    found = either_way(LOW, MEASURED, machines(2) + pods + samples, metricsProviders=[SOURCE])
    assert found == []


def three_hot_nodes(**n1):
    """The scheduler prefers n4, which has room below the target for one of the pods."""
    objects = [machine("n1", **n1), *machines(5)[1:], ballast("n5", 4)]
    objects += [node_metrics("n4", "1500m"), node_metrics("n5", "0")]
    for on in ("n1", "n2", "n3"):
        objects += [ballast(on, 5), pod(f"{on}-0", on, cpu="100m")]
        objects += [node_metrics(on, "8"), pod_metrics(f"{on}-0", "3")]
    return objects


def test_the_usage_of_earlier_moves_is_reserved(cli):
    rules = checked({LOW: MEASURED}) | {"metricsProviders": [SOURCE]}
    outcome = cli.plan(rules, three_hot_nodes())
    assert outcome.evicted == ["n1-0"]
    assert {r["message"] for r in outcome.report["refusals"]} == {
        "it fits n5, but steering is off (moves.steer); "
        "it would land on n4, and take it to cpu 75%, over 60%"
    }


def test_pods_are_counted_beside_measured_usage(cli):
    """The scheduler prefers n2 every time, and it may hold two pods."""
    objects = [machine("n1", pods=4), machine("n2", pods=4), machine("n3"), ballast("n3", 9)]
    objects += [ballast("n1", 9), *(node_metrics(f"n{number}", "1") for number in (1, 2, 3))]
    objects += [terminating(pod("old-0", "n2")), pod("bare", "n2", owner="")]
    for name in "abc":
        objects += [pod(name, "n1"), pod_metrics(name, "1m")]
    rules = checked({LOW: between(30, 50, "pods", metricsUtilization=SOURCE)})
    outcome = cli.plan(rules | {"metricsProviders": [SOURCE]}, objects)
    assert outcome.evicted == ["a"]
    assert outcome.report["refusals"][0]["message"].endswith("pods 75%, over 50%")


def test_the_usage_that_another_strategy_moved_is_reserved(cli):
    rules = checked({TAINTS: {}, LOW: MEASURED}) | {"metricsProviders": [SOURCE]}
    outcome = cli.plan(rules, three_hot_nodes(taints=["old:NoSchedule"]))
    assert [(e["name"], e["strategy"]) for e in outcome.report["evictions"]] == [("n1-0", TAINTS)]


@pytest.mark.parametrize(("cpu", "expected"), [(3, ["db-0", "web-n1x0"]), (5, ["db-0"])])
def test_an_earlier_strategys_replacement_takes_up_headroom(cli, cpu, expected):
    objects = [machine("n0", taints=["old:NoSchedule"]), *machines(2), pod("db-0", "n0", cpu=cpu)]
    objects += [ballast("n0", 4), ballast("n1", 4), *replicas("web", "n1", 2, cpu=1)]
    outcome = cli.plan(checked({TAINTS: {}, LOW: between(25, 50)}), objects)
    assert (outcome.evicted, outcome.refused) == (expected, {})


@pytest.mark.parametrize(
    ("args", "extra", "expected"),
    [({}, [], 1), ({"evictionLimits": {"node": 2}}, [], 2), ({}, ["n1", "n2"], 0)],
    ids=["one arrival", "the policy allows more", "the samples include terminating pods"],
)
def test_a_prometheus_sample_is_not_trusted_while_pods_move(cli, serve, args, extra, expected):
    loads = {"n1": "0.9", "n2": "0.9", "n3": "0.1"}
    result = [{"metric": {"instance": name}, "value": [0, load]} for name, load in loads.items()]
    answer = {"status": "success", "data": {"resultType": "vector", "result": result}}
    provider = {"source": "Prometheus", "prometheus": {"url": serve(lambda call: answer).url}}
    usage = {"source": "Prometheus", "prometheus": {"query": "load"}}
    args = between(20, 50, "MetricResource", metricsUtilization=usage, **args)
    objects = [*machines(3), *(item for on in extra for item in shutting_down(on, 1))]
    for on in ("n1", "n2"):
        objects += [ballast(on, 5), pod(f"{on}-0", on, cpu=1)]

    outcome = cli.plan(policy({LOW: args}, safety=ON, metricsProviders=[provider]), objects)

    assert (len(outcome.evicted), outcome.errors) == (expected, {})


def test_a_node_without_the_resource_is_not_emptied_for_using_none_of_it(either_way):
    objects = [with_gpus("g1", 4), machine("n1"), ballast("g1", 6, "20Gi"), *trainers("g1", 3)]
    objects.append(pod("web-0", "n1", cpu=1))
    assert either_way(HIGH, {"thresholds": {GPU: 50}}, objects, "MostAllocated") == []


def test_nor_does_it_count_as_underutilized(either_way):
    objects = [with_gpus("g1", 4), with_gpus("g2", 4), machine("n1"), *trainers("g1", 4)]
    assert len(either_way(LOW, between(25, 50, GPU, numberOfNodes=1), objects)) == 0
    assert len(either_way(LOW, between(25, 50, GPU), objects)) == 2


def test_nor_does_it_lower_the_mean(either_way):
    objects = [with_gpus("g1", 8), with_gpus("g2", 8), *(with_gpus(f"n{i}", 0) for i in range(2))]
    objects += trainers("g1", 5) + trainers("g2", 1)
    args = between(5, 30, GPU, useDeviationThresholds=True)
    assert len(either_way(LOW, args, objects)) == 0


def test_a_resource_that_no_idle_node_has_holds_back_only_the_pods_that_use_it(either_way):
    args = {"thresholds": {"cpu": 25, GPU: 25}, "targetThresholds": {"cpu": 70, GPU: 70}}
    objects = [with_gpus("n1", 4), machine("n2"), *trainers("n1", 1)]
    objects += replicas("web", "n1", 7, cpu=1)
    assert either_way(LOW, args, objects) == ["web-n1x0"]


def test_a_node_that_has_lost_its_devices_is_not_drained_for_them(either_way):
    args = {"thresholds": {"cpu": 25, GPU: 25}, "targetThresholds": {"cpu": 70, GPU: 70}}
    objects = [with_gpus("n1", 0), with_gpus("n2", 4), *trainers("n1", 1)]
    objects += replicas("app", "n1", 7, cpu=1)
    assert len(either_way(LOW, args, objects)) == 1


PACKED = [*machines(2), ballast("n2", 6, "20Gi"), pod("web-0", "n1", cpu="500m")]
DB = {"app": "db"}
MIRROR = {"kubernetes.io/config.mirror": "x"}


@pytest.mark.parametrize(
    ("beside", "goes"),
    [
        ([pod("bare", "n1", owner="")], False),
        ([pod("dns-0", "n1", namespace="kept")], False),
        ([pod("db-0", "n1", spec=requires("n1"))], False),
        ([pod("db-0", "n1", labels=DB), disruption_budget("db", selector=DB)], False),
        ([pod("agent-0", "n1", owner="DaemonSet")], True),
        ([pod("proxy", "n1", owner="Node/n1")], True),
        ([pod("proxy", "n1", owner="", annotations=MIRROR)], True),
        ([pod("bare", "n1", owner="", phase="Succeeded")], True),
        ([terminating(pod("bare", "n1", owner=""))], True),
    ],
)
def test_a_node_is_emptied_only_if_nothing_keeps_it_alive(cli, beside, goes):
    args = {"thresholds": {"cpu": 20}, "evictableNamespaces": {"exclude": ["kept"]}}
    outcome = cli.plan(checked({HIGH: args}, schedulerScoring="MostAllocated"), PACKED + beside)
    pod_at_fault = "{namespace}/{name}".format(**beside[0]["metadata"])
    warning = f"not emptied, since a pod cannot leave: n1 ({pod_at_fault})"
    assert (outcome.evicted, outcome.warnings) == ((["web-0"], []) if goes else ([], [warning]))


def test_a_node_is_not_half_emptied_for_lack_of_room(off_and_on):
    objects = [*machines(2), ballast("n2", 8, "24Gi"), *replicas("web", "n1", 3, cpu=1)]
    assert counts(off_and_on(HIGH, {"thresholds": {"cpu": 30}}, objects, "MostAllocated")) == (2, 0)


def test_a_simulation_lets_terminating_pods_go(cli):
    """They fill n2 in the first cycle."""
    objects = [*machines(2), *replicas("web", "n1", 8, cpu=1), *shutting_down("n2", 10)]
    inputs = cli.inputs(checked({LOW: between(25, 50)}), objects)
    result = cli("simulate", *inputs, "-o", "json", "--cycles=3").report
    assert [len(cycle["evictions"]) for cycle in result["cycles"]] == [0, 3, 0]
    assert result["verdict"] == "Settles"
