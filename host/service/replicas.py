"""Whether the leader that a Lease names is a replica of this host.

Whoever may update the Lease chooses the address and the certificate on it, so neither proves that.
"""

import asyncio
import time
from collections.abc import Callable
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import NamedTuple
from urllib.parse import quote

import msgspec

from host.errors import ClusterError
from host.kube.client import ApiClient, ApiError
from host.kube.reviews import own_name

# Anyone may call the admission route, and such calls must not become a flood of lists.
REMEMBER_SECONDS = 2


class Leader(NamedTuple):
    address: IPv4Address | IPv6Address
    port: int
    certificate_digest: bytes


class _Metadata(msgspec.Struct, rename="camel"):
    deletion_timestamp: str | None = None


class _PodIp(msgspec.Struct):
    ip: str


class _Status(msgspec.Struct):
    pod_ips: list[_PodIp] = msgspec.field(default_factory=list, name="podIPs")


class _Pod(msgspec.Struct):
    metadata: _Metadata
    status: _Status


class _Pods(msgspec.Struct):
    items: list[_Pod]


class Replicas:
    def __init__(self, client: ApiClient, port: int, fingerprint: Callable[[], str]) -> None:
        self._client, self._port, self._fingerprint = client, port, fingerprint
        self._lock = asyncio.Lock()
        self._addresses: set[IPv4Address | IPv6Address] = set()
        self._failure, self._known_until = "", float("-inf")

    async def why_not(self, leader: Leader) -> str | None:
        """Says why the leader is not known to be a replica, or returns None if it is one.

        The caller must still pin the certificate in its handshake.
        """
        # Only a holder of this process's private key can complete that handshake.
        if leader.certificate_digest.hex() == self._fingerprint():
            return None
        # A pod's other ports may belong to a sidecar, or to anything on the node's network.
        if leader.port != self._port:
            return "it has another certificate and another port"
        async with self._lock:
            if time.monotonic() > self._known_until:
                try:
                    self._addresses, self._failure = await self._pod_addresses(), ""
                except ClusterError as error:
                    self._addresses, self._failure = set(), str(error)
                self._known_until = time.monotonic() + REMEMBER_SECONDS
        if leader.address in self._addresses:
            return None
        cause = self._failure or "no running pod of this service account has its address"
        return f"it has another certificate, and {cause}"

    async def _pod_addresses(self) -> set[IPv4Address | IPv6Address]:
        """Returns the addresses of the pods with this service account, which have its rights."""
        match (await own_name(self._client)).split(":"):
            case ["system", "serviceaccount", namespace, account]:
                path = f"/api/v1/namespaces/{quote(namespace, safe='')}/pods"
            case _:
                raise ClusterError("the API server does not name this replica as a service account")
        params = {"fieldSelector": f"spec.serviceAccountName={account},status.phase=Running"}
        answer = await self._client.send("GET", path, params=params, seconds=10)
        if not answer.ok:
            raise ApiError(answer, "list pods")
        try:
            pods = msgspec.json.decode(answer.body, type=_Pods).items
            # A terminating pod may have passed its address on to a stranger.
            staying = (pod for pod in pods if not pod.metadata.deletion_timestamp)
            return {ip_address(entry.ip) for pod in staying for entry in pod.status.pod_ips}
        except (msgspec.DecodeError, ValueError) as error:
            raise ClusterError(f"the pods cannot be read: {error}") from None
