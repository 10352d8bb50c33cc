"""Which nodes may be closed, and how many: `moves.maxClosedNodes`."""

from host.cluster.annotations import (
    DO_NOT_CONSOLIDATE,
    DO_NOT_DISRUPT,
    SCALE_DOWN_DISABLED,
    is_true,
)
from host.cluster.drainers import why_being_drained
from host.cycle.fork import Fork
from host.cycle.report import Refused
from host.policy.document import PolicyDocument
from host.policy.safety import share_of


class Closings:
    def __init__(
        self, document: PolicyDocument, model: Fork, outage: Refused | None, most: int | str
    ) -> None:
        self._key, self._model, self._outage = document.moves.taint_key, model, outage
        self.most = share_of(most, len(model.state.nodes))
        self._opted_out = {
            node.name: key
            for node in (model.snapshot.nodes if document.safety.honor_opt_outs else ())
            for key in (DO_NOT_CONSOLIDATE, DO_NOT_DISRUPT, SCALE_DOWN_DISABLED)
            if is_true(node.annotations, key)
        }

    @property
    def left(self) -> int:
        return max(self.most - len(self._model.closed), 0)

    def why_not(self, name: str) -> str | None:
        """Says why the node may not be closed, as a clause that follows its name."""
        if name in self._model.closed:
            return "is closed already"
        if any(taint.key == self._key for taint in self._model.state.nodes[name].taints):
            return f"has someone else's taint {self._key}"
        return self.why_left_to_others(name)

    def why_left_to_others(self, name: str) -> str | None:
        node = self._model.state.nodes[name]
        if self._outage and node.ready:
            return f"must stay open ({self._outage.code}: {self._outage.message})"
        if fault := self._model.snapshot.uncertain_nodes.get(name):
            return f"is not fully known: {fault}"
        if mark := self._opted_out.get(name):
            return f"is annotated {mark} (safety.honorOptOuts)"
        return why_being_drained((t.key for t in node.taints), cordoned=node.unschedulable)
