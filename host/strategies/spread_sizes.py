"""How many pods each topology domain should give up."""

from collections.abc import Iterable, Mapping
from heapq import heapify, heappop, heappush
from itertools import islice


def with_empty_domains(sizes: Mapping[str, int], domains: Iterable[str]) -> dict[str, int]:
    """Adds as many of the sorted `domains` as can matter: a few pods cannot fill thousands."""
    empty = (domain for domain in domains if domain not in sizes)
    return dict.fromkeys(islice(empty, 2 * sum(sizes.values()) + 2), 0) | dict(sizes)


def surplus(
    sizes: Mapping[str, int], movable: Mapping[str, int], max_skew: int, costs: Mapping[str, float]
) -> dict[str, int]:
    """The number of pods to take from each domain, never more than it has `movable`.

    Of two domains of one size, that with the lower cost gives first, and then the later name.
    """
    floor = {domain: size - movable.get(domain, 0) for domain, size in sizes.items()}
    planned = {name: sizes[name] for name in sorted(sizes, key=lambda n: (-costs.get(n, 0), n))}
    _level_towards_mean(planned, floor, max_skew)
    _close_remaining_skew(planned, floor, max_skew)
    return {name: size - planned[name] for name, size in sizes.items() if size > planned[name]}


def _level_towards_mean(planned: dict[str, int], floor: Mapping[str, int], max_skew: int) -> None:
    """Upstream's rule, kept so that the same number of pods move wherever it is right."""
    total, count = sum(planned.values()), len(planned)
    mean_down, mean_up = total // count, -(-total // count)
    ranked = sorted(planned, key=planned.__getitem__)
    low, high = 0, len(ranked) - 1
    while low < high:
        if planned[ranked[high]] <= mean_down or planned[ranked[high]] == floor[ranked[high]]:
            high -= 1
        receiver, donor = ranked[low], ranked[high]
        transfer = min(
            planned[donor] - mean_down,
            mean_up - planned[receiver],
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
    names = list(planned)
    smallest = [(planned[name], rank) for rank, name in enumerate(names)]
    largest = [(-size, -rank) for size, rank in smallest]
    heapify(smallest)
    heapify(largest)
    while largest:
        size, rank = heappop(largest)
        donor = names[-rank]
        if planned[donor] != -size or planned[donor] <= floor[donor]:
            continue  # The entry is outdated, or its domain has no pod to give.
        while planned[receiver := names[smallest[0][1]]] != smallest[0][0]:
            heappop(smallest)
        if planned[donor] - planned[receiver] <= max(max_skew, 1):
            return
        for changed, change in ((-rank, -1), (smallest[0][1], 1)):
            planned[names[changed]] += change
            heappush(smallest, (planned[names[changed]], changed))
            heappush(largest, (-planned[names[changed]], -changed))
