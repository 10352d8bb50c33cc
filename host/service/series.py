"""Series that the client library cannot serve as they are needed."""

import threading
from collections.abc import Iterator, Sequence

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, Metric, UnknownMetricFamily
from prometheus_client.registry import Collector


class BoundedCounter(Collector):
    """A counter for labels whose values come and go. It drops the series that were idle longest.

    `bare_twin` serves it again without `_total`, as upstream does.
    """

    def __init__(
        self, name: str, explanation: str, labels: Sequence[str], most: int, bare_twin: bool = False
    ) -> None:
        self._name, self._explanation, self._labels, self._most = name, explanation, labels, most
        self._bare_twin, self._lock = bare_twin, threading.Lock()
        self._counts: dict[tuple[str, ...], int] = {}
        self._rendered: tuple[dict[tuple[str, ...], int] | None, bytes] = None, b""

    def count(self, *values: str) -> None:
        with self._lock:
            self._counts[values] = self._counts.pop(values, 0) + 1
            if len(self._counts) > self._most:
                del self._counts[next(iter(self._counts))]

    def render(self) -> bytes:
        """Returns the series as text, which is reused until a cycle changes a count."""
        with self._lock:
            counts = self._counts.copy()
        if counts != self._rendered[0]:
            self._rendered = counts, generate_latest(self)
        return self._rendered[1]

    def collect(self) -> Iterator[Metric]:
        with self._lock:
            counts = self._counts.copy()
        for kind in (CounterMetricFamily, UnknownMetricFamily)[: 1 + self._bare_twin]:
            family = kind(self._name, self._explanation, labels=self._labels)
            for values, count in counts.items():
                family.add_metric(values, count)
            yield family


class AsInGo(Collector):
    """Queries that were written for upstream match `le="1"`, and not `le="1.0"`."""

    def __init__(self, collector: Collector) -> None:
        self._collector = collector

    def collect(self) -> Iterator[Metric]:
        for family in self._collector.collect():
            family.samples = [s for s in family.samples if s.name != f"{family.name}_created"]
            for sample in family.samples:
                if "le" in sample.labels:
                    sample.labels["le"] = sample.labels["le"].removesuffix(".0")
            yield family
