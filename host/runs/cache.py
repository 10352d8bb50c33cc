"""The cluster as watches keep it, for the service and for `drain`. One thread runs the cycles."""

import asyncio
import threading
import time
from collections.abc import Callable, Coroutine, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from host.cluster import objects
from host.cluster.objects import Kind
from host.cluster.records import Key, Known, PodRecord
from host.cluster.snapshot import Snapshot
from host.cluster.store import Store
from host.cycle.limits.unready_nodes import UnreadyCount, count_unready
from host.cycle.move import MethodName
from host.cycle.needs import grants_needed, kinds_needed
from host.cycle.report import Code, Eviction, Refusal, Refused
from host.cycle.wakeup import subjects_of
from host.errors import ClusterError
from host.kube.client import ApiClient, ApiError
from host.kube.granted import GrantWatches
from host.kube.listing import list_kind
from host.kube.rereading import Rereader
from host.kube.watching import Reflector
from host.logs import surviving
from host.net.network import Network
from host.policy.model import Policy
from host.threads import StoppedError
from host.usage.smoothing import SAMPLE_SECONDS, SmoothedUsage
from webhook_sdk import Node, Pod
from webhook_sdk.durations import parse_duration

# How long a run waits for a cache that is failing, as opposed to one that is still loading.
PATIENCE_SECONDS = 20
REMEMBER_EVICTED_SECONDS = 600

_AWAITED_KINDS = objects.Node, objects.Pod, objects.DisruptionBudget, *objects.CONTROLLERS


