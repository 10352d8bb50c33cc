"""Answers queries for usage and prices, asking each source at most once in a cycle."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from host.cluster.objects import NodeMetrics, PodMetrics
from host.cluster.snapshot import Snapshot
from host.cycle.ports import Usage
from host.errors import ClusterError, StrategyError
from host.net.network import Network
from host.policy.document import Prometheus, SecretReference
from host.threads import StoppedError
from host.usage.price_memory import PriceMemory
from webhook_sdk import UsageQuery


@dataclass
class CycleMeter:
    """`read_metrics` gives a snapshot that holds NodeMetrics and PodMetrics."""

    network: Network
    prometheus: Prometheus | None
    read_metrics: Callable[[], Snapshot]
    read_secret: Callable[[SecretReference], str]
    price_memory: PriceMemory
    _known: dict[UsageQuery, Usage] = field(default_factory=dict)

    def measure(self, query: UsageQuery) -> Usage:
        if query not in self._known:
            try:
                self._known[query] = (
                    self._from_prometheus(query) if query.query else self._from_cluster()
                )
            except ClusterError as error:
                raise StrategyError(f"usage cannot be measured: {error}") from None
            except StoppedError:
                raise StrategyError("the process was told to stop") from None
        return self._known[query]

    def prices(self, query: str) -> Mapping[str, str]:
        from host.usage.prometheus import node_prices

        def ask() -> Mapping[str, str]:
            try:
                url, token = self._access()
                return self.network.run(node_prices(self.network.session, url, query, token))
            except (ClusterError, StoppedError) as error:
                raise StrategyError(str(error) or "the process was told to stop") from None

        return self.price_memory.answer((self.prometheus, query), ask)

    def _from_cluster(self) -> Usage:
        snapshot = self.read_metrics()
        measured = NodeMetrics, PodMetrics
        causes = [why.detail for kind, why in snapshot.unread.items() if kind in measured]
        if causes or not snapshot.node_usage:
            raise ClusterError(causes[0] if causes else f"no {NodeMetrics.KIND} object was read")
        return Usage(nodes=snapshot.node_usage, pods=snapshot.pod_usage)

    def _from_prometheus(self, query: UsageQuery) -> Usage:
        from host.usage.prometheus import node_samples

        url, token = self._access()
        return self.network.run(node_samples(self.network.session, url, query.query, token))

    def _access(self) -> tuple[str, str | None]:
        """Returns the URL of Prometheus, and its token."""
        assert self.prometheus, "the policy loader checks that the provider exists"
        auth = self.prometheus.auth_token
        return self.prometheus.url, self.read_secret(auth.secret_reference) if auth else None
