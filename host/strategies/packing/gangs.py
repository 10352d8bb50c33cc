"""Pods that are only of use when enough of them run."""

from collections import defaultdict
from collections.abc import Sequence

from webhook_sdk import Layout, Pod, StrategyRequest


def gang_of(pod: Pod) -> str | None:
    """Returns the pod's gang as `namespace/name`."""
    return f"{pod.namespace}/{pod.gang.name}" if pod.gang else None


class Gangs:
    def __init__(self, request: StrategyRequest, layout: Layout) -> None:
        self._layout, self._running = layout, defaultdict[str | None, list[Pod]](list)
        for pod in (*request.candidates, *request.other_pods):
            if pod.gang and pod.active and not pod.terminating:
                self._running[gang_of(pod)].append(pod)

    def can_spare(self, pod: Pod) -> bool:
        """Whether its gang, if it has one, runs on without it and those that have moved so far."""
        if pod.gang is None or pod.gang.min_members is None:
            return pod.gang is None
        others = (other for other in self._running[gang_of(pod)] if other.uid != pod.uid)
        staying = sum(p.ready and self._layout.node_of(p) in (p.node, None) for p in others)
        return staying >= pod.gang.min_members

    def lacks(self, waiting: Sequence[Pod]) -> int:
        """How many more must get a node before the gang of these Pending pods can run."""
        if (gang := waiting[0].gang) is None or gang.min_members is None:
            return len(waiting)
        return gang.min_members - len(self._running[gang_of(waiting[0])])
