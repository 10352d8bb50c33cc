"""The `moves` section: what the host may do, beyond evicting, to make a move happen."""

from typing import Literal

from host.policy.evictor_args import check_duration
from host.policy.safety import check_share
from webhook_sdk import Args, ArgumentError, LabelSelector, Requirement, selector_problem
from webhook_sdk.durations import Duration


class Moves(Args, frozen=True, kw_only=True):
    """Powers that are off by default. Each needs `safety.ledger`."""

    close_nodes: bool = False
    """Let a group of decisions close nodes, so that new pods avoid them."""
    surge: Literal["Never", "OptIn", "SingleReplica", "Always"] = "Never"
    """Which pods get a Ready replacement before they are evicted: none, those annotated
    `descheduler-host.io/surge: "true"`, also the only replica of a workload, or also every other
    pod that can have one."""
    guard_drains: bool = False
    """In the service, hold other tools' evictions from draining nodes until they are safe. It
    needs `surge` or a handover webhook."""
    steer: bool = False
    """In the service, land each replacement on the node that was chosen for it."""
    max_closed_nodes: int | str = "10%"
    """How many nodes may be closed at once. A number, or a percentage, rounded up."""
    keep_empty_for: Duration = "30m"
    """How long an emptied node stays closed, for an autoscaler to remove it."""
    taint_key: str = "descheduler-host.io/closed"
    """The key of the PreferNoSchedule taint that closes a node."""
    timeout: Duration = "10m"
    """How long a group or a surge may make no progress before it is undone."""

    def __post_init__(self) -> None:
        check_share("maxClosedNodes", self.max_closed_nodes)
        check_duration("keepEmptyFor", self.keep_empty_for, positive=False)
        check_duration("timeout", self.timeout)
        test = Requirement(key=self.taint_key, operator="Exists")
        if selector_problem(LabelSelector(match_expressions=(test,))):
            raise ArgumentError("taintKey", "expected a key such as example.com/closed")
        if self.taint_key.startswith("node.kubernetes.io/"):
            raise ArgumentError("taintKey", "Kubernetes sets and removes these taints itself")

    @property
    def any_power(self) -> bool:
        return self.close_nodes or self.steer or self.surge != "Never"
