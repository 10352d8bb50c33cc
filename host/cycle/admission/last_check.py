"""The last check: whether a move is still right, just before its request is sent."""

from dataclasses import dataclass

from host.cluster.records import ControllerRecord, PodRecord
from host.cycle.candidates.selection import Selection
from host.cycle.ledger.records import MoveRecord, SurgeRecord
from host.cycle.limits.combined import Limits
from host.cycle.move import MethodName, Move, is_available, is_ready
from host.cycle.ports import Present
from host.cycle.report import POD_GONE, POD_REPLACED, Code, Refused
from host.cycle.surging import Need
from host.cycle.withdrawal import why_withdrawn
from webhook_sdk import Node


def now_protected(reason: str) -> Refused:
    return Refused(Code.NOW_PROTECTED, f"since it was chosen: {reason}")


@dataclass(frozen=True)
class LastCheck:
    selection: Selection
    limits: Limits
    present: Present

    def refusal(self, move: Move, record: MoveRecord | None) -> Refused | None:
        """Says what has changed since the move was admitted. Raises ClusterError."""
        limits, present = self.limits, self.present
        if (
            move.resumed
            and not move.preparing
            and record
            and (refused := self._not_replaced(move, record))
        ):
            return refused
        if (pod := present.pod(move.candidate)) is None or pod.view.uid != move.pod.uid:
            return POD_GONE if pod is None else POD_REPLACED
        return (
            self._pod_change(move, pod)
            or self._node_change(move)
            or self._method_change(move, pod)
            or limits.unless_waived(move, limits.unready_nodes.refusal_at_present(move, present))
            or limits.availability.refusal_at_present(move, present)
            or limits.unless_waived(move, limits.windows.refusal(move))
        )

    def _pod_change(self, move: Move, pod: PodRecord) -> Refused | None:
        protections, policy = self.selection.protections, self.selection.policy
        if pod.view.node != move.pod.node:
            return Refused(Code.NODE_CHANGED, "since it was chosen: it has been given a node")
        reason = protections.why_protected(pod)
        if reason := reason or protections.opt_outs.why_kept_at_present(move.pod, self.present):
            return now_protected(reason)
        if not move.migration and (webhook := policy.migration_for(pod.view)):
            return now_protected(f"only {webhook} may move it")
        if not move.handover and (webhook := policy.handover_for(pod.view)):
            message = f"since it was chosen: {webhook} has to take part in its move"
            return Refused(Code.WORKLOAD_CHANGED, message)
        return why_withdrawn(policy, move.entry(), pod, self._node_at_present(move))

    def _node_at_present(self, move: Move) -> Node | None:
        known = self.selection.state.nodes.get(move.pod.node)
        return known and self.present.node(known)

    def _node_change(self, move: Move) -> Refused | None:
        """The node's old state may have been the strategy's reason, so any change refuses."""
        if (then := self.selection.state.nodes.get(move.pod.node)) is None:
            return None
        if (now := self.present.node(then)) is None:
            change = "has gone"
        elif set(now.taints) != set(then.taints):
            change = "has other taints"
        elif now.ready and not then.ready:
            change = "is ready again"
        elif now.labels != then.labels:
            change = "has other labels"
        else:
            return None
        return Refused(Code.NODE_CHANGED, f"since it was chosen: its node {then.name} {change}")

    def _method_change(self, move: Move, pod: PodRecord) -> Refused | None:
        """Refuses the move if its workload has changed so that another method now applies."""
        mode, workloads = self.selection.policy.document.moves.surge, self.selection.model.workloads
        has_begun = move.resumed and not move.preparing
        if mode == "Never" or has_begun or move.decision.intent == "Remove":
            return None
        if move.method.starts_replacement_first:
            owner = workloads.known_owner(move.pod)
            then, now = owner and owner.record, owner and self.present.current(owner).record
            same = not isinstance(then, ControllerRecord) or now == then
            change = None if same else "its Deployment has changed"
        elif move.method is MethodName.EVICT and is_ready(pod.view):
            served = move.pod.node in self.selection.model.snapshot.ready_nodes
            surges = served and self.selection.need_of(pod, self._replicas(move)) is Need.REQUIRED
            change = "its replacement has to start first now" if surges else None
        else:
            return None
        if not change:
            return None
        # An open move keeps its method, so it has to end before the pod can surge.
        passes = not move.resumed or move.method.starts_replacement_first
        return Refused(Code.WORKLOAD_CHANGED, f"since it was chosen: {change}", passes=passes)

    def _replicas(self, move: Move) -> int:
        workloads = self.selection.model.workloads
        if workloads.controller(workload := workloads.of(move.pod)):
            return workloads.desired_at_present(move.pod, self.present)
        pods = self.present.pods(workloads.pods(workload))
        return sum(pod.active and not pod.terminating for pod in pods)

    def _not_replaced(self, move: Move, record: MoveRecord) -> Refused | None:
        """Asks the API server whether the replacement has really taken over.

        A cache that lags could let the host evict a workload's last Ready pod.
        """
        model, server, uid = self.selection.model, self.present.afresh(), move.pod.uid
        if not move.migration and not isinstance(record, SurgeRecord):
            return None
        named = model.state.by_key[record.replacement_key] if record.replacement else None
        ready = {node.name for node in self.present.nodes(model.snapshot.nodes) if node.ready}
        unready = f"its replacement {record.replacement} is no longer Ready"
        if not isinstance(record, SurgeRecord):
            is_lost = named and not record.is_ready(server.pod(named), ready)
            return Refused(Code.MIGRATION_FAILED, unready) if is_lost else None
        pods = {r.view.uid: r for r in server.replicas(model.workloads.owned_by(record.owner))}
        if named and not record.is_ready(pods.get(named.view.uid), ready):
            return Refused(Code.SURGE_FAILED, unready)
        if (original := pods.get(uid)) is None or original.view.terminating:
            return POD_GONE
        if not original.detached_by:  # Its ReplicaSet is about to delete a pod.
            return Refused(Code.SURGE_FAILED, "it has been attached again")
        desired = model.workloads.desired_at_present(original.view, self.present)
        others = sum(is_available(r.view, ready) and r.view.uid != uid for r in pods.values())
        if others < desired - record.missing_replicas:
            return Refused(Code.WORKLOAD_UNAVAILABLE, f"{record.workload} cannot do without it yet")
        return None