class Cache:
    def __init__(
        self,
        network: Network,
        client: ApiClient,
        changed: Callable[[Any, Any], None] = lambda old, new: None,
    ) -> None:
        self._network, self._client, self._tell = network, client, changed
        self._store, self.usage = Store(), SmoothedUsage()
        self._rereader = Rereader(network, client)
        self.grants = GrantWatches(network, client)
        self._reflectors: dict[Kind, Reflector] = {}
        self._tasks: dict[Kind, Future[None]] = {}
        self._evicted: dict[str, float] = {}
        self._changes, self._lock = set[str](), threading.Lock()

    def close(self) -> None:
        self.grants.close()
        for task in self._tasks.values():
            task.cancel()

    def age(self) -> float | None:
        """Seconds since everything was last known to be current. None before the first list."""
        times = [
            r.current_as_of
            for kind, r in self._reflectors.copy().items()
            if kind not in self._store.unread
        ]
        known = [moment for moment in times if moment is not None]
        return time.monotonic() - min(known) if times and len(known) == len(times) else None

    def wait_until_current(self, policy: Policy) -> None:
        """Waits until the cache is within `maxCacheAge`. Raises ClusterError or StoppedError."""
        max_age = parse_duration(policy.document.safety.max_cache_age)
        self._follow(policy, max_age)
        give_up = time.monotonic() + PATIENCE_SECONDS
        while (age := self.age()) is None or age > max_age:
            if self._network.stop.requested:
                raise StoppedError
            for kind, reflector in self._reflectors.items():
                failure = None if kind in self._store.unread else reflector.failure
                denied = (
                    isinstance(failure, ApiError) and failure.answer.code == 403 and age is None
                )
                if failure and (denied or time.monotonic() > give_up):
                    raise failure
            time.sleep(0.02)

    def snapshot(self) -> Snapshot:
        """Pods that this process evicted count as terminating, even if the watch lags."""
        snapshot, now = self._store.snapshot(), time.monotonic()
        recent = (snapshot.table.by_uid.get(uid) for uid, end in self._evicted.items() if end > now)
        unseen = [record for record in recent if record and not record.view.terminating]
        self._evicted = {record.view.uid: self._evicted[record.view.uid] for record in unseen}
        return snapshot.with_pods(
            replace(r, view=replace(r.view, terminating=True)) for r in unseen
        )

    def take_changes(self) -> set[str]:
        """The subjects of all changes since the last call."""
        with self._lock:
            changes, self._changes = self._changes, set()
        return changes

    def _changed(self, old: Any, new: Any) -> None:
        if subjects := subjects_of(old, new):
            with self._lock:
                self._changes |= subjects
        self._tell(old, new)

    def namespaces(self) -> list[str]:
        return [name for _, name in list(self._store.of_kind(objects.Namespace))]

    def closed_nodes(self) -> int:
        """Counts the closed nodes. Any thread may call this."""
        return sum(bool(node.closings) for node in list(self._store.of_kind(objects.Node).values()))

    def unready_nodes(self) -> UnreadyCount:
        """Counts the nodes that are not ready. Any thread may call this."""
        nodes = list(self._store.of_kind(objects.Node).values())
        return count_unready((node.view for node in nodes), self._pods(), time.time())

    def _pods(self) -> Iterator[Pod]:
        """Yields the pods lazily, because they are rarely needed and copying them is slow."""
        for record in list(self._store.of_kind(objects.Pod).values()):
            yield record.view

    def note_evicted(
        self, entries: Iterable[Eviction], seconds: float = REMEMBER_EVICTED_SECONDS
    ) -> None:
        """Makes the pods count as terminating for a while, in case the watch lags.

        A surge whose eviction went unanswered is left out. It has to see whether its pod is still
        there, or the pod would stay detached.
        """
        self._evicted |= {
            entry.uid: time.monotonic() + seconds
            for entry in entries
            if not (isinstance(entry, Refusal) and entry.method == MethodName.SURGE)
        }

    def named(self, key: Key) -> PodRecord | None:
        return self._store.of_kind(objects.Pod).get(key)

    def pod(self, known: PodRecord) -> PodRecord | None:
        return self.named((known.view.namespace, known.view.name))

    def pods(self, known: Sequence[Pod]) -> list[Pod]:
        pairs = ((pod.uid, self.named((pod.namespace, pod.name))) for pod in known)
        return [record.view for uid, record in pairs if record and record.view.uid == uid]

    def node(self, known: Node) -> Node | None:
        return self.node_named(known.name)

    def node_named(self, name: str) -> Node | None:
        record = self._store.of_kind(objects.Node).get(("", name))
        return record.view if record else None

    def why_stale(self, policy: Policy) -> Refused | None:
        limit = policy.document.safety.max_cache_age
        if (age := self.age()) is not None and age <= parse_duration(limit):
            return None
        message = f"the cache is more than {limit} old (safety.maxCacheAge)"
        return Refused(Code.STALE_SNAPSHOT, message)

    def nodes(self, known: Sequence[Node]) -> list[Node]:
        return [record.view for record in list(self._store.of_kind(objects.Node).values())]

    def current(self, known: Known) -> Known:
        return known.updated(self._store.of_kind(known.kind).get(known.key))

    def afresh(self) -> Rereader:
        return self._rereader

    def _follow(self, policy: Policy, max_age: float) -> None:
        """Starts and stops watches to match the policy, which a reload may have changed."""
        kinds = kinds_needed(policy)
        queries = (step.settings.usage for _, step in policy.strategies())
        if any(query and query.source == "KubernetesMetrics" for query in queries):
            kinds.append(objects.NodeMetrics)
        for kind in self._tasks.keys() - kinds:
            self._tasks.pop(kind).cancel()
            self._reflectors.pop(kind, None)
            self._store.clear(kind)
        for kind in kinds:
            if kind not in self._tasks:
                self._tasks[kind] = self._network.loop.start(self._start(kind))
        for reflector in self._reflectors.values():
            reflector.keep_within(max_age)
        self.grants.follow(grants_needed(policy), max_age)

    def _start(self, kind: Kind) -> Coroutine[None, None, None]:
        if kind is objects.NodeMetrics:
            return self._sample_usage()
        changed = self._changed if kind in _AWAITED_KINDS else None
        self._reflectors[kind] = Reflector(self._client, kind, self._store, changed)
        return self._reflectors[kind].run()

    async def _sample_usage(self) -> None:
        while True:
            samples = Store()
            with surviving("sampling usage"):
                # A cycle that finds no sample asks for one itself, and reports the failure.
                with suppress(ClusterError):
                    await list_kind(self._client, objects.NodeMetrics, samples)
                self.usage.add(samples.snapshot().node_usage, time.monotonic())
            await asyncio.sleep(SAMPLE_SECONDS)
