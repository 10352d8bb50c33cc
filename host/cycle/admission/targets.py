"""Why a refused pod would not get to the nodes that its decision names."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from host.cycle.admission.aims import Aims
from host.cycle.candidates.selection import Selection
from host.cycle.move import MethodName, Move
from host.cycle.report import Code, Refused
from host.text import printable
from webhook_sdk import selects

if TYPE_CHECKING:
    from webhook_sdk._scheduling.filters import Test
    from webhook_sdk._scheduling.node_table import Mask

# One run of a strategy gets this many explanations. Each costs about as much as a prediction.
MAX_EXPLAINED = 1000
MAX_TARGETS = 20
# With more targets than this, the message counts them.
_MOST_IN_MESSAGE = 3
_LONGEST_NAME = 253
_VERBS = {"with": "has", "without": "lacks"}


class _Nodes(NamedTuple):
    """The nodes that a reader may be told of, and the words for any other name."""

    names: Collection[str]
    mask: Mask
    absent: str


class Targets:
    """Explains refusals target by target.

    `why_unsteered` says why the host cannot pick a move's node, and returns None if it can.
    """

    def __init__(
        self, selection: Selection, aims: Aims, why_unsteered: Callable[[Move], str | None]
    ) -> None:
        self._selection, self._model = selection, selection.model
        self._aims, self._why_unsteered, self._left = aims, why_unsteered, MAX_EXPLAINED

    def explained(self, move: Move, refused: Refused, landing: str | None = None) -> Refused:
        """Adds a verdict on each target to the refusal. Raises PlacementUnknownError.

        `landing` is the node that the refusal's message already names.
        """
        full = told = refused
        hides = len(self._visible.names) < len(self._all.names)
        if landing and landing not in self._visible.names:
            told = Refused(refused.code, "it would land outside the profile's nodeSelector")
        if move.decision.target_nodes is not None and self._left:
            self._left -= 1
            with ExitStack() as supposing:
                supposing.callback(self._model.predictor.checkpoint())
                tests = self._tests(move)
                full = self._with_targets(refused, move, landing, tests, self._all)
                told = (
                    self._with_targets(told, move, landing, tests, self._visible) if hides else full
                )
        return full if told == full else full._replace(redacted=told)

    def _tests(self, move: Move) -> list[Test]:
        """Takes the pod off its node as its method would, and returns the scheduler's tests.

        The caller undoes the change to the predictor.
        """
        predictor, record = self._model.predictor, move.candidate
        if move.method is MethodName.SURGE:
            predictor.detach(record)
        if move.method is not MethodName.EVICT:
            return predictor.tests(record, at_once=True)
        predictor.leave(record)
        tests = predictor.tests(record, at_once=False)
        if not self._why_unsteered(move):
            waiting = predictor.tests(record, at_once=True)
            tests += [(f"{why} until evicted pods have gone", nodes) for why, nodes in waiting]
        return tests

    def _with_targets(
        self,
        refused: Refused,
        move: Move,
        landing: str | None,
        tests: Sequence[Test],
        nodes: _Nodes,
    ) -> Refused:
        names = move.decision.target_nodes or ()
        targets = {}
        for name in names[:MAX_TARGETS]:
            shown = printable(name, _LONGEST_NAME)
            known = name in nodes.names
            targets[shown] = (
                self._verdict(move, name, tests, refused.code)
                if known
                else nodes.absent.format(shown)
            )
        # The refusal's own message tells of the node that the pod would land on.
        said = [verdict for name, verdict in targets.items() if name != landing]
        if len(names) > _MOST_IN_MESSAGE:
            said = [self._counted(names, tests, nodes), *said[:1]]
        elif not names:
            said = ["it has no target"]
        message = "; ".join([*said, refused.message])
        return refused._replace(message=message, targets=targets)

    def _verdict(self, move: Move, node: str, tests: Sequence[Test], code: Code) -> str:
        predictor = self._model.predictor
        if node == move.pod.node and move.decision.intent == "Move":
            return f"it is on {node} already"
        position = predictor.position(node)
        if obstacle := next((why for why, passing in tests if not passing[position]), None):
            first, _, rest = obstacle.partition(" ")
            return f"{node} {_VERBS[first]} {rest}" if first in _VERBS else f"{node} is {obstacle}"
        _, miss = next(self._aims.refusals(move, (node,), every=True, verb="could"))
        if miss:
            return miss.message
        if held := predictor.volume_held_elsewhere(move.candidate, node):
            return f"it could land on {node}, {held}"
        unsteered = None if code is Code.NO_NODE_FITS else self._why_unsteered(move)
        return f"it fits {node}, but {unsteered or 'DefaultEvictor does not count on that node'}"

    def _counted(self, names: Sequence[str], tests: Sequence[Test], nodes: _Nodes) -> str:
        known, distinct = self._aims.mask_of(names) & nodes.mask, len(names)
        if (found := int(known.sum())) < distinct:
            distinct = len(set(names))
        counts = [self._model.predictor.count_obstacles(tests, known)]
        counts += [f"{distinct - found:,} unknown"] * (found < distinct)
        return f"of its {distinct:,} targets, {', '.join(filter(None, counts))}"

    @cached_property
    def _all(self) -> _Nodes:
        names = self._selection.state.nodes
        return _Nodes(names, self._model.predictor.mask(names), "there is no node {}")

    @cached_property
    def _visible(self) -> _Nodes:
        """A strategy does not even learn whether a node outside its profile exists."""
        selector, nodes = self._selection.profile.node_selector, self._selection.state.nodes
        names = {name for name, node in nodes.items() if selects(selector, node.labels)}
        absent = "no node {} matches the profile's nodeSelector"
        return _Nodes(names, self._model.predictor.mask(names), absent)
