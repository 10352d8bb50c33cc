"""Prices from a real Prometheus."""

import pytest

from host.errors import StrategyError
from host.usage.price_memory import KEEP_SECONDS, PriceMemory
from tests.host.strategies.packing.clusters import CONSOLIDATE, closing, loaded
from tests.host.usage.test_prometheus import provider
from tests.support.http import Reply
from tests.support.processes import free_port
from tests.support.prometheus import running_prometheus


def sample(value, **labels):
    query = f"vector({value})"
    for name, text in labels.items():
        query = f'label_replace({query}, "{name}", "{text}", "", "")'
    return query


def plan(cli, url, **prices):
    rules = closing({CONSOLIDATE: {}}, most=1, prices=prices, **provider(url))
    return cli.plan(rules, loaded(a=[1], b=[1], c=[1], d=[1]))


def test_samples_name_their_node_and_a_doubtful_one_is_ignored(cli, tmp_path):
    samples = (
        sample(0.1, instance="a"),
        sample(0.5, node="b", instance="exporter:9003"),
        sample("NaN", node="c"),
        sample(1, node="d", pod="old"),
        sample(2, node="d", pod="new"),
    )
    with running_prometheus(tmp_path, {}, free_port()) as url:
        outcome = plan(cli, url, query=" or ".join(samples))

    assert outcome.report["gain"]["savingPerMonth"] == 365
    assert outcome.warnings == [
        "ignored 2 prices that cannot be read: c (query: 'NaN'), d (query: '1 or 2')",
        "no price for 2 nodes, which savings leave out: c, d",
    ]


def test_a_failed_query_is_a_warning_and_the_table_still_counts(cli, serve):
    table = [{"matchLabels": {"kubernetes.io/hostname": "a"}, "hourly": 1}]

    outcome = plan(cli, serve(lambda call: Reply(503)).url, query="cost", table=table)

    failure, missing = outcome.warnings
    assert failure.startswith("prices.query failed: ")
    assert "503" in failure
    assert (outcome.status, missing) == (
        0,
        "no price for 3 nodes, which savings leave out: b, c, d",
    )
    assert outcome.report["gain"]["savingPerMonth"] == 730


def test_an_answer_or_a_failure_is_kept_for_a_while():
    now = 0
    memory = PriceMemory(lambda: now)

    def fail():
        raise StrategyError("down")

    assert memory.answer("cost", lambda: {"a": "1"}) == memory.answer("cost", fail) == {"a": "1"}
    now = KEEP_SECONDS
    for ask in fail, dict:
        with pytest.raises(StrategyError, match="down"):
            memory.answer("cost", ask)
    assert memory.answer("another query", dict) == {}
