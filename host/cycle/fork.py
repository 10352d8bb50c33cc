"""A fork of the cluster's model, for one cycle: the cluster once the moves so far are made."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from host.cluster.records import PodRecord
from host.cluster.snapshot import Snapshot
from host.cycle.move import Move, Undo
from host.cycle.ports import Usage
from host.cycle.state import ClusterState
from host.cycle.workloads import Counts, Workloads
from host.policy.safety import Safety
from webhook_sdk import Pod, Taint, Workload

if TYPE_CHECKING:
    from host.placement.predictor import Predictor


class Fork:
    """Unless it `predicts`, the predictor is never built and numpy is never loaded."""

    def __init__(self, snapshot: Snapshot, safety: Safety, *, predicts: bool) -> None:
        self.snapshot, self.predicts, self._safety = snapshot, predicts, safety
        self.workloads = Workloads(snapshot)
        # Strategies see this state. It changes only in `catch_up`, so all rounds of a strategy see
        # the same.
        self.state = ClusterState(snapshot, snapshot.closings)
        # By node, the taint with which it is closed.
        self.closed: dict[str, Taint] = {n: taints[0] for n, taints in snapshot.closings.items()}
        # The pods of the moves so far, by UID, and how many available ones each workload loses.
        self.leaving: dict[str, Pod] = {}
        self.lost: Counter[str] = Counter()
        # The UIDs of the Ready pods that count as unavailable, since a handover is not over.
        self.unverified: set[str] = set()
        # These index the moving pods by the node that they leave, and by the one that their
        # replacement takes.
        self.departures: dict[str, list[Pod]] = defaultdict(list)
        self.arrivals: dict[str, list[Pod]] = defaultdict(list)
        # By namespace, the pods whose replacement is starting beside them, unseen by any quota yet.
        self.surging: dict[str, list[Pod]] = defaultdict(list)
        self._queued: dict[str, Pod] = {}
        # The samples of the strategy that is running, if it asked for any.
        self.usage: Usage | None = None

    @cached_property
    def predictor(self) -> Predictor:
        from host.placement.predictor import Predictor

        return Predictor(self.snapshot, self._safety.scoring_by_scheduler)

    def pods_on(self, node: str) -> list[PodRecord]:
        """Returns the snapshot's pods on the node that are neither finished nor terminating."""
        table = self.snapshot.table
        return table.records(
            p for p in table.by_node.get(node, ()) if p.active and not p.terminating
        )

    def apply(self, move: Move) -> Undo:
        """Frees the pod's room and reserves its target. Undo later moves before earlier ones."""
        pod, surges = move.pod, move.method.starts_replacement_first
        starting = [pod] if surges and move.under_way and not move.replaced else []
        self.surging[pod.namespace] += starting
        # The snapshot counts the replacement of a surge that ends, so its original is a loss.
        is_loss = move.takes_a_replica or (move.resumed and not move.under_way)
        loss = {self.workloads.of(pod): int(self.workloads.is_available(pod) and is_loss)}
        self.leaving[pod.uid] = pod
        self.lost.update(loss)
        self.departures[pod.node].append(pod)
        restore = self._place(move) if self.predicts else lambda: None

        def undo() -> None:
            restore()
            self.departures[pod.node].pop()
            self.lost.subtract(loss)
            del self.leaving[pod.uid]
            if starting:
                self.surging[pod.namespace].pop()

        return undo

    def distrust(self, pod: Pod) -> None:
        self.unverified.add(pod.uid)
        self.lost[self.workloads.of(pod)] += 1

    def queue(self, record: PodRecord, target: str | None) -> Undo:
        """Applies a move that has to wait its turn.

        A group's member that has yet to begin keeps its room, and gets room on its target.
        """
        pod = record.view
        self._queued[pod.uid] = pod
        restore = self._reserve(record, target) if self.predicts else lambda: None
        return lambda: (restore(), self._queued.pop(pod.uid))

    def close(self, nodes: Sequence[str], taint: Taint, guests: Sequence[str]) -> Undo:
        """Closes the nodes. `guests` are the UIDs of the Pending pods that may still enter."""
        self.closed |= dict.fromkeys(nodes, taint)
        restore = self.predictor.close(nodes, taint, guests)
        return lambda: (restore(), [self.closed.pop(node, None) for node in nodes])

    def reopen(self, node: str, taint: Taint) -> None:
        if node in self.closed and self.closed[node].value == taint.value:
            del self.closed[node]
            if self.predicts:
                self.predictor.reopen(node)

    def counts(self, workload: str) -> Counts:
        at_start = self.workloads.counts(workload)
        return at_start._replace(available=at_start.available - self.lost[workload])

    def workload_of(self, pod: Pod) -> Workload:
        """Describes the pod's workload as a request shows it."""
        workload = self.workloads.of(pod)
        counts, (_, kind, name) = self.counts(workload), workload.split("/", 2)
        return Workload(
            kind=kind, name=name, replicas=counts.desired, unavailable=counts.unavailable
        )

    def catch_up(self) -> None:
        state = self.state
        hidden = [pod for uid, pod in (self.leaving | self._queued).items() if uid in state.by_uid]
        if hidden or any(
            node.closed != (name in self.closed) for name, node in state.nodes.items()
        ):
            self.state = ClusterState(self.snapshot, self.closed, (*state.gone, *hidden))

    def _place(self, move: Move) -> Undo:
        restore = self.predictor.checkpoint()
        # A move that is under way may fail, and until it ends the pod's room is not free.
        if not move.under_way:
            self.predictor.leave(move.candidate)
        elif move.method.starts_replacement_first:
            self.predictor.detach(move.candidate)
        release = self._reserve(move.candidate, None if move.replaced else move.target)
        return lambda: (release(), restore())

    def _reserve(self, record: PodRecord, target: str | None) -> Undo:
        restore = self.predictor.checkpoint()
        if target not in self.state.nodes:
            return restore
        self.predictor.arrive(record, target)
        arrivals = self.arrivals[target]
        arrivals.append(record.view)
        return lambda: (arrivals.pop(), restore())
