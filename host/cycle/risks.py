"""What could hurt in a plan's moves, by workload, for the person who has to approve it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from host.cluster.records import PodRecord
from host.cycle.candidates.opt_outs import OptOuts
from host.cycle.fork import Fork
from host.cycle.limits.unready_nodes import UnreadyNodes
from host.cycle.move import MethodName, is_replaced
from host.cycle.node_facts import NodeFacts
from host.cycle.report import Eviction, OpenMove, Report, Risk, RiskCode
from host.policy.evictor_args import SYSTEM_CRITICAL_PRIORITY
from host.policy.model import Policy
from host.policy.safety import Safety, share_of
from host.strategies.pods import belongs_to_node, first_few

_Found = Iterator[tuple[RiskCode, str]]
_DEFAULTS = Safety()


class Risks:
    def __init__(self, report: Report, policy: Policy, model: Fork, opt_outs: OptOuts) -> None:
        self._report, self._model, self._opt_outs = report, model, opt_outs
        self._workloads, self._pods = model.workloads, model.snapshot.table.by_uid
        self._profiles = {profile.name: profile for profile in policy.profiles}
        unready = UnreadyNodes(_DEFAULTS.max_unready_nodes, model.snapshot, report.now.timestamp)
        self._in_outage = unready.outage is not None

    def find(self) -> list[Risk]:
        """Returns the risks, the gravest first. A pod that has finished has nothing to lose."""
        by_workload = defaultdict(list)
        for move in self._report.moves():
            if (record := self._pods.get(move.uid)) and record.view.active:
                by_workload[self._workloads.of(record.view)].append(move)
        messages = defaultdict[tuple[RiskCode, str], set[str]](set)
        for workload, moves in by_workload.items():
            found = [*self._downtime(workload, moves)]
            found += (each for move in moves for each in self._of_move(move))
            for code, message in found:
                messages[code, workload].add(message)
        order = sorted(messages, key=lambda key: (list(RiskCode).index(key[0]), key[1]))
        return [
            Risk(workload=workload, code=code, message="; ".join(sorted(messages[code, workload])))
            for code, workload in order
        ]

    def _downtime(self, workload: str, moves: Sequence[Eviction]) -> _Found:
        counts, kind = self._workloads.counts(workload), workload.split("/")[1]
        evicted = [
            move
            for move in moves
            if move.method == MethodName.EVICT
            and self._workloads.is_available(self._pods[move.uid].view)
        ]
        # A queued move waits for its turn.
        at_once = sum(not isinstance(move, OpenMove) for move in evicted) or min(len(evicted), 1)
        if not at_once:
            return
        if at_once >= counts.available:
            which = "its only Ready pod" if at_once == 1 else f"all its {at_once:,} Ready pods"
            ending = ", and nothing would recreate it" if kind == "Pod" else ""
            yield RiskCode.GOES_TO_ZERO, f"{which} would stop{ending}"
        down = counts.unavailable + at_once
        allowed = share_of(_DEFAULTS.max_unavailable_per_workload or 0, counts.desired)
        if down > max(allowed, 1) and not isinstance(evicted[0], OpenMove):
            cause = f"{down:,} of {counts.desired:,} would be down, and the default is {allowed:,}"
            yield RiskCode.SAFEGUARD_OFF, f"maxUnavailablePerWorkload: {cause}"

    def _of_move(self, move: Eviction) -> _Found:
        record, nodes = self._pods[move.uid], self._model.state.nodes
        if move.method != MethodName.EVACUATE and (volumes := _local_volumes(record)):
            yield RiskCode.LOSES_LOCAL_DATA, first_few(volumes)
        if move.method == MethodName.EVICT and any(o.kind == "Job" for o in record.view.owners):
            yield RiskCode.STARTS_OVER, "a pod of the Job would lose its progress"
        if move.node in nodes and move.predicted_node in nodes:
            old, new = (NodeFacts.of(nodes[name]) for name in (move.node, move.predicted_node))
            if old.zone != new.zone:
                yield RiskCode.CHANGES_ZONE, f"{old.zone or 'no zone'} to {new.zone or 'no zone'}"
            # GKE and AKS label only their spot nodes.
            before, after = (facts.capacity or "on-demand" for facts in (old, new))
            if before != after:
                yield RiskCode.CHANGES_CAPACITY_TYPE, f"{before} to {after}"
        yield from ((RiskCode.SAFEGUARD_OFF, why) for why in self._overridden(move, record))

    def _overridden(self, move: Eviction, record: PodRecord) -> Iterator[str]:
        pod, profile = record.view, self._profiles.get(move.profile)
        if mark := self._opt_outs.mark_of_other_tool(record):
            yield f"honorOptOuts: it is annotated {mark}"
        if self._in_outage and self._workloads.is_available(pod):
            yield f"maxUnreadyNodes: over {_DEFAULTS.max_unready_nodes} of the nodes are not ready"
        if (pod.priority or 0) >= SYSTEM_CRITICAL_PRIORITY:
            yield "SystemCriticalPods: it has a system-critical priority"
        unchecked = profile and not profile.placement_check and self._model.predicts
        if unchecked and is_replaced(pod, move.intent) and not belongs_to_node(pod):
            if move.predicted_node is None:
                yield "placementCheck: no node was found for its replacement"
            elif move.predicted_node == move.node and move.intent == "Move":
                yield "placementCheck: its replacement would come back to the same node"


def _local_volumes(record: PodRecord) -> list[str]:
    """A DaemonSet's next pod finds its host paths again."""
    leaves = not belongs_to_node(record.view)
    return [
        f"{kind} {volume.name}"
        for volume in record.volumes
        for kind, is_lost in (
            ("emptyDir", volume.empty_dir),
            ("ephemeral volume", volume.ephemeral),
            ("hostPath", leaves and volume.host_path),
        )
        if is_lost
    ]
