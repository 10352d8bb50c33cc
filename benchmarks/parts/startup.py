"""`plan` on a cluster so small that the time is nearly all imports."""

from collections.abc import Iterator
from statistics import median

from benchmarks.figures import Figure
from benchmarks.plan_run import run_plan
from benchmarks.progress import say
from benchmarks.setting import Setting

_NODES, _RUNS = 10, 7


def measure(setting: Setting) -> Iterator[Figure]:
    say("startup")
    policy, cluster = setting.live_policy(), setting.generated(_NODES)
    run_plan(setting, policy, cluster)  # compiles the bytecode
    runs = [run_plan(setting, policy, cluster) for _ in range(_RUNS)]
    times = [run.seconds for run in runs]
    basis = f"median of {_RUNS}, {min(times):.2f} to {max(times):.2f} s"
    raw = {"seconds": times, "cpu_seconds": [run.cpu_seconds for run in runs]}
    yield Figure(f"plan on {_NODES} nodes, whole process", median(times), "s", 0.5, basis, raw)
