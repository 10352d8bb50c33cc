"""Whether a ResourceQuota would admit a pod again, once the evicted one no longer counts."""

from collections import Counter
from collections.abc import Sequence

from host.cluster.objects import ResourceQuota, ScopeTest
from host.cluster.quantities import nano_units
from host.cluster.records import ClaimRecord, PodRecord
from webhook_sdk import Pod, Requirement
from webhook_sdk.selectors import holds

# A quota on one of these admits only containers that state it.
_COMPULSORY = ("cpu", "memory")


def why_not_admitted(
    quota: ResourceQuota, record: PodRecord, also: Sequence[Pod] = ()
) -> str | None:
    """Says why the quota would refuse the pod, as a clause that follows the quota's name.

    `also` are further pods that the quota has to hold.
    """
    scopes = [ScopeTest(scope_name=name) for name in quota.spec.scopes]
    if not all(
        _in_scope(t, record) for t in (*scopes, *quota.spec.scope_selector.match_expressions)
    ):
        return None
    pod = record.view
    for name, hard in (quota.status.hard or quota.spec.hard).items():
        limits, resource = name.startswith("limits."), name.removeprefix("limits.")
        resource = resource.removeprefix("requests.")
        stated = [
            c.limits if limits else c.requests for c in pod.containers if c.role != "Ephemeral"
        ]
        if record.traits.has_pod_resources:
            stated = [pod.requests]
        elif resource in _COMPULSORY and not all(resource in amounts for amounts in stated):
            return f"requires every container to set {name}, and one does not"
        charged = name in ("pods", "count/pods") or any(amounts.get(resource) for amounts in stated)
        used = quota.status.used.get(name, 0)
        if charged and nano_units(used) + sum(_charge(p, name) for p in also) > nano_units(hard):
            return f"would have no room for it: {used} of {hard} {name} are in use"
    return None


def why_no_room_for_claims(
    quota: ResourceQuota, claims: Sequence[ClaimRecord | None]
) -> str | None:
    """Says why the quota would refuse new claims like these. An unread one counts as tiny."""
    charges: Counter[str] = Counter()
    for claim in (claim or ClaimRecord() for claim in claims):
        charges["count/persistentvolumeclaims"] += 10**9
        for prefix in ("", f"{claim.storage_class_name}.storageclass.storage.k8s.io/"):
            charges[f"{prefix}persistentvolumeclaims"] += 10**9
            charges[f"{prefix}requests.storage"] += max(nano_units(claim.size), 1)
    for name, hard in (quota.status.hard or quota.spec.hard).items():
        used = quota.status.used.get(name, 0)
        if charges[name] and nano_units(used) + charges[name] > nano_units(hard):
            return (
                f"would have no room for its ephemeral volume: {used} of {hard} {name} are in use"
            )
    return None


def _charge(pod: Pod, name: str) -> int:
    """Returns what the pod takes of the quota `name`, in billionths.

    Limits are summed over all containers, which may overstate them.
    """
    if name in ("pods", "count/pods"):
        return 10**9
    resource = name.removeprefix("limits.").removeprefix("requests.")
    amount = pod.requests.get(resource, 0)
    if name.startswith("limits."):
        amount = max(amount, sum(c.limits.get(resource, 0) for c in pod.containers))
    return amount * (10**6 if resource == "cpu" else 10**9)


def _in_scope(test: ScopeTest, record: PodRecord) -> bool:
    """A scope that is not known may cover the pod."""
    pod, has_deadline = record.view, record.traits.has_deadline
    if test.scope_name == "PriorityClass":
        named = {"class": pod.priority_class_name} if pod.priority_class_name else {}
        return holds(Requirement(key="class", operator=test.operator, values=test.values), named)
    return {
        "Terminating": has_deadline,
        "NotTerminating": not has_deadline,
        "BestEffort": pod.qos_class == "BestEffort",
        "NotBestEffort": pod.qos_class != "BestEffort",
        "CrossNamespacePodAffinity": _looks_at_other_namespaces(pod),
        "VolumeAttributesClass": False,
    }.get(test.scope_name, True)


def _looks_at_other_namespaces(pod: Pod) -> bool:
    return any(
        term.namespaces or term.namespace_selector is not None
        for rules in (pod.affinity.pod_affinity, pod.affinity.pod_anti_affinity)
        for term in (*rules.required, *(p.pod_affinity_term for p in rules.preferred))
    )
