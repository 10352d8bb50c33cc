"""A report in one line."""

from collections import Counter
from collections.abc import Sequence

from host.cycle.report import Gain, Report
from host.runs.comparison import Spared
from host.strategies.pods import first_few
from host.text import counted

_MOVES = {"Surge": "surge", "Evict": "eviction"}


def summarize(report: Report) -> str:
    verb, began = ("would be evicted", "would begin") if report.dry_run else ("evicted", "begun")
    begun = Counter(
        _MOVES.get(entry.method, "migration") for entry in report.evictions if entry.in_progress
    )
    queued = sum(move.state == "Queued" for move in report.in_flight)
    summary = f"{counted(len(report.evictions) - begun.total(), 'pod')} {verb}, "
    summary += "".join(f"{counted(count, kind)} {began}, " for kind, count in begun.items())
    summary += f"{queued:,} queued, " if queued else ""
    summary += f"{len(report.refusals):,} refused"
    if codes := Counter(refusal.code for refusal in report.refusals).most_common():
        summary += f" ({', '.join(f'{count:,} {code}' for code, count in codes)})"
    return f"{summary}, {counted(len(report.errors), 'error')}."


def describe_gain(gain: Gain, *, would: bool = True) -> str:
    free, start = ("would free", "start") if would else ("frees", "starts")
    parts = []
    if gain.nodes:
        size = f"{round(gain.cpus, 1):,g} CPUs"
        size += f" and {counted(gain.gpus, 'GPU')}" if gain.gpus else ""
        parts.append(f"{free} {counted(len(gain.nodes), 'node')} with {size}")
    if pods := gain.pending_pods:
        start = f"would {start}" if would and not parts else start
        parts.append(f"{start} {counted(len(pods), 'Pending pod')}: {first_few(pods)}")
    text = f"This {', and '.join(parts)}."
    if gain.saving_per_month is None:
        return text
    text += f" Removing {'those nodes' if gain.nodes[1:] else 'that node'} "
    text += f"{'would save' if would else 'saves'} {gain.saving_per_month:,.2f} a month"
    if unpriced := gain.unpriced_nodes:
        text += f", not counting {counted(len(unpriced), 'node')} with no price"
    return f"{text}."


def describe_price(hourly: float | None) -> str:
    return "" if hourly is None else f"{hourly:,.4f}".removesuffix("0")


def describe_spared(spared: Sequence[Spared]) -> str:
    counts = Counter(entry.safeguard for entry in spared).most_common()
    shares = ", ".join(f"{count:,} by {safeguard}" for safeguard, count in counts)
    return f"Safeguards spare {counted(len(spared), 'pod')} that upstream would evict: {shares}."
