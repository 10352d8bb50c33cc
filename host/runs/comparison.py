"""What a new policy would evict or spare that an old one did not, on the same cluster."""

from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from msgspec import structs

from host.cycle.candidates.protections import Protections
from host.cycle.report import Code, Eviction, Gain, Notice, OpenMove, Report
from host.logs import silenced
from host.policy.model import Policy, Profile
from host.policy.safety import Cooldown
from host.runs.scene import Scene
from host.strategies import UPSTREAM
from webhook_sdk.shapes import Record

_SAFEGUARD_OF_CODE = {
    Code.WOULD_NOT_BE_REPLACED: "placementCheck",
    Code.WOULD_STAY_PENDING: "placementCheck",
    Code.WOULD_RETURN: "placementCheck",
    Code.WOULD_MISS_TARGET: "placementCheck",
    Code.PLACEMENT_UNKNOWN: "placementCheck",
    Code.WORKLOAD_UNAVAILABLE: "maxUnavailablePerWorkload",
    Code.CLUSTER_UNHEALTHY: "maxUnreadyNodes",
    Code.COOLDOWN: "cooldown",
}


class Difference(Eviction, frozen=True, kw_only=True):
    """An eviction that only one of the two policies would make."""

    # Why the other policy keeps the pod.
    kept_because: str
    # It would wait in its group until a limit lets it go.
    queued: bool


class Totals(Record, frozen=True, kw_only=True):
    # This includes the moves that a limit would delay.
    eviction_count: int
    gain: Gain | None
    errors: list[Notice]
    warnings: list[Notice]


class Comparison(Record, frozen=True, kw_only=True):
    now: datetime
    newly_evicted: list[Difference]
    spared: list[Difference]
    evicted_by_both: int
    old: Totals
    new: Totals


def compare(old_scene: Scene, new_scene: Scene) -> Comparison:
    """Plans both scenes, which share a snapshot and a time, and compares their moves."""
    if old_scene.policy.document.prometheus == new_scene.policy.document.prometheus:
        # Usage that was measured twice would differ, and pass for an effect of the policy.
        old_scene = old_scene.with_ports(meter=new_scene.ports.meter)
    old, new = _Plan(old_scene), _Plan(new_scene)
    return Comparison(
        now=new_scene.now,
        newly_evicted=new.evictions_beyond(old),
        spared=old.evictions_beyond(new),
        evicted_by_both=len(old.evictions.keys() & new.evictions.keys()),
        old=old.totals,
        new=new.totals,
    )


class Spared(NamedTuple):
    eviction: Eviction
    # The key under `safety` that keeps the pod.
    safeguard: str
    why: str


def plan_beside_upstream(scene: Scene) -> tuple[Report, list[Spared]]:
    """Returns the plan, and the evictions of upstream's descheduler that safeguards prevent.

    The list is empty for a policy that upstream could not run.
    """
    guarded, policy = _Plan(scene), scene.policy
    steps = (step for _, step in policy.strategies())
    ours = policy.document.webhooks or policy.document.moves.any_power
    ours = ours or any(profile.vetoes or profile.rankers for profile in policy.profiles)
    if ours or not all(step.is_built_in and step.name in UPSTREAM for step in steps):
        return guarded.report, []
    with silenced():
        bare = _Plan(
            replace(scene, policy=_without_safeguards(policy)).with_extent(always_predict=False)
        )
    spared = (
        guarded.spared(e) for uid, e in bare.evictions.items() if uid not in guarded.evictions
    )
    return guarded.report, sorted(filter(None, spared), key=lambda s: (s[1], s.eviction.label))


def _without_safeguards(policy: Policy) -> Policy:
    safety = structs.replace(
        policy.document.safety,
        honor_opt_outs=False,
        max_unready_nodes="100%",
        cooldown=Cooldown(enabled=False),
    )
    profiles = (replace(p, placement_check=False, max_unavailable=None) for p in policy.profiles)
    document = structs.replace(policy.document, safety=safety)
    return replace(policy, document=document, profiles=tuple(profiles))


class _Plan:
    def __init__(self, scene: Scene) -> None:
        self._protections: dict[Profile, Protections] = {}
        report = self.report = scene.with_extent(
            inspect=lambda seen, step: self._protections.setdefault(seen.profile, seen.protections)
        ).plan()
        self._pods = scene.snapshot.table.by_uid
        self._refusals = {refusal.uid: refusal for refusal in reversed(report.refusals)}
        self.evictions = {entry.uid: entry for entry in report.moves()}
        self.totals = Totals(
            eviction_count=len(self.evictions),
            gain=report.gain,
            errors=report.errors,
            warnings=report.warnings,
        )

    def evictions_beyond(self, other: "_Plan") -> list[Difference]:
        entries = sorted(self.evictions.values(), key=lambda entry: (entry.namespace, entry.name))
        return [
            Difference(
                **{name: getattr(entry, name) for name in Eviction.__struct_fields__},
                kept_because=other.why_kept(entry.uid),
                queued=isinstance(entry, OpenMove),
            )
            for entry in entries
            if entry.uid not in other.evictions
        ]

    def why_kept(self, uid: str) -> str:
        if refusal := self._refusals.get(uid):
            return f"{refusal.code}: {refusal.message}"
        reason = self._why_protected(uid)
        return f"Protected: {reason}" if reason else "no strategy chose it within its limits"

    def spared(self, entry: Eviction) -> Spared | None:
        """Names the safeguard that keeps the pod, or None if another pod merely took its turn."""
        if (refusal := self._refusals.get(entry.uid)) and refusal.code in _SAFEGUARD_OF_CODE:
            return Spared(entry, _SAFEGUARD_OF_CODE[refusal.code], self.why_kept(entry.uid))
        reason = self._why_protected(entry.uid)
        return Spared(entry, "honorOptOuts", reason) if reason else None

    def _why_protected(self, uid: str) -> str | None:
        reasons = [each.why_protected(self._pods[uid]) for each in self._protections.values()]
        return reasons[0] if reasons and all(reasons) else None
