"""Changing pods and nodes.

Each patch is made from the object as it is now, and applies only if nobody has written the object
since. So no one else's taint, gate or owner is lost.
"""

from collections.abc import Callable
from typing import Any
from urllib.parse import quote

import msgspec

from host.cluster.drainers import why_being_drained
from host.cluster.marks import (
    DELETION_COST,
    DETACHED,
    STEERING,
    SURPLUS,
    TEMPLATE_HASH,
    Detachment,
    blocking,
    taints_of,
)
from host.cycle.actions import (
    BlockNode,
    Change,
    CloseNode,
    Cordon,
    Detach,
    Harmless,
    MarkSurplus,
    NodeChange,
    Nominate,
    Reattach,
    ReopenNode,
    TaintChange,
    Tolerate,
    Ungate,
    UnmarkSurplus,
)
from host.cycle.report import POD_GONE, Code, Refused
from host.errors import ClusterError
from host.kube.answers import Answer
from host.kube.client import ApiClient, UnreachableError, explain

ATTEMPTS = 8
TIMEOUT = 10
LOWEST_COST = str(-(2**31))

Json = dict[str, Any]


class _ObstacleError(Exception):
    pass


async def apply_change(
    client: ApiClient, change: Change, check: Callable[[], None] = lambda: None
) -> Refused | None:
    """Reads the object and patches it. The caller must have waited for the throttle.

    `check` is called before each write, and may raise.
    """
    if isinstance(change, NodeChange):
        path, resource = f"/api/v1/nodes/{quote(change.node)}", "nodes"
        gone = Refused(Code.NODE_CHANGED, f"{change.node} no longer exists")
    else:
        path = f"/api/v1/namespaces/{quote(change.pod.namespace)}/pods/{quote(change.pod.name)}"
        resource, gone = "pods", POD_GONE
    part, written = "/status" if isinstance(change, Nominate) else "", False
    try:
        for _ in range(ATTEMPTS):
            answer = await client.send("GET", path, seconds=TIMEOUT)
            if not answer.ok and not answer.is_missing:
                return _failure(answer, f"get {resource}")
            item = msgspec.json.decode(answer.body, type=Json)
            if not answer.ok or not _is_meant(item, change):
                return None if isinstance(change, Harmless | BlockNode | Tolerate) else gone
            if (patch := _patch(change, item)) is None:
                return None
            version = item["metadata"]["resourceVersion"]
            patch["metadata"] = {**patch.get("metadata", {}), "resourceVersion": version}
            written = True
            answer = await client.send("PATCH", path + part, patch, seconds=TIMEOUT, check=check)
            if answer.code != 409 and not answer.is_missing:
                return (
                    None if answer.ok else _failure(answer, f"patch {resource}{part}", written=True)
                )
        return Refused(Code.API_ERROR, f"others changed it {ATTEMPTS} times in a row")
    except _ObstacleError as obstacle:
        code = Code.NODE_CHANGED if resource == "nodes" else Code.CANNOT_SURGE
        return Refused(code, str(obstacle), passes=True)
    except (ClusterError, msgspec.DecodeError) as error:
        unknown = written and isinstance(error, UnreachableError) and error.sent
        return Refused(Code.OUTCOME_UNKNOWN if unknown else Code.API_ERROR, str(error))


def _is_meant(item: Json, change: Change) -> bool:
    return isinstance(change, NodeChange) or item["metadata"]["uid"] == change.pod.uid


def _failure(answer: Answer, action: str, *, written: bool = False) -> Refused:
    code = Code.OUTCOME_UNKNOWN if written and answer.code >= 500 else Code.API_ERROR
    return Refused(Code.FORBIDDEN if answer.code == 403 else code, explain(answer, action))


