"""What a person may name when asking `explain` or `history`."""

from typing import NamedTuple

from host.cluster.pod_moves import PastMove

_SHORT_KINDS = {
    "deploy": "deployment",
    "ds": "daemonset",
    "po": "pod",
    "rs": "replicaset",
    "sts": "statefulset",
}


class Subject(NamedTuple):
    """A node has no namespace. With no kind, the name is a pod's or a workload's."""

    namespace: str
    kind: str
    name: str

    @classmethod
    def parse(cls, text: str) -> "Subject":
        """Parses `NAME`, `NAMESPACE/NAME` or `NAMESPACE/KIND/NAME`. Raises ValueError."""
        *scope, name = parts = text.split("/")
        if len(parts) > 3 or not all(parts):
            raise ValueError(text)
        namespace, kind, *_ = *scope, "", ""
        return cls(namespace, kind, name)

    def __str__(self) -> str:
        return "/".join(filter(None, self))

    def is_pod(self, name: str | None) -> bool:
        return self.is_workload(f"Pod/{name}") if name else False

    def is_workload(self, workload: str) -> bool:
        """Whether it names this `Kind/name`. The subject may spell the kind as kubectl does."""
        kind, _, name = workload.partition("/")
        asked = _SHORT_KINDS.get(self.kind.lower(), self.kind.lower())
        return name == self.name and asked in ("", kind.lower(), f"{kind.lower()}s")

    def took_part_in(self, move: PastMove) -> bool:
        """Whether it names the pod that moved, its replacement, or their workload."""
        return (
            self.is_pod(move.pod)
            or self.is_pod(move.replacement)
            or self.is_workload(move.workload)
        )
