"""The phases of a handover. tests/system/test_handovers.py has a real webhook and cluster."""

import copy
from datetime import timedelta

import pytest

from host.cluster.annotations import DO_NOT_EVICT, IN_PROGRESS, REQUEST_EVICT_ONLY
from host.cluster.pause import Pause
from host.cycle.actions import BlockNode, UnblockNode
from host.cycle.ledger.content import decode, encode
from host.cycle.report import POD_GONE, Code, Refused
from tests.host.cycle.bench import STRATEGIES, Unchanged, refused
from tests.host.cycle.methods.handovers import (
    DB,
    HOOK,
    HandoverBench,
    KilledError,
    handing_over,
    member,
    members,
)
from tests.support.deployments import controller, deployment
from tests.support.moves import leaving, moving_policy
from webhook_sdk import VetoRequest, keep, veto
from webhook_sdk.testing import NOW, disruption_budget, node, pod

NO_ROOM = Refused(Code.DISRUPTION_BUDGET, "the budget allows nothing")
MOVED = ["Prepare db-0", "evict db-0"]


@pytest.fixture
def bench(transports):
    return HandoverBench(transports)


@pytest.fixture
def preparing(bench):
    """The webhook has said once that db-0 cannot go yet."""
    bench.only("db-0")
    bench.replies["Prepare"] = False
    assert bench.run() == ["Prepare db-0"]
    return bench


@pytest.fixture
def verifying(bench):
    """The replacement of db-0 is Ready, and the webhook has said once that it is not done."""
    bench.replies["Verify"] = False
    assert bench.run() == MOVED
    bench.start(member(0, "n2"))
    assert bench.run() == ["Verify db-0"]
    return bench


def kill():
    raise KilledError


def test_one_member_after_another_is_prepared_evicted_and_verified(bench):
    assert bench.run() == MOVED
    assert refused(bench.report) == {"db-1": "WorkloadUnavailable", "db-2": "WorkloadUnavailable"}
    assert [(e.name, e.in_progress) for e in bench.report.evictions] == [("db-0", False)]
    bench.start(member(0, "n2", ready=False))
    assert (bench.run(), bench.stages) == ([], {"db-0": "Verifying"})
    bench.start(member(0, "n2"))
    assert bench.run() == ["Verify db-0", "Prepare db-1", "evict db-1"]


def test_the_requests_describe_the_move(bench):
    hook = {"annotations": ["role"], "handover": {"args": {"port": 1}}}
    bench.rules = handing_over(hook=hook, safety={"placementCheck": True})
    original = member(0, annotations={"role": "leader", "secret": "x"})
    bench.objects = [node("n1", taints=["old:NoSchedule"]), members(1)[0], original]
    bench.run()
    bench.start(member(0, "n2"))
    bench.run()
    prepare, verify = bench.requests
    assert (prepare.handover, prepare.strategy, prepare.reason) == ("StepDown", "Move", "because")
    assert (prepare.args, prepare.dry_run) == ({"port": 1}, False)
    assert (prepare.target_node.name, prepare.replacement) == ("n2", None)
    assert prepare.pod.annotations == {"role": "leader"}
    assert verify.pod == prepare.pod
    assert (verify.replacement.node, verify.replacement.uid[:4]) == ("n2", "new-")


@pytest.mark.parametrize("item", [pod("web-1", "n1"), member(0, phase="Failed")])
def test_other_pods_and_those_that_do_not_run_need_none(bench, item):
    bench.objects = [item]
    assert bench.run() == [f"evict {item['metadata']['name']}"]


def test_a_pod_that_is_removed_for_good_is_not_verified(bench):
    bench.rules, bench.objects = handing_over(["Remove"]), members(1)
    assert (bench.run(), bench.stored()["inFlight"]) == (MOVED, {})


def test_a_move_that_its_budget_would_refuse_is_not_prepared(bench):
    bench.objects.append(disruption_budget("db", selector=DB))
    assert bench.run() == []
    assert set(refused(bench.report).values()) == {"PodDisruptionBudget"}


