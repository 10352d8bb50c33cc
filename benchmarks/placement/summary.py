"""The figures, and each miss."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean

from benchmarks.placement.probing import Probe

BEST_GOAL = 0.95


def summary(probes: Sequence[Probe]) -> Iterator[str]:
    sizes = {probe.seed: probe.nodes for probe in probes}.values()
    placed = [probe for probe in probes if probe.real.node]
    agree, hits = sum(map(_agrees, probes)), sum(map(_hit, placed))
    yield f"{len(sizes)} clusters of {min(sizes)} to {max(sizes)} nodes, mean {fmean(sizes):.0f}"
    yield f"fit nowhere: {_share(len(probes) - len(placed), len(probes))}"
    yield (
        f"the verdict on fitting anywhere agrees: {_share(agree, len(probes))}; "
        f"goal 100%: {_verdict(agree == len(probes))}"
    )
    yield (
        f"the real node is among the predicted best: {_share(hits, len(placed))}; "
        f"goal {BEST_GOAL:.0%}: {_verdict(hits >= BEST_GOAL * len(placed))}"
    )
    for scoring, lingers in sorted({(probe.scoring, probe.lingers) for probe in placed}):
        part = [probe for probe in placed if (probe.scoring, probe.lingers) == (scoring, lingers)]
        yield f"  {_setting(part[0])}: {_share(sum(map(_hit, part)), len(part))}"
    same = sum(probe.feasible == probe.real.feasible for probe in placed)
    yield f"the number of feasible nodes agrees: {_share(same, len(placed))}"
    if placed:
        yield from _sharpness(placed)
    yield "probes that fit nowhere in which a filter ruled out nodes:"
    for obstacle, count in _obstacles(probes).most_common():
        yield f"  {count:4} {obstacle}"
    yield from (_miss(probe) for probe in probes if _is_miss(probe))


def _sharpness(placed: Sequence[Probe]) -> Iterator[str]:
    """A prediction of every feasible node would always be right, and worth nothing."""
    yield (
        f"mean nodes: {fmean(len(p.best.nodes) for p in placed):.2f} predicted best, "
        f"{fmean(len(p.checked.nodes) for p in placed):.2f} judged by the placement check, "
        f"{fmean(p.real.feasible for p in placed):.2f} feasible"
    )
    chance = fmean(min(len(p.best.nodes) / p.real.feasible, 1) for p in placed)
    yield f"as many feasible nodes picked at random would hold the real one in {chance:.1%}"


def _obstacles(probes: Sequence[Probe]) -> Counter[str]:
    texts = (probe.best.obstacles for probe in probes if probe.best.obstacles)
    return Counter(re.sub(r"\d+ ", "", obstacle) for text in texts for obstacle in text.split(", "))


def _agrees(probe: Probe) -> bool:
    return bool(probe.best.nodes) == bool(probe.real.node)


def _hit(probe: Probe) -> bool:
    return probe.real.node in probe.best.nodes


def _is_miss(probe: Probe) -> bool:
    return probe.feasible != probe.real.feasible or bool(probe.real.node and not _hit(probe))


def _miss(probe: Probe) -> str:
    return (
        f"miss: seed {probe.seed}, pod {probe.pod} ({_setting(probe)}): "
        f"predicted {', '.join(probe.best.nodes) or 'nowhere'} of {probe.feasible} feasible, "
        f"really {probe.real.node or 'nowhere'} of {probe.real.feasible}"
    )


def _setting(probe: Probe) -> str:
    return f"{probe.scoring}, evicted pods {'terminating' if probe.lingers else 'gone'}"


def _share(count: int, total: int) -> str:
    return f"{count:,} of {total:,} ({count / max(total, 1):.1%})"


def _verdict(met: bool) -> str:
    return "met" if met else "missed"
