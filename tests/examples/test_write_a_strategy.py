"""Follows the page word for word. Only the port is changed, to a free one."""

import re

import pytest

from tests.examples.pages import blocks, move_port, page, shell, terminal
from tests.support.processes import free_port
from webhook_sdk.testing import node, pod

SOURCES = {
    "python": ("python", "strategy.py"),
    "typescript": ("ts", "server.ts"),
    "go": ("go", "main.go"),
}


@pytest.mark.xdist_group("toolchains")
@pytest.mark.parametrize("language", SOURCES)
def test_from_new_to_an_eviction(cluster, toolchain, tmp_path, language):
    cluster.api.add(node("n1"), node("n2"), pod("flaky-1", "n1", restarts=6), pod("calm-1", "n1"))
    port = free_port()
    steps, _ = page("write-a-strategy").split("\n## Taking a strategy to production")
    start, rest = steps.replace("8080", str(port)).split("\n## 2.")
    introduction, *sections = re.split(r"^### ", start, flags=re.MULTILINE)
    assert not blocks(introduction, "sh")
    [section] = [text for text in sections if text.lower().startswith(f"{language}\n")]
    options = {"cwd": tmp_path, "env": {**toolchain(language), "KUBECONFIG": cluster.kubeconfig}}
    project = tmp_path / "restarts"

    with terminal("".join(blocks(section, "sh")), port, tmp_path / "server.log", **options):
        move_port(project / "policy.yaml", port)
        output = shell("".join(blocks(rest, "sh")), **options)

    assert [(seen.name, seen.code) for seen in cluster.evictions()] == [("flaky-1", 201)]
    assert "7 passed, 0 failed" in output
    assert re.search(r"Would evict.*web-1.*6 restarts.*Evicted.*flaky-1", output, re.DOTALL)
    fence, source = SOURCES[language]
    [rule], [case], [printed] = blocks(section, fence), blocks(rest, "yaml"), blocks(rest, "text")
    assert printed in output
    assert rule in (project / source).read_text()
    assert case in (project / "cases.yaml").read_text()
