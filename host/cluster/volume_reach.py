"""Where a pod's volumes can follow it, as node selectors."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from host.cluster.objects import Claim, PersistentVolume, StorageClass
from host.cluster.records import ClaimRecord, PodRecord
from host.cluster.snapshot import Snapshot
from host.errors import PlacementUnknownError
from webhook_sdk import NodeSelector, NodeSelectorTerm, Requirement

_PLACE_LABELS = {
    f"{prefix}/{level}": f"topology.kubernetes.io/{level}"
    for prefix in ("topology.kubernetes.io", "failure-domain.beta.kubernetes.io")
    for level in ("zone", "region")
}
_IN_NO_PLACE = NodeSelectorTerm(
    match_expressions=tuple(Requirement(key=key, operator="DoesNotExist") for key in _PLACE_LABELS)
)
_NOWHERE = NodeSelector()
_NO_PROVISIONER = "kubernetes.io/no-provisioner"


class VolumeReach:
    def __init__(self, snapshot: Snapshot, classes: Mapping[str, StorageClass]) -> None:
        self._snapshot, self._classes = snapshot, classes

    def of(self, record: PodRecord) -> tuple[NodeSelector, ...]:
        """Returns the selectors that a node must pass. Raises PlacementUnknownError."""
        found: list[NodeSelector] = []
        snapshot, pod = self._snapshot, record.view
        for name in (
            v.persistent_volume_claim.claim_name
            for v in record.volumes
            if v.persistent_volume_claim
        ):
            if (claim := snapshot.claims.get((pod.namespace, name))) is None:
                raise _unknown(name, snapshot.why_missing(Claim))
            if not claim.volume_name:
                # A pod that has a node has got past its claims, so the cache only lags.
                found += () if pod.node else self._of_unbound(name, claim)
            elif volume := snapshot.volumes.get(claim.volume_name):
                found += reach_of(volume)
            else:
                raise _unknown(name, snapshot.why_missing(PersistentVolume))
            found += [_NOWHERE] * (claim.deleted and not pod.node)
        return tuple(dict.fromkeys(found))

    def _of_unbound(self, name: str, claim: ClaimRecord) -> list[NodeSelector]:
        """Says where an unbound claim can bind: nowhere, unless its class waits for a pod."""
        if claim.storage_class_name and StorageClass in self._snapshot.unread:
            raise _unknown(name, self._snapshot.why_missing(StorageClass))
        found = self._classes.get(claim.storage_class_name)
        if found is None or found.volume_binding_mode != "WaitForFirstConsumer":
            return [_NOWHERE]
        if found.provisioner == _NO_PROVISIONER:
            return self._unclaimed.get(claim.storage_class_name, [_NOWHERE])
        terms = (
            _term(*((test.key, test.values) for test in topology.match_label_expressions))
            for topology in found.allowed_topologies
        )
        return [NodeSelector(node_selector_terms=tuple(terms))] if found.allowed_topologies else []

    @cached_property
    def _unclaimed(self) -> dict[str, list[NodeSelector]]:
        """Maps each storage class to the nodes that can reach one of its unclaimed volumes."""
        reaches = defaultdict(list)
        for volume in self._snapshot.volumes.values():
            if volume.spec.claim_ref is None:
                reaches[volume.spec.storage_class_name].append(next(reach_of(volume), None))
        return {name: _any_of(selectors) for name, selectors in reaches.items()}


def reach_of(volume: PersistentVolume) -> Iterator[NodeSelector]:
    """The scheduler tests a volume against a node's labels only, so `matchFields` always holds."""
    if required := volume.spec.node_affinity.required:
        terms = required.node_selector_terms
        if not any(term.match_fields and not term.match_expressions for term in terms):
            by_labels = (NodeSelectorTerm(match_expressions=t.match_expressions) for t in terms)
            yield NodeSelector(node_selector_terms=tuple(by_labels))
    # Older volumes name their zones in labels. A node with no such label at all is exempt.
    for key, values in volume.metadata.labels.items():
        if key in _PLACE_LABELS:
            spellings = dict.fromkeys((key, _PLACE_LABELS[key]))
            inside = (_term((spelling, tuple(values.split("__")))) for spelling in spellings)
            yield NodeSelector(node_selector_terms=(*inside, _IN_NO_PLACE))


def _any_of(selectors: Iterable[NodeSelector | None]) -> list[NodeSelector]:
    terms: dict[NodeSelectorTerm, None] = {}
    for selector in selectors:
        if selector is None:
            return []
        terms |= dict.fromkeys(selector.node_selector_terms)
    return [NodeSelector(node_selector_terms=tuple(terms))]


def _term(*tests: tuple[str, tuple[str, ...]]) -> NodeSelectorTerm:
    found = (Requirement(key=key, operator="In", values=values) for key, values in tests)
    return NodeSelectorTerm(match_expressions=tuple(found))


def _unknown(claim: str, cause: str) -> PlacementUnknownError:
    return PlacementUnknownError(f"the volume of claim {claim} is unknown: {cause}")
