"""What the chart renders for the keys of `moves`. No cluster is involved."""

import os
from base64 import b64decode

import pytest
import yaml

from host.cycle.admission.steerability import SYSTEM_NAMESPACES
from host.service.guard import LEADER_SECONDS
from tests.deploy.helm import CHART, NAME, NAMESPACE, Manifests, helm, render, template

STEER = {"moves": {"steer": True}}
GUARD = {"moves": {"guardDrains": True, "surge": "SingleReplica"}}
HANDOVER = {
    "name": "StepDown", "url": "https://db.data.svc", "handover": {},
    "labelSelector": {"matchLabels": {"app": "db"}},
}  # fmt: skip
AKS = {"admissions.enforcer/disabled": "true"}
PODS = {("get", "pods"), ("patch", "pods")}
NODES = {("get", "nodes"), ("patch", "nodes")}
GANG_APIS = ("k8s.io", "volcano.sh", "x-k8s.io", "run.ai")


def reading(*kinds):
    return {(verb, kind) for verb in ("list", "watch") for kind in kinds}


CLOSE = NODES | PODS | reading(*(f"podgroups.scheduling.{api}" for api in GANG_APIS))
SURGE = PODS | reading("services", "networkpolicies.networking.k8s.io")


def gained(**values):
    """What the host may do that it otherwise may not."""
    return {grant[:2] for grant in render(**values).grants() - render().grants()}


@pytest.mark.parametrize(
    ("moves", "rbac", "expected"),
    [
        ({"closeNodes": True}, {}, CLOSE),
        ({"CloseNodes": True}, {"ownerReferencesEnforced": True}, CLOSE),
        ({"surge": "OptIn"}, {}, SURGE),
        ({"surge": "Always"}, {}, SURGE),
        ({"surge": "Always", "guardDrains": True}, {}, SURGE),
        ({"guardDrains": True}, {}, set()),
        ({"steer": True}, {}, PODS | {("patch", "pods/status"), ("create", "pods")}),
        ({}, {"keepUndoFor": ["closeNodes"]}, NODES),
        ({}, {"keepUndoFor": ["steer"]}, PODS),
        (
            {"surge": "SingleReplica"},
            {"ownerReferencesEnforced": True},
            SURGE | {("delete", "pods"), ("update", "replicasets/finalizers.apps")},
        ),
    ],
)
def test_a_permission_comes_only_with_its_power(moves, rbac, expected):
    assert gained(deschedulerPolicy={"moves": moves}, rbac=rbac) == expected


@pytest.mark.parametrize(
    "values",
    [
        {"deschedulerPolicy": {"moves": {"closeNodes": False, "surge": "Never", "steer": False}}},
        {"deschedulerPolicy": STEER, "kind": "CronJob"},
        {"deschedulerPolicy": {"moves": {"surge": "OptIn"}}, "rbac": {"create": False}},
    ],
)
def test_nothing_is_added_for_a_power_that_the_chart_does_not_grant(values):
    done = template(values)
    assert "helm.sh/hook" not in done.stdout
    assert "admissionregistration" not in done.stdout
    assert ("patch", "pods", None, None) not in Manifests(done).grants()


def test_an_old_cluster_is_told_what_it_lacks():
    def on_old_cluster(**rbac):
        values = {"deschedulerPolicy": STEER, "rbac": rbac}
        return helm(os.devnull, "template", NAME, CHART, "--kube-version=1.29.9-eks", values=values)

    assert "need Kubernetes 1.30" in on_old_cluster().stderr
    assert Manifests(on_old_cluster(admissionPolicies=False)).all("ValidatingAdmissionPolicy") == []


