"""Keeping a cycle from relying on an object that cannot be read."""

from typing import Any, NamedTuple

from msgspec.structs import replace

from host.cluster import objects
from host.cluster.objects import Kind
from host.cluster.records import Key, NodeRecord
from webhook_sdk import Condition

_MOST_NAMED = 20
UNREADABLE = "Unreadable"
_NOT_READY = (Condition(type="Ready", status="Unknown", reason=UNREADABLE),)

Records = dict[Kind, dict[Key, Any]]


class Placeholder(NamedTuple):
    """Stands in for an unreadable object. Pods and nodes keep a record with the same field."""

    unreadable: str


def set_aside_unreadable(items: Records) -> tuple[tuple[str, ...], dict[str, str]]:
    """Deals with the unreadable objects in `items`, in place.

    The result has a warning for each of them and, by namespace, the fault for which all pods there
    must be protected.

    A namespaced object of any other kind may be a budget, an owner or a claim of any pod in its
    namespace. Whatever needs an object that is left out already refuses when it is missing.
    """
    pods = items[objects.Pod]
    nodes = {key[1]: key for key in items[objects.Node]}
    warnings, namespaces = [], {}
    for kind, key in _unreadable(items):
        record = items[kind][key]
        fault = describe_fault(kind, key, record.unreadable)
        if kind is objects.Pod:
            pods[key], outcome = replace(record, unreadable=fault), "it is protected"
            if record.view.active and (node := nodes.get(record.view.node)):
                _change_node(items, node, fault, unschedulable=True)
                outcome += f", and {record.view.node} counts as cordoned"
        elif kind is objects.Node:
            _change_node(items, key, fault, conditions=_NOT_READY, ready=False)
            outcome = "it counts as not ready"
        else:
            del items[kind][key]
            outcome = "it is left out"
            if namespace := _namespace_at_risk(kind, key):
                namespaces[namespace] = fault
                outcome = f"every pod in {namespace} is protected"
        warnings.append(f"{fault}, so {outcome}")
    if more := warnings[_MOST_NAMED:]:
        warnings[_MOST_NAMED:] = [f"more objects cannot be read: {len(more):,}"]
    return tuple(warnings), namespaces


def describe_fault(kind: Kind, key: Key, cause: str) -> str:
    return f"{kind.KIND} {'/'.join(filter(None, key))} cannot be read ({cause})"


def _unreadable(items: Records) -> list[tuple[Kind, Key]]:
    return [
        (kind, key)
        for kind, records in items.items()
        for key in sorted(k for k, record in records.items() if getattr(record, "unreadable", ""))
    ]


def _change_node(items: Records, key: Key, fault: str, **changes: Any) -> None:
    record: NodeRecord = items[objects.Node][key]
    view = replace(record.view, **changes)
    items[objects.Node][key] = replace(record, view=view, unreadable=fault)


def _namespace_at_risk(kind: Kind, key: Key) -> str:
    if kind is objects.Namespace:
        return key[1]
    return "" if kind is objects.PodMetrics else key[0]
