"""What became of each pod on the drained nodes, from the events of the cycles."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from host.cluster.records import PodRecord
from host.cluster.snapshot import Snapshot
from host.cycle.events import Declined, Delayed, Event, GaveUp
from host.cycle.gain import keeps_node_in_use
from host.cycle.ledger.records import MoveRecord
from host.cycle.report import API_CODES, GONE_CODES, Code, Refused
from host.cycle.workloads import Workloads
from host.runs.blockers import Blocker, blocker, blocker_for
from host.runs.drain.status import NodeStatus, PodStatus

# An eviction that the API server has refused is not sent again for this long.
RESEND_SECONDS = 2

_NO_OBSTACLES = *GONE_CODES, Code.OUTCOME_UNKNOWN, Code.CALLED_OFF
_STAGES = {
    "Starting": "its replacement is starting",
    "Waiting": "its replacement is starting",
    "Ready": "its replacement is Ready",
    "Undoing": "its surge is being undone",
    "Preparing": "its handover is being prepared",
    "Aborting": "its handover is being aborted",
}


class _Refusal(NamedTuple):
    refused: Refused
    # Until this monotonic time, the pod is left alone.
    until: float


class Tally:
    def __init__(self, nodes: Sequence[str], snapshot: Snapshot) -> None:
        self._nodes, self._refusals = nodes, dict[str, _Refusal]()
        # By workload, why none of its pods is tried any more.
        self._given_up: dict[str, tuple[Code, str]] = {}
        # By node, every pod that has been seen there.
        self._seen: dict[str, set[str]] = {node: set() for node in nodes}
        # By workload, how many pods may yet arrive before it is taken to come back for ever.
        self._arrivals_left = Counter[str]()
        self._workloads = Workloads(snapshot)
        for record in self._on_nodes(snapshot):
            self._seen[record.view.node].add(record.view.uid)
            self._arrivals_left[self._workloads.of(record.view)] += 1
        self.pods: list[PodRecord] = []

    def observe(self, snapshot: Snapshot, unverified: Iterable[MoveRecord]) -> None:
        """Takes in the snapshot that the next cycle will use."""
        self._workloads, self.pods = Workloads(snapshot), self._on_nodes(snapshot)
        now = time.monotonic()
        self._refusals = {uid: r for uid, r in self._refusals.items() if r.until > now}
        for pod in (r.view for r in self.pods if r.view.uid not in self._seen[r.view.node]):
            self._seen[pod.node].add(pod.uid)
            self._arrivals_left[workload := self._workloads.of(pod)] -= 1
            if self._arrivals_left[workload] < -1:
                cause = "its workload keeps putting new pods on the cordoned nodes"
                self._given_up[workload] = Code.WOULD_RETURN, cause
        for record in unverified:
            cause = f"the handover of {record.eviction.name} was not verified in time"
            self._given_up[record.workload] = Code.HANDOVER_FAILED, cause

    def note(self, event: Event) -> None:
        if isinstance(event, Declined | Delayed):
            was_sent = (
                event.refused.code in API_CODES and event.refused.code is not Code.DISRUPTION_BUDGET
            )
            until = time.monotonic() + RESEND_SECONDS if was_sent else 0
            self._refusals[event.entry.uid] = _Refusal(event.refused, until)
        elif isinstance(event, GaveUp) and event.blames_workload:
            record = event.record
            code = Code.HANDOVER_FAILED if record.failed_in_handover else Code.SURGE_FAILED
            cause = f"the move of {record.eviction.name} failed: {event.cause}"
            self._given_up[record.workload] = code, cause

    def left_alone(self) -> list[str]:
        """The UIDs of the pods that the next cycle is not to try."""
        failed = (r.view for r in self.pods if self._workloads.of(r.view) in self._given_up)
        return [*self._refusals, *(pod.uid for pod in failed)]

    def blockers(self) -> dict[str, Blocker]:
        """Returns the blockers that showed only when their move was tried, by UID."""
        found = {}
        for pod in (r.view for r in self.pods if not r.view.terminating):
            refused = refusal.refused if (refusal := self._refusals.get(pod.uid)) else None
            if failure := self._given_up.get(self._workloads.of(pod)):
                found[pod.uid] = blocker(pod, *failure)
            elif refused and not refused.may_pass and refused.code not in _NO_OBSTACLES:
                found[pod.uid] = blocker_for(pod, refused)
        return found

    def statuses(
        self, blockers: Mapping[str, Blocker], open_moves: Mapping[str, MoveRecord]
    ) -> list[NodeStatus]:
        by_node: dict[str, list[PodRecord]] = {node: [] for node in self._nodes}
        for record in self.pods:
            by_node[record.view.node].append(record)
        return [
            NodeStatus(
                name=node,
                blockers=[blockers[r.view.uid] for r in pods if r.view.uid in blockers],
                pods=[self._status(r, open_moves) for r in pods if r.view.uid not in blockers],
                moved=len(self._seen[node]) - len(pods),
            )
            for node, pods in by_node.items()
        ]

    def _status(self, record: PodRecord, open_moves: Mapping[str, MoveRecord]) -> PodStatus:
        pod, state, method, clauses = record.view, "Waiting", None, []
        if pod.terminating:
            state, clauses = "Terminating", ["it is shutting down"]
        elif move := open_moves.get(pod.uid):
            state, method = "Moving", move.eviction.method
            clauses = [_STAGES.get(move.stage, ""), move.cause]
        if not pod.terminating and (refusal := self._refusals.get(pod.uid)):
            clauses.append(refusal.refused.message)
        message = ": ".join(dict.fromkeys(filter(None, clauses)))
        return PodStatus(
            namespace=pod.namespace, name=pod.name, state=state, method=method, message=message
        )

    def _on_nodes(self, snapshot: Snapshot) -> list[PodRecord]:
        """Returns the pods that are still to leave.

        Terminating pods on a node that is not ready are left out, since the node never confirms
        that they have stopped.
        """
        return [
            record
            for record in snapshot.table.on_nodes(self._nodes)
            if record.view.active
            and keeps_node_in_use(record)
            and (not record.view.terminating or record.view.node in snapshot.ready_nodes)
        ]
