"""One profile's reading of one cluster state. Its strategies share it until a pod is evicted."""

import logging
from datetime import datetime
from functools import cached_property

from host.cluster.snapshot import PodRecord
from host.logs import log
from host.pipeline.disruptions import Disruptions
from host.pipeline.protections import Exceptions, Protections
from host.pipeline.report import Code, Refused
from host.pipeline.state import ClusterState
from host.policy.model import Profile
from webhook_sdk import LabelSelector, NodeSet, Pod, selects
from webhook_sdk.selectors import parse_selector

_NO_FIT = Refused(Code.NO_NODE_FITS, "it fits no other node (nodeFit)")
_UNSELECTED = Refused(
    Code.NAMESPACE_NOT_SELECTED, "its namespace does not match namespaceLabelSelector"
)


class ProfileView:
    def __init__(
        self,
        profile: Profile,
        state: ClusterState,
        disruptions: Disruptions,
        now: datetime,
        exceptions: Exceptions,
    ) -> None:
        self.profile, self.state = profile, state
        self.nodes = state.ready_nodes(profile.node_selector)
        self.protections = Protections(profile, state, disruptions, now, exceptions)
        self.heeds_targets = profile.placement_check or exceptions.migration_for is not None
        selector = profile.evictor.namespace_label_selector
        self._namespace_selector = None if selector == LabelSelector() else selector
        self.filters_before_eviction = profile.evictor.node_fit or bool(self._namespace_selector)
        self._verdicts: dict[str, Refused | None] = {}

    @property
    def candidates(self) -> list[PodRecord]:
        return self._partition[0]

    @property
    def protected(self) -> list[PodRecord]:
        return self._partition[1]

    def pre_eviction_refusal(self, pod: Pod) -> Refused | None:
        """DefaultEvictor's second filter. The `evict` annotation does not bypass it."""
        if self._namespace_selector is not None:
            labels = self.state.snapshot.namespace_labels.get(pod.namespace)
            if labels is None or not selects(self._namespace_selector, labels):
                return _UNSELECTED
        if not self.profile.evictor.node_fit:
            return None
        if pod.uid not in self._verdicts:
            fits = self.state.fit.destinations(pod) & self.destinations
            self._verdicts[pod.uid] = None if fits else _NO_FIT
        return self._verdicts[pod.uid]

    @cached_property
    def destinations(self) -> NodeSet:
        nodes = self.state.ready_nodes(parse_selector(self.profile.evictor.node_selector))
        return self.state.node_index.named(node.name for node in nodes)

    @cached_property
    def _partition(self) -> tuple[list[PodRecord], list[PodRecord]]:
        names = {node.name for node in self.nodes}
        verbose = log.isEnabledFor(logging.DEBUG) and not self.state.gone
        candidates, protected = [], []
        for record in self.state.pods:
            if record.view.node not in names:
                continue
            if (reason := self.protections.why_protected(record)) is None:
                candidates.append(record)
                continue
            protected.append(record)
            if verbose:
                log.debug("%s/%s is protected: %s", record.view.namespace, record.view.name, reason)
        return candidates, protected
