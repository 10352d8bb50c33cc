"""One instant query to Prometheus."""

import asyncio
import ssl
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import SplitResult, urlsplit

import aiohttp
import msgspec

from host.cycle.ports import Usage
from host.errors import StrategyError
from host.net.http import TooLargeError, bearer, describe, read_body
from host.net.service_account import SERVICE_ACCOUNT
from host.net.tls import TlsSettings
from host.net.urls import origin
from host.text import printable

TIMEOUT_SECONDS = 30
# Every cycle waits for the prices, and can do without them.
PRICE_TIMEOUT_SECONDS = 5
MAX_ANSWER_BYTES = 32 * 2**20
MAX_WARNINGS = 10
# A proxy in front of Prometheus may redirect to its login page.
_WANTS_LOGIN = (302, 303, 307, 401, 403)
_NOT_THE_CLUSTERS = "the server's certificate is not from the cluster's own authority"

_Read = TypeVar("_Read")


class _Sample(msgspec.Struct):
    metric: dict[str, str]
    value: tuple[float, str]


class _Data(msgspec.Struct, rename="camel"):
    result_type: str
    result: Any = None


class _Answer(msgspec.Struct):
    status: str
    error: str = ""
    data: _Data | None = None
    warnings: list[str] | None = None


async def node_samples(
    session: aiohttp.ClientSession, url: str, query: str, token: str | None
) -> Usage:
    """Runs a query for the usage of nodes.

    Each sample is the load of the node in its `instance` label. Raises StrategyError.
    """
    return await _query(session, url, query, token, _loads, TIMEOUT_SECONDS)


async def node_prices(
    session: aiohttp.ClientSession, url: str, query: str, token: str | None
) -> dict[str, str]:
    """Returns each node's sample, or all its samples if they differ. Raises StrategyError."""
    return await _query(session, url, query, token, _prices, PRICE_TIMEOUT_SECONDS)


async def _query(
    session: aiohttp.ClientSession,
    url: str,
    query: str,
    token: str | None,
    read: Callable[[list[_Sample], list[str]], _Read],
    seconds: float,
) -> _Read:
    advice = ""
    try:
        async with asyncio.timeout(seconds):
            status, body, withheld = await _ask(session, urlsplit(url), query, token)
        if withheld and status in _WANTS_LOGIN:
            advice = (
                f"; the service account token was withheld, because {withheld}; "
                "name a Secret with a token for Prometheus in prometheus.authToken"
            )
        return read(*_samples(status, body))
    except TooLargeError:
        cause = f"its answer is over {MAX_ANSWER_BYTES >> 20} MiB"
    except (aiohttp.ClientError, OSError) as error:
        cause = describe(error)
    except (ValueError, RecursionError) as error:
        cause = str(error)
    raise StrategyError(f"asking Prometheus at {origin(url)} failed: {cause}{advice}")


async def _ask(
    session: aiohttp.ClientSession, url: SplitResult, query: str, token: str | None
) -> tuple[int, bytearray, str]:
    """The status, the body, and why the service account's token was withheld, if it was."""
    secure, withheld = url.scheme == "https", ""
    # That token opens the API server too, and anyone can get a public authority's certificate.
    if token is None and url.username is None and (own := _service_account_token()):
        if secure:
            # The handshake fails before a request is sent, and its connection serves no other.
            with suppress(aiohttp.ClientConnectorCertificateError):
                clusters = _with_clusters_authorities(_trusting_nobody())
                return *await _get(session, url, query, own, clusters), ""
        withheld = _NOT_THE_CLUSTERS if secure else "the URL is not https"
    tls = _with_clusters_authorities(TlsSettings().context()) if secure else None
    return *await _get(session, url, query, token, tls), withheld


async def _get(
    session: aiohttp.ClientSession,
    url: SplitResult,
    query: str,
    token: str | None,
    tls: ssl.SSLContext | None,
) -> tuple[int, bytearray]:
    async with session.get(
        url._replace(path=f"{url.path.rstrip('/')}/api/v1/query").geturl(),
        params={"query": query},
        headers={} if token is None else {"Authorization": bearer(token, "the token")},
        ssl=tls or True,
        allow_redirects=False,
    ) as response:
        return response.status, await read_body(response, MAX_ANSWER_BYTES)


def _samples(status: int, body: bytearray) -> tuple[list[_Sample], list[str]]:
    """Decodes an answer into its samples and the server's warnings."""
    try:
        answer = msgspec.json.decode(body, type=_Answer)
    except msgspec.DecodeError:
        excerpt = printable(body[:200].decode(errors="replace").strip())
        raise ValueError(f"HTTP {status}: {excerpt}") from None
    if answer.status != "success" or answer.data is None:
        raise ValueError(f"HTTP {status}: {answer.error}")
    if answer.data.result_type != "vector":
        raise ValueError(f"the query gives a {answer.data.result_type}, not a vector")
    return msgspec.convert(answer.data.result, list[_Sample]), answer.warnings or []


def _prices(samples: list[_Sample], warnings: list[str]) -> dict[str, str]:
    """A partial answer needs no warning here, since each node that it lacks gets one."""
    values = defaultdict(set)
    for sample in samples:
        if not (node := sample.metric.get("node") or sample.metric.get("instance")):
            raise ValueError("a sample has neither a node nor an instance label")
        values[node].add(sample.value[1])
    return {node: " or ".join(sorted(texts)) for node, texts in values.items()}


def _loads(samples: list[_Sample], warnings: list[str]) -> Usage:
    if any("instance" not in sample.metric for sample in samples):
        raise ValueError("a sample has no instance label")
    return Usage(
        loads={sample.metric["instance"]: float(sample.value[1]) for sample in samples},
        warnings=[f"Prometheus warns: {text}" for text in warnings[:MAX_WARNINGS]],
    )


def _service_account_token() -> str | None:
    try:
        return (SERVICE_ACCOUNT / "token").read_text()
    except OSError:
        return None


def _trusting_nobody() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # The cluster's authority may be an intermediate one.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def _with_clusters_authorities(context: ssl.SSLContext) -> ssl.SSLContext:
    """Adds the cluster's authorities. Only a pod has them, and only OpenShift the second."""
    for name in ("ca.crt", "service-ca.crt"):
        with suppress(OSError):
            context.load_verify_locations(SERVICE_ACCOUNT / name)
    return context
