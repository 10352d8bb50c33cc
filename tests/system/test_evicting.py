"""The main job, on the real API server."""

import json

import pytest

from host.cluster.marks import signature_of
from tests.support.http import Reply, decisions
from tests.support.policies import EVERY_RUNNING_POD, policy, webhook_policy
from tests.support.processes import BIN, run, wait_until
from tests.support.workloads import budget, place_replicas, running, workload
from webhook_sdk.testing import node, pod

EVENTS = "/apis/events.k8s.io/v1/events"


@pytest.fixture
def api(cluster):
    cluster.api.add(node("n1"), node("n2"))
    return cluster.api


def our_events(api):
    return [e for e in api.items(EVENTS) if e["reportingController"] == "sigs.k8s.io.descheduler"]


def test_a_webhooks_decision_becomes_an_eviction(cluster, api, cli, serve):
    place_replicas(api, "web", ["n1", "n1", "n2"])
    uid = api.pods()["web-0"]["metadata"]["uid"]
    hook = serve(lambda call: decisions(call.json, "web-0"))
    file = cli.file(webhook_policy(hook.url, {"gracePeriodSeconds": 7}))

    done = run(
        BIN / "descheduler-host",
        "--kubeconfig",
        cluster.kubeconfig,
        "--policy-config-file",
        file,
        "--secure-port=0",
        "--v",
        "3",
    )

    assert done.returncode == 0
    assert "evicted default/web-0 from n1: because" in done.stderr
    [seen] = cluster.evictions()
    assert (seen.name, seen.code) == ("web-0", 201)
    assert seen.body["deleteOptions"] == {"preconditions": {"uid": uid}, "gracePeriodSeconds": 7}
    assert seen.body["metadata"]["annotations"] == {
        "requested-by": "sigs.k8s.io/descheduler",
        "reason": "triggered by main/Hook: because",
        "descheduler-host.io/ledger": signature_of(""),
    }
    assert uid not in [p["metadata"]["uid"] for p in running(api, "web", 3)]


def test_a_budget_saves_pods_alike_in_a_plan_a_dry_run_and_a_real_run(cluster, api, cli):
    api.add(*(pod(f"db-{i}", "n1", labels={"app": "db"}) for i in range(3)))
    budget(api, "db", min_available=2, allowed=1)
    rules = policy(EVERY_RUNNING_POD)

    planned = cli(
        "plan",
        "--kubeconfig",
        cluster.kubeconfig,
        "--policy-config-file",
        cli.file(rules),
        "-o",
        "json",
    )
    dry = cli.evict(rules, cluster.kubeconfig, "--dry-run")
    assert cluster.evictions() == []
    assert our_events(api) == []
    real = cli.evict(rules, cluster.kubeconfig)

    assert real.status == 0
    assert planned.evicted == dry.evicted == real.evicted == cluster.evicted()
    assert planned.refused == dry.refused == real.refused
    assert list(real.refused.values()) == ["PodDisruptionBudget"] * 2
    assert [seen.code for seen in cluster.evictions()] == [201, 429, 429]
    assert sorted(api.pods()) == sorted(real.refused)


def test_a_plan_agrees_with_the_server_on_unready_pending_and_doubly_covered_pods(
    cluster, api, cli
):
    api.add(
        pod("free-1", "n1", labels={"app": "free"}, ready=False),
        pod("free-2", "n1", labels={"app": "free"}),
        pod("held-1", "n1", labels={"app": "held"}, ready=False),
        pod("held-2", "n1", labels={"app": "held"}, phase="Pending"),
        pod("always-1", "n1", labels={"app": "always"}, ready=False),
        pod("twice-1", "n1", labels={"app": "twice"}),
    )
    budget(api, "free", min_available=1, allowed=0)
    budget(api, "held", min_available=1, allowed=0)
    budget(api, "always", min_available=1, allowed=0, unhealthyPodEvictionPolicy="AlwaysAllow")
    budget(api, "twice", min_available=0, allowed=1)
    budget(api, "twice", min_available=0, allowed=1, name="again")
    rules = policy({"PodLifeTime": {"states": ["Running", "Pending"]}})

    dry, real = (
        cli.evict(rules, cluster.kubeconfig, "--dry-run"),
        cli.evict(rules, cluster.kubeconfig),
    )

    assert sorted(cluster.evicted()) == sorted(dry.evicted) == ["always-1", "free-1", "held-2"]
    assert dry.refused == real.refused
    assert real.refused == {
        "free-2": "PodDisruptionBudget",
        "held-1": "PodDisruptionBudget",
        "twice-1": "OverlappingBudgets",
    }


