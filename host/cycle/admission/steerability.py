"""Which pods the host can steer to a node of its choice."""

from host.cluster.records import controller_of
from host.cycle.candidates.selection import Selection
from host.cycle.creation.replacement import Creation
from host.cycle.move import MethodName, Move
from webhook_sdk import Pod

# The chart's admission webhook leaves these out.
SYSTEM_NAMESPACES = ("kube-system", "kube-public", "kube-node-lease")


class Steerability:
    def __init__(self, selection: Selection, creation: Creation, *, steers: bool) -> None:
        self._model, self._creation, self._steers = selection.model, creation, steers
        self._policy_steers = selection.policy.document.moves.steer

    def allows(self, pod: Pod) -> bool:
        """Says whether the pod can be steered.

        Only kube-scheduler is known to try a nominated node first.
        """
        owner = controller_of(pod.owners)
        gated = pod.namespace not in SYSTEM_NAMESPACES and owner and owner.kind != "DaemonSet"
        return bool(self._steers and gated and self._model.predictor.knows_scheduler_of(pod))

    def why_not(self, move: Move) -> str | None:
        """Says why the host cannot choose the node of this move's replacement."""
        if move.method is MethodName.MIGRATE:
            return None
        if self._creation.named_node(move.pod):
            return "it cannot be steered"
        if not self._steers:
            cause = "the host's warnings say why" if self._policy_steers else "moves.steer"
            return f"steering is off ({cause})"
        if move.decision.intent != "Move":
            return "only the intent Move is steered"
        steerable = move.method is not MethodName.EVACUATE and self.allows(move.pod)
        return None if steerable else "such a pod cannot be steered"
