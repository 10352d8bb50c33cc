"""The host and the SDK each install outside the checkout, alone or together, with no registry."""

import re
import shutil
import sys
import tomllib
import venv
import zipfile
from importlib import metadata

import pytest
import requests
from packaging.requirements import Requirement

from tests.support.processes import ROOT, Process, run
from webhook_sdk.scaffold import LANGUAGES
from webhook_sdk.version import __version__

pytestmark = pytest.mark.xdist_group("packaging")

HOST, SDK = "descheduler-host", "descheduler-sdk"
USE_LAYOUT = "import webhook_sdk as sdk; sdk.Layout(sdk.StrategyRequest(uid='r1'))"


def succeed(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build_wheel(source, folder):
    # Without -P, the SDK's selectors.py would hide the standard library's.
    succeed(
        sys.executable, "-P", "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=source
    )
    return next(folder.glob("*.whl"))


def required_by(distribution, extra=""):
    """The distributions that it needs, directly or not, as the tests' own Python has them."""
    found = {}
    for requirement in map(Requirement, distribution.requires or ()):
        if not requirement.marker or requirement.marker.evaluate({"extra": extra}):
            needed = metadata.distribution(requirement.name)
            found |= {needed.name: needed, **required_by(needed)}
    return found


class Environment:
    """A new virtual environment. It borrows only the dependencies that a distribution declares."""

    def __init__(self, folder):
        venv.create(folder / "venv", symlinks=True)
        self.folder, self.bin = folder, folder / "venv/bin"
        self.site = next(folder.glob("venv/lib/python*/site-packages"))
        self.options = {"env": {"PYTHONPATH": ""}, "cwd": folder}

    def pip(self, *words):
        succeed(
            sys.executable, "-m", "pip", "--python", self.bin / "python", *words, **self.options
        )

    def install(self, name, wheel, extra=""):
        self.pip("install", "--no-index", "--no-deps", "--no-compile", wheel)
        [installed] = metadata.distributions(name=name, path=[str(self.site)])
        needed = required_by(installed, extra).values()
        for each in needed:
            for top in {file.parts[0] for file in each.files} - {"..", "__pycache__"}:
                if not (self.site / top).exists():
                    (self.site / top).symlink_to(each.locate_file(top))
        return [installed, *needed]

    def succeed(self, program, *words):
        return succeed(self.bin / program, *words, **self.options)

    def python_error(self, code):
        catching = f"try: {code}\nexcept ImportError as error: print(error)"
        return self.succeed("python", "-c", catching)


@pytest.fixture
def environment(tmp_path):
    return Environment(tmp_path)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """It holds the working tree, so that changes are tested before they are committed."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("host", "webhook_sdk", "schemas", "tools"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = "git", "-c", "user.name=Test", "-c", "user.email=test@example.com"
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
        succeed(*git, *words, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheels(repository, tmp_path_factory):
    """pip builds each from its git URL, which is also the first step of installing from one."""
    built = {}
    for name, fragment in ((HOST, ""), (SDK, "#subdirectory=webhook_sdk")):
        folder = tmp_path_factory.mktemp("wheel")
        offline = "--no-index", "--no-deps", "--no-build-isolation"
        url = f"git+{repository.as_uri()}{fragment}"
        succeed(sys.executable, "-m", "pip", "wheel", *offline, url, cwd=folder)
        [built[name]] = folder.glob("*.whl")
    return built


def files_in(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist() if "dist-info" not in name}


def test_the_sdk_alone_is_small_and_serves_a_new_project(environment, wheels):
    installed = environment.install(SDK, wheels[SDK])
    paths = (file.locate() for each in installed for file in each.files)
    assert 2**20 < sum(path.stat().st_size for path in paths if path.exists()) < 30 * 2**20
    for language in LANGUAGES:
        environment.succeed(SDK, "new", language, "--language", language)
    command = environment.bin / SDK, "serve", "strategy:decide", "--port=0"
    options = {**environment.options, "cwd": environment.folder / "python"}
    with Process(command, environment.folder / "log", **options) as process:
        url = process.wait_until(lambda: re.search(r"http://\S+", process.output), "its URL")[0]
        crashing = {
            "uid": "p1",
            "name": "web-1",
            "containers": [{"name": "app", "restartCount": 1000}],
        }
        reply = requests.post(url, json={"uid": "r1", "candidates": [crashing]}, timeout=30)
    assert [decision["podUID"] for decision in reply.json()["evictions"]] == ["p1"]


def test_the_sdk_alone_says_what_else_to_install(environment, wheels):
    environment.install(SDK, wheels[SDK])
    assert "needs descheduler-host" in environment.python_error("import webhook_sdk.testing")
    assert "Layout needs numpy" in environment.python_error(USE_LAYOUT)
    environment.succeed(SDK, "new", "mine")
    for command in ("test", "registration"):
        words = environment.bin / SDK, command, "strategy:decide"
        done = run(*words, env={"PYTHONPATH": "mine"}, cwd=environment.folder)
        assert (done.returncode, "needs descheduler-host" in done.stderr) == (2, True)


def test_with_the_extra_every_module_but_the_harness_loads(environment, wheels):
    environment.install(SDK, wheels[SDK], "numpy")
    sources = (name for name in files_in(wheels[SDK]) if name.endswith(".py"))
    modules = [
        name.removesuffix(".py").replace("/", ".")
        for name in sources
        if not re.search("/templates/|/testing.py|__init__", name)
    ]
    assert "webhook_sdk.server" in modules
    assert environment.python_error(f"import {', '.join(modules)}; {USE_LAYOUT}") == ""


def test_the_host_alone_gives_both_commands(environment, wheels):
    installed = environment.install(HOST, wheels[HOST])
    assert not [text for text in installed[0].requires if "descheduler" in text]
    assert __version__ in environment.succeed(HOST, "version")
    environment.succeed(SDK, "new", "mine")
    environment.options["cwd"] /= "mine"
    assert " 0 failed" in environment.succeed(SDK, "test", "strategy:decide", "cases.yaml")


def test_either_may_be_installed_over_the_other(wheels):
    assert files_in(wheels[SDK]).items() < files_in(wheels[HOST]).items()
    host, sdk = (
        tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]
        for folder in (".", "webhook_sdk")
    )
    assert {*sdk["dependencies"], *sdk["optional-dependencies"]["numpy"]} < {*host["dependencies"]}
    assert (ROOT / "webhook_sdk/LICENSE").read_text() == (ROOT / "LICENSE").read_text()


def test_the_host_says_when_the_sdks_distribution_has_broken_it(environment, wheels, repository):
    environment.install(HOST, wheels[HOST])
    environment.install(SDK, wheels[SDK])
    assert environment.python_error("import host") == ""
    source = shutil.copytree(repository / "webhook_sdk", environment.folder / "source")
    (source / "version.py").write_text('__version__ = "99.0"\n')
    environment.install(SDK, build_wheel(source, environment.folder / "dist"))
    assert "descheduler-sdk 99.0 has overwritten" in environment.python_error("import host")
    environment.pip("uninstall", "--yes", SDK)
    assert "install only the host" in environment.python_error("import host")
