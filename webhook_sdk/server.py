"""An HTTP server for strategies and the other kinds of webhook."""

import asyncio
import hmac
import logging
import signal
import ssl
import threading
import time
import traceback
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from aiohttp import web
from aiohttp.abc import AbstractAccessLogger

from webhook_sdk.conform import ConformError
from webhook_sdk.functions import Function, Handover, Migration, Ranker, Strategy, Veto
from webhook_sdk.handover_wire import HandoverRequest
from webhook_sdk.migration_wire import MigrationQuery, MigrationRequest
from webhook_sdk.rank_wire import RankRequest
from webhook_sdk.responses import UnsupportedError
from webhook_sdk.wire import MAX_REQUEST_BYTES, StrategyRequest, VetoRequest

T = TypeVar("T")

log = logging.getLogger("webhook_sdk")

_REQUESTS: dict[type, type] = {
    Strategy: StrategyRequest,
    Veto: VetoRequest,
    Ranker: RankRequest,
    Handover: HandoverRequest,
}


@dataclass(frozen=True, kw_only=True)
class ServerOptions:
    host: str = "127.0.0.1"
    port: int = 0
    tls: ssl.SSLContext | None = None
    token_file: str | None = None
    shutdown_seconds: float = 25  # This is within a pod's default grace period.


class _Addressee(msgspec.Struct):
    strategy: str = ""
    veto: str = ""
    ranker: str = ""
    migration: str = ""
    handover: str = ""


class _MigrationKind(msgspec.Struct):
    """A message's kind. It has no default, so a message that omits it starts nothing."""

    kind: Literal["MigrationRequest", "MigrationQuery"]


class _CallLog(AbstractAccessLogger):
    def log(self, request: web.BaseRequest, response: web.StreamResponse, time: float) -> None:
        """Probes are left out. The path is escaped, so that a caller cannot forge a line."""
        if request.path != "/healthz":
            call = request.remote, request.method, request.raw_path[:200]
            log.info("%s %s %a %d %dms", *call, response.status, time * 1000)


@asynccontextmanager
async def running(functions: Sequence[Function], options: ServerOptions) -> AsyncIterator[str]:
    """Serves until the block ends, and then finishes the calls under way. Yields the base URL."""
    app = web.Application(client_max_size=MAX_REQUEST_BYTES + 1)
    app.router.add_get("/healthz", _healthy)
    app.router.add_post("/{path:.*}", _Handler(functions, options).handle)
    # aiohttp waits this long twice before it gives up on a call.
    runner = web.AppRunner(
        app, access_log_class=_CallLog, shutdown_timeout=options.shutdown_seconds / 2
    )
    await runner.setup()
    try:
        await web.TCPSite(runner, options.host, options.port, ssl_context=options.tls).start()
        host = f"[{options.host}]" if ":" in options.host else options.host
        yield f"{'https' if options.tls else 'http'}://{host}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


async def serve(
    functions: Sequence[Function], options: ServerOptions, announce: Callable[[str], None]
) -> None:
    """Serves until SIGTERM or SIGINT."""
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with running(functions, options) as url:
        announce(url)
        await stop.wait()


def read_token(path: str) -> bytes:
    """Reads the token. Raises OSError, also for an empty file, which would let everyone in."""
    token = Path(path).read_bytes().removeprefix(b"\xef\xbb\xbf").strip()
    if not token:
        raise OSError(f"the token file {path} is empty")
    return token


async def _healthy(request: web.Request) -> web.Response:
    return web.Response(text="ok")


