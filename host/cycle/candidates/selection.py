"""One profile's nodes and candidates. Its strategies share them until a pod is evicted."""

import copy
import logging
from collections.abc import Container, Sequence, Set
from functools import cached_property

from host.cluster.annotations import REQUEST_EVICT_ONLY
from host.cluster.records import PodRecord
from host.cycle.candidates.protections import Protections
from host.cycle.fork import Fork
from host.cycle.limits.surges import Surges
from host.cycle.move import MethodName, Move
from host.cycle.report import Code, Refused
from host.cycle.state import less
from host.cycle.surging import Need, need_of
from host.logs import log
from host.policy.model import Policy, Profile, Resource, Step
from webhook_sdk import Decision, LabelSelector, Node, NodeSet, Pod, selects
from webhook_sdk._scheduling.classes import PodClass
from webhook_sdk.selectors import parse_selector

_NO_FIT = Refused(Code.NO_NODE_FITS, "it fits no other node (nodeFit)")
_UNSELECTED = Refused(
    Code.NAMESPACE_NOT_SELECTED, "its namespace does not match namespaceLabelSelector"
)
_UNDECIDED = Decision(pod_uid="")

# The keys are pod UIDs.
Records = dict[str, PodRecord]


class Selection:
    """`earlier` is the selection before the last evictions. Most of its verdicts still hold."""

    def __init__(
        self,
        policy: Policy,
        profile: Profile,
        model: Fork,
        protections: Protections,
        surges: Surges,
        earlier: "Selection | None" = None,
    ) -> None:
        self.policy, self.profile, self.model, self.state = policy, profile, model, model.state
        self.protections, self._surges = protections, surges
        self.nodes = self.state.ready_nodes(profile.node_selector)
        selector = profile.evictor.namespace_label_selector
        self._namespace_selector = None if selector == LabelSelector() else selector
        self.filters_before_eviction = profile.evictor.node_fit or bool(self._namespace_selector)
        # Evictions only make room, so a kind of pod that fitted before still does.
        self._roomy: set[PodClass] = earlier._roomy if earlier else set()
        self._cramped: dict[PodClass, dict[str, bool]] = {}
        self.candidates: Records
        self.protected: Records
        if earlier and profile.evictor.min_replicas < 2:
            self.candidates = less(earlier.candidates, self.state.gone)
            self.protected = less(earlier.protected, self.state.gone)
        else:
            self.candidates, self.protected = self.partition(
                {node.name for node in self.nodes}, verbose=earlier is None
            )

    def narrowed(self, uids: Sequence[str]) -> "Selection":
        """Gives a copy that has only these pods."""
        part = copy.copy(self)
        part.candidates = {uid: self.candidates[uid] for uid in uids if uid in self.candidates}
        part.protected = {uid: self.protected[uid] for uid in uids if uid in self.protected}
        return part

    def move(self, record: PodRecord, strategy: str, decision: Decision = _UNDECIDED) -> Move:
        """Makes the move for a decision on this pod. The pod determines the method."""
        pod, method, need = record.view, MethodName.EVICT, Need.NONE
        if migration := self.policy.migration_for(pod):
            method = MethodName.MIGRATE
        elif REQUEST_EVICT_ONLY in record.annotations:
            method = MethodName.EVACUATE
        elif decision.intent != "Remove" and self._surges.applies:
            need = self._need(record)
            method = MethodName.EVICT if need is Need.NONE else MethodName.SURGE
        handover, optional = self.policy.handover_for(pod), need is Need.IF_POSSIBLE
        return Move(
            record, self.profile.name, strategy, decision, method, migration, handover, optional
        )

    def need_of(self, record: PodRecord, replicas: int) -> Need:
        """Whether an available pod has to surge, if its workload has so many replicas."""
        return need_of(self.policy.document.moves.surge, self.profile.drain, record, replicas)

    def _need(self, record: PodRecord) -> Need:
        """Returns IF_POSSIBLE only if nothing is known to prevent the surge."""
        workloads = self.model.workloads
        if not workloads.is_available(record.view):
            return Need.NONE
        need = self.need_of(record, workloads.desired(workloads.of(record.view)))
        return Need.NONE if need is Need.IF_POSSIBLE and self._surges.obstacle(record) else need

    def refusal(self, move: Move) -> Refused | None:
        """Applies DefaultEvictor's pre-eviction filter, which no annotation bypasses."""
        pod = move.pod
        if not self._selects_namespace(pod.namespace):
            return _UNSELECTED
        # A resumed move's replacement has a place already, and may have taken the last one.
        if not self.profile.evictor.node_fit or move.resumed:
            return None
        if self.profile.placement_check and (not pod.active or move.decision.intent == "Remove"):
            return None  # The pod gets no replacement that needs a node.
        kind = move.candidate.kind
        return None if kind in self._roomy or self._fits(pod, kind) else _NO_FIT

    def is_cramped(self, kind: PodClass) -> bool:
        """Whether so few nodes fit this class that `nodeFit` depends on each pod's own node."""
        return kind in self._cramped

    def hides(self, pod: Pod, step: Step) -> bool:
        """Whether the strategy must not see the pod, since its status would name the pod."""
        return isinstance(step.target, Resource) and not self._selects_namespace(pod.namespace)

    def _selects_namespace(self, name: str) -> bool:
        if self._namespace_selector is None:
            return True
        labels = self.state.snapshot.namespace_labels.get(name)
        return labels is not None and selects(self._namespace_selector, labels)

    def _fits(self, pod: Pod, kind: PodClass) -> bool:
        """If two nodes fit its class, one of them is not the pod's own."""
        fit = self.state.fit
        if kind not in self._cramped:
            if len(fit.destinations(kind, kind.sample) & self.destinations) >= 2:
                self._roomy.add(kind)
                return True
            self._cramped[kind] = {}
        verdicts = self._cramped[kind]
        if pod.uid not in verdicts:
            verdicts[pod.uid] = bool(fit.destinations(kind, pod) & self.destinations)
        return verdicts[pod.uid]

    @cached_property
    def destinations(self) -> NodeSet:
        nodes = self.state.ready_nodes(parse_selector(self.profile.evictor.node_selector))
        return self.state.node_index.named(node.name for node in nodes)

    def offer(
        self, *, unready: bool, only: Container[str] | None = None
    ) -> tuple[list[Node], Records, Records]:
        """The nodes that a strategy sees, their candidates, and their protected pods."""
        if only is not None:
            nodes = [node for node in self.state.nodes.values() if node.name in only]
            return nodes, *self.partition({node.name for node in nodes})
        if not unready:
            return self.nodes, self.candidates, self.protected
        nodes = [
            node
            for node in self.state.nodes.values()
            if selects(self.profile.node_selector, node.labels)
            # A node that cannot be decoded counts as not ready, but is never offered.
            and (node.ready or node.name not in self.state.snapshot.uncertain_nodes)
        ]
        return nodes, *self.partition({node.name for node in nodes})

    def partition(self, names: Set[str], *, verbose: bool = False) -> tuple[Records, Records]:
        """The candidates on these nodes, and the protected pods."""
        candidates = self.state.on_nodes(names)
        uids = (record.view.uid for record in self.protections.protected)
        protected = {uid: candidates.pop(uid) for uid in uids if uid in candidates}
        for record in protected.values() if verbose and log.isEnabledFor(logging.DEBUG) else ():
            pod, reason = record.view, self.protections.why_protected(record)
            log.debug("%s/%s is protected: %s", pod.namespace, pod.name, reason)
        return candidates, protected
