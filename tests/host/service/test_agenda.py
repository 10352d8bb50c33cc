"""Why strategies are run, in which order, and on whose limits."""

import json

from tests.host.service.hooks import Gate, everything, idle, nothing
from tests.support.http import decisions
from tests.support.policies import EVERY_RUNNING_POD, policy, webhook_policy
from tests.support.processes import wait_until
from tests.support.workloads import place_replicas
from webhook_sdk.testing import node, pod


def trigger(service, query="", **body):
    response = service.request("POST", f"/api/v1/trigger{query}", body=json.dumps(body))
    assert response.status in (200, 202), response.text
    return response.json


def causes(hook):
    return [call.json["cause"] for call in hook.calls]


def named_nodes(call):
    """A script that chooses the candidates on the nodes of the cause."""
    request = call.json
    pods = [p for p in request["candidates"] if p["node"] in request["cause"]["nodes"]]
    return decisions(request, evictions=[{"podUID": p["uid"]} for p in pods])


def slow_and_urgent(slow, urgent, **top):
    webhooks = [
        {"name": "Slow", "url": slow.url, "timeout": "120s"},
        {"name": "Spot", "url": urgent.url, "urgent": True},
    ]
    return policy({"Slow": {}, "Spot": {}}, webhooks=webhooks, **top)


def test_triggers_with_different_bodies_each_reach_their_strategy(cluster, serve, start_service):
    cluster.api.add(node("n1"), node("n2"))
    hook, other = serve(gate := Gate()), serve(nothing)
    webhooks = [
        {"name": "Hook", "url": hook.url, "timeout": "120s"},
        {"name": "Other", "url": other.url},
    ]
    service = start_service(policy({"Hook": {}, "Other": {}}, webhooks=webhooks))
    gate.holding()
    bodies = [{"nodes": ["n1"], "data": {}}, {"nodes": ["n1"], "data": {"why": "spot"}}]
    ids = [trigger(service, strategy="Hook", **body)["id"] for body in (*bodies, bodies[0])]
    gate.opened.set()
    idle(service)
    assert ids[0] == ids[2] != ids[1]
    tick = {"kind": "Tick", "nodes": [], "data": {}}
    assert causes(hook) == [tick, *({"kind": "Trigger", **body} for body in bodies)]
    assert causes(other) == [tick]


def test_a_changed_condition_is_an_event_and_a_heartbeat_is_none(cluster, serve, start_service):
    cluster.api.add(node("n1"), node("n2"))
    hook = serve(nothing)
    reactive = {"enabled": True, "debounce": "0s", "subscriptions": {"Hook": ["NodeCondition"]}}
    service = start_service(webhook_policy(hook.url, {"reactive": reactive})).finished(1)
    ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": "2030-01-01T00:00:00Z"}
    for name, more in (("n1", []), ("n2", [{"type": "GPUFault", "status": "True"}])):
        cluster.api.patch(
            f"/api/v1/nodes/{name}/status", {"status": {"conditions": [ready, *more]}}
        )
    service.finished(2)
    assert causes(hook)[1:] == [{"kind": "NodeEvent", "nodes": ["n2"], "data": {}}]


def test_a_solver_is_run_again_with_its_state_and_its_cause(cluster, serve, start_service):
    def solver(call):
        request = call.json
        if request["cause"]["kind"] == "Trigger":
            return nothing(call) | {"state": {"job": 7}, "runAgainAfterSeconds": 0}
        return named_nodes(call) if request["state"] == {"job": 7} else nothing(call)

    cluster.api.add(node("n1"), node("n2"), pod("web-1", "n1"), pod("web-2", "n2"))
    hook = serve(solver)
    trigger(start_service(webhook_policy(hook.url)).finished(1), nodes=["n2"])
    assert wait_until(cluster.evicted, "the answer") == ["web-2"]
    assert [cause["kind"] for cause in causes(hook)] == ["Tick", "Trigger", "RunAgain"]
    assert hook.calls[2].at - hook.calls[1].at >= 1


def test_repeated_triggers_share_one_set_of_limits(cluster, start_service):
    cluster.api.add(node("n1"), node("n2"), *(pod(f"web-{n}", "n1") for n in range(9)))
    service = start_service(policy(EVERY_RUNNING_POD, maxNoOfPodsToEvictTotal=2)).finished(1)
    counts = [len(trigger(service, "?wait", data={"n": n})["evictions"]) for n in range(3)]
    assert (counts, len(cluster.evicted())) == ([2, 0, 0], 4)


def test_an_urgent_strategy_overtakes_a_slow_one_whose_answer_is_kept(
    cluster, serve, start_service
):
    pods = [pod(f"web-{n}", f"n{n}") for n in (1, 2, 3)]
    cluster.api.add(node("n1"), node("n2"), node("n3"), *pods)
    slow, urgent = serve(gate := Gate(everything)), serve(named_nodes)
    service = start_service(slow_and_urgent(slow, urgent, maxNoOfPodsToEvictTotal=1))
    gate.holding()
    for name in ("n1", "n2"):
        assert trigger(service, "?wait", strategy="Spot", nodes=[name])["evictionCount"] == 1
    assert cluster.evicted() == ["web-1", "web-2"]
    gate.opened.set()
    [tick] = [run for run in idle(service) if run["causes"] == ["Timer"]]
    assert (tick["evictionCount"], len(slow.calls)) == (1, 1)
    assert cluster.evicted() == ["web-1", "web-2", "web-3"]


def test_a_kept_answer_is_dropped_if_the_node_of_its_pod_has_changed(cluster, serve, start_service):
    cluster.api.add(node("n1"), node("n2"), pod("web-1", "n1"))
    slow, urgent = serve(gate := Gate(everything)), serve(named_nodes)
    service = start_service(slow_and_urgent(slow, urgent))
    gate.holding()
    cluster.api.patch("/api/v1/nodes/n1", {"metadata": {"labels": {"repaired": "yes"}}})
    wait_until(
        lambda: (
            trigger(service, "?wait", strategy="Spot") and "repaired" in str(urgent.calls[-1].json)
        ),
        "the cache to show the label",
    )
    gate.answer = lambda call: (nothing if "repaired" in str(call.json) else everything)(call)
    gate.opened.set()
    idle(service)
    assert (len(slow.calls), cluster.evictions()) == (2, [])


def test_an_urgent_drain_is_followed_up_with_its_nodes(cluster, serve, start_service):
    cluster.api.add(node("n1", taints=["spot:NoSchedule"]), node("n2"))
    place_replicas(cluster.api, "web", ["n1"] * 3)
    slow, urgent = serve(gate := Gate()), serve(named_nodes)
    service = start_service(slow_and_urgent(slow, urgent, safety={"maxUnavailablePerWorkload": 1}))
    gate.holding()
    trigger(service, strategy="Spot", nodes=["n1"])
    wait_until(lambda: len(cluster.evicted()) == 3, "all three replicas")
    gate.opened.set()
    assert {"kind": "FollowUp", "nodes": ["n1"], "data": {}} in causes(urgent)
