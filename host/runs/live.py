"""Cycles on a live cluster."""

import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

from host.calls.dispatch import Transports
from host.cluster.granted import Granted, SavedGrant
from host.cluster.grants import Grant
from host.cluster.marks import signature_of
from host.cluster.objects import (
    LISTED,
    ApiObject,
    Kind,
    LedgerData,
    LedgerMap,
    Metadata,
    NodeMetrics,
    PodMetrics,
    ServerVersion,
    SnapshotTime,
    UnreadKind,
)
from host.cluster.pause import PAUSED
from host.cluster.pod_moves import PodMove
from host.cluster.snapshot import Snapshot
from host.cluster.store import Store, key_of
from host.cluster.unreadable import describe_fault
from host.cluster.versions import minor_versions
from host.cycle.ledger.stores import LedgerError, LedgerStore, MemoryLedger
from host.cycle.needs import grants_needed, kinds_needed
from host.cycle.ports import Present, Steering
from host.cycle.report import Code, Notice, Refused, Report
from host.cycle.run import CycleResult, Extent
from host.errors import ClusterError, InputError
from host.kube.client import ApiClient
from host.kube.effects import ApiEffects
from host.kube.granted import list_granted
from host.kube.ledger_map import ConfigMapLedger
from host.kube.listing import ObjectList, list_kinds
from host.kube.options import ClusterOptions
from host.kube.pausing import PauseSwitch
from host.kube.pod_moves import read_moves
from host.kube.publishing import Publisher, Writers
from host.kube.rereading import Rereader
from host.kube.secrets import read_token
from host.kube.strategy_status import write_statuses
from host.kube.team_status import team_reports
from host.kube.version import VersionReader
from host.logs import log
from host.policy.document import SecretReference
from host.policy.model import Policy
from host.runs.scene import Scene, Sources
from host.threads import StoppedError
from host.usage.price_memory import PriceMemory
from webhook_sdk.durations import parse_duration
from webhook_sdk.views import Resources

# A Halt says why nothing more may be changed in this cycle, or returns None.
Halt = Callable[[], Refused | None]

_CANNOT_STEER = "moves.steer needs the service and its HTTPS port, so this run does not steer"
_STRANDED = (
    "moves are open, and a dry run neither finishes nor undoes them. Unless another host is "
    "carrying them on, run `descheduler-host cleanup`"
)


class EvictionsImpossibleError(ClusterError):
    """The cycle finished, but a fault that the user must fix kept it from evicting anything."""

    def __init__(self, message: str, report: Report) -> None:
        super().__init__(message)
        self.report = report


