"""The nodes that nobody would remove, or should, even if they were empty."""

from collections.abc import Iterator

from host.cluster.objects import PersistentVolume
from host.cluster.volume_reach import reach_of
from host.cycle.candidates.opt_outs import OptOuts
from host.cycle.gain import keeps_node_in_use
from host.cycle.state import ClusterState
from webhook_sdk import Node, NodeIndex

_CONTROL_PLANE = tuple(
    f"node-role.kubernetes.io/{role}"
    for role in ("control-plane", "controlplane", "master", "etcd")
)
_VIRTUAL = {"type": "virtual-kubelet", "eks.amazonaws.com/compute-type": "fargate"}
_CONTROL_PLANE_PODS = "kube-apiserver-", "etcd-"


def irremovable(state: ClusterState, opt_outs: OptOuts) -> dict[str, str]:
    """Maps each such node to the reason, as a clause that follows the node's name."""
    by_labels = ((name, _by_labels(node)) for name, node in state.nodes.items())
    causes = *_holding_data(state), *_kept_by_own_pods(state, opt_outs), *by_labels
    return {name: clause for name, clause in causes if clause}


def _by_labels(node: Node) -> str | None:
    if any(key in node.labels for key in _CONTROL_PLANE):
        return "is a control-plane node"
    virtual = any(node.labels.get(key) == value for key, value in _VIRTUAL.items())
    return "is a virtual node" if virtual else None


def _kept_by_own_pods(state: ClusterState, opt_outs: OptOuts) -> Iterator[tuple[str, str]]:
    """DaemonSet and static pods are never moved, but they end with their node."""
    for record in state.snapshot.table.in_classes(
        lambda r: r.view.active and not keeps_node_in_use(r)
    ):
        pod = record.view
        if (
            pod.namespace == "kube-system"
            and pod.name.removesuffix(pod.node) in _CONTROL_PLANE_PODS
        ):
            yield pod.node, "is a control-plane node"
        elif record.annotations and (mark := opt_outs.mark_against_removal(record)):
            yield pod.node, f"runs {pod.namespace}/{pod.name}, which is annotated {mark}"


def _holding_data(state: ClusterState) -> Iterator[tuple[str, str]]:
    claims = state.snapshot.claims
    bound = {claim.volume_name: claim for claim in claims.values()}
    for name, volume in state.snapshot.volumes.items():
        claim = bound.get(name)
        is_in_use = not claim.is_ephemeral if claim else volume.spec.claim_ref is not None
        if is_in_use and (node := _only_node_of(volume, state.node_index)):
            yield node, f"holds the local volume {name}"


def _only_node_of(volume: PersistentVolume, nodes: NodeIndex) -> str | None:
    """Returns the node that a local volume lives on. A zonal disk outlives any node."""
    for selector in reach_of(volume):
        keys = {
            test.key for term in selector.node_selector_terms for test in term.match_expressions
        }
        is_local = not all("zone" in key or "region" in key for key in keys)
        if is_local and len(found := nodes.selected_by(selector)) == 1:
            return next(iter(found))
    return None
