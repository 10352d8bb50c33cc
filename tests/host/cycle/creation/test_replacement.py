"""Pods whose replacement would never be created. web-1 could move from n1 to n2."""

import pytest

from host.cluster.annotations import EVICT, REQUEST_EVICT_ONLY
from tests.host.placement.shapes import api_object, checked, machine, mounts
from tests.support.policies import EVERY_RUNNING_POD, policy
from webhook_sdk.testing import pod

NODES = [machine("n1", taints=["old:NoSchedule"]), machine("n2")]
TAINTS = {"RemovePodsViolatingNodeTaints": {}}
LOST = "WouldNotBeReplaced"
DELETED = {"deletionTimestamp": "2026-05-31T00:00:00Z"}
NEVER = {"restartPolicy": "Never"}


@pytest.fixture
def verdict(cli):
    """The refusal's code and message, or None if web-1 goes."""

    def judge(*objects, strategies=TAINTS):
        outcome = cli.plan(checked(strategies), [*NODES, *objects])
        found = [(r["code"], r["message"]) for r in outcome.report["refusals"]]
        assert len(found) + len(outcome.evicted) == 1
        return found[0] if found else None

    return judge


def job(status=None, metadata=None, **spec):
    spec = {"completions": 5, **spec}
    return api_object("batch/v1", "Job", "web", metadata, spec=spec, status=status or {})


def of_job(name="web-1", **shape):
    return pod(name, "n1", owner="Job", spec=NEVER, **shape)


def rules(*entries):
    return {"backoffLimit": 0, "podFailurePolicy": {"rules": list(entries)}}


def on_disruption(action):
    return {"action": action, "onPodConditions": [{"type": "DisruptionTarget"}]}


def on_exit(action, operator, *values):
    return {"action": action, "onExitCodes": {"operator": operator, "values": values}}


JOBS = {
    "no retries": (job(backoffLimit=0), "no retries left (backoffLimit is 0)"),
    "the default's last retry": (job({"failed": 5}), None),
    "the default used up": (job({"failed": 6}), "backoffLimit is 6"),
    "uncounted": (
        job({"uncountedTerminatedPods": {"failed": ["a"]}}, backoffLimit=1),
        "no retries",
    ),
    "ignores disruptions": (job(**rules(on_disruption("Ignore"))), None),
    "fails on them": (job(**rules(on_disruption("FailJob")) | {"backoffLimit": 9}), "FailJob"),
    "fails on its own code": (
        job(**rules(on_exit("FailJob", "In", 42), on_disruption("Ignore"))),
        None,
    ),
    "fails on a signal first": (
        job(**rules(on_exit("FailJob", "NotIn", 0), on_disruption("Ignore"))),
        "FailJob",
    ),
    "ignores one signal only": (job(**rules(on_exit("Ignore", "In", 137))), "no retries"),
    "retries each index": (job({"failed": 50}, backoffLimitPerIndex=1), None),
    "no retry for an index": (job(backoffLimitPerIndex=0), "for this index"),
    "a drained work queue": (job({"succeeded": 1}, completions=None), "one has succeeded"),
    "suspended": (job(suspend=True), "suspended"),
    "failing": (job({"conditions": [{"type": "FailureTarget", "status": "True"}]}), "ending"),
    "deleted": (job(metadata=DELETED), "being deleted"),
}


@pytest.mark.parametrize(("owner", "cause"), JOBS.values(), ids=JOBS)
def test_a_job_must_be_able_to_retry(verdict, owner, cause):
    found = verdict(owner, of_job())
    assert found is None if cause is None else found[0] == LOST and cause in found[1]


def test_a_job_that_was_not_read_is_not_assumed_to_retry(verdict):
    assert verdict(of_job())[0] == "PlacementUnknown"


def test_the_pods_of_a_job_share_its_retries(cli):
    leaving = of_job("web-0")
    leaving["metadata"] |= DELETED
    pods = [leaving, *(of_job(f"web-{i}") for i in (1, 2, 3))]
    outcome = cli.plan(checked(TAINTS), [*NODES, job(backoffLimit=3), *pods])
    assert (outcome.evicted, outcome.refused) == (["web-1", "web-2"], {"web-3": LOST})


def owned_by(version, kind, *, controller=True, **shape):
    item = pod("web-1", "n1", owner=kind, **shape)
    item["metadata"]["ownerReferences"][0] |= {"apiVersion": version, "controller": controller}
    return item


ORPHANS = {
    "a workflow's step": owned_by("argoproj.io/v1alpha1", "Workflow", spec=NEVER),
    "another group's Job": owned_by(
        "batch.volcano.sh/v1alpha1", "Job", spec={"restartPolicy": "OnFailure"}
    ),
    "no controller": owned_by("apps/v1", "ReplicaSet", controller=False),
    "a ConfigMap": owned_by("v1", "ConfigMap"),
}


@pytest.mark.parametrize("orphan", ORPHANS.values(), ids=ORPHANS)
def test_an_owner_must_recreate_it_unless_the_pod_is_marked_evictable(cli, verdict, orphan):
    assert verdict(orphan)[0] == verdict(orphan, strategies=EVERY_RUNNING_POD)[0] == LOST
    assert cli.plan(policy(TAINTS), [*NODES, orphan]).evicted == ["web-1"]
    marked = orphan | {"metadata": orphan["metadata"] | {"annotations": {EVICT: "true"}}}
    assert verdict(marked) is None


@pytest.mark.parametrize(
    "item",
    [
        owned_by("v1", "ReplicationController"),
        owned_by("apps.kruise.io/v1alpha1", "CloneSet"),
        owned_by(
            "kubevirt.io/v1",
            "VirtualMachineInstance",
            spec=NEVER,
            annotations={REQUEST_EVICT_ONLY: ""},
        ),
    ],
)
def test_other_controllers_are_trusted(verdict, item):
    assert verdict(item) is None


