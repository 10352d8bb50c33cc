"""What the chart renders. No cluster is involved."""

import os

import msgspec
import pytest
import yaml

from host.cli import flags, run
from host.cli.service_flags import check_service_flags
from host.cluster.grants import ObjectGrant
from host.cluster.pod_moves import PodMove
from host.cycle.needs import kinds_needed
from host.kube.listing import resource_name
from host.policy.catalog import Catalog
from host.policy.loading import load_policy
from tests.deploy.helm import CHART, NAME, NAMESPACE, helm, render, template
from tests.support.policies import EVERY_RUNNING_POD, policy, profile
from webhook_sdk.version import __version__

BARE = {"history": None, "profiles": [profile(EVERY_RUNNING_POD)]}
NO_LEDGER = {"enabled": False}
OWN_ROLES = {"rbac": {"create": False}}


def parsed(manifests):
    parser = flags.Parser("descheduler", "")
    run.add_flags(parser)
    flags.add_verbosity(parser)
    check_service_flags(given := parser.read(manifests.container["args"]))
    return given


def test_the_chart_is_clean_and_of_this_version():
    done = helm(os.devnull, "lint", "--strict", CHART)
    assert done.returncode == 0, done.stdout
    assert render().container["image"] == f"descheduler-host:{__version__}"


def test_the_default_policy_is_valid_and_leaves_the_safeguards_to_the_host(cli):
    text = render().policy
    assert cli("validate", "--strict", cli.file(text)).status == 0
    rules = yaml.safe_load(text)
    assert rules["rateLimits"]
    assert rules["safety"] == {"ledger": f"{NAMESPACE}/{NAME}-ledger"}


@pytest.mark.parametrize(
    "safety", [None, dict.fromkeys(["placementCheck", "honorOptOuts", "maxUnavailablePerWorkload"])]
)
@pytest.mark.parametrize("ledger", [True, False])
def test_values_that_set_safeguards_to_null_stay_valid(cli, safety, ledger):
    text = render(deschedulerPolicy={"safety": safety}, ledger={"enabled": ledger}).policy
    assert cli("validate", cli.file(text)).status == 0


