"""The command `inspect`, on snapshots."""

import pytest
import yaml

from tests.support.deployments import deployment
from tests.support.policies import policy
from webhook_sdk.testing import disruption_budget, node, pod

PRICE = "example.com/hourly"
SCRATCH = {"volumes": [{"name": "tmp", "emptyDir": {}}]}


def zoned(name, zone, **parts):
    return node(name, labels={"topology.kubernetes.io/zone": zone}, **parts)


def replicas(app, *nodes, **parts):
    return [pod(f"{app}-{n}", at, labels={"app": app}, **parts) for n, at in enumerate(nodes)]


NODES = [zoned("n1", "a"), zoned("n2", "a"), zoned("n3", "b")]
HEALTHY = [
    *NODES,
    *replicas("web", "n1", "n2", "n3", cpu=5),
    disruption_budget("web", selector={"app": "web"}, allowed=1),
]
# The pods of n3 fit on the others, and no other node can be emptied.
LOOSE = [
    *(node(name, annotations={PRICE: "0.1"}) for name in ("n1", "n2", "n3")),
    *replicas("big", "n1", "n2", cpu=5),
]


@pytest.fixture
def inspect(cli):
    def run(objects, *flags):
        return cli("inspect", *cli.inputs(policy(), objects)[2:], *flags)

    return run


def found(outcome):
    return {(finding["code"], finding["object"]) for finding in outcome.report["findings"]}


def test_a_healthy_cluster_has_nothing_to_do(inspect):
    outcome = inspect(HEALTHY)
    assert outcome.status == 0
    assert outcome.out.startswith("Nothing to do")
    assert len(outcome.out.splitlines()) == 1
    report = inspect(HEALTHY, "-o", "json").report
    assert report["nodes"] == [{"name": f"n{n}", "blockers": []} for n in (1, 2, 3)]
    assert (report["findings"], report["gain"]["nodes"]) == ([], [])
    assert report["policy"]["profiles"] == []


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        (
            [*replicas("db", "n1", "n3"), disruption_budget("db", selector={"app": "db"})],
            {
                ("BudgetAllowsNothing", "PodDisruptionBudget default/db"),
                ("BudgetForbids", "ReplicaSet default/db"),
            },
        ),
        ([disruption_budget("unused", selector={"app": "none"})], set()),
        (
            replicas("db", "n1", owner="StatefulSet"),
            {
                ("SingleReplica", "StatefulSet default/db"),
                ("WouldGoDown", "StatefulSet default/db"),
            },
        ),
        (replicas("api", "n1", "n1"), {("ReplicasShareNode", "ReplicaSet default/api")}),
        (replicas("api", "n1", "n2"), {("ReplicasShareZone", "ReplicaSet default/api")}),
        (replicas("agent", "n1", owner="DaemonSet"), set()),
        ([pod("shell", "n1", owner="")], {("NoController", "Pod default/shell")}),
        (
            [zoned("n4", "b", unschedulable=True), pod("shell", "n4", owner="")],
            {("DrainIsHeldUp", "Node n4"), ("NoController", "Pod default/shell")},
        ),
        (
            [zoned("n4", "b", cpu=1), pod("shell", "n4", owner="")],
            {("PodKeepsNode", "Pod default/shell"), ("NoController", "Pod default/shell")},
        ),
        ([zoned("n4", "b")], {("NodeIsEmpty", "Node n4")}),
        ([node("n4", labels={"node-role.kubernetes.io/control-plane": ""})], set()),
        (
            [node("n4", annotations={"karpenter.sh/do-not-disrupt": "true"})],
            {("NodeIsKept", "Node n4")},
        ),
    ],
)
def test_each_finding_names_its_object_and_a_remedy(inspect, objects, expected):
    outcome = inspect([*HEALTHY, *objects], "-o", "json")
    assert found(outcome) == expected
    details = inspect([*HEALTHY, *objects], "--details").out
    for finding in outcome.report["findings"]:
        assert all(finding[key] in details for key in ("object", "message", "advice"))


