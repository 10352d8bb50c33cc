"""Ceilings on requests, and which node a pod would fill with the least waste."""

from collections.abc import Mapping

import numpy as np

from webhook_sdk._scheduling.classes import SCORED, PodClass
from webhook_sdk._scheduling.node_table import Mask, Numbers
from webhook_sdk._scheduling.occupancy import BASIC, Occupancy, Presence

# How much fullness counts beside the proportions of what is free.
_FULLNESS = 0.02
_TINY = 1e-12


class Packing:
    """`ceilings` are percentages of allocatable, by resource."""

    def __init__(self, occupancy: Occupancy, ceilings: Mapping[str, float]) -> None:
        self._occupancy, self._rows = occupancy, len(occupancy.resources) - len(SCORED)
        self._free, size = (
            occupancy.free[Presence.PRESENT][: self._rows],
            occupancy.size[: self._rows],
        )
        percentages = np.array([[ceilings.get(n, 100)] for n in occupancy.resources[: self._rows]])
        usable = np.floor(size * percentages.astype(np.float64) / 100).astype(np.int64)
        self._reserved, self._capped = size - usable, np.flatnonzero(percentages < 100).tolist()
        # A resource counts for more the less of it the cluster has to spare.
        supply = np.maximum(usable.sum(axis=1, keepdims=True, dtype=np.float64), 1)
        scarcity = (size - self._free).sum(axis=1, keepdims=True, dtype=np.float64) / supply
        self._weights = (scarcity / max(scarcity.max(), _TINY)) ** 2 * size.shape[1] / supply

    def within_ceilings(self, kind: PodClass) -> Mask:
        """Returns the nodes that stay within all ceilings, whatever the pod requests."""
        found, demand = self._occupancy.table.everywhere(), self._occupancy.vector(kind)
        for row in self._capped:
            found &= self._free[row] - self._reserved[row] >= demand[row]
        return found

    def tightest(self, kind: PodClass, among: Numbers) -> int:
        """Picks the node on which the pod wastes the least room.

        Room is wasted when one resource runs out long before the others, so the best node has them
        free in the pod's own proportions. Devices such as GPUs come in few, whole pieces, so there
        the smallest gap is filled first.
        """
        # Indexing would give an array that is laid out by columns, and slow to sum.
        room = (self._free - self._reserved).take(among, axis=1) * self._weights
        demand = self._occupancy.vector(kind)[: self._rows, None] * self._weights
        length = np.sqrt((room * room).sum(axis=0)) + _TINY
        likeness = (room * demand).sum(axis=0) / length / (np.linalg.norm(demand) + _TINY)
        devices = room[len(BASIC) :].sum(axis=0)
        return int(among[(_FULLNESS * length + devices - likeness).argmin()])
