"""The command `inspect`, on the real control plane."""

from tests.support.drains import budget, start_on
from tests.support.workloads import workload
from webhook_sdk.testing import pod

SCRATCH = {"volumes": [{"name": "scratch", "emptyDir": {}}]}
GROUPS = ["", "apps", "batch", "policy", "storage.k8s.io", "networking.k8s.io"]


def test_it_only_reads_and_names_the_blockers_of_a_dry_drain(cli, cluster):
    start_on(
        cluster.api,
        "n1",
        workload("Deployment", "solo", 1),
        workload("Deployment", "held", 2),
        workload("Deployment", "cache", 2, spec=SCRATCH),
        workload("StatefulSet", "db", 1),
        budget("solo", minAvailable=1),
        budget("held", maxUnavailable=0),
    )
    cluster.api.add(pod("shell", "n2", owner=""))
    reader = cluster.kubeconfig_with({"apiGroups": GROUPS, "resources": ["*"], "verbs": ["list"]})
    before = len(list(cluster.audit()))

    outcome = cli("inspect", "--kubeconfig", reader, "-o", "json")

    assert (outcome.status, outcome.warnings) == (0, [])
    assert {entry["verb"] for entry in list(cluster.audit())[before:]} <= {"list", "get"}
    blockers = {node["name"]: node["blockers"] for node in outcome.report["nodes"]}
    codes = {b["name"].split("-")[0]: b["code"] for own in blockers.values() for b in own}
    assert codes == {
        "held": "BudgetForbids",
        "cache": "LocalData",
        "db": "WouldGoDown",
        "shell": "NoController",
    }
    for name in ("n1", "n2", "n3"):
        dry = cli("drain", name, "--dry-run", "--kubeconfig", cluster.kubeconfig, "-o", "json")
        assert dry.report["nodes"][0]["blockers"] == blockers[name]
    findings = {(finding["code"], finding["object"]) for finding in outcome.report["findings"]}
    assert ("BudgetAllowsNothing", "PodDisruptionBudget default/solo") in findings
