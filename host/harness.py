"""All that the SDK's harness may use of the host. It is not public."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from host.calls.dispatch import Transports
from host.calls.replies import EXTENSION_POINTS, decode_reply
from host.cli.main import guarded
from host.cluster.builders import NOW, disruption_budget, node, pod
from host.cluster.case_cluster import CaseCluster, key_of, node_names
from host.cluster.decoding import kind_named, object_from_value
from host.cluster.gathering import Gatherer
from host.cluster.grants import Grant, ObjectGrant
from host.cluster.snapshot import Snapshot
from host.cluster.store import Store
from host.cycle.candidates.disclosure import Disclosure
from host.cycle.fork import Fork
from host.cycle.ledger.stores import MemoryLedger
from host.cycle.move import MethodName
from host.cycle.needs import grants_needed
from host.cycle.ports import Caller, Reply
from host.cycle.report import Code, Eviction, Report
from host.cycle.run import Extent
from host.errors import InputError, StrategyError
from host.files.reading import read_utf8
from host.files.yaml_documents import Document, read_documents
from host.kube.official_client import plain_objects
from host.logs import log
from host.net.network import Network
from host.net.urls import is_loopback
from host.policy.catalog import Catalog
from host.policy.converting import yaml_text
from host.policy.loading import build_policy, located
from host.policy.model import Step
from host.policy.safety import Safety
from host.policy.webhooks import Webhook
from host.runs.handing_over import hand_over
from host.runs.scene import Scene
from host.strategies import UPSTREAM
from host.text import printable
from webhook_sdk import Cause, Node, Pod, Ranker, Strategy
from webhook_sdk.conform import ConformError, conform
from webhook_sdk.durations import Duration, parse_duration
from webhook_sdk.wire import Request

__all__ = [
    "EXTENSION_POINTS",
    "NOW",
    "UPSTREAM",
    "CaseCluster",
    "Code",
    "Document",
    "Duration",
    "Eviction",
    "Host",
    "InputError",
    "MemoryLedger",
    "MethodName",
    "Object",
    "Post",
    "Reply",
    "Report",
    "StrategyError",
    "Webhook",
    "check_registration",
    "decode_reply",
    "disclosed",
    "disruption_budget",
    "grants_in",
    "guarded",
    "is_loopback",
    "key_of",
    "located",
    "log",
    "node",
    "node_names",
    "parse_duration",
    "plain_objects",
    "pod",
    "printable",
    "read_documents",
    "read_utf8",
    "registered",
    "yaml_text",
]  # fmt: skip

Object = Mapping[str, Any]
# Takes a registration, a request and the kind of reply. Raises StrategyError.
Post = Callable[[Webhook, Request, Any], Any]


class Host(Network):
    def __init__(self) -> None:
        super().__init__()
        self._transports = Transports(self)

    def plan(
        self,
        policy: Object,
        strategies: Iterable[Strategy | Ranker],
        objects: Iterable[Object],
        now: datetime,
        post: Post,
        ledger: MemoryLedger,
        *,
        cause: Cause,
        waits: bool,
    ) -> Report:
        """`post` takes over the calls of webhooks, and `ledger` is written. Raises InputError."""
        built = build_policy(Document("the test's policy", policy), Catalog(strategies), Path())
        snapshot = snapshot_of(objects, grants_needed(built))
        extent = Extent(cause_of=lambda profile, step: cause)
        scene = Scene.of(built, snapshot, self._transports, now=now, extent=extent)
        ledger.save(ledger.load() or scene.ports.ledger.load())
        caller, wait = _Intercepted(scene.ports.caller, post), self._wait if waits else None
        scene = scene.with_ports(caller=caller, ledger=ledger, wait=wait)
        return hand_over(scene) if built.handovers else scene.plan()

    def _wait(self, seconds: float) -> bool:
        """The request's `now` moves on by all the seconds, but a test has to stay quick."""
        return self.stop.sleep(min(seconds, 1))

    def send(self, webhook: Webhook, request: Request) -> bytearray:
        """The body of the reply. Raises StrategyError."""
        return self.run(self._transports.webhooks.post_all(webhook, Path(), [request]))[0]


@dataclass(frozen=True)
class _Intercepted:
    caller: Caller
    post: Post

    def call(self, step: Step, requests: Sequence[Request], kind: type[Reply]) -> list[Reply]:
        if isinstance(step.target, Webhook):
            return [self.post(step.target, request, kind) for request in requests]
        return self.caller.call(step, requests, kind)


def registered(registration: Object) -> Webhook:
    """Raises InputError."""
    try:
        return conform(registration, Webhook)
    except ConformError as error:
        raise InputError(f"the registration: {error}") from None


def grants_in(registration: Object) -> list[ObjectGrant]:
    """Raises InputError."""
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


def disclosed(webhook: Webhook, objects: Iterable[Object]) -> tuple[list[Pod], list[Node]]:
    """The pods and nodes as that webhook would be sent them. Raises InputError."""
    model = Fork(snapshot := snapshot_of(objects), Safety(), predicts=False)
    disclosure = Disclosure(Step(webhook.name, webhook, {}, webhook), model)
    return disclosure.pods(snapshot.pods), disclosure.nodes(snapshot.nodes)


def snapshot_of(objects: Iterable[Object], grants: Iterable[Grant] = ()) -> Snapshot:
    """Raises InputError. Stricter than a snapshot file, since here every object is meant."""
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
