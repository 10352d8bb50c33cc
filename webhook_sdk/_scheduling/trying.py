"""What `Layout` asks of the model. A pod is named by its UID, and never counts against itself."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np

from webhook_sdk._scheduling.census import Census
from webhook_sdk._scheduling.classes import SCORED, Classifier, PodClass
from webhook_sdk._scheduling.filters import node_filters, passing, pod_filters, room_filters
from webhook_sdk._scheduling.node_table import Mask, NodeTable
from webhook_sdk._scheduling.occupancy import NOWHERE, Occupancy, Presence, Resident, UndoLog
from webhook_sdk._scheduling.packing import Packing
from webhook_sdk._scheduling.scores import Scoring, preferences, total_scores
from webhook_sdk.node_index import NodeSet
from webhook_sdk.views import Pod, Resources
from webhook_sdk.wire import StrategyRequest

_PRESENT = Presence.PRESENT


class Trying:
    def __init__(
        self,
        request: StrategyRequest,
        pods: Iterable[Pod],
        loads: Sequence[Resources],
        ceilings: Mapping[str, float],
    ) -> None:
        self.table, members = NodeTable(request.nodes), Classifier().grouped(pods)
        self._kinds = {pod.uid: kind for kind, alike in members.items() for pod in alike}
        self._census = Census(members, request.namespace_labels)
        self._occupancy = Occupancy(self.table, self._census, loads, [_PRESENT], ceilings)
        self._packing = Packing(self._occupancy, ceilings)
        self._scoring = Scoring(request.scheduler_scoring, request.scheduler_versions or (0,))
        self._open = np.array([not node.closed for node in request.nodes], np.bool_)
        self._suitable_sets: dict[PodClass, NodeSet] = {}
        self.log = UndoLog()

    def free(self, node: str) -> dict[str, int]:
        amounts = self._occupancy.free[_PRESENT][: -len(SCORED), self.table.position[node]]
        return dict(zip(self._occupancy.resources, amounts.tolist(), strict=False))

    def put(self, uid: str, node: str | None, *, is_new: bool) -> None:
        position = NOWHERE if node is None else self.table.position[node]
        resident = self._resident(uid)
        self.log.append(self._occupancy.put(resident, position, Presence.STAYING, is_new=is_new))

    def close(self, node: str, *, closed: bool) -> None:
        position = self.table.position[node]
        self.log.append(partial(self._open.__setitem__, position, self._open[position]))
        self._open[position] = not closed

    def is_closed(self, node: str) -> bool:
        return not self._open[self.table.position[node]]

    def suitable(self, uid: str) -> NodeSet:
        if (kind := self._kinds[uid]) not in self._suitable_sets:
            self._suitable_sets[kind] = self.table.set_of(self._suitable(kind))
        return self._suitable_sets[kind]

    def allowed(self, uid: str) -> NodeSet:
        with self._lifted(uid) as (_, allowed):
            return self.table.set_of(allowed)

    def destinations(self, uid: str) -> NodeSet:
        with self._lifted(uid) as (kind, allowed):
            return self.table.set_of(
                self._roomy(kind, allowed) & self._packing.within_ceilings(kind)
            )

    def tightest(self, uid: str, among: NodeSet) -> str | None:
        with self._lifted(uid) as (kind, allowed):
            fitting = self._roomy(kind, allowed) & self._packing.within_ceilings(kind)
            fitting &= self.table.mask(among)
            if not len(found := fitting.nonzero()[0]):
                return None
            siblings = self._occupancy.per_node(self._census.siblings_of(kind), _PRESENT)
            points = preferences(self._occupancy, kind, fitting, _PRESENT) - siblings[found]
            return self._name_at(self._packing.tightest(kind, found[points == points.max()]))

    def likeliest(self, uid: str) -> str | None:
        with self._lifted(uid) as (kind, allowed):
            if not len(found := (fitting := self._roomy(kind, allowed)).nonzero()[0]):
                return None
            totals = total_scores(
                self._occupancy, kind, fitting, _PRESENT, self._scoring, unblocked=self._open
            )
            return self._name_at(found[totals[-1].argmax()])

    def dependents(self, uid: str) -> list[str]:
        if not (requiring := self._census.requiring(self._kinds[uid])):
            return []
        resident = self._resident(uid)
        return [
            str(key)
            for kind in requiring
            for key, other in self._occupancy.residents(kind).items()
            if resident.presence
            and other is not resident
            and other.presence
            and self._is_only_companion(resident, other)
        ]

    def _is_only_companion(self, companion: Resident, of: Resident) -> bool:
        companions = self._census.companions_of(of.kind)
        for term in of.kind.sample.affinity.pod_affinity.required:
            domains = self.table.domains(term.topology_key)
            if domains[of.position] and domains[of.position] == domains[companion.position]:
                near = self._occupancy.per_domain(companions, term.topology_key, _PRESENT)
                if near[of.position] == 1:
                    return True
        return False

    @contextmanager
    def _lifted(self, uid: str) -> Iterator[tuple[PodClass, Mask]]:
        """Takes the pod off its node, and yields its class and the other nodes that allow it."""
        resident = self._resident(uid)
        kind, own = resident.kind, resident.position
        undo = self._occupancy.put(resident, NOWHERE, Presence.GONE, is_new=True)
        try:
            allowed = self._suitable(kind) & self._open
            for _, nodes in pod_filters(self._occupancy, kind, _PRESENT, self._open):
                allowed &= nodes
            if own != NOWHERE:
                allowed[own] = False
            yield kind, allowed
        finally:
            undo()

    def _suitable(self, kind: PodClass) -> Mask:
        if kind.why_unknown:
            return ~self.table.everywhere()
        return passing(self.table, node_filters(self.table, kind))

    def _roomy(self, kind: PodClass, among: Mask) -> Mask:
        return among & passing(self.table, room_filters(self._occupancy, kind, _PRESENT))

    def _resident(self, uid: str) -> Resident:
        return self._occupancy.residents(self._kinds[uid])[uid]

    def _name_at(self, position: int) -> str:
        return self.table.nodes[position].name
