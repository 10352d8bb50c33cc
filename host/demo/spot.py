"""The demo's webhook."""

from collections.abc import Iterator

from webhook_sdk import Args, Decision, StrategyRequest, evict, eviction_order, strategy

PRICE = "spot.example/price"


class SpotArgs(Args, frozen=True):
    max_price: float


@strategy("Spot")
def spot(request: StrategyRequest, args: SpotArgs) -> Iterator[Decision]:
    prices = {node.name: float(node.annotations.get(PRICE, 0)) for node in request.nodes}
    for pod in sorted(request.candidates, key=eviction_order):
        if prices[pod.node] > args.max_price:
            yield evict(pod, f"spot price {prices[pod.node]} is above {args.max_price}")
