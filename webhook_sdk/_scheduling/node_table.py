"""What never changes about the nodes during a cycle, as arrays."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from webhook_sdk._scheduling.classes import LARGEST_AMOUNT, PodClass
from webhook_sdk.node_index import NodeIndex, NodeSet
from webhook_sdk.shapes import Taint
from webhook_sdk.views import Node

Mask = NDArray[np.bool_]
Numbers = NDArray[np.int64]
# It takes an image's name, and gives its size and the names of the nodes that have it.
ImageLookup = Callable[[str], tuple[int, Sequence[str]] | None]

_MOST_MASKS = 1000


class NodeTable:
    def __init__(self, nodes: Sequence[Node], find_image: ImageLookup = lambda name: None) -> None:
        self.nodes, self._find_image = nodes, find_image
        self.names = np.array([node.name for node in nodes], object)
        self.position = {node.name: position for position, node in enumerate(nodes)}
        self.index = NodeIndex(nodes)
        # By class, the results of the filters that no other pod has a bearing on.
        self.node_tests: dict[PodClass, list[tuple[str, Mask]]] = {}
        self._masks: dict[NodeSet, Mask] = {}
        self._domains: dict[str, Numbers] = {}
        # By label, how many numbers its domains have.
        self._sizes: dict[str, int] = {}
        self._labelled: dict[str, Mask] = {}
        self._unique: dict[str, bool] = {}
        self._allocatable: dict[str, Numbers] = {}
        self._images: dict[str, tuple[int, Numbers] | None] = {}

    def zeros(self) -> Numbers:
        return np.zeros(len(self.names), np.int64)

    def everywhere(self) -> Mask:
        return np.ones(len(self.names), np.bool_)

    def mask(self, nodes: NodeSet) -> Mask:
        """Returns the set as an array. The array is shared, so never change it."""
        if (mask := self._masks.get(nodes)) is None:
            if len(self._masks) > _MOST_MASKS:
                self._masks.clear()
            packed = np.frombuffer(
                nodes._bits.to_bytes(len(self.nodes) // 8 + 1, "little"), np.uint8
            )
            bits = np.unpackbits(packed, count=len(self.nodes), bitorder="little")
            mask = self._masks[nodes] = bits.view(np.bool_)
        return mask

    def set_of(self, mask: Mask) -> NodeSet:
        packed = np.packbits(mask, bitorder="little").tobytes()
        return NodeSet(self.index, int.from_bytes(packed, "little"))

    def names_in(self, nodes: NodeSet) -> tuple[str, ...]:
        return tuple(self.names[self.mask(nodes)].tolist())

    def allocatable(self, resource: str) -> Numbers:
        if resource not in self._allocatable:
            amounts = [
                min(node.allocatable.get(resource, 0), LARGEST_AMOUNT) for node in self.nodes
            ]
            self._allocatable[resource] = np.array(amounts, np.int64)
        return self._allocatable[resource]

    def domains(self, key: str) -> Numbers:
        """A number for each value of a label, and 0 where a node lacks it."""
        if key not in self._domains:
            numbers: dict[str | None, int] = {None: 0}
            found = [numbers.setdefault(node.labels.get(key), len(numbers)) for node in self.nodes]
            self._domains[key], self._sizes[key] = np.array(found, np.int64), len(numbers)
        return self._domains[key]

    def labelled(self, key: str) -> Mask:
        if key not in self._labelled:
            self._labelled[key] = self.domains(key) > 0
        return self._labelled[key]

    def tells_apart(self, key: str) -> bool:
        """Whether no two nodes have the same value of a label."""
        if key not in self._unique:
            self._unique[key] = np.count_nonzero(self.domains(key)) == self._sizes[key] - 1
        return self._unique[key]

    def per_node(self, positions: Sequence[int] | Numbers) -> Numbers:
        """How many of some pods, given by their nodes, each node has."""
        return np.bincount(np.asarray(positions, np.int64), minlength=len(self.names))

    def per_domain(self, key: str, per_node: Numbers) -> Numbers:
        """The sum over each node's domain. 0 where a node lacks the label."""
        if self.tells_apart(key):
            return per_node * self.labelled(key)
        domains, used = self.domains(key), (per_node != 0).nonzero()[0]
        sums = np.bincount(domains[used], per_node[used], self._sizes[key]).astype(np.int64)
        sums[0] = 0
        return sums.take(domains)

    def count_domains(self, key: str, nodes: Mask) -> int:
        return int(np.count_nonzero(np.bincount(self.domains(key)[nodes])))

    @cached_property
    def soft_taints(self) -> Mapping[Taint, Numbers]:
        found = defaultdict(list)
        for position, node in enumerate(self.nodes):
            for taint in node.taints:
                if taint.effect == "PreferNoSchedule":
                    found[taint].append(position)
        return {taint: np.array(positions) for taint, positions in found.items()}

    def image(self, name: str) -> tuple[int, Numbers] | None:
        """Returns the image's size, and the nodes that have it."""
        if name not in self._images:
            self._images[name] = None
            if found := self._find_image(name):
                positions = np.array([self.position[node] for node in found[1]], np.int64)
                self._images[name] = min(found[0], LARGEST_AMOUNT), positions
        return self._images[name]
