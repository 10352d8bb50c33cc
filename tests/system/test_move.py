"""The command `move`, with a service that serves it."""

import pytest

from host.runs import requesting
from host.strategies.requested import MOVE_TO
from tests.support.drains import fewest_ready, pods_on, start_on
from tests.support.moves import LEDGER, await_no_marks, certificate_flags, marks, register_steering
from tests.support.policies import plain_policy
from tests.support.processes import wait_until
from tests.support.timeline import is_live
from tests.support.workloads import workload

SERVING = plain_policy(
    {"MoveRequestedPods": {}},
    safety={"ledger": LEDGER},
    moves={"surge": "SingleReplica", "steer": True},
)


@pytest.fixture
def serving(cluster, start_service):
    def start():
        service = start_service(SERVING, *certificate_flags(cluster)).ready()
        register_steering(cluster, service.port)
        wait_until(lambda: not service.cycle()["warnings"], "steering")

    return start


@pytest.fixture
def move(cli, cluster):
    flags = "--kubeconfig", cluster.kubeconfig, "--timeout=60s"
    return lambda name, to: cli("move", f"default/{name}", "--to", to, *flags)


def annotate(api, name, annotations):
    api.patch(f"/api/v1/namespaces/default/pods/{name}", {"metadata": {"annotations": annotations}})


def is_annotated(api, name):
    return MOVE_TO in api.pods()[name]["metadata"].get("annotations", {})


def test_a_pod_moves_to_the_named_node_and_may_move_again_at_once(cluster, serving, move):
    api = cluster.api
    start_on(api, "n1", workload("Deployment", "solo", 1))
    serving()
    with fewest_ready(api) as fewest:
        for target in ("n3", "n2"):
            outcome = move(*api.pods(), target)
            assert outcome.status == 0, outcome.out
            [name] = pods_on(api, target)
            assert outcome.out.endswith(f"Its replacement {name} is Ready on {target}.\n")
    assert fewest == {"solo": 1}


def test_a_refusal_is_printed_and_the_request_is_taken_back(cluster, serving, move):
    api = cluster.api
    kept = workload("Deployment", "kept", 1, annotations={"descheduler-host.io/do-not-evict": "1"})
    start_on(api, "n1", kept, workload("StatefulSet", "db", 1))
    serving()
    for name, cause in zip(sorted(api.pods()), ("CannotSurge", "do-not-evict"), strict=True):
        outcome = move(name, "n2")
        assert (outcome.status, is_annotated(api, name)) == (1, False)
        assert cause in outcome.out
    assert not cluster.evictions()


def test_it_says_so_if_no_host_answers(cluster, move, monkeypatch):
    monkeypatch.setattr(requesting, "ANSWER_SECONDS", 0.5)
    start_on(cluster.api, "n1", workload("Deployment", "solo", 1))
    [name] = cluster.api.pods()
    outcome = move(name, "n2")
    assert (outcome.status, is_annotated(cluster.api, name)) == (1, False)
    assert "No host is serving move requests" in outcome.out
    assert "there is no node n22; did you mean n2?" in move(name, "n22").err
    assert "there is no pod default/nobody" in move("nobody", "n2").err
    assert move(name, "n1").status == 0


@pytest.mark.parametrize("change", [{MOVE_TO: None}, {"descheduler-host.io/do-not-evict": "1"}])
def test_removing_the_annotation_or_opting_out_cancels_the_move(cluster, serving, change):
    api = cluster.api
    start_on(api, "n1", workload("Deployment", "solo", 1))
    [name] = api.pods()
    serving()
    cluster.kubelets.handles = lambda pod: not is_live(pod)
    annotate(api, name, {MOVE_TO: "n2"})
    wait_until(lambda: marks(api) and pods_on(api, "n2"), "the surge")
    annotate(api, name, change)
    await_no_marks(api)
    wait_until(lambda: list(api.pods()) == [name], "the replacement to go")
    assert not cluster.evicted()
