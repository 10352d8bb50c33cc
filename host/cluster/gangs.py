"""The ways in which schedulers put pods into gangs."""

from collections.abc import Mapping
from typing import NamedTuple

from host.cluster import objects
from host.cluster.objects import Kind
from host.cluster.records import Key, PodRecord
from webhook_sdk import Gang


class _Mark(NamedTuple):
    """A label or annotation that names a gang, and where its least size is found."""

    group_kind: Kind | None = None
    size_key: str = ""


_MARKS = {
    "scheduling.k8s.io/group-name": _Mark(objects.VolcanoPodGroup),
    "scheduling.volcano.sh/group-name": _Mark(objects.VolcanoPodGroup),
    "pod-group-name": _Mark(objects.KaiPodGroup),
    "scheduling.x-k8s.io/pod-group": _Mark(objects.CoschedulingPodGroup),
    "pod-group.scheduling.sigs.k8s.io": _Mark(objects.CoschedulingPodGroup),
    "pod-group.scheduling.sigs.k8s.io/name": _Mark(
        size_key="pod-group.scheduling.sigs.k8s.io/min-available"
    ),
    "gang.scheduling.koordinator.sh/name": _Mark(
        size_key="gang.scheduling.koordinator.sh/min-available"
    ),
    "kueue.x-k8s.io/pod-group-name": _Mark(size_key="kueue.x-k8s.io/pod-group-total-count"),
    "leaderworkerset.sigs.k8s.io/group-key": _Mark(size_key="leaderworkerset.sigs.k8s.io/size"),
}


def gang_named_by(pod: objects.Pod) -> Gang | None:
    """Returns the gang that the pod names, still without its size."""
    spec, metadata = pod.spec, pod.metadata
    if spec.scheduling_group and spec.scheduling_group.pod_group_name:
        return Gang(name=spec.scheduling_group.pod_group_name)
    if spec.workload_ref:
        return Gang(name=f"{spec.workload_ref.name}/{spec.workload_ref.pod_group}")
    if _MARKS.keys().isdisjoint(metadata.labels) and _MARKS.keys().isdisjoint(metadata.annotations):
        return None
    names = (metadata.labels.get(key) or metadata.annotations.get(key) for key in _MARKS)
    return next((Gang(name=name) for name in names if name), None)


def sized(record: PodRecord, groups: Mapping[Kind, Mapping[Key, int | None]]) -> Gang | None:
    """Returns the pod's gang with its size, or None if the pod can run alone.

    A pod that two schedulers have grouped needs the larger size.
    """
    pod, sizes = record.view, list[int | None]()
    if pod.gang is None:
        return None
    if record.traits.has_built_in_group:
        sizes.append(groups[objects.BuiltInPodGroup].get((pod.namespace, pod.gang.name)))
    marks = {**record.annotations, **pod.labels}
    for key in (key for key in _MARKS if marks.get(key)):
        kind, text = _MARKS[key].group_kind, marks.get(_MARKS[key].size_key, "")
        stated = int(text) if text.isascii() and text.isdigit() and len(text) < 10 else None
        sizes.append(groups[kind].get((pod.namespace, marks[key])) if kind else stated)
    least = None if None in sizes else max(filter(None, sizes), default=0)
    return None if least in (0, 1) else Gang(name=pod.gang.name, min_members=least)