def test_a_move_that_the_last_check_refuses_gets_neither_prepare_nor_abort(bench):
    class Emptied(Unchanged):
        def pod(self, known):
            return None

    bench.present, bench.objects = Emptied(), members(1)
    assert (bench.run(), refused(bench.report)) == ([], {"db-0": "PodGone"})
    assert bench.stored()["inFlight"] == {}


def test_prepare_is_repeated_until_it_is_done(preparing):
    [move] = preparing.report.in_flight
    assert (move.state, move.message) == ("Preparing", "still busy")
    assert move.deadline == preparing.now() + timedelta(minutes=1)
    assert [e.in_progress for e in preparing.report.evictions] == [True]
    assert (preparing.run(), preparing.report.evictions) == (["Prepare db-0"], [])
    preparing.replies["Prepare"] = True
    assert preparing.run() == MOVED
    assert [e.in_progress for e in preparing.report.evictions] == [False]


@pytest.mark.parametrize(("asked", "seconds"), [(None, 5), (0, 1), (20, 20), (1e9, 60)])
def test_the_webhook_says_when_to_ask_again(bench, asked, seconds):
    bench.replies["Prepare"], bench.retry_after = False, asked
    bench.run()
    assert bench.run(after=seconds - 0.5) == []
    assert bench.run(after=0.5) == ["Prepare db-0"]


def test_a_move_that_is_being_prepared_holds_its_share_of_the_limits(bench):
    bench.replies["Prepare"] = False
    for _ in range(2):
        assert bench.run() == ["Prepare db-0"]
        assert set(refused(bench.report).values()) == {"WorkloadUnavailable"}


def test_the_registration_bounds_its_handovers(bench):
    safety = {"maxUnavailablePerWorkload": 3}
    bench.rules = handing_over(hook={"maxEvictionsPerCycle": 2}, safety=safety)
    bench.replies["Prepare"] = False
    for _ in range(2):
        assert bench.run() == ["Prepare db-0", "Prepare db-1"]
        assert refused(bench.report) == {"db-2": "StrategyLimit"}


def test_a_rate_limit_counts_the_move_once(bench):
    rate = {"per": "Cluster", "evictions": 1, "period": "1h"}
    bench.rules = handing_over(rateLimits=[rate], safety={"maxUnavailablePerWorkload": 3})
    bench.replies["Prepare"] = False
    assert bench.run() == ["Prepare db-0"]
    bench.replies["Prepare"] = True
    assert (bench.run(), len(bench.stored()["evictions"])) == (MOVED, 1)


def test_a_webhook_that_fails_evicts_nothing_and_starts_a_cooldown(bench):
    bench.replies["Prepare"] = "it answered 500"
    assert bench.run() == ["Prepare db-0", "Abort db-0"]
    assert refused(bench.report) == {
        "db-0": "HandoverFailed",
        "db-1": "Cooldown",
        "db-2": "Cooldown",
    }
    assert bench.history() == [("Failed", "StepDown failed: it answered 500")]
    assert bench.run() == []


def test_a_webhook_that_is_not_done_in_time_evicts_nothing(preparing):
    preparing.replies["Prepare"] = True
    assert preparing.run(after=61) == ["Abort db-0"]
    failure = preparing.report.refusals[0]
    assert failure.code == "HandoverFailed"
    assert failure.message == "the timeout of StepDown has passed: still busy"


def test_an_answer_that_comes_after_the_deadline_evicts_nothing(preparing):
    def slowly():
        preparing.seconds += 60
        return True

    preparing.replies["Prepare"] = slowly
    assert preparing.run() == ["Prepare db-0", "Abort db-0"]


def pause(bench):
    bench.ledger.pause = Pause(reason="incident")


def opt_out(bench):
    bench.named("db-0")["metadata"]["annotations"][DO_NOT_EVICT] = "true"


