"""The placement check: where would the replacement land, and would that do any good?"""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from itertools import chain, starmap
from typing import Any, NamedTuple

from host.cycle.admission.aims import Aims
from host.cycle.admission.steerability import Steerability
from host.cycle.admission.targets import Targets
from host.cycle.candidates.selection import Selection
from host.cycle.creation.replacement import Creation
from host.cycle.move import MethodName, Move, is_replaced
from host.cycle.report import Code, Refused
from host.errors import PlacementUnknownError
from webhook_sdk import NodeSet
from webhook_sdk.taints import CORDON, tolerates

HOSTNAME = "kubernetes.io/hostname"


class Prediction(NamedTuple):
    """`node` is the worst of the equally good nodes, so a tie never hides a futile move."""

    node: str | None = None
    refused: Refused | None = None
    steered: bool = False


class Placement:
    def __init__(self, selection: Selection, *, steers: bool) -> None:
        self._steers, model = steers, selection.model
        self._model, self._selection, self._aims = model, selection, Aims(model)
        self._creation = Creation(model.snapshot, model.workloads)
        self._steerability = Steerability(selection, self._creation, steers=steers)
        self._targets = Targets(selection, self._aims, self._steerability.why_not)

    def predict(self, move: Move) -> Prediction:
        if not self._model.predicts or not move.pod.active:
            return Prediction()
        if refused := self._not_created(move):
            return Prediction(None, refused)
        try:
            node, refused, steered = self._by_method(move)
        except PlacementUnknownError as error:
            return Prediction(None, Refused(Code.PLACEMENT_UNKNOWN, str(error)))
        return Prediction(node, refused and self.explained(move, refused, node), steered)

    def explained(self, move: Move, refused: Refused, landing: str | None = None) -> Refused:
        """Adds to a placement refusal why the pod would not reach its decision's targets."""
        with suppress(PlacementUnknownError):
            if self._model.predicts and move.pod.active:
                return self._targets.explained(move, refused, landing)
        return refused

    def predict_for_drain(self, move: Move, *, eventually: bool) -> Prediction:
        """The pod has to leave, so its replacement may wait for an autoscaler to add a node."""
        pod, surges = move.pod, move.method.starts_replacement_first
        if move.decision.intent == "Remove":
            return Prediction()
        if surges and HOSTNAME in pod.node_selector:
            message = f"its replacement cannot start first: its nodeSelector ties it to {pod.node}"
            return Prediction(None, Refused(Code.CANNOT_SURGE, message))
        if refused := self._not_created(move):
            return Prediction(None, refused)
        may_return = tolerates(pod.tolerations, CORDON) or self._creation.named_node(pod)
        if eventually and not may_return:
            return Prediction()
        prediction = self.predict(move)
        if prediction.refused is None or prediction.refused.code is Code.WOULD_RETURN:
            return prediction
        # Only the old pod may be in the way, as with anti-affinity between zones.
        if move.surge_is_optional and not self.predict(move.without_surge()).refused:
            return prediction
        return Prediction()

    def _not_created(self, move: Move) -> Refused | None:
        if move.method is MethodName.SURGE:
            return self._creation.not_accepted(move.candidate)
        if move.method is MethodName.EVICT and move.decision.intent != "Remove":
            return self._creation.refusal(move.candidate, self._model.leaving.values())
        return None

    def without_replacement(self, move: Move) -> Refused | None:
        evicts = move.method is MethodName.EVICT and move.pod.active
        return self._creation.refusal(move.candidate, ()) if evicts else None

    def outlook(self, move: Move) -> dict[str, Any]:
        """Returns the pod's wire fields that forecast its landing before any move is tried."""
        if move.migration or not (pod := move.pod).active:
            return {}
        if refused := self.without_replacement(move):
            return {"refusal": refused.code.value, "refusal_passes": False}
        if self._steerability.allows(pod) and move.method is not MethodName.EVACUATE:
            return {}
        nodes = self._selection.state.node_index
        if self._unlisted & nodes.matching(pod) & nodes.tolerated_by(pod) & nodes.open_to(pod):
            return {"landing": "Unlisted"}
        return {"landing": "Unsteered"} if self._steers else {}

    def needs_blocking(self, move: Move) -> bool:
        """Whether the replacement of an admitted move would land on a closed node.

        A closed node only scores lower, so the scheduler may still choose it.
        """
        if not self._model.closed or not move.target:
            return False
        predictor, surges = self._model.predictor, move.method.starts_replacement_first
        if not surges and move.method is not MethodName.EVICT:
            return False
        with ExitStack() as supposing:
            supposing.callback(predictor.checkpoint())
            (predictor.detach if surges else predictor.leave)(move.candidate)
            return predictor.is_drawn_to_closed(
                move.candidate, move.target if move.steered else None
            )

    def caveat(self, move: Move) -> str | None:
        if not move.target or self._model.predictor.knows_scheduler_of(move.pod):
            return None
        return (
            f"pods of the scheduler {move.pod.scheduler_name} are not steered, and only need a "
            "useful node to fit. If that is kube-scheduler, add it to safety.schedulerNames"
        )

    def _by_method(self, move: Move) -> Prediction:
        if move.method is MethodName.MIGRATE:
            return self._of_migration(move)
        if move.method is MethodName.EVACUATE:
            return self._of_evacuation(move)
        if move.method is MethodName.SURGE:
            return self._of_surge(move)
        return self._of_eviction(move)

    def _of_eviction(self, move: Move) -> Prediction:
        if not is_replaced(move.pod, move.decision.intent):
            return Prediction()
        fault = self._model.snapshot.uncertain_nodes.get(move.pod.node)
        if fault and move.decision.intent == "Move":
            raise PlacementUnknownError(f"it might return to {move.pod.node}: {fault}")
        predictor = self._model.predictor
        with ExitStack() as supposing:
            supposing.callback(predictor.checkpoint())
            predictor.leave(move.candidate)
            if named := self._creation.named_node(move.pod):
                return self._on_named_node(move, named)
            if steered := self._steered(move):
                return steered
            best = predictor.after_eviction(move.candidate)
            if not best.nodes:
                return _pending(f"no node would take its replacement: {best.obstacles}")
            shared = bool(predictor.volume_held_elsewhere(move.candidate, ""))
            verdicts = self._judge(move, best.nodes, every=shared)
            # Another scheduler's preferences are unknown, so one useful node that fits must do.
            pessimistic = predictor.knows_scheduler_of(move.pod)
            return _first((self._with_volumes(move, v) for v in verdicts), refused=pessimistic)

    def _of_surge(self, move: Move) -> Prediction:
        predictor = self._model.predictor
        with ExitStack() as supposing:
            supposing.callback(predictor.checkpoint())
            predictor.detach(move.candidate)
            if steered := self._steered(move):
                return steered
            best = predictor.beside_original(move.candidate, None)
            if not best.nodes:
                message = f"no node would take its replacement while it runs: {best.obstacles}"
                return Prediction(None, Refused(Code.CANNOT_SURGE, message))
            pessimistic = predictor.knows_scheduler_of(move.pod)
            return _first(self._judge(move, best.nodes), refused=pessimistic)

    @cached_property
    def _unlisted(self) -> NodeSet:
        nodes = self._selection.state.node_index
        return nodes.ready - nodes.named(node.name for node in self._selection.nodes)

    def _steered(self, move: Move) -> Prediction | None:
        """Picks the best-scored node that achieves the aims, if the pod can be steered."""
        if move.decision.intent != "Move" or not self._steerability.allows(move.pod):
            return None
        ranked = self._model.predictor.ranked(move.candidate, move.decision.target_nodes)
        others = tuple(node for node in ranked if node != move.pod.node)
        verdicts = (self._with_volumes(move, v) for v in self._judge(move, others, every=True))
        return next((Prediction(v.node, steered=True) for v in verdicts if not v.refused), None)

    def _on_named_node(self, move: Move, node: str) -> Prediction:
        cause = f"its template sets nodeName to {node}"
        if node not in self._selection.state.nodes:
            return _pending(f"{cause}, which does not exist")
        if node == move.pod.node and move.decision.intent == "Move":
            return Prediction(node, Refused(Code.WOULD_RETURN, cause))
        whole = dict.fromkeys((*move.pod.requests, "pods"), 100)
        if excess := self._model.predictor.overloaded(move.candidate, node, whole):
            return _pending(f"{cause}, which it would take to {excess}")
        return self._with_volumes(move, next(self._judge(move, (node,))))

    def _with_volumes(self, move: Move, verdict: Prediction) -> Prediction:
        node, refused, _ = verdict
        if node and not refused and move.candidate.volumes:
            clause = self._model.predictor.volume_held_elsewhere(move.candidate, node)
            refused = _pending(f"it would land on {node}, {clause}").refused if clause else None
        return Prediction(node, refused)

    def _of_evacuation(self, move: Move) -> Prediction:
        """The scheduler picks among the other nodes, so the worst of its choices counts."""
        others = [name for name in self._selection.state.nodes if name != move.pod.node]
        best = self._model.predictor.beside_original(move.candidate, others)
        if not best.nodes:
            return _pending(f"no other node would take it: {best.obstacles}")
        return _first(self._judge(move, best.nodes), refused=True)

    def _of_migration(self, move: Move) -> Prediction:
        """The host picks the node itself: the best of those that achieve the move's aims."""
        names = set(self._selection.destinations) - {move.pod.node}
        if move.decision.target_nodes is not None:
            names.intersection_update(move.decision.target_nodes)
        verdicts = list(self._judge(move, tuple(sorted(names)), every=True))
        useful = [v.node for v in verdicts if v.node and not v.refused]
        if verdicts and not useful:
            return verdicts[0]
        best = self._model.predictor.beside_original(move.candidate, useful)
        if not best.nodes:
            return _pending(f"no other node would take it: {best.obstacles}")
        return Prediction(best.nodes[0])

    def _judge(
        self, move: Move, nodes: tuple[str, ...], *, every: bool = False
    ) -> Iterator[Prediction]:
        """Gives a verdict for each node, the pod's own first: a return is the plainest fault."""
        if move.decision.intent != "Restart" and move.pod.node in nodes:
            own = nodes.index(move.pod.node)
            nodes = nodes[own], *nodes[:own], *nodes[own + 1 :]
        return starmap(Prediction, self._aims.refusals(move, nodes, every=every))


def _first(verdicts: Iterator[Prediction], *, refused: bool) -> Prediction:
    """Returns the first verdict whose state matches `refused`, or else the very first."""
    first = next(verdicts)
    return next((v for v in chain([first], verdicts) if bool(v.refused) == refused), first)


def _pending(message: str) -> Prediction:
    return Prediction(None, Refused(Code.WOULD_STAY_PENDING, message))