def test_a_statefulset_pod_recreated_while_the_webhook_thinks_is_spared(cluster, api, cli, serve):
    api.add(workload("StatefulSet", "db", 2))
    before = {p["metadata"]["name"]: p["metadata"]["uid"] for p in running(api, "db", 2)}

    def recreate_then_decide(call):
        api.delete_pod("db-0")
        running(api, "db", 2)
        return decisions(call.json, "db-0", "db-1")

    result = cli.evict(
        webhook_policy(serve(recreate_then_decide).url, timeout="60s", maxEvictionsPerCycle=1),
        cluster.kubeconfig,
    )

    assert result.refused == {"db-0": "PodReplaced"}
    assert result.evicted == cluster.evicted() == ["db-1"]
    assert api.pods()["db-0"]["metadata"]["uid"] != before["db-0"]


def test_bad_decisions_are_refused_singly(cluster, api, cli, serve):
    api.add(pod("web-1", "n1"), pod("web-2", "n1"), pod("agent-1", "n1", owner="DaemonSet"))
    protected = api.pods()["agent-1"]["metadata"]["uid"]

    def misbehave(call):
        api.delete_pod("web-2")
        reply = decisions(call.json, "web-1", "web-1", "web-2")
        reply["evictions"] += [{"podUID": protected}, {"podUID": "made-up"}]
        return reply

    result = cli.evict(webhook_policy(serve(misbehave).url), cluster.kubeconfig)

    assert cluster.evicted() == ["web-1"]
    assert result.refused == {
        "web-1": "Duplicate",
        "web-2": "PodGone",
        "agent-1": "NotOffered",
        "": "NotOffered",
    }


def test_a_broken_webhook_evicts_nothing_and_the_others_carry_on(cluster, api, cli, serve):
    api.add(pod("web-1", "n1"), pod("job-1", "n1", phase="Failed"))
    hooks = {
        "Erring": serve(lambda call: Reply(500, b"boom")),
        "Stranger": serve(lambda call: decisions(call.json, uid="other")),
        "Chatty": serve(lambda call: decisions(call.json, extra=1)),
    }
    webhooks = [{"name": name, "url": hook.url} for name, hook in hooks.items()]
    strategies = {name: {} for name in hooks} | {"RemoveFailedPods": {"minPodLifetimeSeconds": 0}}

    result = cli.evict(policy(strategies, webhooks=webhooks), cluster.kubeconfig)

    assert result.status == 0
    assert list(result.errors) == list(hooks)
    assert cluster.evicted() == ["job-1"]


def test_limits_and_a_webhooks_dry_run_hold(cluster, api, cli, serve):
    api.add(*(pod(f"web-{i}", f"n{i % 2 + 1}") for i in range(6)))
    hook = serve(lambda call: decisions(call.json))
    webhooks = [
        {"name": "Trial", "url": hook.url, "dryRun": True},
        {"name": "Capped", "url": hook.url, "maxEvictionsPerCycle": 1},
    ]
    strategies = {"Trial": {}, "Capped": {}, **EVERY_RUNNING_POD}

    result = cli.evict(
        policy(strategies, webhooks=webhooks, maxNoOfPodsToEvictPerNode=2), cluster.kubeconfig
    )

    evictions = result.report["evictions"]
    assert [entry["strategy"] for entry in evictions] == ["Capped"] + ["PodLifeTime"] * 3
    assert sorted(entry["node"] for entry in evictions) == ["n1", "n1", "n2", "n2"]
    assert cluster.evicted() == result.evicted


