import pytest

from tests.support.policies import UNGUARDED, plain_policy
from webhook_sdk.testing import node, pod

ZONE, SPOT = "topology.kubernetes.io/zone", {"cloud.google.com/gke-spot": "true"}
OLD = node("old", taints=["old:NoSchedule"], labels={ZONE: "a"})
NEW = node("new", labels={ZONE: "a"})
SIBLING = pod("web-2", "new")
SCRATCH = {"volumes": [{"name": "scratch", "emptyDir": {}}]}


@pytest.fixture
def risks(cli):
    def of(*objects, **safety):
        strategies, evictor = {"RemovePodsViolatingNodeTaints": {}}, {"evictLocalStoragePods": True}
        outcome = cli.plan(
            plain_policy(strategies, evictor=evictor, safety=safety), [OLD, *objects]
        )
        assert outcome.evicted
        return {risk["code"]: risk["message"] for risk in outcome.report["risks"]}

    return of


def test_a_replica_that_moves_to_an_alike_node_is_at_no_risk(risks):
    assert risks(NEW, pod("web-1", "old"), SIBLING) == {}


def test_a_workload_goes_to_zero_when_no_other_pod_is_ready(risks):
    alone = {"GoesToZero": "its only Ready pod would stop"}

    assert risks(NEW, pod("web-1", "old")) == alone
    assert risks(NEW, pod("web-1", "old", ready=False)) == {}


def test_local_data_the_zone_and_the_capacity_type_are_named(risks):
    elsewhere = node("new", labels={ZONE: "b", **SPOT})

    assert risks(elsewhere, pod("web-1", "old", spec=SCRATCH), SIBLING) == {
        "LosesLocalData": "emptyDir scratch",
        "ChangesCapacityType": "on-demand to spot",
        "ChangesZone": "a to b",
    }


@pytest.mark.parametrize(
    ("objects", "key"),
    [
        (
            [pod("web-1", "old", annotations={"karpenter.sh/do-not-disrupt": "true"})],
            "honorOptOuts",
        ),
        ([pod("web-1", "old"), pod("web-3", "old")], "maxUnavailablePerWorkload"),
        ([pod("web-1", "old"), node("x", ready=False), node("y", ready=False)], "maxUnreadyNodes"),
    ],
)
def test_a_move_that_a_default_safeguard_would_refuse_names_it(risks, objects, key):
    found = risks(NEW, SIBLING, *objects, **UNGUARDED)

    assert (list(found), found["SafeguardOff"].partition(":")[0]) == (["SafeguardOff"], key)


def test_a_table_predicts_landings_even_with_the_placement_check_off(cli):
    rules = plain_policy({"RemovePodsViolatingNodeTaints": {}}, safety=UNGUARDED)

    out = cli("plan", *cli.inputs(rules, [OLD, NEW, pod("web-1", "old", cpu=99)])).out

    assert "placementCheck: no node was found for its replacement" in out
