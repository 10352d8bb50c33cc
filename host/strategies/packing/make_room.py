"""MakeRoomForPendingPods: gather scattered room on one node, for a pod that fits none."""

from collections import defaultdict
from typing import Annotated

from host.strategies.arguments import Scope
from host.strategies.packing.clearings import Clearing, Unit, clear_for_all
from host.strategies.packing.gangs import gang_of
from host.strategies.packing.mover import ANNOTATIONS, CANNOT_CLOSE, Mover, check_age
from host.strategies.pods import first_few, seconds_since
from webhook_sdk import (
    Duration,
    Group,
    Meta,
    Plan,
    Pod,
    StrategyRequest,
    Summary,
    parse_duration,
    strategy,
)

# Each round learns of pods that cannot go. This is one less than the host allows.
_MOST_ROUNDS = 9

_SERVED = "it makes room for"


class MakeRoomForPendingPodsArgs(Scope, frozen=True, kw_only=True):
    """Needs `moves.closeNodes`. `namespaces` and `labelSelector` choose the pods to serve."""

    min_pending_time: Duration = "1m"
    """How long a pod must have been Unschedulable."""
    max_moves_per_pod: Annotated[int, Meta(ge=1)] = 16
    """The most pods that are moved to make room for one."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_age("minPendingTime", self.min_pending_time)


@strategy(
    "MakeRoomForPendingPods",
    extension_point="balance",
    include=["forecasts", "otherPods", "pendingPods"],
    annotations=ANNOTATIONS,
)
def make_room(request: StrategyRequest, args: MakeRoomForPendingPodsArgs) -> Plan:
    plan = Plan(request)
    if "closeNodes" not in request.capabilities:
        plan.add(Summary(CANNOT_CLOSE))
    elif not args.within(request.pending_pods):
        plan.add(Summary("no pod waits for room"))
    else:
        _Queue(request, args, plan).serve()
    return plan


class _Queue:
    """The Pending pods, and what becomes of each."""

    def __init__(
        self, request: StrategyRequest, args: MakeRoomForPendingPodsArgs, plan: Plan
    ) -> None:
        self._request, self._args, self._plan = request, args, plan
        self._mover = Mover(request, {})
        self._in_scope = {pod.uid for pod in args.within(request.pending_pods)}
        # This maps each outcome to the names of the pods that had it.
        self._outcomes: dict[str, list[str]] = defaultdict(list, {_SERVED: []})

    def serve(self) -> None:
        mover = self._mover
        waiting = [unit for unit in self._in_order() if not self._starts_unaided(unit)]
        for name in mover.vacated:
            mover.layout.close(name)
        units = []
        for unit in waiting:
            if cause := self._why_left_alone(unit):
                self._note(unit, cause)
            else:
                units.append(unit)
        for unit, fate in clear_for_all(mover, units, self._args.max_moves_per_pod):
            if isinstance(fate, Clearing):
                self._propose(unit, fate)
            self._note(unit, fate if isinstance(fate, str) else _SERVED)
        parts = (f"{fate} {first_few(names)}" for fate, names in self._outcomes.items() if names)
        self._plan.add(Summary("; ".join(parts)))

    def _in_order(self) -> list[Unit]:
        gangs, units = defaultdict(list), list[list[Pod]]()
        for pod in self._request.pending_pods:
            gangs[gang_of(pod) or pod.uid].append(pod)
        for pods in map(self._mover.largest_first, gangs.values()):
            lacking = self._mover.gangs.lacks(pods)
            # The others wait until the gang runs, and are then served one by one.
            units += [pods[-lacking:]] if lacking > 0 else [[pod] for pod in pods]

        def rank(unit: Unit) -> tuple[float, ...]:
            gpus, shares = map(sum, zip(*map(self._mover.size, unit), strict=True))
            priority = max(pod.priority or 0 for pod in unit)
            return -priority, -gpus, -shares, min(pod.created_at.timestamp() for pod in unit)

        return sorted(units, key=rank)

    def _starts_unaided(self, unit: Unit) -> bool:
        """Whether the pods start with no move, in which case their room is reserved.

        A nominated pod keeps its room in any case.
        """
        mover, layout = self._mover, self._mover.layout
        if mover.gangs.lacks(unit) > len(unit):
            return False
        nominated = [pod for pod in unit if pod.nominated_node and mover.seat(pod)]
        undo = layout.checkpoint()
        if not all(pod.nominated_node or mover.seat(pod) for pod in unit):
            undo()
            return False
        if any(layout.node_of(pod) in mover.vacated for pod in unit):
            self._note(unit, _SERVED)
        else:
            self._note(unit, "nominated:" if nominated else "not short of room:")
        return True

    def _why_left_alone(self, unit: Unit) -> str | None:
        if any(pod.uid not in self._in_scope for pod in unit):
            return "in a gang that it may not serve whole:"
        if self._mover.gangs.lacks(unit) > len(unit):
            return "in a gang that lacks members:"
        if any(pod.placement_unknown for pod in unit):
            return "the host cannot place (PlacementUnknown)"
        if any(pod.gated for pod in unit):
            return "gated:"
        if any(pod.nominated_node for pod in unit):
            return "nominated:"
        if not all(map(self._has_waited, unit)):
            return "not yet Unschedulable for minPendingTime:"
        if self._request.round > _MOST_ROUNDS:
            return "the host refused the moves for"
        return None

    def _has_waited(self, pod: Pod) -> bool:
        least, now = parse_duration(self._args.min_pending_time), self._request.now
        return any(
            (c.type, c.status, c.reason) == ("PodScheduled", "False", "Unschedulable")
            and seconds_since(c.last_transition_time or pod.created_at, now) >= least
            for c in pod.conditions
        )

    def _propose(self, unit: Unit, clearing: Clearing) -> None:
        served = gang_of(unit[0]) or f"{unit[0].namespace}/{unit[0].name}"
        group = Group(
            name=clearing.nodes[0],
            pace="Gradual",
            reason=f"to make room for {served}",
            close_nodes=clearing.nodes,
            make_room_for=tuple(pod.uid for pod in unit),
        )
        mover, anywhere = self._mover, self._mover.layout.nodes.all
        decisions = (mover.decision(p, group.reason, group.name, anywhere) for p in clearing.moving)
        self._plan.add(group, *decisions)

    def _note(self, unit: Unit, fate: str) -> None:
        self._outcomes[fate] += (f"{p.namespace}/{p.name}" for p in unit if p.uid in self._in_scope)
