"""What a pod asks of its node."""

from collections import Counter

from host.cluster.objects import PodSpec
from host.cluster.quantities import exact_amounts, rounded_up

_QOS_RESOURCES = ("cpu", "memory")


def effective_requests(spec: PodSpec) -> dict[str, int]:
    """The larger of the running total and the start-up peak, plus overhead."""
    sidecars: Counter[str] = Counter()
    peak: dict[str, int] = {}
    for container in spec.init_containers:
        requests = exact_amounts(container.resources.requests)
        if container.restart_policy == "Always":
            sidecars.update(requests)
        else:
            for resource, amount in requests.items():
                peak[resource] = max(peak.get(resource, 0), amount + sidecars[resource])
    total = sidecars
    for container in spec.containers:
        total.update(exact_amounts(container.resources.requests))
    for resource, amount in peak.items():
        total[resource] = max(total[resource], amount)
    for resource, amount in exact_amounts(spec.resources.requests).items():
        if resource in _QOS_RESOURCES or resource.startswith("hugepages-"):
            total[resource] = amount
    total.update(exact_amounts(spec.overhead))
    return {"cpu": 0, "memory": 0, **rounded_up(total)}


def qos_class(spec: PodSpec) -> str:
    """For a pod whose status does not say."""
    requests: Counter[str] = Counter()
    limits: Counter[str] = Counter()
    fully_limited = True
    for container in (*spec.containers, *spec.init_containers):
        asked = exact_amounts(container.resources.requests)
        limited = exact_amounts(container.resources.limits)
        for resource in _QOS_RESOURCES:
            requests[resource] += max(asked.get(resource, 0), 0)
            limits[resource] += max(limited.get(resource, 0), 0)
            fully_limited &= limited.get(resource, 0) > 0
    if not requests.total() and not limits.total():
        return "BestEffort"
    return "Guaranteed" if fully_limited and requests == limits else "Burstable"
