"""Posting requests to webhooks."""

import asyncio
import gzip
import io
import ssl
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import aiohttp
import msgspec
import tenacity
from msgspec.structs import replace

from host.errors import StrategyError
from host.net.http import TooLargeError, bearer, describe, read_body, retry_after_seconds
from host.net.tls import Pem, TlsSettings, read_setting
from host.net.urls import origin
from host.policy.webhooks import Webhook
from host.text import printable
from webhook_sdk import MigrationRequest
from webhook_sdk.wire import MAX_REQUEST_BYTES, Request

MAX_CONCURRENT_BATCHES = 8

_PASSING_STATUSES = (429, 502, 503, 504)


class _PassingError(StrategyError):
    """Another attempt may succeed."""

    def __init__(self, message: str, retry_after: int = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class WebhookClient:
    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session
        self._contexts: dict[str, tuple[TlsSettings, ssl.SSLContext]] = {}

    async def post_all(
        self,
        webhook: Webhook,
        folder: Path,
        requests: Sequence[Request],
        trace: Mapping[str, str] | None = None,
    ) -> list[bytearray]:
        """Posts the requests, and returns the replies' bodies. Any failure raises StrategyError."""
        try:
            headers, tls = _headers(webhook, folder), self._tls(webhook, folder)
        except ValueError as error:
            raise StrategyError(str(error)) from None
        call = _Call(self._session, webhook, {**(trace or {}), **headers}, tls)
        turns = asyncio.Semaphore(MAX_CONCURRENT_BATCHES)

        async def post(request: Request) -> bytearray:
            async with turns:
                # The timeout starts afterwards, so other requests' encoding does not use it up.
                data = await call.encode(request, webhook.timeout_seconds)
                return await call.post(request, data)

        tasks = [asyncio.create_task(post(request)) for request in requests]
        try:
            return await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    def _tls(self, webhook: Webhook, folder: Path) -> ssl.SSLContext | bool:
        """Returns the TLS context, made anew when a file's content changes. Raises ValueError."""
        if webhook.endpoint.lower().startswith("http:"):
            return True

        def pem(key: str, name: str | None) -> Pem | None:
            return Pem.read(key, folder / name) if name else None

        bundle = Pem.inline("caBundle", webhook.ca_bundle) if webhook.ca_bundle else None
        settings = TlsSettings(
            bundle or pem("caFile", webhook.ca_file),
            pem("certFile", webhook.cert_file),
            pem("keyFile", webhook.key_file),
        )
        known = self._contexts.get(webhook.name)
        if known is None or known[0] != settings:
            known = self._contexts[webhook.name] = settings, settings.context()
        return known[1]


def _headers(webhook: Webhook, folder: Path) -> dict[str, str]:
    headers = {"Content-Type": "application/json"}
    if webhook.compress:
        headers["Content-Encoding"] = "gzip"
    if webhook.token_file:
        token = read_setting("tokenFile", folder / webhook.token_file).decode(errors="replace")
        headers["Authorization"] = bearer(token, "its tokenFile")
    return headers


class _Call:
    def __init__(
        self,
        session: aiohttp.ClientSession,
        webhook: Webhook,
        headers: dict[str, str],
        tls: ssl.SSLContext | bool,
    ) -> None:
        self._session, self._webhook, self._headers, self._tls = session, webhook, headers, tls

    async def encode(self, request: Request, seconds: float) -> io.BytesIO:
        return await asyncio.to_thread(self._encode, replace(request, timeout_seconds=seconds))

    async def post(self, request: Request, data: io.BytesIO) -> bytearray:
        seconds = self._webhook.timeout_seconds
        deadline = time.monotonic() + seconds
        # A second attempt could start a second replacement.
        retries = 0 if isinstance(request, MigrationRequest) else self._webhook.retries
        try:
            async with asyncio.timeout(seconds):
                async for attempt in tenacity.AsyncRetrying(
                    retry=tenacity.retry_if_exception_type(_PassingError),
                    stop=tenacity.stop_after_attempt(retries + 1)
                    | tenacity.stop_before_delay(seconds),
                    wait=tenacity.wait_random_exponential(0.1, max=2)
                    + tenacity.wait_exception(_retry_after),
                    reraise=True,
                ):
                    with attempt:
                        if attempt.retry_state.attempt_number > 1:
                            data = await self.encode(request, round(deadline - time.monotonic(), 2))
                        body = await self._attempt(data)
        except TimeoutError:
            raise StrategyError(
                f"it did not answer within its timeout of {self._webhook.timeout}"
            ) from None
        return body

    def _encode(self, request: Request) -> io.BytesIO:
        data = msgspec.json.encode(request)
        if len(data) > MAX_REQUEST_BYTES:
            raise StrategyError(
                f"its request would be {len(data) >> 20} MiB, over the limit of "
                f"{MAX_REQUEST_BYTES >> 20} MiB; narrow it, or set scope to Node or Pod"
            )
        return io.BytesIO(gzip.compress(data, 1) if self._webhook.compress else data)

    async def _attempt(self, data: io.BytesIO) -> bytearray:
        url, limit = self._webhook.endpoint, self._webhook.MAX_REPLY_BYTES
        name = None if self._tls is True else self._webhook.server_name
        try:
            async with self._session.post(
                url,
                data=data,
                headers=self._headers,
                ssl=self._tls,
                server_hostname=name,
                allow_redirects=False,
            ) as response:
                if response.status != 200:
                    raise await _status_error(response)
                return await read_body(response, limit)
        except TooLargeError:
            raise StrategyError(f"its reply is over the limit of {limit >> 20} MiB") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            lasting = isinstance(
                error, aiohttp.ClientSSLError | aiohttp.ClientResponseError | ValueError
            )
            failure = StrategyError if lasting else _PassingError
            cause = describe(error)
            if self._tls is not True and not name and _may_want_certificate(error):
                cause += "; if it requires a client certificate, check certFile"
            raise failure(f"calling {origin(url)} failed: {cause}") from None


def _retry_after(error: BaseException) -> float:
    return error.retry_after if isinstance(error, _PassingError) else 0


def _may_want_certificate(error: Exception) -> bool:
    """A server that rejects the client sends an alert, or simply hangs up."""
    if isinstance(error, aiohttp.ClientConnectorError):
        return isinstance(error.os_error, ConnectionResetError) or "_ALERT_" in describe(error)
    return isinstance(error, aiohttp.ClientConnectionError)


async def _status_error(response: aiohttp.ClientResponse) -> StrategyError:
    if 300 <= response.status < 400:
        return StrategyError(f"it answered HTTP {response.status}, and redirects are not followed")
    excerpt = printable((await response.content.read(1024)).decode(errors="replace").strip(), 256)
    message = f"it answered HTTP {response.status}{f': {excerpt}' if excerpt else ''}"
    if response.status not in _PASSING_STATUSES:
        return StrategyError(message)
    return _PassingError(message, retry_after_seconds(response.headers.get("Retry-After", "")) or 0)