def disable(bench):
    bench.rules["profiles"] = handing_over([])["profiles"]


@pytest.mark.parametrize(
    ("change", "code"), [(pause, "Paused"), (opt_out, "NowProtected"), (disable, "Stopped")]
)
def test_a_move_that_is_called_off_is_aborted_at_once(preparing, change, code):
    change(preparing)
    assert preparing.run(after=0) == ["Abort db-0"]
    assert (preparing.codes("db-0")[0], preparing.stages) == (code, {})


def test_a_pause_during_the_last_prepare_keeps_the_pod(preparing):
    preparing.replies["Prepare"] = lambda: pause(preparing) or True
    assert preparing.run() == ["Prepare db-0", "Abort db-0"]


def test_a_later_veto_aborts_it(preparing, registered):
    @veto("Freeze")
    def freeze(request: VetoRequest):
        return [keep(eviction.pod, "frozen") for eviction in request.evictions]

    preparing.rules = handing_over(webhooks=[registered(freeze)], vetoes=["Freeze"])
    assert (preparing.run(), preparing.codes("db-0")[0]) == (["Abort db-0"], "Vetoed")


def test_it_waits_while_the_workload_cannot_do_without_the_pod(preparing):
    preparing.replies["Prepare"] = True
    preparing.start(member(1, ready=False))
    assert (preparing.run(), preparing.stages) == ([], {"db-0": "Preparing"})
    preparing.start(member(1))
    assert preparing.run() == MOVED


def test_it_is_aborted_if_the_pod_has_become_the_only_replica(bench):
    bench.rules = handing_over(moves={"surge": "SingleReplica"})
    bench.objects, bench.replies["Prepare"] = deployment("db", 2), False
    assert bench.run() == ["Prepare db-abc-0"]
    bench.objects, bench.replies["Prepare"] = deployment("db", 1), True
    bench.only()
    assert bench.run() == ["Abort db-abc-0"]


def test_prepare_is_sent_again_before_each_try_of_the_eviction(bench):
    bench.only("db-0")
    bench.answer = lambda eviction: NO_ROOM
    assert (bench.run(), bench.stages) == (MOVED, {"db-0": "Preparing"})
    assert [e.in_progress for e in bench.report.evictions] == [True]
    assert bench.run(after=30) == MOVED
    assert bench.run(after=31) == ["Abort db-0"]


def test_an_eviction_that_is_denied_for_good_is_aborted(bench):
    bench.only("db-0")
    bench.answer = lambda eviction: Refused(Code.ADMISSION_DENIED, "no")
    assert bench.run() == [*MOVED, "Abort db-0"]
    assert refused(bench.report) == {"db-0": "AdmissionDenied"}


@pytest.mark.parametrize("answer", [Refused(Code.OUTCOME_UNKNOWN, "no answer"), POD_GONE])
def test_a_pod_that_has_gone_all_the_same_is_verified(bench, answer):
    bench.only("db-0")
    bench.answer = lambda eviction: answer
    assert bench.run() == MOVED
    bench.start(member(0, "n2"))
    assert bench.run() == ["Verify db-0"]


def test_a_pod_that_an_unanswered_eviction_has_left_is_aborted(bench):
    bench.answer = lambda eviction: Refused(Code.OUTCOME_UNKNOWN, "no answer")
    assert bench.run() == MOVED
    bench.only()
    assert bench.run() == ["Abort db-0"]


def test_a_pod_that_someone_else_removes_is_verified_and_on_record_as_unprepared(bench):
    bench.objects, bench.replies["Prepare"] = deployment("db", 2), False
    bench.only("db-abc-0")
    bench.run()
    bench.named("db-abc-0")["metadata"]["deletionTimestamp"] = NOW.isoformat()
    bench.start(pod("db-abc-9", "n2", labels=DB))
    assert bench.run() == ["Verify db-abc-0"]
    assert bench.history()[-1] == ("Failed", "the pod went before its handover was done")


