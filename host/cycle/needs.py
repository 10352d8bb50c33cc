"""Which kinds of object a cycle reads, and how it does without one that it cannot read."""

from collections import defaultdict

from host.cluster import objects
from host.cluster.grants import Grant
from host.cluster.objects import Kind, resource_name
from host.cluster.snapshot import FORBIDDEN, Snapshot
from host.policy.model import Policy, Resource

_WITHOUT: dict[Kind, str] = {
    objects.DisruptionBudget: "pods that a PodDisruptionBudget would keep seem free to go",
    **dict.fromkeys(
        objects.WORKLOADS,
        "such workloads are judged by their pods alone, and opt-outs on them are not seen",
    ),
}
_PREDICTING_WITHOUT: dict[Kind, str] = {
    **_WITHOUT,
    objects.Job: "the running pods of Jobs stay",
    objects.Claim: "pods with a claim stay",
    objects.PersistentVolume: "pods with a claim stay",
    objects.CsiNode: "pods with a CSI volume stay",
    objects.ResourceQuota: "every quota is taken to have room",
    **dict.fromkeys(objects.SELECTING, "pods that should surge stay"),
}


def describe_unread(snapshot: Snapshot, *, predicts: bool) -> str | None:
    """One warning for all the kinds that a cycle has to do without."""
    without = _PREDICTING_WITHOUT if predicts else _WITHOUT
    if not (kinds := [kind for kind in without if kind in snapshot.unread]):
        return None
    by_cause = defaultdict(list)
    for kind in kinds:
        by_cause[snapshot.unread[kind].cause].append(resource_name(kind))
    causes = "; ".join(f"{cause} {', '.join(names)}" for cause, names in by_cause.items())
    effects = "; ".join(dict.fromkeys(without[kind] for kind in kinds))
    advice = ". Grant list and watch on them in RBAC" if FORBIDDEN in by_cause else ""
    return f"{causes}. So {effects}{advice}"


def grants_needed(*policies: Policy) -> list[Grant]:
    steps = (step for policy in policies for _, step in policy.strategies())
    return list(dict.fromkeys(grant for step in steps for grant in step.settings.grants.values()))


def kinds_needed_to_drain(policy: Policy) -> list[Kind]:
    """Returns the kinds without which a drain would see false blockers, or miss an opt-out."""
    return [k for k in kinds_needed(policy) if not k.OPTIONAL or k in _PREDICTING_WITHOUT]


def kinds_needed(policy: Policy, *, always_predict: bool = False) -> list[Kind]:
    """Returns the kinds to list, with pods last: they change fastest and take longest."""
    evictors = [profile.evictor for profile in policy.profiles]
    predicts = always_predict or policy.predicts
    wanted: dict[Kind, bool] = {
        objects.Node: True,
        objects.Namespace: True,
        objects.PriorityClass: any(args.priority_threshold.name for args in evictors),
        objects.Claim: predicts
        or any(a.also_protects("PodsWithPVC") and a.protected_storage_classes for a in evictors),
        objects.PersistentVolume: predicts,
        objects.StorageClass: predicts,
        objects.CsiNode: predicts,
        objects.DeviceClass: predicts,
        **dict.fromkeys(objects.POD_GROUPS, policy.document.moves.close_nodes),
        **dict.fromkeys(objects.WORKLOADS, True),
        objects.ResourceQuota: predicts,
        **dict.fromkeys(objects.SELECTING, policy.document.moves.surge != "Never"),
        **dict.fromkeys((objects.Service, objects.TeamStrategy) * bool(policy.teams_profile), True),
        objects.StrategyResource: any(
            isinstance(s.target, Resource) for _, s in policy.strategies()
        ),
        objects.DisruptionBudget: True,
        objects.Pod: True,
    }
    return [kind for kind, needed in wanted.items() if needed]
