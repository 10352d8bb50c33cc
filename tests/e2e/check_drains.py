"""What a drain costs a single replica's clients. The file's name keeps it out of `make test`."""

from tests.deploy.helm import NAME, NAMESPACE
from tests.e2e.apps import PORT, app, deploy, name_of, node_of, preferring
from tests.e2e.check_chart import lease_holder, marked
from tests.e2e.check_requests import PRE_STOP, expose, steady_requests_to
from tests.e2e.cluster import PATIENCE, wait
from tests.support import binaries
from tests.support.drains import calls_guard
from tests.support.processes import run


def slow_app(**shape):
    """It is slower to start than to stop. Otherwise its sleep would hide a plain eviction."""
    probe = {"httpGet": {"port": PORT}, "initialDelaySeconds": 15, "periodSeconds": 1}
    return app("web", container=PRE_STOP | {"startupProbe": probe}, **shape)


def drain(cluster, program, node):
    flags = f"--kubeconfig={cluster.kubeconfig_for('drain')}", f"--timeout={PATIENCE}s"
    done = run(program, "drain", node, *flags)
    assert done.returncode == 0, done.stdout + done.stderr


def failed(sent):
    return sum(not request.result() for request in sent)


def test_our_drain_loses_no_request_where_kubectl_does(cluster):
    deploy(cluster, "n2", slow_app(affinity=preferring("n3")))
    address = expose(cluster, "web")

    with steady_requests_to(address) as ours:
        drain(cluster, "descheduler-host", "n2")
    assert node_of(*cluster.await_rollout("web")) == "n3"
    with steady_requests_to(address) as control:
        drain(cluster, binaries.require("kubectl"), "n3")
        cluster.await_rollout("web")

    print(f"lost: {failed(ours)} of {len(ours)}; by kubectl: {failed(control)} of {len(control)}")
    assert failed(ours) == 0
    assert failed(control) > 0, "the client does not notice an outage"
    assert marked(cluster) == {}


def test_guarded_drains_lose_no_request_even_on_the_hosts_own_node(cluster):
    """The second drain follows at once, so the host's successor must be ready for it."""
    deploy(cluster, "n2", slow_app(affinity=preferring("n3")))
    address = expose(cluster, "web")
    policy = {"moves": {"surge": "SingleReplica", "guardDrains": True}, "profiles": []}
    with cluster.only_on("n2"):
        cluster.install(deschedulerPolicy=policy, affinity=preferring("n1"))
    wait(lambda: calls_guard(cluster.api), "the guard's webhook")
    first_leader = lease_holder(cluster)

    with steady_requests_to(address) as sent:
        for node in "n2", "n3":
            assert [node_of(pod) for pod in cluster.pods(app="web")] == [node]
            drain(cluster, binaries.require("kubectl"), node)

    print(f"lost: {failed(sent)} of {len(sent)}")
    assert failed(sent) == 0
    hosts = cluster.await_rollout(NAME, NAMESPACE)
    assert {node_of(pod) for pod in hosts + cluster.await_rollout("web")} == {"n1"}
    assert first_leader.partition("_")[0] not in map(name_of, hosts)
    assert marked(cluster) == {}
