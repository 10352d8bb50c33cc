"""Reviewing a change of policy: --compare, --skip-webhook and a snapshot's own time."""

import json
from datetime import UTC, datetime

import pytest
from markdown_it import MarkdownIt

from tests.host.cycle.bench import LEDGER
from tests.host.strategies.packing.clusters import CONSOLIDATE, closing, loaded
from tests.support.http import Reply, decisions
from tests.support.policies import EVERY_RUNNING_POD, policy, webhook_policy
from tests.support.rbac import without
from webhook_sdk.testing import node, pod

NODES = [node("n1"), node("n2")]
PODS = [pod(name, "n1", labels={"id": name}) for name in "abc"]


def all_but(name, **top):
    selector = {"matchExpressions": [{"key": "id", "operator": "NotIn", "values": [name]}]}
    return policy(EVERY_RUNNING_POD, evictor={"labelSelector": selector}, **top)


@pytest.fixture
def compare(cli):
    return lambda old, new, *flags, pods=PODS: cli.plan(
        new, [*NODES, *pods], "--compare", cli.file(old), *flags
    )


def differences(outcome):
    keys = "newlyEvicted", "spared"
    return [{entry["name"]: entry["keptBecause"] for entry in outcome.report[key]} for key in keys]


def test_each_difference_says_why_the_other_policy_keeps_the_pod(compare):
    outcome = compare(all_but("a"), policy(EVERY_RUNNING_POD, maxNoOfPodsToEvictTotal=2))
    evicted, spared = differences(outcome)
    assert evicted == {"a": "Protected: it does not match DefaultEvictor's labelSelector"}
    assert spared["c"].startswith("TotalLimit: ")
    assert (outcome.status, list(spared), outcome.report["evictedByBoth"]) == (0, ["c"], 1)
    assert (
        differences(compare(all_but("a"), policy()))[1]["b"]
        == "no strategy chose it within its limits"
    )


@pytest.mark.parametrize("output", ["table", "markdown"])
def test_what_both_evict_is_only_counted(compare, output):
    text = compare(all_but("a"), all_but("b"), "-o", output).out
    assert text.index("Newly evicted (1)") < text.index("default/a") < text.index("Spared (1)")
    assert "default/c" not in text
    assert "would evict 2 pods: 1 newly evicted, 1 spared, 1 as before." in text


def test_queued_moves_and_the_gain_are_compared(cli):
    keys = {"maxNoOfPodsToEvictPerNode": 1, "prices": {"table": [{"hourly": 1}]}}
    new, objects = closing({CONSOLIDATE: {}}, **keys), loaded(a=[1, 1], b=[1, 1, 1])
    old = "--compare", cli.file(policy())

    report = cli.plan(new, objects, *old).report
    lines = [
        " ".join(line.split())
        for line in cli.plan(new, objects, *old, "-o", "table").out.splitlines()
    ]

    assert sorted(entry["queued"] for entry in report["newlyEvicted"]) == [False, True]
    assert (report["old"]["gain"], report["new"]["gain"]["savingPerMonth"]) == (None, 730)
    assert {"old 0 0 0 0 0.00", "new 1 8 0 0 730.00", "a node is freed new"} <= set(lines)


@pytest.mark.parametrize(
    "reason",
    [
        "<img src=x> [a](http://b) @team #1 **c** &amp;", "a | b", "` a `` <b>", "``", "a\\",
        "a\\| <b> \\\\| <i>", "x\n\n# heading",
    ],
)  # fmt: skip
def test_a_reason_stays_text_in_markdown(compare, serve, reason):
    def choose(call):
        uid = call.json["candidates"][0]["uid"]
        return decisions(call.json, evictions=[{"podUID": uid, "reason": reason}])

    text = compare(policy(), webhook_policy(serve(choose).url), "-o", "markdown").out
    tokens = MarkdownIt().enable("table").parse(text)
    cells = [tokens[at + 1].children for at, token in enumerate(tokens) if token.type == "td_open"]
    assert [[part.type for part in cell] for cell in cells] == [["code_inline"]] * 5
    assert cells[3][0].content == reason.replace("\n", "\\n").replace("\\|", "\\ |")


