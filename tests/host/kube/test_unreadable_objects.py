"""What a run does about objects that a server sends and the host cannot read."""

from tests.host.strategies.shapes import LOW, between
from tests.support.policies import EVERY_RUNNING_POD, policy
from webhook_sdk.testing import disruption_budget, node, pod

RULES = policy(EVERY_RUNNING_POD)
WEB = ["web-1", "web-2", "web-3"]
EVICT = {"descheduler.alpha.kubernetes.io/evict": "true"}


def test_the_pod_is_named_and_stays_whatever_its_annotations_say(api, cli):
    api.objects.append(pod("odd", "n1", annotations=EVICT, spec={"priority": "high"}))

    result = cli.evict(RULES, api.kubeconfig)

    assert (result.status, api.attempts) == (0, WEB)
    assert result.warnings[0].startswith("Pod default/odd cannot be read (spec.priority: ")


def test_the_pods_of_a_budget_stay(api, cli):
    budget = disruption_budget("db", selector={"app": 1}, namespace="data")
    api.objects += [budget, pod("db", "n2", namespace="data")]

    result = cli.evict(RULES, api.kubeconfig)

    assert (result.status, api.attempts) == (0, WEB)
    assert result.warnings[0].startswith("PodDisruptionBudget data/db cannot be read")


def test_the_node_is_neither_a_source_nor_a_target(api, cli):
    api.objects += [node("n3", cpu="many"), pod("db", "n3")]
    api.objects.append(pod("bound", "n2", spec={"nodeSelector": {"kubernetes.io/hostname": "n3"}}))

    result = cli.evict(policy(EVERY_RUNNING_POD, evictor={"nodeFit": True}), api.kubeconfig)

    assert (api.attempts, result.refused) == (WEB, {"bound": "NoNodeFits"})


def test_a_snapshot_names_the_object_and_plans_like_the_cluster(api, cli):
    api.objects.append(pod("odd", "n1", cpu="some"))

    taken = cli("snapshot", "--kubeconfig", api.kubeconfig)
    result = cli.plan(RULES, taken.out)

    assert "Pod default/odd cannot be read" in taken.err
    named = [text for text in result.warnings if text.startswith("Pod default/odd cannot be read")]
    assert (result.evicted, len(named)) == (WEB, 1)


def test_a_request_that_overflows_does_not_drain_its_node(cli):
    pods = [pod("greedy", "n1", cpu="1e1002"), pod("web", "n1", cpu=1)]

    assert cli.plan(policy({LOW: between(20, 50)}), [node("n1"), node("n2"), *pods]).evicted == []


def test_a_move_from_the_pods_node_cannot_be_judged(cli):
    pods = [pod("greedy", "n1", cpu="1e1002"), pod("web-1", "n1"), pod("web-2", "n1")]
    rules = policy({"RemoveDuplicates": {}}, safety={"placementCheck": True})

    result = cli.plan(rules, [node("n1"), node("n2"), node("n3"), *pods])

    assert (result.evicted, set(result.refused.values())) == ([], {"PlacementUnknown"})
