"""Figures, their goals, and the table that shows them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from benchmarks.cluster_file import Json


class MeasurementError(Exception):
    """The program failed, or did other work than the figure is about."""


@dataclass(frozen=True)
class Figure:
    measure: str
    value: float | None
    unit: str = ""
    at_most: float | None = None
    basis: str = ""
    raw: Json = field(default_factory=dict)

    @property
    def verdict(self) -> str:
        if self.value is None:
            return "not measured"
        if self.at_most is None:
            return ""
        return "met" if self.value <= self.at_most else "missed"


def ratio(
    measure: str, ours: float, reference: float | None, unit: str, at_most: float, raw: Json
) -> Figure:
    if not reference:
        return Figure(measure, None, "x", at_most, _amount(ours, unit), raw)
    basis = f"{_amount(ours, unit)} / {_amount(reference, unit)}"
    return Figure(measure, ours / reference, "x", at_most, basis, raw)


def table(figures: Iterable[Figure]) -> str:
    """In Markdown, ready for the docs."""
    rows = [("Measure", "Figure", "Goal", "Result", "From")]
    for figure in figures:
        value = "" if figure.value is None else _amount(figure.value, figure.unit)
        goal = "" if figure.at_most is None else f"<= {_amount(figure.at_most, figure.unit)}"
        rows.append((figure.measure, value, goal, figure.verdict, figure.basis))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [" | ".join(map(str.ljust, row, widths)) for row in rows]
    lines.insert(1, " | ".join("-" * width for width in widths))
    return "\n".join(f"| {line} |" for line in lines)


def _amount(value: float, unit: str) -> str:
    number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{number} {unit}".strip()
