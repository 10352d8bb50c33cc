"""Test strategies, vetoes and migration webhooks with the host's own pipeline, and no cluster."""

from webhook_sdk.testing.assertions import Result, check_cases, check_migration, check_protocol, run
from webhook_sdk.testing.builders import NOW, disruption_budget, node, pod

__all__ = [
    "NOW",
    "Result",
    "check_cases",
    "check_migration",
    "check_protocol",
    "disruption_budget",
    "node",
    "pod",
    "run",
]
