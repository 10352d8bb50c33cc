"""DefaultEvictor's filter: which pods are never candidates, and why."""

import posixpath
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from functools import cached_property

from host.cluster.annotations import MIRROR, SOURCE, is_marked_evictable
from host.cluster.records import ClaimRecord, Key, PodRecord, controller_of
from host.cluster.snapshot import Snapshot
from host.cycle.candidates.opt_outs import OptOuts
from host.cycle.ledger.records import MoveRecord
from host.cycle.limits.disruption_budgets import DisruptionBudgets
from host.cycle.state import ClusterState
from host.errors import InputError
from host.policy.evictor_args import SYSTEM_CRITICAL_PRIORITY
from host.policy.model import Policy, Profile
from webhook_sdk import Pod, selects
from webhook_sdk.conform import suggest
from webhook_sdk.durations import parse_duration

NO_CONTROLLER = "it has no controller to recreate it"
LOCAL_STORAGE = "(PodsWithLocalStorage)"


def priority_threshold(profile: Profile, snapshot: Snapshot) -> int:
    """Raises InputError if the policy names a PriorityClass that cannot serve."""
    threshold, classes = profile.evictor.priority_threshold, snapshot.priority_classes
    if not threshold.name:
        return SYSTEM_CRITICAL_PRIORITY if threshold.value is None else threshold.value
    if threshold.name not in classes:
        advice = suggest(threshold.name, classes) if classes else "no PriorityClass was read"
        raise InputError(f"{profile.threshold_location}no PriorityClass {threshold.name}; {advice}")
    if classes[threshold.name] > SYSTEM_CRITICAL_PRIORITY:
        raise InputError(
            f"{profile.threshold_location}its value is above {SYSTEM_CRITICAL_PRIORITY}"
        )
    return classes[threshold.name]


