"""The chart after a real `helm install`, run with its own arguments, policy and account."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.deploy.helm import NAME, NAMESPACE
from tests.deploy.release import ACCOUNT, released
from tests.host.cycle.methods.movers import Mover, moving_policy
from tests.host.cycle.methods.pods import bare
from tests.host.service.hooks import Gate, idle, runs, taint
from tests.support import binaries
from tests.support.control_plane import ControlPlane
from tests.support.moves import leaving
from tests.support.policies import EVERY_RUNNING_POD, policy, webhook_policy
from tests.support.processes import run, wait_until
from tests.support.workloads import place_replicas, running
from webhook_sdk.testing import node, pod

READS = ("runs", "runs/any", "webhooks", "status")


@pytest.fixture
def release(cluster, tmp_path):
    with released(cluster, tmp_path) as made:
        yield made


def test_the_trigger_is_guarded_and_a_hundred_of_them_cause_one_more_cycle(cluster, serve, release):
    cluster.api.add(node("n1"), node("n2"), pod("web-1", "n1"))
    hook = serve(gate := Gate())
    release.install(deschedulerPolicy=webhook_policy(hook.url, timeout="120s"))
    host = release.start()
    nobody, viewer, caller = cluster.token_with(), release.caller("view"), release.caller("trigger")
    gate.holding()

    for token, status in [(None, 401), ("made-up", 401), (nobody, 403)]:
        assert host.request("POST", "/api/v1/trigger", token).status == status
        assert {host.request("GET", f"/api/v1/{path}", token).status for path in READS} == {status}
    refused = host.request("POST", "/api/v1/trigger?dryRun=true", viewer)
    assert refused.status == 403
    assert "may not create runs.descheduler-host.io" in refused.json["error"]
    statuses = [host.request("GET", f"/api/v1/{path}", viewer).status for path in READS]
    assert statuses == [200, 404, 200, 200]
    assert len(runs(host, viewer)) == 1

    with ThreadPoolExecutor(8) as pool:
        answers = list(
            pool.map(lambda _: host.request("POST", "/api/v1/trigger", caller), range(100))
        )
    assert {answer.status for answer in answers} == {202}
    assert len({answer.json["id"] for answer in answers}) == 1
    gate.opened.set()
    assert [run["causes"] for run in idle(host, caller)] == [["Timer"], ["Trigger"]]
    assert len(hook.calls) == host.metric("descheduler_loop_duration_seconds_count") == 2
    assert caller not in host.output


def test_a_webhook_gets_its_objects(cluster, serve, release):
    cluster.api.add(node("n1"), node("n2"), pod("web-1", "n1"))
    cluster.api.add({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}})
    objects = {
        "secrets": {"apiVersion": "v1", "kind": "Secret"},
        "scalers": {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler"},
    }
    hook = serve(leaving())
    rules = webhook_policy(hook.url, objects=objects, namespaces={"include": ["default"]})
    release.install(deschedulerPolicy=rules)
    release.start().finished(1)
    sent = hook.calls[0].json["objects"]
    assert ([item["metadata"]["name"] for item in sent["secrets"]], sent["scalers"]) == (
        ["key"],
        [],
    )


def test_with_the_default_values_a_taint_is_handled_with_no_tick(cluster, release):
    cluster.api.add(node("n1"), node("n2"))
    place_replicas(cluster.api, "web", ["n1"])
    release.install()
    host = release.start().finished(1)
    taint(cluster.api, "n1", "maintenance")

    host.wait_until(cluster.evicted, "the eviction")
    assert [(seen.name, seen.user) for seen in cluster.evictions()] == [("web-0", ACCOUNT)]
    assert [run["causes"] for run in idle(host, release.caller("view"))] == [
        ["Timer"],
        ["NodeEvent"],
    ]
    assert running(cluster.api, "web", 1)[0]["spec"]["nodeName"] == "n2"
    assert cluster.api.get(f"/api/v1/namespaces/{NAMESPACE}/configmaps/{NAME}-ledger")["data"]
    assert " warning " not in host.output


def test_with_the_default_values_a_team_reads_its_history_and_the_api_pauses(cluster, release):
    api, rbac = cluster.api, "rbac.authorization.k8s.io"
    api.add(node("n1"), node("n2"))
    place_replicas(api, "web", ["n1"])
    taint(api, "n1", "maintenance")
    release.install()
    host, token = release.start().finished(1), cluster.token_with()
    kubeconfig = cluster.write_kubeconfig("team", {"token": token})
    kubectl = binaries.require("kubectl"), f"--kubeconfig={kubeconfig}"
    user = run(*kubectl, "auth", "whoami", "-o", "jsonpath={.status.userInfo.username}").stdout
    api.add(
        {
            "apiVersion": f"{rbac}/v1",
            "kind": "RoleBinding",
            "metadata": {"generateName": "team-"},
            "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "view"},
            "subjects": [{"apiGroup": rbac, "kind": "User", "name": user}],
        }
    )

    def landed():
        return "n2" in (table := run(*kubectl, "get", "podmoves").stdout) and table

    row = host.wait_until(landed, "the landing").splitlines()[1].split()
    assert row[0].startswith("web-0-")
    assert row[2:6] == ["RemovePodsViolatingNodeTaints", "n1", "n2", "Succeeded"]
    assert run(*kubectl, "get", "podmoves", "-n", NAMESPACE).returncode == 1
    assert host.request("POST", "/api/v1/pause", release.caller("trigger")).status == 200


def test_with_the_default_values_teams_can_say_no(cluster, release):
    api = cluster.api
    api.add(node("n1"), node("n2"))
    marks = {
        "never": {"descheduler-host.io/do-not-evict": "true"},
        "typo": {"descheduler-host.io/window": "nights"},
        "karpenter": {"karpenter.sh/do-not-disrupt": "true"},
        "autoscaler": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"},
        "willing": {"descheduler-host.io/window": "Mon-Sun"},
    }
    for name, annotations in marks.items():
        place_replicas(api, name, ["n1"])
        path = f"/api/v1/namespaces/default/pods/{name}-0"
        api.patch(path, {"metadata": {"annotations": annotations}})
    taint(api, "n1", "maintenance")
    release.install(deschedulerPolicy={"safety": {"maxUnavailablePerWorkload": 2}})
    host = release.start().finished(1)
    assert cluster.evicted() == ["willing-0"]
    assert "on pod default/typo-0 cannot be read" in host.output


def test_the_cron_job_runs_its_cycle(cluster, release):
    cluster.api.add(node("n1"), node("n2"))
    place_replicas(cluster.api, "web", ["n1"])
    taint(cluster.api, "n1", "maintenance")
    release.install(kind="CronJob")
    job = release.start()
    assert (job.child.wait(120), cluster.evicted()) == (0, ["web-0"]), job.output


def test_the_cron_job_sees_a_migration_through(cluster, release, serve):
    cluster.api.add(node("n1"), node("n2"), bare("solo"))
    release.install(kind="CronJob", deschedulerPolicy=moving_policy(Mover(cluster.api, serve).url))
    job = release.start()
    assert (job.child.wait(120), cluster.evicted()) == (0, ["solo"]), job.output


def test_a_killed_leader_is_replaced_and_no_pod_is_evicted_twice(cluster, release):
    names = [f"job{i:02}-1" for i in range(12)]
    # Evicted pods linger, so that the new leader could choose them again.
    cluster.kubelets.handles = lambda pod: False
    cluster.api.add(node("n1"), node("n2"), *(pod(name, "n1") for name in names))
    off = {"safety": None, "maxNoOfPodsToEvictPerNode": None}
    slow = {"client-connection-qps": 3, "client-connection-burst": 1}
    release.install(
        replicas=2,
        leaderElection={"leaseDuration": "6s", "renewDeadline": "5s", "retryPeriod": "500ms"},
        cmdOptions=slow,
        deschedulerPolicy=policy({"RemovePodsViolatingNodeTaints": {}}, reactive=None, **off),
    )
    # The standby knows the leader by its port, and by a pod of the chart's that has its address.
    leader = release.start().finished(1)
    standby = release.start("127.0.0.2", leader.port).ready()
    pods = f"/api/v1/namespaces/{NAMESPACE}/pods"
    name = wait_until(lambda: cluster.api.items(pods), "the chart's pods")[0]["metadata"]["name"]
    status = {"phase": "Running", "podIPs": [{"ip": leader.address}]}
    cluster.api.patch(f"{pods}/{name}/status", {"status": status})
    token = release.caller("trigger")
    taint(cluster.api, "n1", "maintenance")

    def seen():
        path = "/api/v1/trigger?wait=true&dryRun=true"
        return standby.request("POST", path, token).json["evictions"]

    wait_until(seen, "the taint to be seen")
    assert standby.request("POST", "/api/v1/trigger", token).status == 202
    leader.wait_until(lambda: len(cluster.evicted()) >= 2, "the first evictions")
    leader.kill()
    assert len(cluster.evicted()) < len(names)

    standby.finished(1)
    wait_until(lambda: len(cluster.evicted()) >= len(names), "the other evictions")
    assert sorted(seen.name for seen in cluster.evictions()) == names


@pytest.mark.cluster
def test_the_pod_is_admitted_where_system_priorities_need_a_quota(tmp_path):
    # GKE's setting, from "Limit Priority Class consumption by default" in Kubernetes' manual.
    classes = ["system-node-critical", "system-cluster-critical"]
    scope = {"scopeName": "PriorityClass", "operator": "In", "values": classes}
    version = {"apiVersion": "apiserver.config.k8s.io/v1"}
    limits = {"limitedResources": [{"resource": "pods", "matchScopes": [scope]}]}
    plugin = {
        "name": "ResourceQuota",
        "configuration": {**version, "kind": "ResourceQuotaConfiguration", **limits},
    }
    (config := tmp_path / "admission.json").write_text(
        json.dumps({**version, "kind": "AdmissionConfiguration", "plugins": [plugin]})
    )
    flag = f"--admission-control-config-file={config}"
    with (
        ControlPlane(tmp_path, api_server_flags=[flag]) as cluster,
        released(cluster, tmp_path) as release,
    ):
        path = f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments/{NAME}"
        release.install(priorityClassName=classes[1], resourceQuota={"enabled": False})
        wait_until(lambda: "insufficient quota" in str(cluster.api.get(path)), "the refusal")

        release.install(priorityClassName=classes[1], podDisruptionBudget={"enabled": True})
        [made] = wait_until(release.pods, "the pod", 120)
        assert made["spec"]["priorityClassName"] == classes[1]


@pytest.mark.cluster
def test_a_restart_of_the_api_server_is_survived(tmp_path):
    # A control plane of its own, since the shared one's controllers would be slow to come back.
    (tmp_path / "plane").mkdir()
    with (
        ControlPlane(tmp_path / "plane", controllers=False) as cluster,
        released(cluster, tmp_path, restarts=True) as release,
    ):
        cluster.api.add(node("n1"), node("n2"))
        release.install(
            leaderElection={"retryPeriod": "500ms"},
            deschedulerPolicy=policy(EVERY_RUNNING_POD, safety=None),
        )
        host, token = release.start().finished(1), release.caller("trigger")
        cluster.api_server.kill()
        host.wait_until(lambda: "cannot reach the API server" in host.output, "the complaint")
        assert host.request("GET", "/healthz").text == "ok"
        assert host.request("POST", "/api/v1/trigger", token).status == 503

        cluster.start_api_server()
        cluster.api.add(pod("web-1", "n1"))

        def evicts():
            return host.request("POST", "/api/v1/trigger?wait=true", token).json.get("evictions")

        assert [entry["name"] for entry in host.wait_until(evicts, "an eviction", 120)] == ["web-1"]
        assert host.ready().terminate() == 0
