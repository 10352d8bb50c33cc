"""The protocol check of a handover webhook. It really sends each phase, and ends with Abort."""

import uuid
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from host.errors import StrategyError
from host.harness.objects import Object
from host.harness.probing import Probe, pod_and_target
from host.harness.protocol import with_unknown_fields
from host.harness.subject import Check, Subject
from host.harness.webhook_keys import registered
from webhook_sdk import HandoverRequest, HandoverResponse
from webhook_sdk.handover_wire import Phase


def handover_checks(
    subject: Subject, args: Mapping[str, Any], pod: Object | None, node: str | None
) -> Iterator[Check]:
    """Sends each phase, and checks the replies. Raises InputError."""
    webhook = registered({**subject.registration, "name": subject.name})
    view, target = pod_and_target(webhook, pod, node)
    successor = replace(view, uid=str(uuid.uuid4()), node=target.name)

    def send(phase: Phase, *, as_later_host: bool = False) -> HandoverResponse:
        request = HandoverRequest(
            uid=str(uuid.uuid4()),
            profile="test",
            now=datetime.now(UTC),
            args=args,
            handover=subject.name,
            phase=phase,
            pod=view,
            target_node=None if as_later_host else target,
            replacement=successor if phase == "Verify" else None,
            reason="asked for by the harness",
        )
        probe = Probe(subject, with_unknown_fields) if as_later_host else Probe(subject)
        return probe.post(webhook, request, HandoverResponse)

    def check(title: str, phase: Phase, times: int, *, as_later_host: bool = False) -> Check:
        try:
            replies = [send(phase, as_later_host=as_later_host) for _ in range(times)]
        except StrategyError as error:
            return Check(title, [str(error)])
        first, last = replies[0], replies[-1]
        if first.done and not last.done:
            return Check(title, ["$.done: expected true the second time too, got false"])
        return Check(title, [], "done" if last.done else f"not done: {last.reason or 'no reason'}")

    # The host records a Prepare before it sends it, so a crash can leave an Abort with none.
    yield check("it answers an Abort that follows no Prepare", "Abort", 1)
    yield check("Prepare may arrive twice", "Prepare", 2)
    yield check("Verify may arrive twice", "Verify", 2)
    yield check("it copes with unknown fields and no target", "Prepare", 1, as_later_host=True)
    yield check("Abort may arrive twice", "Abort", 2)
