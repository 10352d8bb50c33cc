"""Moves after a real `helm install`, and what upgrades and uninstalling leave of them."""

import pytest

from host.cluster.marks import STEERING
from host.cycle.admission.steerability import SYSTEM_NAMESPACES
from tests.deploy.helm import NAME, NAMESPACE
from tests.deploy.release import HERE, released
from tests.support.control_plane import ControlPlane
from tests.support.moves import (
    await_no_marks,
    calls_webhook,
    deploy_on,
    leaving,
    marks,
    moving_policy,
)
from tests.support.policies import policy
from tests.support.processes import wait_until
from tests.support.workloads import place_replicas, running
from webhook_sdk.testing import node, pod

ALL = {"closeNodes": True, "surge": "SingleReplica", "steer": True}
LEDGER = "/api/v1/namespaces/default/configmaps/ledger"
SELECTOR = {"app.kubernetes.io/name": NAME, "app.kubernetes.io/instance": NAME}


@pytest.fixture
def release(cluster, tmp_path):
    with released(cluster, tmp_path) as made:
        yield made


@pytest.fixture
def hook(serve):
    return serve(leaving())


def install(release, hook, moves, **values):
    release.install(deschedulerPolicy=moving_policy(hook.url, moves), **values)
    if moves:
        release.await_admission_policy()


def nodes_of(api, app, count=1):
    return [p["spec"]["nodeName"] for p in running(api, app, count)]


def test_it_closes_a_node_and_makes_room(cluster, release, hook):
    api = cluster.api
    api.add(node("n1", cpu=16, taints=["theirs:PreferNoSchedule"]), node("n2"))
    place_replicas(api, "web", ["n1"] * 2, cpu=1)
    api.create({**pod("big", "", cpu=15, owner="", labels={"app": "big"}), "status": None})
    install(release, hook, {"closeNodes": True})
    hook.script = leaving("n1", close=True, room_for="big")
    release.start()
    assert nodes_of(api, "big") == ["n1"]
    assert api.pods()["big"]["spec"]["tolerations"][-1]["value"].startswith("descheduler-host.")
    await_no_marks(api)


def test_it_surges_and_steers_with_a_certificate_that_outlasts_upgrades(cluster, release, hook):
    api = cluster.api
    # The scheduler would never pick n3.
    api.add(node("n1"), node("n2"), node("n3"), pod("load", "n3", cpu=4, memory="30Gi", owner=""))
    deploy_on(api, "web", "n1", cpu=1)
    install(release, hook, {"steer": True})
    host = release.start().finished(1)
    install(release, hook, ALL)
    host.wait_until(lambda: "reloaded" in host.output, "the new policy")
    hook.script = leaving("n1", to=["n3"])
    host.request("POST", "/api/v1/trigger", release.caller("trigger"))
    host.wait_until(cluster.evicted, "the eviction")
    assert nodes_of(api, "web") == ["n3"]
    await_no_marks(api)

    own = {"labels": SELECTOR}
    assert calls_webhook(api, metadata=own)
    assert calls_webhook(api, NAMESPACE)
    assert not calls_webhook(api, NAMESPACE, metadata=own)
    assert not calls_webhook(api, metadata={"ownerReferences": []})
    assert not calls_webhook(api, spec={"nodeName": "n1"})
    assert not any(calls_webhook(api, namespace) for namespace in SYSTEM_NAMESPACES)


def test_the_replicas_that_steer_keep_apart_and_a_drain_leaves_one(cluster, release, hook):
    api = cluster.api
    # By its room alone, n1 would get both.
    api.add(node("n1"), node("n2"), pod("load", "n2", cpu=3, memory="28Gi", owner=""))
    install(release, hook, {"steer": True}, replicas=1, nodeSelector={})
    pods = release.placed(2)
    assert {p["spec"]["nodeName"] for p in pods} == {"n1", "n2"}

    def evict(pod):
        name = pod["metadata"]["name"]
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        return api.send("POST", f"{HERE}/pods/{name}/eviction", body).status_code

    cluster.kubelets.handles = lambda pod: False
    wait_until(lambda: evict(pods[0]) == 201, "the budget to allow one")
    assert evict(pods[1]) == 429

    broken = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
    api.patch(f"{HERE}/pods/{pods[1]['metadata']['name']}/status", broken)
    assert evict(pods[1]) == 201


@pytest.mark.parametrize("moves", [{"closeNodes": True}, ALL], ids=["evicted", "every-power"])
def test_the_host_empties_its_own_node(cluster, release, moves):
    api = cluster.api
    api.add(node("n1"))
    checked = {"placementCheck": "steer" in moves}
    rules = policy({"ConsolidateNodes": {"minNodeAge": "0s"}}, moves=moves, safety=checked)
    release.install(deschedulerPolicy=rules, nodeSelector={})
    release.await_admission_policy()
    count = release.manifests.one("Deployment")["spec"]["replicas"]
    before = {p["metadata"]["name"] for p in release.placed(count)}
    for name in ("n2", "n3"):  # its replicas prefer to be apart
        api.add(node(name), pod(f"anchor-{name}", name, cpu=1, owner=""))

    # The process stops with the first of its pods, and its successor finds the rest in the ledger.
    host = release.start()
    host.wait_until(cluster.evicted, "the first eviction")
    assert host.terminate() == 0
    release.start().finished(1).wait_until(lambda: set(cluster.evicted()) == before, "the rest")
    assert {p["spec"]["nodeName"] for p in release.placed(count)} <= {"n2", "n3"}
    assert marks(api) == ["n1 is closed"]


