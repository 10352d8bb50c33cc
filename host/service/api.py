"""The routes under /api/v1."""

import asyncio
import time
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import suppress
from weakref import WeakValueDictionary

import msgspec
from aiohttp import web

from host.cluster.pause import Pause
from host.cycle.report import Report
from host.errors import ClusterError, InputError
from host.kube.pausing import PauseSwitch
from host.kube.reviews import DeniedError, Reviewer
from host.logs import log
from host.output.formats import as_json
from host.policy.model import Policy
from host.service.answers import (
    MAX_TRIGGER_BYTES,
    Failure,
    PauseState,
    RunList,
    Status,
    Trigger,
    WebhookList,
)
from host.service.forwarding import PIECE_BYTES, Peers, forward
from host.service.queue import MAX_WAITING, QueueFullError
from host.service.routes import Handler, Route
from host.service.runs import Run
from host.service.worker import Worker
from host.text import printable
from webhook_sdk.conform import suggest

STATUS_PATIENCE_SECONDS = 1

# Any replica serves these routes, so that they work while there is no leader.
_WITHOUT_LEADER = (Route.PAUSE, Route.RESUME)
_SWITCHES = {"": True, "true": True, "1": True, "false": False, "0": False}


class Api:
    def __init__(self, worker: Worker, reviewer: Reviewer | None, peers: Peers) -> None:
        self._worker, self._reviewer, self._peers = worker, reviewer, peers
        # The key is the run's ID, and whether the report is the shortened one. An entry lasts while
        # it is being sent.
        self._encodings: WeakValueDictionary[tuple[str, bool], asyncio.Task[bytes]] = (
            WeakValueDictionary()
        )

    def routes(self) -> dict[Route, Handler]:
        handlers: dict[Route, Handler] = {
            Route.TRIGGER_RUN: self._trigger,
            Route.PAUSE: self._pause,
            Route.RESUME: self._resume,
            Route.LIST_RUNS: self._runs,
            Route.GET_RUN: self._run,
            Route.LIST_WEBHOOKS: self._webhooks,
            Route.GET_STATUS: self._status,
        }
        return {route: self._with_checks(route, handler) for route, handler in handlers.items()}

    def _with_checks(self, route: Route, handler: Handler) -> Handler:
        assert route.value.permission
        verb, resource = route.value.permission

        async def handle(request: web.Request) -> web.StreamResponse:
            try:
                request["caller"] = await self._check_caller(request, verb, resource)
                if route not in (Route.PAUSE, Route.TRIGGER_RUN):
                    await _refuse_body(request)
                elector = self._worker.elector
                if elector and elector.term is None and route not in _WITHOUT_LEADER:
                    await elector.refresh()
                    if elector.term is None:
                        token = request.headers["Authorization"] if self._reviewer else None
                        body = await _trigger_body(request) if route is Route.TRIGGER_RUN else None
                        return await forward(self._peers, elector, request, token, body)
                return await handler(request)
            except DeniedError as error:
                return _failure(error.status, str(error))
            except ClusterError as error:
                return _failure(503, str(error))

        return handle

    async def _check_caller(self, request: web.Request, verb: str, resource: str) -> str:
        """Checks the caller's token and permission, and returns the caller's name."""
        if not self._reviewer:
            return "an unchecked API caller"
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not token.strip() or not token.isascii():
            raise DeniedError(401, "send a Kubernetes token as Authorization: Bearer")
        return await self._reviewer.check(token.strip(), verb, resource)

    async def _trigger(self, request: web.Request) -> web.Response:
        _check_parameters(request, Route.TRIGGER_RUN)
        profile, body = request.query.get("profile"), _trigger_in(await _trigger_body(request))
        _check_names(self._worker.policies.current, profile, body.strategy)
        waiter: Future[Report | None] | None = Future() if _switch(request, "wait") else None
        if self._worker.cluster.transports.network.stop.requested:
            raise DeniedError(503, "the process is stopping")
        try:
            dry_run = _switch(request, "dryRun")
            run = self._worker.agenda.trigger(body, profile, waiter, dry_run=dry_run)
        except QueueFullError:
            raise DeniedError(429, f"{MAX_WAITING} runs are waiting; try again shortly") from None
        if waiter is None:
            return _json(run.describe(), 202, Location=f"/api/v1/runs/{run.id}")
        report = await asyncio.wrap_future(waiter)
        return await self._with_report(run, report) if report else _json(run.describe(), 503)

    async def _pause(self, request: web.Request) -> web.Response:
        """No mistake in the call may keep it from stopping evictions."""
        reason = request.query.get("reason") or await _reason_in_body(request)
        pause = await self._pause_switch().pause(reason, request["caller"])
        self._worker.pauses.note(pause, time.monotonic())
        return _json(PauseState(paused=pause))

    async def _resume(self, request: web.Request) -> web.Response:
        _check_parameters(request, Route.RESUME)
        await self._pause_switch().resume()
        log.info("%s has asked to resume", request["caller"])
        self._worker.pauses.note(None, time.monotonic())
        return _json(PauseState(paused=None))

    def _pause_switch(self) -> PauseSwitch:
        if self._worker.schedule.dry_run:
            raise DeniedError(409, "this host runs with --dry-run, and never writes the ledger")
        try:
            return self._worker.pauses.switch()
        except InputError as error:
            raise DeniedError(409, str(error)) from None

    async def _with_report(self, run: Run, report: Report) -> web.Response:
        """However many callers ask for a report, it is encoded once and held in memory once."""
        key = run.id, report is run.report
        if (encoding := self._encodings.get(key)) is None:
            work = asyncio.to_thread(_encode_with_report, run, report)
            encoding = self._encodings[key] = asyncio.create_task(work)
        length = len(await asyncio.shield(encoding))
        return _response(_in_pieces(encoding), 200, {"Content-Length": str(length)})

    async def _runs(self, request: web.Request) -> web.Response:
        return _json(RunList(runs=[run.describe() for run in self._worker.queue.runs()]))

    async def _run(self, request: web.Request) -> web.Response:
        for run in self._worker.queue.runs():
            if run.id == request.match_info["id"]:
                report = run.report
                return await self._with_report(run, report) if report else _json(run.describe())
        return _failure(404, "there is no such run; only the latest ones are kept")

    async def _webhooks(self, request: web.Request) -> web.Response:
        breakers = self._worker.cluster.transports.breakers
        registered = self._worker.policies.current.document.webhooks
        return _json(WebhookList(webhooks=[breakers.of(hook).describe() for hook in registered]))

    async def _status(self, request: web.Request) -> web.Response:
        worker, cache = self._worker, self._worker.cache
        with suppress(TimeoutError):  # Another replica may just have stored a pause.
            await asyncio.wait_for(worker.pauses.refresh(), STATUS_PATIENCE_SECONDS)
        return _json(
            Status(
                leader=worker.elector.identity if worker.elector else None,
                cache_age_seconds=cache.age() if cache else None,
                profiles=[profile.name for profile in worker.policies.current.profiles],
                policy_warnings=worker.policies.current.warnings,
                policy_errors=worker.policies.errors,
                paused=worker.pauses.current,
            )
        )


