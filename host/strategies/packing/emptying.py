"""Which nodes are worth emptying, and what a search for them returns."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from statistics import median

from host.strategies.packing.mover import Mover, total
from host.strategies.pods import cost_of, gpus
from webhook_sdk import Budget, Node, NodeSet, Pod

_MILLICORES_FOR_A_GPU = 32_000
# A plan that frees 1% more may take 3% more moves.
_MOVES_FOR_GAIN = 3
# With prices the saving comes first, since minSavingPerMove says what a move is worth.
_MOVES_FOR_SAVING = 20
# This many blends of CPU and memory are tried, as either may run out first.
_BLENDS = 16
# A search ends after this many landings, and so many more for each pod that it hopes to move.
_TRIES, _TRIES_FOR_A_POD = 8000, 4
# With prices it also matters which nodes go, so a search is this many times as long.
_SEARCH_FACTOR_WITH_PRICES = 3


@dataclass
class Emptying:
    """A node, and its pods in the order in which they leave. The layout has their places."""

    node: str
    pods: list[Pod]
    # Empty nodes that must be closed too, or the scheduler would send the pods there.
    empty_nodes: list[str] = field(default_factory=list)

    @property
    def closed(self) -> tuple[str, ...]:
        return self.node, *self.empty_nodes


@dataclass
class Allowance:
    """How many more nodes and group entries the request's limits allow."""

    closings: int
    entries: float

    @classmethod
    def of(cls, budget: Budget) -> "Allowance":
        entries = math.inf if budget.group_entries is None else budget.group_entries
        return cls(budget.closed_nodes, entries)

    def covers(self, closings: int, pods: int) -> bool:
        """Whether there is room for one more group with this many nodes and pods."""
        return closings <= self.closings and 1 + pods <= self.entries

    def spend(self, closings: int, pods: int) -> None:
        self.closings, self.entries = self.closings - closings, self.entries - 1 - pods


