"""Variants of a cluster in which nearly every decision is refused."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec

from benchmarks import manifests
from benchmarks.cluster_file import Json, read_items


def nothing_fits(file: Path) -> Iterator[Json | msgspec.Raw]:
    """No node has room, and a taint on every second one puts half the pods up for eviction."""
    nodes = 0
    for head, raw in read_items(file):
        if head.kind != "Node":
            yield raw
            continue
        node, nodes = msgspec.json.decode(raw), nodes + 1
        node["status"]["allocatable"] |= {"cpu": "1m", "pods": "1"}
        if nodes % 2:
            taints = node.setdefault("spec", {}).setdefault("taints", [])
            taints.append({"key": "benchmark", "effect": "NoSchedule"})
        yield node


def budgets_exhausted(file: Path) -> Iterator[Json | msgspec.Raw]:
    """Each workload has one budget, which allows nothing."""
    shared: dict[tuple[str, str], dict[str, str]] = {}
    sizes: Counter[tuple[str, str]] = Counter()
    for head, raw in read_items(file):
        if head.kind != "PodDisruptionBudget":
            yield raw
        if head.kind == "Pod" and (metadata := head.metadata).owner_references:
            key = metadata.namespace, metadata.owner_references[0].name
            labels = shared.get(key, metadata.labels)
            shared[key] = {k: v for k, v in labels.items() if metadata.labels.get(k) == v}
            sizes[key] += 1
    for (namespace, name), labels in shared.items():
        yield manifests.budget(name, namespace, {"matchLabels": labels}, sizes[namespace, name], 0)
