"""Cycles that share a ledger, with a clock and an API server that the test controls."""

import json
from datetime import timedelta
from pathlib import Path

from host.cycle.actions import EvictPod, ReadReplicas, Result
from host.cycle.ledger.stores import MemoryLedger
from host.cycle.ports import DryEffects, Steering
from host.files.yaml_documents import Document
from host.harness.objects import snapshot_of
from host.policy.catalog import Catalog
from host.policy.loading import build_policy
from host.runs.scene import Scene
from tests.support.policies import policy
from webhook_sdk import StrategyRequest, evict, strategy
from webhook_sdk.testing import NOW, node

LEDGER = "kube-system/ledger"


def chooser(name, intent="Move"):
    """A strategy that chooses every candidate that has no label `stay`."""

    @strategy(name)
    def choose(request: StrategyRequest):
        pods = (pod for pod in request.candidates if "stay" not in pod.labels)
        return [evict(pod, "because", intent=intent) for pod in pods]

    return choose


STRATEGIES = [chooser("Move"), chooser("Restart", "Restart"), chooser("Remove", "Remove")]


def paced(*rates, strategies=("Move",), **safety):
    """A policy with a ledger. A rate is `(per, evictions, period)`."""
    limits = [dict(zip(("per", "evictions", "period"), rate, strict=True)) for rate in rates]
    enabled = {name: {} for name in strategies}
    return policy(enabled, rateLimits=limits, safety={"ledger": LEDGER, **safety})


def ledger_map(content, **other_keys):
    namespace, name = LEDGER.split("/")
    text = content if isinstance(content, str) else json.dumps(content)
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"namespace": namespace, "name": name},
        "data": {"ledger.json": text, **other_keys},
    }


def evicted(report):
    return [entry.name for entry in report.evictions]


def refused(report):
    return {entry.name: entry.code for entry in report.refusals}


class RecordingLedger(MemoryLedger):
    largest = 0

    def save(self, text):
        self.largest = max(self.largest, len(text.encode()))
        super().save(text)


class Bench(DryEffects):
    """`answer` stands for the API server: it takes an eviction, and gives a refusal or None."""

    dry = False

    def __init__(self, transports):
        super().__init__()
        self._transports, self.ledger = transports, RecordingLedger()
        self.seconds, self.sent, self.events = 0, [], []
        self.present, self.steering = Unchanged(), Steering()
        self.answer = lambda eviction: None

    def now(self):
        return NOW + timedelta(seconds=self.seconds)

    def cycle(self, rules, objects):
        built = build_policy(Document("policy", rules), Catalog(STRATEGIES), Path())
        named = {item["metadata"]["name"] for item in objects if item["kind"] == "Node"}
        snapshot = snapshot_of([*(node(name) for name in {"n1", "n2"} - named), *objects])
        scene = Scene.of(built, snapshot, self._transports, now=self.now())
        self._pods = snapshot.pods
        ports = {"ledger": self.ledger, "effects": self, "steering": self.steering}
        return scene.with_ports(**ports, clock=self.now).run().report

    def stored(self):
        return json.loads(self.ledger.load())

    def take_actions(self):
        """The kinds of action that were sent since the last call."""
        actions, self.actions = self.actions, []
        return [type(action).__name__ for action in actions]

    def send(self, action):
        result = super().send(action)
        if isinstance(action, ReadReplicas):
            owners = action.known[0].owners
            return Result(action, pods=[r for r in self._pods if r.view.owners == owners])
        if isinstance(action, EvictPod):
            self.sent.append(action.entry.name)
            return Result(action, self.answer(action.entry))
        return result

    def publish(self, event):
        self.events.append(event)


class Unchanged:
    def pod(self, known):
        return known

    pods = node = nodes = current = pod

    def afresh(self):
        return self
