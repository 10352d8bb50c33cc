"""What a pod asks of its node."""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from host.cluster.objects import Container, ContainerStatus, PodSpec, Quantities, Requirements
from host.cluster.quantities import Quantity, exact_amounts, nano_units, rounded_up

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


def held_requests(
    spec: PodSpec,
    statuses: Iterable[ContainerStatus],
    of_pod: tuple[Quantities, ...],
    infeasible: bool,
) -> dict[str, int] | None:
    """Returns the room that a pod holds during a resize, if there is one.

    Until a resize is done, the scheduler counts the larger of the old and the new size.

    A new size that the node can never give does not count. `of_pod` are the sizes that the pod's
    own status gives. None if nothing differs.
    """
    running = {status.name: status for status in statuses if status.resources}

    def largest(wanted: Requirements, *actual: Quantities) -> Requirements:
        sizes = *actual, {} if infeasible else wanted.requests
        found = dict(sorted((pair for size in sizes for pair in size.items()), key=_amount))
        return wanted if found == wanted.requests else Requirements(found)

    def resized(container: Container) -> Container:
        if (status := running.get(container.name)) is None or status.resources is None:
            return container
        actual = status.resources.requests, status.allocated_resources
        return replace(container, resources=largest(container.resources, *actual))

    held = replace(
        spec,
        containers=tuple(map(resized, spec.containers)),
        init_containers=tuple(resized(c) if c.restart_policy else c for c in spec.init_containers),
    )
    if of_pod and spec.resources.requests:
        sizes = largest(spec.resources, *of_pod).requests
        kept = {name: sizes.get(name, amount) for name, amount in spec.resources.requests.items()}
        held = replace(held, resources=replace(spec.resources, requests=kept))
    return None if held == spec else effective_requests(held)


def _amount(pair: tuple[str, Quantity]) -> int:
    return nano_units(pair[1])


def qos_class(spec: PodSpec) -> str:
    """Computes the QoS class of a pod whose status does not give it."""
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
