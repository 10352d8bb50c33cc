"""The guard, between the real API server and other tools' evictions."""

import json

import pytest

from tests.support.drains import (
    budget,
    cordon,
    evict,
    fewest_ready,
    kubectl_drain,
    pods_on,
    register_guard,
    start_on,
)
from tests.support.moves import LEDGER, await_no_marks, certificate_flags, marks
from tests.support.policies import EVERY_RUNNING_POD, plain_policy
from tests.support.processes import wait_until
from tests.support.resources import MOVES_CRD, MOVES_PATH, install_crd
from tests.support.service import QUICK_ELECTION
from tests.support.timeline import is_live
from tests.support.workloads import running, workload

ANSWERS = "descheduler_guarded_evictions_total"


def guarding(strategies=None, top=None, **moves):
    moves = {"surge": "SingleReplica", "guardDrains": True, **moves}
    rules = plain_policy(strategies, safety={"ledger": LEDGER}, moves=moves, **(top or {}))
    return rules if strategies else {**rules, "profiles": []}


@pytest.fixture
def guard(cluster, start_service):
    def start(rules=None, *flags):
        service = start_service(rules or guarding(), *certificate_flags(cluster), *flags).ready()
        register_guard(cluster, service.port)
        return service

    return start


def until_evicted(api, name):
    wait_until(lambda: evict(api, name).status_code == 201, f"the eviction of {name}")


def never_start(cluster):
    cluster.kubelets.handles = lambda pod: not is_live(pod)


