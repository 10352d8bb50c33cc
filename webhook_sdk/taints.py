"""Taints and tolerations."""

import re
from collections.abc import Iterable

from webhook_sdk.shapes import Taint, Toleration

HARD_EFFECTS = ("NoSchedule", "NoExecute")
CORDON = Taint(key="node.kubernetes.io/unschedulable", effect="NoSchedule")

_DECIMAL = re.compile(r"0|-?[1-9][0-9]{0,18}")


def tolerates(tolerations: Iterable[Toleration], taint: Taint) -> bool:
    """Whether any of the tolerations covers the taint."""
    return any(_covers(toleration, taint) for toleration in tolerations)


def _covers(toleration: Toleration, taint: Taint) -> bool:
    if toleration.effect not in ("", taint.effect) or toleration.key not in ("", taint.key):
        return False
    if toleration.operator in ("", "Equal"):
        return toleration.value == taint.value
    if toleration.operator in ("Gt", "Lt"):
        value, bound = _int64(taint.value), _int64(toleration.value)
        if value is None or bound is None:
            return False
        return value > bound if toleration.operator == "Gt" else value < bound
    return toleration.operator == "Exists"


def _int64(text: str) -> int | None:
    return int(text) if _DECIMAL.fullmatch(text) and -(2**63) <= int(text) < 2**63 else None
