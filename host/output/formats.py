"""Printing a report in the format that was asked for."""

import json
from collections.abc import Sequence

import msgspec

from host.cluster.snapshot import Snapshot
from host.cycle.report import Report
from host.runs.comparison import Spared


def as_json(value: object) -> str:
    """Encodes the value in ASCII, so that no name or reason can act on a terminal."""
    return json.dumps(msgspec.to_builtins(value), indent=2)


def print_result(
    report: Report, output: str, spared: Sequence[Spared] = (), snapshot: Snapshot | None = None
) -> None:
    if output == "json":
        print(as_json(report))
    elif output == "table":
        from host.output.table import print_report

        print_report(report, spared, snapshot)
