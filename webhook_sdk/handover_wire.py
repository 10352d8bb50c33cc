"""Version 1 of the messages between the host and handover webhooks."""

from typing import Annotated, Literal

from msgspec import Meta

from webhook_sdk.shapes import Record
from webhook_sdk.views import Node, Pod
from webhook_sdk.wire import ApiVersion, Request

Phase = Literal["Prepare", "Verify", "Abort"]


class HandoverRequest(Request, frozen=True, kw_only=True):
    """Asks a workload to take part in a move of one of its pods. Any phase may arrive twice, and
    none is sent in a dry run."""

    kind: Literal["HandoverRequest"] = "HandoverRequest"
    """The kind of message."""
    handover: str = ""
    """The name of the registration."""
    phase: Phase
    """Prepare: the move is admitted, and waits until the workload can do without the pod. Verify:
    the replacement is Ready, and counts as unavailable until the workload confirms it. Abort: the
    move will not happen, so the workload should undo what Prepare did."""
    pod: Pod
    """The pod that moves. Once it is gone, this is the pod as it was when the move began."""
    target_node: Node | None = None
    """Where the replacement is predicted to land, if that is known."""
    replacement: Pod | None = None
    """In the phase Verify, the pod that has replaced `pod`."""
    strategy: str = ""
    """The strategy that chose the pod."""
    reason: str = ""
    """The strategy's reason."""


class HandoverResponse(
    Record, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True
):
    """Whether a phase is over. A reply with an unknown field is rejected as a whole."""

    api_version: ApiVersion
    """The version of the wire."""
    kind: Literal["HandoverResponse"]
    """The kind of message."""
    uid: str
    """The request's `uid`."""
    done: bool
    """Whether the phase is over. If it is not, the host sends the same phase again."""
    retry_after_seconds: Annotated[float, Meta(ge=0)] | None = None
    """When the host should ask again. It waits from 1 to 60 seconds, and 5 if this is null."""
    reason: str = ""
    """What the workload is waiting for, for people. The host keeps the first 256 characters."""
