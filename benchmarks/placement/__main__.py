"""Measure the placement model against kube-scheduler. A missed goal is a result, not a failure."""

import argparse
import signal
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from benchmarks.hardware import describe_hardware
from benchmarks.placement.probing import Probe, probe, scoring_of
from benchmarks.placement.scheduler import Scheduler
from benchmarks.placement.summary import summary
from benchmarks.progress import say


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.placement", description=__doc__)
    parser.add_argument("--clusters", type=int, default=200, help="how many (default 200)")
    parser.add_argument(
        "--seed", type=int, default=0, help="the first cluster's; the rest count up"
    )
    flags = parser.parse_args()
    if flags.clusters < 1 or flags.seed < 0:
        parser.error("--clusters must be at least 1, and --seed at least 0")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers end too
    hardware, started = describe_hardware(), time.monotonic()
    probes = _measure(range(flags.seed, flags.seed + flags.clusters))
    print(*summary(probes), f"{time.monotonic() - started:.0f} s on {hardware}", sep="\n")


def _measure(seeds: range) -> list[Probe]:
    """Each way of scoring has a control plane of its own, and they work side by side."""
    # The servers end before the pool is awaited, so an interrupted run stops at once.
    with ThreadPoolExecutor() as pool, ExitStack() as servers:
        runs = []
        for scoring in sorted(set(map(scoring_of, seeds))):
            folder = servers.enter_context(tempfile.TemporaryDirectory(prefix="placement-"))
            scheduler = servers.enter_context(Scheduler(Path(folder), scoring))
            own = [seed for seed in seeds if scoring_of(seed) == scoring]
            runs.append(pool.submit(_probe_each, scheduler, own))
        return [probe for run in runs for probe in run.result()]


def _probe_each(scheduler: Scheduler, seeds: list[int]) -> list[Probe]:
    probes: list[Probe] = []
    for done, seed in enumerate(seeds):
        if done % 10 == 0:
            say(f"{scoring_of(seed)}: {done} of {len(seeds)} clusters")
        probes += probe(scheduler, seed)
    return probes


if __name__ == "__main__":
    main()
