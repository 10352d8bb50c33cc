"""What the reference pages show is true."""

import importlib
import json
import re
import runpy
import sys

import pytest
import yaml
from jsonschema import validate

from tests.examples.pages import blocks, page, shell
from tests.host.strategies.packing.clusters import closing, loaded
from tests.support.policies import policy
from tests.support.processes import run
from tests.support.resources import resource
from webhook_sdk import Container, Node, Pod, testing
from webhook_sdk.schema_files import load_schema
from webhook_sdk.testing import disruption_budget, node, pod


def quoted(text):
    return re.findall(r"`([^`]+)`", text)


def test_the_protocols_examples_follow_the_schemas():
    messages = [json.loads(text) for text in blocks(page("protocol"), "json")]
    assert len({message["kind"] for message in messages}) == 11
    for message in messages:
        name = re.sub(r"(?<=.)(?=[A-Z])", "-", message["kind"]).lower()
        schema = load_schema(f"wire/v1/{name}")
        # Requests may have unknown fields, but the page may not show one.
        for definition in (schema, *schema.get("$defs", {}).values()):
            definition["additionalProperties"] = False
        validate(message, schema)


@pytest.mark.parametrize("view", [Pod, Container, Node])
def test_the_protocol_lists_each_field_of_a_view(view):
    [row] = re.findall(rf"^\| {view.__name__} \|(.*)", page("protocol"), re.MULTILINE)
    assert tuple(quoted(row)) == view.__struct_encode_fields__


@pytest.mark.parametrize("module", ["webhook_sdk", "webhook_sdk.testing", "host"])
def test_the_public_names_are_those_listed(module):
    table = page("python").partition("## Public names")[2]
    rows = [row.split("|") for row in table.splitlines() if row.startswith(f"| `{module}` |")]
    listed = [name for row in rows for name in quoted(row[3])]
    assert sorted(listed) == sorted(importlib.import_module(module).__all__)


@pytest.fixture
def python_files(cli):
    """The blocks of the Python page, saved under the names in their first lines."""
    for text in blocks(page("python"), "(?:python|yaml)"):
        cli.file(text, text.splitlines()[0].removeprefix("# "))


@pytest.mark.usefixtures("python_files")
def test_the_python_pages_programs_run(cli, tmp_path):
    old = {"age": "100000h"}
    pods = pod("web-1", "n1", **old), pod("db-1", "n1", labels={"leader": "true"}, **old)
    items = [node("n1"), node("n2"), *pods]
    cli.file({"apiVersion": "v1", "kind": "List", "items": items}, "cluster.json")
    assert shell("python report.py", cwd=tmp_path) == "default web-1 too old\n"
    validated = shell("python my_descheduler.py validate policy.yaml", cwd=tmp_path)
    assert "OldPods, subject to KeepLeaders" in validated


@pytest.mark.usefixtures("python_files")
def test_the_python_pages_plan_chooses_another_pod(tmp_path):
    function = runpy.run_path(str(tmp_path / "one_per_node.py"))["one_per_node"]
    pods = pod("a-1", "n1", labels={"app": "a"}), pod("b-1", "n1"), pod("c-1", "n1")
    objects = [
        node("n1", unschedulable=True),
        node("n2"),
        *pods,
        disruption_budget("a", selector={"app": "a"}),
    ]
    assert testing.run(function, objects).evicted == ["b-1"]


@pytest.mark.usefixtures("python_files")
def test_the_python_pages_drain_moves_all_pods_or_none(cli, tmp_path):
    drain = runpy.run_path(str(tmp_path / "drain.py"))["drain"]
    rules = closing({"Drain": {"node": "a"}}, steer=True)
    plans = (cli.plan(rules, loaded(a=[1, cpu], b=[2]), strategies=[drain]) for cpu in (4, 5))
    assert [plan.evicted for plan in plans] == [["a0", "a1"], []]


@pytest.mark.usefixtures("python_files")
def test_the_python_pages_state_and_ranker_work(cli, tmp_path):
    page_has = runpy.run_path(str(tmp_path / "patient.py"))
    pods = [{"name": "a-1", "node": "n1", "restarts": 1}, {"name": "b-1", "node": "n1"}]
    nodes = [{"name": "n1", "unschedulable": True}, {"name": "n2"}]
    case = {"nodes": nodes, "pods": pods, "evicted": ["b-1", "a-1"]}
    testing.check_cases(page_has["restarts"], cli.file(case))
    pods[0]["ready"] = False
    case |= {"evicted": [], "then": [{"evicted": []}, {"evicted": ["a-1"]}]}
    testing.check_cases(page_has["patient"], cli.file(case))


@pytest.mark.usefixtures("python_files")
def test_the_python_pages_migration_passes_the_harness(cli, tmp_path):
    platform = """
copies = {}
def is_busy(pod): return False
def clone(pod, on): return copies.setdefault(pod.uid, "twin")
def replacement_of(namespace, uid): return copies.get(uid)
"""
    cli.file(platform, "my_platform.py")
    assert shell("descheduler-sdk test mover:start", cwd=tmp_path).endswith("5 passed, 0 failed\n")


def test_the_moving_pages_policies_are_valid(cli):
    documents = blocks(page("moving-pods"), "yaml")
    assert [cli("validate", cli.file(text), "--strict").err for text in documents] == [""] * 3


def test_the_testing_pages_case_and_tests_pass(tmp_path):
    shell("descheduler-sdk new restarts", cwd=tmp_path)
    project = tmp_path / "restarts"
    [case], [tests] = blocks(page("testing"), "yaml"), blocks(page("testing"), "python")
    (project / "cases.yaml").write_text(case)
    (project / "test_strategy.py").write_text(tests)
    validate(yaml.safe_load(case), load_schema("case/v1"))
    assert "2 passed" in run(sys.executable, "-m", "pytest", "-q", cwd=project).stdout


@pytest.mark.cel
def test_the_resource_pages_strategy_and_expressions_choose(cli):
    crashing = [{"name": "app", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]
    crashing[0]["lastState"] = {"terminated": {"reason": "OOMKilled"}}
    shape = {"cpu": 5, "age": "200h", "labels": {"tier": "batch"}, "priority": -1}
    cluster = [
        node("n1", labels={"spot": "true"}, taints=["old:NoSchedule"]),
        node("n2"),
        pod("odd-1", "n1", status={"containerStatuses": crashing}, **shape),
        pod("plain-1", "n2", owner="ReplicaSet/odd", status={"startTime": None}),
    ]
    strategy, document = blocks(page("resource"), "yaml")
    assert cli.plan(document, [*cluster, yaml.safe_load(strategy)]).evicted == ["odd-1"]

    table = page("resource").partition("| To choose pods that | `when` |")[2].partition("\n\n")[0]
    assert len(quoted(table)) > 5
    for when in quoted(table):
        outcome = cli.plan(policy({"rule": {}}), [*cluster, resource(when)])
        assert (outcome.evicted, outcome.warnings) == (["odd-1"], []), when


def test_the_teams_pages_policy_is_valid(cli):
    _, settings = blocks(page("teams"), "yaml")
    document = policy({"RemoveDuplicates": {}}) | yaml.safe_load(settings)
    assert cli("validate", cli.file(document), "--strict").err == ""
