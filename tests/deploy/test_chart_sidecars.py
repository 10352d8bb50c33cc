"""Strategies in the host's pod. tests/e2e runs one on a real kubelet."""

import pytest

from tests.deploy.helm import render, template

SPOT = {"name": "spot", "image": "spot:1", "port": 8080}
TOKEN_PATH = "/var/run/secrets/kubernetes.io/serviceaccount"


@pytest.mark.parametrize("kind", ["Deployment", "CronJob"])
def test_a_sidecar_starts_before_the_host_and_has_no_token(kind):
    manifests = render(kind=kind, strategySidecars=[SPOT], initContainers=[{"name": "first"}])
    first, sidecar = manifests.pod["initContainers"]
    assert first == {"name": "first"}
    assert sidecar["restartPolicy"] == "Always"
    assert sidecar["startupProbe"]["httpGet"] == {"path": "/healthz", "port": 8080}
    assert sidecar["securityContext"] == manifests.container["securityContext"]
    [mount] = sidecar["volumeMounts"]
    assert mount["mountPath"] == TOKEN_PATH
    assert {"name": mount["name"], "emptyDir": {}} in manifests.pod["volumes"]
    assert mount not in manifests.container["volumeMounts"]


def test_a_sidecars_own_keys_replace_the_defaults():
    own = {"args": ["--port=8080"], "startupProbe": {"exec": {"command": ["/ready"]}}}
    mounts = {"volumeMounts": [{"name": "prices", "mountPath": "/prices"}]}
    [sidecar] = render(strategySidecars=[SPOT | own | mounts]).pod["initContainers"]
    assert own.items() <= sidecar.items()
    assert "port" not in sidecar
    assert [mount["mountPath"] for mount in sidecar["volumeMounts"]] == ["/prices", TOKEN_PATH]


def test_the_cleanup_job_has_no_sidecar():
    moves = {"moves": {"surge": "SingleReplica"}}
    job = render(strategySidecars=[SPOT], deschedulerPolicy=moves).one("Job")
    assert "initContainers" not in job["spec"]["template"]["spec"]


@pytest.mark.parametrize(
    ("sidecars", "cause"),
    [
        ([{"name": "spot", "image": "spot:1"}], "port"),
        ([SPOT | {"port": 10258}], "spot needs a port of its own"),
        ([SPOT, SPOT | {"name": "twin"}], "twin needs a port of its own"),
        ([SPOT | {"volumeMounts": [{"name": "token", "mountPath": "/t"}]}], "host's credentials"),
    ],
)
def test_a_sidecar_that_cannot_work_safely_is_refused(sidecars, cause):
    done = template(
        {"strategySidecars": sidecars, "extraServiceAccountVolumes": [{"name": "token"}]}
    )
    assert done.returncode != 0
    assert cause in done.stderr
