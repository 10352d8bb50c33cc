"""A host that is started with a manifest's arguments instead of the tests' usual ones."""

from tests.support.processes import Process, free_port
from tests.support.service import Service


class Replica(Service):
    """It adds only what tells it apart from a pod: a kubeconfig, and a port on loopback."""

    def __init__(self, command, kubeconfig, log):
        self.port = free_port()
        added = f"--kubeconfig={kubeconfig}", "--bind-address=127.0.0.1"
        Process.__init__(self, [*command, *added, f"--secure-port={self.port}"], log)
