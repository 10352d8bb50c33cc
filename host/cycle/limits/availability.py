"""The limit `safety.maxUnavailablePerWorkload`."""

from host.cycle.fork import Fork
from host.cycle.limits.limit import nothing_to_undo
from host.cycle.move import Move, Undo, is_available
from host.cycle.ports import Present
from host.cycle.report import Code, Refused
from host.cycle.workloads import Counts
from host.policy.model import Policy
from host.policy.safety import share_of


class Availability:
    """A pod that is not available may always go, since its workload loses nothing."""

    def __init__(self, policy: Policy, model: Fork, stuck_since: float) -> None:
        """Waiting is not expected to cure a replica that was unavailable at `stuck_since`."""
        self._stuck_since = stuck_since
        limits = ((profile.name, profile.max_unavailable) for profile in policy.profiles)
        self._most = {name: most for name, most in limits if most is not None}
        self._model, self._workloads, self.applies = model, model.workloads, bool(self._most)

    def refusal(self, move: Move) -> Refused | None:
        if not self._concerns(move) or not self._workloads.is_available(move.pod):
            return None
        return self._judge(move, self._model.counts(self._workloads.of(move.pod)))

    def lasting_refusal(self, move: Move) -> Refused | None:
        if not self._concerns(move) or not self._workloads.is_available(move.pod):
            return None
        desired = max(self._workloads.desired(workload := self._workloads.of(move.pod)), 1)
        stuck = self._workloads.stuck(workload, self._stuck_since)
        return self._judge(move, Counts(desired, desired, desired - stuck))

    def refusal_at_present(self, move: Move, present: Present) -> Refused | None:
        """Checks the limit again on the cluster as it is now.

        A replica that was created since the snapshot does not count as available yet.
        """
        if not self._concerns(move):
            return None
        known = self._workloads.pods(self._workloads.of(move.pod))
        pods = [pod for pod in present.pods(known) if pod.active]
        ready = {node.name for node in present.nodes(self._model.snapshot.nodes) if node.ready}
        available = {pod.uid for pod in pods if is_available(pod, ready)}
        available = {uid for uid in available if uid not in self._model.leaving}
        available -= self._model.unverified
        if move.pod.uid not in available:
            return None
        # The snapshot knows of this process's evictions before a lagging cache does.
        available -= {pod.uid for pod in known if pod.terminating}
        desired = self._workloads.desired_at_present(move.pod, present)
        return self._judge(move, Counts(desired, len(pods), len(available)))

    def spend(self, move: Move) -> Undo:
        """Does nothing, because the model already counts the lost replicas."""
        return nothing_to_undo

    def _concerns(self, move: Move) -> bool:
        return move.profile in self._most and move.pod.active and move.takes_a_replica

    def _judge(self, move: Move, counts: Counts) -> Refused | None:
        allowed = share_of(self._most[move.profile], counts.desired)
        # A surge needs no share of the limit, but its handover waits for the one before.
        if counts.unavailable < max(allowed, move.method.starts_replacement_first):
            return None
        state = f"has {counts.unavailable} unavailable, and may have {allowed}"
        message = f"{self._workloads.of(move.pod)} {state} (safety.maxUnavailablePerWorkload)"
        return Refused(Code.WORKLOAD_UNAVAILABLE, message)
