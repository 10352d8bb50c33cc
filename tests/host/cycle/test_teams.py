"""What a TeamStrategy sees and may do, and where the host calls it."""

import json
import threading

import msgspec
import pytest
import trustme

from host.cluster.decoding import served_object
from host.cluster.objects import TeamStrategy
from host.cycle.ledger.content import Content
from host.harness.objects import snapshot_of
from tests.support.deployments import deployment
from tests.support.http import Reply, decisions
from tests.support.policies import EVERY_RUNNING_POD
from tests.support.teams import CA, backing, team_policy, team_strategy, team_tls
from tests.support.tls import server_tls
from webhook_sdk.testing import node, pod

NODES = [node("n1"), node("n2")]
KIND = {"apiVersion": TeamStrategy.API_VERSION, "kind": TeamStrategy.KIND}
SECRET = pod("vault-1", "n1", namespace="bank", cpu=3)


def agree(call):
    return decisions(call.json)


def pods(namespace, count=1):
    return [pod(f"{namespace}-{i}", "n1", namespace=namespace, cpu=1) for i in range(count)]


@pytest.fixture
def team(serve):
    def start(namespace, script=agree, count=1, tls=None, **keys):
        hook = serve(script, tls or team_tls(namespace))
        own = [*backing(namespace, hook.port, **keys), *pods(namespace, count)]
        return hook, [*own, team_strategy(namespace)]

    return start


def test_it_sees_and_moves_only_its_own_pods(cli, team):
    def greedy(call):
        reply = agree(call)
        reply["evictions"].append({"podUID": SECRET["metadata"]["uid"]})
        return reply

    hook, shop = team("shop", greedy)
    shop[-1] = team_strategy("shop", service={"path": "/decide"}, args={"age": 3})
    result = cli.plan(team_policy(), [*NODES, SECRET, *shop])
    [call], [refusal] = hook.calls, result.report["refusals"]
    assert (result.evicted, refusal["code"]) == (["shop-0"], "NotOffered")
    assert (call.path, call.json["args"]) == ("/decide", {"age": 3})
    assert call.json["nodes"][0]["requested"] == {"cpu": 1000, "memory": 0, "pods": 1}
    assert "Authorization" not in call.headers
    for told in (call.body.decode(), str(refusal)):
        assert "bank" not in told
        assert "vault" not in told


def test_a_namespace_that_is_not_allowed_is_not_called(cli, team):
    hook, shop = team("shop", labels={})
    result = cli.plan(team_policy(), [*NODES, *shop])
    assert (hook.calls, result.evicted) == ([], [])
    assert "does not allow this namespace" in result.warnings[0]


def test_more_objects_gain_a_team_nothing_and_cost_another_nothing(cli, team):
    def last_ones(call):
        skipped = int(call.json["strategy"][-1].replace("y", "0"))
        return decisions(call.json, *(p["name"] for p in call.json["candidates"][skipped:]))

    (hook, shop), (_, blog) = team("shop", last_ones, 7), team("blog", count=3)
    more = [team_strategy("shop", f"more-{i}") for i in range(7)]
    result = cli.plan(team_policy(teams={"maxEvictionsPerCycle": 2}), [*NODES, *shop, *more, *blog])
    assert sorted(name[:4] for name in result.evicted) == ["blog", "blog", "shop", "shop"]
    assert len(hook.calls) == 5


def test_two_strategies_of_a_team_do_not_evict_one_pod_twice(cli, team):
    _, shop = team("shop")
    result = cli.plan(team_policy(), [*NODES, *shop, team_strategy("shop", "twin")])
    assert result.evicted == ["shop-0"]


def test_the_operators_strategies_go_first_and_the_policys_limits_hold(cli, team):
    _, shop = team("shop", count=2)
    only_bank = {
        "PodLifeTime": EVERY_RUNNING_POD["PodLifeTime"] | {"namespaces": {"include": ["bank"]}}
    }
    result = cli.plan(team_policy(only_bank, maxNoOfPodsToEvictTotal=2), [*NODES, SECRET, *shop])
    assert (result.evicted, result.refused) == (["vault-1", "shop-0"], {"shop-1": "TotalLimit"})


@pytest.mark.parametrize(("per", "allowed"), [("Cluster", 2), ("Node", 2), ("Strategy", 4)])
def test_teams_leave_half_of_a_shared_rate_limit_to_the_operator(cli, team, per, allowed):
    hook, shop = team("shop", count=5)
    rules = team_policy(rateLimits=[{"per": per, "evictions": 4, "period": "1h"}])
    result = cli.plan(rules, [*NODES, *shop, team_strategy("shop", "twin")])
    assert (len(result.evicted), result.refused["shop-4"]) == (allowed, "RateLimit")
    assert hook.calls[0].json["budget"]["total"] == (5 if per == "Node" else allowed)


def test_an_open_move_keeps_only_real_targets_in_the_ledger(cli, team, monkeypatch):
    def wordy(call):
        reply = agree(call)
        reply["evictions"][0]["targetNodes"] = ["n2", *(f"made-up-{i}" for i in range(5000))]
        return reply

    kept = []
    monkeypatch.setattr(Content, "keep_targets", lambda content, nodes: kept.append(nodes))
    _, own = team("default", wordy, count=0)
    rules = team_policy(safety={"ledger": "default/ledger"}, moves={"surge": "Always"})
    assert cli.plan(rules, [*NODES, *own, *deployment()]).evicted == ["web-abc-0"]
    assert kept == [("n2",)]


