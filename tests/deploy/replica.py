"""A host that is started with a manifest's arguments instead of the tests' usual ones."""

from tests.support.processes import Process, free_port
from tests.support.service import Service


class Replica(Service):
    """It adds only what tells it apart from a pod: a port on loopback, and any kubeconfig."""

    def __init__(self, command, kubeconfig, log, port=None, address="127.0.0.1", env=None):
        self.address, self.port = address, port or free_port()
        added = [f"--bind-address={self.address}", f"--secure-port={self.port}"]
        if kubeconfig:
            added.append(f"--kubeconfig={kubeconfig}")
        Process.__init__(self, [*command, *added], log, env=env)
