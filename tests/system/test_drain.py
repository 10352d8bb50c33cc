"""The command `drain`, on the real control plane."""

import json
import os
import pty
import signal
import subprocess

import pytest

from tests.support import binaries
from tests.support.drains import (
    budget,
    cordon,
    drain_ledgers,
    drain_process,
    fewest_ready,
    pods_on,
    start_on,
)
from tests.support.moves import await_no_marks, marks
from tests.support.policies import plain_policy
from tests.support.processes import BIN, wait_until
from tests.support.timeline import Timeline, app_of, is_live
from tests.support.workloads import running, workload
from webhook_sdk.testing import node, pod

SCRATCH = {"volumes": [{"name": "scratch", "emptyDir": {}}]}


@pytest.fixture
def drain(cli, cluster):
    def run(*arguments, kubeconfig=None):
        flags = "--kubeconfig", kubeconfig or cluster.kubeconfig, "--timeout=60s"
        return cli("drain", *flags, *arguments)

    return run


def blockers(outcome):
    nodes = outcome.report["nodes"]
    return {b["name"].split("-")[0]: b["code"] for each in nodes for b in each["blockers"]}


def is_cordoned(api, name):
    return api.get(f"/api/v1/nodes/{name}")["spec"].get("unschedulable", False)


def test_no_workload_loses_a_replica_that_it_need_not(cluster, drain):
    api = cluster.api
    critical = {"priorityClassName": "system-cluster-critical"}
    start_on(
        api,
        "n1",
        workload("Deployment", "solo", 1),
        workload("Deployment", "guarded", 1),
        workload("Deployment", "web", 3),
        workload("Deployment", "dns", 2, spec=critical),
        workload("StatefulSet", "db", 3),
        workload("DaemonSet", "agent", 1),
        budget("guarded", minAvailable=1),
        budget("web", minAvailable=3),
    )
    running(api, "agent", 3)
    cluster.kubelets.start_seconds = 0.3
    with fewest_ready(api) as fewest:
        outcome = drain("n1", "--ignore-daemonsets")
    assert outcome.status == 0, outcome.out
    assert fewest == {"solo": 1, "guarded": 1, "web": 3, "dns": 2, "db": 2, "agent": 3}
    assert [name.split("-")[0] for name in pods_on(api, "n1")] == ["agent"]
    assert len(cluster.evicted()) == 10
    lines = outcome.out.splitlines()
    assert lines[0] == f"Context: test ({cluster.url})"
    assert lines[-1] == "Drained 1 node: 10 pods moved."
    assert is_cordoned(api, "n1")
    assert (marks(api), drain_ledgers(api)) == ([], [])


def test_all_nodes_are_cordoned_first_so_that_each_pod_moves_once(cluster, drain):
    api = cluster.api
    api.add(*(node(f"old{i}", labels={"pool": "old"}) for i in range(3)))
    api.add(workload("Deployment", "web", 8))
    running(api, "web", 8)
    api.add(node("new"))
    cluster.kubelets.start_seconds = 0.3
    with Timeline(api, "/api/v1/pods") as timeline:
        outcome = drain("-l", "pool=old", "-o", "json")
    assert (outcome.status, outcome.report["outcome"]) == (0, "Drained")
    assert sum(each["moved"] for each in outcome.report["nodes"]) == 8
    assert len(cluster.evicted()) == len(pods_on(api, "new")) == 8
    # The default maxSurge of 25% lets two replacements start at once.
    assert max(timeline.counts(is_live, app_of)["web"]) == 10


def test_blockers_are_listed_first_and_all_else_moves(cluster, drain):
    api = cluster.api
    job = workload("Job", "report", 1, spec={"restartPolicy": "Never"})
    job = {
        **job,
        "apiVersion": "batch/v1",
        "spec": {"backoffLimit": 0, "template": job["spec"]["template"]},
    }
    start_on(
        api,
        "n1",
        workload("Deployment", "web", 2),
        workload("StatefulSet", "db", 1),
        workload("Deployment", "frozen", 2),
        workload("Deployment", "kept", 1, annotations={"karpenter.sh/do-not-disrupt": "true"}),
        workload("Deployment", "cache", 1, spec=SCRATCH),
        job,
        pod("bare", "n1", owner=""),
        pod("done", "n1", owner="", phase="Succeeded", spec=SCRATCH),
        budget("frozen", maxUnavailable=0),
    )
    running(api, "report", 1)
    expected = {
        "db": "WouldGoDown",
        "frozen": "BudgetForbids",
        "kept": "OptedOut",
        "cache": "LocalData",
        "report": "LastAttempt",
        "bare": "NoController",
    }
    dry = drain("n1", "--dry-run", "-o", "json")
    assert (dry.status, blockers(dry)) == (1, expected)
    assert dry.err.startswith("Context: test")
    writes = [e for e in cluster.audit() if e["verb"] not in ("get", "list", "watch")]
    assert {e["objectRef"]["resource"] for e in writes} == {"selfsubjectaccessreviews"}

    real = drain("n1", "-o", "json")
    assert (real.status, real.report["outcome"], blockers(real)) == (1, "Blocked", expected)
    assert sorted(name.split("-")[0] for name in cluster.evicted()) == ["done", "web", "web"]

    lifted = drain("n1", "--force", "--delete-emptydir-data", "--allow-downtime")
    assert lifted.status == 1
    assert {name.split("-")[0] for name in pods_on(api, "n1")} == {"frozen", "kept", "report"}
    assert "Way out: wait for the Job to finish" in lifted.out
    assert (marks(api), drain_ledgers(api)) == ([], [])


