"""A window on one line, as an annotation holds it: `Mon-Fri 22:00-06:00 Europe/Berlin`."""

import re
from functools import cache
from typing import get_args
from zoneinfo import available_timezones

from host.policy.safety import TIME_OF_DAY, Day, Window
from webhook_sdk import ArgumentError

_LONGEST = 200
_DAYS: tuple[Day, ...] = get_args(Day)
_DAY = f"(?:{'|'.join(_DAYS)})"
_SPAN = f"{_DAY}(?:-{_DAY})?"
_WINDOW = re.compile(
    rf"(?:(?P<days>{_SPAN}(?:, ?{_SPAN})*) )?"
    rf"(?:(?P<start>{TIME_OF_DAY})-(?P<end>{TIME_OF_DAY}) )?"
    r"(?:(?P<zone>[a-z]\S*) )?",
    re.IGNORECASE | re.ASCII,
)
_EXPECTED = 'expected days, hours or both, as in "Mon-Fri 22:00-06:00 Europe/Berlin"'

_zones = cache(available_timezones)


def parse_window(text: str) -> Window:
    """Parses the value of a window annotation. Raises ValueError."""
    found = len(text) <= _LONGEST and _WINDOW.fullmatch(f"{' '.join(text.split())} ")
    if not found:
        raise ValueError(_EXPECTED)
    if (zone := found["zone"] or "UTC") not in _zones():
        raise ValueError(f"{zone!r} is no time zone; {_EXPECTED}")
    spans = re.findall(_SPAN, (found["days"] or "").title())
    days = tuple(day for span in spans for day in _days_in(span))
    try:
        return Window(
            days=days, start=found["start"] or "00:00", end=found["end"] or "24:00", time_zone=zone
        )
    except ArgumentError:
        raise ValueError("its hours must start before 24:00, and end at another time") from None


def _days_in(span: str) -> list[Day]:
    """`Fri-Mon` runs over the weekend."""
    first, last = _DAYS.index(span[:3]), _DAYS.index(span[-3:])
    return [_DAYS[(first + ahead) % 7] for ahead in range((last - first) % 7 + 1)]
