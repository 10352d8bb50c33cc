"""A plan waits for a strategy that asks to be run again."""

import pytest

from host.threads import Stop
from tests.support.http import decisions
from tests.support.policies import policy, webhook_policy
from webhook_sdk import RunAgain, State, evict, strategy
from webhook_sdk.testing import NOW, node, pod

CLUSTER = [node("n1"), node("n2"), pod("web-1", "n1")]


@pytest.fixture
def waits(monkeypatch):
    seconds = []
    monkeypatch.setattr(Stop, "sleep", lambda stop, asked: not seconds.append(asked))
    return seconds


def plan(cli, seconds, polls_needed):
    @strategy("Solver")
    def solve(request):
        polls = request.state.get("polls", 0)
        assert request.cause.kind == ("RunAgain" if polls else "Tick")
        if polls == polls_needed:
            return [evict(request.candidates[0], f"after {request.now - NOW}"), RunAgain(1)]
        return [State({"polls": polls + 1}), RunAgain(seconds)]

    return cli.plan(policy({"Solver": {}}), CLUSTER, strategies=[solve])


def test_the_state_is_kept_and_the_time_moves_on_until_it_decides(cli, waits):
    [entry] = plan(cli, 40, polls_needed=3).report["evictions"]
    assert (entry["reason"], waits) == ("after 0:02:00", [40] * 3)


@pytest.mark.parametrize(("seconds", "waited"), [(0, [1] * 30), (120, [120] * 2), (1e9, [])])
def test_one_that_never_answers_is_given_up_with_a_warning(cli, waits, seconds, waited):
    outcome = plan(cli, seconds, polls_needed=-1)
    assert (outcome.status, waits) == (0, waited)
    assert "it still asks to be run again" in outcome.warnings[0]


@pytest.mark.parametrize(
    ("seconds", "scope", "fault"), [(5, "Node", "needs scope Cluster"), (-1, "Cluster", ">= 0")]
)
def test_a_reply_that_may_not_ask_for_it_is_rejected(cli, serve, seconds, scope, fault):
    hook = serve(lambda call: decisions(call.json, runAgainAfterSeconds=seconds))
    outcome = cli.plan(webhook_policy(hook.url, scope=scope), CLUSTER)
    assert (outcome.evicted, fault in outcome.errors["Hook"]) == ([], True)
