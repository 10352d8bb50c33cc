"""Asking the API server who a caller is, and whether they may."""

import asyncio
import hashlib
import time
from typing import Any

import msgspec

from host.errors import ClusterError
from host.kube.client import ApiClient, ApiError
from host.kube.throttle import Throttle

GROUP = "descheduler-host.io"
REMEMBER_SECONDS = 10
MAX_REMEMBERED = 200


class DeniedError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Reviewer:
    """Permissions are on resources, since every user may `get` the non-resource URL `/api/*`."""

    def __init__(self, client: ApiClient) -> None:
        self._client = client
        # Reviews have their own throttle, so that a flood of callers delays no eviction.
        self._throttle = Throttle(20, 40)
        self._recent: dict[bytes, tuple[float, asyncio.Task[tuple[int, str]]]] = {}

    async def check(self, token: str, verb: str, resource: str) -> str:
        """Checks the token and its permission, and returns the caller's name.

        Raises DeniedError.
        """
        key = hashlib.sha256(f"{verb} {resource} {token}".encode(errors="replace")).digest()
        now = time.monotonic()
        self._recent = {
            k: (end, t) for k, (end, t) in self._recent.items() if now < end or not t.done()
        }
        if key not in self._recent:
            if len(self._recent) >= MAX_REMEMBERED:
                self._make_room()
            self._recent[key] = (
                now + REMEMBER_SECONDS,
                asyncio.create_task(self._review(token, verb, resource)),
            )
        status, text = await asyncio.shield(self._recent[key][1])
        if status == 503:
            self._recent.pop(key, None)
        if status != 200:
            raise DeniedError(status, text)
        return text

    def _make_room(self) -> None:
        """Old verdicts give way, or a few bad tokens a second would lock everyone out."""
        oldest = next((key for key, (_, task) in self._recent.items() if task.done()), None)
        if oldest is None:
            raise DeniedError(429, "too many callers are being checked; try again shortly")
        del self._recent[oldest]

    async def _review(self, token: str, verb: str, resource: str) -> tuple[int, str]:
        """Returns an HTTP status, with the caller's name or else the cause of the denial."""
        try:
            identity = await self._ask("authentication.k8s.io", "TokenReview", {"token": token})
            if identity.get("authenticated") is not True:
                return 401, "the bearer token is not valid"
            user = identity.get("user", {})
            spec = {key: user.get(key) for key in ("uid", "groups", "extra")} | {
                "user": user.get("username"),
                "resourceAttributes": {"group": GROUP, "resource": resource, "verb": verb},
            }
            access = await self._ask("authorization.k8s.io", "SubjectAccessReview", spec)
        except ClusterError as error:
            return 503, f"the host cannot check callers: {error}"
        if access.get("allowed") is not True:
            return 403, f"{user.get('username')} may not {verb} {resource}.{GROUP}"
        return 200, str(user.get("username", ""))

    async def _ask(self, group: str, kind: str, spec: dict[str, Any]) -> dict[str, Any]:
        await self._throttle.wait()
        return await review_status(self._client, group, kind, spec=spec)


async def own_name(client: ApiClient) -> str:
    """Returns this process's user name, or "" if the server does not say, as before 1.28."""
    try:
        status = await review_status(client, "authentication.k8s.io", "SelfSubjectReview")
    except ApiError:
        return ""
    return str(status.get("userInfo", {}).get("username", ""))


async def review_status(client: ApiClient, group: str, kind: str, **parts: Any) -> dict[str, Any]:
    plural, body = f"{kind.lower()}s", {"apiVersion": f"{group}/v1", "kind": kind, **parts}
    answer = await client.send("POST", f"/apis/{group}/v1/{plural}", body, seconds=10)
    if not answer.ok:
        raise ApiError(answer, f"create {plural}.{group}")
    try:
        return dict(msgspec.json.decode(answer.body, type=dict[str, Any]).get("status", {}))
    except msgspec.DecodeError as error:
        raise ClusterError(f"the {kind} cannot be read: {error}") from None
