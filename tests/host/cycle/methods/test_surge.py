"""Which pods surge, and when that is refused. tests/system/test_surge.py has real Deployments."""

import pytest

from tests.host.cycle.bench import paced, refused
from tests.support.deployments import controller, deployment
from tests.support.moves import leaving, moving_policy
from webhook_sdk.testing import disruption_budget, node, pod


def namespaced(kind, name, **parts):
    return {
        "apiVersion": "v1",
        "kind": kind,
        "metadata": {"name": name, "namespace": "default"},
        **parts,
    }


@pytest.fixture
def plan(cli, serve):
    def planned(objects, surge="SingleReplica", nodes=None, **safety):
        rules = moving_policy(serve(leaving("n1")).url, {"surge": surge}, safety=safety)
        tainted = node("n1", taints=["old:NoSchedule"])
        return cli.plan(rules, [*(nodes or [tainted, node("n2")]), *objects])

    return planned


def methods(result):
    return [entry["method"] for entry in result.report["evictions"]]


@pytest.mark.parametrize(
    ("mode", "replicas", "wish", "method"),
    [
        ("Never", 1, "true", "Evict"),
        ("OptIn", 1, None, "Evict"),
        ("OptIn", 2, "true", "Surge"),
        ("SingleReplica", 1, None, "Surge"),
        ("SingleReplica", 1, "false", "Evict"),
        ("SingleReplica", 2, None, "Evict"),
        ("SingleReplica", 2, "True", "Surge"),
        ("Always", 2, None, "Surge"),
        ("Always", 2, "false", "Evict"),
    ],
)
def test_the_policy_and_the_pod_choose_the_method(plan, mode, replicas, wish, method):
    assert methods(plan(deployment(replicas=replicas, wish=wish), mode))[0] == method


def test_a_pod_that_is_not_ready_has_nothing_to_lose(plan):
    assert methods(plan(deployment(shape={"ready": False}))) == ["Evict"]


def test_a_workload_surges_one_pod_at_a_time(plan):
    result = plan(deployment(replicas=2, wish="true"))
    assert (result.evicted, result.refused) == (["web-abc-0"], {"web-abc-1": "SurgeUnderWay"})


@pytest.mark.parametrize(("most", "at_once"), [(None, 2), (3, 3), ("50%", 4)])
def test_always_surges_as_many_pods_as_a_rollout_would(plan, most, at_once):
    spec = {"strategy": {"rollingUpdate": {"maxSurge": most}}} if most else {}
    result = plan(deployment(replicas=8, spec=spec, shape={"cpu": "100m"}), "Always")
    assert methods(result) == ["Surge"] * at_once
    assert set(result.refused.values()) == {"SurgeUnderWay"}


@pytest.mark.parametrize(
    ("replicas", "moved", "code"), [(1, [], "CannotSurge"), (2, ["Evict"], "WorkloadUnavailable")]
)
def test_always_falls_back_to_an_eviction_but_not_to_an_outage(plan, replicas, moved, code):
    objects = deployment(replicas=replicas, spec={"strategy": {"type": "Recreate"}})
    result = plan(objects, "Always", maxUnavailablePerWorkload=1)
    assert (methods(result), [*result.refused.values()]) == (moved, [code])


def budget(**spec):
    made = disruption_budget("web", selector={"app": "web"})
    made["spec"] = {"selector": made["spec"]["selector"], **spec}
    made["status"] |= {"currentHealthy": 1, "desiredHealthy": 1, "expectedPods": 1}
    return made


def test_it_needs_no_room_in_a_budget_or_in_the_unavailable_replicas(plan):
    result = plan([*deployment(), budget(minAvailable=1)], maxUnavailablePerWorkload=0)
    [entry] = result.report["evictions"]
    assert (entry["method"], entry["inProgress"], entry["predictedNode"]) == ("Surge", True, "n2")


@pytest.mark.parametrize(
    "spec", [{"maxUnavailable": 0}, {"maxUnavailable": "0%"}, {"minAvailable": "100%"}]
)
def test_a_budget_that_never_allows_a_disruption_yields_only_to_the_pods_own_wish(plan, spec):
    assert plan([*deployment(), budget(**spec)]).refused == {"web-abc-0": "PodDisruptionBudget"}
    assert methods(plan([*deployment(wish="true"), budget(**spec)])) == ["Surge"]


def with_volume(source):
    return deployment(shape={"spec": {"volumes": [{"name": "data", **source}]}})


def quota(name, hard, used):
    return namespaced("ResourceQuota", "q", status={"hard": {name: hard}, "used": {name: used}})


