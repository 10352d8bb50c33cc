"""What moving a single replica costs its clients. The file's name keeps it out of `make test`."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.e2e.apps import PORT, app, deploy, name_of, node_of, preferring
from tests.e2e.cluster import SHOP, SURGE_OPT_IN, wait
from tests.support.timeline import Timeline, app_of, is_ready

REQUESTS_A_SECOND = 20
PRE_STOP = {"lifecycle": {"preStop": {"sleep": {"seconds": 5}}}}
APPS = {
    "exits": ("Exits at once", {"on_sigterm": "exit"}),
    "finishes": ("Closes its listener, then finishes its requests", {"on_sigterm": "finish"}),
    "lingers": ("Serves 5 s more", {"on_sigterm": "linger"}),
    "sleeps": ("Exits at once, after a `preStop` sleep of 5 s", {"container": PRE_STOP}),
}
LOSSLESS = "lingers", "sleeps"
METHODS = EVICTION, SURGE, ROLLING_UPDATE = "Eviction", "Surge", "Rolling update"


def is_answered(address):
    try:
        # The kernel would send a lost SYN again after a second, and so hide the failure.
        with socket.create_connection((address, PORT), timeout=0.9) as connection:
            connection.settimeout(10)
            connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
            return connection.recv(4096).startswith(b"HTTP/1.0 200")
    except OSError:
        return False


@contextmanager
def requests_to(address):
    """Gives the futures of requests at a steady rate, each on a new connection, never retried."""
    sent, ending = [], threading.Event()

    def keep_sending():
        while not ending.wait(1 / REQUESTS_A_SECOND):
            sent.append(pool.submit(is_answered, address))

    with ThreadPoolExecutor(64) as pool:
        sender = pool.submit(keep_sending)
        try:
            yield sent
        finally:
            ending.set()
            sender.result()


def expose(cluster, name):
    metadata = {"name": name, "namespace": SHOP}
    spec = {"selector": {"app": name}, "ports": [{"port": PORT}]}
    service = {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}
    return cluster.api.create(service)["spec"]["clusterIP"]


@contextmanager
def steady_requests_to(address):
    """Those of a second before the block, and of one after it, are all answered."""

    def is_steady():
        latest = sent[-REQUESTS_A_SECOND:]
        return len(latest) == REQUESTS_A_SECOND and all(request.result() for request in latest)

    wait(lambda: is_answered(address), "the Service")
    with requests_to(address) as sent:
        wait(is_steady, "steady answers before the move")
        yield sent
        moved = len(sent)
        wait(lambda: len(sent) > moved + REQUESTS_A_SECOND and is_steady(), "steady answers again")


def failures_in_a_move(cluster, strategy, pod, address, method):
    name = app_of(pod)
    with (
        Timeline(cluster.api, f"/api/v1/namespaces/{SHOP}/pods") as timeline,
        steady_requests_to(address) as sent,
    ):
        if method == ROLLING_UPDATE:
            change = {"spec": {"template": {"metadata": {"annotations": {"version": "2"}}}}}
            cluster.api.patch(f"/apis/apps/v1/namespaces/{SHOP}/deployments/{name}", change)
        else:
            strategy.targets = {name_of(pod): "n3"}
        wait(lambda: name_of(pod) not in map(name_of, cluster.pods(app=name)), "the old pod to go")
        assert node_of(*cluster.await_rollout(name)) == "n3"
    assert min(timeline.counts(is_ready, by=app_of)[name]) == (0 if method == EVICTION else 1)
    recorded = [move["method"] for move in cluster.moves() if move["pod"] == name_of(pod)]
    assert recorded == {EVICTION: ["Evict"], SURGE: ["Surge"], ROLLING_UPDATE: []}[method]
    return sum(not request.result() for request in sent)


@pytest.mark.parametrize("kind", APPS)
def test_requests_through_a_service(cluster, strategy, kind, pytestconfig, record_property):
    description, shape = APPS[kind]
    methods = METHODS * pytestconfig.getoption("moves")
    # Each move has its own Deployment, so that no cooldown holds the next one back.
    apps = [
        app(
            f"web-{number}",
            annotations={SURGE_OPT_IN: str(method == SURGE).lower()},
            affinity=preferring("n3"),
            **shape,
        )
        for number, method in enumerate(methods)
    ]
    pods = deploy(cluster, "n2", *apps)
    addresses = [expose(cluster, name_of(made)) for made in apps]
    policy = strategy.policy(moves={"surge": "OptIn"})
    cluster.install(deschedulerPolicy=policy, deschedulingInterval="1s")

    failed = {method: [] for method in METHODS}
    for pod, address, method in zip(pods, addresses, methods, strict=True):
        failed[method].append(failures_in_a_move(cluster, strategy, pod, address, method))
    for method, counts in failed.items():
        record_property("failed requests", (description, method, counts))

    if kind in LOSSLESS:
        assert max(failed[ROLLING_UPDATE]) == 0, "the control failed too, so blame the cluster"
        assert max(failed[SURGE]) == 0
    else:
        assert min(failed[EVICTION]) > 0, "the client does not notice an outage"
