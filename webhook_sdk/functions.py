"""Strategies, vetoes, rankers, migrations and handovers as typed Python functions."""

import inspect
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar, get_args, get_type_hints

from msgspec import Struct

from webhook_sdk.annotation_keys import matcher_of
from webhook_sdk.conform import ArgumentError, conform
from webhook_sdk.decisions import Plan, names_in
from webhook_sdk.handover_wire import HandoverRequest, HandoverResponse
from webhook_sdk.migration_wire import MigrationQuery, MigrationRequest, MigrationResponse
from webhook_sdk.rank_wire import RankRequest, RankResponse
from webhook_sdk.responses import Part, UnsupportedError, parts_of, strategy_response
from webhook_sdk.wire import (
    API_VERSION,
    Objection,
    StrategyRequest,
    StrategyResponse,
    VetoRequest,
    VetoResponse,
)

MorePods = Literal["pendingPods", "unreadyNodes"]
Include = Literal["otherPods", "forecasts", MorePods, "history", "eligibleNodes"]
ExtensionPoint = Literal["deschedule", "balance"]

Asked = TypeVar(
    "Asked",
    StrategyRequest,
    VetoRequest,
    RankRequest,
    MigrationRequest,
    MigrationQuery,
    HandoverRequest,
)
Answer = TypeVar(
    "Answer", StrategyResponse, VetoResponse, RankResponse, MigrationResponse, HandoverResponse
)


