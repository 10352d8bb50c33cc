"""A standby passes API calls to the leader, whose address and certificate are on the Lease.

A call holds a token or a new pod, so it goes only to a verified replica. The certificate is pinned
during the handshake, so it never reaches a stranger that has inherited the leader's address.
"""

import asyncio
import json
import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

import aiohttp
from aiohttp import web

from host.errors import ClusterError
from host.kube.lease import Elector
from host.logs import Complaint
from host.net.http import describe
from host.service.options import Serving
from host.service.replicas import Leader, Replicas

ANNOTATION = "descheduler-host.io/leader"
FORWARDED = "X-Descheduler-Forwarded"
PIECE_BYTES = 64 * 1024
_DIGEST_BYTES = 32
_KEPT = (
    "Content-Length", "Content-Type", "Location", "Retry-After", "WWW-Authenticate",
    "X-Content-Type-Options",
)  # fmt: skip


@dataclass(frozen=True)
class Peers:
    session: aiohttp.ClientSession
    replicas: Replicas
    complaint: Complaint = field(default_factory=Complaint)


def own_url(serving: Serving) -> str | None:
    bound = None if serving.address in ("0.0.0.0", "::") else serving.address
    try:
        host = serving.advertise_address or bound or os.environ.get("POD_IP")
        # In a pod, /etc/hosts maps the host name to the pod's address.
        host = host or str(socket.getaddrinfo(socket.gethostname(), None)[0][4][0])
    except OSError:
        return None
    return _url(host, serving.port)


def _url(host: str, port: int) -> str:
    return f"https://{f'[{host}]' if ':' in host else host}:{port}"


def advertisement(identity: str, url: str | None, fingerprint: str) -> dict[str, str]:
    return {ANNOTATION: json.dumps({"holder": identity, "url": url, "sha256": fingerprint})}


@lru_cache(maxsize=1)
def _pin(digest: bytes) -> aiohttp.Fingerprint:
    """Caches the fingerprint, since aiohttp reuses a connection only for the same object."""
    return aiohttp.Fingerprint(digest)


def _leader(elector: Elector) -> Leader | None:
    """Reads the leader's address from the Lease, unless a former holder has left it there.

    Upstream's descheduler keeps the annotations when it takes the Lease.
    """
    with suppress(KeyError, TypeError, ValueError, AttributeError, RecursionError):
        leader = json.loads(elector.lease["metadata"]["annotations"][ANNOTATION])
        url, digest = urlsplit(leader["url"]), bytes.fromhex(leader["sha256"])
        current = leader["holder"] == elector.holder != elector.identity
        if current and url.scheme == "https" and url.port and len(digest) == _DIGEST_BYTES:
            # Any path is dropped, or the Lease could turn a caller's token to another route.
            return Leader(ip_address(url.hostname), url.port, digest)
    return None


async def forward(
    peers: Peers,
    elector: Elector,
    request: web.Request,
    authorization: str | None,
    body: bytes | None,
) -> web.StreamResponse:
    """Passes an API call on to the leader, and relays its answer. Raises ClusterError."""
    headers = {"Authorization": authorization} if authorization else {}
    async with _calling_leader(peers, elector, request, headers, body) as response:
        return await _relay(response, request)


async def ask_leader(
    peers: Peers, elector: Elector, request: web.Request, body: bytes, seconds: float
) -> bytes:
    """Passes a review on to the leader, and returns its answer's body. Raises ClusterError."""
    try:
        async with (
            asyncio.timeout(seconds),
            _calling_leader(peers, elector, request, {}, body) as response,
        ):
            response.raise_for_status()
            return await response.read()
    except TimeoutError as error:
        raise ClusterError(f"the leader cannot be reached: {describe(error)}") from None


async def _verified_leader(peers: Peers, elector: Elector, request: web.Request) -> Leader:
    leader = _leader(elector)
    if leader is None or FORWARDED in request.headers:
        raise ClusterError("no leader is known that takes calls; try again shortly")
    if cause := await peers.replicas.why_not(leader):
        message = (
            f"the Lease names a leader that is not known to be a replica of this host: {cause}; "
            "run the replicas as pods of one service account with one --secure-port, "
            "or give them the same --tls-cert-file"
        )
        # The API server shows nobody why a pod went unsteered.
        peers.complaint.make(message)
        raise ClusterError(message)
    peers.complaint.clear()
    return leader


@asynccontextmanager
async def _calling_leader(
    peers: Peers,
    elector: Elector,
    request: web.Request,
    headers: dict[str, str],
    body: bytes | None,
) -> AsyncIterator[aiohttp.ClientResponse]:
    leader = await _verified_leader(peers, elector, request)
    try:
        async with peers.session.request(
            request.method,
            _url(str(leader.address), leader.port) + request.path_qs,
            data=body,
            headers={FORWARDED: "1", **headers},
            ssl=_pin(leader.certificate_digest),
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(total=900, sock_connect=5),
        ) as response:
            yield response
    except aiohttp.ServerFingerprintMismatch:
        raise ClusterError("what listens at the leader's address has another certificate") from None
    except (aiohttp.ClientError, OSError, ValueError) as error:
        raise ClusterError(f"the leader cannot be reached: {describe(error)}") from None


async def _relay(response: aiohttp.ClientResponse, request: web.Request) -> web.StreamResponse:
    """Streams the answer, so that the standby holds no copy of a report for each caller."""
    kept = {name: response.headers[name] for name in _KEPT if name in response.headers}
    relayed = web.StreamResponse(status=response.status, headers=kept)
    try:
        await relayed.prepare(request)
        async for piece in response.content.iter_chunked(PIECE_BYTES):
            await relayed.write(piece)
    except (aiohttp.ClientError, OSError):
        # The status has been sent. The caller sees a body that is shorter than its length.
        relayed.force_close()
    return relayed
