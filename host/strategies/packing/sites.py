"""Clearing a node for one Pending pod, with the fewest moves."""

from collections.abc import Hashable, Mapping, Sequence
from heapq import heapify, heappop, heappush
from itertools import filterfalse, islice

from host.strategies.packing.mover import Mover
from host.strategies.pods import cost_of
from webhook_sdk import Pod, eviction_order

# What clearing a node costs: the moves, the rankers' costs, the size of the pods, and its name.
_Price = tuple[int, float, float, str]


class Sites:
    def __init__(self, mover: Mover, most_moves: int) -> None:
        self._mover, self._layout, self._most_moves = mover, mover.layout, most_moves
        # For each kind of Pending pod, a heap of the nodes that are still worth trying.
        self._prices: dict[Hashable, list[_Price]] = {}

    def forget(self) -> None:
        """Drops the cached costs after moves were undone, since those moves had ruled nodes out."""
        self._prices.clear()

    def cheapest(self, pods: Sequence[Pod]) -> list[str]:
        """Picks a different node for each pod, which is likely to be cleared for that pod."""
        found: dict[str, None] = {}
        for pod in pods:
            allowed = self._layout.allowed(pod)
            names = (price[-1] for price in sorted(self._heap_for(pod)))
            usable = (n for n in names if n not in found and n in allowed)
            found |= dict.fromkeys(islice(filterfalse(self._mover.expects_pods, usable), 1))
        return list(found)

    def clear_for(self, pod: Pod, held: Sequence[str], shared: str | None) -> list[Pod] | None:
        """Put the pod on a node and close that. Returns the pods that left it, or None.

        `held` are the nodes that were closed for its gang, and `shared` that of the last member.
        """
        mover, layout = self._mover, self._layout
        undo = layout.checkpoint()
        for name in held:
            layout.close(name, closed=False)
        allowed = layout.allowed(pod)
        undo()
        heap, barred = self._heap_for(pod), []
        if shared and (moved := self._fewest(pod, shared, self._movable(pod, shared))) is not None:
            heappush(heap, self._price(shared, moved))
        while heap:
            price = heappop(heap)
            name = price[-1]
            if name not in allowed:
                barred.append(price)
            elif name == shared or not mover.expects_pods(name):
                moved = self._clear(pod, name)
                if moved is not None and len(moved) <= price[0]:
                    break
                undo()
                if moved is not None:
                    # Clearing took more moves than hoped, so other nodes may be cheaper.
                    heappush(heap, self._price(name, moved))
        else:
            moved = None
        for price in barred:
            heappush(heap, price)
        return moved

    def _clear(self, pod: Pod, name: str) -> list[Pod] | None:
        layout, movable = self._layout, self._movable(pod, name)
        layout.close(name)
        undo = layout.checkpoint()
        while (moving := self._fewest(pod, name, movable)) is not None:
            if (stuck := self._move_all(moving, movable)) is None:
                layout.move(pod, name)
                return moving
            undo()
            movable.remove(stuck)
        return None

    def _move_all(self, moving: list[Pod], movable: Sequence[Pod]) -> Pod | None:
        """Adds the pods that must follow them. Returns one that cannot go, if there is one."""
        mover, layout = self._mover, self._layout
        for pod in moving:  # The list grows during the loop.
            followers = [other for other in layout.dependents(pod) if other.node == pod.node]
            if any(mover.can_go(other) and other not in movable for other in followers):
                return pod
            moving += [other for other in followers if other in movable and other not in moving]
            if len(moving) > self._most_moves or not mover.move(pod, layout.nodes.all):
                return pod
        return None

    def _heap_for(self, pod: Pod) -> list[_Price]:
        nodes = self._layout.nodes
        suitable = self._layout.suitable(pod)
        kind = frozenset(pod.requests.items()), pod.priority, suitable
        if kind not in self._prices:
            self._mover.tries += len(suitable)
            closable = (name for name in suitable if nodes[name].closable)
            found = ((name, self._fewest(pod, name, self._movable(pod, name))) for name in closable)
            self._prices[kind] = [self._price(n, pods) for n, pods in found if pods is not None]
            heapify(self._prices[kind])
        return self._prices[kind]

    def _price(self, name: str, moving: Sequence[Pod]) -> _Price:
        """Ranks the clearing of a node.

        Of equal nodes the fullest goes first, since a smaller pod may need less of the rest.
        """
        size = sum(self._mover.size(pod)[1] for pod in moving)
        return len(moving), sum(map(cost_of, moving)), -size, name

    def _movable(self, waiting: Pod, name: str) -> list[Pod]:
        pods = (pod for pod in self._layout.pods_on(name) if self._mover.can_go(pod))
        return [pod for pod in pods if (pod.priority or 0) <= (waiting.priority or 0)]

    def _fewest(self, waiting: Pod, name: str, pods: Sequence[Pod]) -> list[Pod] | None:
        """Pods whose leaving makes room for the one that waits, largest first."""
        free, wanted = self._layout.free(name), {**waiting.requests, "pods": 1}
        lack = {r: amount - free[r] for r, amount in wanted.items() if amount and amount > free[r]}
        if _still_lacking(lack, pods):
            return None
        rest = sorted(pods, key=lambda p: (cost_of(p), self._mover.size(p), eviction_order(p)))
        chosen: list[Pod] = []
        while left := _still_lacking(lack, chosen):
            if len(chosen) > self._most_moves:
                return None
            shares = [sum(min(_amount(p, r) / left[r], 1) for r in sorted(left)) for p in rest]
            chosen.append(rest.pop(shares.index(max(shares))))
        for pod in chosen[:-1]:
            if not _still_lacking(lack, others := [p for p in chosen if p is not pod]):
                chosen = others
        return self._mover.in_order(chosen) if len(chosen) <= self._most_moves else None


def _amount(pod: Pod, resource: str) -> int:
    return 1 if resource == "pods" else pod.requests.get(resource, 0)


def _still_lacking(lack: Mapping[str, int], leaving: Sequence[Pod]) -> dict[str, int]:
    left = {r: amount - sum(_amount(pod, r) for pod in leaving) for r, amount in lack.items()}
    return {resource: amount for resource, amount in left.items() if amount > 0}
