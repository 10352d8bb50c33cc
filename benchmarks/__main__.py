"""Measure the host against its goals. Needs Linux. A missed goal is a result, not a failure."""

import argparse
import json
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import yaml

from benchmarks.figures import Figure, MeasurementError, table
from benchmarks.generator import node_count
from benchmarks.hardware import describe_hardware
from benchmarks.parts import (
    busy,
    eligible,
    growth,
    inspection,
    ledger,
    packing,
    plan,
    reaction,
    remote,
    service,
    single,
    startup,
)
from benchmarks.progress import say
from benchmarks.setting import LARGE_FACTOR, Setting

PARTS = {
    "service": service.measure,
    "single": single.measure,
    "busy": busy.measure,
    "ledger": ledger.measure,
    "growth": growth.measure,
    "plan": plan.measure,
    "inspect": inspection.measure,
    "packing": packing.measure,
    "remote": remote.measure,
    "eligible": eligible.measure,
    "startup": startup.measure,
    "reaction": reaction.measure,
}


def main() -> int:
    flags, hardware = _read_flags(), describe_hardware()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers end too
    figures: list[Figure] = []
    seconds: dict[str, float] = {}
    failures: dict[str, str] = {}
    with tempfile.TemporaryDirectory(prefix="benchmarks-") as scratch:
        setting = _setting(flags, Path(scratch))
        for part in flags.only:
            started = time.monotonic()
            try:
                for figure in _measure(part, setting, failures):
                    figures.append(figure)
            except KeyboardInterrupt:  # the figures so far took minutes
                failures[part] = "interrupted"
                break
            seconds[part] = round(time.monotonic() - started, 1)
    print(f"{table(figures)}\n\n{hardware}")
    if flags.json:
        result = {
            "command": sys.argv[1:],
            "hardware": hardware,
            "figures": [asdict(figure) | {"verdict": figure.verdict} for figure in figures],
            "part_seconds": seconds,
            "failures": failures,
        }
        flags.json.write_text(json.dumps(result, indent=2) + "\n")
    return 1 if failures else 0


def _measure(part: str, setting: Setting, failures: dict[str, str]) -> Iterator[Figure]:
    """One part's failure does not cost the figures of the others."""
    try:
        yield from PARTS[part](setting)
    except (MeasurementError, AssertionError) as error:  # the test support asserts
        say(f"{part} failed: {error}")
        failures[part] = str(error)
        yield Figure(part, None, basis="it failed")


def _setting(flags: argparse.Namespace, scratch: Path) -> Setting:
    return Setting(
        scratch=scratch,
        cache=flags.cache or scratch,
        policy=yaml.safe_load(flags.policy.read_text()),
        nodes=flags.nodes,
        seed=flags.seed,
        cluster_file=flags.cluster,
        large_cluster_file=flags.large_cluster,
        peer=flags.peer,
        interval=flags.interval,
    )


def _read_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--peer", type=_file, metavar="BINARY", help="an upstream descheduler to compare with")
    add(
        "--nodes", type=node_count, default=1000, metavar="N",
        help=f"of the generated cluster (default 1000); the large one has {LARGE_FACTOR} times N",
    )  # fmt: skip
    add("--seed", type=int, default=0, help="of the generated clusters")
    add("--cluster", type=_file, metavar="FILE", help="a List in JSON, instead of a generated one")
    add("--large-cluster", type=_file, metavar="FILE", help="the like, for the large cluster")
    add("--policy", type=_file, default=Path(__file__).with_name("policy.yaml"), metavar="FILE")
    add("--only", type=_parts, default=list(PARTS), metavar="PART,...", help=", ".join(PARTS))
    add("--interval", type=float, default=10, metavar="SECONDS", help="of cycles (default 10)")
    add("--cache", type=Path, metavar="DIR", help="keeps loaded clusters for the next time")
    add("--json", type=Path, metavar="FILE", help="also write the figures, with their raw data")
    flags = parser.parse_args()
    if flags.large_cluster and not flags.cluster:
        parser.error("--large-cluster needs --cluster")
    if not flags.interval > 0:
        parser.error("--interval must be above 0")
    if flags.json and not flags.json.parent.is_dir():
        parser.error(f"--json: there is no folder {flags.json.parent}")
    return flags


def _file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"there is no file {text}")
    return Path(text).absolute()


def _parts(text: str) -> list[str]:
    names = text.split(",")
    if unknown := [name for name in names if name not in PARTS]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(PARTS)}")
    return names


if __name__ == "__main__":
    sys.exit(main())