def test_the_webhook_holds_nothing_up_and_finds_the_pods():
    manifests = render(deschedulerPolicy=STEER, service={"enabled": False}, replicas=2)
    [webhook] = manifests.one("MutatingWebhookConfiguration")["webhooks"]
    assert manifests.one("MutatingWebhookConfiguration")["metadata"]["annotations"] == AKS
    assert (webhook["failurePolicy"], webhook["timeoutSeconds"]) == ("Ignore", 2)
    [left_out] = webhook["namespaceSelector"]["matchExpressions"]
    assert tuple(left_out["values"]) == SYSTEM_NAMESPACES
    service, called = manifests.one("Service"), webhook["clientConfig"]["service"]
    [port] = service["spec"]["ports"]
    assert (called["name"], called["port"]) == (service["metadata"]["name"], port["port"])
    assert port["targetPort"] == manifests.container["ports"][0]["name"]
    pods = manifests.one("Deployment")["spec"]["template"]["metadata"]["labels"]
    assert service["spec"]["selector"].items() <= pods.items()


def test_the_guard_fails_open_and_shares_the_service_and_certificate_of_steering():
    manifests = render(deschedulerPolicy={"moves": GUARD["moves"] | STEER["moves"]})
    configuration = manifests.one("ValidatingWebhookConfiguration")
    assert configuration["metadata"]["annotations"] == AKS
    [guard] = configuration["webhooks"]
    assert (guard["failurePolicy"], guard["sideEffects"]) == ("Ignore", "NoneOnDryRun")
    assert LEADER_SECONDS < guard["timeoutSeconds"] <= 5
    [steering] = manifests.one("MutatingWebhookConfiguration")["webhooks"]
    paths = [webhook["clientConfig"]["service"].pop("path") for webhook in (guard, steering)]
    assert paths == ["/admission/evictions", "/admission/pods"]
    assert guard["clientConfig"] == steering["clientConfig"]
    assert guard["clientConfig"]["caBundle"] == manifests.one("Secret")["data"]["ca.crt"]


def test_the_guard_needs_no_steering_or_profile_and_a_handover_gets_the_ledger(cli):
    policy = {"moves": {"guardDrains": True}, "webhooks": [HANDOVER], "profiles": []}
    manifests = render(deschedulerPolicy=policy)
    assert manifests.all("MutatingWebhookConfiguration") == []
    assert ("update", "configmaps", NAMESPACE, f"{NAME}-ledger") in manifests.grants()
    outcome = cli("validate", "--strict", cli.file(yaml.safe_load(manifests.policy)))
    assert outcome.status == 0, outcome


@pytest.mark.parametrize("policy", [STEER, GUARD])
@pytest.mark.parametrize(("asked", "run"), [(0, 0), (1, 2), ("1", 2), (3, 3)])
def test_no_webhook_depends_on_one_replica(policy, asked, run):
    manifests = render(deschedulerPolicy=policy, replicas=asked)
    assert manifests.one("Deployment")["spec"]["replicas"] == run
    assert manifests.one("PodDisruptionBudget")["spec"]["minAvailable"] == 1


@pytest.mark.parametrize(
    ("options", "listens", "public"), [({}, 10250, 10258), ({"secure_port": 9443}, 9443, 9443)]
)
@pytest.mark.parametrize("policy", [STEER, GUARD])
def test_the_host_listens_where_managed_control_planes_reach(policy, options, listens, public):
    manifests = render(
        deschedulerPolicy=policy,
        cmdOptions=options,
        ports=[{"containerPort": public, "protocol": "TCP"}],
        livenessProbe={"httpGet": {"port": public}},
    )
    container = manifests.container
    assert f"--secure-port={listens}" in container["args"]
    assert container["ports"] == [{"name": "https", "containerPort": listens, "protocol": "TCP"}]
    assert container["livenessProbe"]["httpGet"]["port"] == "https"
    ports = [service["spec"]["ports"][0] for service in manifests.all("Service")]
    assert [(port["port"], port["targetPort"]) for port in ports] == [(public, "https")] * 2


