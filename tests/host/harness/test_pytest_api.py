"""The harness from Python."""

import pytest

from host import InputError
from tests.support.http import decisions
from tests.support.resources import resource
from webhook_sdk import Decision, Plan, evict, keep, strategy, veto
from webhook_sdk.testing import check_cases, check_protocol, disruption_budget, node, pod, run

CLUSTER = [
    node("n1", unschedulable=True),
    node("n2"),
    pod("db-1", "n1", labels={"app": "db"}),
    pod("web-1", "n1", namespace="shop"),
    disruption_budget("db", selector={"app": "db"}),
]


@strategy()
def everything(request):
    return [evict(item, "all") for item in request.candidates]


@strategy()
def invents(request):
    return [Decision(pod_uid="made-up")]


def test_run_gives_what_the_host_would_do():
    result = run(everything, CLUSTER)
    assert (result.evicted, result.refused) == (["shop/web-1"], {"db-1": "PodDisruptionBudget"})
    assert result.report.evictions[0].reason == "all"


@pytest.mark.cel
def test_the_target_may_be_a_url_a_veto_or_a_resource(serve, cli):
    freeze = veto("Freeze")(lambda request: [keep(e.pod, "no") for e in request.evictions])
    assert run(serve(lambda call: decisions(call.json)).url, CLUSTER).evicted == ["shop/web-1"]
    assert run(freeze, CLUSTER).refused["shop/web-1"] == "Vetoed"
    assert run(cli.file(resource("true")), CLUSTER).evicted == ["shop/web-1"]


def test_a_plan_is_asked_again_after_a_refusal():
    @strategy()
    def any_one(request):
        plan = Plan(request)
        any(plan.evict(item, "one") for item in request.candidates)
        return plan

    blind, informed = (
        run(any_one, CLUSTER),
        run(any_one, CLUSTER, webhook={"include": ["forecasts"]}),
    )
    assert blind.evicted == informed.evicted == ["shop/web-1"]
    assert [result.report.strategies[0].rounds for result in (blind, informed)] == [2, 1]


def test_a_broken_protocol_is_an_assertion_error():
    with pytest.raises(AssertionError, match="got UID made-up"):
        run(invents, CLUSTER)
    with pytest.raises(AssertionError, match="FAIL it names only pods that were offered"):
        check_protocol(invents)


def test_the_protocol_is_checked_in_the_registrations_scope():
    sizes = []

    @strategy()
    def counting(request):
        sizes.append((len(request.candidates), len(request.other_pods)))
        return []

    check_protocol(counting, webhook={"scope": "Pod", "timeout": "5m"})
    assert max(sizes) == (4800, 0)


def test_check_cases_raises_with_the_difference(cli):
    cluster = "nodes: [{name: n1}, {name: n2}]\npods: [{name: a-1, node: n1}]\n"
    cluster += "safety: {placementCheck: false}\n"
    check_cases(everything, cli.file(cluster + "evicted: [a-1]"))
    with pytest.raises(AssertionError, match=r"\+ a-1 should stay, but was evicted: all"):
        check_cases(everything, cli.file(cluster + "evicted: []"))


def test_misuse_is_not_taken_for_a_pass():
    with pytest.raises(TypeError, match="at least one path"):
        check_cases(everything)
    with pytest.raises(TypeError, match="was not made with @strategy"):
        run(lambda request: [], CLUSTER)
    with pytest.raises(InputError, match="two of this name"):
        run(everything, [node("n1"), node("n1", cpu=1)])
