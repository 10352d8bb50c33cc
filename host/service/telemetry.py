"""The observer of a running process: it times for metrics, and traces if asked to."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

from prometheus_client import Histogram

from host.cluster.snapshot import Snapshot
from host.cycle.ports import Observer
from host.cycle.report import Report
from host.logs import log
from host.service.metrics import Metrics
from host.service.options import Tracing


class Telemetry(Observer):
    def __init__(self, tracing: Tracing, *, dry_run: bool) -> None:
        self.metrics, self._tracer, self._dry_run = Metrics(), None, dry_run
        if not tracing.endpoint:
            return
        # As in upstream's descheduler, a failure to set up tracing never keeps the host from
        # running.
        try:
            from host.service.tracing import Tracer

            self._tracer = Tracer(tracing)
        except ImportError:
            log.warning("tracing is off: install descheduler-host with its `tracing` extra")
        except (OSError, ValueError) as error:
            log.warning("tracing is off: %s", error)

    def close(self) -> None:
        if self._tracer:
            self._tracer.close()

    @contextmanager
    def cycle(self) -> Iterator[None]:
        with self._timed(self.metrics.loops), self._span("cycle"):
            yield

    @contextmanager
    def strategy(self, profile: str, name: str) -> Iterator[None]:
        twins = [histogram.labels(name, profile) for histogram in self.metrics.strategies]
        with self._timed(twins), self._span("strategy", strategy=name, profile=profile):
            yield

    @contextmanager
    def webhook(self, name: str) -> Iterator[Mapping[str, str]]:
        started, result = time.monotonic(), "error"
        try:
            with self._span("webhook", webhook=name) as headers:
                yield headers
            result = "success"
        finally:
            self.metrics.webhooks.labels(name, result).observe(time.monotonic() - started)
            self.metrics.note_change()

    def reported(self, report: Report, snapshot: Snapshot) -> None:
        """Counts the report, unless it is of a triggered dry run. --dry-run counts, as upstream."""
        if self._dry_run or not report.dry_run:
            self.metrics.count(report, snapshot)

    @contextmanager
    def _timed(self, twins: Sequence[Histogram]) -> Iterator[None]:
        try:
            with twins[0].time(), twins[1].time():
                yield
        finally:
            self.metrics.note_change()

    def _span(self, name: str, **attributes: str) -> AbstractContextManager[dict[str, str]]:
        return self._tracer.span(name, **attributes) if self._tracer else nullcontext({})