def begin_moves(cluster, release, hook, **values):
    """A host that has closed n1 and detached its pod, whose replacement never gets Ready."""
    api = cluster.api
    api.add(node("n1"), node("n2"))
    [original] = deploy_on(api, "web", "n1", cpu=1)
    cluster.kubelets.handles = lambda pod: "deletionTimestamp" in pod["metadata"]
    install(release, hook, ALL, **values)
    hook.script = leaving("n1", close=True)
    host, name = release.start(), original["metadata"]["name"]
    host.wait_until(
        lambda: any(p["spec"].get("nodeName") == "n2" for p in api.pods().values()), "a replacement"
    )
    assert marks(api) == ["n1 is closed", f"{name} is detached"]
    hook.script = leaving()
    return host.finished(1), name


def assert_undone(cluster, name):
    await_no_marks(cluster.api)
    assert [p["metadata"]["name"] for p in running(cluster.api, "web", 1)] == [name]
    assert cluster.evictions() == []


def test_a_power_that_is_turned_off_is_undone_and_then_its_permissions_go(cluster, release, hook):
    host, name = begin_moves(cluster, release, hook)
    host.kill()
    for _ in range(2):
        install(release, hook, {})
        assert len(marks(cluster.api)) == 2
        assert release.hooks.all("Job")

    host = release.start().finished(1)
    assert_undone(cluster, name)
    host.wait_until(
        lambda: all(
            f'"{key}":{{}}' in str(cluster.api.get(LEDGER)) for key in ("inFlight", "groups")
        ),
        "the ledger to forget the moves",
    )
    install(release, hook, {})
    assert release.hooks.items == []
    assert ("patch", "pods", None, None) not in release.manifests.grants()


@pytest.mark.parametrize("turned_off", [False, True])
def test_uninstalling_leaves_nothing_behind(cluster, tmp_path, hook, turned_off):
    api = cluster.api
    with released(cluster, tmp_path, denials=True) as release:
        host, name = begin_moves(cluster, release, hook)
        if turned_off:
            host.kill()
            install(release, hook, {})
        hook.script = leaving("n1", close=True)  # a host that is slow to stop would do it again
        shape = {"labels": {STEERING: ""}, "spec": {"schedulingGates": [{"name": STEERING}]}}
        api.create({**pod("stray", "", owner="", **shape), "status": None})

        job, helm = release.uninstall()
        assert (job.returncode, helm.returncode) == (0, 0), job.stderr + helm.stderr
        assert "undone: n1 was left closed" in job.stdout
        assert (marks(api), release.remains()) == ([], [])
        assert_undone(cluster, name)


def test_a_cleanup_that_does_not_finish_is_reported_and_leaves_only_its_job(cluster, release, hook):
    install(release, hook, {"closeNodes": True})
    assert f"{NAME}-cleanup" in release.helm("uninstall", NAME, "--timeout=3s").stderr
    assert release.remains() == [f"jobs/{NAME}-cleanup"]


def test_surge_where_changing_owners_takes_the_right_to_delete(tmp_path, hook):
    (tmp_path / "plane").mkdir()
    flags = ["--enable-admission-plugins=OwnerReferencesPermissionEnforcement"]
    with (
        ControlPlane(tmp_path / "plane", api_server_flags=flags) as cluster,
        released(cluster, tmp_path, denials=True) as release,
    ):
        enforced = {"rbac": {"ownerReferencesEnforced": True}}
        host, name = begin_moves(cluster, release, hook, **enforced)
        answer = release.send("DELETE", f"/api/v1/namespaces/default/pods/{name}")
        assert "may not delete pods" in answer.text
        install(release, hook, {}, **enforced)
        assert_undone(cluster, name)
        host.kill()

        cluster.kubelets.handles = lambda pod: True
        cluster.api.patch("/api/v1/nodes/n1", {"spec": {"unschedulable": True}})
        hook.script = leaving("n1")
        cluster.api.call("DELETE", LEDGER)  # it would hold the workload back after the undoing
        install(release, hook, {"surge": "SingleReplica"})
        refused = release.start().finished(1)
        assert "cannot set an ownerRef" in refused.output
        assert (marks(cluster.api), cluster.evictions()) == ([], [])
        refused.kill()

        install(release, hook, {"surge": "SingleReplica"}, **enforced)
        release.start().wait_until(cluster.evicted, "the eviction")
        assert nodes_of(cluster.api, "web") == ["n2"]
