"""The shell commands of the README and the operator's guides, word for word on a real cluster.

Building, installing and reading a pod's log need a registry or a kubelet. tests/deploy covers them.
"""

import os
import re
from pathlib import Path

import pytest
import yaml

from tests.examples.pages import blocks, page, shell
from tests.support import binaries
from tests.support.policies import policy
from tests.support.processes import BIN, ROOT
from webhook_sdk.testing import node, pod

ELSEWHERE = re.compile(r"^(make|pip|helm|kubectl .* logs) .*\n", re.MULTILINE)
LEDGER = "descheduler/descheduler-host-ledger"


def no_objection(call):
    envelope = {key: call.json[key] for key in ("apiVersion", "uid")}
    return {**envelope, "kind": "VetoResponse", "vetoes": []}


@pytest.fixture
def follow(cluster, serve, tmp_path):
    """The pod shop/web-1 is on a tainted node, and policy.yaml is committed."""
    names = ("descheduler", "payments")
    spaces = ({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": n}} for n in names)
    cluster.api.add(*spaces, node("n1", taints=["old:NoSchedule"]), node("n2"))
    cluster.api.add(pod("web-1", "n1", namespace="shop"))
    rules = policy(
        {"RemovePodsViolatingNodeTaints": {}},
        vetoes=["ChangeFreeze"],
        webhooks=[{"name": "ChangeFreeze", "url": serve(no_objection).url}],
        safety={"ledger": LEDGER},
        history={"enabled": True},
    )
    (tmp_path / "policy.yaml").write_text(yaml.safe_dump(rules))
    folders = Path(binaries.require("kubectl")).parent, BIN, os.environ["PATH"]
    env = {"KUBECONFIG": cluster.kubeconfig, "PATH": os.pathsep.join(map(str, folders))}

    def run(script):
        return shell(script, cwd=tmp_path, env=env)

    run("git init -qb main; git add policy.yaml; git -c user.name=a -c user.email=a commit -qm a")
    run(f"kubectl apply -f {ROOT}/deploy/chart/crds")
    run("kubectl wait crd --all --for=condition=Established")
    yield lambda text: run(ELSEWHERE.sub("", "".join(blocks(text, "sh"))))
    for key in ("window", "do-not-evict"):  # namespaces outlive the test
        run(f"kubectl annotate namespace shop payments descheduler-host.io/{key}-")


def test_the_first_steps_show_the_eviction_and_make_none(cluster, follow):
    for text in ((ROOT / "README.md").read_text(), page("switching")):
        assert re.search(r"The policy is valid.*Would evict.*shop/web-1", follow(text), re.DOTALL)
    assert cluster.evictions() == []


def test_an_eviction_and_the_jobs_that_come_after_it(cluster, follow, tmp_path):
    follow(page("commands"))
    assert cluster.evicted() == ["web-1"]
    output = follow(page("operating"))
    assert output.count("RemovePodsViolatingNodeTaints") >= 4
    assert "The policy settles" in output
    assert "ChangeFreeze" in (tmp_path / "comment.md").read_text()


@pytest.mark.parametrize("name", ["moves", "policy", "webhooks"])
def test_a_pages_first_policy_is_valid(cli, name):
    checked = cli("validate", cli.file(blocks(page(name), "yaml")[0]), "--strict")
    assert (checked.status, checked.err) == (0, "")