class Args(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """A base for typed arguments: `max_price` is written `maxPrice` in the policy."""


class UsageQuery(Args, frozen=True, kw_only=True):
    """Measured usage that the host should put in a strategy's requests."""

    source: Literal["KubernetesMetrics", "Prometheus"]
    """Fills `usage` of nodes and candidates (KubernetesMetrics) or `load` of nodes (Prometheus).
    The policy must list it under `metricsProviders`."""
    query: str = ""
    """For Prometheus: an instant query with one sample from 0 to 1 for each node, whose
    `instance` label is the node's name."""

    def __post_init__(self) -> None:
        if bool(self.query) != (self.source == "Prometheus"):
            raise ArgumentError("query", "Prometheus needs a query, and no other source takes one")


class _Handler(Generic[Asked, Answer]):
    """A function of a request and, optionally, of its typed arguments."""

    include: tuple[Include, ...] = ()

    def __init__(
        self, function: Callable[..., Any], name: str | None, annotations: Sequence[str]
    ) -> None:
        self.name = name or function.__name__
        self.annotations = names_in(annotations, "annotations")
        self.function = function
        self.is_async = inspect.iscoroutinefunction(function)
        self.is_async |= inspect.isasyncgenfunction(function)
        parameters = list(inspect.signature(function).parameters)
        if len(parameters) not in (1, 2):
            raise TypeError(f"{self.name} must take (request) or (request, args)")
        self.args_type: Any = None
        if len(parameters) == 2:
            hints = get_type_hints(function, include_extras=True)
            self.args_type = hints.get(parameters[1], dict[str, Any])

    def parse_args(self, args: Mapping[str, Any]) -> Any:
        """The typed arguments. Raises ValueError, naming each key that is wrong."""
        return args if self.args_type is None else conform(args, self.args_type)

    def __call__(self, request: Asked) -> Answer:
        """Answer a request in this thread."""
        if self.is_async:
            import asyncio

            return asyncio.run(self.call_async(request))
        return self._respond(request, self._invoke(request))

    async def call_async(self, request: Asked) -> Answer:
        """Answer a request on the running loop. A function that is not async blocks it."""
        result = self._invoke(request)
        if isinstance(result, AsyncIterable):
            result = [item async for item in result]
        elif isinstance(result, Awaitable):
            result = await result
        return self._respond(request, result)

    def _invoke(self, request: Asked) -> Any:
        self._check_shown(request)
        if self.args_type is None:
            return self.function(request)
        return self.function(request, self.parse_args(request.args))

    def _check_shown(self, request: Asked) -> None:
        """What the registration leaves out looks absent, and the answer would be wrong."""
        included = self.include if request.included is None else request.included
        if missing := [name for name in self.include if name not in included]:
            raise UnsupportedError(f"its registration lacks include: [{', '.join(missing)}]")
        if request.annotation_keys is not None:
            shown = matcher_of(request.annotation_keys)
            if hidden := [key for key in self.annotations if not (shown and shown.fullmatch(key))]:
                raise UnsupportedError(f"its registration lacks annotations: [{', '.join(hidden)}]")

    def _respond(self, request: Asked, result: Any) -> Answer:
        raise NotImplementedError

    def _items(self, result: Any, kind: Any, maker: str) -> tuple[Any, ...]:
        items = tuple(result) if isinstance(result, Iterable) else (result,)
        for item in items:
            if not isinstance(item, kind):
                found = type(item).__name__
                raise TypeError(
                    f"{self.name} must yield or return {maker}(...) values, not {found}"
                )
        return items


class Strategy(_Handler[StrategyRequest, StrategyResponse]):
    """What `@strategy` makes. Call it with a StrategyRequest to get the StrategyResponse."""

    extension_point: ExtensionPoint | None = None
    usage: Callable[[Any], UsageQuery | None] | None = None
    objects: Mapping[str, Mapping[str, Any]] = {}

    def _check_shown(self, request: StrategyRequest) -> None:
        super()._check_shown(request)
        if missing := [name for name in self.objects if name not in request.objects]:
            raise UnsupportedError(f"its registration lacks objects: {', '.join(missing)}")

    def _respond(self, request: StrategyRequest, result: Any) -> StrategyResponse:
        plan = result if isinstance(result, Plan) else None
        parts = self._items(parts_of(plan) if plan else result, Part, "evict")
        return strategy_response(request, parts, plan)


class Veto(_Handler[VetoRequest, VetoResponse]):
    """What `@veto` makes. Call it with a VetoRequest to get the VetoResponse."""

    def _respond(self, request: VetoRequest, result: Any) -> VetoResponse:
        vetoes = self._items(result, Objection, "keep")
        return VetoResponse(
            api_version=API_VERSION, kind="VetoResponse", uid=request.uid, vetoes=vetoes
        )


class Ranker(_Handler[RankRequest, RankResponse]):
    """What `@ranker` makes. Call it with a RankRequest to get the RankResponse."""

    def _respond(self, request: RankRequest, result: Any) -> RankResponse:
        if not isinstance(result, Mapping):
            found = type(result).__name__
            raise TypeError(f"{self.name} must return a mapping of pod UIDs to costs, not {found}")
        return RankResponse(
            api_version=API_VERSION, kind="RankResponse", uid=request.uid, costs=dict(result)
        )


@dataclass(frozen=True)
class Declined:
    """A migration webhook's promise that it has started nothing."""

    reason: str


class _Finder(_Handler[MigrationQuery, MigrationResponse]):
    def _respond(self, request: MigrationQuery, result: Any) -> MigrationResponse:
        if result is not None and not (isinstance(result, str) and result):
            raise TypeError(f"{self.name} must return a pod's name or None, not {result!r}")
        return MigrationResponse(
            api_version=API_VERSION, kind="MigrationResponse", uid=request.uid, replacement=result
        )


class Migration(_Handler[MigrationRequest, MigrationResponse]):
    """What `@migration` makes. Call it with a MigrationRequest, and its `find` with a query."""

    find: _Finder

    def _invoke(self, request: MigrationRequest) -> Any:
        return Declined("it is a dry run") if request.dry_run else super()._invoke(request)

    def _respond(self, request: MigrationRequest, result: Any) -> MigrationResponse:
        # A forgotten `return` must not pass for the promise that nothing was started.
        declined = isinstance(result, Declined)
        if not declined and not (isinstance(result, str) and result):
            raise TypeError(
                f"{self.name} must return a pod's name or Declined(...), not {result!r}"
            )
        return MigrationResponse(
            api_version=API_VERSION,
            kind="MigrationResponse",
            uid=request.uid,
            replacement=None if declined else result,
            reason=result.reason if declined else "",
        )


@dataclass(frozen=True)
class NotYet:
    """A handover's answer while its phase is not over. The host asks again."""

    reason: str = ""
    retry_after_seconds: float | None = None


class Handover(_Handler[HandoverRequest, HandoverResponse]):
    """What `@handover` makes. Call it with a HandoverRequest to get the HandoverResponse."""

    def _respond(self, request: HandoverRequest, result: Any) -> HandoverResponse:
        # A forgotten `return` must not pass for a phase that is over.
        if not isinstance(result, bool | NotYet):
            raise TypeError(f"{self.name} must return True, False or NotYet(...), not {result!r}")
        waiting = result if isinstance(result, NotYet) else NotYet()
        return HandoverResponse(
            api_version=API_VERSION,
            kind="HandoverResponse",
            uid=request.uid,
            done=result is True,
            retry_after_seconds=waiting.retry_after_seconds,
            reason=waiting.reason,
        )


Function = Strategy | Veto | Ranker | Migration | Handover


def strategy(
    name: str | None = None,
    *,
    extension_point: ExtensionPoint | None = None,
    include: Sequence[Include] = (),
    annotations: Sequence[str] = (),
    usage: Callable[[Any], UsageQuery | None] | None = None,
    objects: Mapping[str, Mapping[str, Any]] | None = None,
) -> Callable[[Callable[..., Any]], Strategy]:
    """Make a strategy of a function that yields or returns `evict(...)` values, or returns a Plan.

    The options say what the function needs when it runs inside the host. For a webhook, the
    registration in the policy must grant it, or each call fails.
    """
    _require_parentheses(name, "strategy")
    _require_among(include, Include)

    def decorate(function: Callable[..., Any]) -> Strategy:
        made = Strategy(function, name, annotations)
        made.extension_point, made.include, made.usage = extension_point, tuple(include), usage
        made.objects = dict(objects or {})
        return made

    return decorate


def veto(
    name: str | None = None, *, annotations: Sequence[str] = ()
) -> Callable[[Callable[..., Any]], Veto]:
    """Make a veto of a function that yields or returns `keep(...)` values."""
    _require_parentheses(name, "veto")
    return lambda function: Veto(function, name, annotations)


def ranker(
    name: str | None = None, *, include: Sequence[MorePods] = (), annotations: Sequence[str] = ()
) -> Callable[[Callable[..., Any]], Ranker]:
    """Make a ranker of a function that returns the cost of evicting pods, by their UID."""
    _require_parentheses(name, "ranker")
    _require_among(include, MorePods)

    def decorate(function: Callable[..., Any]) -> Ranker:
        made = Ranker(function, name, annotations)
        made.include = tuple(include)
        return made

    return decorate


def migration(
    name: str | None = None, *, find: Callable[..., Any]
) -> Callable[[Callable[..., Any]], Migration]:
    """Make a migration webhook of a function that starts a replacement and returns its name.

    It returns Declined(reason) if it started none. `find` takes a MigrationQuery, starts nothing,
    and returns the name of the replacement that was started for that pod, or None.
    """
    _require_parentheses(name, "migration")

    def decorate(function: Callable[..., Any]) -> Migration:
        made = Migration(function, name, ())
        made.find = _Finder(find, None, ())
        return made

    return decorate


def handover(
    name: str | None = None, *, annotations: Sequence[str] = ()
) -> Callable[[Callable[..., Any]], Handover]:
    """Make a handover webhook of a function that returns True once `request.phase` is over.

    Until then the function returns False or NotYet(reason), and the host calls it again.
    """
    _require_parentheses(name, "handover")
    return lambda function: Handover(function, name, annotations)


def _require_among(include: Sequence[str], words: Any) -> None:
    if unknown := set(names_in(include, "include")) - set(get_args(words)):
        raise ValueError(f"include takes {', '.join(get_args(words))}, not {sorted(unknown)}")


def _require_parentheses(name: object, decorator: str) -> None:
    if callable(name):
        raise TypeError(f'write @{decorator}("Name") or @{decorator}(), with parentheses')