def test_of_a_large_cluster_it_sees_its_own_nodes_and_a_sample(cli, team):
    hook, shop = team("shop")
    cli.plan(team_policy(), [*(node(f"n{number}") for number in range(2000)), *shop])
    names = [each["name"] for each in hook.calls[0].json["nodes"]]
    assert (len(names), "n1" in names) == (1001, True)


def test_the_first_profiles_protections_and_vetoes_hold(cli, team, serve):
    def forbid(call):
        vetoes = [{"podUID": each["pod"]["uid"]} for each in call.json["evictions"]]
        envelope = {key: call.json[key] for key in ("apiVersion", "uid")}
        return envelope | {"kind": "VetoResponse", "vetoes": vetoes}

    _, shop = team("shop")
    young = pod("young-1", "n1", namespace="shop", age="1m")
    webhooks = [{"name": "No", "url": serve(forbid).url}]
    rules = team_policy(evictor={"minPodAge": "10m"}, vetoes=["No"], webhooks=webhooks)
    result = cli.plan(rules, [*NODES, *shop, young])
    assert (result.evicted, result.refused) == ([], {"shop-0": "Vetoed"})


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ({"groups": [{"name": "g", "closeNodes": ["n1"]}]}, "has groups"),
        ({"state": {"a": 1}}, "has state"),
        ({"runAgainAfterSeconds": 1}, "has runAgainAfterSeconds"),
        ({"summary": "x" * 2**20}, "over the limit of 1 MiB"),
        ({"uid": "other"}, "wrong uid"),
    ],
)
def test_a_bad_reply_harms_only_its_team(cli, team, extra, cause):
    (_, shop), (_, blog) = team("shop", lambda c: decisions(c.json) | extra), team("blog")
    rules = team_policy(moves={"closeNodes": True}, safety={"ledger": "default/ledger"})
    result = cli.plan(rules, [*NODES, *shop, *blog])
    assert cause in result.errors["shop/tidy"]
    assert (result.evicted, result.report["groups"]) == (["blog-0"], [])


def test_all_teams_are_called_at_the_same_time(cli, team):
    everyone = threading.Barrier(3, timeout=15)

    def together(call):
        everyone.wait()
        return agree(call)

    objects = [item for name in "abc" for item in team(name, together)[1]]
    assert len(cli.plan(team_policy(), [*NODES, *objects]).evicted) == 3


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"service": {"type": "ExternalName", "externalName": "localhost"}}, "ExternalName"),
        ({"service": {"selector": None}}, "needs a selector"),
        ({"service": {"selector": {"app": "theirs"}}}, "selects no Ready pod"),
        ({"service": {"ports": [{"port": 80}]}}, "no TCP port 443"),
        ({"spec": {"hostNetwork": True}}, "selects no Ready pod"),
        ({"ready": False}, "selects no Ready pod"),
        ({"tls": server_tls(CA, "hook.bank.svc")}, "not valid for 'hook.shop.svc'"),
        ({"tls": server_tls(trustme.CA(), "hook.shop.svc")}, "not trusted"),
    ],
)
def test_only_a_verified_pod_of_the_namespace_is_sent_anything(cli, team, keys, cause):
    hook, shop = team("shop", **keys)
    theirs = backing("bank", hook.port)[-1]
    theirs["metadata"]["labels"] = {"app": "theirs"}
    result = cli.plan(team_policy(), [*NODES, *shop, theirs])
    assert cause in result.errors["shop/tidy"]
    assert hook.calls == []


def test_a_redirect_is_not_followed(cli, team, serve):
    elsewhere = serve(agree)
    _, shop = team("shop", lambda call: Reply(307, headers={"Location": elsewhere.url}))
    assert "not followed" in cli.plan(team_policy(), [*NODES, *shop]).errors["shop/tidy"]
    assert elsewhere.calls == []


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"service": {"path": "@localhost/"}}, "service.path"),
        ({"service": {"name": "hook.bank"}}, "service.name"),
        ({"service": {"namespace": "bank"}}, "service.namespace"),
        ({"caBundle": "?"}, "caBundle"),
        ({"urgent": True}, "urgent"),
    ],
)
def test_a_bad_spec_is_not_called(cli, team, spec, cause):
    hook, shop = team("shop")
    shop[-1] = team_strategy("shop", **spec)
    assert cause in cli.plan(team_policy(), [*NODES, *shop]).errors["shop/tidy"]
    assert hook.calls == []


def test_a_deeply_nested_object_fails_only_itself():
    served = json.dumps(team_strategy("shop", args="ARGS")).replace(
        '"ARGS"', "[" * 5000 + "]" * 5000
    )
    team = served_object(msgspec.Raw(served.encode()), TeamStrategy)
    assert (team.spec, "nested more than 32" in team.metadata.unreadable) == ({}, True)
    assert not snapshot_of([*pods("shop"), msgspec.to_builtins(team) | KIND]).warnings


def test_explain_tells_of_a_teams_decision(cli, team):
    _, shop = team("shop")
    result = cli("explain", "shop/shop-0", *cli.inputs(team_policy(), [*NODES, SECRET, *shop]))
    assert "shop/tidy" in result.out, result.err


def test_a_plan_can_call_a_local_build_and_leave_the_others_out(cli, team, serve):
    (real, shop), (other, blog), local = team("shop"), team("blog"), serve(agree)
    flags = f"--webhook-url=shop/tidy={local.url}", "--skip-webhook=TeamStrategies"
    result = cli.plan(team_policy(), [*NODES, *shop, *blog], *flags)
    assert (result.evicted, real.calls, other.calls) == (["shop-0"], [], [])
    unknown = cli.plan(team_policy(), [*NODES, *shop], "--skip-webhook=shop/typo")
    assert "there is no TeamStrategy 'shop/typo'" in unknown.err
