"""Each example, started as its README says, through the harness and the host."""

import shutil
import sys
from contextlib import ExitStack
from datetime import datetime

import pytest
import yaml

from tests.examples.pages import blocks, move_port, shell, terminal
from tests.support import binaries
from tests.support.processes import ROOT, free_port, run, wait_until
from tests.support.resources import install_crd
from webhook_sdk.testing import NOW, node, pod

EXAMPLES = ROOT / "examples"
SERVERS = {
    "gpu-fault": "python",
    "change-freeze": "python",
    "right-size": "node",
    "cheaper-nodes": "go",
    "gang-mover": "go",
    "slow-solver": "typescript",
}


def test_no_example_is_left_out():
    found = {file.parent.name for file in EXAMPLES.glob("*/cases.yaml")}
    assert found == {*SERVERS, "stuck-unready"}
    assert all(f"[{name}]({name})" in (EXAMPLES / "README.md").read_text() for name in found)


@pytest.fixture
def start(toolchain, tmp_path):
    """Starts a copy of an example. Gives its folder, and the README's command that tests it."""

    def started(name):
        folder, port = shutil.copytree(EXAMPLES / name, tmp_path / name), free_port()
        move_port(folder / "policy.yaml", port)
        move_port(folder / "README.md", port)
        server, commands = blocks((folder / "README.md").read_text(), "sh")
        env = toolchain(SERVERS[name])
        stack.enter_context(terminal(server, port, tmp_path / "log", cwd=folder, env=env))
        return folder, commands.splitlines()[0]

    with ExitStack() as stack:
        yield started


@pytest.mark.xdist_group("toolchains")
@pytest.mark.parametrize("name", SERVERS)
def test_a_webhook_passes_the_harness_and_its_policy_works(start, cli, name):
    folder, test = start(name)
    assert shell(test, cwd=folder).endswith(" passed, 0 failed\n")
    assert shell(test.removesuffix("cases.yaml"), cwd=folder).endswith("7 passed, 0 failed\n")
    assert cli("validate", folder / "policy.yaml", "--strict").status == 0

    case = next(yaml.safe_load_all((folder / "cases.yaml").read_text()))
    now = datetime.fromisoformat(case["now"]) if "now" in case else NOW
    objects = [node(**n) for n in case["nodes"]] + [pod(**p, now=now) for p in case["pods"]]
    policy = (folder / "policy.yaml").read_text()
    outcome = cli.plan(policy, objects + case.get("objects", []), "--now", now.isoformat())
    assert (outcome.status, outcome.evicted) == (0, case["evicted"])


def test_the_resource_passes_the_harness_and_evicts_on_a_cluster(cluster, cli):
    folder = EXAMPLES / "stuck-unready"
    test, _ = blocks((folder / "README.md").read_text(), "sh")
    assert shell(test, cwd=folder).endswith("1 passed, 0 failed\n")

    install_crd(cluster.api)
    long_ago = {"now": datetime.fromisoformat("2020-01-01T00:00:00Z")}
    pods = pod("stuck-1", "n1", ready=False, **long_ago), pod("well-1", "n1", **long_ago)
    cluster.api.add(node("n1"), node("n2"), *pods)
    kubectl = binaries.require("kubectl"), "--kubeconfig", cluster.kubeconfig
    applied = run(*kubectl, "apply", "-f", folder / "strategy.yaml")
    assert applied.returncode == 0, applied.stderr
    cli.evict((folder / "policy.yaml").read_text(), cluster.kubeconfig)
    assert cluster.evicted() == ["stuck-1"]


def test_the_python_examples_are_strictly_typed(tmp_path):
    files = sorted(EXAMPLES.glob("*/*.py"))
    done = run(sys.executable, "-m", "mypy", "--strict", "--cache-dir", tmp_path, *files, cwd=ROOT)
    assert done.stdout == f"Success: no issues found in {len(files)} source files\n"


@pytest.mark.xdist_group("toolchains")
def test_the_gang_mover_moves_all_of_a_gang_or_none(start, cluster, cli):
    folder, _ = start("gang-mover")
    gang = {"labels": {"scheduling.x-k8s.io/pod-group": "train"}}
    members = [pod(f"train-{n}", on, **gang) for n, on in enumerate(("old", "new", "new"))]
    cluster.api.add(node("old", unschedulable=True), node("new"), *members)
    document = yaml.safe_load((folder / "policy.yaml").read_text())
    [webhook] = document["webhooks"]

    def evict(**changes):
        return cli.evict({**document, "webhooks": [webhook | changes]}, cluster.kubeconfig)

    assert (
        "include: [otherPods, unreadyNodes, eligibleNodes]" in evict(include=[]).errors["GangMover"]
    )
    assert [*evict(maxEvictionsPerCycle=2).refused.values()] == ["GroupRefused"] * 3
    assert cluster.evictions() == []
    [group] = evict(compress=True).report["groups"]
    assert (group["name"], group["pace"], group["moved"]) == ("default/train", "Together", 3)
    assert cluster.evicted() == ["train-0", "train-1", "train-2"]


def test_the_gpu_fault_example_reacts_to_a_condition(start, cluster, start_service):
    folder, _ = start("gpu-fault")
    api, gpu = cluster.api, {"nvidia.com/gpu": "1"}
    using = {"containers": [{"name": "app", "image": "app", "resources": {"limits": gpu}}]}
    api.add(node("n1", resources=gpu), node("n2", resources=gpu))
    api.add(pod("train-1", "n1", spec=using), pod("web-1", "n1"))
    start_service(yaml.safe_load((folder / "policy.yaml").read_text())).finished(1)
    assert cluster.evicted() == []

    api.patch(
        "/api/v1/nodes/n1/status",
        {"status": node("n1", conditions={"GpuUnhealthy": True})["status"]},
    )

    assert wait_until(cluster.evicted, "the eviction") == ["train-1"]
    [taint] = api.get("/api/v1/nodes/n1")["spec"]["taints"]
    assert taint["key"] == "descheduler-host.io/closed"
