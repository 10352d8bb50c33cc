"""The CPU of `inspect` beyond reading the cluster, and how it grows."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure, MeasurementError, ratio
from benchmarks.plan_run import HOST, run_whole
from benchmarks.progress import say
from benchmarks.setting import Setting

_GOAL_SECONDS, _GOAL_RATIO = 15, 6
_READ = """
import sys
from host.cluster.snapshot_file import load_snapshot
from host.memory import short_collections
with short_collections():
    load_snapshot(sys.argv[1])
"""


def measure(setting: Setting) -> Iterator[Figure]:
    small = _beyond_reading(setting, setting.cluster)
    yield Figure("inspect, CPU beyond reading", small, "s", _GOAL_SECONDS)
    if setting.large_cluster:
        large = _beyond_reading(setting, setting.large_cluster)
        yield ratio(
            "inspect, CPU beyond reading, large / small", large, small, "s", _GOAL_RATIO, {}
        )


def _beyond_reading(setting: Setting, cluster: Path) -> float:
    say(f"inspect: {cluster.name}")
    reading, _ = run_whole(setting, sys.executable, "-c", _READ, cluster)
    whole, output = run_whole(setting, HOST, "inspect", f"--snapshot={cluster}", "-o", "json")
    if not json.loads(output)["nodes"]:
        raise MeasurementError("the inspection saw no nodes")
    return whole.cpu_seconds - reading.cpu_seconds