class Sources:
    """The nodes whose pods can all go, with those that free the most for each move first.

    With prices, those come first that save the most for the room that they take away.
    `targets` are the nodes in use, which include the sources.
    """

    def __init__(
        self, mover: Mover, pods: dict[str, list[Pod]], targets: NodeSet, allowance: Allowance
    ) -> None:
        self.targets, self.allowance = targets, allowance
        nodes = [mover.layout.nodes[name] for name in pods]
        self.is_priced = any(node.price is not None for node in nodes)
        self.worth = _prices(nodes) if self.is_priced else {n.name: _size(n) for n in nodes}
        self._shapes = {node.name: _shape(node) for node in nodes}
        self._cost = {name: sum(map(cost_of, pods[name])) / self.worth[name] for name in pods}
        self._room = {name: mover.room_on(name) for name in targets}
        self._spare = Counter[str]()
        for room in self._room.values():
            self._spare.update(room)
        # Emptying a node takes its own room away, and as much as its pods need.
        self._loss = {name: total(pods[name]) + Counter(self._room[name]) for name in pods}

        def effort(name: str) -> tuple[float, ...]:
            load = sum(mover.size(pod)[1] for pod in pods[name])
            return self._cost[name], len(pods[name]) / self.worth[name], load

        order = sorted(pods, key=effort)
        if self.is_priced:
            order = self._most_saving(order)
        self.pods = {name: mover.in_order(pods[name]) for name in order}
        self.hoped = self.within_free_room(self.pods)
        soon = self.affordable(self.hoped)
        self.search_factor = _SEARCH_FACTOR_WITH_PRICES if self.is_priced else 1
        self.most_tries = (
            mover.tries
            + _TRIES * self.search_factor
            + _TRIES_FOR_A_POD * sum(len(pods[name]) for name in soon)
        )

    def affordable(self, names: Iterable[str]) -> list[str]:
        """Returns the first of these nodes, as many as the allowance covers."""
        left, found = replace(self.allowance), []
        for name in names:
            if not left.covers(1, len(self.pods[name])):
                break
            left.spend(1, len(self.pods[name]))
            found.append(name)
        return found

    def dearest_first(self, names: Iterable[str]) -> list[str]:
        """Sorts nodes by their rankers' costs, and then the most expensive first."""
        if not self.is_priced:
            return list(names)
        return sorted(names, key=lambda name: (self._cost[name], -self.worth[name]))

    def assorted(self, names: Sequence[str]) -> Sequence[str]:
        """Reorders priced nodes into the first of each size, then the second, and so on.

        The given order keeps alike nodes together, and swapping those for each other gains nothing.
        """
        if not self.is_priced:
            return names
        seen, turns = Counter[tuple[int, int]](), {}
        for name in names:
            seen[self._shapes[name]] += 1
            turns[name] = seen[self._shapes[name]]
        return sorted(names, key=turns.__getitem__)

    def merit(self, names: Collection[str]) -> float:
        moves = max(sum(len(self.pods[name]) for name in names), 1)
        root = _MOVES_FOR_SAVING if self.is_priced else _MOVES_FOR_GAIN
        return float(self._gain(names) / moves ** (1 / root))

    def within_free_room(self, names: Iterable[str]) -> list[str]:
        """Returns the nodes whose pods would fit the free room, if pods could be split freely."""
        spare, chosen = self._spare.copy(), []
        for name in names:
            loss = self._loss[name]
            if all(spare[resource] >= amount for resource, amount in loss.items()):
                spare.subtract(loss)
                chosen.append(name)
        return chosen

    def _gain(self, names: Iterable[str]) -> float:
        return math.fsum(self.worth[name] for name in names)

    def _most_saving(self, names: Sequence[str]) -> list[str]:
        """Returns the order of nodes that saves the most within the free room.

        The best order uses up CPU and memory together. Nodes come in few types, so no one weight
        may do that. The last nodes are therefore also chosen by CPU alone, and by memory alone.
        """

        def saving(order: Iterable[str]) -> float:
            return self._gain(self.within_free_room(order))

        orders = [self._by_saving_for_room(names, step / _BLENDS) for step in range(_BLENDS + 1)]
        best = max(orders, key=saving)
        taken = self.within_free_room(best)
        cuts = dict.fromkeys(len(taken) * step // _BLENDS for step in reversed(range(_BLENDS)))
        ends = orders[0], orders[-1]
        blends = (list(dict.fromkeys(taken[:cut] + end)) for cut in cuts for end in ends)
        return max(best, *blends, key=saving)

    def _by_saving_for_room(self, names: Iterable[str], cpu_weight: float) -> list[str]:
        for_cpu = cpu_weight / max(self._spare["cpu"], 1)
        for_memory = (1 - cpu_weight) / max(self._spare["memory"], 1)

        def room_for_saving(name: str) -> tuple[float, float]:
            loss = self._loss[name]
            room = for_cpu * loss["cpu"] + for_memory * loss["memory"]
            return self._cost[name], room / self.worth[name]

        return sorted(names, key=room_for_saving)


def _prices(nodes: Sequence[Node]) -> dict[str, float]:
    """Returns each node's price. A node without one costs what is usual for its size.

    Every price is above zero.
    """
    usual = median(node.price / _size(node) for node in nodes if node.price is not None)
    return {
        node.name: max(usual * _size(node) if node.price is None else node.price, 1e-9)
        for node in nodes
    }


def _shape(node: Node) -> tuple[int, int]:
    """The memory is in GiB, since nodes of one type differ by a few pages."""
    return node.allocatable.get("cpu", 0), node.allocatable.get("memory", 0) >> 30


def _size(node: Node) -> float:
    """Measures a node by its GPUs if it has any, since it is bought for them, or else by CPU."""
    size = node.allocatable
    return gpus(size) * _MILLICORES_FOR_A_GPU or max(size.get("cpu", 0), 1)
