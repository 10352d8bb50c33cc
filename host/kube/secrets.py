"""Reading the Prometheus token."""

from urllib.parse import quote

import msgspec

from host.errors import ClusterError
from host.kube.client import ApiClient
from host.policy.document import SecretReference

TOKEN_KEY = "prometheusAuthToken"


class _Secret(msgspec.Struct):
    data: dict[str, bytes] = {}


async def read_token(client: ApiClient, secret: SecretReference) -> str:
    label = f"{secret.namespace}/{secret.name}"
    namespace, name = quote(secret.namespace, safe=""), quote(secret.name, safe="")
    path = f"/api/v1/namespaces/{namespace}/secrets/{name}"
    body = await client.call("GET", path, f"get secrets ({label})")
    try:
        return msgspec.json.decode(body, type=_Secret).data[TOKEN_KEY].decode(errors="replace")
    except (KeyError, msgspec.DecodeError):
        raise ClusterError(f"the Secret {label} has no key {TOKEN_KEY}") from None
