"""What a pod's replacement needs, beyond what the pod's own spec says."""

import pytest

from host.harness.objects import snapshot_of
from tests.host.placement import shapes as s
from tests.support.deployments import controller
from webhook_sdk import Gang
from webhook_sdk.testing import node, pod

OLD = node("n1", taints=["old:NoSchedule"])
GPU = "example.com/gpu"


@pytest.fixture
def fate(cli):
    """Where web-1 is predicted to land, or why it stays."""

    def planned(*objects):
        rules = s.checked({"RemovePodsViolatingNodeTaints": {}})
        result = cli.plan(rules, [OLD, *objects])
        return result.refused.get("web-1") or result.report["evictions"][0]["predictedNode"]

    return planned


def with_metadata(item, **keys):
    item["metadata"] |= keys
    return item


def template(cpu):
    container = {"name": "app", "resources": {"requests": {"cpu": str(cpu)}}}
    return controller("ReplicaSet", "web", {"template": {"spec": {"containers": [container]}}})


@pytest.mark.parametrize(
    ("now", "in_template", "metadata", "expected"),
    [
        (1, 6, {"generation": 2}, "WouldStayPending"),
        (6, 1, {"generation": 2}, "n2"),
        (1, 6, {"generation": 1}, "n2"),
        (1, 6, {"generation": 2, "annotations": {"vpaObservedContainers": "app"}}, "n2"),
    ],
    ids=["shrunk", "grown", "sized at admission", "sized by the VPA"],
)
def test_the_replacement_of_a_resized_pod_asks_for_what_its_template_says(
    fate, now, in_template, metadata, expected
):
    resized = with_metadata(pod("web-1", "n1", cpu=now), **metadata)
    assert fate(node("n2", cpu=4), resized, template(in_template)) == expected


@pytest.mark.parametrize(("still_held", "expected"), [(1, "n2"), (7, "WouldStayPending")])
def test_a_pod_level_shrink_frees_no_room_until_it_is_done(fate, still_held, expected):
    spec, held = {"resources": {"requests": {"cpu": "1"}}}, {"cpu": str(still_held)}
    status = {"resources": {"requests": held}, "allocatedResources": held}
    shrinking = pod("big", "n2", owner="", spec=spec, status=status)
    assert fate(node("n2"), shrinking, pod("web-1", "n1", cpu=2)) == expected


def test_a_resource_that_dra_serves_is_not_taken_for_a_lacking_one(fate):
    user = pod("web-1", "n1")
    user["spec"]["containers"][0]["resources"] = {"requests": {GPU: "1"}}
    devices = s.api_object(
        "resource.k8s.io/v1", "DeviceClass", "g", spec={"extendedResourceName": GPU}
    )
    assert fate(node("n2"), user) == "WouldStayPending"
    assert fate(node("n2"), user, devices) == "PlacementUnknown"
    user["status"]["extendedResourceClaimStatus"] = {"resourceClaimName": "a"}
    assert fate(node("n2"), user) == "PlacementUnknown"


def test_a_pod_goes_only_to_a_node_that_declares_the_feature_that_it_needs(fate):
    able, needy = node("n3", cpu=2), pod("web-1", "n1", cpu=1)
    needy["spec"] |= {"hostNetwork": True, "hostUsers": False}
    assert fate(node("n2"), able, needy) == "n2"
    able["status"]["declaredFeatures"] = ["UserNamespacesHostNetworkSupport"]
    assert fate(node("n2"), able, needy) == "n3"


def group(version, **spec):
    return s.api_object(version, "PodGroup", "g", spec=spec)


VOLCANO, BUILT_IN = "scheduling.volcano.sh/v1beta1", "scheduling.k8s.io/v1alpha2"
BY_VOLCANO = {"annotations": {"scheduling.k8s.io/group-name": "g"}}
BY_SPEC = {"spec": {"schedulingGroup": {"podGroupName": "g"}}}
BY_KUEUE = {
    "labels": {"kueue.x-k8s.io/pod-group-name": "g"},
    "annotations": {"kueue.x-k8s.io/pod-group-total-count": "5"},
}


@pytest.mark.parametrize(
    ("shape", "groups", "gang"),
    [
        (BY_VOLCANO, [group(VOLCANO, minMember=3)], Gang(name="g", min_members=3)),
        (BY_VOLCANO, [group(VOLCANO, minMember=1)], None),
        (BY_VOLCANO, [group("scheduling.run.ai/v2alpha2", minMember=1)], Gang(name="g")),
        (BY_SPEC, [group(BUILT_IN, schedulingPolicy={"basic": {}})], None),
        (BY_SPEC, [], Gang(name="g")),
        (BY_KUEUE, [], Gang(name="g", min_members=5)),
    ],
)
def test_a_gang_is_as_large_as_its_own_group_requires(shape, groups, gang):
    [record] = snapshot_of([pod("web-1", "n1", **shape), *groups]).pods
    assert record.view.gang == gang
