"""Moving a pod that no controller recreates: start its replacement first, and evict it after.

Every step is written to the ledger before it is taken, and a start is never repeated while its
result is unknown. So whatever fails, the original stays and there is at most one replacement.
"""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from host.cluster.snapshot import PodRecord
from host.durations import parse_duration
from host.errors import StrategyError
from host.pipeline.disclosure import Disclosure
from host.pipeline.flights import Flights
from host.pipeline.journal import Journal
from host.pipeline.ledger import Flight
from host.pipeline.pacing import Pacing
from host.pipeline.ports import Ports
from host.pipeline.profile_view import ProfileView
from host.pipeline.report import Code, Eviction, Refused
from host.pipeline.screening import MAX_REASON
from host.pipeline.state import ClusterState
from host.pipeline.vetoes import Vetoes
from host.policy.model import Policy, Step
from host.policy.webhooks import Webhook
from host.text import printable
from webhook_sdk import MigrationQuery, MigrationRequest, Pod
from webhook_sdk.selectors import is_subdomain


@dataclass
class Migrations:
    policy: Policy
    flights: Flights
    pacing: Pacing
    ports: Ports
    journal: Journal

    def refusal(self, step: Step) -> Refused | None:
        most = step.settings.max_evictions_per_cycle
        if step.settings.dry_run:
            return Refused(Code.DRY_RUN, f"it would be migrated, but {step.name} has dryRun")
        if (
            most is not None
            and sum(f.migration == step.name for f in self.flights.under_way()) >= most
        ):
            return Refused(
                Code.STRATEGY_LIMIT, f"{step.name} already has {most} migrations under way"
            )
        return None

    def start(
        self, step: Step, record: PodRecord, entry: Eviction, view: ProfileView
    ) -> Refused | None:
        """MIGRATION_FAILED means that a replacement may have been started."""
        assert isinstance(step.target, Webhook)
        assert step.target.migration
        assert entry.predicted_node
        evictor = self.ports.evictor
        flight = self.flights.begin(
            record, entry, step.name, parse_duration(step.target.migration.timeout)
        )
        flight.newest_pod = view.state.newest_in[entry.namespace].timestamp()
        if evictor is None:
            return None
        changed = view.protections.changed_since(record.view, self.ports.latest)
        if refused := changed or self.pacing.write_ahead() or evictor.halted():
            del self.flights.all[entry.uid]
            return refused
        disclosure = Disclosure(step.settings, view.state.snapshot)
        request = MigrationRequest(
            **self._envelope(step, entry),
            pod=disclosure.pods([record])[0],
            target_node=disclosure.nodes([view.state.nodes[entry.predicted_node]])[0],
            strategy=entry.strategy,
            reason=entry.reason,
        )
        try:
            reply = self.ports.caller.migrate(step, request)
            if reply.replacement is None:
                del self.flights.all[entry.uid]
                reason = printable(reply.reason, MAX_REASON) or "no reason given"
                return Refused(Code.MIGRATION_DECLINED, f"{step.name}: {reason}")
            if (entry.namespace, reply.replacement) in view.state.by_key:
                raise StrategyError(f"it named {reply.replacement}, which existed before")
            _expect(flight, reply.replacement)
        except StrategyError as error:
            self.journal.error(entry.profile, step.name, str(error))
            return Refused(Code.MIGRATION_FAILED, f"{step.name} failed: {error}")
        self.pacing.flush()
        return None

    def advance(self, state: ClusterState, vetoes_for: Callable[[str], Vetoes | None]) -> list[Pod]:
        """Take each migration as far as it can go now. Returns the originals that were evicted."""
        evicted = []
        for uid, flight in list(self.flights.all.items()):
            if not flight.migration:
                continue
            known_absent = not flight.replacement and self._ask_after(flight)
            record = state.by_key.get((flight.eviction.namespace, flight.replacement))
            overdue = self.pacing.now() > flight.deadline
            if flight.state != "Failed" and record and _stands_in(record.view, flight):
                flight.state = "Ready"
                if self._finish(
                    flight, state.by_uid[uid], record.view, vetoes_for(flight.eviction.profile)
                ):
                    evicted.append(state.by_uid[uid].view)
            elif overdue and record is None and (flight.replacement or known_absent):
                flight.state = "Failed"
                self.flights.end(
                    uid, succeeded=False
                )  # nothing is left of it, so it may be tried anew
            elif overdue:
                self._fail(flight)
            elif flight.state == "Ready":
                flight.state = "Waiting"
        return evicted

    def _ask_after(self, flight: Flight) -> bool:
        """Returns whether the webhook says that it started nothing."""
        entry, step = flight.eviction, self.policy.migration_named(flight.migration)
        if step is None or self.ports.evictor is None:
            return False
        query = MigrationQuery(
            **self._envelope(step, entry),
            pod_uid=entry.uid,
            namespace=entry.namespace,
            name=entry.name,
        )
        try:
            name = self.ports.caller.migrate(step, query).replacement
            if name is not None:
                _expect(flight, name)
        except StrategyError as error:
            self.journal.error(entry.profile, step.name, str(error))
            return False
        return name is None

    def _finish(
        self, flight: Flight, original: PodRecord, replacement: Pod, vetoes: Vetoes | None
    ) -> bool:
        """Time has passed since it began, so protections, windows and vetoes are asked again."""
        entry, evictor, latest = (
            replace(flight.eviction, in_progress=False),
            self.ports.evictor,
            self.ports.latest,
        )
        if vetoes is None or self.policy.migration_named(flight.migration) is None:
            self.journal.warn(
                entry.profile,
                flight.migration,
                f"{entry.namespace}/{entry.name} stays: its profile or webhook is gone",
            )
            flight.state = "Failed"
            return False
        protections = vetoes.view.protections

        def last_check() -> Refused | None:
            refused = protections.changed_since(original.view, latest) or self.pacing.write_ahead()
            now = latest((replacement.namespace, replacement.name)) if latest else None
            if not refused and latest and not (now and _stands_in(now.view, flight)):
                return Refused(
                    Code.MIGRATION_FAILED, f"its replacement {replacement.name} is no longer Ready"
                )
            return refused

        refused = (
            protections.changed_since(original.view, lambda key: original) or self.pacing.closed()
        )
        refused = refused or (evictor.halted() if evictor else None) or vetoes.refusal(entry, tuple)
        if evictor and not refused:
            refused = evictor.evict(entry, last_check)
        if refused:
            self.journal.refused(entry, refused)
            return False
        self.journal.evicted(entry)
        self.flights.end(entry.uid, succeeded=True)
        return True

    def _fail(self, flight: Flight) -> None:
        entry, flight.state = flight.eviction, "Failed"
        remedy = f"{flight.replacement} was not Ready in time; delete that pod to allow another try"
        cause = (
            remedy
            if flight.replacement
            else "the webhook has not said whether it started a replacement"
        )
        self.journal.warn(
            entry.profile, flight.migration, f"{entry.namespace}/{entry.name} stays: {cause}"
        )

    def _envelope(self, step: Step, entry: Eviction) -> dict[str, Any]:
        return {
            "uid": str(uuid.uuid4()),
            "migration": step.name,
            "profile": entry.profile,
            "now": self.journal.report.now,
            "timeout_seconds": step.settings.timeout_seconds,
            "args": step.args,
        }


def _expect(flight: Flight, name: str) -> None:
    if not is_subdomain(name) or name == flight.eviction.name:
        raise StrategyError(f"{printable(name, 64)!r} cannot be the name of a replacement")
    flight.replacement = name
    if flight.state == "Starting":
        flight.state = "Waiting"


def _stands_in(pod: Pod, flight: Flight) -> bool:
    """A pod that is older than the migration was not started for it, whatever the webhook says."""
    return (
        pod.ready
        and pod.active
        and not pod.terminating
        and pod.created_at.timestamp() >= flight.newest_pod
    )
