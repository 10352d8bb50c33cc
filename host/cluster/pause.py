"""The pause: an annotation on the ledger's ConfigMap, whose value is the reason.

The write before each eviction conflicts with a new annotation on the ledger, so even a single run
sees a pause in time.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import msgspec

from host.text import printable
from webhook_sdk.shapes import Record

PAUSED = "descheduler-host.io/paused"
MAX_REASON = 256


class Pause(Record, frozen=True, kw_only=True):
    """Who has stopped all evictions, and why."""

    reason: str
    """Why, for people. It may be empty."""
    by: str | None = None
    """The field manager that set the annotation: the user's name, or a tool such as
    `kubectl-annotate`. Null if the ConfigMap does not say."""
    since: datetime | None = None
    """When that was."""

    def __str__(self) -> str:
        by = f" by {self.by}" if self.by else ""
        since = f" since {self.since:%Y-%m-%dT%H:%M:%SZ}" if self.since else ""
        return f"paused{by}{since}: {self.reason or 'no reason given'}"


def pause_in(metadata: Mapping[str, Any]) -> Pause | None:
    """Reads the pause from the ledger's annotation.

    Any value pauses. The API server itself records who wrote it, so that is never stale.
    """
    if (reason := (metadata.get("annotations") or {}).get(PAUSED)) is None:
        return None
    managers = (
        entry
        for entry in metadata.get("managedFields") or ()
        if f"f:{PAUSED}" in entry.get("fieldsV1", {}).get("f:metadata", {}).get("f:annotations", ())
    )
    entry: dict[str, Any] = next(managers, {})
    return Pause(
        reason=printable(reason, MAX_REASON),
        by=entry.get("manager"),
        since=msgspec.convert(entry.get("time"), datetime | None),
    )
