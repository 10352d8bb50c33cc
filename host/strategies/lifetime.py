"""PodLifeTime: pods that are too old, or in a given state."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from host.strategies.arguments import Count, Int32, NameFilter, Scope
from host.strategies.pods import (
    containers,
    describe_seconds,
    exit_code_among,
    found,
    reason_among,
    seconds_since,
)
from webhook_sdk import Args, Condition, Decision, Pod, StrategyRequest, Summary, evict, strategy

State = Literal[
    "Running", "Pending", "Succeeded", "Failed", "Unknown",
    "NodeAffinity", "NodeLost", "Shutdown", "UnexpectedAdmissionError",
    "PodInitializing", "ContainerCreating", "ImagePullBackOff", "CrashLoopBackOff",
    "CreateContainerConfigError", "ErrImagePull", "CreateContainerError", "InvalidImageName",
    "OOMKilled", "Error", "Completed", "DeadlineExceeded", "Evicted", "ContainerCannotRun",
    "StartError",
]  # fmt: skip


class ConditionFilter(Args, frozen=True, kw_only=True):
    """Matches a pod condition on all the fields that it sets."""

    type: str = ""
    """The condition's type."""
    status: str = ""
    """The condition's status. Quote it: "True" or "False"."""
    reason: str = ""
    """The condition's reason."""
    min_time_since_last_transition_seconds: Count | None = None
    """How long the condition must have had its status."""

    def __post_init__(self) -> None:
        timed = self.min_time_since_last_transition_seconds is not None
        if not (self.type or self.status or self.reason or timed):
            raise ValueError("set type, status, reason or minTimeSinceLastTransitionSeconds")

    def matches(self, condition: Condition, now: datetime) -> bool:
        least, since = self.min_time_since_last_transition_seconds, condition.last_transition_time
        return (
            self.type in ("", condition.type)
            and self.status in ("", condition.status)
            and self.reason in ("", condition.reason)
            and (least is None or (since is not None and seconds_since(since, now) >= least))
        )


class PodLifeTimeArgs(Scope, frozen=True, kw_only=True):
    """A pod is chosen when it meets every criterion that is set."""

    max_pod_life_time_seconds: Count | None = None
    """The pod was created more than this long ago."""
    states: tuple[State, ...] = ()
    """Its phase, its status reason or a container's current reason is one of these."""
    conditions: tuple[ConditionFilter, ...] = ()
    """One of these matches one of its conditions."""
    exit_codes: tuple[Int32, ...] = ()
    """A container is terminated with one of these codes."""
    owner_kinds: NameFilter = NameFilter()
    """Narrows the pods by the kinds of their owners."""
    including_init_containers: bool = False
    """Extends `states` and `exitCodes` to init containers."""
    including_ephemeral_containers: bool = False
    """Extends `states` to ephemeral containers."""

    def __post_init__(self) -> None:
        super().__post_init__()
        aged = self.max_pod_life_time_seconds is not None
        if not (aged or self.states or self.conditions or self.exit_codes):
            raise ValueError("set maxPodLifeTimeSeconds, states, conditions or exitCodes")

    @property
    def goes_by_age(self) -> bool:
        """Whether it chooses healthy pods too, as each of them grows old."""
        by_state = self.conditions or self.exit_codes or set(self.states) - {"Running"}
        return self.max_pod_life_time_seconds is not None and not by_state


@strategy("PodLifeTime", extension_point="deschedule")
def pod_lifetime(request: StrategyRequest, args: PodLifeTimeArgs) -> Iterator[Decision | Summary]:
    pods, chosen = sorted(args.within(request.candidates), key=lambda pod: pod.created_at), 0
    for pod in pods:
        findings = list(_findings(pod, args, request.now))
        if all(findings) and args.owner_kinds.allows(*(owner.kind for owner in pod.owners)):
            reason = ", ".join(filter(None, findings))
            periodic = pod.active and args.goes_by_age
            yield evict(
                pod, reason, intent="Restart" if pod.active else "Remove", periodic=periodic
            )
            chosen += 1
    summary = found(chosen, len(pods), "candidates in scope to meet every criterion")
    if pods and (limit := args.max_pod_life_time_seconds) is not None:
        oldest = describe_seconds(max(seconds_since(pods[0].created_at, request.now), 0))
        summary += f"; the oldest is {oldest} old, and the limit is {describe_seconds(limit)}"
    yield Summary(summary)


def _findings(pod: Pod, args: PodLifeTimeArgs, now: datetime) -> Iterator[str | None]:
    """Yields, for each criterion that is set, how the pod meets it, or None."""
    init = args.including_init_containers
    if (limit := args.max_pod_life_time_seconds) is not None:
        age = seconds_since(pod.created_at, now)
        yield (
            f"{describe_seconds(age)} old, over {describe_seconds(limit)}" if age > limit else None
        )
    if args.states:
        searched = containers(pod, init=init, ephemeral=args.including_ephemeral_containers)
        state = pod.phase if pod.phase in args.states else reason_among(pod, searched, args.states)
        yield state and f"in state {state}"
    if args.conditions:
        matched = (c for c in pod.conditions if any(f.matches(c, now) for f in args.conditions))
        yield next((f"condition {c.type} is {c.status}" for c in matched), None)
    if args.exit_codes:
        code = exit_code_among(containers(pod, init=init), args.exit_codes)
        yield None if code is None else f"exit code {code}"
