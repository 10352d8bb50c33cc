"""RemovePodsViolatingNodeTaints: pods on a node whose taints they do not tolerate."""

from collections.abc import Iterator
from functools import cache

from host.strategies.arguments import Scope
from host.strategies.pods import found
from webhook_sdk import (
    ArgumentError,
    Decision,
    StrategyRequest,
    Summary,
    Taint,
    Toleration,
    evict,
    eviction_order,
    strategy,
    tolerates,
)


class NodeTaintsArgs(Scope, frozen=True, kw_only=True):
    """NoSchedule taints count. A list entry is `key` or `key=value`."""

    include_prefer_no_schedule: bool = False
    """PreferNoSchedule taints count too."""
    excluded_taints: tuple[str, ...] = ()
    """These taints do not count."""
    included_taints: tuple[str, ...] | None = None
    """Only these taints count. Absent means all, but an empty list means none."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.excluded_taints and self.included_taints:
            raise ArgumentError("includedTaints", "set includedTaints or excludedTaints, not both")

    def considers(self, taint: Taint) -> bool:
        soft = self.include_prefer_no_schedule and taint.effect == "PreferNoSchedule"
        spellings = {taint.key, _spelling(taint)}
        return (
            (taint.effect == "NoSchedule" or soft)
            and spellings.isdisjoint(self.excluded_taints)
            and (self.included_taints is None or not spellings.isdisjoint(self.included_taints))
        )


def _spelling(taint: Taint) -> str:
    return f"{taint.key}={taint.value}" if taint.value else taint.key


@strategy("RemovePodsViolatingNodeTaints", extension_point="deschedule")
def node_taints(request: StrategyRequest, args: NodeTaintsArgs) -> Iterator[Decision | Summary]:
    taints = {node.name: list(filter(args.considers, node.taints)) for node in request.nodes}
    exposed = args.within(pod for pod in request.candidates if taints[pod.node] and pod.active)

    @cache
    def clean_nodes(tolerations: tuple[Toleration, ...]) -> tuple[str, ...]:
        return tuple(n for n, own in taints.items() if all(tolerates(tolerations, t) for t in own))

    chosen = 0
    for pod in sorted(exposed, key=lambda pod: (pod.node, eviction_order(pod))):
        if taint := next((t for t in taints[pod.node] if not tolerates(pod.tolerations, t)), None):
            targets = clean_nodes(pod.tolerations)
            yield evict(
                pod, f"does not tolerate {_spelling(taint)}:{taint.effect}", target_nodes=targets
            )
            chosen += 1
    yield Summary(
        found(sum(map(bool, taints.values())), len(taints), "nodes with a taint that counts")
        + f"; {chosen:,} of the {len(exposed):,} candidates there do not tolerate it"
    )
