"""The CPU time and memory of a running process and its descendants, from Linux's /proc."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_PROC = Path("/proc")
_IDLE_CORES = 0.15


class Usage(NamedTuple):
    cpu_seconds: float
    peak_mib: float


def usage_of(pid: int) -> Usage:
    """The peak is the sum of each live process's own, so it errs on the high side."""
    stats: dict[str, list[str]] = {}
    for file in _PROC.glob("[0-9]*"):
        with suppress(OSError):  # it has just ended
            stats[file.name] = (file / "stat").read_text().rpartition(")")[2].split()
    ticks, kib, pending = 0, 0, [str(pid)]
    while pending:
        name = pending.pop()
        pending += [other for other, fields in stats.items() if fields[1] == name]
        ticks += sum(map(int, stats[name][11:15]))  # its own, and that of children that ended
        with suppress(OSError):
            status = (_PROC / name / "status").read_text()
            kib += sum(map(int, re.findall(r"VmHWM:\s*(\d+)", status)))
    return Usage(ticks / os.sysconf("SC_CLK_TCK"), kib / 1024)


def wait_until_idle(pid: int, most_seconds: int) -> None:
    for _ in range(2 * most_seconds):
        before = usage_of(pid).cpu_seconds
        time.sleep(0.5)
        if usage_of(pid).cpu_seconds - before < _IDLE_CORES / 2:
            return
