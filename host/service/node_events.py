"""Which changes of a node are worth a run. Heartbeats are not."""

from host.policy.reactive import NodeEvent
from webhook_sdk import Node


def events_between(old: Node | None, new: Node) -> set[NodeEvent]:
    if old is None:
        return {"NodeAdded"}
    happened: dict[NodeEvent, bool] = {
        "NodeTainted": bool(set(new.taints) - set(old.taints)),
        "NodeUntainted": bool(set(old.taints) - set(new.taints)),
        "NodeLabels": old.labels != new.labels,
        "NodeReadiness": old.ready != new.ready,
        "NodeSchedulability": old.unschedulable != new.unschedulable,
        "NodeCondition": _conditions(old) != _conditions(new),
    }
    return {event for event, did in happened.items() if did}


def _conditions(node: Node) -> set[tuple[str, str, str]]:
    return {(condition.type, condition.status, condition.reason) for condition in node.conditions}
