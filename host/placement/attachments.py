"""The CSI volumes that are attached to each node, and how many more it can take."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from host.cluster.objects import CsiNode
from host.cluster.records import PodRecord
from host.cluster.snapshot import Snapshot
from host.errors import PlacementUnknownError
from webhook_sdk._scheduling.classes import LARGEST_AMOUNT
from webhook_sdk._scheduling.node_table import Mask, NodeTable, Numbers


class Disk(NamedTuple):
    volume: str
    driver: str
    # The replacement needs this very volume, and only one node can have it at a time.
    exclusive: bool


def disks_of(record: PodRecord, snapshot: Snapshot) -> Iterator[Disk]:
    pod = record.view
    for mounted in record.volumes:
        named = mounted.persistent_volume_claim
        if not named and not mounted.ephemeral:
            continue
        name = named.claim_name if named else f"{pod.name}-{mounted.name}"
        claim = snapshot.claims.get((pod.namespace, name))
        volume = snapshot.volumes.get(claim.volume_name) if claim else None
        if volume and (driver := volume.spec.driver):
            shared = any(mode.endswith("Many") for mode in volume.spec.access_modes)
            yield Disk(volume.metadata.name, driver, exclusive=bool(named) and not shared)


def _may_have_disks(record: PodRecord) -> bool:
    claimed = (volume.persistent_volume_claim or volume.ephemeral for volume in record.volumes)
    return record.view.active and any(claimed)


class Attachments:
    """A volume counts once on a node, however many pods use it there."""

    def __init__(self, table: NodeTable, snapshot: Snapshot) -> None:
        self._table, self._snapshot = table, snapshot
        self._users: dict[str, Counter[int]] = defaultdict(Counter)
        self._attached: dict[str, Numbers] = defaultdict(table.zeros)
        self._limits: dict[str, Numbers] = {}
        for record in snapshot.table.in_classes(_may_have_disks) if snapshot.volumes else ():
            if (position := table.position.get(record.view.node)) is not None:
                self.change(record, position, 1)

    def change(self, record: PodRecord, position: int, pods: int) -> None:
        for disk in set(disks_of(record, self._snapshot)):
            users = self._users[disk.volume]
            was_attached = users[position] > 0
            users[position] += pods
            self._attached[disk.driver][position] += (users[position] > 0) - was_attached

    def with_room_for(self, record: PodRecord) -> Mask:
        """Returns the nodes that can attach the pod's volumes. Raises PlacementUnknownError."""
        needed: dict[str, Numbers] = defaultdict(self._table.zeros)
        for disk in set(disks_of(record, self._snapshot)):
            if CsiNode in self._snapshot.unread:
                cause = self._snapshot.why_missing(CsiNode)
                raise PlacementUnknownError(f"the attach limits of nodes are unknown: {cause}")
            needed[disk.driver] += 1
            needed[disk.driver][list(+self._users[disk.volume])] -= 1
        passing = self._table.everywhere()
        for driver, more in needed.items():
            passing &= (more == 0) | (self._attached[driver] + more <= self._limit(driver))
        return passing

    def held_elsewhere(self, record: PodRecord, node: str) -> str | None:
        """The scheduler does not see that another pod keeps a volume on another node."""
        for disk in disks_of(record, self._snapshot):
            for position in +self._users[disk.volume] if disk.exclusive else ():
                if (holder := self._table.names[position]) != node:
                    return f"while another pod keeps its volume {disk.volume} on {holder}"
        return None

    def _limit(self, driver: str) -> Numbers:
        if driver not in self._limits:
            drivers = self._snapshot.csi_drivers
            limits = (drivers.get(name, {}).get(driver) for name in self._table.names)
            self._limits[driver] = np.array([LARGEST_AMOUNT if n is None else n for n in limits])
        return self._limits[driver]
