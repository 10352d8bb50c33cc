"""Tables that read well at any width. Cells are outside text, so none is read as markup."""

import os
import sys
from collections.abc import Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from host.output.sections import Section
from host.text import printable

MAX_ROWS = 1000
_INDENT = "    "


class Screen(Console):
    def __init__(self) -> None:
        super().__init__(highlight=False, markup=False, emoji=False)
        # In a pipe or a log, each row stays on one line for grep, unless a width is given.
        self.wraps = sys.stdout.isatty() or "COLUMNS" in os.environ

    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit with 1, which here means that a strategy failed.

    def say(self, text: str, style: str = "") -> None:
        self.print(Text(printable(text, 2000), style), soft_wrap=not self.wraps)

    def section(self, section: Section, *, note: str = "", wrap: bool = False) -> None:
        title, colour, headings, rows, _ = section.without_empty_columns()
        self.table(title, colour, headings, rows, note=note, wrap=wrap)

    def table(
        self,
        title: str,
        colour: str,
        headings: Sequence[str],
        rows: Sequence[Sequence[str]],
        total: int | None = None,
        *,
        note: str = "",
        wrap: bool = False,
    ) -> None:
        """The columns that do not fit go below the others. With `wrap` they do so in a pipe too."""
        if not rows:
            return
        total = len(rows) if total is None else total
        lines = [list(headings), *([printable(cell) for cell in row] for row in rows[:MAX_ROWS])]
        widths = [max(cell_len(line[column]) for line in lines) for column in range(len(headings))]
        beside = len(headings)
        wrap = wrap or self.wraps
        # A narrow gap is easier to read than a second line for each row.
        gap = 1 if wrap and beside - 1 <= self.width - sum(widths) < 2 * (beside - 1) else 2
        while wrap and beside > 1 and sum(widths[:beside]) + gap * (beside - 1) > self.width:
            beside -= 1
        self.say(f"{title} ({total:,})", f"bold {colour}")
        if note:
            self.say(note, "dim")
        for number, line in enumerate(lines):
            cells = (
                cell + " " * (width - cell_len(cell))
                for cell, width in zip(line[:beside], widths, strict=False)
            )
            self.print(
                Text((" " * gap).join(cells).rstrip(), "" if number else "underline"),
                soft_wrap=True,
            )
            if number and (below := ": ".join(filter(None, line[beside:]))):
                for part in Text(below).wrap(self, max(self.width - len(_INDENT), 1)):
                    self.print(Text(_INDENT + part.plain.rstrip(), "dim"), soft_wrap=True)
        if total >= len(lines):
            self.say(f"... and {total - len(lines) + 1:,} more; -o json lists them all")
        self.print()
