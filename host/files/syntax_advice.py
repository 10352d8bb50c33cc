"""The likely cause of a syntax error, which a parser's own words seldom give away."""

import re

# Parsers often notice a fault a line or two after it.
_LINES_BEFORE = 2
_CAUSES = (
    (rb"^\s*```", "remove the Markdown fence"),
    (rb"^ *\t", "indent with spaces, not tabs"),
    (rb"\{\{", "render the Helm template first"),
    (rb"\xc2\xa0", "replace the no-break spaces here, left by pasting, with plain ones"),
    (rb"^\s*(//|/\*)", "start a comment with #"),
    (rb"^(Warning|[Ee]rror)\b", "remove the messages that kubectl printed"),
)


def advice_on(data: bytes, row: int) -> str:
    """Returns a clause to append to the error at this row, counted from 0, or else ""."""
    for line in reversed(data.split(b"\n", row + 1)[max(row - _LINES_BEFORE, 0) : row + 1]):
        for pattern, advice in _CAUSES:
            if re.search(pattern, line[:1000]):
                return f"; {advice}"
    return ""
