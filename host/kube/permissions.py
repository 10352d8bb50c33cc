"""Asking the API server what the user may do, before anything is changed."""

import asyncio
from collections.abc import Collection, Iterable
from typing import NamedTuple

from host.kube.client import ApiClient
from host.kube.reviews import review_status


class Permission(NamedTuple):
    verb: str
    # The resource is spelt as in kubectl, such as `pods/eviction` or `deployments.apps`.
    resource: str
    # If it is not granted everywhere, a grant in each of these will do.
    namespaces: Collection[str] = ()
    name: str = ""


async def lacking(client: ApiClient, needed: Iterable[Permission]) -> list[str]:
    """Returns the permissions that the user lacks, in RBAC's words. Raises ClusterError."""
    answers = await asyncio.gather(*(_why_lacking(client, permission) for permission in needed))
    return [answer for answer in answers if answer]


async def _why_lacking(client: ApiClient, permission: Permission) -> str | None:
    if await _is_allowed(client, permission, ""):
        return None
    action = f"{permission.verb} {permission.resource}"
    for namespace in sorted(permission.namespaces):
        if not await _is_allowed(client, permission, namespace):
            return f"{action} in the namespace {namespace}"
    return None if permission.namespaces else action


async def _is_allowed(client: ApiClient, permission: Permission, namespace: str) -> bool:
    whole, _, part = permission.resource.partition("/")
    resource, _, group = whole.partition(".")
    attributes = {
        "verb": permission.verb,
        "group": group,
        "resource": resource,
        "subresource": part,
        "namespace": namespace,
        "name": permission.name,
    }
    spec = {"resourceAttributes": attributes}
    status = await review_status(
        client, "authorization.k8s.io", "SelfSubjectAccessReview", spec=spec
    )
    return status.get("allowed") is True