def _patch(change: Change, item: Json) -> Json | None:
    """A merge patch, or None if nothing is left to do."""
    if isinstance(change, Cordon):
        return None if item["spec"].get("unschedulable") else {"spec": {"unschedulable": True}}
    if isinstance(change, TaintChange):
        taints = _taints(change, item["spec"])
        return (
            None
            if taints == item["spec"].get("taints", [])
            else {"spec": {"taints": taints or None}}
        )
    metadata, spec = item["metadata"], item["spec"]
    match change:
        case Tolerate():
            wanted = msgspec.to_builtins(blocking(change.taint)) | {"operator": "Equal"}
            present = spec.get("tolerations", [])
            done = wanted in present or spec.get("nodeName")
            return None if done else {"spec": {"tolerations": [*present, wanted]}}
        case Detach():
            return _detach(change, metadata)
        case Reattach():
            return _reattach(metadata)
        case MarkSurplus() | UnmarkSurplus():
            return _surplus(metadata.get("annotations", {}), marked=isinstance(change, MarkSurplus))
        case Nominate():
            # Behind another tool's gate, a nomination would hold room for as long as that likes.
            if [gate["name"] for gate in spec.get("schedulingGates", [])] != [STEERING]:
                raise _ObstacleError("it has another tool's gate, or no longer has ours")
            return {"status": {"nominatedNodeName": change.node}}
        case Ungate():
            return _ungate(metadata, spec)


def _taints(change: TaintChange, spec: Json) -> list[Json]:
    taints: list[Json] = spec.get("taints", [])
    others = [taint for taint in taints if taint.get("value") != change.taint.value]
    if isinstance(change, ReopenNode):
        return others
    if (others != taints) == isinstance(change, CloseNode):
        # The node is already as the change would leave it.
        return taints
    if isinstance(change, CloseNode):
        keys = [taint["key"] for taint in taints]
        if change.taint.key in keys:
            raise _ObstacleError(f"{change.node} has someone else's taint {change.taint.key}")
        if clause := why_being_drained(keys, cordoned=spec.get("unschedulable", False)):
            raise _ObstacleError(f"{change.node} {clause}")
    ours = taints_of(change.taint, blocked=isinstance(change, BlockNode))
    return [*others, *msgspec.to_builtins(ours)]


def _surplus(annotations: Json, *, marked: bool) -> Json | None:
    if (SURPLUS in annotations) == marked:
        return None
    if marked:
        changes = {SURPLUS: annotations.get(DELETION_COST, ""), DELETION_COST: LOWEST_COST}
    else:
        changes = {SURPLUS: None, DELETION_COST: annotations[SURPLUS] or None}
    return {"metadata": {"annotations": changes}}


def _ungate(metadata: Json, spec: Json) -> Json | None:
    gates = spec.get("schedulingGates", [])
    kept = [gate for gate in gates if gate["name"] != STEERING]
    if kept == gates and STEERING not in metadata.get("labels", {}):
        return None
    return {"metadata": {"labels": {STEERING: None}}, "spec": {"schedulingGates": kept or None}}


def _detach(change: Detach, metadata: Json) -> Json | None:
    """Returns the patch that takes a pod out of its ReplicaSet.

    The Deployment becomes the controller, so nothing else adopts the pod and drains still take it.
    """
    owners = metadata.get("ownerReferences", [])
    controller = next((owner for owner in owners if owner.get("controller")), None)
    template_hash = metadata.get("labels", {}).get(TEMPLATE_HASH)
    if not controller or controller["kind"] != "ReplicaSet" or not template_hash:
        raise _ObstacleError("since it was chosen: it has left its ReplicaSet")
    if "deletionTimestamp" in metadata:
        raise _ObstacleError("since it was chosen: it is being deleted")
    mark = Detachment(
        change.signature,
        template_hash,
        controller["name"],
        controller["uid"],
        change.deployment.uid,
    )
    deployment = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "name": change.deployment.name,
        "uid": change.deployment.uid,
        "controller": True,
    }
    return {
        "metadata": {
            "labels": {TEMPLATE_HASH: None},
            "annotations": {DETACHED: mark.text},
            "ownerReferences": [
                *(owner for owner in owners if owner is not controller),
                deployment,
            ],
        }
    }


def _reattach(metadata: Json) -> Json | None:
    """Gives the pod back to its ReplicaSet. If that is gone, the pod is garbage-collected."""
    if (mark := Detachment.read(metadata.get("annotations", {}))) is None:
        return None
    owners = [o for o in metadata.get("ownerReferences", []) if o["uid"] != mark.deployment_uid]
    if not any(owner.get("controller") for owner in owners):
        owners.append({**msgspec.to_builtins(mark.controller), "blockOwnerDeletion": True})
    return {
        "metadata": {
            "labels": {TEMPLATE_HASH: mark.template_hash},
            "annotations": {DETACHED: None},
            "ownerReferences": owners,
        }
    }
