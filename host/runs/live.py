"""A cycle on a cluster that is listed for it."""

import time
from collections.abc import Iterable
from datetime import UTC, datetime

from host.calls.dispatch import Dispatcher, Transports
from host.cluster.objects import KINDS, ApiObject, Kind, NodeMetrics, PodMetrics
from host.cluster.snapshot import Snapshot
from host.cluster.store import Store
from host.durations import parse_duration
from host.errors import ClusterError
from host.kube.client import ApiClient
from host.kube.events import EventWriter
from host.kube.evictor import ApiEvictor
from host.kube.listing import list_kinds
from host.kube.options import ClusterOptions
from host.kube.secrets import read_token
from host.kube.strategy_status import write_statuses
from host.logs import log
from host.pipeline.cycle import run_cycle
from host.pipeline.needs import kinds_needed
from host.pipeline.ports import Evictor, Ports
from host.pipeline.report import Code, Refused, Report
from host.policy.model import Policy
from host.usage.meter import CycleMeter


class EvictionsImpossibleError(ClusterError):
    """The cycle finished, but a fault that the user must fix kept it from evicting anything."""

    def __init__(self, message: str, report: Report) -> None:
        super().__init__(message)
        self.report = report


class Cluster:
    def __init__(self, options: ClusterOptions, transports: Transports) -> None:
        self._transports, self._network = transports, transports.network
        self.client = ApiClient(self._network.open_session(), options)

    def read(self, kinds: Iterable[Kind]) -> Snapshot:
        store = Store()
        self._network.run(list_kinds(self.client, kinds, store))
        return store.snapshot()

    def export(self) -> list[ApiObject]:
        """Everything that any policy could read."""
        sink = _ObjectList()
        self._network.run(list_kinds(self.client, KINDS, sink))
        for kind, cause in sink.unread.items():
            log.info("the snapshot has no %s: %s", kind.KIND, cause)
        return sink.items

    def ports(self, policy: Policy, snapshot: Snapshot, evictor: Evictor | None = None) -> Ports:
        meter = CycleMeter(
            self._network,
            policy.document.prometheus,
            read_metrics=lambda: self.read([NodeMetrics, PodMetrics]),
            read_secret=lambda secret: self._network.run(read_token(self.client, secret)),
        )
        return Ports(Dispatcher(self._transports, snapshot, policy.folder), meter, evictor)

    def plan(self, policy: Policy, now: datetime | None = None) -> Report:
        snapshot = self.read(kinds_needed(policy))
        return run_cycle(policy, snapshot, now or datetime.now(UTC), self.ports(policy, snapshot))

    def evict(self, policy: Policy) -> Report:
        """Raises ClusterError only when nothing was evicted, so that running again is harmless."""
        listed_at = time.monotonic()
        snapshot = self.read(kinds_needed(policy))
        max_age = policy.document.safety.max_snapshot_age
        deadline = listed_at + parse_duration(max_age)
        stale = Refused(
            Code.STALE_SNAPSHOT,
            f"the cluster was read more than {max_age} ago (safety.maxSnapshotAge)",
        )
        events = EventWriter(self.client)
        evictor = ApiEvictor(
            self._network,
            self.client,
            events,
            policy.document,
            lambda: stale if time.monotonic() > deadline else None,
        )
        try:
            report = run_cycle(
                policy, snapshot, datetime.now(UTC), self.ports(policy, snapshot, evictor)
            )
        finally:
            self._network.loop.run(events.close())
        self._network.loop.run(write_statuses(self.client, snapshot.strategy_resources, report))
        if (
            evictor.fault
            and not report.evictions
            and all(r.code != Code.OUTCOME_UNKNOWN for r in report.refusals)
        ):
            raise EvictionsImpossibleError(evictor.fault, report)
        if evictor.fault:
            log.error("%s", evictor.fault)
        return report


class _ObjectList:
    def __init__(self) -> None:
        self.items: list[ApiObject] = []
        self.unread: dict[Kind, str] = {}

    def put(self, item: ApiObject) -> None:
        self.items.append(item)

    def clear(self, kind: Kind) -> None:
        self.items = [item for item in self.items if not isinstance(item, kind)]