def test_a_spread_of_ones_own_replaces_the_charts():
    own = [{"topologyKey": "zone", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]
    assert render(topologySpreadConstraints=own).pod["topologySpreadConstraints"] == own


def test_a_certificate_of_ones_own():
    manifests = render(deschedulerPolicy=STEER, steering={"secretName": "mine", "caBundle": "PEM"})
    [webhook] = manifests.one("MutatingWebhookConfiguration")["webhooks"]
    assert b64decode(webhook["clientConfig"]["caBundle"]) == b"PEM"
    assert manifests.pod["volumes"][1]["secret"] == {"secretName": "mine"}
    assert manifests.all("Secret") == []

    injected = {"cert-manager.io/inject-ca-from": "tools/mine"}
    files = {"tls_cert_file": "/a", "tls_private_key_file": "/b"}
    manifests = render(
        deschedulerPolicy=STEER, steering={"annotations": injected}, cmdOptions=files
    )
    configuration = manifests.one("MutatingWebhookConfiguration")
    assert configuration["metadata"]["annotations"] == injected | AKS
    assert "caBundle" not in configuration["webhooks"][0]["clientConfig"]
    assert (manifests.all("Secret"), len(manifests.pod["volumes"])) == ([], 1)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"steering": {"secretName": "mine"}}, f"must be for {NAME}-steering.{NAMESPACE}.svc"),
        ({"steering": {"secretName": "mine", "annotations": AKS}}, "needs steering.caBundle"),
        ({"cmdOptions": {"secure-port": 0}}, "steer needs the HTTPS port"),
        ({"deschedulerPolicy": GUARD, "cmdOptions": {"secure-port": 0}}, "guardDrains needs the"),
        ({"deschedulerPolicy": GUARD, "kind": "CronJob"}, "guardDrains needs kind: Deployment"),
        ({"rbac": {"keepUndoFor": ["surges"]}}, "keepUndoFor"),
    ],
)
def test_values_that_cannot_work_are_refused(values, words):
    assert words in template({"deschedulerPolicy": STEER, **values}).stderr


def test_the_cleanup_pod_needs_nothing_that_was_just_uninstalled():
    plain = {"name": "HTTPS_PROXY", "value": "proxy"}
    manifests = render(
        deschedulerPolicy=STEER,
        env=[plain, {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "a", "key": "a"}}}],
        extraVolumes=[{"name": "token", "secret": {"secretName": "a"}}],
        extraVolumeMounts=[{"name": "token", "mountPath": "/token"}],
        tolerations=[{"operator": "Exists"}],
    )
    spec = manifests.one("Job")["spec"]["template"]["spec"]
    [container] = spec["containers"]
    assert spec["volumes"] == [{"name": "policy", "configMap": {"name": f"{NAME}-cleanup"}}]
    assert (container["env"], len(container["volumeMounts"])) == ([plain], 1)
    assert "priorityClassName" not in spec
    assert spec["tolerations"] == manifests.pod["tolerations"]
    assert container["securityContext"] == manifests.container["securityContext"]


@pytest.mark.parametrize(("kind", "history"), [("Deployment", True), ("CronJob", False)])
def test_the_cleanup_may_release_the_lease_and_close_the_history(kind, history):
    manifests = render(
        kind=kind,
        deschedulerPolicy={"moves": {"closeNodes": True}, "history": {"enabled": history}},
        leaderElection={"resourceNamespace": "locks", "resourceName": "ours"},
    )
    grants = {g for g in manifests.grants(f"{NAME}-cleanup") if g[1] not in ("nodes", "pods")}
    expected = {(verb, "configmaps", NAMESPACE, f"{NAME}-ledger") for verb in ("get", "update")}
    expected.add(("list", "replicasets.apps", None, None))
    if kind == "Deployment":
        expected |= {(v, "leases.coordination.k8s.io", "locks", "ours") for v in ("get", "update")}
    if history:
        expected |= {(v, "podmoves.descheduler-host.io", None, None) for v in ("list", "patch")}
    assert grants == expected
    [stored] = [m for m in manifests.all("ConfigMap") if m["metadata"]["name"] != NAME]
    assert yaml.safe_load(stored["data"]["policy.yaml"])["history"] == {"enabled": history}


def test_validate_finds_the_policy_among_all_that_the_chart_renders(cli):
    rendered = template({"deschedulerPolicy": GUARD}).stdout
    assert rendered.count("kind: DeschedulerPolicy") == 2
    assert cli("validate", "--strict", cli.file(rendered)).status == 0
