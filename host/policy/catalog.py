"""What the names in a policy stand for."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from host.errors import InputError
from host.policy.evictor_args import DEFAULT_EVICTOR
from host.policy.model import BrokenPlugin, Plugin, Resource, Target
from host.strategies import BUILT_IN, UPSTREAM
from webhook_sdk.selectors import is_subdomain

ENTRY_POINT_GROUP = "descheduler_host.strategies"


class Catalog:
    """Upstream's strategies, the program's functions, installed plugins, our own, and resources."""

    def __init__(self, functions: Iterable[Plugin] = ()) -> None:
        self._known: dict[str, Target] = dict(UPSTREAM)
        for function in functions:
            if not isinstance(function, Plugin):
                raise TypeError(f"{function!r} was not made with @strategy, @veto or @ranker")
            if self.reserves(function.name):
                raise InputError(f"two strategies are named {function.name}")
            self._known[function.name] = function
        self._loaded: dict[str, Target] = {}

    def reserves(self, name: str) -> bool:
        return name == DEFAULT_EVICTOR or name in self._known

    def names(self) -> list[str]:
        return list(dict.fromkeys([DEFAULT_EVICTOR, *self._known, *self._entry_points, *BUILT_IN]))

    def find(self, name: str) -> Target | None:
        if name in self._known:
            return self._known[name]
        if name in self._entry_points:
            if name not in self._loaded:
                self._loaded[name] = _load(self._entry_points[name])
            return self._loaded[name]
        return BUILT_IN.get(name) or (Resource() if is_subdomain(name) else None)

    @cached_property
    def _entry_points(self) -> dict[str, list[Any]]:
        # Scanning the installed packages is slow, so it waits for a name that upstream lacks.
        from importlib.metadata import entry_points

        found: dict[str, list[Any]] = {}
        for point in entry_points(group=ENTRY_POINT_GROUP):
            found.setdefault(point.name, []).append(point)
        return found


def _load(points: list[Any]) -> Target:
    sources = sorted({point.value for point in points})
    if len(sources) > 1:
        return BrokenPlugin(f"several installed packages claim this name: {', '.join(sources)}")
    try:
        loaded = points[0].load()
    except (Exception, SystemExit) as error:  # noqa: BLE001 - a plugin must not stop the others
        return BrokenPlugin(f"importing {sources[0]} failed: {type(error).__name__}: {error}")
    if isinstance(loaded, Plugin):
        return loaded
    return BrokenPlugin(f"{sources[0]} was not made with @strategy, @veto or @ranker")
