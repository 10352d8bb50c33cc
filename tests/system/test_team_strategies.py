"""TeamStrategies on the real API server."""

import pytest

from tests.support.http import Reply, decisions
from tests.support.processes import wait_until
from tests.support.rbac import UPSTREAM_RULES, rule
from tests.support.resources import install_crd
from tests.support.teams import ALLOWED, TEAMS_CRD, backing, team_policy, team_strategy, team_tls
from webhook_sdk.testing import node, pod

RULES = (
    *UPSTREAM_RULES,
    rule("", "services", "list", "watch"),
    rule("descheduler-host.io", "teamstrategies", "list", "watch"),
    rule("descheduler-host.io", "teamstrategies/status", "patch"),
)


def status_of(api, namespace, name="tidy"):
    path = f"/apis/descheduler-host.io/v1alpha1/namespaces/{namespace}/teamstrategies/{name}"
    return api.get(path).get("status")


@pytest.fixture
def add_team(cluster):
    """Namespaces and Services outlast a test, so it takes its labels and Services away again."""
    api, names = cluster.api, []

    def add(name, hook, **keys):
        namespace, *rest = backing(name, hook.port, **keys)
        api.add(namespace, *rest, pod(f"{name}-1", "n1", namespace=name), team_strategy(name))
        api.patch(f"/api/v1/namespaces/{name}", {"metadata": namespace["metadata"]})
        names.append(name)

    yield add
    for name in names:
        api.call("DELETE", f"/api/v1/namespaces/{name}/services/hook")
        api.patch(f"/api/v1/namespaces/{name}", {"metadata": {"labels": dict.fromkeys(ALLOWED)}})


def test_each_status_tells_of_its_own_team_and_a_snapshot_plans_the_same(
    cluster, cli, serve, add_team
):
    api = cluster.api
    install_crd(api, TEAMS_CRD)
    api.add(node("n1"), node("n2"))
    foreign = api.create(pod("vault-1", "n1", namespace="bank"))["metadata"]["uid"]

    def greedy(call):
        reply = decisions(call.json)
        reply["evictions"].append({"podUID": foreign})
        return reply

    add_team("shop", serve(greedy, team_tls("shop")))
    add_team("blog", serve(lambda call: Reply(500, b"oops"), team_tls("blog")))
    add_team("wiki", uncalled := serve(greedy, team_tls("wiki")), labels={})
    api.add(team_strategy("shop", "huge", args={"text": "x" * 2**17}))
    saved = cli("snapshot", "--kubeconfig", cluster.kubeconfig).out

    assert cli.plan(team_policy(), saved).evicted == ["shop-1"]
    outcome = cli.evict(team_policy(), cluster.kubeconfig_with(*RULES))

    assert (outcome.status, cluster.evicted(), uncalled.calls) == (0, ["shop-1"], [])
    shop = status_of(api, "shop")
    assert (shop["state"], shop["evicted"], shop["refused"]) == ("OK", 1, 1)
    assert not any(word in str(shop) for word in ("bank", "vault", "blog"))
    assert status_of(api, "blog")["message"] == "it answered HTTP 500: oops"
    assert "does not allow this namespace" in status_of(api, "wiki")["message"]
    assert "over the limit of 64 KiB" in status_of(api, "shop", "huge")["message"]


def test_the_service_runs_a_team_and_an_urgent_run_does_not_wait_for_it(
    cluster, start_service, serve, add_team
):
    api = cluster.api
    install_crd(api, TEAMS_CRD)
    api.add(node("n1"), node("n2"))
    urgent = serve(lambda call: decisions(call.json) | {"evictions": []})

    def after_the_urgent_run(call):
        if len(hook.calls) == 1:
            hook.closing.wait()
        return decisions(call.json)

    add_team("shop", hook := serve(after_the_urgent_run, team_tls("shop")))
    webhooks = [{"name": "Spot", "url": urgent.url, "urgent": True}]
    rules = team_policy({"Spot": {}}, {"timeout": "4m"}, webhooks=webhooks)
    service = start_service(rules)
    wait_until(lambda: hook.calls, "the team to be called")

    service.request("POST", "/api/v1/trigger", body='{"strategy": "Spot"}')

    wait_until(lambda: status_of(api, "shop"), "the status")
    assert [call.json["cause"]["kind"] for call in urgent.calls] == ["Tick", "Trigger"]
    assert (status_of(api, "shop")["evicted"], cluster.evicted()) == (1, ["shop-1"])
