"""These functions read a test's registration by the rules that a policy applies."""

from pathlib import Path

from host.cluster.grants import ObjectGrant
from host.errors import InputError
from host.files.yaml_documents import Document
from host.harness.objects import Object
from host.policy.catalog import Catalog
from host.policy.loading import build_policy
from host.policy.webhooks import Webhook
from webhook_sdk.conform import ConformError, conform


def registered(registration: Object) -> Webhook:
    """Reads a registration as a policy would. Raises InputError."""
    try:
        return conform(registration, Webhook)
    except ConformError as error:
        raise InputError(f"the registration: {error}") from None


def grants_in(registration: Object) -> list[ObjectGrant]:
    """Reads the registration's `objects`. Raises InputError."""
    try:
        granted = conform(registration.get("objects"), dict[str, ObjectGrant], ("objects",))
    except ConformError as error:
        raise InputError(f"the registration: {error}") from None
    return list(granted.values())


def check_registration(registration: Object) -> None:
    """Raises InputError unless a policy with a ledger and all sources of usage would load it."""
    prometheus = {"source": "Prometheus", "prometheus": {"url": "https://prometheus.invalid"}}
    policy = {
        "apiVersion": "descheduler/v1alpha2",
        "safety": {"ledger": "default/ledger"},
        "metricsProviders": [{"source": "KubernetesMetrics"}, prometheus],
        "webhooks": [registration],
    }
    build_policy(Document("the registration", policy), Catalog(), Path())
