"""Calling the subject as the host does, while also holding each message against its schema."""

import json
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator

from host.calls.replies import EXTENSION_POINTS, decode_reply
from host.cluster import builders
from host.cycle.ports import Reply
from host.errors import InputError, StrategyError
from host.harness.objects import Object, disclosed
from host.harness.subject import Subject
from host.policy.webhooks import Webhook
from webhook_sdk import Node, Pod
from webhook_sdk.schema_files import load_schema
from webhook_sdk.wire import Request


@cache
def _validator(name: str) -> Draft202012Validator:
    return Draft202012Validator(load_schema(name))


def schema_faults(body: bytearray, kind: type[Reply], uid: str) -> list[str]:
    """Gives each fault with its JSON path, and none if the body is not even JSON."""
    try:
        value = json.loads(body)
        errors = list(islice(_validator(EXTENSION_POINTS[kind].reply_schema).iter_errors(value), 5))
    except (ValueError, RecursionError):
        return []
    # A list that may also be null is an `anyOf`, and the fault is then in its list branch.
    leaves = [max(error.context or [error], key=lambda e: len(e.absolute_path)) for error in errors]
    faults = [f"{error.json_path}: {error.message[:200]}" for error in leaves]
    if isinstance(value, dict) and value.get("uid", uid) != uid:
        faults.append(f"$.uid: expected the request's uid {uid}, got {str(value['uid'])[:80]!r}")
    return faults


def pod_and_target(webhook: Webhook, pod: Object | None, node: str | None) -> tuple[Pod, Node]:
    """Gives a move's pod and node as the webhook sees them, and makes up any that is None."""
    if pod is not None and pod.get("kind", "Pod") != "Pod":
        raise InputError(f"expected a Pod to replace, got the kind {pod.get('kind')}")
    made_up = builders.pod(f"harness-{uuid.uuid4().hex[:8]}", "harness-source", owner="")
    original = {"apiVersion": "v1", "kind": "Pod", **(pod or made_up)}  # a list's items lack both
    [view], [target] = disclosed(webhook, [original, builders.node(node or "harness-target")])
    return view, target


@dataclass
class Probe:
    """`alter` may change each request before it is sent."""

    subject: Subject
    alter: Callable[[Any], Request] = lambda request: request
    # Each request as the host made it, with its reply.
    calls: list[tuple[Any, Any]] = field(default_factory=list)
    # Why each of the other calls has failed.
    failures: list[str] = field(default_factory=list)
    slowest: float = 0

    def post(self, webhook: Webhook, request: Request, kind: type[Reply]) -> Reply:
        """Sends one request, and checks it and its reply. Raises StrategyError."""
        try:
            return self._post(webhook, request, kind)
        except StrategyError as error:
            self.failures.append(str(error))
            raise

    def _post(self, webhook: Webhook, request: Request, kind: type[Reply]) -> Reply:
        started = time.monotonic()
        body = self.subject.host.send(webhook, self.alter(request))
        self.slowest = max(self.slowest, time.monotonic() - started)
        if faults := schema_faults(body, kind, request.uid):
            raise StrategyError("; ".join(faults))
        reply = decode_reply(body, kind, request.uid)
        self.calls.append((request, reply))
        return reply