def test_a_pod_that_starts_during_prepare_is_not_the_replacement(bench):
    bench.objects, bench.replies["Prepare"] = deployment("db", 2), False
    bench.run()
    bench.start(pod("db-abc-8", "n2", labels=DB))
    bench.remove("db-abc-1")
    bench.replies["Prepare"] = True
    assert bench.run(after=5) == ["Prepare db-abc-0", "evict db-abc-0"]
    assert bench.run() == []
    bench.start(pod("db-abc-9", "n2", labels=DB))
    assert bench.run() == ["Verify db-abc-0"]
    assert bench.requests[-1].replacement.name == "db-abc-9"


def test_until_it_is_verified_the_replacement_is_unavailable_and_stays(verifying):
    del verifying.named("db-0")["metadata"]["labels"]["stay"]
    verifying.rules["history"] = {"enabled": True}
    assert verifying.run() == ["Verify db-0"]
    assert refused(verifying.report) == dict.fromkeys(["db-1", "db-2"], "WorkloadUnavailable")


def test_a_budget_counts_it_as_unavailable_too(verifying):
    verifying.rules = handing_over(safety={"maxUnavailablePerWorkload": "100%"})
    verifying.objects.append(disruption_budget("db", selector=DB, allowed=1))
    assert verifying.run() == ["Verify db-0"]
    assert set(refused(verifying.report).values()) == {"PodDisruptionBudget"}


def test_an_open_move_counts_it_as_unavailable_too(bench):
    bench.rules, bench.objects = handing_over(safety={"maxUnavailablePerWorkload": 2}), members(5)
    bench.only("db-0", "db-1")
    bench.replies = {"Prepare": iter([False, True]).__next__, "Verify": False}
    assert bench.run() == ["Prepare db-0", "Prepare db-1", "evict db-1"]
    bench.start(member(1, "n2"))
    bench.start(member(2, ready=False))
    assert bench.run() == ["Verify db-1"]


@pytest.mark.parametrize("reply", [False, "it answered 500"])
def test_a_late_verify_is_reported_once_and_still_repeated(verifying, reply):
    verifying.replies["Verify"] = reply
    assert (verifying.run(after=61), verifying.stages) == (["Verify db-0"], {"db-0": "Unverified"})
    [error] = verifying.report.errors
    assert "default/db-0 was not verified in time: still busy" in error.message
    assert (verifying.run(after=86400), verifying.report.errors) == (["Verify db-0"], [])
    verifying.replies["Verify"] = True
    assert verifying.run() == ["Verify db-0", "Prepare db-1", "evict db-1"]


def test_a_replacement_that_comes_late_is_verified_too(bench):
    bench.run()
    assert (bench.run(after=3600), bench.stages) == ([], {"db-0": "Unverified"})
    bench.start(member(0, "n2"))
    bench.replies["Verify"] = False
    assert (bench.run(), bench.stages) == (["Verify db-0"], {"db-0": "Verifying"})


def test_nothing_is_verified_for_a_workload_that_was_scaled_down(bench):
    bench.run()
    bench.objects[0] = controller("StatefulSet", "db", {"replicas": 2})
    bench.only()
    assert (bench.run(after=3600), bench.stages) == ([], {})


def test_members_that_land_on_each_others_targets_are_verified(bench):
    bench.rules = handing_over(safety={"maxUnavailablePerWorkload": 2, "placementCheck": True})
    nodes = [node("n1", taints=["old:NoSchedule"]), node("n3")]
    bench.objects = [*nodes, members(2)[0], member(0, cpu=5), member(1, cpu=5)]
    bench.run()
    first, second = (entry.predicted_node for entry in bench.report.evictions)
    bench.start(member(0, second))
    bench.start(member(1, first))
    assert bench.run() == ["Verify db-0", "Verify db-1"]


