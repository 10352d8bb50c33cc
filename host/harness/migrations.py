"""The protocol check of a migration webhook. It sends one real request to start a replacement."""

import uuid
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from host.errors import InputError, StrategyError
from host.harness.objects import Object
from host.harness.probing import Probe, pod_and_target
from host.harness.protocol import with_unknown_fields
from host.harness.subject import Check, Subject
from host.harness.webhook_keys import registered
from host.policy.webhooks import Webhook
from webhook_sdk import MigrationQuery, MigrationRequest, MigrationResponse, Pod
from webhook_sdk.selectors import is_subdomain
from webhook_sdk.wire import Request


def migration_checks(
    subject: Subject, args: Mapping[str, Any], pod: Object | None, node: str | None
) -> tuple[list[Check], str | None]:
    """The checks, and the replacement that was started. Raises InputError."""
    webhook = registered({**subject.registration, "name": subject.name})
    if (pod is None) != (node is None):
        raise InputError("give both the pod to replace and its target node, or neither")
    view, target = pod_and_target(webhook, pod, node)
    trial = _Trial(subject, webhook, args)

    stranger = Pod(uid=str(uuid.uuid4()), namespace=view.namespace, name=view.name)
    trial.query("a query about an unknown pod gives null", stranger, None)
    trial.query("it ignores query fields that it does not know", stranger, None, extended=True)
    if any(check.faults for check in trial.checks):
        return trial.checks, None  # it could not be trusted to say what it had started
    request = MigrationRequest(
        **trial.envelope(), pod=view, target_node=target, reason="asked for by the harness"
    )
    if (reply := trial.start(request)) is None:
        return trial.checks, None
    outcome = "names the same replacement" if reply.replacement else "gives null"
    trial.query(f"a query after that {outcome}", view, reply.replacement)
    trial.query("a query about another pod of that name gives null", stranger, None)
    return trial.checks, reply.replacement


class _Trial:
    def __init__(self, subject: Subject, webhook: Webhook, args: Mapping[str, Any]) -> None:
        self._subject, self._webhook, self._args = subject, webhook, args
        self.checks: list[Check] = []

    def envelope(self) -> dict[str, Any]:
        return {
            "uid": str(uuid.uuid4()),
            "migration": self._subject.name,
            "profile": "test",
            "now": datetime.now(UTC),
            "args": self._args,
        }

    def query(self, title: str, pod: Pod, expected: str | None, *, extended: bool = False) -> None:
        query = MigrationQuery(
            **self.envelope(), pod_uid=pod.uid, namespace=pod.namespace, name=pod.name
        )
        if reply := self._call(title, query, extended=extended):
            got = reply.replacement
            shown = "null" if got is None else repr(got)
            fault = f"$.replacement: expected {expected or 'null'}, got {shown}"
            self.checks.append(Check(title, [] if got == expected else [fault]))

    def start(self, request: MigrationRequest) -> MigrationResponse | None:
        """Asks the webhook to start a replacement.

        There is only this one request, so it has the unknown fields too.
        """
        title = "a request with unknown fields gets a reply that follows the schema and uid"
        if (reply := self._call(title, request, extended=True)) is None:
            return None
        name, faults = reply.replacement, []
        if name is not None and (not is_subdomain(name) or name == request.pod.name):
            faults.append(f"$.replacement: expected the name of a new pod, got {name!r}")
        note = f"it started {request.pod.namespace}/{name}; remove that yourself"
        if name is None:
            note = f"declined: {reply.reason or 'no reason given'}; a real pod would test more"
        self.checks.append(Check(title, faults, note))
        return reply

    def _call(self, title: str, request: Request, *, extended: bool) -> MigrationResponse | None:
        probe = Probe(self._subject, with_unknown_fields) if extended else Probe(self._subject)
        try:
            return probe.post(self._webhook, request, MigrationResponse)
        except StrategyError as error:
            self.checks.append(Check(title, [str(error)]))
            return None
