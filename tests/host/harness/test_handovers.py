"""`@handover`, its protocol check, and cases that run through it."""

import json
from itertools import cycle

import pytest
import yaml

from host.net.background import BackgroundLoop
from tests.support.deployments import deployment
from tests.support.http import Reply
from webhook_sdk import Args, NotYet, handover, strategy
from webhook_sdk.server import ServerOptions, running
from webhook_sdk.testing import check_cases, check_handover, check_protocol, node, pod, run

CASE = {
    "nodes": [{"name": "n1"}, {"name": "n2"}],
    "pods": [{"name": f"db-{n}", "node": "n1", "owner": "StatefulSet"} for n in range(2)],
    "evicted": ["db-0", "db-1"],
}
SOURCE = """
from webhook_sdk import Args, handover

class Settings(Args, frozen=True):
    port: int

@handover("StepDown")
def step_down(request, args: Settings):
    return True
"""


class Settings(Args, frozen=True):
    leader: str = ""
    lagging: str = ""


@handover("Careful")
def careful(request, args: Settings):
    if request.phase == "Prepare":
        return request.pod.name != args.leader or NotYet("still the leader", 30)
    if request.phase == "Verify":
        return request.replacement.name != args.lagging or NotYet("far behind", 60)
    return True


def answer(call, **changes):
    envelope = {"apiVersion": "descheduler-host.io/v1", "kind": "HandoverResponse"}
    return envelope | {"uid": call.json["uid"], "done": True, **changes}


def test_each_phase_arrives_twice_and_the_last_is_abort():
    seen = []

    @handover()
    async def note(request):
        seen.append((request.phase, request.pod.name, bool(request.replacement)))
        return True

    check_handover(note, pod=pod("db-0", "n1"))
    phases = ["Abort", "Prepare", "Prepare", "Verify", "Verify", "Prepare", "Abort", "Abort"]
    assert seen == [(phase, "db-0", phase == "Verify") for phase in phases]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda request: None, "must return True, False or NotYet"),
        (lambda request: NotYet("soon", -1), "retryAfterSeconds"),
        (lambda request: bool(request.target_node.name), "no target"),
    ],
)
def test_a_faulty_function_fails_the_check(function, message):
    with pytest.raises(AssertionError, match=message):
        check_handover(handover("Faulty")(function))


def test_a_phase_that_is_done_only_once_fails_the_check():
    answers = cycle([False, True])
    with pytest.raises(AssertionError, match=r"Prepare may arrive twice\n.*the second time too"):
        check_handover(handover("Once")(lambda request: next(answers)))


def test_the_checks_are_not_mixed_up():
    with pytest.raises(TypeError, match="check_handover checks"):
        check_protocol(careful)
    with pytest.raises(TypeError, match="check_handover is for handover webhooks"):
        check_handover(strategy("S")(lambda request: []))


def test_the_command_checks_a_url_and_runs_its_cases(sdk, serve, tmp_path):
    (tmp_path / "pod.json").write_text(json.dumps(pod("db-0", "n1")))
    (tmp_path / "case.json").write_text(json.dumps(CASE))
    hook = serve(answer)
    outcome = sdk("test", "--url", hook.url, "--handover", "--pod", "pod.json")
    assert (outcome.status, outcome.out.splitlines()[-1]) == (0, "5 passed, 0 failed")
    hook.calls.clear()
    assert sdk("test", "--url", hook.url, "--handover", "case.json").status == 0
    assert [call.json["phase"] for call in hook.calls] == ["Prepare"] * 2 + ["Verify"] * 2


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (lambda call: answer(call, uid="other"), "$.uid: expected the request's uid"),
        (lambda call: answer(call, done="yes"), "$.done"),
        (lambda call: Reply(400) if "addedLater" in call.json else answer(call), "HTTP 400"),
    ],
)
def test_a_faulty_url_fails_the_check(sdk, serve, script, message):
    outcome = sdk("test", "--url", serve(script).url, "--handover")
    assert (outcome.status, message in outcome.out) == (1, True)


@pytest.mark.parametrize("flags", [["--veto"], ["--migration"], ["case.yaml", "--node", "n2"]])
def test_flags_that_do_not_go_with_it_are_refused(sdk, flags):
    outcome = sdk("test", "--url", "http://127.0.0.1:1/", "--handover", *flags)
    assert (outcome.status, "a handover webhook" in outcome.err) == (2, True)


def test_a_case_may_expect_a_late_prepare_or_verify(cli):
    late = {"evicted": ["db-1"], "refused": {"db-0": "HandoverFailed"}, "unverified": ["db-1"]}
    check_cases(careful, cli.file(CASE))
    check_cases(careful, cli.file(CASE | late | {"args": {"leader": "db-0", "lagging": "db-1"}}))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"args": {"leader": "db-0"}}, "db-0 should go, but .*HandoverFailed.*still the leader"),
        ({"args": {"lagging": "db-1"}}, "db-1 should be verified, but was not: far behind"),
        ({"unverified": ["db-1"]}, "db-1 should be left unverified"),
    ],
)
def test_a_case_says_what_differs(cli, changes, message):
    with pytest.raises(AssertionError, match=message):
        check_cases(careful, cli.file(CASE | changes))


@pytest.mark.parametrize(
    ("replies", "message"),
    [
        ({"Prepare": True, "Verify": None}, "must return True"),
        ({"Prepare": False, "Abort": False}, "has not confirmed the abort"),
    ],
)
def test_a_failed_call_or_an_endless_abort_fails_any_case(replies, message):
    function = handover("Faulty")(lambda request: replies[request.phase])
    with pytest.raises(AssertionError, match=message):
        run(function, [node("n1"), node("n2"), pod("db-0", "n1")])


def test_run_takes_a_surge_through_it_too():
    cluster = [node("n1", taints=["old:NoSchedule"]), node("n2"), *deployment("db")]
    result = run(careful, cluster, moves={"surge": "Always"})
    assert ([e.method for e in result.report.evictions], result.report.in_flight) == (["Surge"], [])


def test_it_is_served_beside_other_functions_and_has_a_registration(sdk, tmp_path):
    (tmp_path / "rules.py").write_text(SOURCE)
    [entry] = yaml.safe_load(sdk("registration", "rules.py:step_down", "--args", "{port: 1}").out)
    assert (entry["handover"], "labelSelector" in entry) == ({"args": {"port": 1}}, True)
    assert sdk("test", "rules.py:step_down", "--args", "{port: 1}").status == 0
    server = running([strategy("Other")(lambda request: []), careful], ServerOptions())
    with BackgroundLoop() as loop, loop.entered(server) as url:
        check_handover(f"{url}/Careful")
