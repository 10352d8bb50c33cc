"""The guard and requested moves after a real `helm install`, under the chart's own permissions."""

import pytest

from host.service.held_evictions import ARRIVAL_SECONDS
from tests.deploy.helm import NAME, NAMESPACE
from tests.deploy.release import released
from tests.support.drains import (
    budget,
    calls_guard,
    cordon,
    evict,
    fewest_ready,
    kubectl_drain,
    pods_on,
    start_on,
)
from tests.support.moves import await_no_marks
from tests.support.policies import profile
from tests.support.processes import wait_until
from tests.support.timeline import app_of
from tests.support.workloads import running, workload
from webhook_sdk import handover
from webhook_sdk.testing import node

LEASE = f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases/{NAME}"


@pytest.fixture
def release(cluster, tmp_path):
    with released(cluster, tmp_path) as made:
        yield made


def guarding(surge, **keys):
    """Helm adds the chart's default limits to it."""
    return {"moves": {"guardDrains": True, "surge": surge}, "profiles": [], **keys}


def start(cluster, release, **options):
    host = release.start(**options).finished(1)
    wait_until(lambda: calls_guard(cluster.api), "the guard's webhook")
    return host


def test_kubectl_drain_is_guarded_in_every_namespace_and_uninstalling_leaves_nothing(
    cluster, tmp_path
):
    api = cluster.api
    # They are more than the chart's default policy evicts from a node in a cycle.
    solos = [workload("Deployment", f"solo{number}", 1) for number in range(6)]
    dns = workload("Deployment", "dns", 1, spec={"priorityClassName": "system-cluster-critical"})
    dns["metadata"]["namespace"] = "kube-system"
    api.add(dns)
    web = workload("Deployment", "web", 2), budget("web", minAvailable=2)
    start_on(api, "n1", *solos, *web, others=())
    running(api, "dns", 1)
    api.add(node("n2"))
    with released(cluster, tmp_path, denials=True) as release:
        release.install(deschedulerPolicy=guarding("Always"))
        release.await_admission_policy()
        host = start(cluster, release)
        assert not calls_guard(api, sender=release)

        cluster.kubelets.start_seconds = 0.5
        with fewest_ready(api) as fewest:
            done = kubectl_drain(cluster, "n1", "--timeout=90s")
        assert done.returncode == 0, done.stderr + host.output
        assert "descheduler-host is moving this pod safely" in done.stderr
        expected = {f"solo{number}": 1 for number in range(6)} | {"dns": 1, "web": 2}
        assert {name: fewest[name] for name in expected} == expected
        assert pods_on(api, "n1") == []
        await_no_marks(api)
        assert release.denied() == set()

        job, helm = release.uninstall()
        assert (job.returncode, helm.returncode) == (0, 0), job.stderr + helm.stderr
        assert release.remains() == []


def test_a_handover_is_guarded_with_no_right_to_patch_and_a_dead_host_holds_nothing(
    cluster, release, registered
):
    api, phases = cluster.api, []

    @handover("StepDown")
    def step_down(request):
        phases.append((request.phase, cluster.evicted()))
        return True

    start_on(api, "n1", workload("StatefulSet", "db", 1), others=["n2"])
    hook = registered(step_down, labelSelector={"matchLabels": {"app": "db"}}, handover={})
    release.install(deschedulerPolicy=guarding("Never", webhooks=[hook]))
    host = start(cluster, release)

    assert kubectl_drain(cluster, "n1", "--timeout=60s").returncode == 0
    host.wait_until(lambda: phases and phases[-1][0] == "Verify", "the handover's end")
    assert phases[0] == ("Prepare", [])

    host.kill()
    cordon(api, "n2")
    assert evict(api, "db-0").status_code == 201


def test_the_leader_leaves_a_draining_node_last_and_waits_for_its_successor(cluster, release):
    api = cluster.api
    opted_in = workload("Deployment", "web", 1, annotations={"descheduler-host.io/surge": "true"})
    start_on(api, "n1", opted_in, others=())
    [web] = pods_on(api, "n1")
    release.install(deschedulerPolicy=guarding("OptIn"), nodeSelector={})
    leader = release.placed(2)[0]["metadata"]["name"]
    api.add(node("n2"))
    host = start(cluster, release, pod_name=leader)
    cluster.kubelets.handles = lambda pod: app_of(pod) != "web"

    def is_held(name):
        return "goes last" in evict(api, name, NAMESPACE).text

    cordon(api, "n1")
    assert is_held(leader), "the drainer may not have asked for the other pods yet"
    assert evict(api, web).status_code == 429
    longest = "descheduler_longest_held_eviction_seconds"
    host.wait_until(lambda: host.metric(longest) > ARRIVAL_SECONDS, "the others to have arrived")
    assert is_held(leader)

    cluster.kubelets.handles = lambda pod: True
    for pod in api.pods().values():
        cluster.kubelets.tend(pod)
    wait_until(lambda: evict(api, web).status_code == 201, "the replacement")
    wait_until(lambda: evict(api, leader, NAMESPACE).status_code == 201, "the leader's turn")
    host.child.terminate()
    host.wait_until(lambda: "successor" in host.output, "its wait")
    assert not api.get(LEASE)["spec"]["holderIdentity"]


def test_a_requested_move_is_carried_out_and_a_refusal_is_answered(cluster, release, cli):
    api = cluster.api
    start_on(api, "n1", workload("Deployment", "web", 1), others=["n2"])
    api.add(node("n3", taints=["theirs:NoSchedule"]))
    [web] = pods_on(api, "n1")
    moves, profiles = {"surge": "Always", "steer": True}, [profile({"MoveRequestedPods": {}})]
    release.install(deschedulerPolicy={"moves": moves, "profiles": profiles})
    release.await_admission_policy()
    release.start().finished(1)

    def move(target):
        flags = f"--kubeconfig={cluster.kubeconfig}", "--timeout=60s"
        return cli("move", f"default/{web}", f"--to={target}", *flags)

    refused = move("n3")
    assert (refused.status, f"{web} stays" in refused.out) == (1, True), refused
    moved = move("n2")
    assert (moved.status, "its move has begun (Surge)" in moved.out) == (0, True), moved
    assert [pod["spec"]["nodeName"] for pod in running(api, "web", 1)] == ["n2"]
