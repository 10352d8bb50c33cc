"""A report as tables for a terminal."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

from host.cluster.snapshot import Snapshot
from host.cycle.report import Notice, Report
from host.output.console import Screen
from host.output.review import Review, notices
from host.output.sections import Line, Section
from host.output.summary import describe_spared, summarize
from host.runs.comparison import Spared

MAX_REFUSALS_OF_A_KIND = 50


def print_report(
    report: Report, spared: Sequence[Spared] = (), snapshot: Snapshot | None = None
) -> None:
    screen, review = Screen(), Review(report, snapshot)
    lines = review.headline() + ([Line(describe_spared(spared))] if spared else [])
    for line in lines:
        screen.say(*line)
    if lines:
        screen.print()
    screen.section(review.risks())
    print_notices(screen, report.warnings, report.errors)
    for section in *review.nodes(), review.workloads():
        screen.section(section)
    _print_moves(screen, review.moves())
    screen.section(review.under_way())
    screen.section(review.groups())
    _print_refusals(screen, report, review.refusals(), spared)
    screen.section(review.summaries(), wrap=True)
    screen.say(summarize(report), "bold")


def print_notices(screen: Screen, warnings: Sequence[Notice], errors: Sequence[Notice]) -> None:
    for section in notices(warnings, errors):
        screen.section(section)


def _print_moves(screen: Screen, moves: Section) -> None:
    """On a terminal, what all rows would repeat is said once."""
    rows, notes = [list(row) for row in moves.rows], []
    if screen.wraps and rows[1:]:
        if len(whys := {(strategy, reason) for *_, strategy, reason in rows}) == 1:
            notes.append(f"All by {': '.join(filter(None, whys.pop()))}.")
            rows = [[*row[:-2], "", ""] for row in rows]
        nodes = {node for row in rows for node in row[1:3] if node}
        if len(domains := {node.partition(".")[2] for node in nodes}) == 1 and any(domains):
            domain = f".{domains.pop()}"
            if not domain[-1].isdigit():
                notes.append(f"Nodes end in {domain}.")
                for row in rows:
                    row[1:3] = (node.removesuffix(domain) for node in row[1:3])
    screen.section(moves._replace(rows=rows), note=" ".join(notes))


def _print_refusals(
    screen: Screen, report: Report, refusals: Section, spared: Sequence[Spared]
) -> None:
    for safeguard, alike in groupby(spared, attrgetter("safeguard")):
        rows = [(s.eviction.label, s.eviction.strategy, s.why) for s in alike]
        title, headings = f"Spared by safety.{safeguard}", ("Pod", "Strategy", "Why it stays")
        screen.table(title, "green", headings, rows[:MAX_REFUSALS_OF_A_KIND], len(rows))
    listed = {(s.eviction.uid, s.eviction.strategy) for s in spared}
    seen, shown = Counter[tuple[str, str]](), []
    for entry, row in zip(report.refusals, refusals.rows, strict=True):
        if (entry.uid, entry.strategy) not in listed:
            seen[entry.strategy, entry.code] += 1
            if seen[entry.strategy, entry.code] <= MAX_REFUSALS_OF_A_KIND:
                shown.append(row)
    screen.table(refusals.title, refusals.colour, refusals.headings, shown, seen.total())
