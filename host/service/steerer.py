"""Steering: a replacement is gated as it is created, nominated to its node, and ungated.

It runs on the event loop, so a long cycle holds no pod up. Every replica watches for gated pods,
and lets through those that the leader has not.

The steerer gates every new pod of a controller whose move is open, and keeps no count of calls, so
a stranger's call cannot use a move up. A standby asks the leader, since a watch of the ledger could
lag.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from aiohttp import web

from host.cluster import objects
from host.cluster.marks import STEERING
from host.cluster.records import PodRecord, controller_of
from host.cluster.store import Store
from host.cycle.actions import Nominate, PodName, Ungate
from host.cycle.ledger.records import MoveRecord
from host.cycle.ports import Steering
from host.errors import ClusterError
from host.kube.client import ApiClient
from host.kube.lease import Elector
from host.kube.patches import apply_change
from host.kube.watching import Reflector
from host.logs import log, surviving
from host.service.admission_review import (
    AdmissionReview,
    NewPodOwner,
    answer_to,
    json_response,
    read_review,
)
from host.service.forwarding import Peers, ask_leader
from host.service.webhook_probe import WebhookProbe
from host.threads import answer_promptly
from webhook_sdk import Owner

# How long a gated pod is left to the replica that expects it.
PATIENCE_SECONDS = 1
NOMINATION_SECONDS = 1
RETRY_SECONDS = 0.5
LEADER_SECONDS = 1


class Steerer(Steering):
    def __init__(self, client: ApiClient, elector: Elector | None, peers: Peers) -> None:
        super().__init__()
        self._client, self._elector, self._peers = client, elector, peers
        self.probe = WebhookProbe(client)
        # The moves are keyed by the controller's UID, and then by the original's. The worker's
        # thread changes both maps.
        self._expected: dict[str, dict[str, MoveRecord]] = {}
        self._owner_of: dict[str, str] = {}
        self._store, self._releases = Store(), dict[str, asyncio.Task[None]]()

    @property
    def gated(self) -> int:
        return len(self._releases)

    def expect(self, uid: str, record: MoveRecord | None) -> None:
        """Expects one replacement of the pod `uid`, or stops expecting it if `record` is None."""
        if record is None:
            owner = self._owner_of.pop(uid, "")
            self._expected.get(owner, {}).pop(uid, None)
            if not self._expected.get(owner):
                self._expected.pop(owner, None)
        elif uid not in self._owner_of:
            self._owner_of[uid] = record.owner
            self._expected.setdefault(record.owner, {})[uid] = record

    def forget_all(self) -> None:
        self._expected, self._owner_of = {}, {}

    async def admit(self, request: web.Request) -> web.Response:
        """Gates a new pod that an open move expects.

        Anyone may call this route, so a call changes no move, and the answer names no node or pod.
        """
        whole, body = await read_review(request, AdmissionReview)
        review = whole.request
        pod = review.object if review.operation == "CREATE" else None
        owner = pod and not pod.spec.node_name and pod.metadata.controller
        if owner and self._elector and self._elector.term is None:
            # Without a leader nobody has a node for the pod, so it is not gated.
            with suppress(ClusterError):
                return json_response(
                    await ask_leader(self._peers, self._elector, request, body, LEADER_SECONDS)
                )
        if not pod or not owner:
            return json_response(answer_to(review, gated=False))
        self.probe.note_call(pod.metadata.name)
        move = self._move_for(owner, review.namespace, pod.metadata.name)
        # Behind another tool's gate, a pod cannot be nominated.
        foreign = any(gate.name != STEERING for gate in pod.spec.scheduling_gates or ())
        return json_response(answer_to(review, gated=move is not None and not foreign))

    async def run(self, wanted: Callable[[], bool]) -> None:
        """Watches gated pods once steering is on. It never stops, so that no pod is stranded."""
        while not wanted():  # noqa: ASYNC110 - another thread reloads the policy
            await asyncio.sleep(0.2)
        answer_promptly()
        watch = Reflector(self._client, objects.Pod, self._store, self.pod_changed, label=STEERING)
        await watch.run()

    async def finish(self) -> None:
        """Ungates the pods that are still waiting, before the process ends."""
        if self._owner_of or self._releases:
            self.forget_all()
            # A pod that was just gated may not have reached the watch yet.
            await asyncio.sleep(RETRY_SECONDS)
        if self._releases:
            await asyncio.wait(self._releases.values(), timeout=2 * PATIENCE_SECONDS)

    def _move_for(self, owner: Owner | NewPodOwner, namespace: str, name: str) -> MoveRecord | None:
        now = time.time()
        for record in list(self._expected.get(owner.uid, {}).values()):
            same = owner.kind != "StatefulSet" or record.eviction.name == name
            if same and record.eviction.namespace == namespace and now < record.deadline:
                return record
        return None

    def pod_changed(self, old: PodRecord | None, new: PodRecord | None) -> None:
        if new is None or new.view.uid in self._releases:
            return
        pod, owner = new.view, controller_of(new.view.owners)
        move = self._move_for(owner, pod.namespace, pod.name) if owner and new.at_our_gate else None
        if move:
            self._expected.get(move.owner, {}).pop(move.eviction.uid, None)
        task = self._releases[pod.uid] = asyncio.create_task(self._release(PodName.of(pod), move))
        task.add_done_callback(lambda _: self._releases.pop(pod.uid))

    async def _release(self, pod: PodName, move: MoveRecord | None) -> None:
        """Nominates the pod if a move expects it, and ungates it.

        The requests skip the rate limit, since each follows an eviction that waited for it.
        """
        with surviving("steering a pod"):
            await (self._nominate(pod, move) if move else asyncio.sleep(PATIENCE_SECONDS))
            delay = RETRY_SECONDS
            while refused := await apply_change(self._client, Ungate(pod)):
                log.error("%s is still gated: %s", pod, refused.message)
                await asyncio.sleep(delay)
                delay = min(delay * 2, 10)

    async def _nominate(self, pod: PodName, move: MoveRecord) -> None:
        node = move.eviction.predicted_node or ""
        try:
            async with asyncio.timeout(NOMINATION_SECONDS):
                refused = await apply_change(self._client, Nominate(pod, node))
            cause = refused and refused.message
        except TimeoutError:
            cause = "the API server was too slow"
        if cause:
            log.warning("%s is not steered to %s: %s", pod, node, cause)
        else:
            self.nominated.append(move.eviction.uid)
