"""The nodes that pass every filter but free resources, worked out once for pods that are alike."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import NamedTuple

from msgspec.json import encode

from host.cluster.records import PodRecord
from host.errors import PlacementUnknownError
from host.placement.predictor import Predictor
from webhook_sdk._scheduling.census import Selected
from webhook_sdk._scheduling.filters import consulted
from webhook_sdk._scheduling.node_table import Mask, Numbers
from webhook_sdk._scheduling.occupancy import Presence
from webhook_sdk._scheduling.spread import hard_spreads

_RULES = attrgetter(
    "node_selector", "affinity", "tolerations", "topology_spread_constraints", "host_ports",
    "volume_nodes", "node_features", "priority", "active", "placement_unknown",
)  # fmt: skip

Pods = list[PodRecord]


class _Leaving(NamedTuple):
    """How a pod that leaves its node changes the verdicts on pods like it."""

    # Pods whose nodes are equal in each of these change the verdicts on other nodes alike.
    traits: list[Mask | Numbers]
    # The verdict on its own node may change by itself.
    frees_its_node: bool


class Eligibility:
    """A pod never counts against itself, except on its own node if it shares its set."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor, self._occupancy = predictor, predictor.occupancy
        self._table, self._census = self._occupancy.table, self._occupancy.census

    def of(self, classes: Iterable[Sequence[PodRecord]]) -> Iterator[tuple[Pods, Mask]]:
        """Yields pods with their eligible nodes. Pods that cannot be judged are left out."""
        for records in self._by_rules(classes):
            if records[0].kind.why_unknown:
                continue
            traits, frees_its_node = self._leaving(records[0])
            for alike in self._by_place(records, traits):
                allowed = self._predictor.allowed(alike[0])
                if frees_its_node:
                    self._correct_first_node(allowed, alike)
                yield from self._with_volumes(alike, allowed)

    def _by_rules(self, classes: Iterable[Sequence[PodRecord]]) -> Iterable[Pods]:
        """Many classes have the same rules, and each pod of a StatefulSet has its own class."""
        census, groups = self._census, defaultdict[Hashable, Pods](list)
        subjects: dict[Hashable, list[Selected]] = {}
        for records in classes:
            kind, pod = records[0].kind, records[0].view
            avoiding = (rule.pods for rule in census.avoiding(kind))
            key: Hashable = encode(_RULES(pod)), *avoiding
            if kind.has_pod_affinity or pod.topology_spread_constraints:
                spreads = pod.topology_spread_constraints
                labels = (pod.labels.get(name) for s in spreads for name in s.match_label_keys)
                key = key, pod.namespace, *labels
            if key not in subjects:
                subjects[key] = list(consulted(census, kind))
            groups[key, *[kind in pods.classes for pods in subjects[key]]] += records
        return groups.values()

    def _leaving(self, record: PodRecord) -> _Leaving:
        kind, census, table = record.kind, self._census, self._table
        rules = *census.avoided_by(kind), *census.avoiding(kind)
        keys = {rule.topology_key for rule in rules if kind in rule.pods.classes}
        if kind in census.companions_of(kind).classes:
            keys |= {term.topology_key for term in kind.sample.affinity.pod_affinity.required}
        traits: list[Mask | Numbers] = []
        unblocked = self._predictor.unblocked(record.view)
        for constraint, pods, counted in hard_spreads(self._occupancy, kind, unblocked):
            keys.add(constraint.topology_key)
            traits.append(counted)
            if table.tells_apart(constraint.topology_key):
                traits.append(self._occupancy.per_node(pods, Presence.STAYING).copy())
        traits += [table.labelled(k) if table.tells_apart(k) else table.domains(k) for k in keys]
        return _Leaving(traits, bool(kind.sample.host_ports) or any(map(table.tells_apart, keys)))

    def _by_place(self, records: Pods, traits: list[Mask | Numbers]) -> Iterable[Pods]:
        position, groups = self._table.position, defaultdict[Hashable, Pods](list)
        placed = [record for record in records if record.view.node in position]
        for record in records if len(placed) < len(records) else ():
            if (pod := record.view).node not in position:
                groups[self._predictor.is_expected(pod) and pod.uid].append(record)
        if not traits:
            return filter(None, (placed, *groups.values()))
        places = [position[record.view.node] for record in placed]
        for record, *key in zip(placed, *(trait[places].tolist() for trait in traits), strict=True):
            groups[tuple(key)].append(record)
        return groups.values()

    def _correct_first_node(self, allowed: Mask, alike: Pods) -> None:
        """The first pod stands for all of them, but to the others it is still on its node."""
        node = alike[0].view.node
        second = next((record for record in alike if record.view.node != node), None)
        if second and (place := self._table.position.get(node)) is not None:
            allowed[place] = self._predictor.allowed(second)[place]

    def _with_volumes(self, alike: Pods, allowed: Mask) -> Iterator[tuple[Pods, Mask]]:
        if plain := [record for record in alike if not record.volumes]:
            yield plain, allowed
        by_volumes = defaultdict[Hashable, Pods](list)
        for record in alike if len(plain) < len(alike) else ():
            if record.volumes:
                has_own = any(volume.ephemeral for volume in record.volumes)
                by_volumes[record.view.uid if has_own else record.kind].append(record)
        for records in by_volumes.values():
            with suppress(PlacementUnknownError):
                yield records, allowed & self._predictor.attachable(records[0])