def taint(api, key):
    api.patch("/api/v1/nodes/n1", {"spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}})


def test_kubectl_drain_finishes_with_no_workload_down(cluster, guard):
    api = cluster.api
    install_crd(api, MOVES_CRD)
    start_on(
        api,
        "n1",
        workload("Deployment", "solo", 1),
        workload("Deployment", "stuck", 1),
        workload("StatefulSet", "db", 2),
        budget("stuck", minAvailable=1),
    )
    # These limits are for the host's own evictions, and must not leave a drain unguarded.
    limits = {
        "maxNoOfPodsToEvictTotal": 0,
        "rateLimits": [{"per": "Cluster", "evictions": 0, "period": "1h"}],
    }
    service = guard(guarding(top={"history": {"enabled": True}, **limits}))
    cluster.kubelets.start_seconds = 1
    with fewest_ready(api) as fewest:
        done = kubectl_drain(cluster, "n1", "--timeout=90s")
    assert done.returncode == 0, done.stderr
    assert "descheduler-host is moving this pod safely: its " in done.stderr
    assert fewest == {"solo": 1, "stuck": 1, "db": 1}
    assert not any("requested-by" in str(seen.body) for seen in cluster.evictions())
    assert service.metric(ANSWERS, result="held") >= 3
    assert service.metric(ANSWERS, result="permitted") >= 4

    def history():
        moves = api.items(MOVES_PATH)
        return [(move["spec"]["strategy"], move["spec"]["outcome"]) for move in moves]

    wait_until(lambda: history() == [("GuardDrains", "Succeeded")] * 4, "the history")
    assert (marks(api), len(api.pods())) == ([], 4)


def test_it_holds_only_an_eviction_that_it_can_help(cluster, guard):
    api = cluster.api
    start_on(
        api,
        "n1",
        workload("Deployment", "open", 1),
        workload("Deployment", "solo", 1),
        workload("StatefulSet", "db", 1),
        workload("Deployment", "kept", 1, annotations={"descheduler-host.io/do-not-evict": "1"}),
        workload("Deployment", "frozen", 1),
        budget("frozen", maxUnavailable=0),
    )
    names = {name.split("-")[0]: name for name in api.pods()}
    service = guard()
    assert evict(api, names["open"]).status_code == 201
    cordon(api, "n1")
    service.cycle()
    assert not marks(api)
    assert evict(api, names["solo"], query="?dryRun=All").status_code == 201
    assert evict(api, names["solo"], deleteOptions={"dryRun": ["All"]}).status_code == 201
    assert not service.metric(ANSWERS)
    for app in ("db", "kept"):
        until_evicted(api, names[app])
    wait_until(lambda: "disruption budget" in evict(api, names["frozen"]).text, "the budget's no")
    assert not marks(api)


def test_a_call_from_a_stranger_evicts_nothing(cluster, guard):
    api = cluster.api
    start_on(api, "n1", workload("Deployment", "solo", 1), workload("Deployment", "web", 2))
    before, service = pods_on(api, "n1"), guard()

    def call(name):
        review = {"request": {"uid": "1", "namespace": "default", "name": name}}
        answer = service.request("POST", "/admission/evictions", body=json.dumps(review))
        return answer.json["response"]["allowed"]

    assert all(map(call, [*before, "nobody"]))
    assert service.request("POST", "/admission/evictions", body="{").status == 400
    assert pods_on(api, "n1") == list(api.pods())
    cordon(api, "n1")
    assert not call(before[0])
    wait_until(lambda: call(before[0]) and call(before[1]), "the permits")
    assert not call(before[2])
    cordon(api, "n1", False)
    await_no_marks(api)
    wait_until(lambda: sorted(api.pods()) == before, "the replacement to go")
    assert not cluster.evicted()


@pytest.mark.parametrize("mark", ["karpenter.sh/disrupted", "ToBeDeletedByClusterAutoscaler"])
def test_the_marks_of_autoscalers_count_as_draining(cluster, guard, mark):
    start_on(cluster.api, "n1", workload("Deployment", "solo", 1))
    [name] = cluster.api.pods()
    guard()
    with fewest_ready(cluster.api) as fewest:
        taint(cluster.api, mark)
        assert evict(cluster.api, name).status_code == 429
        until_evicted(cluster.api, name)
    assert fewest == {"solo": 1}


def test_no_eviction_is_held_past_its_deadline(cluster, guard):
    api = cluster.api
    install_crd(api, MOVES_CRD)
    start_on(api, "n1", workload("StatefulSet", "db", 2))
    service = guard(guarding(top={"history": {"enabled": True}}, timeout="3s"))
    never_start(cluster)
    cordon(api, "n1")
    until_evicted(api, "db-0")
    assert "has 1 unavailable" in wait_until(
        lambda: "planned" not in (text := evict(api, "db-1").text) and text, "a verdict"
    )
    assert service.metric("descheduler_held_evictions") == 1
    until_evicted(api, "db-1")
    assert service.metric(ANSWERS, result="overdue") == 1
    wait_until(lambda: "at the guard's deadline" in str(api.items(MOVES_PATH)), "the record")


@pytest.mark.parametrize("how", ["pause", "kill"])
def test_a_pause_or_a_dead_host_holds_nothing(cluster, guard, start_service, how):
    api = cluster.api
    start_on(api, "n1", workload("Deployment", "solo", 1))
    [name], service = api.pods(), guard()
    never_start(cluster)
    cordon(api, "n1")
    assert evict(api, name).status_code == 429
    wait_until(lambda: marks(api), "the surge")
    if how == "pause":
        assert service.request("POST", "/api/v1/pause").status == 200
    else:
        service.kill()
    assert evict(api, name).status_code == 201
    await_no_marks(api)


def test_a_standby_asks_the_leader(cluster, guard, start_service):
    start_on(cluster.api, "n1", workload("Deployment", "solo", 1))
    [name] = cluster.api.pods()
    start_service(guarding(), *certificate_flags(cluster), *QUICK_ELECTION).finished(1)
    guard(guarding(), *QUICK_ELECTION)
    cordon(cluster.api, "n1")
    assert evict(cluster.api, name).status_code == 429
    until_evicted(cluster.api, name)


def test_the_evictions_of_the_host_and_of_drain_are_not_held(cluster, guard, cli):
    api = cluster.api
    api.add(workload("Deployment", "old", 2))
    start_on(api, "n1", workload("Deployment", "solo", 1), workload("StatefulSet", "db", 2))
    running(api, "old", 2)
    selected = {**EVERY_RUNNING_POD["PodLifeTime"], "labelSelector": {"matchLabels": {"x": "y"}}}
    service = guard(guarding({"PodLifeTime": selected}))
    cordon(api, "n1")
    name = next(name for name in api.pods() if name.startswith("old"))
    api.patch(f"/api/v1/namespaces/default/pods/{name}", {"metadata": {"labels": {"x": "y"}}})
    wait_until(lambda: service.cycle()["evictions"], "the host's eviction")
    assert cli("drain", "n1", "--kubeconfig", cluster.kubeconfig).status == 0
    assert 429 not in {seen.code for seen in cluster.evictions()}
    assert not service.metric(ANSWERS)
