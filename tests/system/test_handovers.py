"""A real HTTP webhook takes part in the moves of a strategy, of `drain` and of the guard."""

import signal

import pytest

from tests.host.cycle.methods.ledgers import saved_states, states
from tests.support.drains import (
    cordon,
    drain_ledgers,
    drain_process,
    evict,
    pods_on,
    register_guard,
    start_on,
)
from tests.support.http import Reply
from tests.support.moves import LEDGER, await_no_marks, certificate_flags
from tests.support.policies import plain_policy
from tests.support.processes import wait_until
from tests.support.workloads import running, workload

TAINTED = {"RemovePodsViolatingNodeTaints": {}}


class Hook:
    """`done` maps a phase to its answer, and None stands for HTTP 500."""

    def __init__(self, cluster, serve):
        self._cluster, self.done, self.calls = cluster, {}, []
        self.url = serve(self._answer).url

    def _answer(self, call):
        request = call.json
        phase, name = request["phase"], request["pod"]["name"]
        done = self.done.get(phase, True)
        self.calls.append((phase, name, done))
        envelope = {"apiVersion": request["apiVersion"], "kind": "HandoverResponse"}
        reply = {"uid": request["uid"], "done": done, "retryAfterSeconds": 1, "reason": "busy"}
        return Reply(500) if done is None else envelope | reply

    @property
    def finished(self):
        """The phases that it has called done, each once."""
        return list(dict.fromkeys(f"{phase} {name}" for phase, name, done in self.calls if done))

    def await_calls(self, phase):
        """The second shows that the host has had the first one's answer."""
        seen = len(self.calls)
        wait_until(lambda: [call[0] for call in self.calls[seen:]].count(phase) >= 2, phase)

    def policy(self, strategies=None, **top):
        registration = {
            "name": "StepDown",
            "url": self.url,
            "retries": 0,
            "labelSelector": {"matchLabels": {"app": "db"}},
            "handover": {},
        }
        rules = plain_policy(strategies, safety={"ledger": LEDGER}, webhooks=[registration], **top)
        return rules if strategies else {**rules, "profiles": []}


@pytest.fixture
def hook(cluster, serve):
    """Both pods of the StatefulSet `db` run on n1."""
    start_on(cluster.api, "n1", workload("StatefulSet", "db", 2))
    return Hook(cluster, serve)


def taint(api):
    api.patch("/api/v1/nodes/n1", {"spec": {"taints": [{"key": "old", "effect": "NoSchedule"}]}})


def phases(*names):
    return [f"{phase} {name}" for name in names for phase in ("Prepare", "Verify")]


def test_a_single_run_waits_until_its_move_is_verified(cluster, cli, hook):
    taint(cluster.api)
    cluster.kubelets.start_seconds = 0.3
    outcome = cli.evict(hook.policy(TAINTED), cluster.kubeconfig)
    [name] = cluster.evicted()
    assert (outcome.status, hook.finished, states(outcome.report)) == (0, phases(name), {})
    assert list(outcome.refused.values()) == ["WorkloadUnavailable"]


def test_a_service_that_is_killed_in_each_phase_carries_on(cluster, hook, start_service):
    api, rules = cluster.api, hook.policy(TAINTED)
    taint(api)
    hook.done = {"Prepare": False, "Verify": False, "Abort": False}

    def restarted(service, phase):
        hook.await_calls(phase)
        service.kill()
        service = start_service(rules).finished(1)
        hook.await_calls(phase)
        return service

    service = restarted(start_service(rules), "Prepare")
    assert cluster.evictions() == []
    hook.done["Prepare"] = True
    service = restarted(service, "Verify")
    [first] = cluster.evicted()
    [second] = pods_on(api, "n1")
    assert [entry["code"] for entry in service.cycle()["refusals"]] == ["WorkloadUnavailable"]

    hook.done |= {"Prepare": False, "Verify": True}
    wait_until(lambda: not saved_states(api), "an empty ledger")
    assert states(service.cycle()) == {second: "Preparing"}
    opt_out = {"metadata": {"annotations": {"descheduler-host.io/do-not-evict": "true"}}}
    api.patch(f"/api/v1/namespaces/default/pods/{second}", opt_out)
    restarted(service, "Abort")
    hook.done["Abort"] = True
    wait_until(lambda: not saved_states(api), "an empty ledger")
    assert (hook.finished, cluster.evicted()) == ([*phases(first), f"Abort {second}"], [first])


def test_cleanup_leaves_a_handover_to_the_next_run(cluster, cli, hook, start_service):
    taint(cluster.api)
    hook.done["Prepare"] = False
    service = start_service(hook.policy(TAINTED))
    hook.await_calls("Prepare")
    assert service.terminate() == 0
    idle = cli.file(hook.policy())
    outcome = cli("cleanup", "--kubeconfig", cluster.kubeconfig, "--policy-config-file", idle)
    assert "is in a handover with StepDown" in outcome.out + outcome.err
    cli.evict(hook.policy(), cluster.kubeconfig)
    assert ([call.split()[0] for call in hook.finished], cluster.evictions()) == (["Abort"], [])


