"""PodMoves, the Event on the workload, `history` and `explain`, on the real control plane."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.host.cycle.bench import STRATEGIES, paced
from tests.host.cycle.methods import movers
from tests.host.cycle.methods.pods import bare
from tests.support.moves import deploy_on, leaving, moving_policy
from tests.support.processes import wait_until
from tests.support.rbac import UPSTREAM_RULES, rule
from tests.support.resources import MOVES_CRD, MOVES_PATH, install_crd
from tests.support.workloads import running
from webhook_sdk.testing import node, pod

HISTORY = {"history": {"enabled": True}}
RULES = paced() | HISTORY
EVENTS = "/apis/events.k8s.io/v1/events"


@pytest.fixture
def api(cluster):
    install_crd(cluster.api, MOVES_CRD)
    return cluster.api


@pytest.fixture
def original(api):
    """The only pod of the Deployment web, on a node that has since been tainted."""
    api.add(node("n1"))
    [made] = deploy_on(api, "web", "n1", cpu=1)
    api.add(node("n2"))
    api.patch("/api/v1/nodes/n1", {"spec": {"taints": [{"key": "old", "effect": "NoSchedule"}]}})
    return made["metadata"]["name"]


def moves(api):
    return [item["spec"] for item in api.items(MOVES_PATH)]


def test_the_next_single_run_completes_the_record_and_commands_tell_it(
    cli, cluster, api, original, serve
):
    rules = moving_policy(serve(leaving("n1")).url, top=HISTORY)
    cli.evict(rules, cluster.kubeconfig)
    [move] = moves(api)
    assert move["pod"] == original
    assert (move["workload"], move["strategy"], move["method"]) == (
        "Deployment/web",
        "Hook",
        "Evict",
    )
    assert (move["node"], move["predictedNode"], move["outcome"]) == ("n1", "n2", "Succeeded")

    [replacement] = running(api, "web", 1)
    cli.evict(rules, cluster.kubeconfig)
    landing = {"landedNode": "n2", "replacement": replacement["metadata"]["name"]}
    assert moves(api) == [move | landing]

    wait_until(lambda: len(api.items("/api/v1/pods")) == 1, "the original to go")
    flags = "--kubeconfig", cluster.kubeconfig, "--policy-config-file", cli.file(rules)
    new = f"default/{landing['replacement']}"
    workloads = ["default/web"], ["default/deploy/web"]
    for subject in ([], ["default"], [f"default/{original}"], [new], *workloads):
        [row] = cli("history", *subject, *flags, "-o", "json").report["moves"]
        assert (move | landing | {"namespace": "default"}).items() <= row.items()
    assert "n1 -> n2" in cli("history", *flags).out
    assert cli("history", "default/other", *flags).out == "No move is on record.\n"
    assert cli("history", "../x", *flags).status == 2

    told = cli("explain", f"default/{original}", *flags)
    assert f"default/{original} is gone. Hook evicted it from n1." in told.out
    [gone] = cli("explain", f"default/{original}", *flags, "-o", "json").report["pods"]
    assert (gone["gone"], gone["evicted"], gone["moves"][0]["landedNode"]) == (True, True, "n2")
    for subject in (new, "default/web"):
        assert "n1 -> n2" in cli("explain", subject, *flags).out
    assert "there is no pod default/other" in cli("explain", "default/other", *flags).err


def test_the_workload_gets_an_event_with_the_reason(cli, cluster, api, original):
    cli.evict(RULES, cluster.kubeconfig, strategies=STRATEGIES)
    ours = [e for e in api.items(EVENTS) if "descheduler" in e.get("reportingController", "")]
    on_workload, on_pod = sorted(ours, key=lambda event: event["regarding"]["kind"])
    deployment = api.get("/apis/apps/v1/namespaces/default/deployments/web")
    assert on_workload["regarding"]["uid"] == deployment["metadata"]["uid"]
    assert on_workload["note"] == f"Move evicted pod {original} from n1: because"
    assert (on_pod["regarding"]["name"], on_pod["action"]) == (original, "Descheduled")


def test_the_service_follows_a_surge_that_a_pause_undoes(
    cluster, api, original, serve, start_service
):
    cluster.kubelets.handles = lambda pod: "deletionTimestamp" in pod["metadata"]
    rules = moving_policy(serve(leaving("n1")).url, {"surge": "SingleReplica"}, top=HISTORY)
    host = start_service(rules).finished(1)
    [move] = wait_until(lambda: moves(api), "the record")
    assert (move["method"], move["outcome"], "endedAt" in move) == ("Surge", "InProgress", False)

    host.request("POST", "/api/v1/pause?reason=stop")
    [move] = wait_until(lambda: [m for m in moves(api) if m["outcome"] == "Failed"], "its end")
    assert (move["message"][-6:], "endedAt" in move, len(moves(api))) == (": stop", True, 1)


def test_a_migration_is_recorded_with_its_landing(cli, cluster, api, serve):
    api.add(node("n1"), node("n2"), bare("solo"))
    cli.evict(movers.moving_policy(movers.Mover(api, serve).url, **HISTORY), cluster.kubeconfig)
    [move] = moves(api)
    assert (move["method"], move["outcome"], move["landedNode"]) == ("Migrate", "Succeeded", "n2")


def test_records_are_pruned_by_age_and_by_number(api, run_once):
    for name, hours in [("ancient", 200), ("old", 3), ("recent", 1)]:
        began = datetime.now(UTC) - timedelta(hours=hours)
        head = {"apiVersion": "descheduler-host.io/v1alpha1", "kind": "PodMove"}
        spec = {"pod": name, "startedAt": began.isoformat()}
        api.add({**head, "metadata": {"name": name, "namespace": "shop"}, "spec": spec})
    run_once(RULES, "--dry-run")
    assert len(moves(api)) == 3
    run_once(RULES)
    assert {move["pod"] for move in moves(api)} == {"old", "recent"}

    longest = "x" * 239 + "." + "y" * 13
    api.add(pod("web-1", "n1"), pod(longest, "n1", labels={"app": "x"}, owner="ReplicaSet"))
    run_once(RULES | {"history": {"enabled": True, "maxRecords": 3}})
    assert {move["pod"] for move in moves(api)} == {"recent", "web-1", longest}


def test_without_the_crd_pods_are_still_evicted_and_the_log_says_why_once(cli, cluster, run_once):
    cluster.api.add(pod("a-1", "n1"), pod("b-1", "n1"))
    outcome = run_once(RULES)
    assert (outcome.status, outcome.errors, cluster.evicted()) == (0, {}, ["a-1", "b-1"])
    assert outcome.err.count("PodMoves were not written: the cluster does not serve") == 1
    listed = cli("history", "--kubeconfig", cluster.kubeconfig)
    assert (listed.status, "crds/podmoves.yaml" in listed.err) == (1, True)


def test_without_the_permission_pods_are_still_evicted(cluster, api, run_once):
    api.add(pod("a-1", "n1"))
    ledger = rule("", "configmaps", "get", "update", "create")
    outcome = run_once(RULES, kubeconfig=cluster.kubeconfig_with(*UPSTREAM_RULES, ledger))
    assert (outcome.status, cluster.evicted()) == (0, ["a-1"])
    assert "not allowed to create and patch podmoves.descheduler-host.io" in outcome.err
