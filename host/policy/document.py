"""The policy file as it is written: upstream's keys, and ours.

Upstream ignores unknown keys in its own sections, so there they only warn. In ours they are errors.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta

from host.net.urls import url_problem
from host.policy.evictor_args import check_selector_text
from host.policy.history import History
from host.policy.moves import Moves
from host.policy.prices import Prices
from host.policy.reactive import Reactive
from host.policy.safety import ProfileSafety, RateLimit, Safety
from host.policy.teams import TeamSettings
from host.policy.webhooks import Webhook
from host.strategies.arguments import Count
from webhook_sdk import ArgumentError
from webhook_sdk.conform import suggest
from webhook_sdk.shapes import Record

API_VERSION = "descheduler/v1alpha2"
KIND = "DeschedulerPolicy"


class PluginConfig(Record, frozen=True, kw_only=True):
    """The arguments of one plugin."""

    name: str
    """A built-in strategy, DefaultEvictor, a webhook, a plugin or a DeschedulerStrategy."""
    args: dict[str, Any] = {}
    """Its arguments. A webhook gets them as written."""


class PluginSet(Record, frozen=True, kw_only=True):
    """The plugins at one extension point."""

    enabled: tuple[str, ...] = ()
    """These run, in this order."""
    disabled: tuple[str, ...] = ()
    """These do not run, even if enabled."""


class Plugins(Record, frozen=True, kw_only=True):
    """The extension points."""

    deschedule: PluginSet = PluginSet()
    """Strategies that run first, for all profiles."""
    balance: PluginSet = PluginSet()
    """Strategies that run after those."""
    filter: PluginSet = PluginSet()
    """Only DefaultEvictor, which is always on."""
    preevictionfilter: PluginSet = PluginSet()
    """DefaultEvictor, which is always on, and vetoes. Also spelt `preEvictionFilter`."""
    presort: PluginSet = PluginSet()
    """Has no effect."""
    sort: PluginSet = PluginSet()
    """Rankers, which say what evicting each pod costs."""


class ProfileSection(Record, frozen=True, kw_only=True):
    """Strategies that share one set of protections."""

    name: str = ""
    """The name under which reports show it."""
    node_selector: str = ""
    """Narrows the nodes that its strategies see, as `a=b,c in (d,e)`."""
    safety: ProfileSafety = ProfileSafety()
    """Overrides of the top-level safeguards."""
    plugin_config: tuple[PluginConfig, ...] = ()
    """Arguments by plugin. Each of upstream's strategies needs an entry if it is enabled."""
    plugins: Plugins = Plugins()
    """What is enabled."""

    def __post_init__(self) -> None:
        check_selector_text("nodeSelector", self.node_selector)


class SecretReference(Record, frozen=True, kw_only=True):
    """A Secret with the key `prometheusAuthToken`."""

    namespace: Annotated[str, Meta(min_length=1)]
    """Its namespace."""
    name: Annotated[str, Meta(min_length=1)]
    """Its name."""


class AuthToken(Record, frozen=True, kw_only=True):
    """Where the bearer token is."""

    secret_reference: SecretReference
    """The Secret that holds it."""


class Prometheus(Record, frozen=True, kw_only=True):
    """A Prometheus server."""

    url: str
    """Its base URL."""
    auth_token: AuthToken | None = None
    """Its token. Without this, https servers get the pod's service account token."""

    def __post_init__(self) -> None:
        if problem := url_problem(self.url, allow_login=True):
            raise ArgumentError("url", problem)


class MetricsProvider(Record, frozen=True, kw_only=True):
    """A source of measured usage."""

    source: str = ""
    """KubernetesMetrics or Prometheus."""
    prometheus: Prometheus | None = None
    """The server, for `source: Prometheus`."""

    def __post_init__(self) -> None:
        if self.source == "Prometheus" and self.prometheus is None:
            raise ArgumentError("prometheus", "source Prometheus needs prometheus.url")


class MetricsCollector(Record, frozen=True, kw_only=True):
    """The older spelling of a KubernetesMetrics provider."""

    enabled: bool = False
    """Whether it is on."""


