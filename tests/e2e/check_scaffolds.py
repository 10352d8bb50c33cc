"""A project from `new`, run as its README says. The file's name keeps it out of `make test`."""

import os
from pathlib import Path

import pytest
import yaml

from tests.deploy.check_image import IMAGE
from tests.deploy.helm import CHART, NAME, NAMESPACE
from tests.e2e.apps import PORT, app, deploy, name_of, node_of, preferring
from tests.e2e.cluster import wait
from tests.e2e.images import SCAFFOLD
from tests.e2e.nodes import TAG
from tests.examples.pages import blocks, shell
from tests.support import binaries
from webhook_sdk.cli import main as sdk


@pytest.fixture
def project(tmp_path):
    assert sdk(["new", str(tmp_path / "restarts"), "--language=go"]) == 0
    return tmp_path / "restarts"


@pytest.fixture
def terminal(cluster, project):
    env = {
        "PATH": f"{Path(binaries.require('kubectl')).parent}:{os.environ['PATH']}",
        "KUBECONFIG": str(cluster.kubeconfig_for("author")),
        "IMAGE": f"{SCAFFOLD}:{TAG}",
    }
    shell(f"kubectl create namespace {NAMESPACE}", env=env)
    return lambda script: shell(script, cwd=project, env=env)


@pytest.fixture
def pods(cluster):
    """Both are on n2. The first keeps failing its liveness probe, and would prefer n3."""
    probe = {"tcpSocket": {"port": PORT + 1}, "initialDelaySeconds": 15, "periodSeconds": 1}
    flaky = app("flaky", container={"livenessProbe": probe}, affinity=preferring("n3"))
    return deploy(cluster, "n2", flaky, app("calm"))


def evict_after_one_restart(policy):
    policy["profiles"][0]["pluginConfig"][0]["args"] = {"maxRestarts": 0}


def await_only_the_flaky_pod_moved(cluster, pods):
    wait(lambda: [*map(node_of, cluster.pods(app="flaky"))] == ["n3"], "the flaky pod to move")
    assert [seen.name for seen in cluster.evictions()][:1] == [name_of(pods[0])]
    assert [*map(name_of, cluster.pods(app="calm"))] == [name_of(pods[1])]


def test_a_scaffold_moves_a_pod_over_tls_with_a_token(cluster, project, terminal, pods):
    steps = (project / "README.md").read_text().partition("### 2.")[2]
    # The last block is `kubectl logs`, which cannot find these nodes without DNS.
    *setup, _ = blocks(steps, "sh")
    terminal(f"kubectl label namespace {NAMESPACE} pod-security.kubernetes.io/enforce=restricted")
    terminal("".join(setup))
    values = yaml.safe_load((project / "values.yaml").read_text())
    evict_after_one_restart(values["deschedulerPolicy"])
    del values["deschedulerPolicy"]["webhooks"][0]["dryRun"]
    # These nodes have no DNS.
    address = cluster.api.get(f"/api/v1/namespaces/{NAMESPACE}/services/restarts")["spec"]
    alias = {"ip": address["clusterIP"], "hostnames": [f"restarts.{NAMESPACE}.svc"]}

    cluster.install(**values, hostAliases=[alias], deschedulingInterval="5s")

    await_only_the_flaky_pod_moved(cluster, pods)
    logs = cluster.folder.glob(f"n?/log/pods/{NAMESPACE}_restarts-*/strategy/*.log")
    assert any('POST "/" 200' in log.read_text() for log in logs)


def test_a_scaffold_is_ready_as_the_sidecar_of_a_job(cluster, project, terminal, pods):
    [example] = blocks((project / "README.md").read_text(), "yaml")
    [sidecar] = yaml.safe_load(example)["strategySidecars"]
    policy = yaml.safe_load((project / "policy.yaml").read_text())
    evict_after_one_restart(policy)
    # The Job's only call must find the sidecar listening.
    policy["webhooks"][0]["retries"] = 0
    values = {
        "kind": "CronJob",
        "suspend": True,
        "image": {"repository": IMAGE, "tag": TAG},
        "strategySidecars": [sidecar | {"image": f"{SCAFFOLD}:{TAG}"}],
        "deschedulerPolicy": policy,
    }
    cluster.helm("install", NAME, CHART, values=values)
    wait(
        lambda: cluster.pods(app="flaky")[0]["status"]["containerStatuses"][0]["restartCount"],
        "a restart",
    )

    terminal(f"kubectl -n {NAMESPACE} create job once --from=cronjob/{NAME}")

    await_only_the_flaky_pod_moved(cluster, pods)
    terminal(f"kubectl -n {NAMESPACE} wait --for=condition=Complete job/once --timeout=60s")
    [spec] = [pod["spec"] for pod in cluster.pods(NAMESPACE, **{"job-name": "once"})]
    [token] = [volume["name"] for volume in spec["volumes"] if "projected" in volume]
    assert token in [mount["name"] for mount in spec["containers"][0]["volumeMounts"]]
    assert [mount["name"] for mount in spec["initContainers"][0]["volumeMounts"]] == ["no-token"]
