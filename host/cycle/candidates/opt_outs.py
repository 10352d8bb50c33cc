"""The annotations with which a team keeps its pods in place. Nothing overrides them."""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime

from host.cluster.annotations import (
    DO_NOT_DISRUPT,
    DO_NOT_EVICT,
    EVICT,
    KARPENTER_DO_NOT_EVICT,
    PREFER_NO_EVICTION,
    SAFE_TO_EVICT,
    WINDOW,
    is_false,
    is_true,
)
from host.cluster.objects import Namespace
from host.cluster.records import Known, PodRecord
from host.cycle.fork import Fork
from host.cycle.journal import Journal
from host.cycle.ports import Present
from host.policy.safety import Safety, Window
from host.policy.window_text import parse_window
from host.text import printable
from webhook_sdk import Pod
from webhook_sdk.durations import parse_duration
from webhook_sdk.shapes import Labels

_MOST_WARNINGS = 20


class OptOuts:
    def __init__(
        self, safety: Safety, model: Fork, journal: Journal, clock: Callable[[], float]
    ) -> None:
        self._clock, self._journal, snapshot = clock, journal, model.snapshot
        self._namespaces, self._workloads = snapshot.namespaces, model.workloads
        self._honors_other_tools = safety.honor_opt_outs
        # This maps an annotation's value to its window, or to why it cannot be read.
        self._windows: dict[str, Window | str] = {}
        self._warnings_left = _MOST_WARNINGS
        # A pod's namespace and workload are looked up only in these namespaces.
        self._marked_namespaces = {n for n, found in self._namespaces.items() if found.annotations}
        self._marked_namespaces |= {key[0] for key, job in snapshot.jobs.items() if job.annotations}
        for owners in snapshot.controllers.values():
            self._marked_namespaces |= {key[0] for key, one in owners.items() if one.annotations}

    def why_kept(self, record: PodRecord) -> str | None:
        pod, annotations = record.view, record.annotations
        if annotations and (mark := self._mark_on_pod(pod, annotations)):
            return f"it is annotated {mark}"
        if pod.namespace not in self._marked_namespaces:
            return None
        return self._why_kept_by(self._bearers(pod))

    def why_kept_at_present(self, pod: Pod, present: Present) -> str | None:
        """Finds an opt-out that the pod's namespace or workload has now. Raises ClusterError."""
        return self._why_kept_by(map(present.current, self._bearers(pod)))

    def mark_against_removal(self, record: PodRecord) -> str | None:
        """Finds an opt-out on a pod that would end with its node, such as a DaemonSet's.

        cluster-autoscaler ignores its own annotation on such pods, and so does the host.
        """
        kept = DO_NOT_EVICT, DO_NOT_DISRUPT, KARPENTER_DO_NOT_EVICT
        marks = {key: value for key, value in record.annotations.items() if key in kept}
        return self._mark_on_pod(record.view, marks)

    def mark_of_other_tool(self, record: PodRecord) -> str | None:
        """Finds another tool's opt-out on the pod, even if the policy does not honor it."""
        key = self._key_of_other_tool(record.view, record.annotations)
        return key and _shown(record.annotations, key)

    def _bearers(self, pod: Pod) -> Iterator[Known]:
        if namespace := self._namespaces.get(pod.namespace):
            yield Known(Namespace, ("", pod.namespace), namespace)
        if owner := self._workloads.known_owner(pod):
            yield owner

    def _why_kept_by(self, bearers: Iterable[Known]) -> str | None:
        for kind, (_, name), record in bearers:
            bearer = f"{'namespace' if kind is Namespace else kind.KIND} {name}"
            if mark := self._own_mark(record.annotations, bearer):
                return f"its {bearer} is annotated {mark}"
        return None

    def _mark_on_pod(self, pod: Pod, annotations: Labels) -> str | None:
        if mark := self._own_mark(annotations, f"pod {pod.namespace}/{pod.name}"):
            return mark
        if self._honors_other_tools and (key := self._key_of_other_tool(pod, annotations)):
            return f"{_shown(annotations, key)} (safety.honorOptOuts)"
        return None

    def _own_mark(self, annotations: Labels, bearer: str) -> str | None:
        if is_true(annotations, DO_NOT_EVICT):
            return _shown(annotations, DO_NOT_EVICT)
        if WINDOW not in annotations:
            return None
        window = self._window(annotations, bearer)
        if isinstance(window, str):
            return f"{_shown(annotations, WINDOW)}, which cannot be read: {window}"
        if window.is_open(datetime.fromtimestamp(self._clock(), UTC)):
            return None
        return f"{_shown(annotations, WINDOW)}, which is closed now"

    def _window(self, annotations: Labels, bearer: str) -> Window | str:
        """Replicas share a mistake, so each value draws one warning."""
        text = annotations[WINDOW]
        if text not in self._windows:
            try:
                self._windows[text] = parse_window(text)
            except ValueError as error:
                self._windows[text] = str(error)
                self._warn(f"{_shown(annotations, WINDOW)} on {bearer} cannot be read", error)
        return self._windows[text]

    def _warn(self, fault: str, cause: ValueError) -> None:
        self._warnings_left -= 1
        if self._warnings_left >= 0:
            self._journal.warn("", "", f"{fault}, so it protects at all times: {cause}")

    def _key_of_other_tool(self, pod: Pod, annotations: Labels) -> str | None:
        if is_true(annotations, DO_NOT_DISRUPT) and not self._outlived(pod, annotations):
            return DO_NOT_DISRUPT
        if is_true(annotations, KARPENTER_DO_NOT_EVICT):
            return KARPENTER_DO_NOT_EVICT
        if pod.active and annotations.get(SAFE_TO_EVICT, "").strip().lower() == "on-completion":
            return SAFE_TO_EVICT
        if PREFER_NO_EVICTION in annotations:
            return PREFER_NO_EVICTION
        return next((key for key in (SAFE_TO_EVICT, EVICT) if is_false(annotations, key)), None)

    def _outlived(self, pod: Pod, annotations: Labels) -> bool:
        """Karpenter also takes a duration, which counts from the pod's start."""
        try:
            seconds = parse_duration(annotations[DO_NOT_DISRUPT])
        except ValueError:
            return False
        return bool(pod.started_at and 0 < seconds <= self._clock() - pod.started_at.timestamp())


def _shown(annotations: Labels, key: str) -> str:
    return f'{key}: "{printable(annotations[key], 80)}"'
