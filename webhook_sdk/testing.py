"""Test strategies and the other kinds of webhook with the host's own pipeline, and no cluster."""

from webhook_sdk.optional import optional_import

with optional_import("webhook_sdk.testing"):
    from host.cluster.builders import NOW, disruption_budget, node, pod
    from host.harness.assertions import (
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
