"""The bodies of the API's messages. Each field's docstring describes it in schemas/openapi.json."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

from msgspec import UNSET, UnsetType

from host.calls.breakers import WebhookHealth
from host.cluster.pause import Pause
from webhook_sdk.shapes import Record

RunState = Literal["Queued", "Running", "Finished", "Failed"]
MAX_TRIGGER_BYTES = 64 * 1024


class Trigger(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The optional body of a trigger, of at most 64 KiB."""

    strategy: str | None = None
    """Run only this strategy, in each profile that enables it."""
    nodes: tuple[str, ...] = ()
    """The strategy gets these as `cause.nodes`."""
    data: Mapping[str, Any] = {}
    """The strategy gets this as `cause.data`."""


class RunSummary(Record, frozen=True, kw_only=True):
    """A run that waits, is under way or has ended."""

    id: str
    """Identifies the run."""
    state: RunState
    """How far it has got."""
    causes: Sequence[str]
    """What asked for it, such as Timer or Trigger. Equal requests that wait are one run."""
    dry_run: bool
    """Whether it evicts nothing."""
    profile: str | None
    """The one profile that it runs. Null means all."""
    events: Sequence[str]
    """The events that it reacts to. Empty for a run of every strategy."""
    queued_at: datetime
    """When it was first asked for."""
    started_at: datetime | UnsetType = UNSET
    """When it began, once it has."""
    finished_at: datetime | UnsetType = UNSET
    """When it ended, once it has."""
    eviction_count: int | UnsetType = UNSET
    """Once it is Finished: the number of evictions."""
    refusal_counts: Mapping[str, int] | UnsetType = UNSET
    """Once it is Finished: the number of refusals, by code."""
    error_count: int | UnsetType = UNSET
    """Once it is Finished: the number of errors."""
    error: str | UnsetType = UNSET
    """Once it is Failed: why."""


class RunReport(RunSummary, frozen=True, kw_only=True):
    """A run that is Finished, together with the fields of its report."""


class RunList(Record, frozen=True, kw_only=True):
    """The runs that are kept."""

    runs: Sequence[RunSummary]
    """The runs, the newest first."""


class WebhookList(Record, frozen=True, kw_only=True):
    """The policy's webhooks."""

    webhooks: Sequence[WebhookHealth]
    """The health of each webhook, in the policy's order."""


class Status(Record, frozen=True, kw_only=True):
    """The state of the service."""

    leader: str | None
    """The leader's identity. Null without leader election."""
    cache_age_seconds: float | None
    """The time since the cache was last known to be current. Null until the cluster is read."""
    profiles: Sequence[str]
    """The names of the profiles of the policy in force."""
    policy_warnings: Sequence[str]
    """The warnings about that policy."""
    policy_errors: Sequence[str]
    """Why a newer policy is not in force. Empty if there is none."""
    paused: Pause | None
    """The pause that is in force, or null if there is none."""


class PauseState(Record, frozen=True, kw_only=True):
    """What holds after a call to pause or resume."""

    paused: Pause | None
    """The pause that is in force, or null if there is none."""


class Failure(Record, frozen=True, kw_only=True):
    """A call that was turned down, or could not be answered."""

    error: str
    """The cause, in words for people."""
