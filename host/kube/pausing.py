"""Setting, lifting and reading the pause, without fetching or writing the ledger beside it."""

from typing import Any

import msgspec

from host.cluster.pause import MAX_REASON, PAUSED, Pause, pause_in
from host.errors import ClusterError, InputError
from host.kube.answers import Answer
from host.kube.client import APPLY, ONLY_METADATA, ApiClient, ApiError
from host.policy.safety import Safety
from host.text import cut_to_bytes, printable

TIMEOUT = 10
MAX_MANAGER = 128


class PauseSwitch:
    """Reads and sets the pause. The requests skip the throttle, and raise ClusterError."""

    def __init__(self, client: ApiClient, safety: Safety) -> None:
        if not safety.ledger:
            raise InputError(
                "a pause is kept on the ledger's ConfigMap, and the policy has no safety.ledger; "
                "to stop such a host, scale it to zero or suspend its CronJob"
            )
        self._client, self._label = client, safety.ledger
        namespace, self._name = safety.ledger_key
        self._path = f"/api/v1/namespaces/{namespace}/configmaps/{self._name}"
        # Whether `pause` found no ConfigMap.
        self.created = False

    async def read(self) -> Pause | None:
        answer = await self._client.send("GET", self._path, headers=ONLY_METADATA, seconds=TIMEOUT)
        return None if answer.is_missing else self._pause_in(answer, "get")

    async def pause(self, reason: str, user: str) -> Pause | None:
        """An apply cannot lose a race with the ledger's writer, and always records its manager."""
        metadata = {"name": self._name, "annotations": {PAUSED: printable(reason, MAX_REASON)}}
        answer = await self._client.send(
            "PATCH",
            self._path,
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata},
            params={"fieldManager": cut_to_bytes(printable(user), MAX_MANAGER), "force": "true"},
            headers=APPLY | ONLY_METADATA,
            seconds=TIMEOUT,
        )
        self.created = answer.code == 201
        return self._pause_in(answer, "patch")

    async def resume(self) -> None:
        patch = {"metadata": {"annotations": {PAUSED: None}}}
        answer = await self._client.send(
            "PATCH", self._path, patch, headers=ONLY_METADATA, seconds=TIMEOUT
        )
        if not answer.is_missing:
            self._pause_in(answer, "patch")

    def _pause_in(self, answer: Answer, verb: str) -> Pause | None:
        if not answer.ok:
            raise ApiError(answer, f"{verb} configmaps ({self._label})")
        try:
            return pause_in(msgspec.json.decode(answer.body, type=_Object).metadata)
        except msgspec.DecodeError as error:
            raise ClusterError(f"the ConfigMap {self._label} cannot be read: {error}") from None


class _Object(msgspec.Struct):
    metadata: dict[str, Any]
