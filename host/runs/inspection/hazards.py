"""What would stall or hurt a drain by another tool, which only sends evictions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

from host.cluster.objects import DisruptionBudget
from host.cluster.records import PodRecord
from host.cycle.execution.loop import Loop
from host.cycle.gain import keeps_node_in_use
from host.cycle.report import Code
from host.cycle.surging import Need, need_of
from host.policy.model import Drain
from host.runs.inspection.result import Finding, label_of
from host.text import counted
from webhook_sdk import Pod

ZONE = "topology.kubernetes.io/zone"

_hazard = partial(Finding, topic="Hazard")
# By workload, its pods that run on a node.
Replicas = Mapping[str, Sequence[PodRecord]]


def replicas_of(loop: Loop) -> Replicas:
    replicas = defaultdict(list)
    for node in loop.model.state.nodes:
        for record in filter(keeps_node_in_use, loop.model.pods_on(node)):
            replicas[loop.model.workloads.of(record.view)].append(record)
    return dict(sorted(replicas.items()))


def find_hazards(loop: Loop, replicas: Replicas) -> Iterator[Finding]:
    yield from _budgets(loop, (record.view for own in replicas.values() for record in own))
    nodes = loop.model.state.nodes
    zones = {name: node.labels.get(ZONE) for name, node in nodes.items()}
    has_zones = len(set(zones.values()) - {None}) > 1
    for workload, own in replicas.items():
        if not serves(own[0]):
            continue
        places = sorted({record.view.node for record in own})
        found = partial(_hazard, object=label_of(workload), nodes=places)
        if loop.model.workloads.desired(workload) == 1:
            obstacle = loop.limits.surges.obstacle(own[0])
            message = "it has one replica, so an eviction takes it down"
            yield found(
                code="SingleReplica",
                message=f"{message}, and {obstacle.message}" if obstacle else message,
                advice="add a replica, or plan for its downtime"
                if obstacle
                else "add a replica, or let moves.guardDrains start a replacement first",
            )
        elif len(own) > 1 and len(places) == 1 and len(nodes) > 1:
            yield found(
                code="ReplicasShareNode",
                message=f"all {len(own):,} of its running replicas are on {places[0]}",
                advice="give it a topologySpreadConstraint on kubernetes.io/hostname",
            )
        elif len(own) > 1 and has_zones and (zone := _only({zones[name] for name in places})):
            yield found(
                code="ReplicasShareZone",
                message=f"all {len(own):,} of its running replicas are in the zone {zone}",
                advice=f"give it a topologySpreadConstraint on {ZONE}",
            )


def serves(record: PodRecord) -> bool:
    """Whether a drain would take the loss of its workload's last pod for an outage."""
    return need_of("Never", Drain(), record, replicas=1) is Need.REQUIRED


def _only(values: set[str | None]) -> str | None:
    return next(iter(values)) if len(values) == 1 else None


def _budgets(loop: Loop, pods: Iterable[Pod]) -> Iterator[Finding]:
    """Finds the budgets that would refuse to let one of these running pods be evicted."""
    budgets, refusing = loop.limits.budgets, defaultdict(set)
    for pod in pods:
        if (refused := budgets.answer(pod)) is None:
            continue
        if refused.code is Code.OVERLAPPING_BUDGETS:
            yield _hazard(
                code=str(refused.code),
                object=label_of(loop.model.workloads.of(pod)),
                message=refused.message,
                advice="change the budgets so that only one selects the pod",
                nodes=[pod.node],
            )
        else:
            refusing[budgets.covering(pod)[0]].add(pod.node)
    for budget in loop.model.snapshot.disruption_budgets:
        if nodes := refusing.get(key := f"{budget.metadata.namespace}/{budget.metadata.name}"):
            message, advice = _diagnosis(budget)
            yield _hazard(
                code="BudgetAllowsNothing",
                object=f"PodDisruptionBudget {key}",
                message=f"it allows no eviction: {message}",
                advice=advice,
                nodes=sorted(nodes),
            )


def _diagnosis(budget: DisruptionBudget) -> tuple[str, str]:
    spec, status = budget.spec, budget.status
    relax = "give the budget maxUnavailable: 1"
    if spec.max_unavailable in (0, "0%") or spec.min_available == "100%":
        return "it wants every pod healthy, however many there are", relax
    wants = f"it wants {counted(status.desired_healthy, 'healthy pod')}"
    if 0 < status.expected_pods <= status.desired_healthy:
        return f"{wants} of {status.expected_pods:,}", f"add a replica, or {relax}"
    if status.current_healthy < status.expected_pods:
        return f"{wants}, and has {status.current_healthy:,}", "repair the pods that are not Ready"
    return "its status is outdated, or counts pods on lost nodes", "check its status and its nodes"
