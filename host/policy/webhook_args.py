"""The args of a policy's webhooks, held against the schemas in their registrations."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from host.policy.webhooks import Webhook
from webhook_sdk.conform import ConformError, KeyPath, Problem

if TYPE_CHECKING:
    from host.policy.args_schema import ArgsSchema


class WebhookArgs:
    """Checks args. `errors` has the registrations' own faults, in their schemas and args."""

    def __init__(self, webhooks: Sequence[Webhook]) -> None:
        self._schemas: dict[str, ArgsSchema] = {}
        self.errors: list[Problem] = []
        for index, webhook in enumerate(webhooks):
            path = ("webhooks", index)
            if webhook.args_schema is not None:
                self._load(webhook.name, webhook.args_schema, (*path, "argsSchema"))
            if section := webhook.migration or webhook.handover:
                self.errors += self.problems(webhook, section.args, (*path, webhook.role, "args"))

    def problems(self, webhook: Webhook, args: Mapping[str, Any], path: KeyPath) -> list[Problem]:
        schema = self._schemas.get(webhook.name)
        return _under(path, schema.problems_with(args)) if schema else []

    def _load(self, name: str, written: Mapping[str, Any], path: KeyPath) -> None:
        # jsonschema is slow to import, and most policies have no use for it.
        from host.policy.args_schema import ArgsSchema

        try:
            self._schemas[name] = ArgsSchema(written)
        except ConformError as error:
            self.errors += _under(path, error.problems)


def _under(path: KeyPath, problems: Sequence[Problem]) -> list[Problem]:
    return [Problem((*path, *problem.path), problem.message) for problem in problems]
