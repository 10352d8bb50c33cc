import pytest

from host.cycle.pricing import with_estimated_prices
from host.harness.objects import snapshot_of
from tests.support.http import decisions
from tests.support.policies import policy, webhook_policy
from webhook_sdk.testing import node, pod

KEY = "example.com/hourly-usd"
TABLE = [
    {"matchLabels": {"type": "small"}, "hourly": 0.1},
    {"matchLabels": {"type": "small"}, "hourly": 9},
]


@pytest.fixture
def plan(cli, serve):
    """Gives the prices that a webhook is sent, and the warnings."""

    def run(*nodes):
        server = serve(lambda call: decisions(call.json))
        rules = webhook_policy(server.url) | {"prices": {"annotation": KEY, "table": TABLE}}
        outcome = cli.plan(rules, [*nodes, pod("web", "a")])
        return {n["name"]: n.get("price") for n in server.calls[0].json["nodes"]}, outcome.warnings

    return run


def test_the_first_source_that_knows_a_node_counts(plan):
    prices, warnings = plan(
        node("a", annotations={KEY: "0.5"}, labels={"type": "small"}),
        node("b", labels={"type": "small"}),
        node("c", annotations={KEY: "0"}),
        node("d", labels={"type": "large"}),
    )

    assert prices == {"a": 0.5, "b": 0.1, "c": 0, "d": None}
    assert warnings == ["no price for 1 node, which savings leave out: d"]


@pytest.mark.parametrize("text", ["NaN", "-0.1", "inf", "1e300", "$0.10", ""])
def test_an_unreadable_price_is_a_warning_and_the_next_source_is_asked(plan, text):
    prices, warnings = plan(
        node("a", annotations={KEY: text}),
        node("b", annotations={KEY: text}, labels={"type": "small"}),
    )

    assert prices == {"a": None, "b": 0.1}
    assert warnings == [
        f"ignored 2 prices that cannot be read: a (annotation: '{text}'), b (annotation: '{text}')",
        "no price for 1 node, which savings leave out: a",
    ]


@pytest.mark.parametrize(
    ("prices", "fault"),
    [
        ({"query": "cost"}, "prices.query: it needs a Prometheus"),
        ({"table": [{"hourly": -1}]}, "hourly: expected a number from 0"),
        ({"table": [{"hourly": None}]}, "hourly: this key is required"),
        ({"table": [{"matchLabel": {}, "hourly": 1}]}, "did you mean matchLabels?"),
    ],
)
def test_a_faulty_section_is_refused(cli, prices, fault):
    outcome = cli("plan", *cli.inputs(policy({}, prices=prices), [node("a")]))

    assert outcome.status == 2
    assert fault in outcome.err


def test_estimates_follow_the_size_and_the_capacity_type():
    size, spot = {"cpu": 2, "memory": "8Gi"}, {"karpenter.sh/capacity-type": "spot"}
    snapshot = snapshot_of([node("a", **size), node("b", labels=spot, **size)])

    assert [n.price for n in with_estimated_prices(snapshot).nodes] == [0.097118, 0.020446]
