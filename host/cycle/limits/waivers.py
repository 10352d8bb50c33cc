"""Which limits do not hold a strategy, by the codes of their refusals."""

from host.cycle.report import Code
from host.policy.model import Profile, Step

# A drain has no cycles, and its pods have to leave whether or not earlier moves did any good.
_FOR_DRAINS = frozenset((Code.TOTAL_LIMIT, Code.NODE_LIMIT, Code.NAMESPACE_LIMIT, Code.COOLDOWN))
# These limits pace the host's own evictions. Waiting for them would only make the other tool evict
# the pod unguarded.
_FOR_THE_GUARD = _FOR_DRAINS | {Code.RATE_LIMIT, Code.OUTSIDE_WINDOW}
# An urgent strategy's nodes are about to go, often several at once, and with pods that have only
# just landed.
_FOR_URGENT_STRATEGIES = frozenset((Code.COOLDOWN, Code.CLUSTER_UNHEALTHY))


def waived_for(profile: Profile, step: Step) -> frozenset[Code]:
    if profile.drain:
        return _FOR_THE_GUARD if profile.drain.by_another_tool else _FOR_DRAINS
    return _FOR_URGENT_STRATEGIES if step.is_urgent else frozenset()
