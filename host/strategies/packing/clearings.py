"""The search for room for many Pending pods, with the fewest moves for all of them together."""

import math
import random
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from host.strategies.packing.emptying import Allowance
from host.strategies.packing.mover import Mover, total
from host.strategies.packing.sites import Sites
from webhook_sdk import Pod

# Pods that get room together: a gang, or a pod on its own.
Unit = Sequence[Pod]

# The search ends after this many looks at a node: a fixed number, and more for each node.
_TRIES, _TRIES_FOR_A_NODE = 20_000, 40
_MOST_ORDERS = 12

_HOPELESS = "no move can help"
_LIMITED = "moves.maxClosedNodes or a full ledger holds back"
_CUT_SHORT = "the search ended before"


@dataclass(frozen=True)
class Clearing:
    """The nodes that close for a unit, and the pods that leave. The layout has their places."""

    nodes: tuple[str, ...]
    moving: list[Pod]


def clear_for_all(
    mover: Mover, units: Sequence[Unit], most_moves: int
) -> list[tuple[Unit, Clearing | str]]:
    """Each unit with its clearing or why it has none, in the order of the moves.

    `units` come by rank, which decides who is served. Which of those gets which node is open, so
    other orders are tried too.
    """
    limit = _TRIES + _TRIES_FOR_A_NODE * len(mover.request.nodes)
    undo, chance = mover.layout.checkpoint(), random.Random(0)

    def attempt(order: Iterable[int], most_tries: float = math.inf) -> dict[int, Clearing | str]:
        undo()
        turn = _Pass(mover, most_moves, most_tries)
        return {rank: turn.clear_for(units[rank]) for rank in order}

    best = last = attempt(range(len(units)), limit)
    # A further pass begins only if it can end, and the best can then be played again.
    last_start = limit - 3 * mover.tries
    for _ in range(_MOST_ORDERS):
        served = [rank for rank, fate in best.items() if isinstance(fate, Clearing)]
        if len(served) < 2 or mover.tries > last_start:
            break
        chance.shuffle(served)
        last = attempt([*served, *sorted(best.keys() - set(served))])
        best = max(best, last, key=_merit)
    if best is not last:
        best = attempt(best)
    return [(units[rank], fate) for rank, fate in best.items()]


def _merit(fates: dict[int, Clearing | str]) -> tuple[list[bool], int]:
    served = [isinstance(fates[rank], Clearing) for rank in sorted(fates)]
    return served, -sum(len(fate.moving) for fate in fates.values() if isinstance(fate, Clearing))


class _Pass:
    """Serves units one after the other, each on the nodes that are then the cheapest to clear."""

    def __init__(self, mover: Mover, most_moves: int, most_tries: float) -> None:
        self._mover, self._sites, self._most_tries = mover, Sites(mover, most_moves), most_tries
        self._allowance = Allowance.of(mover.request.budget)
        self._undo = mover.layout.checkpoint()
        self._spare = Counter[str]()
        for node in mover.request.nodes:
            self._spare.update({} if node.closed else mover.room_on(node.name))

    def clear_for(self, unit: Unit) -> Clearing | str:
        wanted = total(unit)
        if any(amount > self._spare[resource] for resource, amount in wanted.items()):
            return _HOPELESS
        if not self._allowance.covers(1, len(unit)):
            return _LIMITED
        if self._mover.tries > self._most_tries:
            return _CUT_SHORT
        clearing = self._clear(unit)
        if clearing is None:
            return _HOPELESS
        if not self._allowance.covers(len(clearing.nodes), len(unit) + len(clearing.moving)):
            self._take_back()
            return _LIMITED
        self._allowance.spend(len(clearing.nodes), len(unit) + len(clearing.moving))
        self._spare.subtract(wanted)
        return clearing

    def _clear(self, unit: Unit) -> Clearing | None:
        """A gang's likely nodes close first, or pods would leave the first of them for the next."""
        self._undo = self._mover.layout.checkpoint()
        likely = self._sites.cheapest(unit) if unit[1:] else []
        while True:
            clearing = self._clear_in_turn(unit, likely)
            used = set(clearing.nodes if clearing else ())
            if used.issuperset(likely):
                return clearing
            self._take_back()
            likely = [name for name in likely if name in used]

    def _clear_in_turn(self, unit: Unit, likely: Sequence[str]) -> Clearing | None:
        layout = self._mover.layout
        for name in likely:
            layout.close(name)
        used: dict[str, None] = {}
        moving, latest = [], None
        for pod in unit:
            if (moved := self._sites.clear_for(pod, [*likely, *used], latest)) is None:
                if used:
                    self._take_back()
                return None
            latest = layout.node_of(pod)
            used[latest or ""] = None
            moving += moved
        return Clearing(tuple(used), moving)

    def _take_back(self) -> None:
        self._undo()
        self._sites.forget()