CLASSES = {"PodsWithPVC": {"protectedStorageClasses": [{"name": "slow"}]}}
PROTECTIONS = {"extraEnabled": ["PodsWithPVC"], "config": CLASSES}
CHANGES = {
    "nothing": {},
    "priority value": policy(EVERY_RUNNING_POD, evictor={"priorityThreshold": {"value": 5}}),
    "priority name": policy(EVERY_RUNNING_POD, evictor={"priorityThreshold": {"name": "high"}}),
    "storage classes": policy(EVERY_RUNNING_POD, evictor={"podProtections": PROTECTIONS}),
    "resource": policy({**EVERY_RUNNING_POD, "big-on-spot": {}}),
    "webhook": policy({"spot": {}}, webhooks=[{"name": "spot", "url": "https://127.0.0.1"}]),
    "migration": {
        "safety": {"ledger": "a/b"},
        "webhooks": [
            {
                "name": "Move",
                "url": "https://127.0.0.1",
                "migration": {},
                "labelSelector": {"matchLabels": {"a": "b"}},
            }
        ],
    },
    "no placement": {"safety": {"placementCheck": False}},
    "history": {"history": {"enabled": True}},
    "surge": {"safety": {"ledger": "a/b"}, "moves": {"surge": "OptIn"}},
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_account_may_list_just_what_the_policy_and_a_prediction_need(cli, change):
    manifests = render(deschedulerPolicy=BARE | CHANGES[change], ledger=NO_LEDGER)
    rules = load_policy(str(cli.file(manifests.policy)), Catalog())
    needed = kinds_needed(rules, always_predict=True)
    for verb in ("list", "watch"):
        granted = {grant[1] for grant in manifests.grants() if grant[0] == verb}
        pruned = [PodMove] if (change, verb) == ("history", "list") else []
        assert granted == set(map(resource_name, needed + pruned))


def granting(*grants, enabled=True):
    objects = {f"kind{number}": grant for number, grant in enumerate(grants)}
    hook = {"name": "Hook", "url": "https://127.0.0.1", "objects": objects}
    return BARE | policy({"Hook": {}} if enabled else EVERY_RUNNING_POD, webhooks=[hook])


@pytest.mark.parametrize(
    ("kind", "verbs"), [("Deployment", ["list", "watch"]), ("CronJob", ["list"])]
)
def test_the_account_may_read_the_objects_of_an_enabled_webhook(kind, verbs):
    names = "Scaler", "Ingress", "Box", "Quiz", "Patch", "Mesh", "Policy", "Gateway"
    grants = [{"apiVersion": "example.com/v1beta1", "kind": name} for name in names]
    grants += [{"apiVersion": "v1", "kind": name} for name in ("Endpoints", "Secret")]
    grants.append({"apiVersion": "example.com/v1", "kind": "Redis", "resource": "redis"})
    plain = render(kind=kind, deschedulerPolicy=BARE).grants()
    assert render(kind=kind, deschedulerPolicy=granting(*grants)).grants() - plain == {
        (verb, msgspec.convert(grant, ObjectGrant).resource_name, None, None)
        for grant in grants
        for verb in verbs
    }
    assert render(kind=kind, deschedulerPolicy=granting(*grants, enabled=False)).grants() == plain


@pytest.mark.parametrize(
    "grant",
    [
        "Secret",
        {"kind": "Secret"},
        {"apiVersion": "v1"},
        {"apiVersion": "*/v1", "kind": "Secret"},
        {"apiVersion": "v1", "kind": "Pod", "resource": "*"},
    ],
)
def test_objects_that_name_no_single_kind_are_refused(grant):
    assert "objects.kind0 of hook needs" in template({"deschedulerPolicy": granting(grant)}).stderr


@pytest.mark.parametrize("kind", ["Secret", "ConfigMap"])
def test_the_notes_warn_that_the_right_to_list_secrets_covers_their_values(kind):
    values = {"deschedulerPolicy": granting({"apiVersion": "v1", "kind": kind})}
    done = helm(os.devnull, "install", NAME, CHART, "--dry-run=client", values=values)
    assert done.returncode == 0, done.stderr
    assert ("can read every Secret" in done.stdout) is (kind == "Secret")


def test_teams_get_their_roles_only_if_the_policy_allows_teams():
    assert "teamstrategies" not in template({"deschedulerPolicy": BARE}).stdout
    manifests = render(deschedulerPolicy=BARE | {"teamStrategies": {"namespaceSelector": {}}})
    assert {
        ("watch", "services", None, None),
        ("watch", "teamstrategies.descheduler-host.io", None, None),
        ("patch", "teamstrategies/status.descheduler-host.io", None, None),
    } <= manifests.grants()
    label = "rbac.authorization.k8s.io/aggregate-to-admin"
    [role] = [r for r in manifests.all("ClusterRole") if label in r["metadata"]["labels"]]
    assert [rule["resources"] for rule in role["rules"]] == [["teamstrategies"]]
    assert "create" in role["rules"][0]["verbs"]


def test_all_that_the_account_may_do_besides_listing():
    token = {"secretReference": {"namespace": "monitoring", "name": "reader"}}
    providers = [
        {"source": "KubernetesMetrics"},
        {"source": "Prometheus", "prometheus": {"url": "https://127.0.0.1", "authToken": token}},
    ]
    rules = policy({"big-on-spot": {}}, metricsProviders=providers)
    grants = render(deschedulerPolicy=rules).grants()
    leases = "leases.coordination.k8s.io"
    assert {grant for grant in grants if grant[0] not in ("list", "watch")} == {
        ("create", "pods/eviction", None, None),
        ("create", "events.events.k8s.io", None, None),
        ("create", "tokenreviews.authentication.k8s.io", None, None),
        ("create", "subjectaccessreviews.authorization.k8s.io", None, None),
        ("patch", "deschedulerstrategies/status.descheduler-host.io", None, None),
        *((verb, resource_name(PodMove), None, None) for verb in ("create", "patch", "delete")),
        ("get", "secrets", "monitoring", "reader"),
        ("create", leases, NAMESPACE, None),
        *((verb, leases, NAMESPACE, NAME) for verb in ("get", "update")),
        ("create", "configmaps", NAMESPACE, None),
        *((verb, "configmaps", NAMESPACE, f"{NAME}-ledger") for verb in ("get", "update", "patch")),
    }
    assert ("list", "nodes.metrics.k8s.io", None, None) in grants


@pytest.mark.parametrize(
    ("values", "elects"),
    [
        ({}, True),
        ({"replicas": 1, "leaderElection": {"enabled": False}}, True),
        (OWN_ROLES, False),
        (OWN_ROLES | {"replicas": 2}, True),
        (OWN_ROLES | {"leaderElection": {"enabled": True}}, True),
    ],
)
def test_a_leader_is_elected_unless_the_account_may_lack_the_lease(values, elects):
    manifests = render(**values)
    assert parsed(manifests).leader_elect is elects
    assert manifests.one("Deployment")["spec"]["strategy"] == {"type": "Recreate"}
    assert manifests.container["env"][0]["name"] == "POD_IP"


def test_a_cron_job_runs_one_cycle_and_watches_nothing():
    manifests = render(kind="CronJob", replicas=2, schedule="0 * * * *", failedJobsHistoryLimit=0)
    spec = manifests.one("CronJob")["spec"]
    assert (spec["schedule"], spec["failedJobsHistoryLimit"]) == ("0 * * * *", 0)
    assert parsed(manifests).descheduling_interval == 0
    assert manifests.container["livenessProbe"]["httpGet"]["path"] == "/healthz"
    assert manifests.all("Service") == manifests.all("Deployment") == []
    assert not any(verb == "watch" or "review" in what for verb, what, _, _ in manifests.grants())


def test_options_become_flags_and_the_rest_follows_them():
    options = {
        "dry-run": None, "secure_port": 8443, "client-connection-burst": 2_000_000, "v": 0,
        "disable-metrics": False, "trigger-auth": "none", "otel-service-name": 'a: "b"\n- c',
    }  # fmt: skip
    given = parsed(manifests := render(cmdOptions=options))
    assert (given.dry_run, given.disable_metrics, given.v) == (True, False, 0)
    assert (given.client_connection_burst, given.otel_service_name) == (2_000_000, 'a: "b"\n- c')
    assert manifests.container["ports"][0]["containerPort"] == given.secure_port == 8443
    assert not any("review" in grant[1] for grant in manifests.grants())

    closed = render(cmdOptions={"secure-port": 0})
    assert (closed.all("Service"), closed.container.get("livenessProbe")) == ([], None)


def test_the_monitor_finds_the_service_and_the_service_the_pods():
    manifests = render(serviceMonitor={"enabled": True, "interval": "30s"}, podLabels={"a": "b"})
    monitor, service = manifests.one("ServiceMonitor")["spec"], manifests.one("Service")
    pods = manifests.one("Deployment")["spec"]["template"]["metadata"]["labels"]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert service["spec"]["selector"].items() <= pods.items()
    [endpoint], [port] = monitor["endpoints"], service["spec"]["ports"]
    assert (endpoint["port"], endpoint["interval"]) == (port["name"], "30s")
    assert port["targetPort"] == manifests.container["ports"][0]["name"]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"kind": "Job"}, "kind must be Deployment or CronJob"),
        ({"deschedulingInterval": ""}, "needs deschedulingInterval"),
        ({"cmdOptions": {"leader-elect": True}}, "use leaderElection"),
        ({"kind": "CronJob", "serviceMonitor": {"enabled": True}}, "needs kind: Deployment"),
        ({"deschedulerPolicy": {"safety": {"ledger": "mine"}}}, "must be namespace/name"),
    ],
)
def test_values_that_cannot_work_are_refused(values, words):
    done = template(values)
    assert done.returncode != 0
    assert words in done.stderr
