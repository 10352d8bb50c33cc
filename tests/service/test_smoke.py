from tests.support.policies import policy
from tests.support.processes import wait_until
from tests.support.service import QUICK_ELECTION
from webhook_sdk.testing import node, pod


def test_a_taint_is_handled_with_no_tick_and_a_standby_passes_triggers_on(cluster, start_service):
    cluster.api.add(node("n1"), node("n2"), pod("web-1", "n1"))
    rules = policy({"RemovePodsViolatingNodeTaints": {}}, reactive={"enabled": True})
    leader = start_service(rules, *QUICK_ELECTION).finished(1)
    standby = start_service(rules, *QUICK_ELECTION).ready()

    cluster.api.patch(
        "/api/v1/nodes/n1", {"spec": {"taints": [{"key": "k", "effect": "NoSchedule"}]}}
    )
    wait_until(cluster.evicted, "the eviction")

    assert standby.cycle()["evictions"] == []
    runs = leader.request("GET", "/api/v1/runs").json["runs"]
    assert [run["causes"] for run in runs] == [["Trigger"], ["NodeEvent"], ["Timer"]]
    assert leader.metric("descheduler_pods_evicted_total", result="success", node="n1") == 1
    assert leader.terminate() == 0
    standby.finished(1)
    assert cluster.evicted() == ["web-1"]
