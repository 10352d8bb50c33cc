"""The marks that the host leaves on objects during a move, by which they can be undone.

Decoding restores a detached pod's label and owner from its mark. The pod therefore looks attached,
and protections, budgets and the predictor need no special case.
"""

import hashlib
import re
import secrets
from collections.abc import Mapping
from typing import NamedTuple

from webhook_sdk import LabelSelector, Owner, Pod, Taint

# A scheduling gate, and a label by which gated pods can be watched.
STEERING = "descheduler-host.io/steering"
# The annotation that holds a Detachment.
DETACHED = "descheduler-host.io/detached"
# The annotation on a pod whose deletion cost the host has lowered. It holds the former cost.
SURPLUS = "descheduler-host.io/surplus"
DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
# With any other prefix, cluster-autoscaler would copy the taint to the nodes that it plans to add.
BLOCKING_KEY = "status-taint.cluster-autoscaler.kubernetes.io/descheduler-host"
TEMPLATE_HASH = "pod-template-hash"
# The annotation on each of the host's evictions. It holds the signature of the host's ledger.
EVICTED_BY = "descheduler-host.io/ledger"

# The host knows its closing taints by this value, because the key is the user's choice.
_CLOSING = re.compile(r"descheduler-host\.([0-9a-f]{8})\.[0-9a-f]{8}")


class Detachment(NamedTuple):
    """All that it takes to attach a pod to its ReplicaSet again."""

    signature: str
    template_hash: str
    replica_set: str
    replica_set_uid: str
    deployment_uid: str

    @classmethod
    def read(cls, annotations: Mapping[str, str]) -> "Detachment | None":
        parts = annotations.get(DETACHED, "").split("/")
        return cls(*parts) if len(parts) == len(cls._fields) and all(parts) else None

    @property
    def text(self) -> str:
        return "/".join(self)

    @property
    def controller(self) -> Owner:
        name, uid = self.replica_set, self.replica_set_uid
        return Owner(api_version="apps/v1", kind="ReplicaSet", name=name, uid=uid, controller=True)


def tests_revision(selector: LabelSelector) -> bool:
    """Whether the selector can tell a detached pod from an attached one."""
    keys = (test.key for test in selector.match_expressions)
    return TEMPLATE_HASH in selector.match_labels or TEMPLATE_HASH in keys


def spreads_by_revision(pod: Pod) -> bool:
    """Whether its spread constraints select by revision, as the default ones do.

    Soft constraints are looked at only if the pod has no hard ones.
    """
    constraints = pod.topology_spread_constraints
    hard = [c for c in constraints if c.when_unsatisfiable == "DoNotSchedule"]
    return all(
        TEMPLATE_HASH in c.match_label_keys or tests_revision(c.label_selector or LabelSelector())
        for c in hard or constraints
    )


def signature_of(ledger: str) -> str:
    """Tells the marks of hosts with different ledgers apart."""
    return hashlib.sha256(ledger.encode()).hexdigest()[:8]


def new_closing(key: str, signature: str) -> Taint:
    """Makes a closing taint. Its value is unique, so a toleration serves only one closing."""
    value = f"descheduler-host.{signature}.{secrets.token_hex(4)}"
    return Taint(key=key, value=value, effect="PreferNoSchedule")


def blocking(closing: Taint) -> Taint:
    return Taint(key=BLOCKING_KEY, value=closing.value, effect="NoSchedule")


def taints_of(closing: Taint, *, blocked: bool) -> list[Taint]:
    """Returns the taints that a closed node is to have."""
    closed = Taint(key=closing.key, value=closing.value, effect="PreferNoSchedule")
    return [closed, blocking(closing)] if blocked else [closed]


def closing_signature(taint: Taint) -> str | None:
    """Returns the signature in a closing taint, or None for a taint that no host has set."""
    found = _CLOSING.fullmatch(taint.value)
    return found[1] if found and taint.effect != "NoExecute" else None