def test_the_history_has_no_success_until_the_replacement_is_verified(verifying):
    assert verifying.history()[-1] == ("InProgress", "StepDown has yet to verify it")
    verifying.replies["Verify"] = True
    verifying.only()
    verifying.run()
    assert verifying.history()[-1] == ("Succeeded", None)


def test_a_pause_does_not_hold_verify_back(verifying):
    pause(verifying)
    assert verifying.run() == ["Verify db-0"]


def test_abort_is_repeated_until_its_timeout_and_no_new_move_begins_meanwhile(bench):
    bench.rules = handing_over(["Move", "Restart"], safety={"cooldown": {"enabled": False}})
    bench.objects, bench.replies = members(1), {"Prepare": "it is down", "Abort": False}
    assert bench.run() == ["Prepare db-0", "Abort db-0"]
    assert (bench.run(), bench.stages) == (["Abort db-0"], {"db-0": "Aborting"})
    bench.only()
    assert (bench.run(after=60), bench.stages) == (["Abort db-0"], {})
    assert "not confirmed the abort for default/db-0" in bench.report.errors[0].message


def test_no_command_waits_long_for_a_webhook_that_is_down(bench):
    bench.replies = {"Prepare": "it is down", "Abort": "it is down"}
    stalled = []
    for _ in range(3):
        bench.run()
        stalled += [move.is_stalled for move in decode(bench.ledger.load()).open_moves.values()]
    assert stalled == [False, False, True]


def test_a_prepare_that_a_crash_may_have_cut_short_is_aborted(bench):
    bench.replies["Prepare"] = kill
    with pytest.raises(KilledError):
        bench.run()
    bench.objects.append(node("n1", taints=["new:NoSchedule"]))
    bench.rules = handing_over(evictor={"minPodAge": "100h"})
    assert bench.run() == ["Abort db-0"]


@pytest.mark.parametrize(
    ("strategy", "calls"), [("Move", ["Abort db-0"]), ("Remove", MOVED)], ids=["Move", "Remove"]
)
def test_after_a_crash_no_eviction_relies_on_the_earlier_prepare(bench, strategy, calls):
    bench.rules, bench.answer = handing_over([strategy]), lambda eviction: kill()
    with pytest.raises(KilledError):
        bench.run()
    bench.answer = lambda eviction: None
    bench.only()
    assert bench.run() == calls


@pytest.mark.parametrize("strategy", ["Move", "Remove"])
def test_after_a_crash_a_pod_that_was_evicted_is_not_aborted(bench, strategy):
    bench.rules, bench.answer = handing_over([strategy]), lambda eviction: kill()
    with pytest.raises(KilledError):
        bench.run()
    bench.start(member(0, "n2"))
    bench.only()
    assert (bench.run(), bench.stages) == (["Verify db-0"] * (strategy == "Move"), {})


def test_the_ledger_keeps_a_handover_as_it_is(verifying):
    text = verifying.ledger.load()
    [record] = decode(text).open_moves.values()
    assert record.handover.pod == verifying.requests[0].pod
    assert encode(decode(text), 0) == text


@pytest.mark.parametrize("phase", ["preparing", "verifying"])
def test_a_move_ends_with_an_error_if_its_webhook_has_left_the_policy(request, phase):
    bench = request.getfixturevalue(phase)
    bench.rules["webhooks"] = []
    bench.only()
    assert (bench.run(), bench.stages) == ([], {})
    assert "no longer has the handover webhook StepDown" in bench.report.errors[0].message


@pytest.fixture
def surged(bench):
    """The replacement of db-abc-0 has become Ready beside it."""
    bench.rules = handing_over(moves={"surge": "Always"})
    bench.objects = [node("n1", taints=["old:NoSchedule"]), *deployment("db")]
    bench.replies["Prepare"] = False
    assert bench.run() == ["Prepare db-abc-0"]
    bench.replies["Prepare"] = True
    assert (bench.run(), bench.report.evictions) == (["Prepare db-abc-0", "detach db-abc-0"], [])
    assert (bench.run(after=120), bench.stages) == ([], {"db-abc-0": "Waiting"})
    bench.start(pod("db-abc-9", "n2", labels=DB | {"pod-template-hash": "abc"}))
    return bench


