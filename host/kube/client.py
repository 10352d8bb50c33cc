"""Authenticated, rate-limited requests to the API server."""

import asyncio
import copy
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
import msgspec
import tenacity

from host.errors import ClusterError
from host.kube.answers import Answer
from host.kube.credentials import Connection, Credentials
from host.kube.options import ClusterOptions
from host.kube.throttle import DEFAULT_QPS, Throttle
from host.net.http import describe

CONNECT_TIMEOUT = 10
# The server gives up on a request after 60 s.
READ_TIMEOUT = 65
READ_ATTEMPTS = 4

# The headers that make a PATCH a server-side apply, and that leave only an answer's metadata.
APPLY = {"Content-Type": "application/apply-patch+yaml"}
ONLY_METADATA = {"Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"}

_BEFORE_SENDING = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
)

# A Peek is shown the start of an answer, while the rest is still on its way.
Peek = Callable[[bytearray], None]


class UnreachableError(ClusterError):
    """No answer came. Unless `sent` is false, the server may still have acted."""

    def __init__(self, message: str, *, sent: bool) -> None:
        super().__init__(message)
        self.sent = sent


class ApiError(ClusterError):
    def __init__(self, answer: Answer, action: str) -> None:
        super().__init__(explain(answer, action))
        self.answer = answer


def explain(answer: Answer, action: str) -> str:
    """Describes a failed request in one sentence. `action` is like "list pods"."""
    if answer.code == 401:
        return "the API server rejected the credentials: renew the token or certificate in use"
    if answer.code == 403 and not answer.from_admission:
        return f"not allowed to {action}: grant that permission in RBAC ({answer.message})"
    return f"cannot {action}: the API server answered {answer.code} ({answer.message})"


class ApiClient:
    def __init__(self, session: aiohttp.ClientSession, options: ClusterOptions) -> None:
        self._session, self.options = session, options
        self._credentials = Credentials(options)
        self.describe_context = self._credentials.describe
        self.throttle = Throttle(options.qps, options.burst)

    def with_own_throttle(self, factor: float = 1) -> "ApiClient":
        """Returns a client whose requests never slow this one's, even after a Retry-After."""
        client = copy.copy(self)
        client.throttle = Throttle((self.options.qps or DEFAULT_QPS) * factor, self.options.burst)
        return client

    async def send(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        params: Mapping[str, str] | None = None,
        headers: Mapping[str, str] = {},
        seconds: float = READ_TIMEOUT,
        check: Callable[[], None] = lambda: None,
        peek: Peek | None = None,
    ) -> Answer:
        """Sends one request at once, so the caller must have waited for the throttle.

        Getting credentials can be slow, so `check` is called after that, and may raise. Raises
        ClusterError if no answer comes.
        """
        async with self.open(
            method, path, body, params=params, headers=headers, seconds=seconds, check=check
        ) as response:
            answer = await read_answer(response, peek)
        # A failed read holds up only itself: it may come from an add-on such as metrics-server.
        if answer.overloaded or (answer.server_asks_to_wait and method != "GET"):
            self.throttle.pause(answer.retry_after)
        return answer

    async def call(
        self,
        method: str,
        path: str,
        action: str,
        body: Any = None,
        *,
        params: Mapping[str, str] | None = None,
        headers: Mapping[str, str] = {},
        throttle: Throttle | None = None,
        peek: Peek | None = None,
    ) -> bytes | bytearray:
        """Sends a request that is safe to repeat, and retries passing faults.

        Raises ClusterError.
        """
        async for attempt in tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(_may_pass),
            stop=tenacity.stop_after_attempt(READ_ATTEMPTS)
            | tenacity.stop_after_delay(READ_TIMEOUT),
            wait=tenacity.wait_random_exponential(0.25) + tenacity.wait_exception(_retry_after),
            reraise=True,
        ):
            with attempt:
                await (throttle or self.throttle).wait()
                answer = await self.send(
                    method, path, body, params=params, headers=headers, peek=peek
                )
                if not answer.ok:
                    raise ApiError(answer, action)
        return answer.body

    @asynccontextmanager
    async def open(
        self,
        method: str,
        path: str,
        body: Any,
        *,
        params: Mapping[str, str] | None,
        headers: Mapping[str, str] = {},
        seconds: float,
        check: Callable[[], None] = lambda: None,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Opens a response, and retries once with new credentials if the request had no effect."""
        rejected = None
        for last_try in (False, True):
            connection = await self._credentials.connection(rejected)
            check()
            try:
                async with (
                    asyncio.timeout(seconds),
                    await self._start(connection, method, path, body, params, headers) as response,
                ):
                    if response.status == 401 and not last_try:
                        rejected = connection
                        continue
                    try:
                        yield response
                    finally:
                        # A polite end of TLS would wait for the server, and outlast the loop.
                        if response.connection and (unread := response.connection.transport):
                            unread.abort()
                    return
            except (aiohttp.ClientError, OSError) as error:
                self._credentials.expire_files()
                sent = not isinstance(error, _BEFORE_SENDING)
                if sent or last_try or (await self._credentials.connection()).tls is connection.tls:
                    raise UnreachableError(
                        f"cannot reach the API server at {connection.access.server}: "
                        f"{describe(error)}; "
                        "check that the cluster is up and that the kubeconfig is right",
                        sent=sent,
                    ) from None

    async def _start(
        self,
        connection: Connection,
        method: str,
        path: str,
        body: Any,
        params: Mapping[str, str] | None,
        headers: Mapping[str, str],
    ) -> aiohttp.ClientResponse:
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Content-Type": content_type, **headers}
        return await self._session.request(
            method,
            connection.access.server + path,
            params=params,
            data=None if body is None else msgspec.json.encode(body),
            headers=[*connection.access.headers, *headers.items()],
            ssl=connection.tls or True,
            server_hostname=connection.access.server_name,
            proxy=connection.access.proxy,
            proxy_headers=connection.access.proxy_headers or None,
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_TIMEOUT),
        )


async def read_answer(response: aiohttp.ClientResponse, peek: Peek | None = None) -> Answer:
    body = bytearray(await response.content.readany())
    if peek:
        peek(body)
    async for chunk in response.content.iter_any():
        body += chunk
    return Answer(response.status, body, response.headers.get("Retry-After", ""))


def _retry_after(error: BaseException) -> float:
    return error.answer.retry_after if isinstance(error, ApiError) else 0


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, ApiError):
        return error.answer.code == 429 or error.answer.code >= 500
    return isinstance(error, UnreachableError)
