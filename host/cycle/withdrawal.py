"""A move that somebody has asked for ends when they take the request back."""

from host.cluster.drainers import is_draining
from host.cluster.records import PodRecord
from host.cycle.report import Code, Eviction, Refused
from host.policy.model import Policy
from host.strategies.requested import MOVE_TO
from webhook_sdk import Node


def why_withdrawn(
    policy: Policy, entry: Eviction, pod: PodRecord, node: Node | None
) -> Refused | None:
    if entry.profile in policy.drains and node and not is_draining(node):
        return Refused(Code.CALLED_OFF, f"{node.name} is no longer being drained")
    step = policy.strategy_named(entry.profile, entry.strategy)
    if step and step.serves_requests:
        target = pod.annotations.get(MOVE_TO, "").strip()
        if not target or entry.predicted_node not in (None, target):
            return Refused(Code.CALLED_OFF, f"its annotation {MOVE_TO} was removed or changed")
    return None
