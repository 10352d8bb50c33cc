"""Whether landing on a node would achieve what a decision aims for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from host.cycle.fork import Fork
from host.cycle.load import terminating_on, usage_after
from host.cycle.move import Move
from host.cycle.report import Code, Refused
from host.placement.excess import first_excess

if TYPE_CHECKING:
    from webhook_sdk._scheduling.node_table import Mask


class Aims:
    def __init__(self, model: Fork) -> None:
        self._model = model
        # Decisions often share a long list of targets. Keeping a list keeps its id.
        self._targets: dict[int, tuple[Sequence[str], Mask]] = {}

    def mask_of(self, targets: Sequence[str]) -> Mask:
        if id(targets) not in self._targets:
            self._targets[id(targets)] = targets, self._model.predictor.mask(targets)
        return self._targets[id(targets)][1]

    def refusals(
        self, move: Move, nodes: Sequence[str], *, every: bool, verb: str = "would"
    ) -> Iterator[tuple[str, Refused | None]]:
        """Yields each node with its refusal, or with None if landing there achieves the aims.

        Unless `every` is set, nodes that are sure to repeat an earlier verdict are left out.
        """
        pod, decision, predictor = move.pod, move.decision, self._model.predictor
        misses: list[tuple[str, Mask]] = []
        if (targets := decision.target_nodes) is not None:
            misses.append(("which is not a target", ~self.mask_of(targets)))
        if (share := decision.max_replicas) is not None and decision.intent == "Move":
            misses.append(
                (
                    f"which already has its share of {share}",
                    predictor.replicas(move.candidate) >= share,
                )
            )
        uneven = (
            []
            if decision.spread is None
            else predictor.spread_faults(move.candidate, decision.spread)
        )
        judged = iter(nodes)
        if len(nodes) > 1 and not every and not (decision.max_load and self._model.usage):
            doubtful = predictor.mask([pod.node])
            for _, failing in (*misses, *uneven):
                doubtful = doubtful | failing
            for bounds in filter(None, (decision.max_utilization, decision.max_load)):
                doubtful = doubtful | predictor.maybe_overloaded(move.candidate, bounds)
            judged = predictor.distinct(pod, nodes, doubtful)
        for node in judged:
            place = predictor.position(node)
            miss, skew = (next((why for why, at in f if at[place]), "") for f in (misses, uneven))
            yield node, self._refusal(move, node, verb, miss, skew)

    def _refusal(
        self, move: Move, node: str, verb: str, miss: str, spread_fault: str
    ) -> Refused | None:
        pod, decision, predictor = move.pod, move.decision, self._model.predictor
        if decision.intent != "Restart" and node == pod.node:
            return Refused(Code.WOULD_RETURN, f"the scheduler would put it back on {node}")
        if clause := predictor.why_not_run(move.candidate, node):
            return Refused(Code.WOULD_STAY_PENDING, f"it {verb} land on {node}, {clause}")
        if miss:
            fault = miss
        elif decision.intent == "Restart":
            return None
        elif (bounds := decision.max_utilization) and (
            excess := predictor.overloaded(move.candidate, node, bounds)
        ):
            fault = f"and take it to {excess}"
        elif decision.max_load and (overload := self._overload(move, node, decision.max_load)):
            fault = overload
        elif spread_fault:
            fault = spread_fault
        else:
            return None
        return Refused(Code.WOULD_MISS_TARGET, f"it {verb} land on {node}, {fault}")

    def _overload(self, move: Move, node: str, bounds: Mapping[str, float]) -> str | None:
        model = self._model
        if model.usage is None:
            leaving = terminating_on(node, model).requests
            excess = model.predictor.overloaded(move.candidate, node, bounds, less=leaving)
        elif (usage := usage_after(move.pod, node, model)) is not None:
            excess = first_excess(usage, model.state.nodes[node].allocatable, bounds)
        elif node not in model.usage.loads:
            return "which has no usage sample"
        elif model.arrivals[node]:
            return "whose sample does not yet show an earlier replacement"
        else:
            percent, most = round(model.usage.loads[node] * 100, 9), min(bounds.values())
            return None if percent <= most else f"whose sample is {percent:g}%, over {most:g}%"
        return excess and f"and take it to {excess}"
