"""Calling strategies, vetoes and rankers in one cycle."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from host.cycle.ports import Caller, Reply
from host.policy.model import Step
from webhook_sdk.wire import Request


@dataclass(frozen=True)
class Calls:
    caller: Caller
    now: datetime
    dry: bool
    # Why a veto or migration webhook failed, by its name. A dead one costs a cycle one timeout.
    failed: dict[str, str] = field(default_factory=dict)

    def envelope(self, step: Step, profile: str) -> dict[str, Any]:
        return envelope(step, profile, self.now, dry=self.dry)

    def call(self, step: Step, requests: Sequence[Request], kind: type[Reply]) -> list[Reply]:
        """Returns one reply for each request. Raises StrategyError."""
        return self.caller.call(step, requests, kind)


def envelope(step: Step, profile: str, now: datetime, *, dry: bool) -> dict[str, Any]:
    """The fields that every kind of request has."""
    return {
        "uid": str(uuid.uuid4()),
        "profile": profile,
        "now": now,
        "dry_run": dry,
        "timeout_seconds": step.settings.timeout_seconds,
        "args": step.args,
        "included": step.settings.include,
        "annotation_keys": step.settings.annotations,
    }
