"""ConsolidateNodes with prices."""

import pytest

from tests.host.strategies.packing.clusters import CONSOLIDATE, FULL, closing, loaded
from webhook_sdk.testing import node, pod

pytestmark = pytest.mark.parametrize("steer", [False, True])


@pytest.fixture
def plan(cli, steer):
    def run(objects, prices, most="100%", **args):
        table = [
            {"matchLabels": {"kubernetes.io/hostname": n}, "hourly": p} for n, p in prices.items()
        ]
        rules = closing({CONSOLIDATE: FULL | args}, steer=steer, most=most, prices={"table": table})
        return cli.plan(rules, objects).report

    return run


def test_the_dearest_node_goes_first_even_if_that_takes_more_moves(plan):
    objects = loaded(a=[1], b=[1, 1, 1], c=[1, 1])

    assert plan(objects, {}, most=1)["gain"]["nodes"] == ["a"]
    gain = plan(objects, {"a": 0.1, "b": 0.2, "c": 0.1}, most=1)["gain"]
    assert (gain["nodes"], gain["savingPerMonth"]) == (["b"], 146)


def test_two_small_nodes_go_if_they_cost_more_than_a_large_one(plan):
    sizes = {"large": 8, "s1": 4, "s2": 4, "cheap": 16}
    objects = [node(name, cpu=size) for name, size in sizes.items()]
    objects += [
        pod(f"{name}-{i}", name, cpu=1) for name, n in sizes.items() for i in range(n * 3 // 4)
    ]

    gain = plan(objects, {"large": 0.5, "s1": 0.4, "s2": 0.4, "cheap": 0.1})["gain"]

    assert (gain["nodes"], gain["savingPerMonth"]) == (["s1", "s2"], 584)


def test_a_node_stays_if_it_saves_too_little_for_each_move_or_has_no_price(plan):
    objects = loaded(a=[1], b=[1, 1], c=[1])

    report = plan(objects, {"a": 0.1, "b": 0.1}, minSavingPerMove=73)

    assert report["gain"]["nodes"] == ["a"]
    summary = report["strategies"][0]["summary"]
    assert "saving less than minSavingPerMove: b" in summary
    assert "without the price that minSavingPerMove needs: c" in summary


def test_a_node_with_no_price_goes_before_a_free_one_and_adds_nothing_to_the_saving(plan):
    gain = plan(loaded(free=[1], unknown=[1], dear=[1]), {"free": 0, "dear": 1})["gain"]

    assert (gain["nodes"], gain["unpricedNodes"]) == (["dear", "unknown"], ["unknown"])
    assert gain["savingPerMonth"] == 730
