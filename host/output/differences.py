"""A comparison of two policies, for a terminal or as Markdown."""

from collections.abc import Sequence

from host.cycle.report import Gain
from host.output.console import Screen
from host.output.markdown import Markdown
from host.runs.comparison import Comparison
from host.text import counted

_NO_GAIN = Gain(nodes=[], cpus=0, gpus=0, pending_pods=[])


def print_comparison(comparison: Comparison, output: str) -> None:
    page = Markdown() if output == "markdown" else Screen()
    for title, colour, last_heading, entries in (
        ("Newly evicted", "red", "Why it stayed before", comparison.newly_evicted),
        ("Spared", "green", "Why it stays now", comparison.spared),
    ):
        rows = [
            (e.label + " (queued)" * e.queued, e.node, e.strategy, e.reason, e.kept_because)
            for e in entries
        ]
        page.table(title, colour, ("Pod", "Node", "Strategy", "Reason", last_heading), rows)
    old, new = comparison.old, comparison.new
    if old.gain or new.gain:
        _print_gains(page, old.gain or _NO_GAIN, new.gain or _NO_GAIN)
    for title, colour, before, after in (
        ("Warnings", "yellow", old.warnings, new.warnings),
        ("Errors", "red", old.errors, new.errors),
    ):
        policies = dict.fromkeys(before, "old") | dict.fromkeys(after, "new")
        policies |= dict.fromkeys(set(before) & set(after), "both")
        notices = [(which, n.profile, n.strategy, n.message) for n, which in policies.items()]
        page.table(title, colour, ("Policy", "Profile", "Strategy", "Message"), notices)
    page.say(_conclusion(comparison), "bold")


def _print_gains(page: Markdown | Screen, old: Gain, new: Gain) -> None:
    rows: list[Sequence[str]] = [
        (
            policy,
            f"{len(gain.nodes):,}",
            f"{round(gain.cpus, 1):,g}",
            f"{gain.gpus:,}",
            f"{len(gain.pending_pods):,}",
            _saving(gain),
        )
        for policy, gain in (("old", old), ("new", new))
    ]
    headings = "Policy", "Nodes freed", "CPUs", "GPUs", "Pods started", "Saving a month"
    page.table("Gain", "green", headings, rows)
    rows = [
        (name, what, policy)
        for policy, one, other in (("new", new, old), ("old", old, new))
        for what, names in (
            ("node is freed", set(one.nodes) - set(other.nodes)),
            ("Pending pod starts", set(one.pending_pods) - set(other.pending_pods)),
        )
        for name in sorted(names)
    ]
    page.table("Gained by only one policy", "green", ("Name", "Gain", "Policy"), rows)


def _saving(gain: Gain) -> str:
    if gain.nodes and gain.saving_per_month is None:
        return "unknown"
    return f"{'at least ' if gain.unpriced_nodes else ''}{gain.saving_per_month or 0:,.2f}"


def _conclusion(comparison: Comparison) -> str:
    total = counted(comparison.new.eviction_count, "pod")
    more, fewer = len(comparison.newly_evicted), len(comparison.spared)
    text = (
        f"The new policy would evict {total}: {more:,} newly evicted, {fewer:,} spared, "
        f"{comparison.evicted_by_both:,} as before."
    )
    failed = comparison.old.errors or comparison.new.errors
    return f"{text} The errors leave this comparison incomplete." if failed else text
