"""Stops evictions during a change freeze, whichever strategy proposes them."""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated

from webhook_sdk import Args, ArgumentError, Meta, Objection, VetoRequest, keep, veto

Time = Annotated[datetime, Meta(tz=True)]


class Window(Args, frozen=True):
    start: Time
    end: Time
    reason: str = "change freeze"
    namespaces: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.end <= self.start:
            raise ArgumentError("end", "must come after start")


class Settings(Args, frozen=True):
    windows: tuple[Window, ...] = ()
    exempt_strategies: tuple[str, ...] = ()


@veto("ChangeFreeze")
def review(request: VetoRequest, args: Settings) -> Iterator[Objection]:
    current = [window for window in args.windows if window.start <= request.now < window.end]
    for eviction in request.evictions:
        if eviction.strategy in args.exempt_strategies:
            continue
        for window in current:
            if not window.namespaces or eviction.pod.namespace in window.namespaces:
                yield keep(eviction.pod, f"{window.reason}, until {window.end.isoformat()}")
                break