def test_markdown_stays_short_enough_for_a_comment(compare):
    pods = [pod(f"web-{number}", "n1") for number in range(60)]
    text = compare(policy(), policy(EVERY_RUNNING_POD), "-o", "markdown", pods=pods).out
    assert (text.count("default/web-"), "and 10 more" in text) == (50, True)


def test_a_failure_under_either_policy_fails_the_comparison(compare, serve):
    broken = webhook_policy(serve(lambda call: Reply(400)).url)
    for policies in (broken, policy()), (policy(), broken):
        outcome = compare(*policies, "-o", "table")
        assert (outcome.status, "incomplete" in outcome.out) == (1, True)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["-o", "markdown"], "add --compare"),
        (["--compare", "old.yaml", "-o", "html"], "but no html"),
        (["--compare", "-", "--snapshot", "-"], "only one of"),
        (["--compare", "absent.yaml"], "absent.yaml"),
        (["--skip-webhook", "Hok"], "did you mean"),
    ],
)
def test_mistakes_are_named(cli, serve, flags, cause):
    outcome = cli.plan(webhook_policy(serve(lambda call: Reply(400)).url), NODES, *flags)
    assert (outcome.status, cause in outcome.err) == (2, True), outcome.err


@pytest.mark.parametrize("command", [["plan"], ["simulate"], ["explain", "default/a"]])
def test_skipped_webhooks_are_not_called_and_the_result_says_so(cli, serve, command):
    server = serve(lambda call: Reply(400))
    hooks = [{"name": name, "url": server.url} for name in ("Hook", "Freeze")]
    rules = policy({"Hook": {}, **EVERY_RUNNING_POD}, vetoes=["Freeze"], webhooks=hooks)
    skips = "--skip-webhook=Hook", "--skip-webhook=Freeze"
    outcome = cli(*command, *cli.inputs(rules, [*NODES, *PODS]), *skips, "-o", "json")
    said = {w["strategy"]: w["message"].partition("may ")[2] for w in outcome.report["warnings"]}
    assert said == {"Hook": "evict other pods", "Freeze": "evict fewer pods"}
    assert (outcome.status, server.calls) == (0, [])


def test_a_webhook_that_only_one_policy_has_can_be_skipped(compare, serve):
    old = webhook_policy(serve(lambda call: Reply(400)).url)
    outcome = compare(old, policy(), "--skip-webhook=Hook", "-o", "markdown")
    assert (outcome.status, "| `old` | `main` | `Hook` |" in outcome.out) == (0, True)


def test_a_snapshot_without_a_time_is_planned_at_the_clocks(cli):
    before = datetime.now(UTC)
    report = cli("plan", *cli.inputs(policy(), NODES)[:4], "-o", "json").report
    assert datetime.fromisoformat(report["now"]) >= before


def test_a_snapshot_of_a_real_cluster_holds_its_time_and_ledger(cluster, cli):
    cluster.api.add(*NODES, *PODS)
    rates = [{"per": "Cluster", "evictions": 1, "period": "1h"}]
    rules = policy(EVERY_RUNNING_POD, rateLimits=rates, safety={"ledger": LEDGER})
    assert cli.evict(rules, cluster.kubeconfig).evicted == ["a"]
    access = "--kubeconfig", cluster.kubeconfig, "--client-connection-qps=-1"
    given = "--policy-config-file", cli.file(rules)
    taken = cli("snapshot", *access, *given).out

    def plan(*flags):
        return cli("plan", *given, "-o", "json", *flags)

    saved = "--snapshot", cli.file(taken)
    assert plan(*saved).refused == {"b": "RateLimit", "c": "RateLimit"}
    moment = json.loads(taken)["items"][-1]["metadata"]["creationTimestamp"]
    assert plan(*saved).report["now"] == moment
    assert plan(*saved, "--now=2100-01-01T00:00:00Z").evicted == ["b"]
    assert plan("--snapshot", cli.file(cli("snapshot", *access).out)).evicted == ["b"]
    for source in saved, access:
        outcome = plan(*source, "--compare", cli.file(policy(EVERY_RUNNING_POD)))
        assert [list(found) for found in differences(outcome)] == [[], ["b", "c"]]

    denied = cluster.kubeconfig_with(*without("configmaps"))
    outcome = cli("snapshot", "--kubeconfig", denied, "--client-connection-qps=-1", *given)
    assert (outcome.status, outcome.out, "get configmaps" in outcome.err) == (1, "", True)
