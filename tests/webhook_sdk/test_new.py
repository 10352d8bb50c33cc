"""`descheduler-sdk new` and `update-types`. tests/examples runs the projects."""

import re

import pytest
import trustme
import yaml

from tests.deploy.helm import render
from webhook_sdk.scaffold import LANGUAGES
from webhook_sdk.targets import import_function


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_project_is_whole_and_named(sdk, cli, tmp_path, language):
    assert sdk("new", "old-pods", "--language", language).status == 0
    files = {file.name: file.read_text() for file in (tmp_path / "old-pods").iterdir()}
    assert files.keys() > {"README.md", "Dockerfile", "cases.yaml", "policy.yaml", "manifests.yaml"}
    assert not re.search("template.?name", "".join(files.values()), re.IGNORECASE)
    assert "main: OldPods" in cli("validate", "old-pods/policy.yaml", "--strict").out
    copied = re.findall(r"^COPY (?!--from|wheels/)(.*) \S+$", files["Dockerfile"], re.MULTILINE)
    assert copied
    assert all([*(tmp_path / "old-pods").glob(name)] for line in copied for name in line.split())


@pytest.mark.parametrize("name", ["1st", "a b", "a$b", ".", "x" * 64])
def test_a_bad_name_writes_nothing(sdk, tmp_path, name):
    outcome = sdk("new", name)
    assert (outcome.status, [*tmp_path.iterdir()]) == (2, [])
    assert "such as old-pods" in outcome.err


def test_nothing_is_overwritten(sdk, tmp_path):
    sdk("new", "mine")
    (tmp_path / "mine/strategy.py").write_text("my work")
    assert sdk("new", "mine").status == 2
    assert (tmp_path / "mine/strategy.py").read_text() == "my work"


def test_two_projects_can_share_a_process(sdk):
    sdk("new", "one")
    sdk("new", "two")
    functions = [import_function(f"{folder}/strategy.py:decide") for folder in ("one", "two")]
    assert [function.name for function in functions] == ["One", "Two"]


def test_the_values_register_the_service_and_both_policies_check_their_args(sdk, cli, tmp_path):
    sdk("new", "old-pods")
    folder = tmp_path / "old-pods"
    values = yaml.safe_load((folder / "values.yaml").read_text())
    _, service, _ = yaml.safe_load_all((folder / "manifests.yaml").read_text())
    [registration] = values["deschedulerPolicy"]["webhooks"]
    assert registration["service"]["name"] == service["metadata"]["name"]
    assert registration["service"]["port"] == service["spec"]["ports"][0]["port"]
    registration["caBundle"] = trustme.CA().cert_pem.bytes().decode()
    for text in render(**values).policy, (folder / "policy.yaml").read_text():
        assert cli("validate", cli.file(text)).status == 0
        assert (
            "maxRestart" in cli("validate", cli.file(text.replace("Restarts: 5", "Restart: 5"))).err
        )


@pytest.mark.parametrize(("language", "name"), [("go", "wire.go"), ("typescript", "wire.ts")])
def test_only_the_generated_types_are_updated(sdk, tmp_path, language, name):
    sdk("new", "mine", "--language", language)
    types, readme = tmp_path / "mine" / name, tmp_path / "mine/README.md"
    latest = types.read_text().replace("package main", "package wire")
    types.write_text(latest[:500])
    readme.write_text("my work")
    assert sdk("update-types", "mine").out == f"updated mine/{name}\n"
    assert (types.read_text(), readme.read_text()) == (latest, "my work")
    assert sdk("update-types", "mine").out == f"mine/{name} is up to date\n"


def test_types_that_were_not_generated_are_left_alone(sdk, tmp_path):
    assert "has no wire.go or wire.ts" in sdk("update-types").err
    (tmp_path / "wire.go").write_text("package mine")
    outcome = sdk("update-types")
    assert (outcome.status, (tmp_path / "wire.go").read_text()) == (2, "package mine")
    assert "left alone" in outcome.err
