"""Kubernetes quantities, in exact integer arithmetic."""

import re
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache
from math import ceil

Quantity = str | int | float

_NANO = 10**9
_LARGEST = 2**63 - 1
_SUFFIXES = {"n": Fraction(1, 10**9), "u": Fraction(1, 10**6), "m": Fraction(1, 10**3)}
_SUFFIXES |= {unit: Fraction(1000**power) for power, unit in enumerate(["", *"kMGTPE"])}
_SUFFIXES |= {f"{unit}i": Fraction(1024**power) for power, unit in enumerate("KMGTPE", start=1)}
_QUANTITY = re.compile(
    r"(?P<sign>[-+]?)(?P<number>[0-9]{1,64}(\.[0-9]{0,64})?|\.[0-9]{1,64})"
    r"(?:[eE](?P<exponent>[-+]?[0-9]{1,3})|(?P<suffix>[KMGTPE]i|[numkMGTPE]?))"
)


@lru_cache(maxsize=16384)
def nano_units(quantity: Quantity) -> int:
    """The quantity in billionths, rounded away from zero. Raises ValueError."""
    match = _QUANTITY.fullmatch(str(quantity).strip())
    if match is None:
        raise ValueError(f"{str(quantity)[:60]!r} is not a quantity such as 250m, 2, 512Mi or 1G")
    exponent = match["exponent"]
    scale = Fraction(10) ** int(exponent) if exponent else _SUFFIXES[match["suffix"]]
    amount = ceil(min(Fraction(match["number"]) * scale, Fraction(_LARGEST)) * _NANO)
    return -amount if match["sign"] == "-" else amount


def exact_amounts(quantities: Mapping[str, Quantity]) -> dict[str, int]:
    return {resource: nano_units(quantity) for resource, quantity in quantities.items()}


def rounded_up(exact: Mapping[str, int]) -> dict[str, int]:
    """From billionths to the wire's units: millicores for CPU, whole units for the rest."""
    return {
        resource: min(-(-amount // (10**6 if resource == "cpu" else _NANO)), _LARGEST)
        for resource, amount in sorted(exact.items())
    }


def amounts(quantities: Mapping[str, Quantity]) -> dict[str, int]:
    return rounded_up(exact_amounts(quantities))