def test_a_surge_is_prepared_before_it_begins_and_again_before_its_eviction(surged):
    surged.replies["Prepare"] = False
    assert (surged.run(), surged.stages) == (["Prepare db-abc-0"], {"db-abc-0": "Preparing"})
    surged.replies["Prepare"] = True
    assert surged.run() == ["Prepare db-abc-0", "evict db-abc-0", "Verify db-abc-0"]
    assert (surged.requests[-1].replacement.name, surged.stages) == ("db-abc-9", {})


def test_a_surge_whose_eviction_is_refused_is_prepared_again(surged):
    surged.answer = lambda eviction: NO_ROOM
    for _ in range(2):
        assert surged.run() == ["Prepare db-abc-0", "evict db-abc-0"]


def test_a_surge_allows_for_a_lagging_cache_however_long_prepare_took(bench):
    bench.rules = handing_over(moves={"surge": "Always"}, hook={"handover": {"timeout": "1h"}})
    bench.objects, bench.replies["Prepare"] = deployment("db"), False
    bench.objects.append(node("n1", taints=["old:NoSchedule"]))
    bench.run()
    lagging, bench.replies["Prepare"] = copy.deepcopy(bench.objects), True
    assert bench.run(after=3000) == ["Prepare db-abc-0", "detach db-abc-0"]
    bench.objects = lagging
    assert (bench.run(after=1), bench.stages) == ([], {"db-abc-0": "Waiting"})


def fail(bench):
    bench.replies["Prepare"] = "it is down"


def dawdle(bench):
    bench.seconds += 60


@pytest.mark.parametrize(
    ("change", "code"), [(pause, "Paused"), (fail, "HandoverFailed"), (dawdle, "HandoverFailed")]
)
def test_a_surge_is_undone_before_it_is_aborted(surged, change, code):
    surged.replies["Prepare"] = False
    surged.run()
    change(surged)
    assert surged.run()[-2:] == ["reattach db-abc-0", "Abort db-abc-0"]
    assert (surged.codes("db-abc-0")[0], surged.sent, surged.stages) == (code, [], {})


@pytest.fixture
def evacuating(bench):
    def machine(name, **shape):
        return pod(name, **{"labels": DB, "owner": "VirtualMachineInstance/vm", **shape})

    bench.objects = [machine("vm-1", node="n1", annotations={REQUEST_EVICT_ONLY: ""})]
    bench.answer = lambda _: Refused(Code.ADMISSION_DENIED, "Eviction triggered evacuation")
    assert bench.run() == ["Prepare vm-1", "evict vm-1"]
    bench.named("vm-1")["metadata"]["annotations"][IN_PROGRESS] = ""
    bench.start(machine("vm-2", node="n2"))
    assert (bench.run(after=3600), bench.stages) == ([], {"vm-1": "Evacuating"})
    bench.only()
    return bench


def test_an_evacuation_is_verified_once_its_pod_has_finished(evacuating):
    evacuating.named("vm-1")["status"]["phase"] = "Succeeded"
    assert (evacuating.run(), evacuating.stages) == (["Verify vm-1"], {})


def test_an_evacuation_that_is_called_off_is_aborted(evacuating):
    del evacuating.named("vm-1")["metadata"]["annotations"][IN_PROGRESS]
    assert (evacuating.run(), evacuating.stages) == (["Abort vm-1"], {})


@pytest.fixture
def grouped(bench, serve):
    """A webhook closes n1, and empties it gradually."""
    safety = {"maxUnavailablePerWorkload": 1}
    bench.rules = moving_policy(
        serve(leaving("n1", close=True)).url, {"closeNodes": True}, safety=safety
    )
    bench.rules["webhooks"].append(HOOK)
    bench.objects, bench.replies["Prepare"] = members(2), False
    return bench


