"""A standby passes API calls to the leader, whose address and certificate are on the Lease.

The certificate is pinned during the handshake, so a caller's token reaches only the process that
holds the lease, and never a stranger that has inherited its address.
"""

import json
import os
import socket

import aiohttp
from aiohttp import web

from host.errors import ClusterError
from host.kube.lease import Elector
from host.net.http import describe
from host.service.options import Serving

ANNOTATION = "descheduler-host.io/leader"
FORWARDED = "X-Descheduler-Forwarded"


def own_url(serving: Serving) -> str | None:
    bound = None if serving.address in ("0.0.0.0", "::") else serving.address
    try:
        host = serving.advertise_address or bound or os.environ.get("POD_IP")
        # In a pod, /etc/hosts maps the host name to the pod's address.
        host = host or str(socket.getaddrinfo(socket.gethostname(), None)[0][4][0])
    except OSError:
        return None
    return f"https://{f'[{host}]' if ':' in host else host}:{serving.port}"


def advertisement(identity: str, url: str | None, fingerprint: str) -> dict[str, str]:
    return {ANNOTATION: json.dumps({"holder": identity, "url": url, "sha256": fingerprint})}


async def forward(
    session: aiohttp.ClientSession, elector: Elector, request: web.Request
) -> web.Response:
    """Raises ClusterError."""
    try:
        leader = json.loads(elector.lease["metadata"]["annotations"][ANNOTATION])
        pin = aiohttp.Fingerprint(bytes.fromhex(leader["sha256"]))
        usable = leader["holder"] == elector.holder != elector.identity and leader[
            "url"
        ].startswith("https://")
    except (KeyError, TypeError, ValueError, AttributeError):
        usable = False
    if not usable or FORWARDED in request.headers:
        raise ClusterError("no leader is known that takes calls; try again shortly")
    headers = {FORWARDED: "1", "Authorization": request.headers.get("Authorization", "")}
    try:
        async with session.request(
            request.method,
            leader["url"] + request.path_qs,
            headers=headers,
            ssl=pin,
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(total=900, sock_connect=5),
        ) as response:
            return web.Response(
                status=response.status, body=await response.read(), content_type="application/json"
            )
    except aiohttp.ServerFingerprintMismatch:
        raise ClusterError("what listens at the leader's address has another certificate") from None
    except (aiohttp.ClientError, OSError, ValueError) as error:
        raise ClusterError(f"the leader cannot be reached: {describe(error)}") from None