def test_on_a_full_cluster_the_old_pod_serves_until_a_node_is_added(cluster, tmp_path):
    api = cluster.api
    start_on(api, "n1", workload("Deployment", "solo", 1), others=())
    with fewest_ready(api) as fewest, drain_process(cluster, tmp_path / "log", "n1") as process:
        process.wait_until(lambda: pods_on(api, None), "a Pending replacement")
        assert not cluster.evictions()
        api.add(node("added"))
        assert process.wait() == 0, process.output
    assert (fewest, len(pods_on(api, "added"))) == ({"solo": 1}, 1)


def test_a_replica_that_cannot_start_beside_the_old_one_is_evicted_within_its_limit(cluster, drain):
    api, zone = cluster.api, "topology.kubernetes.io/zone"
    term = {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": zone}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    api.add(node("a1", labels={zone: "a"}), node("b1", labels={zone: "b"}))
    api.add(workload("Deployment", "web", 2, spec={"affinity": apart}))
    running(api, "web", 2)
    api.add(node("a2", labels={zone: "a"}), node("b2", labels={zone: "b"}))
    with fewest_ready(api) as fewest:
        assert drain("a1", "b1").status == 0
    assert fewest == {"web": 1}


@pytest.mark.parametrize("stop", ["SIGINT", "timeout", "uncordon"])
def test_stopping_undoes_the_open_surges_and_says_what_is_left(cluster, tmp_path, stop):
    api = cluster.api
    start_on(api, "n1", workload("Deployment", "solo", 1), workload("Deployment", "web", 8))
    before = pods_on(api, "n1")
    cluster.kubelets.handles = lambda pod: not is_live(pod)
    flags = ["--timeout=4s"] * (stop == "timeout")
    with drain_process(cluster, tmp_path / "log", "n1", *flags) as process:
        process.wait_until(lambda: len(api.pods()) == 12, "three replacements")
        if stop == "SIGINT":
            process.child.send_signal(signal.SIGINT)
        elif stop == "uncordon":
            cordon(api, "n1", False)
        assert process.wait() == 1
    assert "Still there (9)" in process.output
    assert "Not drained, since " in process.output
    wait_until(lambda: sorted(api.pods()) == before, "the replacements to go")
    assert (marks(api), drain_ledgers(api), cluster.evicted()) == ([], [], [])


@pytest.mark.parametrize("again", [["n1"], ["n1", "n3"]])
def test_a_drain_that_was_killed_is_finished_by_the_next(cluster, drain, tmp_path, again):
    api = cluster.api
    start_on(api, "n1", workload("Deployment", "solo", 1))
    cordon(api, "n3")
    cluster.kubelets.start_seconds = 2
    with fewest_ready(api) as fewest:
        with drain_process(cluster, tmp_path / "log", "n1") as process:
            process.wait_until(lambda: pods_on(api, "n2"), "the replacement")
            process.kill()
        [replacement] = pods_on(api, "n2")
        assert drain(*again).status == 0
    assert (fewest, list(api.pods())) == ({"solo": 1}, [replacement])
    assert not marks(api)


def test_a_surge_that_fails_makes_its_workload_a_blocker(cluster, drain, cli):
    api = cluster.api
    start_on(api, "n1", workload("Deployment", "web", 2))
    cluster.kubelets.handles = lambda pod: not is_live(pod)
    rules = plain_policy(moves={"timeout": "2s"})
    outcome = drain("n1", "--policy-config-file", cli.file(rules), "-o", "json")
    assert outcome.status == 1
    assert [b["code"] for b in outcome.report["nodes"][0]["blockers"]] == ["SurgeFailed"] * 2
    await_no_marks(api)
    assert not cluster.evicted()


def test_it_works_beside_a_service_that_moves_the_same_pods(cluster, drain, start_service):
    api = cluster.api
    start_on(api, "n1", *(workload("Deployment", f"solo{i}", 1) for i in range(4)))
    rules = plain_policy(
        {"RemovePodsViolatingNodeTaints": {}},
        safety={"ledger": "default/ledger"},
        moves={"surge": "SingleReplica"},
        reactive={"enabled": True, "debounce": "0s"},
    )
    start_service(rules).finished(1)
    cluster.kubelets.start_seconds = 2
    with fewest_ready(api) as fewest:
        taint = {"key": "upgrade", "effect": "NoSchedule"}
        api.patch("/api/v1/nodes/n1", {"spec": {"taints": [taint]}})
        assert drain("n1").status == 0
    assert set(fewest.values()) == {1}
    await_no_marks(api)
    assert len(api.pods()) == 4


def test_a_pause_of_the_policy_that_it_is_given_stops_it(cluster, drain, cli):
    start_on(cluster.api, "n1", workload("Deployment", "web", 2))
    rules = "--policy-config-file", cli.file(plain_policy(safety={"ledger": "default/ledger"}))
    cli("pause", *rules, "--kubeconfig", cluster.kubeconfig, "--reason", "an incident")
    outcome = drain("n1", *rules)
    assert (outcome.status, is_cordoned(cluster.api, "n1")) == (1, False)
    assert "an incident" in outcome.err
    assert drain("n1", "--dry-run", *rules).status == 1


def test_a_pause_stops_it_while_it_still_has_many_moves_to_begin(cluster, cli, tmp_path):
    api, apps = cluster.api, [f"app{number}" for number in range(60)]
    start_on(api, "n1", *(workload("Deployment", app, 1, cpu="10m") for app in apps))
    cluster.kubelets.handles = lambda pod: not is_live(pod)
    rules = "--policy-config-file", cli.file(plain_policy(safety={"ledger": "default/ledger"}))
    slowly = "--client-connection-qps=5", "--client-connection-burst=1"
    with (
        Timeline(api, "/api/v1/pods") as timeline,
        drain_process(cluster, tmp_path / "log", "n1", *rules, *slowly) as process,
    ):
        wait_until(lambda: marks(api), "the first surge")
        cli("pause", *rules, "--kubeconfig", cluster.kubeconfig, "--reason", "an incident")
        assert process.child.wait(120) == 1
    assert "an incident" in process.output
    surged = [app for app, counts in timeline.counts(is_live, app_of).items() if max(counts) > 1]
    assert 0 < len(surged) < len(apps)
    assert cluster.evicted() == []
    await_no_marks(api)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["n1", "n11"], "there is no node n11; did you mean n1?"),
        (["-l", "pool=none"], "no node matches the selector pool=none"),
        ([], "name the nodes to drain"),
        (["n1", "-l", "a=b"], "but not both"),
        (["-l", "a in"], "--selector"),
    ],
)
def test_a_wrong_choice_of_nodes_changes_nothing(cluster, drain, arguments, message):
    cluster.api.add(node("n1"))
    outcome = drain(*arguments)
    assert (outcome.status, is_cordoned(cluster.api, "n1")) == (2, False)
    assert message in outcome.err


