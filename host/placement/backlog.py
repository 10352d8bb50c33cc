"""The pods that wait for a node, and which of them a change may have helped."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from host.cluster.records import PodRecord
from webhook_sdk._scheduling.census import Selected
from webhook_sdk._scheduling.classes import PodClass
from webhook_sdk._scheduling.node_table import Mask, Numbers
from webhook_sdk._scheduling.occupancy import Occupancy, Presence


class Backlog:
    """Like the scheduler, it tries a pod that has failed only after a change that concerns it.

    Pods are numbered in the order in which they are tried.
    """

    def __init__(self, occupancy: Occupancy, records: Sequence[PodRecord]) -> None:
        self._occupancy, self.records = occupancy, records
        self._numbers = {record.view.uid: number for number, record in enumerate(records)}
        demands = [record.kind.demand for record in records]
        self._needs = {
            resource: np.array([demand.get(resource, 0) for demand in demands], np.int64)
            for resource in {"cpu", "memory", "pods"}.union(*(r.view.requests for r in records))
        }
        kinds: dict[PodClass, int] = {}
        self._kinds = np.array([kinds.setdefault(r.kind, len(kinds)) for r in records], int)
        # Checkpoints hold these two, so they are replaced and never changed.
        self._waiting = self._due = np.ones(len(records), np.bool_)
        # For each kind, one bit for each node that has at some time lacked nothing but room.
        self._open = np.zeros((len(kinds), -(-len(occupancy.table.names) // 8)), np.uint8)
        # The kinds that have failed by each rule, and the rules about each class.
        self._concerned: dict[Selected, set[int]] = {}
        self._rules_about: dict[PodClass, list[Selected]] = defaultdict(list)

    def checkpoint(self) -> Callable[[], None]:
        waiting, due = self._waiting, self._due

        def restore() -> None:
            self._waiting, self._due = waiting, due

        return restore

    def everyone(self) -> Iterator[int]:
        return self._in_turn(self._waiting)

    def named(self, uids: Iterable[str]) -> list[int]:
        """Returns the numbers of those of these pods that still wait, in order."""
        numbers = (self._numbers[uid] for uid in uids if uid in self._numbers)
        return sorted(number for number in numbers if self._waiting[number])

    def takers(self, position: int) -> Iterator[int]:
        """The pods that may take the room that has become free on a node."""
        table, used = self._occupancy.table, self._occupancy.used
        fits = {
            name: needs
            <= max(table.allocatable(name)[position] - used(name, Presence.PRESENT)[position], 0)
            for name, needs in self._needs.items()
        }
        is_open = (self._open[:, position // 8] >> position % 8 & 1).astype(np.bool_)
        self._due = self._due | np.all([is_open[self._kinds], *fits.values()], axis=0)
        for number in self._in_turn(self._waiting & self._due & fits["cpu"] & fits["memory"]):
            if table.names[position] in table.index.matching(self.records[number].view):
                yield number

    def moved(self, moving: PodClass) -> None:
        """Marks for another try the pods whose rules count a pod that has left or arrived."""
        if rules := self._rules_about.get(moving):
            kinds = [kind for pods in rules for kind in self._concerned[pods]]
            self._due = self._due | np.isin(self._kinds, kinds)

    def placed(self, number: int) -> None:
        self._waiting = self._waiting.copy()
        self._waiting[number] = False

    def failed(self, number: int, open_nodes: Mask, consulted: Iterable[Selected]) -> None:
        """Notes that a pod found no node. Its rules count `consulted`, and allow `open_nodes`."""
        kind, table, used = int(self._kinds[number]), self._occupancy.table, self._occupancy.used
        self._open[kind] |= np.packbits(open_nodes, bitorder="little")
        for pods in consulted:
            for other in () if pods in self._concerned else pods.classes:
                self._rules_about[other].append(pods)
            self._concerned.setdefault(pods, set()).add(kind)
        for name, needs in self._needs.items():
            if need := needs[number]:
                open_nodes = open_nodes & (
                    table.allocatable(name) - used(name, Presence.PRESENT) >= need
                )
        if not open_nodes.any():
            # With an open node, the pod failed for a cause whose end is not noticed here.
            self._due = self._due & (self._kinds != kind)

    def _in_turn(self, chosen: Mask) -> Iterator[int]:
        """Once a pod is left waiting, the rest of its kind are passed over."""
        numbers: Numbers = np.flatnonzero(chosen)
        while len(numbers):
            number, numbers = int(numbers[0]), numbers[1:]
            yield number
            if self._waiting[number]:
                numbers = numbers[self._kinds[numbers] != self._kinds[number]]
