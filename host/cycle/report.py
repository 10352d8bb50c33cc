"""What a cycle did, as plain data. Logs, Events and every output format derive from it."""

from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from webhook_sdk.shapes import Record


class Code(StrEnum):
    """Why a decision did not become an eviction."""

    NOT_OFFERED = "NotOffered"
    DUPLICATE = "Duplicate"
    NAMESPACE_NOT_SELECTED = "NamespaceNotSelected"
    NO_NODE_FITS = "NoNodeFits"
    TOTAL_LIMIT = "TotalLimit"
    NODE_LIMIT = "NodeLimit"
    NAMESPACE_LIMIT = "NamespaceLimit"
    STRATEGY_LIMIT = "StrategyLimit"
    OUTSIDE_WINDOW = "OutsideWindow"
    RATE_LIMIT = "RateLimit"
    LEDGER_UNAVAILABLE = "LedgerUnavailable"
    COOLDOWN = "Cooldown"
    WORKLOAD_UNAVAILABLE = "WorkloadUnavailable"
    CLUSTER_UNHEALTHY = "ClusterUnhealthy"
    WOULD_NOT_BE_REPLACED = "WouldNotBeReplaced"
    WOULD_STAY_PENDING = "WouldStayPending"
    WOULD_RETURN = "WouldReturn"
    WOULD_MISS_TARGET = "WouldMissTarget"
    PLACEMENT_UNKNOWN = "PlacementUnknown"
    VETOED = "Vetoed"
    VETO_FAILED = "VetoFailed"
    NOW_PROTECTED = "NowProtected"
    NODE_CHANGED = "NodeChanged"
    WORKLOAD_CHANGED = "WorkloadChanged"
    MIGRATION_DECLINED = "MigrationDeclined"
    MIGRATION_FAILED = "MigrationFailed"
    HANDOVER_FAILED = "HandoverFailed"
    CALLED_OFF = "CalledOff"
    GROUP_REFUSED = "GroupRefused"
    CANNOT_SURGE = "CannotSurge"
    SURGE_UNDER_WAY = "SurgeUnderWay"
    SURGE_FAILED = "SurgeFailed"
    DRY_RUN = "DryRun"
    STALE_SNAPSHOT = "StaleSnapshot"
    LEASE_LOST = "LeaseLost"
    STOPPED = "Stopped"
    PAUSED = "Paused"
    DISRUPTION_BUDGET = "PodDisruptionBudget"
    OVERLAPPING_BUDGETS = "OverlappingBudgets"
    POD_GONE = "PodGone"
    POD_REPLACED = "PodReplaced"
    ADMISSION_DENIED = "AdmissionDenied"
    FORBIDDEN = "Forbidden"
    API_OVERLOADED = "ApiOverloaded"
    API_ERROR = "ApiError"
    OUTCOME_UNKNOWN = "OutcomeUnknown"


# The refusals that are answers of the API server.
API_CODES = (
    Code.DISRUPTION_BUDGET, Code.OVERLAPPING_BUDGETS, Code.POD_GONE, Code.POD_REPLACED,
    Code.ADMISSION_DENIED, Code.FORBIDDEN, Code.API_OVERLOADED, Code.API_ERROR,
    Code.OUTCOME_UNKNOWN,
)  # fmt: skip
GONE_CODES = Code.POD_GONE, Code.POD_REPLACED
PER_CYCLE_CODES = Code.TOTAL_LIMIT, Code.NODE_LIMIT, Code.NAMESPACE_LIMIT, Code.STRATEGY_LIMIT
# Waiting may cure these refusals.
PASSING_CODES = (
    *PER_CYCLE_CODES, Code.WORKLOAD_CHANGED,
    Code.OUTSIDE_WINDOW, Code.RATE_LIMIT, Code.LEDGER_UNAVAILABLE, Code.WORKLOAD_UNAVAILABLE,
    Code.VETO_FAILED, Code.NODE_CHANGED, Code.SURGE_UNDER_WAY, Code.STALE_SNAPSHOT,
    Code.LEASE_LOST, Code.STOPPED, Code.DISRUPTION_BUDGET, Code.API_OVERLOADED, Code.API_ERROR,
)  # fmt: skip
# These refusals depend on where other pods are.
PLACEMENT_CODES = (
    Code.NO_NODE_FITS, Code.WOULD_STAY_PENDING, Code.WOULD_RETURN, Code.WOULD_MISS_TARGET,
    Code.CANNOT_SURGE,
)  # fmt: skip


