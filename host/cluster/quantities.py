"""Kubernetes quantities, in exact integer arithmetic."""

import re
from collections.abc import Mapping
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from functools import lru_cache
from math import ceil

Quantity = str | int | float

# Kubernetes stores larger quantities, but counts in 64 bits.
LARGEST = 2**63 - 1

_NANO = 10**9
_SUFFIXES = {unit: Decimal(f"1e{3 * n}") for n, unit in enumerate([*"num", "", *"kMGTPE"], -3)}
_SUFFIXES |= {f"{unit}i": Decimal(1024**power) for power, unit in enumerate("KMGTPE", start=1)}
_QUANTITY = re.compile(
    r"(?P<sign>[-+]?)(?P<number>[0-9]++(\.[0-9]*+)?|\.[0-9]++)"
    r"(?:[eE](?P<exponent>[-+]?[0-9]{1,19})|(?P<suffix>[KMGTPE]i|[numkMGTPE]?))"
)
# Exact for any number of digits, and a large exponent costs nothing.
_EXACT = Context(prec=MAX_PREC, Emin=MIN_EMIN, Emax=MAX_EMAX)
_LARGEST_EXPONENT = 2**31


@lru_cache(maxsize=16384)
def nano_units(quantity: Quantity) -> int:
    """The quantity in billionths, rounded away from zero. Raises ValueError."""
    match = _QUANTITY.fullmatch(str(quantity).strip())
    if match is None:
        raise ValueError(f"{str(quantity)[:60]!r} is not a quantity such as 250m, 2, 512Mi or 1G")
    exponent = max(-_LARGEST_EXPONENT, min(int(match["exponent"] or 0), _LARGEST_EXPONENT))
    number = Decimal(f"{match['number']}e{exponent}")
    units = min(_EXACT.multiply(number, _SUFFIXES[match["suffix"] or ""]), Decimal(LARGEST))
    amount = ceil(_EXACT.multiply(units, _NANO))
    return -amount if match["sign"] == "-" else amount


def exact_amounts(quantities: Mapping[str, Quantity]) -> dict[str, int]:
    return {resource: nano_units(quantity) for resource, quantity in quantities.items()}


def rounded_up(exact: Mapping[str, int]) -> dict[str, int]:
    """Converts billionths to the wire's units: millicores for CPU, whole units for the rest."""
    return {
        resource: min(-(-amount // (10**6 if resource == "cpu" else _NANO)), LARGEST)
        for resource, amount in sorted(exact.items())
    }


def capped(sums: Mapping[str, int]) -> dict[str, int]:
    """Limits each sum to what 64 bits hold.

    A webhook that counts in 64 bits could not decode a request with a larger sum.
    """
    return {resource: min(amount, LARGEST) for resource, amount in sums.items()}


def amounts(quantities: Mapping[str, Quantity]) -> dict[str, int]:
    return rounded_up(exact_amounts(quantities))
