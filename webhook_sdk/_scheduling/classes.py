"""Pods that are alike. Whatever is worked out for one of them holds for all."""

import threading
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache
from hashlib import blake2b
from itertools import groupby
from operator import attrgetter
from weakref import WeakValueDictionary

from msgspec.json import encode
from msgspec.structs import replace

from webhook_sdk._scheduling.unknowns import unknown_operator
from webhook_sdk.views import Container, Pod, Resources

# For scoring only, a container that requests nothing is taken to need this much.
SCORED = {"cpu": ("scored cpu", 100), "memory": ("scored memory", 200 * 2**20)}
# Far above any real node, and small enough that sums and percentages fit in 64 bits.
LARGEST_AMOUNT = 2**52

_FIELDS = (
    "namespace", "labels", "owners", "phase", "ready", "terminating", "priority", "restart_policy",
    "scheduler_name", "requests", "replacement_requests", "node_selector", "affinity",
    "tolerations", "topology_spread_constraints", "host_ports", "volume_nodes", "node_features",
    "placement_unknown",
)  # fmt: skip
_OF_POD, _WITH_CONTAINERS = attrgetter(*_FIELDS), attrgetter(*_FIELDS, "containers")
_OF_CONTAINER = attrgetter("role", "image", "requests")


class PodClass:
    """Pods that are alike. Of its `sample`, read only the fields that are named above."""

    def __init__(self, sample: Pod, held: Resources | None) -> None:
        self.sample, self._held = sample, held
        self.controller_uid = next((o.uid for o in sample.owners if o.controller), None)
        about_pods = sample.affinity.pod_affinity, sample.affinity.pod_anti_affinity
        self.has_pod_affinity = any(rules.required or rules.preferred for rules in about_pods)

    @cached_property
    def demand(self) -> Resources:
        """What a new pod takes: its requests, a pod slot, and what scoring takes it to need."""
        pod = self.sample
        if pod.replacement_requests is None:
            return _amounts(pod.requests, pod.containers)
        return _amounts(pod.replacement_requests, ())

    @cached_property
    def holding(self) -> Resources:
        """What a pod that has a node holds there, in the same form as `demand`."""
        pod = self.sample
        if self._held is None and pod.replacement_requests is None:
            return self.demand
        return _amounts(self._held or pod.requests, pod.containers)

    @cached_property
    def unlisted(self) -> Resources:
        """What such a pod holds beyond its share of its node's `requested`."""
        listed = _amounts(self.sample.requests, ())
        more = ((name, amount - listed.get(name, 0)) for name, amount in self.holding.items())
        return _shared(tuple((name, amount) for name, amount in more if amount))

    @cached_property
    def why_unknown(self) -> str | None:
        """Why the model cannot judge where such a pod fits."""
        return self.sample.placement_unknown or unknown_operator(self.sample)


_classes = WeakValueDictionary[bytes, PodClass]()
_lock = threading.Lock()


class Classifier:
    """Gives pods their classes, fastest if replicas come in a row. Use it from one thread."""

    def __init__(self) -> None:
        self._last: tuple[object, PodClass] | None = None

    def class_of(self, pod: Pod, held: Resources | None = None, more: object = None) -> PodClass:
        """Returns the pod's class.

        `held` is its room during a resize. Pods that differ in `more` get other classes.
        """
        traits = _OF_POD(pod), held, more
        if self._last and self._last[0] == (traits, pod.containers):
            return self._last[1]
        containers = list(map(_OF_CONTAINER, pod.containers))
        key = blake2b(encode((traits, containers)), digest_size=16).digest()
        if (found := _classes.get(key)) is None:
            sample = replace(pod, uid=key.hex(), name="", node="", conditions=())
            with _lock:  # Two classes must never share a key.
                found = _classes.setdefault(key, PodClass(sample, held))
        self._last = (traits, pod.containers), found
        return found

    def grouped(self, pods: Iterable[Pod]) -> dict[PodClass, list[Pod]]:
        members = defaultdict[PodClass, list[Pod]](list)
        for _, run in groupby(pods, _WITH_CONTAINERS):
            alike = list(run)
            members[self.class_of(alike[0])] += alike
        return dict(members)


def peak_need(containers: Iterable[Container], resource: str, assumed: int = 0) -> int:
    """Returns the most of a resource that the containers need at one time.

    An init container runs beside the sidecars that are listed before it.
    """
    apps = sidecars = peak = 0
    for container in containers:
        amount = container.requests.get(resource, assumed)
        if container.role == "App":
            apps += amount
        elif container.role == "Sidecar":
            sidecars += amount
        elif container.role == "Init":
            peak = max(peak, sidecars + amount)
    return max(apps + sidecars, peak)


def _amounts(requests: Resources, containers: tuple[Container, ...]) -> Resources:
    amounts = {**requests, "pods": 1}
    for resource, (scored, assumed) in SCORED.items():
        amounts[scored] = max(requests.get(resource, 0), peak_need(containers, resource, assumed))
    return _shared(tuple((name, min(max(n, 0), LARGEST_AMOUNT)) for name, n in amounts.items()))


@lru_cache(maxsize=1024)
def _shared(amounts: tuple[tuple[str, int], ...]) -> Resources:
    """Returns one shared map, since a DaemonSet's pods have many classes with equal amounts."""
    return dict(amounts)