class Protections:
    def __init__(
        self,
        policy: Policy,
        profile: Profile,
        state: ClusterState,
        *,
        budgets: DisruptionBudgets,
        opt_outs: OptOuts,
        open_moves: Mapping[str, MoveRecord],
        now: datetime,
    ) -> None:
        args = self._args = profile.evictor
        self._state, self._budgets, self._now = state, budgets, now
        self._policy, self.opt_outs, self._open_moves = policy, opt_outs, open_moves
        self._in_moves = _kept_by_moves(self._open_moves.values())
        self._checks_moves = bool(self._policy.migrations or self._in_moves)
        self._host_paths = [_segments(prefix) for prefix in args.evictable_host_paths]
        self._threshold = priority_threshold(profile, self._state.snapshot)
        self._min_age = parse_duration(args.min_pod_age or "0")
        self._classes = args.protected_storage_classes
        self._drain = profile.drain
        self._failed_bare_pods_stay = args.protects("FailedBarePods")
        # Bound methods would make a reference cycle, which keeps the model until a collection.
        optional: dict[Callable[[Protections, PodRecord], str | None], bool] = {
            Protections._annotated: args.no_eviction_policy == "Mandatory",
            Protections._critical: args.protects("SystemCriticalPods"),
            Protections._local_storage: args.protects("PodsWithLocalStorage"),
            Protections._daemon: args.protects("DaemonSetPods"),
            Protections._claims: args.also_protects("PodsWithPVC"),
            Protections._unbudgeted: args.also_protects("PodsWithoutPDB"),
            Protections._resource_claims: args.also_protects("PodsWithResourceClaims"),
            Protections._unselected: args.label_selector is not None,
            Protections._few_replicas: args.min_replicas >= 2,
            Protections._young: args.min_pod_age is not None,
        }
        self._checks = [
            Protections._bare,
            *(check for check, enabled in optional.items() if enabled),
        ]

    @cached_property
    def protected(self) -> list[PodRecord]:
        """Lists the snapshot's protected pods.

        One pod stands for its whole class, unless names or ages matter.
        """
        table = self._state.snapshot.table
        singled_out = {table.by_key[key].kind for key in self._in_moves if key in table.by_key}

        def varies(record: PodRecord) -> bool:
            return self._args.min_pod_age is not None or record.kind in singled_out

        likely = table.in_classes(lambda first: varies(first) or self.why_protected(first))
        return [record for record in likely if not varies(record) or self.why_protected(record)]

    def why_protected(self, record: PodRecord) -> str | None:
        if record.view.terminating:
            return "it is already terminating"
        if record.unreadable:
            return record.unreadable
        if reason := self.opt_outs.why_kept(record):
            return reason
        if record.detached_by and not self._drain and not self._is_under_way(record.view):
            return "a surge has left it detached"
        if self._checks_moves and (reason := self._in_a_move(record.view)):
            return reason
        if annotations := record.annotations:
            if is_marked_evictable(annotations):
                return None
            if MIRROR in annotations or annotations.get(SOURCE, "api") != "api":
                return "it is a static pod"
        for check in self._checks if record.view.active or not self._drain else ():
            if reason := check(self, record):
                return reason
        return None

    def _is_under_way(self, pod: Pod) -> bool:
        return pod.uid in self._open_moves and self._open_moves[pod.uid].under_way

    def _in_a_move(self, pod: Pod) -> str | None:
        if not pod.active and (webhook := self._policy.migration_for(pod)):
            return f"only {webhook} may move it, and it has finished"
        return self._in_moves.get((pod.namespace, pod.name))

    def _bare(self, record: PodRecord) -> str | None:
        pod = record.view
        if self._drain:
            may_go = self._drain.force or controller_of(pod.owners)
            return None if may_go or self._policy.migration_for(pod) else NO_CONTROLLER
        if pod.owners or (pod.phase == "Failed" and not self._failed_bare_pods_stay):
            return None
        return None if self._policy.migration_for(pod) else "it has no owner to recreate it"

    def _annotated(self, record: PodRecord) -> str | None:
        if record.view.prefers_no_eviction:
            return "it is annotated prefer-no-eviction, and noEvictionPolicy is Mandatory"
        return None

    def _critical(self, record: PodRecord) -> str | None:
        priority = record.view.priority
        if priority is not None and priority >= self._threshold:
            return f"its priority {priority} is not below {self._threshold} (SystemCriticalPods)"
        return None

    def _local_storage(self, record: PodRecord) -> str | None:
        for volume in record.volumes:
            if volume.host_path:
                path = _segments(volume.host_path.path)
                evictable = any(path[: len(prefix)] == prefix for prefix in self._host_paths)
            else:
                evictable = not volume.empty_dir or self._args.evict_empty_dir_pods
            owner = controller_of(record.view.owners)
            if not evictable and not (
                owner and owner.kind in self._args.evict_local_storage_owner_kinds
            ):
                kind = f"hostPath {volume.host_path.path}" if volume.host_path else "an emptyDir"
                return f"its volume {volume.name} is {kind} {LOCAL_STORAGE}"
        return None

    def _daemon(self, record: PodRecord) -> str | None:
        for owner in record.view.owners:
            if owner.kind == "DaemonSet":
                return f"it belongs to DaemonSet {owner.name} (DaemonSetPods)"
        return None

    def _claims(self, record: PodRecord) -> str | None:
        for volume in record.volumes:
            if claim := volume.persistent_volume_claim:
                key = record.view.namespace, claim.claim_name
                storage_class = self._state.snapshot.claims.get(
                    key, ClaimRecord()
                ).storage_class_name
                if not self._classes or not storage_class or storage_class in self._classes:
                    return f"it uses the claim {claim.claim_name} (PodsWithPVC)"
        return None

    def _unbudgeted(self, record: PodRecord) -> str | None:
        if not self._budgets.covering(record.view):
            return "no PodDisruptionBudget covers it (PodsWithoutPDB)"
        return None

    def _resource_claims(self, record: PodRecord) -> str | None:
        return (
            "it has resource claims (PodsWithResourceClaims)"
            if record.traits.has_resource_claims
            else None
        )

    def _unselected(self, record: PodRecord) -> str | None:
        if not selects(self._args.label_selector, record.view.labels):
            return "it does not match DefaultEvictor's labelSelector"
        return None

    def _few_replicas(self, record: PodRecord) -> str | None:
        pod, counts = record.view, self._state.replica_counts
        if len(pod.owners) != 1:
            return None
        # Removing a finished pod costs no live replica, so for such a pod all of them count.
        count = counts[pod.owners[0].uid, True] + (
            0 if pod.active else counts[pod.owners[0].uid, False]
        )
        if count < self._args.min_replicas:
            return f"its owner has {count} pods, and minReplicas is {self._args.min_replicas}"
        return None

    def _young(self, record: PodRecord) -> str | None:
        started = record.view.started_at
        if started is None or (self._now - started).total_seconds() < self._min_age:
            return f"it has not been running for minPodAge ({self._args.min_pod_age})"
        return None


def _kept_by_moves(records: Iterable[MoveRecord]) -> dict[Key, str]:
    reasons = {}
    for record in records:
        namespace, name = record.eviction.namespace, record.eviction.name
        if record.replacement and record.state != "Landed":
            reasons[record.replacement_key] = f"it was started to replace {name}"
        if record.stage == "Aborting":
            reasons[namespace, name] = "the handover of its last move is being aborted"
        if record.state == "Failed":
            reasons[namespace, name] = "its last migration failed, and has not been cleared up"
    return reasons


def _segments(path: str) -> list[str]:
    """A path that is not absolute is under no prefix."""
    return (
        ["/", *filter(None, posixpath.normpath(path).split("/"))]
        if path.startswith("/")
        else [path]
    )