def test_events_are_upstreams(cluster, api, cli):
    long_name = "a" * 229 + "." + "b" * 23
    api.add(pod(long_name, "n1"), pod("db-0", "n2", labels={"app": "db"}))
    wait_until(lambda: len(api.pods()) == 2, "the pods")
    budget(api, "db", min_available=1, allowed=0)

    cli.evict(policy(EVERY_RUNNING_POD, evictionFailureEventNotification=True), cluster.kubeconfig)

    events = {event["regarding"]["name"]: event for event in our_events(api)}
    assert {key: events[long_name][key] for key in ("type", "reason", "action", "note")} == {
        "type": "Normal",
        "reason": "PodLifeTime",
        "action": "Descheduled",
        "note": "pod eviction from n1 node by sigs.k8s.io/descheduler",
    }
    assert (events["db-0"]["type"], events["db-0"]["reason"]) == ("Warning", "EvictionFailed")
    assert events["db-0"]["note"].startswith(
        "pod eviction from n2 node by sigs.k8s.io/descheduler failed: "
    )


def test_a_reached_limit_is_announced_once(cluster, api, cli):
    api.add(*(pod(f"web-{i}", "n1") for i in range(4)))
    rules = policy(
        EVERY_RUNNING_POD, evictionFailureEventNotification=True, maxNoOfPodsToEvictTotal=1
    )

    cli.evict(rules, cluster.kubeconfig)

    [warning] = [event["note"] for event in our_events(api) if event["type"] == "Warning"]
    assert warning.endswith("failed: total eviction limit exceeded (1)")


def test_a_webhooks_text_stays_text(cluster, api, cli, serve):
    api.add(pod("web-1", "n1"))

    def shout(call):
        reply = decisions(call.json)
        reply["evictions"][0]["reason"] = "\x1b[2J[red]x\nforged line\u202e" + "\U0001f600" * 5000
        return reply

    result = cli.evict(webhook_policy(serve(shout).url), cluster.kubeconfig, "-v=1", "-o", "table")

    [event] = our_events(api)
    unwrapped = " ".join(result.out.split())
    for text in (unwrapped, result.err, event["note"]):
        assert r"\x1b[2J[red]x\nforged line\u202e" in text
        assert "\x1b" not in text
        assert text.count("\U0001f600") < 256
    assert len(event["note"].encode()) <= 1024


def test_nothing_is_evicted_on_an_old_snapshot(cluster, api, cli, serve):
    api.add(pod("web-1", "n1"))
    hook = serve(lambda call: hook.closing.wait(3) or decisions(call.json))

    result = cli.evict(
        webhook_policy(hook.url, {"safety": {"maxSnapshotAge": "3s"}}), cluster.kubeconfig
    )

    assert "maxSnapshotAge" in json.dumps(result.report)
    assert cluster.evictions() == []


def test_lists_are_paged_and_no_pod_is_read_singly(cluster, api, cli, monkeypatch):
    monkeypatch.setattr("host.kube.listing.PAGE_SIZE", 3)
    api.add(*(pod(f"web-{i}", "n1") for i in range(10)))

    result = cli.evict(
        policy(EVERY_RUNNING_POD, evictor={"nodeFit": True}), cluster.kubeconfig, "--dry-run"
    )

    assert len(result.evicted) == 10
    calls = [entry for entry in cluster.audit() if entry["user"]["username"] == "admin"]
    assert {entry["verb"] for entry in calls} == {"list"}
    assert sum(entry["objectRef"]["resource"] == "pods" for entry in calls) == 4


def test_a_missing_priority_class_stops_everything_before_any_eviction(cluster, api, cli):
    api.add(pod("web-1", "n1"))
    rules = policy(EVERY_RUNNING_POD)
    rules["profiles"] += policy(EVERY_RUNNING_POD, evictor={"priorityThreshold": {"name": "vip"}})[
        "profiles"
    ]

    result = cli.evict(rules, cluster.kubeconfig)

    assert result.status == 2
    assert (
        "profiles[1].pluginConfig[1].args.priorityThreshold.name: no PriorityClass vip"
        in result.err
    )
    assert cluster.evictions() == []