def test_the_saving_comes_from_prices_or_is_said_to_be_an_estimate(cli, inspect):
    objects = [*LOOSE, *replicas("web", "n1", "n3", cpu=1)]
    gain = inspect(objects, "--price-annotation", PRICE, "-o", "json").report["gain"]
    assert (gain["nodes"], gain["savingPerMonth"], gain["estimated"]) == (["n3"], 73, False)
    assert "estimated" in inspect(objects).out
    table = cli.file(policy(prices={"table": [{"hourly": 2}]}))
    report = inspect(objects, "--policy-config-file", table, "-o", "json").report
    assert report["gain"]["savingPerMonth"] == 1460
    assert report["policy"]["prices"] == {"table": [{"hourly": 2}]}
    unknown = inspect(objects, "--price-annotation", "other").out
    assert "1 node could be emptied." in unknown
    assert "warning: no price for 3 nodes" in unknown


def test_it_says_what_giving_up_empty_dirs_would_free(inspect):
    outcome = inspect([*LOOSE, *replicas("web", "n1", "n2", "n3", spec=SCRATCH)], "-o", "json")
    gain = outcome.report["gain"]
    assert (gain["nodes"], gain["nodesWithoutEmptyDirs"]) == ([], ["n3"])
    assert ("LocalDataKeepsNode", "ReplicaSet default/web") in found(outcome)
    assert "evictEmptyDirPods" not in str(outcome.report["policy"])


def test_it_warns_of_replicas_that_packing_would_bring_together(inspect):
    outcome = inspect([node("n1"), node("n2"), *replicas("web", "n1", "n2")], "-o", "json")
    assert ("ReplicasWouldShareNode", "ReplicaSet default/web") in found(outcome)


SCATTERED = [*NODES, *replicas("web", "n1", "n2", "n3", cpu=3), pod("big-1", cpu=7)]


@pytest.mark.parametrize(
    ("objects", "moves", "enabled"),
    [
        (HEALTHY, set(), []),
        ([*HEALTHY, *replicas("db", "n1")], {"surge", "guardDrains"}, []),
        ([*HEALTHY, *replicas("api", "n1", "n1")], {"surge", "guardDrains"}, ["RemoveDuplicates"]),
        ([*LOOSE, *replicas("web", "n1", "n3")], {"surge", "closeNodes"}, ["ConsolidateNodes"]),
        (SCATTERED, {"surge", "closeNodes"}, ["MakeRoomForPendingPods"]),
    ],
)
def test_the_starting_policy_fits_the_findings(cli, inspect, tmp_path, objects, moves, enabled):
    file = tmp_path / "start.yaml"
    report = inspect(objects, "--write-policy", file, "-o", "json").report
    written = yaml.safe_load(file.read_text())
    assert written == report["policy"]
    assert written.get("moves", {}).keys() == moves
    assert [s for p in written["profiles"] for s in p["plugins"]["balance"]["enabled"]] == enabled
    assert cli("validate", "--strict", file).status == 0
    gain = cli.plan(written, objects).report["gain"] or {"nodes": [], "pendingPods": []}
    assert all(gain[key] == report["gain"][key] for key in ("nodes", "pendingPods"))


def test_no_file_is_overwritten(cli, inspect):
    file = cli.file("mine")
    outcome = inspect(HEALTHY, "--write-policy", file)
    assert (outcome.status, file.read_text()) == (2, "mine")
    assert "File exists" in outcome.err


def test_alike_findings_share_a_line(inspect):
    bare = [pod(f"shell-{n}\x1b[2J", "n1", owner="") for n in range(200)]
    lines = inspect([*HEALTHY, *bare]).out.splitlines()
    assert len(lines) < 12
    assert any("(200): default/shell-" in line for line in lines)
    assert all(line.isprintable() for line in lines)


def test_the_summary_gives_each_finding_its_own_remedy(inspect):
    lone = [*deployment("api", shape={"cpu": 1}), *replicas("db", "n1", owner="StatefulSet")]
    out = inspect([*HEALTHY, *lone]).out
    assert "(1): default/db\n    -> add a replica, or plan for its downtime" in out
    assert "(1): default/api\n    -> add a replica, or let moves.guardDrains" in out
