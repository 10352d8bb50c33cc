"""Several cycles on a snapshot, to see whether a policy comes to rest."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from host.cluster.snapshot import Snapshot
from host.cycle.gain import empty_among, gain_from
from host.cycle.ledger.stores import LedgerError, MemoryLedger
from host.cycle.limits.disruption_budgets import DisruptionBudgets
from host.cycle.limits.per_cycle import Spent
from host.cycle.ports import DryEffects, Meter, Usage
from host.cycle.report import Code, Eviction, Gain, Notice, Report
from host.cycle.workloads import Workloads
from host.errors import ClusterError
from host.runs.rescheduling import after, after_shutdowns, with_changes
from host.runs.scene import Scene
from webhook_sdk import Pod, UsageQuery
from webhook_sdk.shapes import Record

# These refusals pass by themselves, so a cycle that met one has not shown that nothing more will
# move.
_PASSING = (
    Code.RATE_LIMIT,
    Code.OUTSIDE_WINDOW,
    Code.COOLDOWN,
    Code.PAUSED,
    Code.CLUSTER_UNHEALTHY,
)


class CycleSummary(Record, frozen=True, kw_only=True):
    number: int
    now: datetime
    evictions: list[Eviction]
    refusal_counts: dict[str, int]
    pending: int


class Loop(Record, frozen=True, kw_only=True):
    workload: str
    strategies: list[str]
    evictions: int


class Simulation(Record, frozen=True, kw_only=True):
    # Settles, Loops or Undecided.
    verdict: str
    settles_after: int | None
    loops: list[Loop]
    # Replacements that found no node.
    stranded: list[str]
    cycles: list[CycleSummary]
    errors: list[Notice]
    warnings: list[Notice]
    # What the cycles have gained and the last has not lost again.
    gain: Gain | None


@dataclass
class _MovingMeter:
    """Moves a pod's measured usage along with it. A Prometheus sample cannot be split."""

    meter: Meter
    moves: list[tuple[Eviction | Pod, Pod | None]] = field(default_factory=list)

    def measure(self, query: UsageQuery) -> Usage:
        usage = self.meter.measure(query)
        nodes, pods = {name: Counter(used) for name, used in usage.nodes.items()}, dict(usage.pods)
        for entry, replacement in self.moves:
            used = pods.pop((entry.namespace, entry.name), {})
            nodes.get(entry.node, Counter()).subtract(used)
            if replacement and used:
                pods[replacement.namespace, replacement.name] = used
                nodes.get(replacement.node, Counter()).update(used)
        moved = {name: dict(used) for name, used in nodes.items()}
        return Usage(moved, pods, usage.loads, usage.warnings)

    def prices(self, query: str) -> Mapping[str, str]:
        return self.meter.prices(query)


def simulate(
    scene: Scene, cycles: int, interval: timedelta, progress: Callable[[str], None]
) -> Simulation:
    try:
        ledger = MemoryLedger(scene.ports.ledger.load(), scene.ports.ledger.pause)
    except LedgerError as error:
        raise ClusterError(str(error)) from None
    meter = _MovingMeter(scene.ports.meter)
    scene = scene.with_ports(meter=meter, ledger=ledger)
    scoring = scene.policy.document.safety.scoring_by_scheduler
    history, total = _CycleLog(), Report(now=scene.now, dry_run=True)
    for number in range(1, cycles + 1):
        progress(f"Cycle {number} of {cycles}")
        effects = DryEffects()
        report = scene.with_ports(effects=effects).with_extent(spent=Spent()).plan()
        history.note(number, report, scene)
        born = scene.now + min(timedelta(seconds=1), interval)
        snapshot, ended = after_shutdowns(with_changes(scene.snapshot, effects.actions))
        snapshot, replacements = after(snapshot, report.evictions, born, scoring)
        history.born_in |= {pod.uid: number for pod in replacements.values()}
        meter.moves += [(pod, None) for pod in ended]
        meter.moves += [(entry, replacements.get(entry.uid)) for entry in report.evictions]
        scene = replace(scene, snapshot=snapshot, now=scene.now + interval)
        history.close(number, report, scene)
        total.extend(
            Report(now=report.now, dry_run=True, errors=report.errors, warnings=report.warnings)
        )
    return history.conclude(total, scene.priced_snapshot())


