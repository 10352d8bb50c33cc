"""How many pods each topology domain should give up."""

from collections.abc import Mapping
from fractions import Fraction
from math import ceil


def surplus(sizes: Mapping[str, int], movable: Mapping[str, int], max_skew: int) -> dict[str, int]:
    """The number of pods to take from each domain, never more than it has `movable`."""
    floor = {domain: size - movable.get(domain, 0) for domain, size in sizes.items()}
    planned = dict(sizes)
    _level_towards_mean(planned, floor, max_skew)
    _close_remaining_skew(planned, floor, max_skew)
    return {name: size - planned[name] for name, size in sizes.items() if size > planned[name]}


def _level_towards_mean(planned: dict[str, int], floor: Mapping[str, int], max_skew: int) -> None:
    """Upstream's rule, kept so that the same number of pods move wherever it is right."""
    mean = Fraction(sum(planned.values()), len(planned))
    ranked = sorted(planned, key=lambda domain: (planned[domain], domain))
    low, high = 0, len(ranked) - 1
    while low < high:
        if planned[ranked[high]] <= mean or planned[ranked[high]] == floor[ranked[high]]:
            high -= 1
        receiver, donor = ranked[low], ranked[high]
        transfer = min(
            ceil(planned[donor] - mean),
            ceil(mean - planned[receiver]),
            (planned[donor] - planned[receiver] - max_skew + 1) // 2,
            planned[donor] - floor[donor],
        )
        if transfer > 0:
            planned[donor] -= transfer
            planned[receiver] += transfer
        else:
            low += 1


def _close_remaining_skew(planned: dict[str, int], floor: Mapping[str, int], max_skew: int) -> None:
    """Upstream's rule can stop short. Move single pods until no move would help."""
    while donors := [domain for domain, size in planned.items() if size > floor[domain]]:
        donor = max(donors, key=lambda domain: (planned[domain], domain))
        receiver = min(planned, key=lambda domain: (planned[domain], domain))
        if planned[donor] - planned[receiver] <= max(max_skew, 1):
            return
        planned[donor] -= 1
        planned[receiver] += 1
