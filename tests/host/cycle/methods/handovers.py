"""A bench with a handover webhook, and a small cluster that follows what the cycles do to it."""

import copy
from datetime import timedelta

from host.cluster.marks import DETACHED, TEMPLATE_HASH, Detachment
from host.cycle.actions import CallHandover, Detach, EvictPod, Reattach, Result
from host.cycle.events import Declined
from host.kube.history import pod_move_for
from tests.host.cycle.bench import LEDGER, Bench
from tests.support.deployments import controller
from tests.support.policies import policy
from webhook_sdk import HandoverResponse
from webhook_sdk.testing import NOW, pod
from webhook_sdk.wire import API_VERSION

DB = {"app": "db"}
HOOK = {
    "name": "StepDown",
    "url": "http://127.0.0.1:1/never-called",
    "labelSelector": {"matchLabels": DB},
    "handover": {"timeout": "1m"},
}


def handing_over(strategies=("Move",), *, hook=None, webhooks=(), safety=None, **keys):
    safety = {"ledger": LEDGER, "maxUnavailablePerWorkload": 1, **(safety or {})}
    enabled = {name: {} for name in strategies}
    return policy(enabled, safety=safety, webhooks=[HOOK | (hook or {}), *webhooks], **keys)


def member(number, on="n1", **shape):
    return pod(f"db-{number}", on, **{"labels": DB, "owner": "StatefulSet", **shape})


def members(count=3):
    return [controller("StatefulSet", "db", {"replicas": count}), *map(member, range(count))]


class KilledError(Exception):
    pass


class HandoverBench(Bench):
    """`replies` maps a phase to True, False, an error's text, or a function that gives one."""

    def __init__(self, transports):
        super().__init__(transports)
        self.objects, self.rules = members(), handing_over()
        self.replies, self.retry_after = {}, None
        self.requests, self._log = [], []
        self.present.replicas = lambda known: self._pods

    def run(self, after=10):
        """One cycle, so many seconds later. Returns the calls and the changes that it made."""
        self.seconds, self._log = self.seconds + after, []
        self.report = self.cycle(self.rules, copy.deepcopy(self.objects))
        return self._log

    def send(self, action):
        if isinstance(action, CallHandover):
            return self._call(action)
        if isinstance(action, EvictPod):
            self._log.append(f"evict {action.entry.name}")
        result = super().send(action)
        if isinstance(action, EvictPod) and not result.refused:
            self.remove(action.entry.name)
        elif isinstance(action, Detach | Reattach):
            self._log.append(f"{type(action).__name__.lower()} {action.pod.name}")
            self._mark(self.named(action.pod.name)["metadata"], action)
        return result

    def _call(self, action):
        request = action.request
        self.requests.append(request)
        self._log.append(f"{request.phase} {request.pod.name}")
        reply = self.replies.get(request.phase, True)
        reply = reply() if callable(reply) else reply
        if isinstance(reply, str):
            return Result(action, error=reply)
        response = HandoverResponse(
            api_version=API_VERSION,
            kind="HandoverResponse",
            uid=request.uid,
            done=reply,
            reason="" if reply else "still busy",
            retry_after_seconds=self.retry_after,
        )
        return Result(action, reply=response)

    def _mark(self, metadata, action):
        if isinstance(action, Reattach):
            metadata.update(self._attached)
            return
        self._attached = copy.deepcopy(metadata)
        [owner], revision = metadata.pop("ownerReferences"), metadata["labels"].pop(TEMPLATE_HASH)
        parts = action.signature, revision, owner["name"], owner["uid"], action.deployment.uid
        metadata["annotations"][DETACHED] = Detachment(*parts).text

    def named(self, name):
        return next(o for o in self.objects if (o["kind"], o["metadata"]["name"]) == ("Pod", name))

    def remove(self, name):
        self.objects = [item for item in self.objects if item["metadata"]["name"] != name]

    def start(self, item):
        """Adds a pod that is new, and that the bench's strategies leave alone."""
        self.remove(item["metadata"]["name"])
        created = f"{NOW + timedelta(seconds=self.seconds):%Y-%m-%dT%H:%M:%SZ}"
        item["metadata"] |= {"uid": f"new-{item['metadata']['uid']}", "creationTimestamp": created}
        item["metadata"]["labels"]["stay"] = "yes"
        self.objects.append(item)

    def only(self, *names):
        """The strategies are to choose no other pod."""
        for item in self.objects:
            if item["kind"] == "Pod" and item["metadata"]["name"] not in names:
                item["metadata"]["labels"]["stay"] = "yes"

    @property
    def stages(self):
        return {move.name: move.state for move in self.report.in_flight}

    def codes(self, name):
        declined = (event for event in self.events if isinstance(event, Declined))
        return [event.refused.code for event in declined if event.entry.name == name]

    def history(self):
        moves = filter(None, (pod_move_for(event, 0) for event in self.events))
        return [(move.spec.outcome, move.spec.message) for move in moves]
