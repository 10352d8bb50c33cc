"""Telling the cluster what a cycle does, in Events and PodMoves."""

import asyncio
import time

from host.cycle.events import Declined, Event, Moved
from host.cycle.report import API_CODES, PER_CYCLE_CODES, Code, Eviction, Refused
from host.kube.client import ApiClient
from host.kube.events import EventWriter, detail_of, event_about, event_on_workload
from host.kube.history import pod_move_for
from host.kube.move_requests import event_answering
from host.kube.pod_moves import PodMoveWriter
from host.kube.team_status import TeamStatusWriter
from host.net.network import Network
from host.policy.document import PolicyDocument
from host.text import printable


class Writers:
    """The writers of Events and PodMoves. Each has its own queue, so neither delays the other."""

    def __init__(self, client: ApiClient) -> None:
        self.pod_events, self.workload_events = EventWriter(client), EventWriter(client)
        self.moves = PodMoveWriter(client)
        self.team_statuses = TeamStatusWriter(client)

    async def close(self) -> None:
        await asyncio.gather(
            self.pod_events.close(),
            self.workload_events.close(),
            self.moves.close(),
            self.team_statuses.close(),
        )


class Publisher:
    """Turns one cycle's events into Events and PodMoves."""

    def __init__(self, network: Network, writers: Writers, document: PolicyDocument) -> None:
        self._run, self._writers, self._document = network.loop.run, writers, document
        self._announced_limits: set[tuple[str, ...]] = set()

    def publish(self, event: Event) -> None:
        writers = self._writers
        if isinstance(event, Moved) and not event.under_way:
            entry = event.record.eviction
            self._run(writers.pod_events.add(event_about(entry, detail=detail_of(entry))))
        if isinstance(event, Declined) and self._is_announced(*event):
            failure = printable(event.refused.message)
            self._run(writers.pod_events.add(event_about(event.entry, failure=failure)))
        if answer := event_answering(event):
            self._run(writers.pod_events.add(answer))
        if not self._document.history.enabled:
            return
        if move := pod_move_for(event, time.time()):
            self._run(writers.moves.add(move))
        if isinstance(event, Moved) and event.workload and event.workload.kind != "Node":
            told = event_on_workload(
                event.workload, event.record.eviction, under_way=event.under_way
            )
            self._run(writers.workload_events.add(told))

    def _is_announced(self, entry: Eviction, refused: Refused) -> bool:
        """Upstream moves on at a limit, so each limit that is reached is announced once."""
        if not self._document.eviction_failure_event_notification:
            return False
        if refused.code not in PER_CYCLE_CODES:
            return refused.code in API_CODES
        subjects = {Code.NODE_LIMIT: entry.node, Code.NAMESPACE_LIMIT: entry.namespace}
        key = entry.strategy, refused.code, subjects.get(refused.code, "")
        is_new = key not in self._announced_limits
        self._announced_limits.add(key)
        return is_new
