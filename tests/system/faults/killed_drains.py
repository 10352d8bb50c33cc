"""The command `drain`, and then the guard, killed at each of their writes. Exits 1 on a fault."""

import json
import sys
import tempfile
import threading
from itertools import count, product
from pathlib import Path

from tests.support.control_plane import ControlPlane
from tests.support.drains import (
    budget,
    cordon,
    drain_ledgers,
    evict,
    fewest_ready,
    pods_on,
    register_guard,
    start_on,
)
from tests.support.moves import LEDGER, await_no_marks, certificate_flags
from tests.support.processes import BIN, Process, free_port, run, wait_until
from tests.support.service import Service
from tests.support.workloads import running, workload
from tests.system.faults.proxy import Interrupt, Proxy, Withhold

REPLICAS = {"solo": 1, "db": 2}
GUARDING = {
    "apiVersion": "descheduler/v1alpha2",
    "safety": {"ledger": LEDGER},
    "moves": {"surge": "Always", "guardDrains": True},
}
# The host is killed before the API server has the write, or before it hears the answer.
MOMENTS = {"before": Withhold, "after": Interrupt}


class Killer:
    """It kills its `victim` at the write with that number, counted from 1."""

    def __init__(self, plane, proxy, moment, step):
        self.victim, self.struck, writes = None, threading.Event(), count(1)
        token = {"token": plane.tokens["admin"]}
        self.kubeconfig = plane.write_kubeconfig("proxied", token, proxy.url)

        def is_chosen(exchange):
            changes = exchange.method != "GET" and not exchange.path.endswith(("reviews", "events"))
            return changes and next(writes) == step

        proxy.inject(MOMENTS[moment](self._kill), is_chosen)

    def _kill(self, exchange):
        self.victim.kill()
        self.struck.set()


def build(plane):
    plane.reset()
    solo, db = workload("Deployment", "solo", 1), workload("StatefulSet", "db", 2)
    start_on(plane.api, "n1", solo, db, budget("solo", minAvailable=1))
    plane.kubelets.start_seconds = 0.2


def assert_nothing_is_left(plane):
    await_no_marks(plane.api)
    for app, replicas in REPLICAS.items():
        running(plane.api, app, replicas)
    assert not pods_on(plane.api, "n1")
    assert len(plane.evicted()) == sum(REPLICAS.values()), plane.evicted()


def kill_drain(plane, folder, moment, step):
    """The same command is run again. Returns whether there was such a write."""
    build(plane)
    command = BIN / "descheduler-host", "drain", "n1", "--timeout=60s"
    with fewest_ready(plane.api) as fewest, Proxy(plane) as proxy:
        killer = Killer(plane, proxy, moment, step)
        with Process([*command, f"--kubeconfig={killer.kubeconfig}"], folder / "log") as first:
            killer.victim = first
            first.wait()
        again = run(*command, f"--kubeconfig={plane.kubeconfig}")
    assert again.returncode == 0, again.stdout + again.stderr
    assert fewest == {"solo": 1, "db": 1}, fewest
    assert not drain_ledgers(plane.api)
    assert_nothing_is_left(plane)
    return killer.struck.is_set()


def kill_guard(plane, folder, moment, step):
    """No held eviction may wait for the next host. Returns whether there was such a write."""
    build(plane)
    api, port, policy = plane.api, free_port(), folder / "policy.json"
    policy.write_text(json.dumps(GUARDING))
    uids = {name: pod["metadata"]["uid"] for name, pod in api.pods().items()}

    def serve(kubeconfig):
        return Service(kubeconfig, policy, folder / "log", *certificate_flags(plane), port=port)

    def drain_once():
        was_dead = killer.struck.is_set()
        for name, uid in list(uids.items()):
            answer = evict(api, name, deleteOptions={"preconditions": {"uid": uid}})
            assert not (was_dead and "descheduler-host" in answer.text), answer.text
            if answer.status_code == 201:
                del uids[name]
        return was_dead or not uids

    with Proxy(plane) as proxy:
        # The first write makes the ledger, before any eviction.
        killer = Killer(plane, proxy, moment, step + 1)
        with serve(killer.kubeconfig) as killer.victim:
            register_guard(plane, killer.victim.finished(1).port)
            cordon(api, "n1")
            wait_until(drain_once, "the drain or the kill")
    was_struck = killer.struck.is_set()
    killer.struck.clear()
    with serve(plane.kubeconfig) as second:
        second.finished(1)
        wait_until(drain_once, "the rest of the drain")
        assert_nothing_is_left(plane)
    return was_struck


def main():
    trials = failed = 0
    with tempfile.TemporaryDirectory() as folder, ControlPlane(folder) as plane:
        for trial, moment in product((kill_drain, kill_guard), MOMENTS):
            for step in count(1):
                try:
                    if not trial(plane, Path(folder), moment, step):
                        break
                    verdict = "held"
                except AssertionError as error:
                    verdict, failed = f"FAILED: {error}", failed + 1
                trials += 1
                print(f"{trial.__name__}, {moment} write {step}: {verdict}", flush=True)
                if failed > 5:
                    return 1
    print(f"{trials} kills, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
