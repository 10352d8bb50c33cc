"""Two pools of nodes, and the workloads that are rolled from one to the other."""

import math
from collections.abc import Iterator
from itertools import cycle, islice
from typing import NamedTuple

from benchmarks.cluster_file import Json
from tests.support.drains import budget
from tests.support.workloads import workload
from webhook_sdk.testing import node

PODS_PER_NODE = 30


class Shape(NamedTuple):
    kind: str
    replicas: int
    budget: Json | None = None

    @property
    def turns(self) -> int:
        """How many of its replacements must start one after the other, by the defaults."""
        at_once = 0.25 if self.kind == "Deployment" else 0.1
        return math.ceil(self.replicas / math.ceil(self.replicas * at_once))


# These ten have 50 pods, and a fifth of them are single replicas.
_SHAPES = (
    Shape("Deployment", 1),
    Shape("Deployment", 1, {"minAvailable": 1}),
    Shape("Deployment", 2),
    Shape("Deployment", 3, {"minAvailable": 2}),
    Shape("StatefulSet", 3, {"maxUnavailable": 1}),
    Shape("Deployment", 4),
    Shape("Deployment", 5, {"maxUnavailable": "25%"}),
    Shape("Deployment", 6),
    Shape("Deployment", 10, {"maxUnavailable": "25%"}),
    Shape("Deployment", 15),
)


def shapes_for(nodes: int) -> dict[str, Shape]:
    count = nodes * PODS_PER_NODE * len(_SHAPES) // sum(shape.replicas for shape in _SHAPES)
    return {f"app-{number}": shape for number, shape in enumerate(islice(cycle(_SHAPES), count))}


def pool(name: str, nodes: int) -> list[Json]:
    return [node(f"{name}-{number}", cpu=16, labels={"pool": name}) for number in range(nodes)]


def workloads(shapes: dict[str, Shape]) -> Iterator[Json]:
    for number, (app, shape) in enumerate(shapes.items()):
        made = [workload(shape.kind, app, shape.replicas, cpu="250m")]
        made += [budget(app, **shape.budget)] if shape.budget else []
        for item in made:
            yield item | {"metadata": {"name": app, "namespace": f"team-{number // len(_SHAPES)}"}}
