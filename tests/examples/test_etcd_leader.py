"""The example moves the members of a real etcd, whose processes follow a StatefulSet's pods."""

import threading
from contextlib import ExitStack, suppress

import pytest
import requests
import yaml

from tests.support import binaries
from tests.support.drains import pods_on, start_on
from tests.support.processes import BIN, ROOT, Process, free_port, run, serving, wait_until
from tests.support.workloads import workload
from webhook_sdk.testing import check_handover, pod

EXAMPLE = ROOT / "examples/etcd-leader"
SERVE = [BIN / "descheduler-sdk", "serve", "etcd_leader:hand_over"]
NO_LITTER = {"PYTHONDONTWRITEBYTECODE": "1"}
NAMES = ["etcd-0", "etcd-1", "etcd-2"]
# A replacement is Ready at once, and its member starts only this much later.
START_SECONDS = 1.5


class Etcd:
    def __init__(self, folder, stack):
        self._folder, self._stack, self._processes = folder, stack, {}
        self.urls = {name: f"http://127.0.0.1:{free_port()}" for name in NAMES}
        self._peers = {name: f"http://127.0.0.1:{free_port()}" for name in NAMES}
        for name in NAMES:
            self.start(name)
        wait_until(lambda: all(self.status(name).get("leader") for name in NAMES), "a leader")

    def start(self, name):
        url, peer = self.urls[name], self._peers[name]
        command = [
            binaries.require("etcd"), f"--name={name}", f"--data-dir={self._folder / name}",
            f"--listen-client-urls={url}", f"--advertise-client-urls={url}",
            f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster={','.join(map('='.join, self._peers.items()))}",
        ]  # fmt: skip
        log = self._folder / f"{name}.log"
        self._processes[name] = self._stack.enter_context(Process(command, log))

    def kill(self, name):
        """At a SIGTERM it would hand its leadership over by itself."""
        self._processes[name].kill()

    def post(self, name, path, **fields):
        with requests.Session() as session, suppress(requests.RequestException):
            session.trust_env = False
            return session.post(f"{self.urls[name]}/v3/{path}", json=fields, timeout=10).json()
        return {}

    def status(self, name):
        return self.post(name, "maintenance/status")

    def leads(self, name):
        status = self.status(name)
        return "leader" in status and status["leader"] == status["header"]["member_id"]


@pytest.fixture
def etcd(tmp_path):
    with ExitStack() as stack:
        yield Etcd(tmp_path, stack)


@pytest.fixture
def url(etcd, tmp_path):
    port, env = free_port(), {"ETCD_ENDPOINTS": ",".join(etcd.urls.values()), **NO_LITTER}
    with serving([*SERVE, f"--port={port}"], port, tmp_path / "log", cwd=EXAMPLE, env=env):
        yield f"http://127.0.0.1:{port}/"


def example_policy(url, **handover):
    document = yaml.safe_load((EXAMPLE / "policy.yaml").read_text())
    document["webhooks"][0]["url"] = url
    document["webhooks"][0]["handover"] |= handover
    return document


@pytest.fixture
def drain(cluster, cli, url):
    start_on(cluster.api, "n1", workload("StatefulSet", "etcd", 3))

    def drained(**handover):
        policy = f"--policy-config-file={cli.file(example_policy(url, **handover))}"
        return cli("drain", "n1", f"--kubeconfig={cluster.kubeconfig}", policy, "--timeout=100s")

    return drained


def test_a_drain_takes_no_leader_and_no_member_that_the_quorum_needs(cluster, etcd, drain):
    seen, starts, latest = {}, [], {"revision": 0}

    def follow(item):
        name = item["metadata"]["name"]
        if "deletionTimestamp" in item["metadata"] and name not in seen:
            revisions = (etcd.status(each).get("header", {}).get("revision", 0) for each in NAMES)
            whole = all(int(revision) >= latest["revision"] for revision in revisions)
            seen[name] = {"leads": etcd.leads(name), "all have caught up": whole}
            etcd.kill(name)
            other = next(each for each in NAMES if each != name)
            written = etcd.post(other, "kv/put", key="a2V5", value="dmFsdWU=")
            latest["revision"] = int(written.get("header", {}).get("revision", 10**9))
            starts.append(threading.Timer(START_SECONDS, etcd.start, [name]))
            starts[-1].start()
        return True

    cluster.kubelets.handles = follow
    outcome = drain()
    cluster.kubelets.handles = lambda item: True
    serving_at_the_end = [bool(etcd.status(name)) for name in NAMES]
    for start in starts:
        start.join()
    assert (outcome.status, pods_on(cluster.api, "n1")) == (0, []), outcome.out
    assert seen == {name: {"leads": False, "all have caught up": True} for name in NAMES}
    assert (serving_at_the_end, latest["revision"]) == ([True] * 3, 4)


def test_no_live_member_moves_while_another_is_down(cluster, etcd, url, drain):
    leader = next(filter(etcd.leads, NAMES))
    check_handover(url, pod=pod(leader, "n1"))
    assert not etcd.leads(leader)

    etcd.kill(down := next(name for name in NAMES[:0:-1] if not etcd.leads(name)))
    outcome = drain(timeout="2s")
    assert (outcome.status, set(cluster.evicted()) - {down}) == (1, set())
    assert "waiting for etcd-" in outcome.out


def test_its_policy_is_valid_and_it_wants_its_endpoints(cli):
    assert cli("validate", EXAMPLE / "policy.yaml", "--strict").status == 0
    done = run(*SERVE, "--port=0", cwd=EXAMPLE, env=NO_LITTER)
    assert (done.returncode, "set ETCD_ENDPOINTS" in done.stderr) == (2, True)
