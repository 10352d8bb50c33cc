import logging
import sys
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.commands import Cli, Outcome
from tests.support.control_plane import ControlPlane
from tests.support.http import ScriptedServer
from tests.support.processes import AMBIENT
from tests.support.served import served
from tests.support.service import Service
from webhook_sdk.cli import main as sdk_main

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    for item in items:
        if {"cluster", "packing_cluster", "plane"} & set(item.fixturenames):
            item.add_marker(pytest.mark.cluster)
        if item.get_closest_marker("cel") and sys.version_info >= (3, 15):
            item.add_marker(pytest.mark.skip("NOT TESTED: CEL has no wheel for this Python"))


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path):
    """No test can find a cluster that it did not start."""
    for name in AMBIENT:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("COLUMNS", raising=False)  # readline exports it to pytest's workers
    handlers = logging.getLogger().handlers[:]
    yield
    logging.getLogger().handlers = handlers


@pytest.fixture
def cli(tmp_path, capsys):
    return Cli(tmp_path, capsys)


@pytest.fixture
def sdk(capsys, monkeypatch, tmp_path):
    """Runs `descheduler-sdk` in this process and in the test's folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])

    def command(*arguments):
        capsys.readouterr()
        return Outcome(sdk_main([str(argument) for argument in arguments]), *capsys.readouterr())

    yield command
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def serve():
    """Starts scripted HTTP servers that last until the test ends."""
    with ExitStack() as stack:
        yield lambda script, tls=None: stack.enter_context(ScriptedServer(script, tls))


@pytest.fixture
def registered():
    """Serves an SDK function until the test ends, and gives its entry under `webhooks`."""
    with ExitStack() as stack:
        yield lambda function, **keys: stack.enter_context(served(function)) | keys


@pytest.fixture(scope="session")
def _control_plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("control-plane")) as plane:
        yield plane


@pytest.fixture
def cluster(_control_plane):
    """The real control plane, with nothing in it."""
    _control_plane.reset()
    return _control_plane


@pytest.fixture
def start_service(cluster, cli, tmp_path):
    """Starts hosts that last until the test ends. `policy` is its content, or a path."""
    numbers = count()

    def start(policy, *flags, kubeconfig=None, **options):
        file = policy if isinstance(policy, Path) else cli.file(policy)
        log = tmp_path / f"service-{next(numbers)}.log"
        return stack.enter_context(
            Service(kubeconfig or cluster.kubeconfig, file, log, *flags, **options)
        )

    with ExitStack() as stack:
        yield start
