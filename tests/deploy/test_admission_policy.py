"""What the host's token can patch under the chart's admission policy, on a real API server."""

from itertools import product

import pytest

from host.cluster.marks import (
    DELETION_COST,
    DETACHED,
    STEERING,
    TEMPLATE_HASH,
    new_closing,
    signature_of,
)
from host.cycle.actions import (
    BlockNode,
    Change,
    CloseNode,
    Cordon,
    Detach,
    MarkSurplus,
    Nominate,
    PodName,
    Reattach,
    ReopenNode,
    Tolerate,
    UnblockNode,
    Ungate,
    UnmarkSurplus,
)
from host.kube.patches import LOWEST_COST, _patch
from tests.deploy.helm import NAME
from tests.deploy.release import released
from tests.support.processes import wait_until
from webhook_sdk import Owner
from webhook_sdk.testing import node, pod

KEY, SIGNATURE = "example.com/Closed", signature_of("a/b")
POWERS = {"closeNodes": True, "surge": "OptIn", "steer": True}
POLICY = f"/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/{NAME}-moves"
NODE, CLOSED_NODE = "/api/v1/nodes/open", "/api/v1/nodes/closed"
BLOCKED_NODE = "/api/v1/nodes/blocked"
BOUND, DETACHED_POD, SURPLUS_POD, GATED, HELD, PENDING = (
    f"/api/v1/namespaces/default/pods/{name}"
    for name in ("bound", "detached", "surplus", "gated", "held", "pending")
)
THEIRS = {"apiVersion": "v1", "kind": "ConfigMap", "name": "theirs", "uid": "c"}
CONTROLLER = {
    "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-h", "uid": "r", "controller": True,
}  # fmt: skip
TAINT, ANY = new_closing(KEY, SIGNATURE), PodName("default", "any", "any")
DEPLOYMENT = Owner(api_version="apps/v1", kind="Deployment", name="web", uid="d")
# Each with its object, its power, and whether it undoes.
CHANGES = {
    "close": (CloseNode(node="open", taint=TAINT), NODE, "closeNodes", False),
    "block": (BlockNode(node="closed", taint=TAINT), CLOSED_NODE, "closeNodes", False),
    "unblock": (UnblockNode(node="blocked", taint=TAINT), BLOCKED_NODE, "closeNodes", True),
    "tolerate": (Tolerate(pod=ANY, taint=TAINT), PENDING, "closeNodes", False),
    "reopen": (ReopenNode(node="closed", taint=TAINT), CLOSED_NODE, "closeNodes", True),
    # Only the command drain cordons, with the user's own credentials.
    "cordon": (Cordon("open"), NODE, None, False),
    "detach": (Detach(pod=ANY, deployment=DEPLOYMENT, signature=SIGNATURE), BOUND, "surge", False),
    "reattach": (Reattach(pod=ANY), DETACHED_POD, "surge", True),
    "mark": (MarkSurplus(pod=ANY), BOUND, "surge", True),
    "unmark": (UnmarkSurplus(pod=ANY), SURPLUS_POD, "surge", True),
    "nominate": (Nominate(pod=ANY, node="open"), f"{GATED}/status", "steer", False),
    "ungate": (Ungate(pod=ANY), HELD, "steer", True),
}
POWERED = {name for name, (_, _, power, _) in CHANGES.items() if power}


class Account:
    """Sends dry patches with the host's token."""

    def __init__(self, cluster, release):
        self.admin, self._release = cluster.api, release

    def install(self, moves, **rbac):
        rules = {"moves": {**moves, "taintKey": KEY}}
        self._release.install(deschedulerPolicy=rules, rbac=rbac, replicas=0)

    def send(self, path, patch):
        return self._release.send("PATCH", f"{path}?dryRun=All", patch)

    def create_pod(self, query):
        made = {**pod("new", "open", owner=""), "status": None}
        return self._release.send("POST", f"/api/v1/namespaces/default/pods{query}", made)

    def own_patch(self, name):
        change, path, *_ = CHANGES[name]
        return path, _patch(change, self.admin.get(path))

    def allowed(self):
        return {name for name in CHANGES if self.send(*self.own_patch(name)).ok}

    def is_denied(self, path, patch):
        answer = self.send(path, patch)
        assert answer.status_code in (200, 403), answer.text
        return "ValidatingAdmissionPolicy" in answer.text


@pytest.fixture
def account(cluster, tmp_path):
    api, theirs = cluster.api, ["theirs:NoSchedule", "others=a:NoSchedule"]
    api.add(*(node(name, taints=theirs) for name in ("open", "closed", "blocked")))
    gates = [{"name": "example.com/theirs"}, {"name": STEERING}]
    for name, on, spec in (
        ("bound", "open", {}),
        ("detached", "open", {}),
        ("surplus", "open", {}),
        ("gated", "", {"schedulingGates": gates[1:]}),
        ("held", "", {"schedulingGates": gates}),
        ("pending", "", {"schedulerName": "none"}),
    ):
        labels = {
            "app": "web",
            TEMPLATE_HASH: "h",
            **({STEERING: ""} if "schedulingGates" in spec else {}),
        }
        made = pod(name, on, owner="", labels=labels, annotations={"theirs": "a"}, spec=spec)
        made["metadata"]["ownerReferences"] = [CONTROLLER, THEIRS]
        api.create(made if on else {**made, "status": None})
    for name, path in (
        ("close", CLOSED_NODE),
        ("close", BLOCKED_NODE),
        ("block", BLOCKED_NODE),
        ("detach", DETACHED_POD),
        ("mark", SURPLUS_POD),
    ):
        api.patch(path, _patch(CHANGES[name][0], api.get(path)))
    with released(cluster, tmp_path, denials=True) as release:
        yield Account(cluster, release)


