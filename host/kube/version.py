"""The API server's version."""

import time

import msgspec

from host.errors import ClusterError
from host.kube.client import ApiClient

# A service outlives upgrades of its cluster.
TRUSTED_SECONDS = 300


class _Version(msgspec.Struct, rename="camel"):
    git_version: str = ""


class VersionReader:
    def __init__(self, client: ApiClient) -> None:
        self._client, self._version, self._read_at = client, "", float("-inf")

    async def read(self) -> str:
        """Returns the server's version, such as v1.34.3, or an empty string if it is unreadable."""
        if time.monotonic() - self._read_at > TRUSTED_SECONDS:
            try:
                body = await self._client.call("GET", "/version", "get /version")
                self._version = msgspec.json.decode(body, type=_Version).git_version
            except (ClusterError, msgspec.DecodeError):
                self._version = ""
            self._read_at = time.monotonic()
        return self._version
