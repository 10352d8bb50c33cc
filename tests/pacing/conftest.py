import pytest

from host.calls.dispatch import Transports
from host.net.network import Network
from tests.pacing.bench import STRATEGIES, Bench
from webhook_sdk.testing import node


@pytest.fixture
def transports():
    with Network() as network:
        yield Transports(network)


@pytest.fixture
def bench(transports):
    return Bench(transports)


@pytest.fixture
def plan(cli):
    """The `plan` command, on the nodes n1 and n2."""
    return lambda rules, objects, *flags: cli.plan(
        rules, [node("n1"), node("n2"), *objects], *flags, strategies=STRATEGIES
    )


@pytest.fixture
def run_once(cli, cluster):
    """A single evicting run on the control plane, which gets the nodes n1 and n2."""
    cluster.api.add(node("n1"), node("n2"))
    return lambda rules, *flags, kubeconfig=None, strategies=STRATEGIES: cli.evict(
        rules, kubeconfig or cluster.kubeconfig, *flags, strategies=strategies
    )
