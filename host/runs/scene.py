"""A scene is a cycle with all its inputs. It evicts nothing until `live` swaps its effects."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from host.calls.dispatch import Dispatcher, Transports
from host.cluster.pod_moves import PodMove
from host.cluster.snapshot import Snapshot
from host.cycle.ledger.stores import LedgerStore, MemoryLedger, ReadOnlyLedger
from host.cycle.ports import Ports, ReadObjects
from host.cycle.pricing import priced
from host.cycle.report import Notice, Report
from host.cycle.run import CycleResult, Extent, run_cycle
from host.errors import ClusterError
from host.policy.document import SecretReference
from host.policy.model import Policy
from host.usage.meter import CycleMeter
from host.usage.price_memory import PriceMemory


class Sources(NamedTuple):
    """What a cycle reads from a cluster only when it needs it."""

    metrics: Callable[[], Snapshot]
    secret: Callable[[SecretReference], str]
    ledger: LedgerStore
    past_moves: Callable[[str], list[PodMove]]
    objects: ReadObjects
    prices: PriceMemory | None = None


@dataclass(frozen=True)
class Scene:
    policy: Policy
    snapshot: Snapshot
    now: datetime
    ports: Ports
    extent: Extent
    # This returns a namespace's PodMoves, the oldest first. It raises ClusterError.
    past_moves: Callable[[str], list[PodMove]]
    # Warnings on how this scene departs from the policy. Each report begins with them.
    caveats: tuple[Notice, ...] = ()

    @classmethod
    def of(
        cls,
        policy: Policy,
        snapshot: Snapshot,
        transports: Transports,
        *,
        now: datetime | None = None,
        extent: Extent | None = None,
        sources: Sources | None = None,
    ) -> "Scene":
        """Wires a dry cycle, which still calls webhooks and Prometheus.

        Without `sources`, the ledger, usage and granted objects come from the snapshot.
        """
        document = policy.document
        stored = MemoryLedger(*snapshot.ledgers.get(document.safety.ledger_key, ("", None)))
        sources = sources or Sources(
            lambda: snapshot, _no_secret, stored, lambda namespace: [], snapshot.objects_of
        )
        dispatcher = Dispatcher(transports, snapshot, policy.folder)
        ports = Ports(
            dispatcher,
            CycleMeter(
                transports.network,
                document.prometheus,
                sources.metrics,
                sources.secret,
                sources.prices or PriceMemory(),
            ),
            ReadOnlyLedger(sources.ledger),
            sources.objects,
            ask_teams=dispatcher.ask_teams,
            observer=transports.observer,
            wait=transports.network.stop.sleep,
        )
        now = now or snapshot.taken_at or datetime.now(UTC)
        return cls(policy, snapshot, now, ports, extent or Extent(), sources.past_moves)

    def with_ports(self, **changes: Any) -> "Scene":
        return replace(self, ports=replace(self.ports, **changes))

    def with_extent(self, **changes: Any) -> "Scene":
        return replace(self, extent=replace(self.extent, **changes))

    def priced_snapshot(self) -> Snapshot:
        """Returns the snapshot with the prices that a cycle would give its nodes."""
        return priced(self.snapshot, self.policy.document.prices, self.ports.meter).snapshot

    def run(self) -> CycleResult:
        return run_cycle(self.policy, self.snapshot, self.now, self.ports, self.extent)

    def plan(self) -> Report:
        assert self.ports.effects.dry
        report = self.run().report
        report.warnings[:0] = self.caveats
        return report


def _no_secret(secret: SecretReference) -> str:
    raise ClusterError(
        f"a snapshot holds no Secret {secret.namespace}/{secret.name}; plan on the cluster"
    )