def test_missing_permissions_are_all_named_before_anything_changes(cluster, drain):
    start_on(cluster.api, "n1", workload("Deployment", "web", 2))
    read = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}
    patch = {"apiGroups": [""], "resources": ["nodes", "pods"], "verbs": ["patch"]}
    limited = cluster.kubeconfig_with(read, patch)
    dry = wait_until(
        lambda: (o := drain("n1", "--dry-run", kubeconfig=limited)).status == 0 and o, "RBAC"
    )
    assert "warning: not allowed to create pods/eviction" in dry.out
    outcome = drain("n1", kubeconfig=limited)
    assert (outcome.status, is_cordoned(cluster.api, "n1")) == (1, False)
    assert "not allowed to create pods/eviction in the namespace default" in outcome.err
    assert "not allowed to create configmaps in the namespace kube-system" in outcome.err


def test_kubectl_runs_it_as_a_plugin_on_the_cluster_of_the_home_kubeconfig(cluster, tmp_path):
    start_on(cluster.api, "n1", workload("Deployment", "solo", 1))
    (tmp_path / ".kube").mkdir()
    (tmp_path / ".kube/config").symlink_to(cluster.kubeconfig)
    command = [
        binaries.require("kubectl"),
        "safe-drain",
        "node/n1",
        "--dry-run=client",
        "-o",
        "json",
    ]
    environment = {"HOME": str(tmp_path), "PATH": str(BIN)}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    [drained] = json.loads(result.stdout)["nodes"]
    assert [each["method"] for each in drained["pods"]] == ["Surge"]


def test_a_terminal_shows_a_live_table(cluster):
    start_on(cluster.api, "n1", workload("Deployment", "solo", 1))
    cluster.kubelets.start_seconds = 1
    ours, theirs = pty.openpty()
    command = [BIN / "descheduler-host", "drain", "n1", f"--kubeconfig={cluster.kubeconfig}"]
    with subprocess.Popen(
        command, stdout=theirs, env={"TERM": "xterm", "LANG": "C.UTF-8"}
    ) as process:
        os.close(theirs)
        shown = b""
        with pytest.raises(OSError, match="Input/output"):  # noqa: PT012
            while True:
                shown += os.read(ours, 4096)
    os.close(ours)
    assert process.returncode == 0
    assert b"Waiting" in shown
    assert b"its replacement is starting" in shown