def merged(patch, more):
    if not isinstance(patch, dict) or not isinstance(more, dict):
        return more
    return {**patch, **{key: merged(patch.get(key), value) for key, value in more.items()}}


def test_every_kind_of_change_is_tried_here():
    assert {type(change) for change, *_ in CHANGES.values()} == set(Change.__args__)


@pytest.mark.parametrize("power", POWERS)
def test_a_power_allows_its_own_changes_and_once_off_only_their_undoing(account, power):
    own = {name for name, (_, _, of, _) in CHANGES.items() if of == power}
    account.install({power: POWERS[power]})
    wait_until(lambda: account.allowed() == own, "the power's changes")
    account.install({})
    undoing = {name for name in own if CHANGES[name][3]}
    wait_until(lambda: account.allowed() == undoing, "only the undoing")
    account.install({})
    assert (account.allowed(), account.admin.get(POLICY)) == (set(), None)


def strays(account):
    """Patches that come close to the host's own."""
    anywhere = [
        {"metadata": {"labels": {"new": "a"}}},
        {"metadata": {"annotations": {"new": "a"}}},
        {"metadata": {"finalizers": ["example.com/a"]}},
    ]
    on_pods = [
        {"metadata": {"labels": {"app": None}}},
        {"metadata": {"annotations": {"theirs": "b"}}},
    ]
    for name in CHANGES:
        path, own = account.own_patch(name)
        if "/nodes/" in path:
            more = [{"spec": {"unschedulable": True}}, {"metadata": {"ownerReferences": [THEIRS]}}]
        elif path.endswith("/status"):
            more = [*on_pods, {"status": {"phase": "Failed"}}, {"status": {"conditions": None}}]
        else:
            [container] = account.admin.get(path)["spec"]["containers"]
            more = [
                *on_pods,
                {"spec": {"containers": [{**container, "image": "other"}]}},
                {"spec": {"activeDeadlineSeconds": 1}},
                {"metadata": {"ownerReferences": None}},
            ]
        for base, extra in product((own, {}), anywhere + more):
            yield path, merged(base, extra)

    *taints, taint = account.own_patch("close")[1]["spec"]["taints"]
    *tolerations, toleration = account.own_patch("tolerate")[1]["spec"]["tolerations"]
    for other in ({"key": "other"}, {"value": "other"}, {"effect": "NoExecute"}):
        yield NODE, {"spec": {"taints": [*taints, taint | other]}}
        yield CLOSED_NODE, {"spec": {"taints": [*taints, taint | other]}}
        yield PENDING, {"spec": {"tolerations": [*tolerations, toleration | other]}}
    for path in NODE, CLOSED_NODE:
        yield path, {"spec": {"taints": None}}
        yield path, {"spec": {"taints": [taints[0], taint]}}
    yield NODE, {"spec": {"taints": [taints[0] | {"effect": "NoExecute"}, taints[1], taint]}}
    yield PENDING, {"spec": {"tolerations": [*tolerations, {"operator": "Exists"}]}}
    yield BOUND, {"spec": {"tolerations": [*tolerations, toleration]}}

    for name in "detach", "reattach":
        path, own = account.own_patch(name)
        *kept, added = own["metadata"]["ownerReferences"]
        for owners in (
            [added],
            [*kept, added | {"uid": "other"}],
            [*kept, added | {"kind": "StatefulSet"}],
            [*kept, added | {"controller": not added.get("controller")}],
            [*kept, THEIRS | {"uid": "other"}, added],
        ):
            yield path, merged(own, {"metadata": {"ownerReferences": owners}})
        yield path, merged(own, {"metadata": {"labels": {TEMPLATE_HASH: "other"}}})
        yield path, merged(own, {"metadata": {"annotations": {DETACHED: "a/b/c/d/e"}}})
        for key, value in own["metadata"].items():
            yield path, {"metadata": {key: value}}

    yield NODE, {"spec": {"taints": [*taints, taint | {"effect": "NoSchedule"}]}}
    for path in BOUND, SURPLUS_POD:
        yield path, {"metadata": {"annotations": {DELETION_COST: "5"}}}
    yield BOUND, {"metadata": {"annotations": {DELETION_COST: LOWEST_COST}}}
    yield HELD, merged(account.own_patch("ungate")[1], {"spec": {"schedulingGates": None}})
    yield HELD, merged(account.own_patch("ungate")[1], {"spec": {"nodeSelector": {"a": "b"}}})
    yield BOUND, {"metadata": {"labels": {STEERING: ""}}}
    yield f"{PENDING}/status", account.own_patch("nominate")[1]


def test_nothing_else_can_be_changed(account):
    account.install(POWERS)
    cordon = NODE, {"spec": {"unschedulable": True}}
    wait_until(lambda: account.is_denied(*cordon), "the policy to take effect")
    assert account.allowed() == POWERED
    assert [stray for stray in strays(account) if not account.is_denied(*stray)] == []
    assert "this change to spec.unschedulable is none of" in account.send(*cordon).text
    account.admin.patch(*cordon)


def test_steering_may_create_pods_only_as_a_dry_run(account):
    account.install({"steer": True})
    wait_until(lambda: account.is_denied(BOUND, {"metadata": {"labels": {"a": "b"}}}), "the policy")
    assert account.create_pod("?dryRun=All").ok
    assert "may create pods only as a dry run" in account.create_pod("").text


def test_one_can_go_without_the_policy(account):
    account.install(POWERS, admissionPolicies=False)
    assert account.admin.get(POLICY) is None
    wait_until(lambda: account.allowed() == set(CHANGES), "the permissions")
