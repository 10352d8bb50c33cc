"""Removing the records that outlive an installation: the ledger, the Lease and the PodMoves."""

from typing import Any
from urllib.parse import quote

import msgspec

from host.cluster.objects import LEDGER_KEY
from host.cluster.records import Key
from host.kube.client import ApiClient, ApiError

_LEASES = "leases.coordination.k8s.io"


async def remove_ledger(client: ApiClient, key: Key, *, dry: bool) -> bool:
    """Removes the ledger, and returns whether there was one. Other data in the ConfigMap stays."""
    path = f"/api/v1/namespaces/{quote(key[0])}/configmaps/{quote(key[1])}"
    if (found := await _fetch(client, path, "configmaps")) is None:
        return False
    was_there = found.setdefault("data", {}).pop(LEDGER_KEY, None) is not None
    shared = bool(found["data"] or found.get("binaryData"))
    if not dry and not shared:
        await client.call("DELETE", path, "delete configmaps")
    elif not dry and was_there:
        await client.call("PUT", path, "update configmaps", found)
    return was_there or not shared


async def remove_lease(client: ApiClient, key: Key, *, dry: bool) -> bool:
    """Deletes the Lease, and returns whether there was one."""
    found = await _fetch(client, _lease_path(key), _LEASES)
    if found and not dry:
        await client.call("DELETE", _lease_path(key), f"delete {_LEASES}")
    return found is not None


async def release_lease(client: ApiClient, key: Key, *, dry: bool) -> bool:
    """Clears the Lease's holder, and returns whether it had one."""
    found = await _fetch(client, _lease_path(key), _LEASES)
    if not found or not found.get("spec", {}).get("holderIdentity"):
        return False
    if not dry:
        found["spec"] |= {"holderIdentity": "", "leaseDurationSeconds": 1}
        await client.call("PUT", _lease_path(key), f"update {_LEASES}", found)
    return True


def _lease_path(key: Key) -> str:
    return f"/apis/coordination.k8s.io/v1/namespaces/{quote(key[0])}/leases/{quote(key[1])}"


async def _fetch(client: ApiClient, path: str, resource: str) -> dict[str, Any] | None:
    try:
        body = await client.call("GET", path, f"get {resource}")
    except ApiError as error:
        if error.answer.is_missing:
            return None
        raise
    return msgspec.json.decode(body, type=dict[str, Any])
