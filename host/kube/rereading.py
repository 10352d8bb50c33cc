"""The cluster as it is now, for a single run. It has no cache, so it asks the API server again."""

import asyncio
import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import starmap
from typing import Any

import msgspec

from host.cluster import objects
from host.cluster.decoding import decode_at_any_depth
from host.cluster.marks import TEMPLATE_HASH
from host.cluster.records import Key, Known, PodRecord, controller_of
from host.cluster.store import Store
from host.cycle.ledger.records import MoveRecord
from host.cycle.move import is_ready
from host.cycle.wakeup import Awaited
from host.errors import ClusterError
from host.kube.client import ApiClient
from host.kube.listing import collection_path, decode_item
from host.kube.pausing import PauseSwitch
from host.net.network import Network
from host.threads import StoppedError
from webhook_sdk import Node, Pod

POLL_SECONDS = 1
READS_PER_EVICTION = 4
# Many pods share a node, a namespace or a workload, so these are not read before every eviction.
TRUSTED_SECONDS = 5


class _List(msgspec.Struct):
    items: list[msgspec.Raw] | None


class Rereader:
    """Reads objects again, with no permission but `list`. Make it just after the snapshot."""

    def __init__(self, network: Network, client: ApiClient) -> None:
        self._network, self._client = network, client
        # On the evictions' throttle, these reads would slow them.
        self._throttle = client.with_own_throttle(READS_PER_EVICTION).throttle
        self._made = time.monotonic()
        self._nodes: dict[str, tuple[float, Node | None]] = {}
        self._current: dict[tuple[objects.Kind, Key], tuple[float, Known]] = {}
        self._all_nodes: Sequence[Node] = ()
        self._all_nodes_due = self._made + TRUSTED_SECONDS

    def pod(self, known: PodRecord) -> PodRecord | None:
        return self.named((known.view.namespace, known.view.name))

    def pods(self, known: Sequence[Pod]) -> list[Pod]:
        if len(known) < 2:
            return list(known)
        uids = {pod.uid for pod in known}
        return [record.view for record in self._alike(known) if record.view.uid in uids]

    def replicas(self, known: Sequence[Pod]) -> list[PodRecord]:
        """Returns all pods that now have the same controller as these."""
        owner = controller_of(known[0].owners)
        return [r for r in self._alike(known) if controller_of(r.view.owners) == owner]

    def node(self, known: Node) -> Node | None:
        read_at, node = self._nodes.get(known.name, (self._made, known))
        if time.monotonic() - read_at > TRUSTED_SECONDS:
            record = self._named(objects.Node, ("", known.name))
            node = record.view if record else None
            self._nodes[known.name] = time.monotonic(), node
        return node

    def nodes(self, known: Sequence[Node]) -> Sequence[Node]:
        if (began := time.monotonic()) > self._all_nodes_due:
            self._all_nodes = [record.view for record in self._list(objects.Node, "", {}).values()]
            # A large cluster's list is slow, and must not take most of the run's time.
            pause = max(TRUSTED_SECONDS, 10 * (time.monotonic() - began))
            self._all_nodes_due = time.monotonic() + pause
        return self._all_nodes or known

    def current(self, known: Known) -> Known:
        read_at, latest = self._current.get((known.kind, known.key), (-math.inf, known))
        if time.monotonic() - read_at > TRUSTED_SECONDS:
            latest = known.updated(self._named(known.kind, known.key))
            self._current[known.kind, known.key] = time.monotonic(), latest
        return latest

    def afresh(self) -> "Rereader":
        return self

    def wait_for(self, awaited: Awaited, switch: PauseSwitch) -> None:
        """Waits until a replacement makes progress or is overdue, or until a pause.

        Raises ClusterError or StoppedError.
        """
        while True:
            self._network.run(asyncio.sleep(POLL_SECONDS))
            # If the pause cannot be read here, it still stops the eviction.
            with suppress(ClusterError):
                if self._network.run(switch.read()):
                    return
            if time.time() > awaited.at or any(starmap(self._has_progressed, awaited.replacements)):
                return

    def _has_progressed(self, record: MoveRecord, siblings: Sequence[Pod]) -> bool:
        if record.stage in ("Preparing", "Aborting"):  # Such a move waits only for its next call.
            return False
        if not record.owner:
            found = self.named(record.replacement_key)
            return record.is_ready(found, [found.view.node] if found else ())
        if not siblings:
            return True
        alike = (record.view for record in self.replicas(siblings))
        before, now = (
            {(pod.uid, is_ready(pod)) for pod in pods if pod.node and pod.active}
            for pods in (siblings, alike)
        )
        return before != now

    def _alike(self, known: Sequence[Pod]) -> list[PodRecord]:
        """Lists the pods with the labels that these share. A detached pod lacks the hash."""
        shared = set.intersection(*(set(pod.labels.items()) for pod in known))
        tests = (f"{key}={value}" for key, value in sorted(shared) if key != TEMPLATE_HASH)
        found = self._list(objects.Pod, known[0].namespace, {"labelSelector": ",".join(tests)})
        return list(found.values())

    def named(self, key: Key) -> PodRecord | None:
        record: PodRecord | None = self._named(objects.Pod, key)
        return record

    def _named(self, kind: objects.Kind, key: Key) -> Any:
        return self._list(kind, key[0], {"fieldSelector": f"metadata.name={key[1]}"}).get(key)

    def _list(
        self, kind: objects.Kind, namespace: str, params: Mapping[str, str]
    ) -> Mapping[Key, Any]:
        try:
            body = self._read(collection_path(kind, namespace), f"list {kind.PLURAL}", params)
            return _slimmed(
                decode_at_any_depth(msgspec.json.Decoder(_List), body).items or [], kind
            )
        except msgspec.DecodeError as error:
            raise ClusterError(f"the list of {kind.PLURAL} cannot be read: {error}") from None

    def _read(self, path: str, action: str, params: Mapping[str, str]) -> bytes:
        try:
            call = self._client.call("GET", path, action, params=params, throttle=self._throttle)
            return bytes(self._network.run(call))
        except StoppedError:
            raise ClusterError("the process was told to stop") from None


def _slimmed(items: list[msgspec.Raw], kind: objects.Kind) -> Mapping[Key, Any]:
    store = Store()
    for item in items:
        store.put(decode_item(item, kind))
    return store.of_kind(kind)
