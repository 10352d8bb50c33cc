"""The annotations that the host acts on, and those that it must never keep."""

import re
from collections.abc import Mapping

PREFIX = "descheduler.alpha.kubernetes.io/"
EVICT = f"{PREFIX}evict"
PREFER_NO_EVICTION = f"{PREFIX}prefer-no-eviction"
REQUEST_EVICT_ONLY = f"{PREFIX}request-evict-only"
IN_PROGRESS = f"{PREFIX}eviction-in-progress"
MIRROR = "kubernetes.io/config.mirror"
SOURCE = "kubernetes.io/config.source"
DO_NOT_EVICT = "descheduler-host.io/do-not-evict"
WINDOW = "descheduler-host.io/window"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
# These are Karpenter's earlier names for do-not-disrupt, on a pod and on a node.
KARPENTER_DO_NOT_EVICT = "karpenter.sh/do-not-evict"
DO_NOT_CONSOLIDATE = "karpenter.sh/do-not-consolidate"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"

# Dropping one of these for its value could lift a protection.
_ALWAYS_KEPT = frozenset((
    EVICT, PREFER_NO_EVICTION, REQUEST_EVICT_ONLY, IN_PROGRESS, MIRROR, SOURCE, DO_NOT_EVICT,
    WINDOW, DO_NOT_DISRUPT, KARPENTER_DO_NOT_EVICT, DO_NOT_CONSOLIDATE, SAFE_TO_EVICT,
    SCALE_DOWN_DISABLED,
))  # fmt: skip
_ACTED_ON = (
    "descheduler", "karpenter.sh/", "cluster-autoscaler.kubernetes.io/", "kubernetes.io/config.",
    "batch.kubernetes.io/job-index-failure-count",
)  # fmt: skip
_FALSE = ("false", "f", "no", "n", "off", "0")
_LONGEST_KEPT = 2048
_MANIFEST_KEY = re.compile(r"last-?applied|/applied$|/original|manifest", re.IGNORECASE)
_MANIFEST_VALUE = re.compile(
    r"""^(H4sI|UEsD|eyJ|ewo|YXBpVmVyc2lvbj|a2luZD|LS0tC)  # base64 of gzip, zip, JSON and YAML
    | (\b|\\n)(apiVersion|spec|containers|initContainers|env|command|args)\\*["']?\s*:""",
    re.VERBOSE,
)


def acted_on(annotations: Mapping[str, str]) -> Mapping[str, str]:
    """Keeps the annotations that the host acts on. Others differ by pod, and decide nothing."""
    return annotations and {k: v for k, v in annotations.items() if k.startswith(_ACTED_ON)}


def is_marked_evictable(annotations: Mapping[str, str]) -> bool:
    return is_true(annotations, EVICT)


def own_opt_outs(annotations: Mapping[str, str]) -> dict[str, str]:
    return {key: annotations[key] for key in (DO_NOT_EVICT, WINDOW) if key in annotations}


def is_true(annotations: Mapping[str, str], key: str) -> bool:
    """Says whether the annotation is on. Any value counts, unless it plainly says no."""
    return key in annotations and not is_false(annotations, key)


def is_false(annotations: Mapping[str, str], key: str) -> bool:
    return annotations.get(key, "").strip().lower() in _FALSE


def may_hold_manifest(key: str, value: str) -> bool:
    """Says whether the annotation might be a copy of its object.

    Several tools copy a whole object, environment values included, into an annotation.
    """
    if key in _ALWAYS_KEPT:
        return False
    if len(value) > _LONGEST_KEPT:
        return True
    return bool(_MANIFEST_KEY.search(key) or _MANIFEST_VALUE.search(value))
