"""The nodes that the host has closed, and the pods that may enter them all the same.

A prediction takes them to be blocked, since the host blocks them whenever that matters.
"""

from collections import defaultdict
from collections.abc import Iterable

from host.cluster.marks import BLOCKING_KEY, blocking, taints_of
from webhook_sdk import Pod, Taint, tolerates
from webhook_sdk._scheduling.node_table import Mask, NodeTable


class Closed:
    def __init__(self, table: NodeTable) -> None:
        self._table, self._open = table, table.everywhere()
        self.taints: dict[str, Taint] = {}
        # By a pod's UID, a closing for which it is about to get a toleration.
        self.guests: dict[str, Taint] = {}
        self._ever_closed: dict[str, set[str]] = defaultdict(set)

    def close(self, nodes: Iterable[str], taint: Taint) -> None:
        for node in nodes:
            self.taints[node], self._open[self._table.position[node]] = taint, False
            self._ever_closed[taint.value].add(node)

    def open(self, nodes: Iterable[str]) -> None:
        for node in nodes:
            self.taints.pop(node, None)
            self._open[self._table.position[node]] = True

    def open_to(self, pod: Pod) -> Mask:
        """Returns the nodes that the pod may enter. The array is shared, so never change it."""
        invitation = self.guests.get(pod.uid)
        tolerant = any(t.key in ("", BLOCKING_KEY) for t in pod.tolerations)
        if invitation is None and not tolerant:
            return self._open
        passing = self._open.copy()
        invited = self._ever_closed[invitation.value] if invitation else ()
        for node in self.taints if tolerant else self.taints.keys() & invited:
            taint = self.taints[node]
            if (invitation and invitation.value == taint.value) or tolerates(
                pod.tolerations, blocking(taint)
            ):
                passing[self._table.position[node]] = True
        return passing

    def repelling(self, pod: Pod) -> Mask:
        """The nodes whose PreferNoSchedule taint it does not tolerate."""
        found = ~self._open
        for node, taint in self.taints.items() if pod.tolerations else ():
            if tolerates(pod.tolerations, *taints_of(taint, blocked=False)):
                found[self._table.position[node]] = False
        return found
