"""These functions turn a test's Kubernetes objects into what the host and a webhook see."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from host.cluster.decoding import kind_named, object_from_value
from host.cluster.gathering import Gatherer
from host.cluster.grants import Grant
from host.cluster.snapshot import Snapshot
from host.cluster.store import Store
from host.cycle.candidates.disclosure import Disclosure
from host.cycle.fork import Fork
from host.errors import InputError
from host.policy.model import Step
from host.policy.safety import Safety
from host.policy.webhooks import Webhook
from webhook_sdk import Node, Pod
from webhook_sdk.conform import ConformError

Object = Mapping[str, Any]


def disclosed(webhook: Webhook, objects: Iterable[Object]) -> tuple[list[Pod], list[Node]]:
    """The pods and nodes as that webhook would be sent them. Raises InputError."""
    model = Fork(snapshot := snapshot_of(objects), Safety(), predicts=False)
    disclosure = Disclosure(Step(webhook.name, webhook, {}, webhook), model)
    return disclosure.pods(snapshot.pods), disclosure.nodes(snapshot.nodes)


def snapshot_of(objects: Iterable[Object], grants: Iterable[Grant] = ()) -> Snapshot:
    """Makes a snapshot of a test's objects.

    A test means every object, so one that the host would not read raises InputError.
    """
    store, gatherer = Store(), Gatherer(grants)
    for value in objects:
        metadata = value.get("metadata")
        name = metadata.get("name") if isinstance(metadata, Mapping) else "with no name"
        label = f"{value.get('kind')} {name}"
        named = value.get("kind", ""), value.get("apiVersion", "")
        kind, granted = kind_named(*named), gatherer.wants(*named)
        if not kind and not granted:
            raise InputError(
                f"{label}: the host does not read this kind, and the registration has no "
                "objects of this kind and apiVersion"
            )
        try:
            if granted:
                gatherer.take(*named, value)
            if kind and not store.put(object_from_value(value, kind)):
                raise InputError(f"{label}: there are two of this name")
        except ConformError as error:
            raise InputError(f"{label}: {error}") from None
    store.check_uids("the cluster")
    return replace(store.snapshot(), granted=gatherer.of_case())
