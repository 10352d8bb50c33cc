"""The guard: it holds another tool's eviction from a draining node until that is safe.

Anyone may call it, so a call only makes the pod a candidate of the strategy GuardDrains, which
never evicts. The other tool's own eviction goes through once that move is Permitted.

So a stranger's call can only start a move that is undone when no eviction follows. The other tool
also keeps its own grace period, and its own account of the drain.
"""

import asyncio
import os
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from aiohttp import web

from host.cluster import objects
from host.cluster.annotations import REQUEST_EVICT_ONLY
from host.cluster.drainers import is_draining, patience_of
from host.cluster.marks import EVICTED_BY, signature_of
from host.cluster.records import PodRecord
from host.cluster.store import Store
from host.cycle.events import Delayed, GaveUp
from host.cycle.gain import keeps_node_in_use
from host.cycle.ledger.records import MoveRecord
from host.cycle.report import Eviction
from host.errors import ClusterError
from host.kube.client import ApiClient
from host.kube.lease import Elector
from host.kube.listing import list_kind
from host.logs import log
from host.policy.model import Policy
from host.runs.cache import Cache
from host.service.admission_review import (
    DeleteOptions,
    EvictionObject,
    EvictionRequest,
    EvictionReview,
    answer_to_eviction,
    json_response,
    read_review,
)
from host.service.forwarding import Peers, ask_leader
from host.service.held_evictions import Asked, HeldEvictions
from host.text import printable
from host.threads import answer_promptly
from webhook_sdk import Cause, Node, Pod
from webhook_sdk.durations import parse_duration

# A call waits this long for a run, and as long for a node. Then the other tool has to ask again.
PATIENCE_SECONDS = 1
LEADER_SECONDS = 3
NODE_READ_FACTOR = 4
# A standby needs about this long to take the Lease and read the cluster. A pod has 30 s to stop.
SUCCESSION_SECONDS = 15


class Host(NamedTuple):
    """What the guard needs of the service."""

    policy: Callable[[], Policy]
    # This returns None while this replica may not move pods: as a standby, in a dry run, or during
    # a pause.
    cache: Callable[[], Cache | None]
    start_run: Callable[[], object]
    count_answer: Callable[[str], None]


