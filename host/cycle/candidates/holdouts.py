"""Naming the protected pods that keep a tainted or cordoned node from emptying."""

from collections.abc import Container

from host.cycle.candidates.selection import Selection
from host.cycle.gain import keeps_node_in_use
from host.policy.model import Step
from host.strategies.taints import NodeTaintsArgs, node_taints
from host.text import counted
from webhook_sdk.taints import CORDON, tolerates

_PODS_NAMED = 5


def describe_holdouts(selection: Selection, step: Step, left: Container[str]) -> str | None:
    """Describes the protected pods on the nodes in `left`, which the strategy moves pods off.

    For the taints strategy it covers every tainted or cordoned node.
    """
    is_for_taints = step.target is node_taints
    if selection.profile.drain or not (left or is_for_taints):
        return None
    args = node_taints.parse_args(step.args) if is_for_taints else NodeTaintsArgs()
    assert isinstance(args, NodeTaintsArgs)
    taints = {
        node.name: list(filter(args.considers, [*node.taints, *[CORDON] * node.unschedulable]))
        for node in selection.nodes
        if (node.taints or node.unschedulable) and (is_for_taints or node.name in left)
    }
    holdouts = [
        record
        for name in taints
        for record in selection.model.pods_on(name)
        if record.view.uid in selection.protected
        and record.view.uid not in selection.model.leaving
        and keeps_node_in_use(record)
        and not all(tolerates(record.view.tolerations, taint) for taint in taints[name])
        and args.within([record.view])
    ]
    if not holdouts:
        return None
    why = selection.protections.why_protected
    named = [
        f"{r.view.namespace}/{r.view.name} on {r.view.node}: {why(r)}"
        for r in holdouts[:_PODS_NAMED]
    ]
    named += [f"and {len(holdouts) - len(named):,} more"] * bool(holdouts[_PODS_NAMED:])
    nodes = counted(len({record.view.node for record in holdouts}), "tainted or cordoned node")
    return f"protected pods keep {nodes} from emptying: {'; '.join(named)}"