def test_cleanup_forgets_a_move_that_was_not_verified_in_time(cluster, cli, hook):
    taint(cluster.api)
    hook.done["Verify"], rules = False, hook.policy(TAINTED)
    rules["webhooks"][0]["handover"] = {"timeout": "2s"}
    outcome = cli.evict(rules, cluster.kubeconfig)
    assert list(states(outcome.report).values()) == ["Unverified"]
    assert "not verified in time: busy" in outcome.errors["StepDown"]
    cli("cleanup", "--kubeconfig", cluster.kubeconfig, "--policy-config-file", cli.file(rules))
    assert saved_states(cluster.api) == {}


@pytest.fixture
def drain(cli, cluster, hook):
    flags = "--kubeconfig", cluster.kubeconfig, "--policy-config-file", cli.file(hook.policy())
    return lambda *more: cli("drain", "n1", *flags, "--timeout=60s", "-o", "json", *more)


def test_drain_hands_over_one_member_after_another(cluster, hook, drain):
    assert (drain("--dry-run").status, hook.calls) == (0, [])
    assert drain().status == 0
    assert hook.finished == phases(*cluster.evicted())
    assert (pods_on(cluster.api, "n1"), drain_ledgers(cluster.api)) == ([], [])


def test_drain_hands_over_a_pod_that_surges(cluster, cli, serve):
    start_on(cluster.api, "n1", workload("Deployment", "db", 1))
    hook = Hook(cluster, serve)
    flags = "--kubeconfig", cluster.kubeconfig, "--policy-config-file", cli.file(hook.policy())
    assert cli("drain", "n1", *flags, "--timeout=60s").status == 0
    assert [call[0] for call in hook.calls] == ["Prepare", "Prepare", "Verify"]
    await_no_marks(cluster.api)


def test_a_failed_handover_blocks_a_drain(cluster, hook, drain):
    hook.done["Prepare"] = None
    outcome = drain()
    codes = [blocker["code"] for blocker in outcome.report["nodes"][0]["blockers"]]
    assert (outcome.status, codes, cluster.evictions()) == (1, ["HandoverFailed"] * 2, [])
    assert {call.split()[0] for call in hook.finished} == {"Abort"}


def test_ctrl_c_of_drain_aborts_its_handover(cluster, cli, hook, tmp_path):
    hook.done["Prepare"] = False
    flags = "n1", "--policy-config-file", cli.file(hook.policy())
    with drain_process(cluster, tmp_path / "log", *flags) as process:
        hook.await_calls("Prepare")
        process.child.send_signal(signal.SIGINT)
        assert process.wait() != 0
    assert [call.split()[0] for call in hook.finished] == ["Abort"]
    assert (cluster.evictions(), drain_ledgers(cluster.api)) == ([], [])


@pytest.fixture
def guard(cluster, hook, start_service):
    def start(**moves):
        rules = hook.policy(moves={"guardDrains": True, **moves})
        service = start_service(rules, *certificate_flags(cluster)).ready()
        register_guard(cluster, service.port)
        cordon(cluster.api, "n1")

    return start


def until_evicted(api, name):
    wait_until(lambda: evict(api, name).status_code == 201, f"the eviction of {name}")


def test_the_guard_holds_each_member_for_its_handover(cluster, hook, guard):
    api = cluster.api
    hook.done = {"Prepare": False, "Verify": False}
    guard()
    assert evict(api, "db-0").status_code == 429
    hook.await_calls("Prepare")
    assert "its handover is being prepared (busy)" in evict(api, "db-0").text
    hook.done["Prepare"] = True
    until_evicted(api, "db-0")
    hook.await_calls("Verify")
    running(api, "db", 2)
    wait_until(lambda: "has 1 unavailable" in evict(api, "db-1").text, "the limit")
    hook.done["Verify"] = True
    until_evicted(api, "db-1")
    wait_until(lambda: hook.finished == phases("db-0", "db-1"), "both handovers")
    assert {seen.user for seen in cluster.evictions()} == {"setup"}


def test_the_guard_lets_an_eviction_through_if_the_handover_fails(cluster, hook, guard):
    hook.done["Prepare"] = None
    guard()
    until_evicted(cluster.api, "db-0")
    assert hook.calls[:2] == [("Prepare", "db-0", None), ("Abort", "db-0", True)]


def test_the_guard_lets_an_eviction_through_at_its_deadline(cluster, hook, guard):
    hook.done["Prepare"] = False
    guard(timeout="3s")
    assert evict(cluster.api, "db-0").status_code == 429
    until_evicted(cluster.api, "db-0")
    wait_until(lambda: hook.finished == ["Verify db-0"], "Verify")
