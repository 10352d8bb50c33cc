"""Patterns for annotation keys, in which `*` matches anything."""

import re
from collections.abc import Iterable


def matcher_of(patterns: Iterable[str]) -> re.Pattern[str] | None:
    """Compiles the patterns into one expression, or returns None if there are none."""
    options = [re.escape(pattern).replace(r"\*", ".*") for pattern in patterns]
    return re.compile("|".join(options)) if options else None
