"""Settings and error wording for every outgoing HTTP call."""

import os
import ssl

import aiohttp

from webhook_sdk.version import __version__


class TooLargeError(Exception):
    """A body is longer than its limit."""


async def new_session(
    most_connections: int = 100, *, decompress: bool = True
) -> aiohttp.ClientSession:
    """Opens a session with no cookies, no proxy from the environment, and no default timeout."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ttl_dns_cache=5, limit=most_connections),
        auto_decompress=decompress,
        skip_auto_headers=None if decompress else ["Accept-Encoding"],
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=None),
        headers={"User-Agent": f"descheduler-host/{__version__}", "Accept": "application/json"},
    )


def bearer(token: str, source: str) -> str:
    """An Authorization header. Raises ValueError, without showing the token."""
    token = token.removeprefix("\ufeff").strip()
    if not token or not token.isascii() or not token.isprintable():
        raise ValueError(f"{source} must hold one line of ASCII text")
    return f"Bearer {token}"


def retry_after_seconds(header: str) -> int | None:
    """The wait that a Retry-After header asks for. Like kubectl, this reads no dates."""
    return int(header) if header.isascii() and header.isdigit() and len(header) < 9 else None


async def read_body(response: aiohttp.ClientResponse, limit: int) -> bytearray:
    """The body after decompression. Raises TooLargeError."""
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > limit:
            raise TooLargeError
    return body


def describe(error: BaseException) -> str:
    """Why a call failed, in a few words."""
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the proxy answered HTTP {error.status}"
    if isinstance(error, aiohttp.ClientProxyConnectionError):
        return f"the proxy {error.host}:{error.port} cannot be reached: {_describe(error)}"
    return _describe(error)


def _describe(error: BaseException) -> str:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        cause = error.certificate_error
        return f"its certificate is not trusted: {getattr(cause, 'verify_message', cause)}"
    if isinstance(error, aiohttp.ClientSSLError):
        return f"the TLS handshake failed: {getattr(error.os_error, 'reason', error.os_error)}"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "its name does not resolve"
    if isinstance(error, aiohttp.ClientConnectorError):
        if error.errno:
            return os.strerror(error.errno).lower()
        return str(error.os_error) or "it closed the connection during the TLS handshake"
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    if isinstance(error, aiohttp.ClientPayloadError):
        return "its answer was cut off or damaged"
    if isinstance(error, aiohttp.ClientResponseError):
        return "its answer is not valid HTTP"
    if isinstance(error, aiohttp.ServerDisconnectedError):
        return "it closed the connection without an answer"
    # TLS 1.3 rejects a client's certificate only after the handshake has seemed to succeed.
    if isinstance(error.__cause__, ssl.SSLError):
        return f"TLS failed: {error.__cause__.reason}"
    return f"the connection was lost: {error}"
