"""How a strategy or veto is called: the `webhooks` section, and its like for the other kinds."""

from typing import Annotated, Any, ClassVar, Literal, get_args

from msgspec import Meta, field
from msgspec.structs import asdict

from host.cluster.grants import Grant, ObjectGrant
from host.net.urls import is_loopback, url_problem
from host.policy.evictor_args import check_duration
from host.strategies.arguments import Count, Scope
from webhook_sdk import Args, ArgumentError, LabelSelector, UsageQuery
from webhook_sdk.durations import Duration, parse_duration
from webhook_sdk.functions import Include, MorePods
from webhook_sdk.wire import MAX_REPLY_BYTES, Intent

DEFAULT_CAP = 20

Name = Annotated[
    str,
    Meta(
        pattern=r"^[A-Za-z][-A-Za-z0-9_.]{0,62}$",
        title="a name of up to 63 letters, digits, '-', '_' and '.' that starts with a letter",
    ),
]
DnsLabel = Annotated[
    str, Meta(pattern=r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$", title="a lower-case DNS label")
]


class ResourceArgs(Scope, frozen=True, kw_only=True):
    """What a profile may set for a DeschedulerStrategy resource, which cannot set it itself."""

    timeout: Duration = "10s"
    """How long evaluating all candidates may take."""
    max_evictions_per_cycle: Count = DEFAULT_CAP
    """The most pods that it may evict in one cycle."""
    dry_run: bool = False
    """Only report its decisions."""
    annotations: tuple[str, ...] = ()
    """The annotation keys that its expression may see. `*` matches anything."""
    allowed_intents: Annotated[tuple[Intent, ...], Meta(min_length=1)] = get_args(Intent)
    """The values that its `spec.intent` may have."""
    include: tuple[MorePods, ...] = ()
    """Further pods to ask it about: those that wait for a node, and those on unready nodes."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_duration("timeout", self.timeout)

    @property
    def settings(self) -> "CallSettings":
        shared = asdict(self)
        del shared["allowed_intents"]
        return CallSettings(**shared)


class CallSettings(Scope, frozen=True, kw_only=True):
    """What a strategy or veto is shown, and how far it is trusted."""

    timeout: Duration = "10s"
    """How long one call may take, retries included."""
    max_evictions_per_cycle: Count | None = DEFAULT_CAP
    """The most pods that this strategy may evict in one cycle, across profiles."""
    dry_run: bool = False
    """Only report its answers.

    Its decisions use up no limit and hide no pod; its vetoes stop nothing.
    """
    scope: Literal["Cluster", "Node", "Pod"] = "Cluster"
    """What one decision depends on. With Node or Pod the host sends batches, and never replans."""
    batch_size: Annotated[int, Meta(ge=1)] = 100
    """The most candidates in a batch, or evictions in a veto request. A node is never split."""
    include: tuple[Include, ...] = ()
    """Extra data: the pods that are no candidates, which evictions are sure to be refused, the
    pods that wait for a node, the nodes that are not ready with their pods, what became of its
    earlier decisions, and where each pod may go."""
    annotations: tuple[str, ...] = ()
    """The annotation keys of pods and nodes that it may see. `*` matches anything."""
    usage: UsageQuery | None = None
    """Measured usage to put in its requests."""
    objects: Annotated[dict[Name, ObjectGrant], Meta(max_length=20)] = {}
    """For a strategy: other kinds to put in its requests, under names of your choice. It gets the
    objects of its `namespaces`, and those that are in no namespace."""
    failure_policy: Literal["Fail", "Ignore"] = "Fail"
    """For a veto: whether a failed call stops the evictions or lets them through."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_duration("timeout", self.timeout)
        if self.scope == "Pod" and "otherPods" in self.include:
            raise ArgumentError("include", "otherPods needs scope Node or Cluster")
        for name in ("pendingPods", "history"):
            if self.scope != "Cluster" and name in self.include:
                raise ArgumentError("include", f"{name} needs scope Cluster")
        if self.objects and self.scope != "Cluster":
            raise ArgumentError("objects", "it needs scope Cluster")

    @property
    def grants(self) -> dict[str, Grant]:
        names = self.namespaces
        return {
            name: Grant(**asdict(grant), included=names.include, excluded=names.exclude)
            for name, grant in self.objects.items()
        }

    @property
    def timeout_seconds(self) -> float:
        return parse_duration(self.timeout)


class Service(Args, frozen=True, kw_only=True):
    """A Service in the cluster, reached as `name.namespace.svc`."""

    namespace: DnsLabel
    """Its namespace."""
    name: DnsLabel
    """Its name."""
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    """Its port; 443, or 80 with `scheme: http`, by default."""
    path: str = "/"
    """The path to post to."""
    scheme: Literal["https", "http"] = "https"
    """Plain http also needs `allowInsecureHTTP`."""


class Migration(Args, frozen=True, kw_only=True):
    """Makes a webhook the mover of the pods that its `labelSelector` and `namespaces` select."""

    timeout: Duration = "10m"
    """How long a replacement may take to become Ready."""
    args: dict[str, Any] = {}
    """Passed to the webhook as written."""

    def __post_init__(self) -> None:
        check_duration("timeout", self.timeout)


class Handover(Args, frozen=True, kw_only=True):
    """Makes a webhook take part in each move of the pods that its `labelSelector` and `namespaces`
    select."""

    timeout: Duration = "5m"
    """How long each phase may take."""
    args: dict[str, Any] = {}
    """Passed to the webhook as written."""

    def __post_init__(self) -> None:
        check_duration("timeout", self.timeout)


class Webhook(CallSettings, frozen=True, kw_only=True):
    """A remote strategy or veto. Files are relative to the policy, and read again on change."""

    MAX_REPLY_BYTES: ClassVar[int] = MAX_REPLY_BYTES

    name: Name
    """The name by which profiles enable it."""
    url: str = ""
    """Where to post. Set this or `service`."""
    service: Service | None = None
    """The Service to post to. Set this or `url`."""
    allow_insecure_http: bool = field(default=False, name="allowInsecureHTTP")
    """Allow plain http to a host other than loopback."""
    ca_file: str = ""
    """PEM certificates to trust instead of the system's."""
    ca_bundle: str = ""
    """The same certificates inline, as PEM or as base64 of PEM. Set this or `caFile`."""
    cert_file: str = ""
    """A PEM client certificate. Needs `keyFile`."""
    key_file: str = ""
    """The PEM key of the client certificate."""
    token_file: str = ""
    """A file that holds a bearer token."""
    retries: Annotated[int, Meta(ge=0, le=10)] = 2
    """How often to try again after a lost connection or a 429, 502, 503 or 504."""
    compress: bool = False
    """Send requests with gzip."""
    migration: Migration | None = None
    """Set for a migration webhook. It acts for every profile, and none enables it."""
    handover: Handover | None = None
    """Set for a handover webhook. It acts for every profile, and none enables it."""
    args_schema: dict[str, Any] | None = None
    """A JSON Schema for its args, which are checked against it when the policy loads."""
    may_close_nodes: bool = False
    """Let its groups close nodes, if `moves.closeNodes` is on."""
    urgent: bool = False
    """The strategy runs first, and waits behind no slow one. Cooldowns, `moves.maxClosedNodes` and
    `safety.maxUnreadyNodes` do not hold it, and it starts no cooldown."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.url) == (self.service is not None):
            raise ArgumentError("url", "set exactly one of url and service")
        key = "url" if self.url else "service"
        if problem := url_problem(self.endpoint):
            raise ArgumentError(key, problem)
        if self.endpoint.lower().startswith("http:"):
            if not self.allow_insecure_http and not is_loopback(self.endpoint):
                raise ArgumentError(key, "plain http beyond loopback needs allowInsecureHTTP: true")
            if self.ca_file or self.cert_file:
                raise ArgumentError(key, "caFile and certFile need https")
            if self.ca_bundle:
                raise ArgumentError(key, "caBundle needs https")
        if self.ca_bundle:
            self._check_ca_bundle()
        if self.role:
            self._check_role()
        if bool(self.cert_file) != bool(self.key_file):
            raise ArgumentError("certFile", "set certFile and keyFile together")

    @property
    def role(self) -> str:
        """The word "migration" or "handover", or "" for a webhook that profiles enable."""
        return "migration" if self.migration else "handover" if self.handover else ""

    @property
    def server_name(self) -> str | None:
        """The name that its certificate must have, if that is not the host of its URL."""
        return None

    def _check_ca_bundle(self) -> None:
        from host.net.tls import Pem, TlsSettings  # The ssl module is slow to load.

        if self.ca_file:
            raise ArgumentError("caBundle", "set caBundle or caFile, not both")
        try:
            TlsSettings(Pem.inline("caBundle", self.ca_bundle)).context()
        except ValueError as error:
            raise ArgumentError("caBundle", str(error)) from None

    def _check_role(self) -> None:
        if self.migration and self.handover:
            raise ArgumentError("handover", "set migration or handover, not both")
        if self.label_selector in (None, LabelSelector()):
            raise ArgumentError(
                "labelSelector", f"a {self.role} webhook must say which pods it handles"
            )
        idle = {
            "scope": self.scope != "Cluster",
            "include": self.include,
            "usage": self.usage,
            "objects": self.objects,
            "mayCloseNodes": self.may_close_nodes,
            "urgent": self.urgent,
            "failurePolicy": self.failure_policy != "Fail",
            "dryRun": self.handover and self.dry_run,
        }
        for key in (key for key, is_set in idle.items() if is_set):
            raise ArgumentError(key, f"it means nothing for a {self.role} webhook; remove it")

    @property
    def endpoint(self) -> str:
        if (service := self.service) is None:
            return self.url
        port = f":{service.port}" if service.port else ""
        path = service.path.removeprefix("/")
        return f"{service.scheme}://{service.name}.{service.namespace}.svc{port}/{path}"