class _CycleLog:
    def __init__(self) -> None:
        self.born_in: dict[str, int] = {}
        self._cycles: list[CycleSummary] = []
        self._stranded: list[str] = []
        self._evicted: dict[str, list[str]] = defaultdict(list)
        self._repeats: dict[str, list[int]] = defaultdict(list)
        self._cooling: set[str] = set()
        self._held = False
        self._emptied: set[str] = set()
        self._served: set[str] = set()

    def note(self, number: int, report: Report, scene: Scene) -> None:
        """Notes a cycle's evictions. A restart of a pod that has lived a while is not a repeat."""
        workloads, pods = (
            Workloads(scene.snapshot),
            {r.view.uid: r.view for r in scene.snapshot.pods},
        )
        for entry in report.evictions:
            workload, born = workloads.of(pods[entry.uid]), self.born_in.get(entry.uid)
            self._evicted[workload].append(entry.strategy)
            if entry.predicted_node == entry.node and entry.intent == "Move":
                born = number
            if born is not None and (entry.intent == "Move" or born == number - 1):
                self._repeats[workload].append(number)
        budgets = DisruptionBudgets(scene.snapshot)
        held = [
            r for r in report.refusals if r.code in _PASSING and not budgets.answer(pods[r.uid])
        ]
        self._held = bool(held) or any(move.state == "Queued" for move in report.in_flight)
        self._cooling = {workloads.of(pods[r.uid]) for r in held if r.code is Code.COOLDOWN}

    def close(self, number: int, report: Report, scene: Scene) -> None:
        waiting = (
            r.view for r in scene.snapshot.pods if not r.view.node and r.view.uid in self.born_in
        )
        self._stranded = [f"{pod.namespace}/{pod.name}" for pod in waiting]
        if report.gain:
            self._emptied.update(report.gain.nodes)
            self._served.update(report.gain.pending_pods)
        counts = dict(Counter(refusal.code.value for refusal in report.refusals))
        self._cycles.append(
            CycleSummary(
                number=number,
                now=report.now,
                evictions=report.evictions,
                refusal_counts=counts,
                pending=len(self._stranded),
            )
        )

    def conclude(self, total: Report, snapshot: Snapshot) -> Simulation:
        """Sums a simulation up.

        A workload loops if its replacements are still evicted, or only a cooldown stops that.
        """
        last = self._cycles[-1]
        looping = {
            w for w, numbers in self._repeats.items() if numbers[1:] and numbers[-1] == last.number
        }
        looping |= self._cooling & self._evicted.keys()
        loops = [
            Loop(
                workload=w,
                strategies=sorted(set(self._evicted[w])),
                evictions=len(self._evicted[w]),
            )
            for w in sorted(looping)
        ]
        busy = last.evictions or self._held
        verdict = "Loops" if loops else "Undecided" if busy or total.errors else "Settles"
        settles_after = max((cycle.number for cycle in self._cycles if cycle.evictions), default=0)
        return Simulation(
            verdict=verdict,
            settles_after=settles_after if verdict == "Settles" else None,
            loops=loops,
            stranded=self._stranded,
            cycles=self._cycles,
            errors=total.errors,
            warnings=total.warnings,
            gain=self._gain(snapshot),
        )

    def _gain(self, snapshot: Snapshot) -> Gain | None:
        waiting = {f"{r.view.namespace}/{r.view.name}" for r in snapshot.pods if not r.view.node}
        emptied = empty_among(self._emptied, snapshot.pods)
        return gain_from(emptied, self._served - waiting, snapshot)
