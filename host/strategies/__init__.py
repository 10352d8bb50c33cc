"""The built-in strategies. They use only the SDK's public API, as an outside author would."""

from host.strategies.anti_affinity import inter_pod_anti_affinity
from host.strategies.draining import drain_nodes, guard_drains
from host.strategies.duplicates import remove_duplicates
from host.strategies.failed_pods import remove_failed_pods
from host.strategies.high_utilization import high_node_utilization
from host.strategies.lifetime import pod_lifetime
from host.strategies.low_utilization import low_node_utilization
from host.strategies.node_affinity import node_affinity
from host.strategies.packing.consolidate import consolidate_nodes
from host.strategies.packing.make_room import make_room
from host.strategies.requested import move_requested_pods
from host.strategies.restarts import too_many_restarts
from host.strategies.taints import node_taints
from host.strategies.topology_spread import topology_spread

# These are upstream's ten strategies. Their names are reserved.
UPSTREAM = {
    strategy.name: strategy
    for strategy in (
        pod_lifetime,
        remove_failed_pods,
        too_many_restarts,
        node_taints,
        node_affinity,
        inter_pod_anti_affinity,
        remove_duplicates,
        low_node_utilization,
        high_node_utilization,
        topology_spread,
    )
}
PACKING = {strategy.name: strategy for strategy in (consolidate_nodes, make_room)}
# A user's webhook or plugin may have the name of one that upstream lacks, and then keeps it.
BUILT_IN = UPSTREAM | PACKING | {move_requested_pods.name: move_requested_pods}
DRAINING = drain_nodes, guard_drains
