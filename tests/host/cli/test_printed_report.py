"""The report as JSON and as a table, and the demo."""

import json

from tests.support.http import decisions
from tests.support.policies import EVERY_RUNNING_POD, policy, webhook_policy
from tests.support.processes import BIN, run
from webhook_sdk.testing import node, pod

NODES = [node("n1"), node("n2")]
PODS = [pod("web-1", "n1"), pod("web-2", "n2")]


def row(text, name):
    [line] = [line for line in text.splitlines() if name in line]
    return " ".join(line.split())


def one_of_two(serve, reason="because"):
    def choose(call):
        reply = decisions(call.json, warnings=["prices are old"])
        reply["evictions"][0]["reason"] = reason
        return reply

    return webhook_policy(serve(choose).url, {"maxNoOfPodsToEvictTotal": 1})


def test_the_json_has_the_promised_keys_and_is_ascii(cli, serve):
    result = cli.plan(one_of_two(serve, "trop coûteux"), NODES + PODS)
    [evicted], [refused] = result.report["evictions"], result.report["refusals"]
    common = {"namespace": "default", "profile": "main", "strategy": "Hook"}
    assert (
        evicted.items()
        >= (common | {"name": "web-1", "node": "n1", "reason": "trop coûteux"}).items()
    )
    assert refused.items() >= (common | {"name": "web-2", "code": "TotalLimit"}).items()
    assert (result.report["errors"], result.warnings) == ([], ["prices are old"])
    assert result.out.isascii()


def test_in_a_pipe_each_row_is_one_line(cli, serve):
    reason = " ".join(["[bold]long[/] :smile:"] * 10)
    out = cli("plan", *cli.inputs(one_of_two(serve, reason), NODES + PODS)).out
    assert row(out, "web-1") == f"default/web-1 n1 the same node evict Hook {reason}"
    assert row(out, "web-2") == "default/web-2 TotalLimit Hook total eviction limit exceeded (1)"
    assert row(out, "prices") == "main Hook prices are old"
    assert "1 pod would be evicted, 1 refused (1 TotalLimit), 0 errors." in out


def test_an_empty_report_still_says_so(cli):
    assert "0 pods would be evicted" in cli("plan", *cli.inputs(policy(), NODES)).out


def test_many_refusals_of_one_kind_are_summed_up(cli):
    rules = policy(EVERY_RUNNING_POD, maxNoOfPodsToEvictTotal=0)
    out = cli("plan", *cli.inputs(rules, NODES + [pod(f"web-{i}", "n1") for i in range(80)])).out
    assert out.count("default/web-") == 50
    assert "... and 30 more; -o json lists them all" in out


def test_a_terminal_that_knows_only_ascii(cli, serve):
    flags = cli.inputs(one_of_two(serve, "coûteux"), NODES + PODS)
    done = run(BIN / "descheduler-host", "plan", *flags, env={"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 0
    assert r"co\xfbteux" in done.stdout


def test_the_demo_shows_a_webhook_a_built_in_and_refusals(tmp_path):
    done = run(BIN / "descheduler-host", "demo", "-o", "json", cwd=tmp_path)
    report = json.loads(done.stdout)
    assert (done.returncode, report["errors"]) == (0, [])
    assert {e["strategy"] for e in report["evictions"]} >= {"Spot", "RemovePodsViolatingNodeTaints"}
    assert {e["code"] for e in report["refusals"]} >= {"PodDisruptionBudget", "NoNodeFits"}
    assert "http://127.0.0.1:" in done.stderr
    gain = report["gain"]
    assert (len(gain["nodes"]), gain["gpus"], gain["pendingPods"]) == (1, 8, ["ml/finetune-k4p7b"])


def test_the_demos_table_names_every_pod_of_its_report(cli):
    report, table = cli("demo", "-o", "json").report, cli("demo").out.partition("host plan")[2]
    for entry in report["evictions"] + report["refusals"]:
        assert entry.get("code", entry["reason"]) in row(table, entry["name"])


def test_the_demo_inspects_and_drains_within_two_screens(cli):
    out = cli("demo").out
    assert "4 of 9 nodes would not drain." in out
    assert "move 3 pods: 3 after a replacement is Ready" in out
    assert len(out.splitlines()) <= 80
