import pytest

from tests.support.http import Reply
from tests.support.policies import EVERY_RUNNING_POD, policy, profile, webhook_policy
from tests.support.workloads import place_replicas, running
from webhook_sdk.testing import disruption_budget, node, pod

NODES = [node("n1"), node("n2")]


@pytest.fixture
def findings(cli):
    def explain(rules, objects, name="default/web-1"):
        [explained] = cli("explain", name, *cli.inputs(rules, objects), "-o", "json").report["pods"]
        return [(f["code"] or f["verdict"], f["message"]) for f in explained["findings"]]

    return explain


@pytest.mark.parametrize(
    ("rules", "objects", "verdict", "words"),
    [
        (policy(EVERY_RUNNING_POD), [pod("web-1", "n1")], "Evicted", "in state Running"),
        (policy(EVERY_RUNNING_POD), [pod("web-1", "n1", owner="")], "Protected", "no owner"),
        (
            policy(EVERY_RUNNING_POD),
            [pod("web-1", "", phase="Pending")],
            "NotOffered",
            "no node yet",
        ),
        (
            policy(EVERY_RUNNING_POD),
            [node("n3", ready=False), pod("web-1", "n3")],
            "NotOffered",
            "n3 is not ready",
        ),
        (
            policy(EVERY_RUNNING_POD, nodeSelector="a=b"),
            [pod("web-1", "n1")],
            "NotOffered",
            "does not match nodeSelector",
        ),
        (policy(EVERY_RUNNING_POD, minNodes=3), [pod("web-1", "n1")], "NotOffered", "minNodes (3)"),
        (policy({"RemoveFailedPods": {}}), [pod("web-1", "n1")], "NotChosen", "did not choose it"),
        (
            policy({"RemoveFailedPods": {"namespaces": {"include": ["other"]}}}),
            [pod("web-1", "n1")],
            "NotChosen",
            "outside the strategy's namespaces",
        ),
        (
            policy(EVERY_RUNNING_POD, maxNoOfPodsToEvictPerNode=1),
            [pod("web-0", "n1"), pod("web-1", "n1")],
            "NodeLimit",
            "(1)",
        ),
        (
            policy(EVERY_RUNNING_POD),
            [
                pod("web-1", "n1", labels={"a": "b"}),
                disruption_budget("guard", selector={"a": "b"}),
            ],
            "PodDisruptionBudget",
            "default/guard",
        ),
    ],
)
def test_it_names_the_cause(findings, rules, objects, verdict, words):
    [(found, message)] = findings(rules, NODES + objects)
    assert found == verdict
    assert words in message


def test_it_counts_the_reasons_that_no_node_fits(findings):
    others = [
        node("small", cpu=1),
        node("tiny", cpu=1),
        node("off", unschedulable=True),
        node("marked", taints=["a:NoSchedule"]),
    ]
    rules = policy(EVERY_RUNNING_POD, evictor={"nodeFit": True})
    [(code, message)] = findings(rules, [node("n1"), *others, pod("web-1", "n1", cpu=2)])
    assert code == "NoNodeFits"
    assert message.endswith("1 cordoned, 1 with a taint that it does not tolerate, 2 short of cpu")


def test_each_strategy_is_explained_in_its_turn(findings):
    profiles = [
        profile(EVERY_RUNNING_POD, name="careful", evictor={"minReplicas": 2}),
        profile(EVERY_RUNNING_POD, name="bold"),
        profile(EVERY_RUNNING_POD, name="late"),
    ]
    found = findings(policy(profiles=profiles), [*NODES, pod("web-1", "n1")])
    assert [verdict for verdict, _ in found] == ["Protected", "Evicted", "AlreadyGone"]


def test_a_failed_or_narrowed_webhook_is_told_apart(findings, serve):
    url, objects = serve(lambda call: Reply(500)).url, [*NODES, pod("web-1", "n1")]
    assert findings(webhook_policy(url), objects) == [("Failed", "it answered HTTP 500")]
    [(verdict, _)] = findings(webhook_policy(url, namespaces={"exclude": ["default"]}), objects)
    assert verdict == "NotOffered"


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("default/web1", "did you mean default/web"),
        ("web-1", "no node web-1; did you mean default/web-1?"),
        ("node/n11", "did you mean n1?"),
        ("other/web", "did you mean default/web?"),
        ("default/statefulset/web", "nor such a workload"),
        ("default//web", "expected a pod, a workload or a node"),
    ],
)
def test_a_wrong_name_gets_advice(cli, name, advice):
    result = cli("explain", name, *cli.inputs(policy(), [*NODES, pod("web-1", "n1")]))
    assert result.status == 2
    assert advice in result.err


def test_on_a_real_cluster_it_names_the_node_that_the_scheduler_then_takes(cluster, cli):
    cluster.api.add(
        node("n1", taints=["old:NoSchedule"]), node("roomy", cpu=32), node("tight", cpu=2)
    )
    place_replicas(cluster.api, "web", ["n1"], cpu=1)
    rules = policy({"RemovePodsViolatingNodeTaints": {}})

    said = cli(
        "explain",
        "default/web-0",
        "--kubeconfig",
        cluster.kubeconfig,
        "--policy-config-file",
        cli.file(rules),
    )

    assert "default/web-0 on n1 would be evicted." in said.out
    assert "its replacement would land on roomy" in said.out
    assert cluster.evictions() == []
    cli.evict(rules, cluster.kubeconfig)
    assert [p["spec"]["nodeName"] for p in running(cluster.api, "web", 1)] == ["roomy"]


WEB = [pod("web-1", "n1"), pod("web-2", "n2", annotations={"karpenter.sh/do-not-disrupt": "true"})]


@pytest.mark.parametrize("name", ["default/web", "default/rs/web", "default/ReplicaSets/web"])
def test_a_workload_stands_for_its_pods(cli, name):
    inputs = cli.inputs(policy(EVERY_RUNNING_POD, safety={"honorOptOuts": True}), [*NODES, *WEB])
    report = cli("explain", name, *inputs, "-o", "json").report
    assert {p["name"]: p["evicted"] for p in report["pods"]} == {"web-1": True, "web-2": False}
    text = cli("explain", name, *inputs).out
    assert "ReplicaSet default/web: 1 of its 2 pods would go." in text
    assert "do-not-disrupt" in text


@pytest.mark.parametrize("name", ["n1", "node/n1"])
def test_a_node_is_explained_by_the_pods_that_keep_it_in_use(cli, name):
    rules = policy(
        {"ConsolidateNodes": {}},
        safety={"ledger": "a/b", "placementCheck": True},
        moves={"closeNodes": True},
    )
    held = pod("db-1", "n1", labels={"app": "db"}), disruption_budget("db", selector={"app": "db"})
    inputs = cli.inputs(
        rules, [*NODES, *held, pod("web-1", "n2"), pod("a-1", "n1", owner="DaemonSet")]
    )
    text = cli("explain", name, "n2", *inputs).out
    assert "Node n1: 1 pod would keep it in use." in text
    assert "could not go anyway, since PodDisruptionBudget default/db" in text
    assert "Node n2: it would be emptied." in text
