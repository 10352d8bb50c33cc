"""ConsolidateNodes: empty whole nodes, so that an autoscaler can remove them."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median_high
from typing import Annotated

from host.strategies.packing.emptying import Allowance, Emptying, Sources
from host.strategies.packing.mover import ANNOTATIONS, CANNOT_CLOSE, Mover, check_age
from host.strategies.packing.removal import Removal
from host.strategies.packing.steered import SteeredSearch
from host.strategies.packing.unsteered import UnsteeredSearch
from host.strategies.pods import HOURS_IN_A_MONTH, belongs_to_node, first_few, seconds_since
from webhook_sdk import (
    Args,
    ArgumentError,
    Duration,
    Group,
    Meta,
    Node,
    Plan,
    Pod,
    StrategyRequest,
    Summary,
    parse_duration,
    strategy,
)

_DEFAULT_CEILINGS = {"cpu": 90.0, "memory": 90.0}
_KEPT = "kept by a pod that cannot go"
_PLAIN_RESOURCES = ("cpu", "memory", "pods", "ephemeral-storage")


class ConsolidateNodesArgs(Args, frozen=True, kw_only=True):
    """Needs `moves.closeNodes`."""

    max_utilization: dict[str, Annotated[float, Meta(gt=0, le=100)]] = {}
    """Percentages of allocatable, by resource, above which no move may take a node's requests.
    `cpu` and `memory` are 90 unless given."""
    min_node_age: Duration = "10m"
    """Younger nodes are not closed."""
    allow_spot: bool = False
    """Let pods move from on-demand nodes to spot nodes."""
    min_saving_per_move: Annotated[float, Meta(ge=0)] = 0
    """A node stays unless its price for a month is at least this much for each pod that has to
    move. Above 0, a node that has no price stays too."""

    def __post_init__(self) -> None:
        check_age("minNodeAge", self.min_node_age)
        for name in self.max_utilization:
            if name not in _PLAIN_RESOURCES and "/" not in name and "hugepages-" not in name:
                raise ArgumentError("maxUtilization", f"{name!r} is no resource")


@strategy(
    "ConsolidateNodes",
    extension_point="balance",
    include=["forecasts", "otherPods", "pendingPods"],
    annotations=ANNOTATIONS,
)
def consolidate_nodes(request: StrategyRequest, args: ConsolidateNodesArgs) -> Plan:
    plan = Plan(request)
    if "closeNodes" not in request.capabilities:
        plan.add(Summary(CANNOT_CLOSE))
        return plan
    removal = Removal(request)
    if removal.paused:
        plan.warn(removal.describe_pause())
        plan.add(Summary(removal.describe_pause()), removal.state())
        return plan
    survey = _Survey(request, args, removal)
    found = survey.search()
    for emptying in found:
        survey.propose(emptying, plan)
    emptied = sorted({*survey.emptied_earlier, *(each.node for each in found)})
    plan.add(Summary(survey.describe(emptied)), removal.state(emptied))
    return plan


class _Survey:
    """Sorts the nodes into those that are empty, must stay, or might be emptied."""

    def __init__(
        self, request: StrategyRequest, args: ConsolidateNodesArgs, removal: Removal
    ) -> None:
        self._removal, self._min_saving = removal, args.min_saving_per_move
        self._request, self._min_age = request, parse_duration(args.min_node_age)
        ceilings = _DEFAULT_CEILINGS | args.max_utilization
        mover = self._mover = Mover(request, ceilings, allow_spot=args.allow_spot)
        layout = mover.layout
        self.emptied_earlier = mover.vacated
        for name in mover.vacated:
            layout.close(name)
        for pod in sorted(request.pending_pods, key=lambda pod: -(pod.priority or 0)):
            mover.seat(pod)
        outcomes = (outcome for outcome in request.outcomes if outcome.code == "GroupRefused")
        # The members of groups that were refused for no one member's sake.
        self._blameless = {o.pod_uid for o in outcomes if not o.cause and not o.may_retry}
        # This maps each cause to the nodes that stay for it.
        self._staying: dict[str, list[str]] = defaultdict(list)
        self._in_the_way: list[str] = []
        self._allowance = Allowance.of(request.budget)
        movable, in_use, idle = {}, [], []
        for node in request.nodes:
            if node.closed or node.name in mover.vacated:
                continue
            pods = [pod for pod in layout.pods_on(node.name) if not belongs_to_node(pod)]
            if not pods and not self._has_unseen_pods(node):
                if node.closable and not self._is_young(node):
                    idle.append(node.name)
                elif not node.closable and mover.vacated:  # An earlier round has closed this node.
                    layout.close(node.name)
                continue
            in_use.append(node.name)
            if not self._stays(node, pods):
                movable[node.name] = pods
        self._in_use, self._idle = layout.nodes.named(in_use), layout.nodes.named(idle)
        self._movable = movable

    def search(self) -> list[Emptying]:
        """Returns the nodes to empty, with their moves.

        The host may refuse a pod whose landing cannot be foreseen. Such a pod's node is planned
        last, so that the refusal costs no other node.
        """
        mover, found = self._mover, list[Emptying]()
        doubtful = {name for name, pods in self._movable.items() if any(p.landing for p in pods)}
        for is_doubtful in (False, True):
            names = (name for name in self._movable if (name in doubtful) == is_doubtful)
            pods = {name: self._movable[name] for name in names if not mover.expects_pods(name)}
            if not pods or not self._allowance.closings:
                continue
            targets = self._in_use - mover.layout.nodes.named(each.node for each in found)
            sources = Sources(mover, pods, targets, self._allowance)
            if self._request.steering and not is_doubtful:
                more = SteeredSearch(mover, sources).run()
            else:
                search = UnsteeredSearch(mover, sources, self._idle)
                more = search.run()
                self._in_the_way = [] if more else sorted(search.in_the_way)
            for emptying in more:
                self._allowance.spend(len(emptying.closed), len(emptying.pods))
            found += more
        return found

    def propose(self, emptying: Emptying, plan: Plan) -> None:
        name, mover = emptying.node, self._mover
        reason = "its node can be emptied and removed"
        plan.add(
            Group(name=name, pace="Gradual", close_nodes=emptying.closed, reason=f"to empty {name}")
        )
        plan.add(*(mover.decision(pod, reason, name, self._in_use) for pod in emptying.pods))

    def describe(self, emptied: Sequence[str]) -> str:
        total = len(self._in_use) + len(self.emptied_earlier)
        parts = [f"it empties {len(emptied):,} of {total:,} nodes in use"]
        if others := self._movable.keys() - set(emptied):
            left, typical = len(others), median_high(len(self._movable[name]) for name in others)
            if not self._allowance.covers(0, typical):
                parts.append("the ledger has no room for more moves now")
            elif not self._allowance.covers(1, typical):
                parts.append("moves.maxClosedNodes lets no more close now")
            elif self._in_the_way:
                names = first_few(self._in_the_way)
                parts.append(f"pods would land on empty nodes that it cannot close: {names}")
            else:
                spot = (
                    ", short of moving them to spot nodes (allowSpot)" if self._mover.spot else ""
                )
                parts.append(f"it found no room for the pods of {left:,} more{spot}")
        parts += (f"{cause}: {first_few(names)}" for cause, names in self._staying.items())
        return "; ".join(parts)

    def _stays(self, node: Node, pods: Sequence[Pod]) -> bool:
        """Whether the node must stay. If so, the cause is noted for the summary."""
        mover, shown = self._mover, node.name
        if not node.closable:
            cause = "may not be closed"
        elif node.irremovable:
            cause, shown = "would not be removed", f"{shown} ({node.irremovable})"
        elif self._is_young(node):
            cause = "younger than minNodeAge"
        elif mover.expects_pods(node.name):
            cause = "about to get a pod"
        elif self._has_unseen_pods(node):
            cause = _KEPT
        elif all(pod.uid in self._blameless for pod in pods):
            cause = "refused by the host"
        elif fixed := next((pod for pod in pods if not mover.can_go(pod)), None):
            cause = "holding a pod that the host cannot place" if fixed.placement_unknown else _KEPT
            shown = f"{shown} ({fixed.namespace}/{fixed.name})"
        elif any(map(self._removal.may_have_moved, pods)):
            cause = "holding pods that may just have moved"
        elif self._min_saving and node.price is None:
            cause = "without the price that minSavingPerMove needs"
        elif round((node.price or 0) * HOURS_IN_A_MONTH / len(pods), 6) < self._min_saving:
            cause = "saving less than minSavingPerMove"
        else:
            return False
        self._staying[cause].append(shown)
        return True

    def _is_young(self, node: Node) -> bool:
        created = node.created_at
        return created is not None and seconds_since(created, self._request.now) < self._min_age

    def _has_unseen_pods(self, node: Node) -> bool:
        """Pods that are on their way, or that the request leaves out, keep a node in use too."""
        layout = self._mover.layout
        present = node.allocatable.get("pods", 0) - layout.free(node.name)["pods"]
        return present > len(layout.pods_on(node.name))
