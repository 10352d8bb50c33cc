"""The wheel works by itself, away from the checkout."""

import json
import os
import sys
import sysconfig
import zipfile

import pytest

from tests.support.processes import ROOT, run
from webhook_sdk.scaffold import LANGUAGES, write_project

pytestmark = pytest.mark.xdist_group("packaging")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    done = run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def site(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    offline = "--no-index", "--no-deps", "--no-compile", "--disable-pip-version-check"
    done = run(sys.executable, "-m", "pip", "install", *offline, "--target", folder, wheel)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture
def python(site, tmp_path):
    """With -S no .pth file is read, so the editable checkout cannot stand in for the wheel."""
    path = os.pathsep.join([str(site), *map(sysconfig.get_path, ("purelib", "platlib"))])

    def call(*words, cwd=tmp_path):
        done = run(sys.executable, "-S", *words, env={"PYTHONPATH": path}, cwd=cwd)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return call


def test_the_wheel_holds_the_schemas_and_the_licence_and_no_tests(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        for schema in (ROOT / "schemas").rglob("*.json"):
            assert archive.read(f"webhook_sdk/{schema.relative_to(ROOT)}") == schema.read_bytes()
    assert {name.split("/")[0] for name in names if "dist-info" not in name} == {
        "host",
        "webhook_sdk",
    }
    assert {"host/py.typed", "webhook_sdk/py.typed"} <= set(names)
    assert any(name.endswith("/LICENSE") for name in names)


@pytest.mark.parametrize(("platform", "required"), [("linux-gnu", True), ("linux-musl", False)])
def test_a_wheel_requires_cel_unless_it_is_built_on_musl(tmp_path, platform, required):
    program = (
        "import sysconfig, sys, hatchling.build\n"
        f"sysconfig.get_config_vars()['HOST_GNU_TYPE'] = 'x86_64-pc-{platform}'\n"
        "hatchling.build.build_wheel(sys.argv[1])"
    )
    assert run(sys.executable, "-c", program, tmp_path, cwd=ROOT).returncode == 0
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as archive:
        [name] = (name for name in archive.namelist() if name.endswith("/METADATA"))
        lines = archive.read(name).decode().splitlines()
    plain = [s for s in lines if s.startswith("Requires-Dist: cel") and "extra" not in s]
    assert [("3.15" in line) for line in plain] == [True] * required


def test_code_and_schemas_come_from_the_wheel(python, site):
    program = (
        "import sys, host, webhook_sdk.schema_files as files\n"
        f"assert {str(ROOT)!r} not in sys.path\n"
        "print(host.__path__[0], files.SCHEMAS, sep='\\n')"
    )
    places = python("-c", program).splitlines()
    assert places == [str(site / "host"), str(site / "webhook_sdk/schemas")]


def test_the_demo_runs(python, site):
    report = json.loads(python(site / "bin/descheduler-host", "demo", "-o", "json"))
    assert "Spot" in {entry["strategy"] for entry in report["evictions"]}


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_new_project_has_all_its_files(python, site, tmp_path, language):
    python(site / "bin/descheduler-sdk", "new", "mine", "--language", language)
    wanted = {path.name for path in write_project(tmp_path / "from-the-checkout", language)}
    assert {path.name for path in (tmp_path / "mine").iterdir()} == wanted


def test_a_new_project_passes_its_tests(python, site, tmp_path):
    sdk, project = site / "bin/descheduler-sdk", tmp_path / "mine"
    python(sdk, "new", "mine")
    assert "passed" in python(sdk, "test", "strategy:decide", cwd=project)
    assert "passed" in python(sdk, "test", "strategy:decide", "cases.yaml", cwd=project)
