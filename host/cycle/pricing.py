"""Giving each node its price. A node that no source knows has none, and is not taken for free."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from host.cluster.snapshot import Snapshot
from host.cycle.ports import Meter
from host.errors import StrategyError
from host.policy.prices import Prices, is_price
from host.strategies.pods import gpus, is_spot
from host.text import counted, printable
from webhook_sdk import Node

_NODES_NAMED = 10
# These are OpenCost's fallback rates, in dollars for an hour of a CPU and of a GiB.
_ON_DEMAND_RATES, _SPOT_RATES = (0.031611, 0.004237), (0.006655, 0.000892)
_GPU_RATE = 0.95


class Priced(NamedTuple):
    snapshot: Snapshot
    # The keys are topics. A topic with nothing to warn of has None.
    warnings: Mapping[str, str | None]


def priced(snapshot: Snapshot, prices: Prices, meter: Meter) -> Priced:
    """Gives each node the price from the policy's sources. Without any, it changes nothing."""
    if not prices.has_source:
        return Priced(snapshot, {})
    samples: Mapping[str, str] = {}
    failure, unreadable = None, list[str]()
    try:
        samples = meter.prices(prices.query) if prices.query else {}
    except StrategyError as error:
        failure = f"prices.query failed: {error}"

    def price_of(node: Node) -> float | None:
        annotated, sampled = node.annotations.get(prices.annotation), samples.get(node.name)
        for source, text in (("annotation", annotated), ("query", sampled)):
            if text is None:
                continue
            if (price := _parse(text)) is not None:
                return price
            unreadable.append(f"{node.name} ({source}: '{printable(text, 20)}')")
        rows = (row for row in prices.table if row.match_labels.items() <= node.labels.items())
        return next((row.hourly for row in rows), None)

    nodes = tuple(structs.replace(node, price=price_of(node)) for node in snapshot.nodes)
    missing = [node.name for node in nodes if node.price is None]
    warnings = {
        "price query": failure,
        "unreadable prices": _naming(unreadable, "ignored {} that cannot be read", "price"),
        "missing prices": _naming(missing, "no price for {}, which savings leave out", "node"),
    }
    return Priced(replace(snapshot, nodes=nodes), warnings)


def with_estimated_prices(snapshot: Snapshot) -> Snapshot:
    """Estimates dollar prices from each node's size. Output must label them as estimates."""
    nodes = tuple(structs.replace(node, price=_estimate(node)) for node in snapshot.nodes)
    return replace(snapshot, nodes=nodes)


def _estimate(node: Node) -> float | None:
    size = node.capacity or node.allocatable
    for_cpu, for_gib = _SPOT_RATES if is_spot(node) else _ON_DEMAND_RATES
    cpus, gibs = size.get("cpu", 0) / 1000, size.get("memory", 0) / 2**30
    return round(cpus * for_cpu + gibs * for_gib + gpus(size) * _GPU_RATE, 6) or None


def _parse(text: str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return value if is_price(value) else None


def _naming(names: Sequence[str], template: str, noun: str) -> str | None:
    shown = ", ".join(names[:_NODES_NAMED]) + (", ..." if names[_NODES_NAMED:] else "")
    return f"{template.format(counted(len(names), noun))}: {shown}" if names else None
