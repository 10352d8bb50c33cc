"""What is shown, apart from where: a terminal and the page take the same lines and tables."""

from collections.abc import Sequence
from typing import NamedTuple


class Line(NamedTuple):
    text: str
    # The style is empty, or one of bold, dim, green, yellow and red.
    style: str = ""


class Section(NamedTuple):
    """A table of plain text. One with no rows is left out."""

    title: str
    colour: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    # The heading of a column with few values. The page has a button to filter by each.
    facet: str = ""

    def without_empty_columns(self) -> "Section":
        used = [at for at in range(len(self.headings)) if any(row[at] for row in self.rows)]
        rows = [[row[at] for at in used] for row in self.rows]
        return self._replace(headings=[self.headings[at] for at in used], rows=rows)