class Refused(NamedTuple):
    code: Code
    message: str
    # It is set where the code alone does not tell whether waiting may cure the refusal.
    passes: bool | None = None
    # By each node that the decision names, why the pod would not get there.
    targets: Mapping[str, str] = {}
    # What the strategy is told in its place. Without one, the code decides how much that is.
    redacted: "Refused | None" = None

    @property
    def may_pass(self) -> bool:
        return self.code in PASSING_CODES if self.passes is None else self.passes


POD_GONE = Refused(Code.POD_GONE, "it no longer exists")
POD_REPLACED = Refused(Code.POD_REPLACED, "another pod has taken its name since it was read")


class Eviction(Record, frozen=True, kw_only=True):
    """A move that the host has admitted."""

    namespace: str
    """The pod's namespace."""
    name: str
    """The pod's name."""
    uid: str
    """The pod's UID."""
    node: str
    """The node that it leaves."""
    profile: str
    """The profile that was running."""
    strategy: str
    """The strategy that chose it."""
    reason: str
    """The strategy's reason."""
    intent: str
    """Move, Restart or Remove."""
    predicted_node: str | None = None
    """Where the replacement is predicted to land, if that is known."""
    in_progress: bool = False
    """The move has begun, and the pod is still there."""
    method: str = "Evict"
    """Evict, Evacuate, Migrate or Surge."""
    group: str | None = None
    """The name of its group, if it has one."""
    landed_node: str | None = None
    """Where the replacement really runs, once that is known."""

    @property
    def label(self) -> str:
        return f"{self.namespace}/{self.name}" if self.name else f"UID {self.uid}"


class Refusal(Eviction, frozen=True, kw_only=True):
    """A decision that was turned down. One on an unknown pod has only the `uid` that it gave."""

    code: Code
    """The cause, as a word."""
    message: str
    """The cause, for people."""
    targets: Mapping[str, str] = {}
    """If it has no useful place: why not on each of its decision's first 20 `targetNodes`."""


class OpenMove(Eviction, frozen=True, kw_only=True):
    """A move that outlasts its cycle. A migration names its registration."""

    state: str
    """How far it has got, or how it ended."""
    migration: str | None
    """The name of the migration webhook, if one is used."""
    replacement: str | None
    """The name of the replacement, once that is known."""
    deadline: datetime | None
    """When the host gives up waiting."""
    message: str = ""
    """What it is waiting for or what has gone wrong, if the state does not say it all."""


class GroupEntry(Record, frozen=True, kw_only=True):
    """Decisions that the host admits all together, or not at all."""

    name: str
    """The name that the strategy gave it."""
    profile: str
    """The profile that was running."""
    strategy: str
    """The strategy that proposed it."""
    pace: str
    """Together or Gradual."""
    reason: str
    """The strategy's reason."""
    state: str
    """While open: Moving, Holding or Reopening. Then Completed, Partial, Failed or Refused."""
    members: int
    """The number of its decisions."""
    moved: int
    """The members that have gone or are under way."""
    close_nodes: tuple[str, ...]
    """The nodes that it asked to close."""
    make_room_for: tuple[str, ...]
    """The Pending pods that it makes room for."""
    message: str
    """What it waits for, or why it has ended."""
    deadline: datetime | None
    """While it is open: when the host gives up waiting."""


class Gain(Record, frozen=True, kw_only=True):
    """What the groups that close nodes achieve, once they have finished."""

    nodes: list[str]
    """The nodes that they empty."""
    cpus: float
    """The allocatable CPUs of those nodes."""
    gpus: int
    """The GPUs of those nodes."""
    pending_pods: list[str]
    """The Pending pods that start in the room that they make, as `namespace/name`."""
    saving_per_month: float | None = None
    """What those nodes cost for 730 hours. It is null if none of them has a price."""
    unpriced_nodes: list[str] = []
    """Those of the nodes that have no price, and that the saving therefore leaves out."""


