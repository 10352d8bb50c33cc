"""One self-contained HTML page: a headline, tables and the chart of the nodes."""

import base64
import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from host.cluster.snapshot import Snapshot
from host.cycle.report import Report
from host.output.node_chart import NodeChart
from host.output.review import Review, notices
from host.output.sections import Line, Section

_ASSETS = Path(__file__).parent / "assets"


def render_plan(report: Report, snapshot: Snapshot) -> str:
    review = Review(report, snapshot)
    when = f"As of {report.now.isoformat(timespec='seconds')}. Nothing has been evicted."
    parts: list[Section | NodeChart] = [review.risks(), *notices(report.warnings, report.errors)]
    parts += NodeChart(snapshot, report), review.workloads(), review.moves(), review.under_way()
    parts += review.groups(), review.refusals(), review.summaries()
    return render_page("Eviction plan", [*review.headline(), Line(when, "dim")], parts)


def render_page(title: str, headline: Sequence[Line], parts: Iterable[Section | NodeChart]) -> str:
    """Names and reasons are only ever data: the script sets them as text, and no other may run.

    A section's id is its title, in lower case with hyphens. A cell keeps its line breaks.
    """
    shown = [
        part.data() if isinstance(part, NodeChart) else part.without_empty_columns()._asdict()
        for part in parts
        if isinstance(part, NodeChart) or part.rows
    ]
    data = {"title": title, "headline": headline, "parts": shown}
    script, style = (
        (_ASSETS / name).read_text(encoding="utf-8") for name in ("page.js", "page.css")
    )
    pieces = {
        "POLICY": f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}",
        "STYLE": style,
        "SCRIPT": script,
        "DATA": json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    }
    template = (_ASSETS / "page.html").read_text(encoding="utf-8")
    return re.sub(r"@([A-Z]+)@", lambda match: pieces[match[1]], template)


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
