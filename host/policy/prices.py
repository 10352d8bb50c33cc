"""The `prices` section."""

from webhook_sdk import Args, ArgumentError
from webhook_sdk.shapes import Labels

# The bound keeps every sum finite, and leaves room for any currency.
HIGHEST_PRICE = 1e12


def is_price(value: float) -> bool:
    return 0 <= value <= HIGHEST_PRICE


class PriceRow(Args, frozen=True, kw_only=True):
    """The price of some nodes."""

    match_labels: Labels = {}
    """The labels that those nodes have. With none, the row matches every node."""
    hourly: float
    """What one of them costs for an hour."""

    def __post_init__(self) -> None:
        if not is_price(self.hourly):
            raise ArgumentError("hourly", f"expected a number from 0 to {HIGHEST_PRICE:g}")


class Prices(Args, frozen=True, kw_only=True):
    """What each node costs for an hour. The first source that knows a node counts."""

    annotation: str = ""
    """The key of a node annotation that holds the price."""
    query: str = ""
    """A Prometheus query. Each sample names its node in the label `node`, or else `instance`."""
    table: tuple[PriceRow, ...] = ()
    """Prices by label. The first row that matches counts."""

    @property
    def has_source(self) -> bool:
        return bool(self.annotation or self.query or self.table)
