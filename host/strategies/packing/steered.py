"""The search for nodes to empty when each pod lands where the plan says."""

import random
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, takewhile

from host.strategies.packing.emptying import Emptying, Sources
from host.strategies.packing.mover import Mover
from webhook_sdk import Pod

_MOVES_AHEAD = 3000
_VARIATIONS = 100
# A variation changes only nodes within this distance of the last one that is emptied.
_MARGIN, _MARGIN_WITH_PRICES = 20, 30
_TARGETS_REPACKED = 6


class SteeredSearch:
    """Packs the pods of many nodes together, largest first, and then tries variations.

    It plans beyond the nodes that may close now, and sends no pod to a node that a later run is
    likely to empty.
    """

    def __init__(self, mover: Mover, sources: Sources) -> None:
        self._mover, self._layout, self._sources = mover, mover.layout, sources
        self._emptied: set[str] = set()
        self._budget = len(sources.affordable(sources.pods))
        hoped = sources.dearest_first(sources.hoped)
        moves = accumulate(len(sources.pods[name]) for name in hoped)
        ahead = max(sum(count <= _MOVES_AHEAD for count in moves), self._budget)
        self._soon, self._later = hoped[:ahead], hoped[ahead:]
        self._targets = sources.targets - self._layout.nodes.named(self._later)

    def run(self) -> list[Emptying]:
        sources, undo = self._sources, self._layout.checkpoint()
        self._pack(self._soon)
        if self._later:
            self._targets = sources.targets
            self._add_each(takewhile(lambda _: len(self._emptied) < self._budget, sources.pods))
        else:
            self._improve(undo)
        names = self._in_order(emptied=True)
        places = {p.uid: self._layout.node_of(p) for name in names for p in sources.pods[name]}
        undo()
        return self._replay(sources.affordable(sources.dearest_first(names)), places)

    def _improve(self, undo: Callable[[], None]) -> None:
        """Tries variations of a plan that has used up the free room."""
        sources = self._sources
        # Nodes that were kept for the sake of large pods leave room to empty others.
        if kept := set(self._soon) - self._emptied:
            undo()
            self._emptied = set()
            self._pack(sources.within_free_room(name for name in sources.pods if name not in kept))
        self._add_each(sources.pods)
        chance = random.Random(0)
        for _ in range(_VARIATIONS * sources.search_factor):
            if self._mover.tries < sources.most_tries:
                self._try_variation(chance)
        self._add_each(sources.pods)

    def _pack(self, names: Sequence[str], lifted: Iterable[Pod] = ()) -> None:
        """Empty these nodes too. Wherever a pod finds no place, keep a node after all."""
        mover, layout, targets = self._mover, self._layout, self._targets
        self._emptied.update(names)
        pods = {pod.uid: pod for name in names for pod in self._leaving(name)}
        pods |= {pod.uid: pod for pod in lifted}
        for name in names:
            layout.close(name)
        for pod in pods.values():
            layout.move(pod, None)
        last_first = self._in_order(emptied=True)[::-1]
        for pod in mover.in_order(pods.values()):
            if pod.node in self._emptied and not mover.move(pod, targets):
                self._keep(self._first_to_take(pod, last_first))
                if pod.node in self._emptied and not mover.move(pod, targets):
                    self._keep(pod.node)

    def _first_to_take(self, pod: Pod, names: Iterable[str]) -> str:
        """An emptied node that could take the pod with its own pods back on it, or else its own."""
        nodes = self._layout.nodes
        roomy = nodes.with_room_for(pod) & self._layout.suitable(pod)
        return next(n for n in names if n in self._emptied and (n == pod.node or n in roomy))

    def _keep(self, name: str) -> None:
        self._emptied.remove(name)
        self._layout.close(name, closed=False)
        for pod in self._sources.pods[name]:
            self._layout.move(pod, name)

    def _add_each(self, names: Iterable[str]) -> None:
        """Empty whichever of these nodes can be emptied with no other change."""
        mover, layout = self._mover, self._layout
        for name in (name for name in names if name not in self._emptied):
            undo = layout.checkpoint()
            layout.close(name)
            pods = mover.in_order(self._leaving(name))
            if all(mover.move(pod, self._targets) for pod in pods):
                self._emptied.add(name)
            else:
                undo()

    def _try_variation(self, chance: random.Random) -> None:
        """Keep some nodes, empty another and repack a few. Take it back if the plan got worse."""
        emptied, assorted = self._in_order(emptied=True), self._sources.assorted
        margin = _MARGIN_WITH_PRICES if self._sources.is_priced else _MARGIN
        others = assorted(self._in_order(emptied=False))[:margin]
        if not others:
            return
        undo, merit = self._layout.checkpoint(), self._sources.merit(self._emptied)
        last = assorted(emptied[::-1])[:margin][::-1]
        kept = chance.sample(last, min(len(emptied), chance.randint(0, 2)))
        for name in kept:
            self._keep(name)
        targets = list(self._targets - self._layout.nodes.named(self._emptied))
        repacked = chance.sample(targets, min(len(targets), _TARGETS_REPACKED))
        self._pack([chance.choice(others)], [p for n in repacked for p in self._arrivals(n)])
        self._add_each([*others, *kept])
        if self._sources.merit(self._emptied) < merit:
            undo()
            self._emptied = set(emptied)

    def _replay(self, names: Sequence[str], places: dict[str, str | None]) -> list[Emptying]:
        """Spread and affinity depend on the order of moves, so make them as the host will."""
        mover, layout, found = self._mover, self._layout, []
        kept = self._targets - layout.nodes.named(self._emptied)
        for name in names:
            layout.close(name)
        for name in names:
            undo, pods = layout.checkpoint(), self._sources.pods[name]
            for pod in pods:
                place = places[pod.uid] or ""
                if place in layout.destinations(pod) and mover.will_do(pod, place, kept):
                    layout.move(pod, place)
                elif not mover.move(pod, kept):
                    undo()
                    break
            else:
                found.append(Emptying(name, pods))
        return found

    def _in_order(self, *, emptied: bool) -> list[str]:
        return [name for name in self._sources.pods if (name in self._emptied) == emptied]

    def _leaving(self, name: str) -> list[Pod]:
        """Pods that were to land on the node go straight to another."""
        return [*self._sources.pods[name], *self._arrivals(name)]

    def _arrivals(self, name: str) -> list[Pod]:
        pods = self._layout.pods_on(name)
        return [pod for pod in pods if pod.node != name and pod.node in self._emptied]