class Guard:
    """Answers the API server's reviews of evictions. Use it on the event loop only."""

    def __init__(
        self, client: ApiClient, elector: Elector | None, peers: Peers, host: Host
    ) -> None:
        self._elector, self._peers, self._host = elector, peers, host
        self.evictions = HeldEvictions()
        # A flood of calls must neither become a flood of requests nor slow the host's own.
        self._reader = client.with_own_throttle(NODE_READ_FACTOR)
        self._node_reads: dict[str, asyncio.Task[Node | None]] = {}
        # The container runtime sets it to the pod's name.
        self._own_pod, self._is_drained = os.environ.get("HOSTNAME"), False

    async def admit(self, request: web.Request) -> web.Response:
        review, body = await read_review(request, EvictionReview)
        if self._elector and self._elector.term is None:
            # Without a leader nobody would move the pod, so the eviction is allowed.
            with suppress(ClusterError):
                answer = await ask_leader(self._peers, self._elector, request, body, LEADER_SECONDS)
                return json_response(answer)
        return json_response(
            answer_to_eviction(review.request, await self._why_held(review.request))
        )

    async def note_run(
        self,
        cause: Cause | None,
        events: Iterable[Delayed | GaveUp],
        open_moves: Mapping[str, MoveRecord],
    ) -> list[tuple[Asked, Eviction]]:
        """Takes in a run's results. Returns the overdue evictions that have no PodMove yet."""
        self.evictions.note_run(cause, events, open_moves)
        overdue = self.evictions.take_overdue()
        self.evictions.forget_all_but(self._is_still_to_go)
        if any(asked.verdict == "Undecided" for asked in self.evictions.held()):
            self._host.start_run()
        return overdue

    def wait_for_successor(self) -> None:
        """Delays the exit of a drained leader, so that the drainer waits for a successor too.

        Call it once the Lease has been released, from any thread.
        """
        if self._is_drained:
            log.info("waiting %d s, so that a successor guards the next drain", SUCCESSION_SECONDS)
            time.sleep(SUCCESSION_SECONDS)

    async def _why_held(self, eviction: EvictionRequest) -> str | None:
        policy, cache = self._host.policy(), self._host.cache()
        if not policy.document.moves.guard_drains or not cache or cache.why_stale(policy):
            return None
        answer_promptly()
        record = cache.named((eviction.namespace, eviction.name))
        if record is None or not _may_need_help(record, eviction, policy):
            return None
        if (node := await self._draining_node(cache, record.view.node)) is None:
            return None
        asked = self.evictions.note_call(record.view)
        patience = min(patience_of(node), parse_duration(policy.document.moves.timeout))
        deadline = asked.first_call + patience
        if record.view.name == self._own_pod:
            self._is_drained = True
            self.evictions.keep_for_last(asked, deadline)
        await self._await_verdict(asked, deadline)
        is_held = asked.verdict in ("Undecided", "Held", "Last")
        self._host.count_answer("held" if is_held else asked.verdict.lower())
        if asked.verdict == "Unhelped":
            asked.is_spent = True
        if not is_held:
            return None
        left = round(deadline - time.time())
        return printable(
            f"descheduler-host is moving this pod safely: {asked.message}. "
            f"Try again; the eviction is let through in {left} s at the latest"
        )

    async def _await_verdict(self, asked: Asked, deadline: float) -> None:
        if asked.verdict in ("Undecided", "Held") and time.time() >= deadline:
            label = f"{asked.pod.namespace}/{asked.pod.name}"
            log.warning(
                "the eviction of %s is let through at its deadline: %s", label, asked.message
            )
            asked.decide("Overdue", asked.message)
            self._host.start_run()
        elif asked.verdict == "Undecided":
            self._host.start_run()
            with suppress(TimeoutError):
                await asyncio.wait_for(asked.decided.wait(), PATIENCE_SECONDS)

    async def _draining_node(self, cache: Cache, name: str) -> Node | None:
        """Returns the node if it is draining, and asks the API server if the cache says no.

        A drainer evicts just after it has marked the node, so the watch may not show the mark yet.
        """
        if (node := cache.node_named(name)) is None or is_draining(node):
            return node
        if name not in self._node_reads:
            self._node_reads[name] = asyncio.create_task(self._read_node(name))
            self._node_reads[name].add_done_callback(lambda _: self._node_reads.pop(name))
        if not (node := await asyncio.shield(self._node_reads[name])) or not is_draining(node):
            return None
        # A run on a cache that lacks the mark would call the move off.
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                while not is_draining(cache.node_named(name) or node):  # noqa: ASYNC110
                    await asyncio.sleep(0.01)
        return node

    async def _read_node(self, name: str) -> Node | None:
        store = Store()
        with suppress(ClusterError, TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                await list_kind(self._reader, objects.Node, store, field=f"metadata.name={name}")
        return next((record.view for record in store.of_kind(objects.Node).values()), None)

    def _is_still_to_go(self, pod: Pod) -> bool:
        cache = self._host.cache()
        record = cache and cache.named((pod.namespace, pod.name))
        node = cache and cache.node_named(pod.node)
        is_there = record and record.view.uid == pod.uid and not record.view.terminating
        return bool(is_there and node and is_draining(node))


def _may_need_help(record: PodRecord, eviction: EvictionRequest, policy: Policy) -> bool:
    pod, body = record.view, eviction.object or EvictionObject()
    options = body.delete_options or DeleteOptions()
    meant = options.preconditions.uid if options.preconditions else None
    if eviction.dry_run or options.dry_run or meant not in (None, pod.uid):
        return False
    if pod.terminating or not pod.active or not keeps_node_in_use(record):
        return False
    # KubeVirt answers the eviction by itself, and a migration ends with the host's own eviction.
    if REQUEST_EVICT_ONLY in record.annotations or policy.migration_for(pod):
        return False
    # Another host, such as the command `drain`, moves pods as safely as this one, except that it
    # lacks this one's handovers.
    if signature := (body.metadata.annotations or {}).get(EVICTED_BY):
        is_own = signature == signature_of(policy.document.safety.ledger)
        return not is_own and bool(policy.handover_for(pod))
    return pod.ready or bool(policy.handover_for(pod))
