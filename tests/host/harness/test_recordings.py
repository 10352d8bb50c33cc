"""Recording a cycle's calls, and replaying them."""

import json
import stat

import pytest

from tests.support.http import Reply, decisions
from tests.support.policies import EVERY_RUNNING_POD, policy, webhook_policy
from tests.webhook_sdk.servers import FUNCTIONS
from webhook_sdk import evict, keep, ranker, strategy, veto
from webhook_sdk.testing import check_cases, node, pod

CLUSTER = [node("n1"), node("n2"), pod("web-1", "n1"), pod("web-2", "n1"), pod("web-3", "n2")]
WEB_1, WEB_2 = (item["metadata"]["uid"] for item in CLUSTER[2:4])


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "calls"


def test_a_live_cycle_is_replayed_without_the_cluster(cluster, cli, sdk, serve, folder):
    cluster.api.add(*CLUSTER)
    hook = serve(lambda call: decisions(call.json, "web-1"))
    document = webhook_policy(hook.url, tokenFile=str(cli.file("hush")))
    cli.evict(document, cluster.kubeconfig, "--record-dir", folder)
    assert cluster.evicted() == ["web-1"]
    [file] = folder.iterdir()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "hush" not in file.read_text()

    assert sdk("test", "--url", hook.url, file).status == 0
    live, replayed = (call.json | {"timeoutSeconds": 0} for call in hook.calls)
    assert live == replayed

    changed = sdk("test", "--url", serve(lambda call: decisions(call.json, "web-2")).url, file)
    assert changed.status == 1
    assert "- default/web-1 was named then, but not now" in changed.out
    assert "+ default/web-2 is named now, but was not then" in changed.out


RECORDED = {
    "evictions": [
        {"podUID": WEB_1, "targetNodes": ["n1", "n2"], "group": "g"},
        {"podUID": WEB_2, "intent": "Restart", "reason": "then"},
    ],
    "groups": [{"name": "g"}],
}
FIRST, SECOND = RECORDED["evictions"]


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"evictions": [FIRST | {"targetNodes": ["n2", "n1"]}, SECOND | {"reason": "now"}]}, None),
        ({"evictions": [SECOND, FIRST]}, "default/web-2 now comes before default/web-1"),
        ({"evictions": [FIRST, {"podUID": WEB_2}]}, 'had intent "Restart" then, and has "Move"'),
        ({"evictions": [FIRST | {"targetNodes": []}, SECOND]}, '["n1","n2"] then, and has [] now'),
        ({"evictions": [FIRST, SECOND | {"group": "g"}]}, 'had group null then, and has "g"'),
        ({"groups": [{"name": "g", "pace": "Gradual"}]}, 'the group g had pace "Together" then'),
    ],
    ids=["the same", "order", "intent", "targets", "group", "pace"],
)
def test_a_replay_compares_more_than_the_pods(cli, sdk, serve, folder, change, fault):
    then = serve(lambda call: decisions(call.json, **RECORDED))
    cli.plan(webhook_policy(then.url), CLUSTER, "--record-dir", folder)
    now = serve(lambda call: decisions(call.json, **RECORDED | change))
    outcome = sdk("test", "--url", now.url, "--name=Hook", folder)
    assert outcome.status == (1 if fault else 0)
    assert (fault or "1 passed") in outcome.out


def test_a_rankers_costs_and_a_choice_of_pending_pods_are_replayed(cli, folder):
    def costing(cost):
        return ranker("Cost")(lambda request: {request.candidates[0].uid: cost})

    @strategy("Waiting", include=["pendingPods"])
    def waiting(request):
        return [evict(pod, "waits") for pod in request.pending_pods]

    document, objects = policy({"Waiting": {}}, rankers=["Cost"]), [*CLUSTER, pod("late-1")]
    cli.plan(document, objects, "--record-dir", folder, strategies=[costing(1), waiting])
    check_cases(waiting, folder)
    check_cases(costing(1), folder)
    with pytest.raises(AssertionError, match=r"default/web-1 had cost 1\.0 then, and has 2\.0"):
        check_cases(costing(2), folder)


def test_a_folder_is_replayed_by_name(cli, sdk, folder):
    freeze = veto("Freeze")(lambda request: [keep(e.pod, "no") for e in request.evictions])
    document = policy(EVERY_RUNNING_POD, vetoes=["Freeze"])
    cli.plan(document, CLUSTER, "--record-dir", folder, strategies=[freeze])
    cli.file(FUNCTIONS, "functions.py")

    assert sdk("test", "functions:freeze", folder).out.endswith("1 passed, 0 failed\n")
    unnamed = sdk("test", "functions:stream", folder)
    assert unnamed.status == 2
    assert "say with --name whose calls to replay: Freeze, PodLifeTime" in unnamed.err
    named = sdk("test", "functions:stream", folder, "--name=PodLifeTime")
    assert 'default/web-1 had intent "Restart" then, and has "Move" now' in named.out


def test_a_failed_call_is_recorded_so_that_it_can_be_debugged(cli, sdk, serve, folder):
    broken = serve(lambda call: Reply(500))
    cli.plan(webhook_policy(broken.url), CLUSTER, "--record-dir", folder)
    [file] = folder.iterdir()
    assert sdk("test", "--url", broken.url, file).status == 1
    fixed = sdk("test", "--url", serve(lambda call: decisions(call.json)).url, file)
    assert fixed.status == 0
    assert "the recorded call had failed" in fixed.out


def test_each_batch_is_a_recording(cli, serve, folder):
    hook = serve(lambda call: decisions(call.json))
    cli.plan(webhook_policy(hook.url, scope="Pod", batchSize=1), CLUSTER, "--record-dir", folder)
    saved = [json.loads(file.read_text()) for file in sorted(folder.iterdir())]
    assert [s["request"]["candidates"][0]["name"] for s in saved] == ["web-1", "web-2", "web-3"]
    assert all(s["request"]["uid"] == s["response"]["uid"] for s in saved)


def test_a_damaged_recording_and_an_unusable_folder_are_input_errors(cli, sdk):
    cli.file(FUNCTIONS, "functions.py")
    file = cli.file({"kind": "Recording", "request": {"strategy": "Sync"}})
    outcome = sdk("test", "functions:sync", file)
    assert outcome.status == 2
    assert "is not a whole recording" in outcome.err
    outcome = cli.plan(policy(), CLUSTER, "--record-dir", file)
    assert outcome.status == 2
    assert "cannot be made" in outcome.err
