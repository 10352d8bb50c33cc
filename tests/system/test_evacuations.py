"""Background evictions behind a real admission webhook that answers as KubeVirt does."""

import pytest

from host.cluster.annotations import IN_PROGRESS
from tests.host.cycle.methods.ledgers import SAFETY, states
from tests.host.cycle.methods.pods import GATE, machine
from tests.support.kubevirt import register_kubevirt, unregister_kubevirt
from tests.support.policies import EVERY_RUNNING_POD, UNGUARDED, policy
from webhook_sdk.testing import node, pod

PODS = "/api/v1/namespaces/default/pods"
TWO_AT_A_TIME = policy(EVERY_RUNNING_POD, maxNoOfPodsToEvictTotal=2)


@pytest.fixture
def evacuations(cluster, serve):
    """Four machines on n1. Gives the names of those whose migration has been asked for."""
    started = []
    cluster.api.add(node("n1"), node("n2"), *(machine(f"vm-{i}") for i in range(1, 5)))
    register_kubevirt(cluster, serve, started.append, lambda name: name.startswith("off"))
    yield started
    unregister_kubevirt(cluster)


def confirm(api, name, value=""):
    api.patch(f"{PODS}/{name}", {"metadata": {"annotations": {IN_PROGRESS: value}}})


def test_the_service_starts_only_as_many_as_the_limit_allows(cluster, evacuations, start_service):
    api = cluster.api
    # Triggers share one set of limits, which each tick renews.
    service = start_service(TWO_AT_A_TIME, GATE, "--descheduling-interval=1s").finished(1)
    first, second = evacuations

    def cycle_until(expected):
        """The cache may lag behind the test's change."""
        service.wait_until(lambda: states(service.cycle()) == expected(), "the tracker")

    assert states(service.cycle()) == {first: "Requested", second: "Requested"}
    confirm(api, first)
    cycle_until(lambda: {first: "Evacuating", second: "Requested"})
    assert evacuations == [first, second]

    api.patch(f"{PODS}/{first}/status", {"status": {"phase": "Succeeded"}})
    cycle_until(lambda: {second: "Requested", evacuations[-1]: "Requested"})
    assert len(evacuations) == 3
    api.patch(f"{PODS}/{second}/status", {"status": {"phase": "Failed"}})
    cycle_until(lambda: dict.fromkeys(evacuations[2:], "Requested") if evacuations[3:] else None)

    assert sorted(evacuations) == ["vm-1", "vm-2", "vm-3", "vm-4"]
    assert [seen.code for seen in cluster.evictions() if seen.user == "admin"] == [429] * 4
    counts = [
        service.metric("descheduler_pods_evicted_total", result=result)
        for result in ("background", "success", "error")
    ]
    assert counts == [4, 1, 1]


def test_single_runs_remember_through_the_ledger_and_write_no_events(cluster, evacuations, cli):
    document = TWO_AT_A_TIME | {
        "safety": UNGUARDED | SAFETY,
        "evictionFailureEventNotification": True,
    }
    first = cli.evict(document, cluster.kubeconfig, GATE)
    assert (first.status, first.evicted, len(evacuations)) == (0, evacuations, 2)
    second = cli.evict(document, cluster.kubeconfig, GATE)
    assert (second.evicted, list(second.refused.values())) == ([], ["TotalLimit"] * 2)
    assert states(second.report) == dict.fromkeys(first.evicted, "Requested")
    assert len(evacuations) == 2

    events = cluster.api.items("/apis/events.k8s.io/v1/namespaces/default/events")
    about = {event["regarding"]["name"] for event in events}
    assert about & set(second.refused)
    assert not about & set(evacuations)


def test_other_answers_are_ordinary(cluster, evacuations, cli):
    cluster.api.add(machine("pinned-1"), machine("off-1"), pod("vm-unmarked", "n1"))
    outcome = cli.evict(policy(EVERY_RUNNING_POD), cluster.kubeconfig, GATE)
    assert outcome.refused == {"pinned-1": "AdmissionDenied"}
    assert [e["name"] for e in outcome.report["evictions"] if not e["inProgress"]] == ["off-1"]
    assert sorted(states(outcome.report)) == sorted(evacuations)


def test_the_limits_hold_without_the_feature_gate(cluster, evacuations, cli):
    outcome = cli.evict(TWO_AT_A_TIME, cluster.kubeconfig)
    assert (len(evacuations), list(outcome.refused.values())) == (2, ["TotalLimit"] * 2)
