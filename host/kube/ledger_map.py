"""The ledger's ConfigMap."""

from typing import Any

import msgspec

from host.cluster.objects import LEDGER_KEY
from host.cluster.pause import Pause, pause_in
from host.cycle.ledger.stores import CONFLICT, LedgerError
from host.errors import ClusterError
from host.kube.answers import Answer
from host.kube.client import ONLY_METADATA, ApiClient, ApiError
from host.net.network import Network

WRITE_TIMEOUT = 15
WRITE_ATTEMPTS = 3


class ConfigMapLedger:
    """Reads and writes the ledger for one cycle, and keeps the ConfigMap's other data."""

    def __init__(self, network: Network, client: ApiClient, namespace: str, name: str) -> None:
        self._network, self._client, self._label = network, client, f"{namespace}/{name}"
        self._maps = f"/api/v1/namespaces/{namespace}/configmaps"
        self._path = f"{self._maps}/{name}"
        self._object: dict[str, Any] = {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": name},
        }

    @property
    def pause(self) -> Pause | None:
        return pause_in(self._object["metadata"])

    def load(self) -> str:
        try:
            self._object = self._network.run(self._fetch())
        except (ClusterError, msgspec.DecodeError) as error:
            if not (isinstance(error, ApiError) and error.answer.is_missing):
                raise LedgerError(f"the ledger cannot be read: {error}") from None
        return _text_of(self._object)

    def save(self, text: str) -> None:
        """Writes at once. Evictions are throttled, and there is at most one write for each."""
        try:
            self._network.loop.run(self._save(text))
        except (ClusterError, msgspec.DecodeError) as error:
            raise LedgerError(f"the ledger cannot be written: {error}") from None

    def confirm(self) -> None:
        """Checks that no one else has written the ledger.

        A large ledger is slow to send, so only its version is read while that is unchanged.
        """
        try:
            is_unchanged = self._network.loop.run(self._is_unchanged())
        except (ClusterError, msgspec.DecodeError) as error:
            raise LedgerError(f"the ledger cannot be read: {error}") from None
        if not is_unchanged:
            self.save(_text_of(self._object))

    async def _is_unchanged(self) -> bool:
        answer = await self._client.send(
            "GET", self._path, headers=ONLY_METADATA, seconds=WRITE_TIMEOUT
        )
        known = self._object["metadata"].get("resourceVersion")
        return answer.ok and _metadata_of(answer).get("resourceVersion") == known

    async def _save(self, text: str) -> None:
        """Retries a conflict that left the text alone, since a pause and not a host caused it."""
        for _ in range(WRITE_ATTEMPTS):
            if await self._write(text):
                return
            latest = await self._fetch()
            if _text_of(latest) != _text_of(self._object):
                break
            self._object = latest
        raise LedgerError(f"{CONFLICT} {self._label} during this cycle")

    async def _fetch(self) -> dict[str, Any]:
        body = await self._client.call("GET", self._path, f"get configmaps ({self._label})")
        return msgspec.json.decode(body, type=dict[str, Any])

    async def _write(self, text: str) -> bool:
        """Writes the text, and returns False after a conflict."""
        exists = "resourceVersion" in self._object["metadata"]
        method, path, verb = (
            ("PUT", self._path, "update") if exists else ("POST", self._maps, "create")
        )
        body = {**self._object, "data": {**(self._object.get("data") or {}), LEDGER_KEY: text}}
        answer = await self._client.send(
            method, path, body, headers=ONLY_METADATA, seconds=WRITE_TIMEOUT
        )
        if answer.ok:
            self._object = body | {"metadata": _metadata_of(answer)}
        elif answer.code != 409:
            raise ApiError(answer, f"{verb} configmaps ({self._label})")
        return answer.ok


def _metadata_of(answer: Answer) -> dict[str, Any]:
    return dict(msgspec.json.decode(answer.body, type=dict[str, Any]).get("metadata", {}))


def _text_of(config_map: dict[str, Any]) -> str:
    return str((config_map.get("data") or {}).get(LEDGER_KEY, ""))
