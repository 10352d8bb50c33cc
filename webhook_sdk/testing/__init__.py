"""Test strategies and the other kinds of webhook with the host's own pipeline, and no cluster."""

from host.harness import NOW, disruption_budget, node, pod
from webhook_sdk.testing.assertions import (
    Result,
    check_cases,
    check_handover,
    check_migration,
    check_protocol,
    run,
)

__all__ = [
    "NOW",
    "Result",
    "check_cases",
    "check_handover",
    "check_migration",
    "check_protocol",
    "disruption_budget",
    "node",
    "pod",
    "run",
]
