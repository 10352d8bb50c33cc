"""How `plan` grows from the cluster to the large cluster."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from benchmarks.cluster_file import write_items
from benchmarks.figures import Figure, MeasurementError, ratio
from benchmarks.hard_cases import budgets_exhausted, nothing_fits
from benchmarks.plan_run import PlanRun, median_plan
from benchmarks.progress import say
from benchmarks.setting import Setting

_CASES = {"normal": None, "no pod fits": nothing_fits, "PDBs exhausted": budgets_exhausted}


def measure(setting: Setting) -> Iterator[Figure]:
    if setting.large_cluster is None:
        yield Figure("plan, large / small", None, basis="--cluster needs --large-cluster")
        return
    for case in _CASES:
        say(f"plan: {case}")
        small = _run(setting, case, setting.cluster)
        large = _run(setting, case, setting.large_cluster)
        raw = {"small": asdict(small), "large": asdict(large)}
        yield ratio(f"plan, {case}, time, large / small", large.seconds, small.seconds, "s", 6, raw)
        yield ratio(
            f"plan, {case}, memory, large / small", large.peak_mib, small.peak_mib, "MiB", 5, {}
        )


def _run(setting: Setting, case: str, cluster: Path) -> PlanRun:
    policy, change = setting.live_policy(), _CASES[case]
    file = write_items(setting.new_file(".json"), change(cluster)) if change else cluster
    run = median_plan(setting, policy, file)
    if change:
        file.unlink()
    if change and run.evictions:
        raise MeasurementError(f"{case}, yet the plan has {run.evictions} evictions")
    return run
