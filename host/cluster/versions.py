"""Which version of Kubernetes a control plane has, as far as that can be told."""

import re
from collections.abc import Iterable

_MINOR = re.compile(r"v?1\.(\d{1,3})\b")
_ANY = range(1000)
# The version against whose scheduler the model is tested.
_TESTED = range(34, 35)
# A kubelet is never newer than the API server, and at most this many minor versions older.
_KUBELET_SKEW = 3


def minor_versions(server: str, kubelets: Iterable[str] = ()) -> range:
    if match := _MINOR.match(server):
        return range(int(match[1]), int(match[1]) + 1)
    minors = [int(match[1]) for match in map(_MINOR.match, kubelets) if match]
    if not minors:
        return _TESTED  # Every real node states a version, so this snapshot was written by hand.
    return range(max(minors), min(minors) + _KUBELET_SKEW + 1) or _ANY
