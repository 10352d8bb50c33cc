"""Values that the real API server accepts, although no sound client would write them."""

import pytest

from tests.support.binaries import require
from tests.support.control_plane import ControlPlane
from tests.support.policies import EVERY_RUNNING_POD, policy
from tests.support.processes import run, wait_until
from tests.support.service import Service
from webhook_sdk.testing import node, pod

pytestmark = pytest.mark.cluster

RULES = policy(EVERY_RUNNING_POD)
TIMES = ["0001-01-01T00:00:00+01:00", "0000-01-01T00:00:00+01:00", "9999-12-31T23:59:59-01:00"]
READ = ["deep", "digits", "exponent", "time-0", "time-1", "time-2", "web"]
DEEP_FIELDS = (
    '{"metadata":{"managedFields":[{"manager":"a","operation":"Update","apiVersion":"v1",'
    '"fieldsType":"FieldsV1","fieldsV1":' + '{"f:]":' * 3000 + "{}" + "}" * 3000 + "}]}}"
)


def limited(name, limit):
    resources = {"requests": {"memory": "1Mi"}, "limits": {"memory": limit}}
    return pod(
        name, "n1", spec={"containers": [{"name": "a", "image": "a", "resources": resources}]}
    )


def add_odd_pods(api):
    api.add(
        limited("exponent", "1e1002"),
        limited("digits", "9" * 70),
        pod("greedy", "n2", memory="1e1002"),
        pod("deep", "n1"),
        *(
            pod(f"time-{n}", "n1", status={"conditions": [{"type": "A", "lastTransitionTime": at}]})
            for n, at in enumerate(TIMES)
        ),
    )
    assert api.send("PATCH", "/api/v1/namespaces/default/pods/deep", data=DEEP_FIELDS).ok
    api.add(pod("web", "n1", annotations={"a.example/b": "._5"}))


def assert_planned(report):
    assert sorted(entry["name"] for entry in report["evictions"]) == READ
    [warning] = (w for w in report["warnings"] if "has no " not in w["message"])
    assert warning["message"].startswith("Pod default/greedy cannot be read (it requests more")


@pytest.fixture
def plane(tmp_path):
    """Of its own, since Go clients such as the controllers cannot read some of these times."""
    (folder := tmp_path / "plane").mkdir()
    with ControlPlane(folder, controllers=False) as started:
        started.api.add(node("n1"), node("n2"))
        yield started


def test_watches_lists_and_snapshots_go_on(plane, cli, tmp_path):
    rules, access = cli.file(RULES), ("--kubeconfig", plane.kubeconfig)
    with Service(plane.kubeconfig, rules, tmp_path / "log", "--dry-run") as service:
        service.finished(1)
        add_odd_pods(plane.api)
        wait_until(lambda: len(service.cycle()["evictions"]) >= len(READ), "the watch")
        assert_planned(service.cycle())

    assert_planned(cli("plan", *access, "--policy-config-file", rules, "-o=json").report)
    assert_planned(cli.plan(RULES, cli("snapshot", *access).out).report)
    for form in ("json", "yaml"):
        written = run(require("kubectl"), *access, "get", "nodes,pods", "-A", "-o", form)
        assert_planned(cli.plan(RULES, written.stdout).report)
