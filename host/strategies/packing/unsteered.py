"""The search for nodes to empty when the scheduler picks where each pod lands."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from host.strategies.packing.emptying import Emptying, Sources
from host.strategies.packing.mover import Mover
from webhook_sdk import NodeSet, Pod

# A search that runs long also gives up one in this many nodes, so that it ends soon.
_MARGIN_IN_A_HURRY = 25


class UnsteeredSearch:
    """Closing one more node changes the scheduler's every pick, so each set is played out whole.

    `idle` are the empty nodes that may be closed.
    """

    def __init__(self, mover: Mover, sources: Sources, idle: NodeSet) -> None:
        self._mover, self._layout, self._sources, self._idle = mover, mover.layout, sources, idle
        self._undo = self._layout.checkpoint()
        self._largest = {name: max(map(mover.size, pods)) for name, pods in sources.pods.items()}
        # Empty nodes that would have drawn a pod, and could not be closed.
        self.in_the_way: set[str] = set()

    def run(self) -> list[Emptying]:
        """The scheduler fills nodes evenly, which leaves no large gaps.

        So it often pays to keep the nodes of large pods, even at the cost of more moves.
        """
        sources, size = self._sources, self._mover.size
        orders = (
            *([sources.dearest_first(sources.pods)] if sources.is_priced else []),
            list(sources.pods),
            sorted(sources.pods, key=self._largest.__getitem__),
            sorted(sources.pods, key=lambda n: sum(size(p)[1] ** 2 for p in sources.pods[n])),
        )
        best: list[str] = []
        for turn, order in enumerate(orders, 1):
            chosen = self._choose(order, sources.most_tries * turn // len(orders))
            best = max(best, chosen, key=sources.merit)
            if self._is_full(best) or self._mover.tries > sources.most_tries:
                break
        return self._play(best)

    def _affords(self, names: Sequence[str]) -> bool:
        return len(self._sources.affordable(names)) == len(names)

    def _is_full(self, names: Sequence[str]) -> bool:
        return not self._affords([*names, *_without(list(self._sources.pods), names)[:1]])

    def _choose(self, order: Sequence[str], most_tries: int) -> list[str]:
        chosen = self._settle(self._sources.affordable(self._sources.within_free_room(order)))
        for name in (name for name in order if name not in chosen):
            if not self._affords([*chosen, name]) or self._mover.tries > most_tries:
                break
            if not self._failing([*chosen, name]):
                chosen.append(name)
        return chosen

    def _settle(self, names: list[str]) -> list[str]:
        """Leave out nodes until all the rest can be emptied."""
        while failed := self._failing(names):
            # Each node that stays open makes room for the pods of others, so half will do.
            dropped = failed[len(failed) // 2 :]
            if self._mover.tries > self._sources.most_tries:
                dropped = failed + names[len(names) - len(names) // _MARGIN_IN_A_HURRY :]
            names = _without(names, dropped)
        return names

    def _failing(self, names: Sequence[str]) -> list[str]:
        found = self._play(names)
        if failed := _without(names, (emptying.node for emptying in found)):
            return failed
        stuck = self._stuck_if_delayed(found)
        return [name for name in names if name in stuck]

    def _play(self, names: Sequence[str]) -> list[Emptying]:
        """Plays the moves out with all these nodes closed, and returns those that are emptied."""
        layout, pods, found = self._layout, self._sources.pods, []
        self._undo()
        for name in names:
            layout.close(name)
        closings_left = self._sources.allowance.closings - len(names)
        # The scheduler fills nodes evenly, so large pods must go while there are large gaps.
        for name in sorted(names, key=self._largest.__getitem__, reverse=True):
            undo, emptying = layout.checkpoint(), Emptying(name, pods[name])
            if all(self._land(pod, emptying.empty_nodes, closings_left) for pod in pods[name]):
                closings_left -= len(emptying.empty_nodes)
                found.append(emptying)
            else:
                undo()
        return found

    def _stuck_if_delayed(self, found: Sequence[Emptying]) -> set[str]:
        """Limits often let a workload's replicas go one at a time, and the last find less room."""
        turns, waves = Counter[object](), defaultdict(list)
        for pod in (pod for emptying in found for pod in emptying.pods):
            turns[pod.owners] += 1
            waves[turns[pod.owners]].append(pod)
        if len(waves) < 2:
            return set()
        self._undo()
        for emptying in found:
            for name in emptying.closed:
                self._layout.close(name)
        pods = (pod for wave in waves.values() for pod in wave)
        return {pod.node for pod in pods if not self._mover.move(pod, self._sources.targets)}

    def _land(self, pod: Pod, closed: list[str], most_closed: int) -> bool:
        """Adds the empty nodes that it closes to `closed`."""
        mover, targets = self._mover, self._sources.targets
        while (node := mover.landing(pod, targets)) and node not in targets:
            if node not in self._idle or len(closed) >= most_closed:
                self.in_the_way.add(node)
                return False
            self._layout.close(node)
            closed.append(node)
        if node is None or not mover.will_do(pod, node, targets):
            return False
        self._layout.move(pod, node)
        return True


def _without(names: Sequence[str], others: Iterable[str]) -> list[str]:
    unwanted = set(others)
    return [name for name in names if name not in unwanted]