class _Handler:
    def __init__(self, functions: Sequence[Function], options: ServerOptions) -> None:
        self._functions = {function.name: function for function in functions}
        self._options = options
        # For each function, when the callers of the calls under way stop waiting.
        self._deadlines: defaultdict[object, list[float]] = defaultdict(list)

    async def handle(self, request: web.Request) -> web.Response:
        arrived = time.monotonic()
        self._authenticate(request)
        if (request.content_length or 0) > MAX_REQUEST_BYTES:
            raise web.HTTPRequestEntityTooLarge(MAX_REQUEST_BYTES, request.content_length or 0)
        try:
            body = await request.read()
            function, message = await asyncio.to_thread(self._decode, request.path, body)
        except (
            msgspec.DecodeError,
            RecursionError,
            UnicodeError,
            web.RequestPayloadError,
        ) as error:
            raise web.HTTPBadRequest(text=_text(f"the request cannot be read: {error}")) from None
        with self._under_way(function, arrived + message.timeout_seconds):
            return await self._answer(function, message)

    @contextmanager
    def _under_way(self, function: Any, deadline: float) -> Iterator[None]:
        """A function cannot be stopped safely, so one that hangs would pile up, call by call."""
        deadlines = self._deadlines[function]
        if deadlines and min(deadlines) <= time.monotonic():
            why = f"an earlier call of {function.name} timed out and is still running"
            log.warning("refusing a call: %s", why)
            raise web.HTTPServiceUnavailable(text=why)
        deadlines.append(deadline)
        try:
            yield
        finally:
            deadlines.remove(deadline)

    async def _answer(self, function: Any, message: Any) -> web.Response:
        try:
            if function.is_async:
                reply = await function.call_async(message)
            else:
                reply = await _in_own_thread(lambda: function(message))
            return web.Response(body=msgspec.json.encode(reply), content_type="application/json")
        except ConformError as error:
            raise web.HTTPBadRequest(text=_text(f"invalid args: {error}")) from None
        except UnsupportedError as error:
            log.error("%s cannot answer: %s", function.name, error)
            raise web.HTTPBadRequest(
                text=_text(f"{function.name} cannot answer: {error}")
            ) from None
        except (Exception, SystemExit) as error:
            log.exception("%s failed", function.name)
            frame = traceback.extract_tb(error.__traceback__)[-1]
            place = f"{Path(frame.filename).name}:{frame.lineno}"
            raise web.HTTPInternalServerError(
                text=_text(f"{type(error).__name__}: {error} ({place})")
            ) from None

    def _authenticate(self, request: web.Request) -> None:
        tls, token_file = self._options.tls, self._options.token_file
        if tls and tls.verify_mode != ssl.CERT_NONE and not request.get_extra_info("peercert"):
            raise web.HTTPUnauthorized(text="a client certificate is required")
        if token_file is None:
            return
        try:
            expected = b"Bearer " + read_token(token_file)
        except OSError as error:
            log.error("refusing every call: %s", error)
            raise web.HTTPServiceUnavailable(text="the server's token cannot be read") from None
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if not hmac.compare_digest(given, expected):
            raise web.HTTPUnauthorized(text="the bearer token is missing or wrong")

    def _decode(self, path: str, body: bytes) -> tuple[Any, Any]:
        function = self._functions.get(path.rstrip("/").rpartition("/")[2])
        if function is None and len(self._functions) == 1:
            [function] = self._functions.values()
        if function is None:
            named = msgspec.json.decode(body, type=_Addressee)
            function = self._functions.get(
                named.strategy or named.veto or named.ranker or named.migration or named.handover
            )
        if function is None:
            raise web.HTTPNotFound(text=f"post to one of /{', /'.join(self._functions)}")
        if isinstance(function, Migration):
            if msgspec.json.decode(body, type=_MigrationKind).kind == "MigrationQuery":
                return function.find, msgspec.json.decode(body, type=MigrationQuery)
            return function, msgspec.json.decode(body, type=MigrationRequest)
        return function, msgspec.json.decode(body, type=_REQUESTS[type(function)])


async def _in_own_thread(work: Callable[[], T]) -> T:
    """Runs the work in a new thread.

    In a pool, functions that hang would starve later calls and keep the process from ending.
    """
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except StopIteration as error:  # asyncio cannot pass this exception on.
            future.set_exception(RuntimeError(repr(error)).with_traceback(error.__traceback__))
        except BaseException as error:  # noqa: BLE001 - handed to whoever waits
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)


def _text(message: str) -> str:
    return message[:1000].encode(errors="backslashreplace").decode()
