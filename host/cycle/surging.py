"""Which pods get their replacement first, and when that cannot work."""

from collections.abc import Sequence
from enum import Enum, auto

from host.cluster.marks import TEMPLATE_HASH
from host.cluster.objects import SELECTING
from host.cluster.records import ControllerRecord, PodRecord, controller_of
from host.cluster.snapshot import Snapshot
from host.cycle.creation.quotas import why_no_room_for_claims, why_not_admitted
from host.cycle.fork import Fork
from host.policy.model import Drain
from webhook_sdk import Owner, Pod, selects

ANNOTATION = "descheduler-host.io/surge"

_SHARED_ACCESS = {"ReadWriteMany", "ReadOnlyMany"}


class Need(Enum):
    """Whether the replacement of a pod has to start first."""

    NONE = auto()
    IF_POSSIBLE = auto()
    REQUIRED = auto()


def wish_of(record: PodRecord) -> str:
    return record.annotations.get(ANNOTATION, "").strip().lower()


def need_of(mode: str, drain: Drain | None, record: PodRecord, replicas: int) -> Need:
    """Says whether an available pod has to surge. Evicting any other causes no outage."""
    wish, owner = wish_of(record), controller_of(record.view.owners)
    serves = record.view.restart_policy == "Always"
    alone = replicas == 1 and serves and owner and owner.kind not in ("DaemonSet", "Job")
    if alone and drain and not drain.allow_downtime:
        return Need.REQUIRED
    if mode == "Never" or wish == "false":
        return Need.NONE
    if wish == "true" or (alone and mode != "OptIn"):
        return Need.IF_POSSIBLE if drain and drain.allow_downtime else Need.REQUIRED
    return Need.IF_POSSIBLE if mode == "Always" else Need.NONE


def replica_set_of(pod: Pod, snapshot: Snapshot) -> ControllerRecord | None:
    owner = controller_of(pod.owners)
    if owner is None or owner.kind != "ReplicaSet":
        return None
    return snapshot.controllers["ReplicaSet"].get((pod.namespace, owner.name))


def deployment_of(pod: Pod, snapshot: Snapshot) -> tuple[Owner, ControllerRecord] | None:
    replica_set = replica_set_of(pod, snapshot)
    if not replica_set or not (owner := replica_set.controlled_by):
        return None
    found = snapshot.controllers["Deployment"].get((pod.namespace, owner.name))
    ours = owner.kind == "Deployment" and owner.api_version in ("", "apps/v1")
    return (owner, found) if found and ours else None


def max_surge_of(pod: Pod, snapshot: Snapshot) -> int:
    """Returns the `maxSurge` of the pod's Deployment, or 1 if that is lower or there is none."""
    deployment = deployment_of(pod, snapshot)
    return max(deployment[1].max_surge, 1) if deployment else 1


def why_cannot_surge(record: PodRecord, model: Fork) -> str | None:
    """Says why the pod cannot surge. Quotas and budgets depend on other moves, and come later."""
    if wish_of(record) == "false":
        return f'it is annotated {ANNOTATION}: "false"'
    return (
        why_no_longer(record.view, model)
        or _why_deployment_cannot(record.view, model.snapshot)
        or _why_volumes_cannot(record, model.snapshot)
    )


def why_no_longer(pod: Pod, model: Fork) -> str | None:
    """Returns those reasons against a surge that also end one that has begun."""
    snapshot = model.snapshot
    replica_set, deployment = replica_set_of(pod, snapshot), deployment_of(pod, snapshot)
    if not replica_set or not deployment:
        owner = (replica_set and replica_set.controlled_by) or controller_of(pod.owners)
        if owner and owner.kind in ("Deployment", "ReplicaSet"):
            return "it belongs to no Deployment that the host could find"
        kind = f"a {owner.kind}" if owner else "no controller"
        return f"it belongs to {kind}, not to a Deployment"
    if replica_set.deleted or deployment[1].deleted:
        return "its Deployment is being deleted"
    if not replica_set.replicas or model.workloads.live_replica_sets[deployment[0].uid] > 1:
        return "its Deployment is in a rollout, or is scaled to zero"
    if deployment[1].forbids_extra_pods:
        return f"its Deployment has {deployment[1].forbids_extra_pods}, so no extra pod may run"
    return _why_label_is_needed(pod, snapshot)


def _why_label_is_needed(pod: Pod, snapshot: Snapshot) -> str | None:
    if kind := next((kind for kind in SELECTING if kind in snapshot.unread), None):
        return f"something may select it by {TEMPLATE_HASH}: {snapshot.why_missing(kind)}"
    without = {key: value for key, value in pod.labels.items() if key != TEMPLATE_HASH}
    for name, selector in snapshot.revision_selectors.get(pod.namespace, ()):
        if selects(selector, pod.labels) != selects(selector, without):
            return f"{name} selects it by {TEMPLATE_HASH}, which a detached pod lacks"
    return None


def _why_deployment_cannot(pod: Pod, snapshot: Snapshot) -> str | None:
    replica_set, found = replica_set_of(pod, snapshot), deployment_of(pod, snapshot)
    assert replica_set
    assert found
    if found[1].unobserved or replica_set.replicas != found[1].replicas:
        return "its Deployment is in a rollout, or is being scaled"
    if TEMPLATE_HASH not in pod.labels:
        return f"it lacks the label {TEMPLATE_HASH}"
    return (
        f"its template sets nodeName to {node}"
        if (node := replica_set.template.node_name)
        else None
    )


def _why_volumes_cannot(record: PodRecord, snapshot: Snapshot) -> str | None:
    if record.traits.has_inline_disk:
        return "it mounts a disk that only one pod may write to"
    for named in filter(None, (volume.persistent_volume_claim for volume in record.volumes)):
        claim = snapshot.claims.get((record.view.namespace, named.claim_name))
        if claim is None:
            return f"its claim {named.claim_name} is not among the objects that were read"
        if _SHARED_ACCESS.isdisjoint(claim.access_modes):
            return f"its claim {named.claim_name} is for a single writer"
    return None


def why_no_quota(record: PodRecord, snapshot: Snapshot, starting: Sequence[Pod]) -> str | None:
    """Names a quota that has no room for the pod's replacement.

    `starting` are the other pods whose replacements no quota shows yet.
    """
    pod = record.view
    # Kubernetes names the claim of an ephemeral volume after its pod, and makes one for each pod.
    keys = ((pod.namespace, f"{pod.name}-{v.name}") for v in record.volumes if v.ephemeral)
    claims = [snapshot.claims.get(key) for key in keys]
    for quota in snapshot.quotas.get(pod.namespace, ()):
        clause = why_not_admitted(quota, record, [*starting, pod])
        clause = clause or why_no_room_for_claims(quota, claims)
        if clause:
            return f"ResourceQuota {quota.metadata.name} {clause}"
    return None