def test_a_finished_pod_needs_no_replacement(verdict):
    failed = of_job(phase="Failed")
    assert verdict(job(backoffLimit=0), failed, strategies={"RemoveFailedPods": {}}) is None


def quota(hard, used, **spec):
    status = {"hard": hard, "used": used}
    return api_object("v1", "ResourceQuota", "team", spec={"hard": hard, **spec}, status=status)


def for_class(name):
    test = {"scopeName": "PriorityClass", "operator": "In", "values": [name]}
    return {"scopeSelector": {"matchExpressions": [test]}}


OVER = {"pods": "1"}, {"pods": "2"}
QUOTAS = {
    "just full": (quota({"requests.cpu": "2"}, {"requests.cpu": "2000m"}), None),
    "overdrawn": (quota({"cpu": "2"}, {"cpu": "2001m"}), "2001m of 2 cpu"),
    "too many pods": (quota({"count/pods": "1"}, {"count/pods": "2"}), "count/pods"),
    "of what it does not use": (
        quota({"requests.a.example/gpu": "0"}, {"requests.a.example/gpu": "1"}),
        None,
    ),
    "of other objects": (quota({"secrets": "1"}, {"secrets": "2"}), None),
    "a limit that it lacks": (
        quota({"limits.memory": "1Ti"}, {"limits.memory": "0"}),
        "to set limits.memory",
    ),
    "in scope": (quota(*OVER, scopes=["NotBestEffort", "NotTerminating"]), "no room"),
    "out of scope": (quota(*OVER, scopes=["NotBestEffort", "Terminating"]), None),
    "its class": (quota(*OVER, **for_class("gold")), "no room"),
    "another class": (quota(*OVER, **for_class("tin")), None),
}


@pytest.mark.parametrize(("item", "cause"), QUOTAS.values(), ids=QUOTAS)
def test_a_quota_must_have_room_once_the_pod_has_gone(verdict, item, cause):
    shape = {"spec": {"priorityClassName": "gold"}, "annotations": {EVICT: "true"}}
    found = verdict(item, pod("web-1", "n1", cpu=1, **shape))
    assert found is None if cause is None else found[0] == LOST and cause in found[1]


def controller(kind, name="web", metadata=None, **template):
    version = "v1" if kind == "ReplicationController" else "apps/v1"
    return api_object(version, kind, name, metadata, spec={"template": {"spec": template}})


@pytest.mark.parametrize(
    ("item", "code", "cause"),
    [
        (api_object("v1", "Namespace", "default", DELETED), LOST, "namespace default"),
        (controller("ReplicaSet", metadata=DELETED), LOST, "is being deleted"),
        (
            api_object("v1", "PersistentVolumeClaim", "data", DELETED),
            "WouldStayPending",
            "claim data",
        ),
    ],
)
def test_nothing_that_it_needs_may_be_on_its_way_out(verdict, item, code, cause):
    found = verdict(item, pod("web-1", "n1", spec=mounts("data")))
    assert (found[0], cause in found[1]) == (code, True)


@pytest.mark.parametrize("kind", ["ReplicaSet", "StatefulSet", "ReplicationController"])
def test_a_template_that_names_the_node_allows_a_restart_and_no_move(verdict, kind):
    objects = controller(kind, nodeName="n1"), pod("web-1", "n1", owner=kind)
    cause = "it fits n2, but it cannot be steered; its template sets nodeName to n1"
    assert verdict(*objects) == ("WouldReturn", cause)
    assert verdict(*objects, strategies=EVERY_RUNNING_POD) is None


@pytest.mark.parametrize(
    ("named", "others", "cause"),
    [
        ("gone", [], "does not exist"),
        ("n2", [pod("big", "n2", cpu=10, owner="")], "cpu 110%"),
        ("n3", [machine("n3", taints=["out:NoExecute"])], "taint out"),
    ],
)
def test_the_node_that_a_template_names_must_take_the_pod(verdict, named, others, cause):
    found = verdict(controller("ReplicaSet", nodeName=named), pod("web-1", "n1", cpu=1), *others)
    assert (found[0], cause in found[1]) == ("WouldStayPending", True)


def simulated(cli, rules, *objects):
    return cli("simulate", *cli.inputs(rules, [*NODES, *objects]), "-o", "json").report


def test_a_simulation_uses_up_the_retries(cli):
    result = simulated(cli, checked(EVERY_RUNNING_POD), job(backoffLimit=2), of_job())
    assert [len(cycle["evictions"]) for cycle in result["cycles"]] == [1, 1, 0, 0, 0]
    assert (result["cycles"][2]["refusalCounts"], result["stranded"]) == ({LOST: 1}, [])


@pytest.mark.parametrize(
    "objects",
    [
        [job(backoffLimit=0), of_job()],
        [quota(*OVER), pod("web-1", "n1")],
        [pod("web-1", "n1", spec={"resourceClaims": [{"name": "gpu"}]})],
        [
            pod("web-1", "n1", spec={"os": {"name": "linux"}, "nodeSelector": {"pool": "a"}}),
            machine("n3")
            | {"metadata": {"name": "n3", "labels": {"pool": "a", "kubernetes.io/os": "windows"}}},
        ],
    ],
    ids=["job", "quota", "devices", "kubelet"],
)
def test_without_the_check_a_simulation_shows_the_loss(cli, objects):
    assert simulated(cli, policy(TAINTS), *objects)["stranded"] == ["default/web-1+"]
