"""Teams' own strategies: what the policy allows, and what a team writes.

host/cycle/teams.py says which run, what they see and what they may answer.
host/calls/teams.py calls them, and host/kube/team_status.py writes their status.
"""

from typing import Annotated, Any

from msgspec import Meta

from host.policy.evictor_args import check_duration
from host.policy.webhooks import DnsLabel
from host.strategies.arguments import Count, check_selector
from webhook_sdk import Args, LabelSelector
from webhook_sdk.durations import Duration

# The profile in which they run, and the step that stands for them all until a cycle lists them.
TEAMS_PROFILE, ALL_TEAMS = "(teams)", "TeamStrategies"


class TeamSettings(Args, frozen=True, kw_only=True):
    """Lets the admins of some namespaces register strategies for their own pods."""

    namespace_selector: LabelSelector
    """The namespaces whose TeamStrategies run. An empty selector allows all."""
    max_evictions_per_cycle: Count = 5
    """The most pods that all the strategies of one namespace may evict in one cycle."""
    timeout: Duration = "2s"
    """How long the host waits for them. It calls them all at the same time."""
    profile: str | None = None
    """The profile whose nodes, protections and vetoes they get; the first one by default."""

    def __post_init__(self) -> None:
        check_selector("namespaceSelector", self.namespace_selector)
        check_duration("timeout", self.timeout)


class TeamService(Args, frozen=True, kw_only=True):
    """A Service of the same namespace. The host calls a Ready pod that its selector matches."""

    name: DnsLabel
    """Its name. The pod's certificate must be valid for NAME.NAMESPACE.svc."""
    port: Annotated[int, Meta(ge=1, le=65535)] = 443
    """Its port."""
    path: Annotated[
        str,
        Meta(
            pattern=r"^/[-A-Za-z0-9._~/]{0,255}$",
            title="a path of up to 256 letters, digits and -._~/ that starts with /",
        ),
    ] = "/"
    """The path to post to."""


class TeamSpec(Args, frozen=True, kw_only=True):
    """A strategy that sees and moves only the pods of its own namespace."""

    service: TeamService
    """Where it is served."""
    ca_bundle: Annotated[str, Meta(min_length=1)]
    """The authorities that may have signed its certificate, as PEM or as base64 of PEM."""
    args: dict[str, Any] = {}
    """Passed to the strategy as written."""


def is_team(strategy: str) -> bool:
    """Says whether the name is a TeamStrategy's.

    A TeamStrategy is named `namespace/name`, and no other strategy has a slash in its name.
    """
    return "/" in strategy


def account_of(strategy: str) -> str:
    """Returns the name under which limits and metrics count a strategy.

    All of a team's strategies share one name, so that more objects gain the team nothing.
    """
    return f"{strategy.partition('/')[0]}/*" if is_team(strategy) else strategy