class PolicyDocument(Record, frozen=True, kw_only=True):
    """A descheduler policy."""

    api_version: Literal["descheduler/v1alpha2"]
    """The version of the format."""
    kind: Literal["DeschedulerPolicy"] = "DeschedulerPolicy"
    """The kind of document."""
    profiles: tuple[ProfileSection, ...] = ()
    """The profiles, in the order in which they run."""
    webhooks: tuple[Webhook, ...] = ()
    """Remote strategies, vetoes and rankers that profiles may enable."""
    vetoes: tuple[str, ...] = ()
    """Vetoes that are asked for every profile. No profile can disable one."""
    node_selector: str = ""
    """The nodes that strategies see, as `a=b,c in (d,e)`."""
    min_nodes: Annotated[int, Meta(ge=1)] = 2
    """A profile that sees fewer ready nodes than this does nothing."""
    max_no_of_pods_to_evict_per_node: Count | None = None
    """The most evictions from one node in a cycle."""
    max_no_of_pods_to_evict_per_namespace: Count | None = None
    """The most evictions from one namespace in a cycle."""
    max_no_of_pods_to_evict_total: Count | None = None
    """The most evictions in a cycle."""
    grace_period_seconds: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] | None = None
    """Overrides each evicted pod's own grace period."""
    eviction_failure_event_notification: bool = False
    """Write a Warning event when a limit or the API server refuses an eviction."""
    metrics_collector: MetricsCollector = MetricsCollector()
    """The older spelling of a KubernetesMetrics provider."""
    metrics_providers: tuple[MetricsProvider, ...] = ()
    """The sources of measured usage that strategies may ask for."""
    prices: Prices = Prices()
    """What nodes cost, so that the dearest are emptied first and plans show the saving."""
    rate_limits: tuple[RateLimit, ...] = ()
    """Limits over time, across cycles. With `safety.ledger` they also hold across restarts."""
    safety: Safety = Safety()
    """Safeguards that upstream lacks."""
    moves: Moves = Moves()
    """Closing nodes, starting replacements first, and steering them."""
    history: History = History()
    """Keeping a record of each move."""
    reactive: Reactive = Reactive()
    """Running strategies as soon as a node changes."""
    team_strategies: TeamSettings | None = None
    """Letting teams register strategies for their own namespaces."""

    def __post_init__(self) -> None:
        check_selector_text("nodeSelector", self.node_selector)
        points = (
            point for p in self.profiles for point in (p.plugins.deschedule, p.plugins.balance)
        )
        enabled = sorted({name for point in points for name in point.enabled})
        for name in self.reactive.subscriptions.keys() - enabled:
            raise ArgumentError(
                f"reactive.subscriptions.{name}", f"no profile enables it; {suggest(name, enabled)}"
            )
        named = self.team_strategies and self.team_strategies.profile
        if named is not None and named not in (names := [p.name for p in self.profiles]):
            advice = suggest(str(named), names)
            raise ArgumentError("teamStrategies.profile", f"there is no such profile; {advice}")
        roles = [webhook.role for webhook in self.webhooks if webhook.role]
        if roles and not self.safety.ledger:
            raise ArgumentError(
                "safety.ledger", f"a {roles[0]} webhook needs a ledger, to survive a restart"
            )
        if self.moves.guard_drains and self.moves.surge == "Never" and "handover" not in roles:
            raise ArgumentError("moves.guardDrains", "it needs moves.surge or a handover webhook")
        if not self.safety.ledger and self.moves.any_power:
            raise ArgumentError("safety.ledger", "moves need a ledger, to survive a restart")
        sources = [provider.source for provider in self.metrics_providers]
        if len(set(sources)) != len(sources):
            raise ArgumentError("metricsProviders", "lists a source twice")
        if self.metrics_collector.enabled and "KubernetesMetrics" in sources:
            raise ArgumentError("metricsCollector", "remove it: metricsProviders says the same")
        if self.prices.query and not self.prometheus:
            raise ArgumentError("prices.query", "it needs a Prometheus under metricsProviders")

    def provides(self, source: str) -> bool:
        collected = source == "KubernetesMetrics" and self.metrics_collector.enabled
        return collected or any(provider.source == source for provider in self.metrics_providers)

    @property
    def prometheus(self) -> Prometheus | None:
        return next(
            (p.prometheus for p in self.metrics_providers if p.source == "Prometheus"), None
        )
