"""The HTML plan, in a real browser."""

import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.host.strategies.packing import clusters as packing
from tests.host.strategies.shapes import terminating
from tests.support.http import decisions
from tests.support.policies import policy, webhook_policy
from webhook_sdk.testing import disruption_budget, node, pod

pytestmark = pytest.mark.xdist_group("browser")

DRAIN = {"RemovePodsViolatingNodeTaints": {}}


@pytest.fixture(scope="module")
def browser():
    program = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if program is None:
        assert not os.environ.get("CI"), "CI may not skip the browser tests"
        pytest.skip("NOT TESTED: there is no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def show(cli, browser):
    """Opens a plan, which may neither fail nor load anything else."""
    page, faults = browser.new_page(), []
    page.set_default_timeout(120_000)
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on(
        "request", lambda request: request.url.endswith("plan.html") or faults.append(request.url)
    )

    def open_plan(rules, objects):
        page.goto(
            cli.file(
                cli("plan", *cli.inputs(rules, objects), "-o", "html").out, "plan.html"
            ).as_uri()
        )
        return page

    yield open_plan
    page.close()
    assert faults == []


def rows(page, section):
    return [row.split("\t") for row in page.locator(f"#{section} tbody tr").all_inner_texts()]


def test_it_shows_utilization_moves_and_refusals_by_cause(show):
    objects = [
        node("old", cpu=10, taints=["old:NoSchedule"]),
        node("new", cpu=10),
        pod("web-1", "old", cpu=2),
        pod("huge-1", "old", cpu=11),
        pod("db-0", "old", labels={"app": "db"}),
        disruption_budget("db", selector={"app": "db"}),
    ]
    page = show(policy(DRAIN, evictor={"nodeFit": True}), objects)

    assert {row[0]: row[1] for row in rows(page, "nodes")} == {
        "old": "130% → 110%",
        "new": "0% → 20%",
    }
    assert [row[:4] for row in rows(page, "would-evict")] == [
        ["default/web-1", "old", "new", "evict"]
    ]
    assert len(rows(page, "refused")) == 2
    page.get_by_role("button", name="NoNodeFits: 1").click()
    assert [row[0] for row in rows(page, "refused")] == ["default/huge-1"]


def test_it_draws_the_gain_with_the_moves_that_a_limit_delays(show):
    nodes = [packing.with_gpus(node(name), 8) for name in "abc"]
    pods = [packing.with_gpus(pod(f"{on}{i}", on), 1) for i, on in enumerate("abbccc")]
    strategies = {packing.MAKE_ROOM: {}, packing.CONSOLIDATE: {}}
    rules = packing.closing(strategies, steer=True, maxNoOfPodsToEvictPerNode=1)

    page = show(rules, [*nodes, *pods, packing.with_gpus(packing.waiting("train"), 8)])

    expect(page.locator("#headline .green")).to_have_text(
        "This would free 1 node with 8 CPUs and 8 GPUs, and start 1 Pending pod: default/train."
    )
    assert {row[0]: row[3] for row in rows(page, "nodes")} == {
        "a (closed)": "12.5% → 100%",
        "b (emptied)": "25% → 0%",
        "c": "37.5% → 75%",
    }
    bars = page.locator("#skylines path.after").get_attribute("d")
    assert re.findall(r"v-?([\d.]+)", bars) == ["100", "75", "0"]


def test_nodes_show_what_they_are_and_can_be_grouped(show):
    def machine(name, pool, capacity):
        labels = {"karpenter.sh/nodepool": pool, "karpenter.sh/capacity-type": capacity}
        return node(name, labels=labels | {"topology.kubernetes.io/zone": "east"})

    nodes = [machine("a", "dear", "on-demand"), *(machine(name, "cheap", "spot") for name in "bc")]
    table = [{"matchLabels": {"karpenter.sh/nodepool": "dear"}, "hourly": 1}]
    strategies = {packing.CONSOLIDATE: {"allowSpot": True, "minSavingPerMove": 1}}
    rules = packing.closing(strategies, steer=True, prices={"table": table})

    page = show(rules, [*nodes, *(pod(f"web-{name}", name, cpu=1) for name in "abc")])

    expect(page.locator("#headline")).to_contain_text("would save 730.00 a month")
    assert rows(page, "risks")[0][1:] == ["changes capacity type", "on-demand to spot"]
    assert [row[-4:] for row in rows(page, "nodes")][:2] == [
        ["dear", "east", "on-demand", "1.00"],
        ["cheap", "east", "spot", "unknown"],
    ]
    page.get_by_role("button", name="Pool").click()
    assert {row[0]: (row[1], *row[-3:]) for row in rows(page, "nodes")} == {
        "cheap": ("2", "unknown", "unknown", "2"),
        "dear": ("1 → 0", "730.00 → 0.00", "730.00", ""),
    }


def test_names_and_reasons_stay_text(show, serve):
    markup = "</script><!--<img src=x onerror=alert(1)>@SCRIPT@"

    def hostile(call):
        reply = decisions(call.json, warnings=[markup])
        reply["evictions"][0]["reason"] = markup
        return reply

    page = show(webhook_policy(serve(hostile).url), [node(markup), node("n2"), pod(markup, markup)])

    [move] = rows(page, "would-evict")
    assert (move[0], move[1], move[-1]) == (f"default/{markup}", markup, markup)
    assert rows(page, "warnings")[0][-1] == markup
    assert page.locator("img").count() == 0


def test_5000_nodes_are_paged_and_can_be_searched(show):
    objects = [node(f"n{i:04}", taints=["old:NoSchedule"] * (i < 100)) for i in range(5000)]
    page = show(policy(DRAIN), objects + [pod(f"web-{i}", f"n{i:04}", cpu=1) for i in range(100)])

    assert page.locator("*").count() < 2000
    page.locator("#would-evict").get_by_role("button", name="Next").click()
    expect(page.locator("#would-evict")).to_contain_text("21 to 40 of 100")
    page.get_by_label("Filter").fill("N4999")
    assert [row[0] for row in rows(page, "nodes")] == ["n4999"]


def test_a_terminating_pod_is_no_load(show):
    objects = [node("n1", cpu=10), pod("web-0", "n1", cpu=2), terminating(pod("old", "n1", cpu=5))]
    [row] = rows(show(policy(DRAIN), objects), "nodes")
    assert "20%" in " ".join(row)
    assert "70%" not in " ".join(row)