def _check_parameters(request: web.Request, route: Route) -> None:
    """A misspelt dryRun must not lead to evictions."""
    known = [parameter.name for parameter in route.value.parameters]
    for key in request.query:
        if key not in known or len(request.query.getall(key)) > 1:
            advice = suggest(key, known) if known else "there are none"
            raise DeniedError(400, f"unknown or repeated parameter {key}; {advice}")


def _check_names(policy: Policy, profile: str | None, strategy: str | None) -> None:
    profiles = [known.name for known in policy.profiles if not known.drain]
    if profile is not None and profile not in profiles:
        raise DeniedError(400, f"there is no profile {profile!r}; {suggest(profile, profiles)}")
    names = {s.name for p, s in policy.strategies() if not p.drain and profile in (None, p.name)}
    if strategy is not None and strategy not in names:
        whose = "no profile enables" if profile is None else f"{profile!r} does not enable"
        raise DeniedError(400, f"{whose} {strategy!r}; {suggest(strategy, sorted(names))}")


async def _trigger_body(request: web.Request) -> bytes:
    try:
        return await request.clone(client_max_size=MAX_TRIGGER_BYTES + 1).read()
    except web.HTTPRequestEntityTooLarge:
        raise DeniedError(413, f"the body may have {MAX_TRIGGER_BYTES:,} bytes") from None
    except (web.RequestPayloadError, OSError) as error:
        raise DeniedError(400, f"the body cannot be read: {error}") from None


def _trigger_in(body: bytes) -> Trigger:
    """An unknown key is refused, since it may be an attempt at a dry run."""
    try:
        return msgspec.json.decode(body.strip() or b"{}", type=Trigger)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        advice = "it takes strategy, nodes and data, and options go in the query string"
        raise DeniedError(400, f"the body is no trigger ({error}); {advice}") from None


async def _reason_in_body(request: web.Request) -> str:
    unreadable = web.HTTPRequestEntityTooLarge, web.RequestPayloadError, OSError
    with suppress(*unreadable, ValueError, RecursionError):
        return msgspec.json.decode(await request.read(), type=Pause).reason
    return ""


async def _refuse_body(request: web.Request) -> None:
    """A body could only be an attempt to pass options, such as a dry run, in vain."""
    with suppress(web.HTTPRequestEntityTooLarge, web.RequestPayloadError, OSError):
        if (await request.read()).strip() in (b"", b"{}"):
            return
    raise DeniedError(400, "options go in the query string, not in a body")


def _switch(request: web.Request, name: str) -> bool:
    value = request.query.get(name, "false")
    if value.lower() not in _SWITCHES:
        raise DeniedError(400, f"{name} must be true or false")
    return _SWITCHES[value.lower()]


def _encode(value: object) -> bytes:
    return f"{as_json(value)}\n".encode()


def _encode_with_report(run: Run, report: Report) -> bytes:
    return _encode(msgspec.to_builtins(run.describe()) | msgspec.to_builtins(report))


async def _in_pieces(encoding: asyncio.Task[bytes]) -> AsyncIterator[bytes]:
    """Yields the body in pieces, or each connection would keep an encrypted copy of it all."""
    body = encoding.result()
    for start in range(0, len(body), PIECE_BYTES):
        yield body[start : start + PIECE_BYTES]


def _json(value: msgspec.Struct, status: int = 200, **headers: str) -> web.Response:
    return _response(_encode(value), status, headers)


def _response(
    body: bytes | AsyncIterator[bytes], status: int, headers: dict[str, str]
) -> web.Response:
    headers = {**headers, "X-Content-Type-Options": "nosniff"}
    return web.Response(
        status=status, body=body, content_type="application/json", charset="utf-8", headers=headers
    )


def _failure(status: int, message: str) -> web.Response:
    headers = {
        401: {"WWW-Authenticate": "Bearer"},
        429: {"Retry-After": "5"},
        503: {"Retry-After": "5"},
    }
    return _json(Failure(error=printable(message)), status, **headers.get(status, {}))
