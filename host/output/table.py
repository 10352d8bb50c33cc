"""A report as tables for a terminal."""

import sys
from collections import Counter
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from host.output.summary import summarize
from host.pipeline.report import Eviction, Notice, Report
from host.text import printable

MAX_ROWS = 1000
MAX_REFUSALS_OF_A_KIND = 50
_UNWRAPPED = 2000


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit with 1, which means a failed strategy


def stdout_console() -> Console:
    """In a pipe or a log, each row stays on one line for grep."""
    width = None if sys.stdout.isatty() else _UNWRAPPED
    return _Console(width=width, highlight=False, markup=False, emoji=False)


def print_report(report: Report) -> None:
    console = stdout_console()
    evictions = [(_pod(e), e.node, e.strategy, e.reason) for e in report.evictions[:MAX_ROWS]]
    title = "Would evict" if report.dry_run else "Evicted"
    print_table(
        console,
        title,
        "red",
        ("Pod", "Node", "Strategy", "Reason"),
        evictions,
        len(report.evictions),
    )
    seen: Counter[tuple[str, str]] = Counter()
    refusals = []
    for entry in report.refusals:
        seen[entry.strategy, entry.code] += 1
        if seen[entry.strategy, entry.code] <= MAX_REFUSALS_OF_A_KIND:
            refusals.append((_pod(entry), entry.strategy, entry.code.value, entry.message))
    print_table(
        console,
        "Refused",
        "yellow",
        ("Pod", "Strategy", "Code", "Why"),
        refusals,
        len(report.refusals),
    )
    _print_notices(console, "Warnings", "yellow", report.warnings)
    _print_notices(console, "Errors", "red", report.errors)
    console.print(Text(summarize(report), "bold"), soft_wrap=True)


def print_table(
    console: Console,
    title: str,
    colour: str,
    headings: Sequence[str],
    rows: Sequence[Sequence[str]],
    total: int,
) -> None:
    """Cells are outside text, so none is read as markup."""
    if not rows:
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console.print(Text(f"{title} ({total:,})", f"bold {colour}"))
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()), file=console.file)
    if total > len(rows):
        console.print(f"... and {total - len(rows):,} more; -o json lists them all")
    console.print()


def _print_notices(console: Console, title: str, colour: str, notices: list[Notice]) -> None:
    rows = [(notice.profile, notice.strategy, notice.message) for notice in notices[:MAX_ROWS]]
    print_table(console, title, colour, ("Profile", "Strategy", "Message"), rows, len(notices))


def _pod(entry: Eviction) -> str:
    return f"{entry.namespace}/{entry.name}" if entry.name else f"UID {entry.uid}"
