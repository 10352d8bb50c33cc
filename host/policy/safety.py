"""The `safety` and `rateLimits` sections."""

import re
from datetime import datetime, timedelta
from typing import Annotated, Literal, get_args
from zoneinfo import ZoneInfo

from msgspec import Meta

from host.cluster.objects import DEFAULT_SCHEDULER
from host.policy.evictor_args import check_duration
from host.strategies.arguments import Count
from webhook_sdk import Args, ArgumentError
from webhook_sdk.durations import Duration, parse_duration
from webhook_sdk.selectors import is_subdomain

Day = Literal["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
TIME_OF_DAY = r"(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)"
TimeOfDay = Annotated[str, Meta(pattern=f"^{TIME_OF_DAY}$", title='a time such as "22:30"')]


def check_share(key: str, share: int | str | None) -> None:
    if share is not None and not re.fullmatch(
        r"(100|[0-9]{1,2})%" if isinstance(share, str) else r"[0-9]+", str(share)
    ):
        raise ArgumentError(key, 'expected a number such as 1, or "10%"')


def share_of(share: int | str, whole: int) -> int:
    """Returns a number as it is, and a percentage of `whole` rounded up."""
    return share if isinstance(share, int) else -(-whole * int(share.rstrip("%")) // 100)


class RateLimit(Args, frozen=True, kw_only=True):
    """At most so many evictions in any such period."""

    per: Literal["Cluster", "Namespace", "Node", "Workload", "Strategy"]
    """What is counted separately."""
    evictions: Count
    """How many."""
    period: Duration
    """The length of the sliding window."""

    def __post_init__(self) -> None:
        check_duration("period", self.period)


class Window(Args, frozen=True, kw_only=True):
    """A time of the week in which evictions are allowed."""

    days: tuple[Day, ...] = ()
    """The days on which it opens. Empty means every day."""
    start: TimeOfDay = "00:00"
    """When it opens."""
    end: TimeOfDay = "24:00"
    """When it closes. A time before `start` is on the next day."""
    time_zone: str = "UTC"
    """An IANA name such as Europe/Berlin."""

    def __post_init__(self) -> None:
        if _minutes(self.start) == _minutes("24:00"):
            raise ArgumentError("start", 'a day starts at "00:00"; "24:00" is only an end')
        if _minutes(self.start) == _minutes(self.end):
            raise ArgumentError("end", "is the same as start; leave both out for the whole day")
        try:
            ZoneInfo(self.time_zone)
        except (KeyError, ValueError, OSError):
            raise ArgumentError(
                "timeZone", "expected a name such as Europe/Berlin or UTC"
            ) from None

    def is_open(self, moment: datetime) -> bool:
        local = moment.astimezone(ZoneInfo(self.time_zone))
        minute, start, end = (
            local.hour * 60 + local.minute,
            _minutes(self.start),
            _minutes(self.end),
        )
        if start < end:
            return start <= minute < end and self._opens_on(local)
        return (
            self._opens_on(local)
            if minute >= start
            else minute < end and self._opens_on(local - timedelta(days=1))
        )

    def _opens_on(self, day: datetime) -> bool:
        return not self.days or get_args(Day)[day.weekday()] in self.days


def _minutes(text: str) -> int:
    hours, minutes = text.split(":")
    return int(hours) * 60 + int(minutes)


class Cooldown(Args, frozen=True, kw_only=True):
    """How long a strategy leaves a workload alone after evictions that achieved nothing."""

    enabled: bool | None = True
    """False turns cooldowns off."""
    initial: Duration = "10m"
    """The length of the first cooldown. Each further one is twice as long."""
    max: Duration = "24h"
    """The length of the longest cooldown."""

    def __post_init__(self) -> None:
        check_duration("initial", self.initial)
        check_duration("max", self.max)
        if parse_duration(self.initial) > parse_duration(self.max):
            raise ArgumentError("max", f"{self.max} is shorter than initial, {self.initial}")


class ProfileSafety(Args, frozen=True, kw_only=True):
    """The safeguards that a profile may set for itself."""

    placement_check: bool | None = None
    """Overrides the top-level setting."""
    max_unavailable_per_workload: int | str | None = None
    """Overrides the top-level setting. "100%" lets all replicas of a workload go together."""

    def __post_init__(self) -> None:
        check_share("maxUnavailablePerWorkload", self.max_unavailable_per_workload)


_GKE_PACKING = "gke.io/optimize-utilization-scheduler"


class Safety(Args, frozen=True, kw_only=True):
    """Safeguards that upstream lacks."""

    placement_check: bool = True
    """Refuse an eviction whose replacement would stay Pending, come back, or land where it does
    no good."""
    scheduler_scoring: Literal["LeastAllocated", "MostAllocated"] = "LeastAllocated"
    """How the cluster's scheduler scores resources."""
    scheduler_names: tuple[str, ...] = ()
    """Further values of `schedulerName` that mean kube-scheduler, scoring as above."""
    max_unavailable_per_workload: int | str | None = "10%"
    """A ready pod stays while this many of its workload's replicas are unavailable. A number, or
    a percentage, rounded up. "100%" is no limit."""
    max_unready_nodes: int | str = "10%"
    """While more nodes than this are not ready, healthy pods on ready nodes stay. A number, or a
    percentage, rounded up."""
    ledger: str = ""
    """`namespace/name` of the ConfigMap that remembers recent evictions. It is made if absent."""
    cooldown: Cooldown = Cooldown()
    """Backing off from workloads."""
    windows: tuple[Window, ...] = ()
    """If any are given, nothing is evicted outside them."""
    honor_opt_outs: bool = True
    """Also obey the annotations that keep Karpenter, the cluster autoscaler or upstream away."""
    max_snapshot_age: Duration = "300s"
    """Evicting stops once the cluster state that the decisions rest on is this old."""
    max_cache_age: Duration = "60s"
    """The service evicts nothing while its cache was last known to be current this long ago."""

    def __post_init__(self) -> None:
        check_duration("maxSnapshotAge", self.max_snapshot_age)
        check_duration("maxCacheAge", self.max_cache_age)
        if parse_duration(self.max_cache_age) < 5:
            raise ArgumentError(
                "maxCacheAge", "a watch cannot be confirmed more often than every 5s"
            )
        check_share("maxUnavailablePerWorkload", self.max_unavailable_per_workload)
        check_share("maxUnreadyNodes", self.max_unready_nodes)
        namespace, name = self.ledger_key
        is_namespace = is_subdomain(namespace) and "." not in namespace and len(namespace) <= 63
        if self.ledger and not (is_namespace and is_subdomain(name)):
            raise ArgumentError(
                "ledger", "expected namespace/name, such as kube-system/descheduler-ledger"
            )

    @property
    def scoring_by_scheduler(self) -> dict[str, str]:
        names = DEFAULT_SCHEDULER, *self.scheduler_names
        return {_GKE_PACKING: "MostAllocated", **dict.fromkeys(names, self.scheduler_scoring)}

    @property
    def ledger_key(self) -> tuple[str, str]:
        namespace, _, name = self.ledger.partition("/")
        return namespace, name