def with_taints(bench):
    """Gives n1 the taints that the cycles have asked for."""
    [group] = decode(bench.ledger.load()).groups.values()
    taint = f"{group.taint.key}={group.taint.value}:PreferNoSchedule"
    bench.objects.append(node("n1", taints=[taint]))


def test_the_next_member_of_a_group_waits_until_the_last_is_verified(grouped):
    assert grouped.run() == ["Prepare db-0"]
    with_taints(grouped)
    grouped.replies = {"Verify": False}
    assert grouped.run() == MOVED
    grouped.start(member(0, "n2"))
    assert grouped.run() == ["Verify db-0"]
    assert grouped.stages == {"db-0": "Verifying", "db-1": "Queued"}
    grouped.replies = {}
    assert grouped.run() == ["Verify db-0", "Prepare db-1", "evict db-1"]


def test_a_failed_handover_fails_its_group(grouped):
    grouped.run()
    with_taints(grouped)
    fail(grouped)
    assert grouped.run() == ["Prepare db-0", "Abort db-0"]
    assert "db-0 stays: StepDown failed" in grouped.report.groups[0].message


def test_a_closed_node_stays_blocked_for_a_pod_that_is_being_prepared(grouped):
    grouped.objects.append(node("n2", taints=["avoid:PreferNoSchedule", "shun:PreferNoSchedule"]))
    grouped.run()
    kinds = {type(action) for action in grouped.actions}
    assert kinds & {BlockNode, UnblockNode} == {BlockNode}


def dry_policy(serve):
    hook = serve(lambda call: pytest.fail("a dry run has called the webhook"))
    return handing_over(hook={"url": hook.url})


def test_a_plan_calls_no_webhook_and_shows_a_plain_eviction(plan, serve):
    outcome = plan(dry_policy(serve), members())
    assert (outcome.evicted, outcome.report["inFlight"], outcome.errors) == (["db-0"], [], {})


def test_a_strategy_with_dry_run_calls_no_webhook(bench, serve):
    bench.rules = moving_policy(
        serve(leaving("n1")).url, dryRun=True, safety={"placementCheck": False}
    )
    bench.rules["webhooks"].append(HOOK)
    assert (bench.run(), set(refused(bench.report).values())) == ([], {"DryRun"})


def test_a_simulation_takes_each_phase_for_done(cli, serve):
    rules = moving_policy(serve(leaving("n1")).url, safety={"maxUnavailablePerWorkload": 1})
    rules["webhooks"] += dry_policy(serve)["webhooks"]
    inputs = cli.inputs(rules, [node("n1", taints=["old:NoSchedule"]), node("n2"), *members()])
    report = cli("simulate", *inputs, "--cycles=5", "-o", "json").report
    moved = [[entry["name"] for entry in cycle["evictions"]] for cycle in report["cycles"]]
    assert (moved, report["verdict"]) == ([["db-0"], ["db-1"], ["db-2"], [], []], "Settles")


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (handing_over(hook={"labelSelector": {}}), "must say which pods it handles"),
        (handing_over(hook={"migration": {}}), "set migration or handover, not both"),
        (handing_over(hook={"dryRun": True}), "means nothing for a handover webhook"),
        (handing_over(hook={"failurePolicy": "Ignore"}), "means nothing for a handover webhook"),
        (handing_over(hook={"handover": {"timeout": "soon"}}), "handover.timeout"),
        (handing_over(hook={"handover": {"timeout": "0s"}}), "handover.timeout"),
        (handing_over(safety={"ledger": "", "cooldown": {}}), "a handover webhook needs a ledger"),
        (handing_over(["StepDown"]), "StepDown is a handover webhook"),
    ],
)
def test_a_mistake_in_the_policy_is_named(cli, rules, message):
    outcome = cli.plan(rules, [], strategies=STRATEGIES)
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err
