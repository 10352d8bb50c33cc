"""Prometheus metrics: upstream's names, and ours."""

import platform
from collections.abc import Callable
from itertools import product

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from host.cluster.snapshot import Snapshot
from host.cycle.move import MethodName
from host.cycle.report import API_CODES, Code, Eviction, Report
from host.cycle.workloads import Workloads
from host.policy.model import Policy
from host.policy.teams import account_of, is_team
from host.service.series import AsInGo, BoundedCounter
from host.strategies.pods import HOURS_IN_A_MONTH
from webhook_sdk.version import __version__

MAX_EVICTION_SERIES = 2000
MAX_WORKLOAD_SERIES = 500

_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 50, 100)
_RESULTS = {
    Code.TOTAL_LIMIT: "maximum number of evicted pods per a descheduling cycle reached",
    Code.NODE_LIMIT: "maximum number of evicted pods per node reached",
    Code.NAMESPACE_LIMIT: "maximum number of evicted pods per namespace reached",
} | dict.fromkeys(API_CODES, "error")
_STEP = "strategy", "profile"


class Metrics:
    def __init__(self) -> None:
        self._registry, self._gauges = CollectorRegistry(), CollectorRegistry()
        ProcessCollector(registry=self._gauges)
        # Counters and histograms change only with a run, so scrapes in between share their text.
        self._version, self._rendered = 0, (-1, b"")
        self._attempts = BoundedCounter(
            "descheduler_pods_evicted", "Evictions, by result.",
            ("result", *_STEP, "namespace", "node"), MAX_EVICTION_SERIES, bare_twin=True,
        )  # fmt: skip
        self._by_workload = BoundedCounter(
            "descheduler_workload_evictions", "Evictions, by workload.",
            ("namespace", "workload"), MAX_WORKLOAD_SERIES,
        )  # fmt: skip
        self.loops = self._twins("loop", "A whole run.", (), (*_BUCKETS, 250, 500))
        self.strategies = self._twins("strategy", "One strategy.", _STEP, _BUCKETS)
        self.webhooks = Histogram(
            "descheduler_webhook_duration_seconds", "A call, with its batches and retries.",
            ("webhook", "result"), buckets=_BUCKETS, registry=self._registry,
        )  # fmt: skip
        self._evictions = self._counter("evictions", "Pods that were evicted.", *_STEP)
        self._refusals = self._counter("refusals", "Refused decisions.", "code", *_STEP)
        self._errors = self._counter("strategy_errors", "Failed strategies and vetoes.", *_STEP)
        self._missed = self._counter("missed_landings", "Landings on another node.", *_STEP)
        self._runs = self._counter("runs", "The service's runs.", "result")
        for result in ("success", "partial", "failure"):
            self._runs.labels(result)
        self._guarded = self._counter(
            "guarded_evictions", "The guard's answers to evictions from draining nodes.", "result"
        )
        for result in ("held", "permitted", "unhelped", "failed", "overdue"):
            self._guarded.labels(result)
        self._last_success = self._gauge(
            "last_success_timestamp_seconds", "When all strategies last ran without an error."
        )
        build = {
            "AppVersion": __version__,
            "DeschedulerVersion": __version__,
            "PythonVersion": platform.python_version(),
        }
        build |= dict.fromkeys(("GoVersion", "GitBranch", "GitSha1"), "")
        self._gauge("build_info", "Always 1.", *build).labels(**build).set(1)
        self._saving = self._gauge(
            "saving_per_month", "A month's price of the nodes that are emptied and not yet removed."
        )
        self._removed = self._counter(
            "removed_saving_per_month", "A month's price of the emptied nodes that were removed."
        )
        # By name, the hourly price of each node that is being emptied or kept empty.
        self._emptied: dict[str, float] = {}
        self.open_moves = 0
        # This returns the policy in force, whose counters are to start at zero.
        self.policy: Callable[[], Policy | None] = lambda: None
        self._started: Policy | None = None

    def render(self) -> bytes:
        if (policy := self.policy()) and policy is not self._started:
            self._start_at_zero(policy)
            self._started = policy
            self.note_change()
        if (version := self._version) != self._rendered[0]:
            self._rendered = version, generate_latest(AsInGo(self._registry))
        bounded = self._attempts.render() + self._by_workload.render()
        return generate_latest(self._gauges) + self._rendered[1] + bounded

    def note_change(self) -> None:
        """Makes the next scrape render afresh, after a counter or a histogram has changed."""
        self._version += 1

    def gauge(self, name: str, explanation: str, read: Callable[[], float]) -> None:
        self._gauge(name, explanation).set_function(read)

    def count(self, report: Report, snapshot: Snapshot) -> None:
        for eviction in report.evictions:
            self._count_attempt("background" if eviction.in_progress else "success", eviction)
        self._count_workloads(report, snapshot)
        self._count_saving(report, snapshot)
        if not report.dry_run:
            self._count_ended(report)
            self.open_moves = len(report.in_flight)
        for refusal in report.refusals:
            self._refusals.labels(
                refusal.code.value, account_of(refusal.strategy), refusal.profile
            ).inc()
            if result := _RESULTS.get(refusal.code):
                self._count_attempt(result, refusal)
        for error in report.errors:
            self._errors.labels(account_of(error.strategy), error.profile).inc()
        self.note_change()

    def count_guarded(self, result: str) -> None:
        self._guarded.labels(result).inc()
        self.note_change()

    def count_run(self, result: Report | str, *, every_strategy: bool) -> None:
        """Counts a run by its result.

        An error that names no strategy, such as a ledger that cannot be used, stops them all.
        """
        if isinstance(result, str) or any(not error.strategy for error in result.errors):
            self._runs.labels("failure").inc()
        elif any(not is_team(error.strategy) for error in result.errors):
            self._runs.labels("partial").inc()
        else:
            self._runs.labels("success").inc()
            if every_strategy:  # A run that leaves out a broken strategy must not hide it.
                self._last_success.set_to_current_time()
        self.note_change()

    def _count_ended(self, report: Report) -> None:
        evicted = {eviction.uid for eviction in report.evictions}
        for move in (move for move in report.ended if move.strategy):
            # A plain eviction was counted when it was made, and only its landing has ended.
            if move.uid not in evicted and move.method != MethodName.EVICT:
                self._count_attempt("success" if move.state == "Succeeded" else "error", move)
            if move.predicted_node and move.landed_node not in (None, move.predicted_node):
                self._missed.labels(account_of(move.strategy), move.profile).inc()

    def _count_workloads(self, report: Report, snapshot: Snapshot) -> None:
        """An evacuation counts as it begins, since its pod is gone when it is seen to end."""
        uids = {
            entry.uid
            for entry in report.evictions
            if not entry.in_progress or entry.method == MethodName.EVACUATE
        }
        workloads = Workloads(snapshot)
        for record in map(snapshot.table.by_uid.get, uids):
            if record:
                self._by_workload.count(*workloads.of(record.view).split("/", 1))

    def _count_saving(self, report: Report, snapshot: Snapshot) -> None:
        """A node is in the gain only while pods are on it, so we remember it until it reopens."""
        if not self._emptied and not report.gain:
            return
        prices = {node.name: node.price for node in snapshot.nodes}
        if not report.dry_run:
            gone = sum(price for name, price in self._emptied.items() if name not in prices)
            self._removed.inc(gone * HOURS_IN_A_MONTH)
        closed = {name for group in report.groups if group.deadline for name in group.close_nodes}
        names = {*(self._emptied.keys() & closed), *(report.gain.nodes if report.gain else ())}
        self._emptied = {name: price for name in names if (price := prices.get(name))}
        self._saving.set(sum(self._emptied.values()) * HOURS_IN_A_MONTH)

    def _count_attempt(self, result: str, entry: Eviction) -> None:
        strategy = account_of(entry.strategy)
        self._attempts.count(result, strategy, entry.profile, entry.namespace, entry.node)
        if result == "success":
            self._evictions.labels(strategy, entry.profile).inc()

    def _start_at_zero(self, policy: Policy) -> None:
        """Creates the policy's series, since `increase()` misses the first step of a new one."""
        for profile, step in policy.strategies():
            for metric in (self._evictions, self._errors, self._missed, *self.strategies):
                metric.labels(step.name, profile.name)
            for code in Code:
                self._refusals.labels(code.value, step.name, profile.name)
        for profile in policy.profiles:
            for veto in profile.vetoes:
                self._errors.labels(veto.name, profile.name)
        for webhook, result in product(policy.document.webhooks, ("success", "error")):
            self.webhooks.labels(webhook.name, result)

    def _counter(self, name: str, explanation: str, *labels: str) -> Counter:
        return Counter(f"descheduler_{name}", explanation, labels, registry=self._registry)

    def _gauge(self, name: str, explanation: str, *labels: str) -> Gauge:
        return Gauge(f"descheduler_{name}", explanation, labels, registry=self._gauges)

    def _twins(
        self, name: str, explanation: str, labels: tuple[str, ...], buckets: tuple[float, ...]
    ) -> list[Histogram]:
        """Makes a histogram under its name, and under upstream's older, doubly prefixed one."""
        return [
            Histogram(
                f"{prefix}_{name}_duration_seconds",
                explanation,
                labels,
                buckets=buckets,
                registry=self._registry,
            )
            for prefix in ("descheduler", "descheduler_descheduler")
        ]
