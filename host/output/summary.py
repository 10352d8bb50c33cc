"""A report in one line."""

from collections import Counter

from host.pipeline.report import Report
from host.text import counted


def summarize(report: Report) -> str:
    verb = "would be evicted" if report.dry_run else "evicted"
    summary = f"{counted(len(report.evictions), 'pod')} {verb}, {len(report.refusals):,} refused"
    if codes := Counter(refusal.code for refusal in report.refusals).most_common():
        summary += f" ({', '.join(f'{count:,} {code}' for code, count in codes)})"
    return f"{summary}, {counted(len(report.errors), 'error')}."