CLAIMED = with_volume({"persistentVolumeClaim": {"claimName": "data"}})
HASH = {"pod-template-hash": "abc"}
NETWORK_POLICY = namespaced("NetworkPolicy", "p", spec={"podSelector": {"matchLabels": HASH}}) | {
    "apiVersion": "networking.k8s.io/v1"
}
STORAGE = {"resources": {"requests": {"storage": "1Gi"}}}
EPHEMERAL = [
    *with_volume({"ephemeral": {"volumeClaimTemplate": {"spec": STORAGE}}}),
    namespaced("PersistentVolumeClaim", "web-abc-0-data", spec=STORAGE),
]
OWNER = deployment()[1]["metadata"]["ownerReferences"]


@pytest.mark.parametrize(
    ("objects", "cause"),
    [
        (deployment(spec={"strategy": {"type": "Recreate"}}), "Recreate"),
        (
            [
                *CLAIMED,
                namespaced(
                    "PersistentVolumeClaim", "data", spec={"accessModes": ["ReadWriteOnce"]}
                ),
            ],
            "single writer",
        ),
        (CLAIMED, "not among the objects"),
        (with_volume({"gcePersistentDisk": {"pdName": "d"}}), "only one pod may write"),
        (
            [
                *deployment(),
                controller("ReplicaSet", "web-new", {"replicas": 1}, ownerReferences=OWNER),
            ],
            "rollout",
        ),
        ([*deployment(), quota("pods", "1", "1")], "ResourceQuota q would have no room"),
        ([*deployment(), quota("requests.cpu", "3", "2")], "ResourceQuota q would have no room"),
        (
            [*deployment(), pod("full-1", "n2", cpu=7, owner="")],
            "no node would take its replacement",
        ),
        ([pod("db-0", "n1", owner="StatefulSet")], "a StatefulSet, not to a Deployment"),
        (deployment()[2:], "no Deployment"),
        ([pod("canary-0", "n1", owner="Rollout")], "a Rollout, not to a Deployment"),
        (deployment(spec={"strategy": {"rollingUpdate": {"maxSurge": 0}}}), "maxSurge"),
        (deployment(spec={"strategy": {"rollingUpdate": {"maxSurge": "0%"}}}), "maxSurge"),
        ([*deployment(), namespaced("Service", "s", spec={"selector": HASH})], "Service s selects"),
        ([*deployment(), NETWORK_POLICY], "NetworkPolicy p selects"),
        (
            [*EPHEMERAL, quota("requests.storage", "1Gi", "1Gi")],
            "ResourceQuota q",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_when_it_cannot_work_the_pod_stays(plan, objects, cause):
    result = plan(objects, placementCheck=False)
    [refusal] = result.report["refusals"]
    assert (result.evicted, refusal["code"]) == ([], "CannotSurge")
    assert cause in refusal["message"]


def test_two_surges_do_not_share_the_last_of_a_quota(plan):
    result = plan([*deployment("api"), *deployment("web"), quota("pods", "3", "2")])
    assert (result.evicted, result.refused) == (["api-abc-0"], {"web-abc-0": "CannotSurge"})


def test_the_original_still_repels_its_replacement(plan):
    term = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "web"}}}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    nodes = [node(name, labels={"zone": "a"}) for name in ("n1", "n2")]
    result = plan(deployment(shape={"spec": {"affinity": apart}}), nodes=nodes)
    assert result.refused == {"web-abc-0": "CannotSurge"}


@pytest.mark.parametrize(("keys", "surges"), [([], True), (["pod-template-hash"], False)])
def test_a_spread_by_revision_no_longer_counts_the_detached_pod(plan, keys, surges):
    """So nothing keeps the replacement from the emptiest node, which is its own."""
    spread = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "matchLabelKeys": keys}
    spread |= {
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": "web"}},
    }
    web = deployment(shape={"spec": {"topologySpreadConstraints": [spread]}})
    result = plan([*web, pod("load", "n2", cpu=5, owner="")], nodes=[node("n1"), node("n2")])
    assert result.refused == ({} if surges else {"web-abc-0": "WouldReturn"})


def test_a_host_that_died_before_detaching_blames_no_workload(bench):
    rules = paced(placementCheck=True) | {"moves": {"surge": "SingleReplica"}}
    objects = [node("n1", taints=["old:NoSchedule"]), *deployment()]

    def die(action):
        raise KeyboardInterrupt

    bench.send, send = die, bench.send
    with pytest.raises(KeyboardInterrupt):
        bench.cycle(rules, objects)
    bench.send = send
    assert refused(bench.cycle(rules, objects)) == {"web-abc-0": "Stopped"}
    assert "Detach" in bench.take_actions() or bench.cycle(rules, objects).evictions
