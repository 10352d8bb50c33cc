"""Which pods are on which node, as moves change that."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from functools import partial

import numpy as np
from msgspec import Struct

from webhook_sdk._scheduling.census import Census, Selected
from webhook_sdk._scheduling.classes import LARGEST_AMOUNT, SCORED, PodClass
from webhook_sdk._scheduling.node_table import NodeTable, Numbers
from webhook_sdk.views import Pod, Resources

Undo = Callable[[], object]

NOWHERE = -1
# These are the first rows of `Occupancy.free`.
BASIC = ("cpu", "memory", "pods")

# A count for every node takes memory, so smaller sets are counted afresh each time.
_SMALLEST_KEPT = 64
_PLAIN_NAME = {scored: resource for resource, (scored, _) in SCORED.items()}


class Presence(IntEnum):
    GONE = 0
    # The pod is evicted, but may still be shutting down when a replacement is scheduled.
    LEAVING = 1
    PRESENT = 2
    STAYING = 3  # The pod is present and not terminating.


class Resident(Struct, eq=False, gc=False):
    """A pod or its replacement. Only `Occupancy.put` changes it."""

    kind: PodClass
    position: int
    presence: Presence
    # It asks for what its template says, which a pod that was resized does not hold.
    is_new: bool = False


class UndoLog(list[Undo]):
    def checkpoint(self) -> Callable[[], None]:
        """Returns a function that undoes every change that is logged from now on."""
        mark = len(self)

        def restore() -> None:
            while len(self) > mark:
                self.pop()()

        return restore


class Occupancy:
    """`loads` has what each node's pods request, those that the census lacks included."""

    def __init__(
        self,
        table: NodeTable,
        census: Census,
        loads: Sequence[Resources],
        counted: Iterable[Presence],
        more_resources: Iterable[str] = (),
    ) -> None:
        self.table, self.census = table, census
        named = set(more_resources).union(*[kind.demand for kind in census.members], *loads)
        self.resources = (*BASIC, *sorted(named.difference(BASIC, _PLAIN_NAME)), *_PLAIN_NAME)
        self.row = {resource: row for row, resource in enumerate(self.resources)}
        self._residents: dict[PodClass, dict[object, Resident]] = {}
        self._vectors: dict[tuple[PodClass, bool], Numbers] = {}
        self._kept: dict[tuple[Selected, Presence], Numbers] = {}
        self._kept_with: dict[PodClass, list[tuple[Presence, Numbers]]] = defaultdict(list)
        plain = [_PLAIN_NAME.get(resource, resource) for resource in self.resources]
        # These have a row for each resource, and a column for each node.
        self.size: Numbers = np.array([table.allocatable(name) for name in plain], np.int64)
        amounts = [[min(load.get(name, 0), 8 * LARGEST_AMOUNT) for load in loads] for name in plain]
        free = self.size - np.array(amounts, np.int64)
        self._take_unlisted(free)
        self.free = {least: free.copy() for least in counted}

    def used(self, resource: str, least: Presence) -> Numbers:
        if (row := self.row.get(resource)) is None:
            return self.table.zeros()
        used: Numbers = self.size[row] - self.free[least][row]
        return used

    def vector(self, kind: PodClass, *, is_new: bool = True) -> Numbers:
        """What one such pod takes of each of the `resources`."""
        if (found := self._vectors.get((kind, is_new))) is None:
            amounts = kind.demand if is_new else kind.holding
            found = np.array([amounts.get(name, 0) for name in self.resources], np.int64)
            self._vectors[kind, is_new] = found
        return found

    def residents(self, kind: PodClass) -> dict[object, Resident]:
        """Returns the pods of a class. A pod of the census has its UID as the key."""
        if (found := self._residents.get(kind)) is None:
            pods = self.census.members.get(kind, ())
            found = self._residents[kind] = {pod.uid: self._resident(kind, pod) for pod in pods}
        return found

    def add(self, kind: PodClass) -> tuple[Resident, Undo]:
        """A new pod of a class of the census. It is nowhere until it is put on a node."""
        resident = Resident(kind, NOWHERE, Presence.GONE, is_new=True)
        self.residents(kind)[resident] = resident
        return resident, partial(self._residents[kind].pop, resident)

    def put(self, resident: Resident, position: int, presence: Presence, *, is_new: bool) -> Undo:
        undo = partial(self._put, resident, resident.position, resident.presence, resident.is_new)
        self._put(resident, position, presence, is_new)
        return undo

    def per_node(self, pods: Selected, least: Presence) -> Numbers:
        """Counts these pods on each node. Use the array at once, and never change it."""
        if (counts := self._kept.get((pods, least))) is None:
            everyone = [r for kind in pods.classes for r in self.residents(kind).values()]
            counts = self.table.per_node([r.position for r in everyone if r.presence >= least])
            if len(everyone) >= _SMALLEST_KEPT:
                self._kept[pods, least] = counts
                for kind in pods.classes:
                    self._kept_with[kind].append((least, counts))
        return counts

    def per_domain(self, pods: Selected, key: str, least: Presence) -> Numbers:
        return self.table.per_domain(key, self.per_node(pods, least))

    def _put(self, resident: Resident, position: int, presence: Presence, is_new: bool) -> None:
        self._count(resident, -1)
        resident.position, resident.is_new = position, is_new
        resident.presence = Presence.GONE if position == NOWHERE else presence
        self._count(resident, 1)

    def _count(self, resident: Resident, sign: int) -> None:
        if not (presence := resident.presence):
            return
        amounts = sign * self.vector(resident.kind, is_new=resident.is_new)
        for least, free in self.free.items():
            if presence >= least:
                free[:, resident.position] -= amounts
        for least, counts in self._kept_with.get(resident.kind, ()):
            if presence >= least:
                counts[resident.position] += sign

    def _resident(self, kind: PodClass, pod: Pod) -> Resident:
        if (position := self.table.position.get(pod.node)) is None or not pod.active:
            return Resident(kind, NOWHERE, Presence.GONE)
        return Resident(kind, position, on_arrival(pod))

    def _take_unlisted(self, free: Numbers) -> None:
        position = self.table.position
        for kind, pods in self.census.members.items():
            if kind.unlisted and kind.sample.active:
                places = [position[pod.node] for pod in pods if pod.node in position]
                for resource in kind.unlisted.keys() & self.row.keys():
                    np.subtract.at(free[self.row[resource]], places, kind.unlisted[resource])


def on_arrival(pod: Pod) -> Presence:
    return Presence.PRESENT if pod.terminating else Presence.STAYING