class RiskCode(StrEnum):
    """What could hurt in a move. The gravest come first."""

    GOES_TO_ZERO = "GoesToZero"
    SAFEGUARD_OFF = "SafeguardOff"
    LOSES_LOCAL_DATA = "LosesLocalData"
    STARTS_OVER = "StartsOver"
    CHANGES_CAPACITY_TYPE = "ChangesCapacityType"
    CHANGES_ZONE = "ChangesZone"


class Risk(Record, frozen=True, kw_only=True):
    """One way in which a plan could hurt a workload."""

    workload: str
    """The workload, as `namespace/Kind/name`."""
    code: RiskCode
    """The risk, as a word."""
    message: str
    """Its details, for people."""


class Notice(Record, frozen=True, kw_only=True):
    """An error or a warning. `strategy` is empty when it concerns a whole profile or cycle."""

    profile: str = ""
    """The profile that it concerns, if any."""
    strategy: str = ""
    """The strategy that it concerns, if any."""
    message: str
    """What happened, for people."""


class StrategyRun(Record, frozen=True, kw_only=True):
    """One turn of a strategy."""

    profile: str
    """Its profile."""
    strategy: str
    """Its name."""
    candidates: int
    """How many pods it was offered."""
    rounds: int
    """How often it was asked."""
    summary: str | None = None
    """What it saw, in its own words."""


class Report(Struct, kw_only=True, rename="camel"):
    """What one cycle did or, in a dry run, would have done."""

    now: datetime
    """The time of the cycle."""
    dry_run: bool
    """Whether nothing was really changed."""
    evictions: list[Eviction] = []
    """The moves that were made or begun."""
    refusals: list[Refusal] = []
    """The decisions that were not carried out."""
    in_flight: list[OpenMove] = []
    """The moves that are still open after the cycle."""
    ended: list[OpenMove] = []
    """The open moves that the cycle saw end."""
    errors: list[Notice] = []
    """What failed, such as a strategy that gave no usable answer."""
    warnings: list[Notice] = []
    """What may need attention."""
    strategies: list[StrategyRun] = []
    """Each turn of a strategy."""
    groups: list[GroupEntry] = []
    """The groups that ended in this cycle, and then those that are open."""
    gain: Gain | None = None
    """What this report's moves free, or null if they free no node and start no Pending pod."""
    risks: list[Risk] = []
    """In a dry run: how its moves could hurt workloads, the gravest first."""

    def moves(self) -> list[Eviction]:
        """The evictions, and as open moves the members of groups that a limit delays."""
        return [*self.evictions, *(move for move in self.in_flight if move.state == "Queued")]

    def possibly_evicted(self) -> list[Eviction]:
        """The evictions, and the attempts whose outcome is not known."""
        return [
            *(e for e in self.evictions if not e.in_progress),
            *(r for r in self.refusals if r.code is Code.OUTCOME_UNKNOWN),
        ]

    @property
    def is_idle(self) -> bool:
        ended_groups = any(group.deadline is None for group in self.groups)
        # A landing also goes into the report of its eviction.
        ended = any((move.method, move.state) != ("Evict", "Succeeded") for move in self.ended)
        return not (self.evictions or self.refusals or ended or self.errors or ended_groups)

    def note_landings(self, later: "Report") -> None:
        if landed := {move.uid: move.landed_node for move in later.ended if move.landed_node}:
            self.evictions = [
                replace(e, landed_node=landed.get(e.uid, e.landed_node)) for e in self.evictions
            ]

    def extend(self, later: "Report") -> None:
        self.evictions += later.evictions
        self.refusals += later.refusals
        self.strategies += later.strategies
        self.in_flight = later.in_flight
        self.ended += later.ended
        self.groups = [group for group in self.groups if group.deadline is None] + later.groups
        self.note_landings(later)
        self.errors += [notice for notice in later.errors if notice not in self.errors]
        self.warnings += [notice for notice in later.warnings if notice not in self.warnings]
