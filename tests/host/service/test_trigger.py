"""The routes under /api/v1, with no check of callers."""

from tests.host.service.hooks import Gate, caught_up, everything, idle, runs
from tests.support.policies import EVERY_RUNNING_POD, policy, profile, webhook_policy
from tests.support.processes import wait_until
from webhook_sdk.testing import node, pod


def names(report):
    return [entry["name"] for entry in report["evictions"]]


def offered(service, count):
    """Waits until the cache has the pods that the test added."""
    service.wait_until(lambda: len(names(service.cycle("&dryRun"))) == count, f"{count} pods")


def test_wait_dry_run_and_profile(cluster, start_service):
    cluster.api.add(node("n1"), node("n2"))
    profiles = [
        profile(EVERY_RUNNING_POD, name=app, evictor={"labelSelector": {"matchLabels": {"a": app}}})
        for app in ("web", "db")
    ]
    service = start_service(policy(profiles=profiles)).finished(1)
    cluster.api.add(*(pod(f"{app}-1", "n1", labels={"a": app}) for app in ("web", "db")))
    offered(service, 2)

    dry = service.cycle("&dryRun=true")
    assert (dry["dryRun"], names(dry), cluster.evictions()) == (True, ["web-1", "db-1"], [])
    assert service.metric("descheduler_pods_evicted_total") == 0
    assert names(service.cycle("&profile=db")) == ["db-1"]

    accepted = service.request("POST", "/api/v1/trigger")
    assert accepted.status == 202
    idle(service)
    report = service.request("GET", accepted.headers["Location"]).json
    assert (report["id"], report["state"]) == (accepted.json["id"], "Finished")
    assert names(report) == ["web-1"]
    wait_until(lambda: cluster.evicted() == ["db-1", "web-1"], "both evictions")

    lists = [e for e in cluster.audit() if e["verb"] == "list" and "/pods" in e["requestURI"]]
    assert len(lists) == 1


def test_a_bad_request_names_its_fault_and_starts_nothing(start_service):
    service = start_service(policy(EVERY_RUNNING_POD)).finished(1)
    for query, body, words in [
        ("?dryrun=true", None, "dryRun"),
        ("?dryRun=true&dryRun=false", None, "repeated parameter dryRun"),
        ("?dryRun=yes", None, "dryRun must be true or false"),
        ("?wait=soon", None, "wait must be true or false"),
        ("?profile=mian", None, "no profile 'mian'"),
        ("?%1B%5B2J%FF=1", None, "\\x1b[2J"),
        ("", '{"dryRun": true}', "query string"),
        ("", " " * 20 + '{"dryRun": true}', "query string"),
        ("", '{"strategy": "PodLifetime"}', "did you mean"),
        ("", '{"nodes": "n1"}', "Expected `array`"),
        ("", '{"data": ' + "[" * 30_000, "no trigger"),
    ]:
        response = service.request("POST", f"/api/v1/trigger{query}", body=body)
        assert response.status == 400, (query, body)
        assert words in response.json["error"]
    assert service.request("POST", "/api/v1/trigger", body=" " * 70_000).status == 413
    assert service.request("GET", "/api/v1/trigger").status == 405
    assert service.request("GET", "/api/v1/runs/unknown").status == 404
    assert len(runs(service)) == 1
    assert service.request("POST", "/api/v1/trigger", body="{}").status == 202


def test_a_dry_run_never_merges_with_a_real_one(cluster, serve, start_service):
    cluster.api.add(node("n1"), node("n2"), pod("web-1", "n1"))
    hook = serve(gate := Gate())
    service = start_service(webhook_policy(hook.url, timeout="120s"))
    gate.holding()
    ids = [
        service.request("POST", f"/api/v1/trigger?dryRun={dry}").json["id"]
        for dry in ("true", "false", "true", "false")
    ]
    gate.opened.set()

    assert ids[0] == ids[2] != ids[1] == ids[3]
    assert [run["dryRun"] for run in idle(service)] == [False, True, False]
    assert [call.json["dryRun"] for call in hook.calls] == [False, True, False]


def test_no_trigger_makes_a_dry_service_evict(cluster, start_service):
    cluster.api.add(node("n1"), node("n2"), pod("web-1", "n1"))
    service = start_service(policy(EVERY_RUNNING_POD), "--dry-run").finished(1)
    report = service.cycle("&dryRun=false")
    assert (report["dryRun"], names(report), cluster.evictions()) == (True, ["web-1"], [])


def test_the_timer_keeps_starting_runs(start_service):
    service = start_service(policy(EVERY_RUNNING_POD), "--descheduling-interval=200ms").finished(3)
    assert {cause for run in runs(service) for cause in run["causes"]} == {"Timer"}


def test_a_pod_that_becomes_protected_while_the_webhook_thinks_stays(cluster, serve, start_service):
    pods = [pod(name, "n1", labels={"evict": "ok"}) for name in ("web-1", "web-2")]
    cluster.api.add(node("n1"), node("n2"), *pods)
    hook = serve(gate := Gate(everything))
    evictor = {"labelSelector": {"matchLabels": {"evict": "ok"}}}
    top = {"safety": {"maxCacheAge": "9s"}}  # keeps the watches short
    service = start_service(webhook_policy(hook.url, top, evictor, timeout="120s"))
    gate.holding()
    cluster.api.patch(
        "/api/v1/namespaces/default/pods/web-1", {"metadata": {"labels": {"evict": "no"}}}
    )
    caught_up(service)
    gate.opened.set()

    [run] = idle(service)
    assert run["refusalCounts"] == {"NowProtected": 1}
    assert wait_until(cluster.evicted, "the eviction") == ["web-2"]