class Cluster:
    def __init__(self, options: ClusterOptions, transports: Transports) -> None:
        self.extent = Extent()
        self.transports, self._network = transports, transports.network
        self.client = ApiClient(self._network.open_session(), options)
        self.writers = Writers(self.client)
        self._version = VersionReader(self.client)
        self._memory, self._prices = MemoryLedger(), PriceMemory()
        self._network.at_exit(self.writers.close)

    def read(self, kinds: Iterable[Kind]) -> Snapshot:
        store = Store()
        self._network.run(list_kinds(self.client, kinds, store))
        return store.snapshot()

    def export(self, policy: Policy | None) -> list[ApiObject]:
        """Lists all that any policy could read, and this policy's ledger and granted objects."""
        sink = ObjectList()
        self._network.run(list_kinds(self.client, LISTED, sink))
        for kind, unread in sink.unread.items():
            log.info("the snapshot has no %s: %s", kind.KIND, unread.detail)
            sink.put(UnreadKind(metadata=Metadata(kind.KIND)))
        for item in sink.items:
            if item.metadata.unreadable:
                log.warning(
                    "%s", describe_fault(type(item), key_of(item), item.metadata.unreadable)
                )
        if version := self._network.run(self._version.read()):
            sink.put(ServerVersion(metadata=Metadata(version)))
        if policy and policy.document.safety.ledger:
            sink.put(self._exported_ledger(policy))
        for grant in grants_needed(policy) if policy else ():
            sink.put(self._exported_grant(grant))
        # The object is named after its time, so that snapshots can still be joined into one file.
        now = datetime.now(UTC)
        sink.put(SnapshotTime(metadata=Metadata(now.isoformat(), creation_timestamp=now)))
        return sink.items

    def _exported_grant(self, grant: Grant) -> SavedGrant:
        granted, metadata = self._list_granted(grant), Metadata(grant.resource_name)
        if granted.fault:
            log.warning("the snapshot has no %s: %s", grant.kind, granted.fault)
            return SavedGrant(metadata=metadata, grant=grant, fault=granted.fault)
        return SavedGrant(metadata=metadata, grant=grant, objects=granted.objects())

    def _list_granted(self, grant: Grant) -> Granted:
        return self._network.run(list_granted(self.client.with_own_throttle(), grant))

    def _exported_ledger(self, policy: Policy) -> LedgerMap:
        namespace, name = policy.document.safety.ledger_key
        store = self.ledger_of(policy)
        try:
            data = LedgerData(store.load())
        except LedgerError as error:
            raise ClusterError(str(error)) from None
        annotations = {PAUSED: store.pause.reason} if store.pause else {}
        return LedgerMap(metadata=Metadata(name, namespace, annotations=annotations), data=data)

    def scene(
        self,
        policy: Policy,
        snapshot: Snapshot | None = None,
        *,
        now: datetime | None = None,
        extent: Extent | None = None,
        node_usage: Callable[[], Mapping[str, Resources]] = dict,
    ) -> Scene:
        """Wires a dry cycle, listing the cluster if there is no snapshot.

        `node_usage` returns smoothed usage samples, if the caller keeps any.
        """

        def read_metrics() -> Snapshot:
            smoothed = node_usage()
            metrics = self.read([PodMetrics] if smoothed else [NodeMetrics, PodMetrics])
            for warning in metrics.warnings:
                log.warning("%s", warning)
            return replace(metrics, node_usage=smoothed or metrics.node_usage)

        def read_secret(secret: SecretReference) -> str:
            return self._network.run(read_token(self.client, secret))

        extent = extent or self.extent
        snapshot = snapshot or self.read(kinds_needed(policy, always_predict=extent.always_predict))
        predicts = extent.always_predict or policy.predicts
        if predicts and (version := self._network.run(self._version.read())):
            snapshot = replace(snapshot, minor_versions=minor_versions(version))
        listed = cache(self._list_granted)
        sources = Sources(
            read_metrics,
            read_secret,
            self.ledger_of(policy),
            self.past_moves,
            lambda grant: listed(grant).objects(),
            self._prices,
        )
        return Scene.of(policy, snapshot, self.transports, now=now, extent=extent, sources=sources)

    def past_moves(self, namespace: str) -> list[PodMove]:
        """Returns the namespace's PodMoves, the oldest first. An empty namespace means all."""
        return self._network.run(read_moves(self.client, namespace))

    def ledger_of(self, policy: Policy) -> LedgerStore:
        safety = policy.document.safety
        return (
            ConfigMapLedger(self._network, self.client, *safety.ledger_key)
            if safety.ledger
            else self._memory
        )

    def evict(self, policy: Policy) -> Report:
        """Does a single real run, and waits for the replacements that it starts.

        It raises ClusterError only if nothing was evicted, so that running again is harmless.
        """
        if policy.document.rate_limits and not policy.document.safety.ledger:
            raise InputError(
                "rateLimits need safety.ledger in a single run, which would otherwise forget them"
            )
        (report, wakeup, _), fault = self._list_and_evict(policy, self.extent)
        ledger_faults = (error.message for error in report.errors if not error.strategy)
        if not report.possibly_evicted() and (cause := fault or next(ledger_faults, None)):
            raise EvictionsImpossibleError(cause, report)
        only_open_moves = replace(self.extent, cause_of=lambda profile, step: None)
        try:
            # A single run waits for its replacements, and adds what it then does to its report.
            while wakeup.open_moves.replacements or wakeup.paused_late:
                if wakeup.open_moves.replacements:
                    self._rereader().wait_for(
                        wakeup.open_moves, PauseSwitch(self.client, policy.document.safety)
                    )
                (later, wakeup, _), later_fault = self._list_and_evict(policy, only_open_moves)
                report.extend(later)
                fault = fault or later_fault
        except (ClusterError, StoppedError) as error:
            cause = str(error) or "told to stop"
            log.warning("the next run will finish the moves under way: %s", cause)
        if fault:
            log.error("%s", fault)
        return report

    def noting_open_moves(self, report: Report, snapshot: Snapshot) -> Report:
        """Adds a warning to a dry run's report if a real run has left moves open."""
        if snapshot.closings or any(record.detached_by for record in snapshot.table.firsts):
            self.extent.complaints["dry run"].make(_STRANDED)
            report.warnings.append(Notice(message=_STRANDED))
        return report

    def effects(self, scene: Scene, halt: Halt, present: Present | None) -> ApiEffects:
        network, document = self._network, scene.policy.document
        publisher, grace = Publisher(network, self.writers, document), document.grace_period_seconds
        signature = signature_of(document.safety.ledger)
        return ApiEffects(
            network, self.client, publisher, scene.ports.caller, present, grace, halt, signature
        )

    def evicting_cycle(
        self, scene: Scene, halt: Halt, present: Present, steering: Steering | None = None
    ) -> tuple[CycleResult, str | None]:
        """Runs the scene with real effects. Also returns a fault that the user must fix, if any."""
        network, policy, effects = self._network, scene.policy, self.effects(scene, halt, present)
        if policy.document.history.enabled:
            network.loop.run(self.writers.moves.pruner.start(policy.document.history))
        result = scene.with_ports(
            effects=effects,
            steering=steering or Steering(_CANNOT_STEER),
            ledger=self.ledger_of(policy),
            clock=lambda: datetime.now(UTC),
        ).run()
        with suppress(StoppedError):
            resources = scene.snapshot.strategy_resources
            network.run(write_statuses(self.client, resources, result.report))
        if policy.teams_profile and (teams := policy.document.team_strategies):
            reports = list(team_reports(teams, scene.snapshot, result.report))
            network.loop.run(self.writers.team_statuses.add(reports))
        return result, effects.fault

    def _list_and_evict(self, policy: Policy, extent: Extent) -> tuple[CycleResult, str | None]:
        halt, scene = halt_when_old(policy), self.scene(policy, extent=extent)
        return self.evicting_cycle(scene, halt, self._rereader())

    def _rereader(self) -> Rereader:
        return Rereader(self._network, self.client)


def halt_when_old(policy: Policy) -> Halt:
    """Returns a Halt for `maxSnapshotAge`. Call this just before the cluster is read."""
    max_age = policy.document.safety.max_snapshot_age
    deadline = time.monotonic() + parse_duration(max_age)
    message = f"the cluster was read more than {max_age} ago (safety.maxSnapshotAge)"
    return lambda: Refused(Code.STALE_SNAPSHOT, message) if time.monotonic() > deadline else None
