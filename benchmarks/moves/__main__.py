"""Measure closing nodes, surge and steering. A missed goal is a result, not a failure."""

import argparse
import signal
import tempfile
from pathlib import Path

from benchmarks.figures import Figure, table
from benchmarks.hardware import describe_hardware
from benchmarks.moves import admission, landing, room, saving, spot_wave, surge
from benchmarks.moves.stage import Options
from benchmarks.progress import say

PARTS = {
    "room": room.measure,
    "surge": surge.measure,
    "landing": landing.measure,
    "admission": admission.measure,
    "spot-wave": spot_wave.measure,
    "saving": saving.measure,
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.moves", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=PARTS, default=list(PARTS))
    add("--percent", type=int, default=100, help="of the usual nodes and moves (default 100)")
    add("--cache", type=Path, metavar="DIR", help="keeps the loaded cluster for the next time")
    flags, hardware = parser.parse_args(), describe_hardware()
    if flags.percent < 5:
        parser.error("--percent must be 5 or more")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers end too
    figures: list[Figure] = []
    with tempfile.TemporaryDirectory(prefix="benchmarks-") as scratch:
        options = Options(Path(scratch), flags.cache or Path(scratch), flags.percent)
        for part in flags.only:
            say(part)
            for figure in PARTS[part](options):
                say(f"{figure.measure}: {figure.value} {figure.unit} ({figure.basis})")
                figures.append(figure)
    print(f"{table(figures)}\n\n{hardware}")


if __name__ == "__main__":
    main()
