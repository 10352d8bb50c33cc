"""Where replacements land, with room kept for those that came before."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial, reduce

import numpy as np

from host.cluster.marks import spreads_by_revision
from host.cluster.records import PodRecord, controller_of
from host.cluster.snapshot import Snapshot
from host.errors import PlacementUnknownError
from host.placement.attachments import Attachments
from host.placement.backlog import Backlog
from host.placement.closed import Closed
from host.placement.excess import first_excess
from host.placement.kubelet import kubelet_traits, why_not_run
from host.placement.spread_aims import spread_faults
from webhook_sdk import Pod, Taint
from webhook_sdk._scheduling.filters import (
    Test,
    consulted,
    describe_obstacles,
    filters,
    node_filters,
    passing,
    pod_filters,
)
from webhook_sdk._scheduling.node_table import Mask, NodeTable, Numbers
from webhook_sdk._scheduling.occupancy import (
    NOWHERE,
    Occupancy,
    Presence,
    Resident,
    UndoLog,
    on_arrival,
)
from webhook_sdk._scheduling.scores import Scoring, total_scores
from webhook_sdk.views import Resources

_COUNTED = Presence.LEAVING, Presence.PRESENT


@dataclass(frozen=True)
class BestNodes:
    """The scheduler takes one of `nodes` at random. With none, the pod stays Pending."""

    nodes: tuple[str, ...]
    obstacles: str = ""


class Predictor:
    """Predicts the scheduler. `scoring` maps its names to LeastAllocated or MostAllocated."""

    def __init__(self, snapshot: Snapshot, scoring: Mapping[str, str]) -> None:
        self._snapshot, self._scoring = snapshot, Scoring(scoring, snapshot.minor_versions)
        table = self._table = NodeTable(snapshot.nodes, snapshot.images.find)
        loads = [snapshot.table.requested.get(node.name, {}) for node in snapshot.nodes]
        self.occupancy = Occupancy(table, snapshot.census, loads, _COUNTED)
        self._attachments = {least: Attachments(table, snapshot) for least in _COUNTED}
        self._log = UndoLog()
        # By a pod's UID, the replacements for which room is reserved.
        self._copies: dict[str, list[Resident]] = defaultdict(list)
        # Where the pods that were waiting for a node will run, by UID.
        self.scheduled: dict[str, str] = {}
        self._nominees: list[tuple[PodRecord, Resident]] = []
        self._closed = Closed(table)
        for node, taints in snapshot.closings.items():
            self._closed.close([node], taints[0])
        unbound = [r for r in snapshot.table.on_nodes([""]) if r.view.active]
        unbound.sort(key=lambda r: (-_priority(r), r.view.created_at))
        live = (r for r in unbound if not r.view.terminating)
        waiting = [r for r in live if not self._hold_room_for(r) and not r.view.gated]
        self._backlog = Backlog(self.occupancy, waiting)
        self._schedule(self._backlog.everyone())

    def checkpoint(self) -> Callable[[], None]:
        """Returns a function that undoes whatever leaves or arrives from now on."""
        restore, restore_backlog = self._log.checkpoint(), self._backlog.checkpoint()

        def undo() -> None:
            restore()
            restore_backlog()

        return undo

    def after_eviction(self, record: PodRecord) -> BestNodes:
        """Where a new pod like this lands now. Raises PlacementUnknownError.

        Evicted pods may or may not have shut down by then, so the best nodes of both cases count.
        """
        _require_known(record)
        best = self.best(record, Presence.PRESENT)
        if not best.nodes:
            return best
        meanwhile = self.best(record, Presence.LEAVING)
        return BestNodes(tuple(dict.fromkeys((*meanwhile.nodes, *best.nodes))))

    def beside_original(self, record: PodRecord, among: Iterable[str] | None) -> BestNodes:
        """Returns the best nodes for a replacement while evicted pods still hold their room."""
        _require_known(record)
        return self.best(record, Presence.LEAVING, among)

    def tests(self, record: PodRecord, *, at_once: bool) -> list[Test]:
        """Returns the scheduler's filters for the pod. Raises PlacementUnknownError.

        With `at_once`, evicted pods still hold their room.
        """
        _require_known(record)
        return list(self._filters(record, Presence.LEAVING if at_once else Presence.PRESENT, None))

    def count_obstacles(self, tests: Iterable[Test], among: Mask) -> str:
        """Describes how many of these nodes fail each test, and how many have room."""
        return describe_obstacles(among, (*tests, ("with room for it", ~among)))

    def allowed(self, record: PodRecord) -> Mask:
        """The nodes that would take it if they had room, once it has left. Volumes may not fit."""
        restore, uid = self._log.checkpoint(), record.view.uid
        for resident in (self._resident(record), *self._copies.get(uid, ())):
            self._put(record, resident, Presence.GONE)
        allowed = self._open_to(record)
        about = list(consulted(self.occupancy.census, record.kind)) if self._nominees else ()
        nominees = [
            (other, resident)
            for other, resident in self._nominees
            if other.view.uid != uid
            and _priority(other) >= _priority(record)
            and any(other.kind in pods.classes for pods in about)
        ]
        for nominee in nominees:
            self._put(*nominee, Presence.STAYING)
        if nominees:
            allowed &= self._open_to(record)
        restore()
        return allowed

    def attachable(self, record: PodRecord) -> Mask:
        """Returns the nodes that can attach the pod's volumes. Raises PlacementUnknownError."""
        return self._attachments[Presence.PRESENT].with_room_for(record)

    def unblocked(self, pod: Pod) -> Mask:
        return self._closed.open_to(pod)

    def is_expected(self, pod: Pod) -> bool:
        """Whether room is reserved for a waiting pod, or a closed node lets it in."""
        return bool(self._copies.get(pod.uid)) or pod.uid in self._closed.guests

    def knows_scheduler_of(self, pod: Pod) -> bool:
        return pod.scheduler_name in self._scoring.strategies

    def is_drawn_to_closed(self, record: PodRecord, nominated: str | None) -> bool:
        """Whether a closed node that is not blocked could get a new pod like this."""
        pod, anywhere = record.view, self._table.everywhere()
        feasible = passing(self._table, self._filters(record, Presence.PRESENT, None, anywhere))
        if nominated:
            return not feasible[self._table.position[nominated]]
        candidates = ~self._closed.open_to(pod)[feasible]
        if not candidates.any() or not self.knows_scheduler_of(pod):
            return bool(candidates.any()) or not feasible.any()
        totals = total_scores(
            self.occupancy, record.kind, feasible, Presence.PRESENT, self._scoring,
            unblocked=anywhere, repelling=self._closed.repelling(pod),
        )  # fmt: skip
        return any(candidates[scores == scores.max()].any() for scores in totals)

    def could_move(self, record: PodRecord, node: str) -> bool:
        """Whether that node would take a pod of the snapshot, if it were nowhere yet."""
        restore = self.checkpoint()
        try:
            self._move(record, self._resident(record), Presence.GONE)
            return bool(self.beside_original(record, [node]).nodes)
        except PlacementUnknownError:
            return False
        finally:
            restore()

    def ranked(self, record: PodRecord, among: Iterable[str] | None) -> list[str]:
        """The nodes that would take it at once, the scheduler's favourite first."""
        _require_known(record)
        feasible = passing(self._table, self._filters(record, Presence.LEAVING, among))
        chosen = np.flatnonzero(feasible)
        if len(chosen) > 1:
            scores = np.sum(self._scores(record, feasible, Presence.LEAVING), axis=0)
            chosen = chosen[np.argsort(-scores, kind="stable")]
        return list(self._table.names[chosen].tolist())

    def close(
        self, nodes: Sequence[str], taint: Taint, guests: Sequence[str]
    ) -> Callable[[], None]:
        """Closes the nodes, and returns a function that opens them again."""
        closed, restore = self._closed, self.checkpoint()
        closed.close(nodes, taint)
        closed.guests |= dict.fromkeys(guests, taint)

        def undo() -> None:
            restore()
            closed.open(nodes)
            for uid in guests:
                closed.guests.pop(uid, None)

        return undo

    def reopen(self, node: str) -> None:
        self._closed.open([node])
        self._schedule(self._backlog.takers(self._table.position[node]))

    def best(
        self, record: PodRecord, least: Presence, among: Iterable[str] | None = None
    ) -> BestNodes:
        """Returns the nodes that tie for the best score. Raises PlacementUnknownError."""
        tests = list(self._filters(record, least, among))
        feasible = passing(self._table, tests)
        if not len(chosen := feasible.nonzero()[0]):
            return BestNodes((), describe_obstacles(self._table.everywhere(), tests))
        if self.knows_scheduler_of(record.view) and len(chosen) > 1:
            tops = (scores == scores.max() for scores in self._scores(record, feasible, least))
            chosen = chosen[reduce(np.logical_or, tops)]
        return BestNodes(tuple(self._table.names[chosen].tolist()))

    def leave(self, record: PodRecord) -> None:
        """Takes the pod off its node, as an eviction would.

        A StatefulSet waits for the old pod to be gone. Other controllers replace it at once.
        """
        if (resident := self._resident(record)).position == NOWHERE:
            return
        owner = controller_of(record.view.owners)
        waits = owner and owner.kind == "StatefulSet"
        self._move(record, resident, Presence.GONE if waits else Presence.LEAVING)
        # Pods that were already waiting get the freed room before any replacement does.
        if self._backlog.records:
            taint = self._closed.taints.get(record.view.node)
            guests = (uid for uid, invited in self._closed.guests.items() if invited is taint)
            self._schedule(self._backlog.named(guests) if taint else ())
            self._schedule(self._backlog.takers(resident.position))

    def detach(self, record: PodRecord) -> None:
        """Detaches the pod: it keeps its room, but a spread by revision no longer counts it."""
        resident = self._resident(record)
        if resident.presence is Presence.STAYING and spreads_by_revision(record.view):
            self._move(record, resident, Presence.PRESENT)

    def arrive(self, record: PodRecord, node: str) -> None:
        self._move(record, self._add(record, node), on_arrival(record.view))

    def overloaded(
        self,
        record: PodRecord,
        node: str,
        bounds: Mapping[str, float],
        less: Resources | None = None,
    ) -> str | None:
        """A resource that the pod would take above its percentage on that node."""
        position, demand = self._table.position[node], record.kind.demand
        load = {
            resource: int(self.occupancy.used(resource, Presence.PRESENT)[position])
            + demand.get(resource, 0)
            - (less or {}).get(resource, 0)
            for resource in bounds
        }
        return first_excess(load, self._table.nodes[position].allocatable, bounds)

    def why_not_run(self, record: PodRecord, node: str) -> str | None:
        """Says why the pod would not run there, as a clause that follows the node's name."""
        return why_not_run(record, node, self._table.index, self._snapshot)

    def volume_held_elsewhere(self, record: PodRecord, node: str) -> str | None:
        return self._attachments[Presence.PRESENT].held_elsewhere(record, node)

    def position(self, node: str) -> int:
        """Returns the node's index in the arrays that the next methods take and return."""
        return self._table.position[node]

    def mask(self, nodes: Iterable[str]) -> Mask:
        return self._table.mask(self._table.index.named(nodes))

    def replicas(self, record: PodRecord) -> Numbers:
        siblings = self.occupancy.census.siblings_of(record.kind)
        return self.occupancy.per_node(siblings, Presence.STAYING)

    def spread_faults(self, record: PodRecord, chosen: Sequence[int]) -> list[tuple[str, Mask]]:
        instances = self._resident(record), *self._copies.get(record.view.uid, ())
        itself = [each.position for each in instances if each.presence is Presence.STAYING]
        return spread_faults(self.occupancy, record, chosen, itself)

    def maybe_overloaded(self, record: PodRecord, percentages: Mapping[str, float]) -> Mask:
        """Every node that is `overloaded`, and those that rounding saves."""
        found, demand = ~self._table.everywhere(), record.kind.demand
        for resource, most in percentages.items():
            load = self.occupancy.used(resource, Presence.PRESENT) + demand.get(resource, 0)
            size = self._table.allocatable(resource)
            found |= (size > 0) & (load > size * (most / 100))
        return found

    def distinct(self, pod: Pod, nodes: Sequence[str], doubtful: Mask) -> Iterator[str]:
        """Leaves out each node that is not doubtful, and runs the pod just as an earlier one does.

        Hundreds of nodes can tie, and judging each would cost more than the prediction.
        """
        table = self._table
        positions = np.fromiter(map(table.position.__getitem__, nodes), np.int64, len(nodes))
        kept = (doubtful | ~table.mask(table.index.matching(pod)))[positions]
        kinds = np.where(kept, -1, self._kubelet_kinds[positions])
        kept[np.unique(kinds, return_index=True)[1]] = True
        return map(nodes.__getitem__, np.flatnonzero(kept).tolist())

    @cached_property
    def _kubelet_kinds(self) -> Numbers:
        kinds: dict[Hashable, int] = {}
        traits = (kubelet_traits(node, self._snapshot) for node in self._table.nodes)
        return np.array([kinds.setdefault(found, len(kinds)) for found in traits], np.int64)

    def _scores(self, record: PodRecord, feasible: Mask, least: Presence) -> Sequence[Numbers]:
        unblocked = self._closed.open_to(record.view)
        return total_scores(
            self.occupancy, record.kind, feasible, least, self._scoring, unblocked=unblocked
        )

    def _resident(self, record: PodRecord) -> Resident:
        return self.occupancy.residents(record.kind)[record.view.uid]

    def _add(self, record: PodRecord, node: str) -> Resident:
        """Adds a pod to the node. The pod takes no room until it is given a presence."""
        (resident, undo), copies = self.occupancy.add(record.kind), self._copies[record.view.uid]
        self.occupancy.put(resident, self._table.position[node], Presence.GONE, is_new=True)
        copies.append(resident)
        self._log.extend((undo, copies.pop))
        return resident

    def _put(self, record: PodRecord, resident: Resident, presence: Presence) -> None:
        for least, attachments in self._attachments.items() if record.volumes else ():
            if change := (presence >= least) - (resident.presence >= least):
                attachments.change(record, resident.position, change)
                self._log.append(partial(attachments.change, record, resident.position, -change))
        undo = self.occupancy.put(resident, resident.position, presence, is_new=resident.is_new)
        self._log.append(undo)

    def _move(self, record: PodRecord, resident: Resident, presence: Presence) -> None:
        self._put(record, resident, presence)
        self._backlog.moved(record.kind)

    def _filters(
        self,
        record: PodRecord,
        least: Presence,
        among: Iterable[str] | None,
        unblocked: Mask | None = None,
    ) -> Iterator[Test]:
        def tests() -> Iterator[Test]:
            open_nodes = self._closed.open_to(record.view) if unblocked is None else unblocked
            yield from filters(self.occupancy, record.kind, least, open_nodes)
            if record.volumes:
                attachable = self._attachments[least].with_room_for(record)
                yield "at their limit of attached volumes", attachable

        if among is not None:
            yield "of no use to this move", self.mask(among)
        yield from tests()
        # A node must pass both without and with the nominated pods that matter at least as much.
        if nominees := [pair for pair in self._nominees if _priority(pair[0]) >= _priority(record)]:
            restore = self._log.checkpoint()
            for nominee in nominees:
                self._put(*nominee, Presence.STAYING)
            beside_them = passing(self._table, tests())
            restore()
            yield "with room held for a nominated pod", beside_them

    def _hold_room_for(self, record: PodRecord) -> bool:
        """Reserves room for a nominated pod, and returns whether the pod is nominated."""
        node, fits = record.view.nominated_node or "", False
        if node not in self._table.position:
            return False
        with suppress(PlacementUnknownError):
            fits = not record.view.gated and bool(self.best(record, Presence.PRESENT, [node]).nodes)
        resident = self._add(record, node)
        if fits:
            self._put(record, resident, Presence.STAYING)
            self.scheduled[record.view.uid] = node
        else:
            self._nominees.append((record, resident))
        return True

    def _schedule(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            record, nodes = self._backlog.records[number], tuple[str, ...]()
            with suppress(PlacementUnknownError):
                nodes = self.best(record, Presence.PRESENT).nodes
            if not nodes:
                pods = consulted(self.occupancy.census, record.kind)
                self._backlog.failed(number, self._open_to(record), pods)
                continue
            self._backlog.placed(number)
            self.arrive(record, nodes[0])
            if not record.kind.why_unknown and not self.why_not_run(record, nodes[0]):
                self.scheduled[record.view.uid] = nodes[0]
                self._log.append(self.scheduled.popitem)

    def _open_to(self, record: PodRecord) -> Mask:
        """The nodes that would take it if they had room."""
        table, unblocked = self._table, self._closed.open_to(record.view)
        rules = pod_filters(self.occupancy, record.kind, Presence.PRESENT, unblocked)
        return passing(table, (*node_filters(table, record.kind), *rules))


def _priority(record: PodRecord) -> int:
    return record.view.priority or 0


def _require_known(record: PodRecord) -> None:
    if cause := record.kind.why_unknown:
        raise PlacementUnknownError(cause)
