"""Version 1 of the messages between the host and migration webhooks."""

from typing import Literal

from msgspec import field

from webhook_sdk.shapes import Record
from webhook_sdk.views import Node, Pod
from webhook_sdk.wire import ApiVersion, Request


class MigrationRequest(Request, frozen=True, kw_only=True):
    """Asks for a replacement of a pod to be started. It is never retried, nor sent in a dry run."""

    kind: Literal["MigrationRequest"] = "MigrationRequest"
    """The kind of message."""
    migration: str = ""
    """The name of the registration."""
    pod: Pod
    """The pod to replace. The host evicts it once the replacement is Ready."""
    target_node: Node
    """Where the replacement should run."""
    strategy: str = ""
    """The strategy that chose the pod."""
    reason: str = ""
    """The strategy's reason."""


class MigrationQuery(Request, frozen=True, kw_only=True):
    """Asks what became of a MigrationRequest whose reply was lost. It must start nothing."""

    kind: Literal["MigrationQuery"] = "MigrationQuery"
    """The kind of message."""
    migration: str = ""
    """The name of the registration."""
    pod_uid: str = field(name="podUID")
    """The UID of the pod that was to be replaced."""
    namespace: str
    """Its namespace."""
    name: str
    """Its name."""


class MigrationResponse(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The reply to a MigrationRequest or a MigrationQuery."""

    api_version: ApiVersion
    """The version of the wire."""
    kind: Literal["MigrationResponse"]
    """The kind of message."""
    uid: str
    """The request's `uid`."""
    replacement: str | None
    """The name of the replacement, in the pod's namespace. Null promises that none was started."""
    reason: str = ""
    """Why none was, for people. The host keeps the first 256 characters."""
