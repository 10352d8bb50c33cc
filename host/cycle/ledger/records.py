"""What the ledger keeps of a move. Each method has its own record, with its own states."""

from collections.abc import Container
from typing import ClassVar, Literal

from msgspec import Struct

from host.cluster.records import Key, PodRecord
from host.cycle.move import is_available
from host.cycle.report import Code, Eviction
from webhook_sdk import Pod

_STAGES = {"Prepare": "Preparing", "Verify": "Verifying", "Abort": "Aborting"}


class Handover(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    """How far the handover webhook of a move has got."""

    webhook: str
    # How many seconds a phase may take.
    timeout: float
    # The pod is kept here, because the webhook is also sent it after it has gone.
    pod: Pod
    # In the phase Move, the move's own method is at work.
    phase: Literal["Prepare", "Move", "Verify", "Abort"]
    deadline: float = 0
    retry_at: float = 0
    # How often its latest phase may have been sent. A call is counted before it is made.
    calls: int = 0
    # Verify is late, or Abort keeps failing. It is still repeated, but no command waits for it.
    stalled: bool = False
    # Why the history says Failed even once the replacement is verified.
    failure: str = ""


class MoveRecord(
    Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True, tag_field="method"
):
    """What all methods record. A New record is stored only if the move has a handover."""

    # The states in which its pod is still to go, and so holds a share of each limit.
    UNDER_WAY: ClassVar[tuple[str, ...]] = ()

    eviction: Eviction
    workload: str
    state: str
    deadline: float = 0
    began: float = 0
    group_key: str = ""
    # The UID of the controller that makes its replacement, if the host looks out for that.
    owner: str = ""
    # When it began, the creation time of the newest pod of its `owner`, or else of its namespace.
    newest_pod: float = 0
    replacement: str = ""
    steered: bool = False
    needs_blocking: bool = False
    # What has gone wrong, or is in doubt.
    cause: str = ""
    handover: Handover | None = None

    @property
    def is_stored(self) -> bool:
        return self.state != "New" or self.handover is not None

    @property
    def stage(self) -> str:
        """The move's state or the phase of its handover, as a report shows it."""
        if self.handover is None or self.handover.phase == "Move":
            return self.state
        is_late = self.handover.phase == "Verify" and self.handover.stalled
        return "Unverified" if is_late else _STAGES[self.handover.phase]

    @property
    def is_stalled(self) -> bool:
        """Whether the move stays on record although waiting for it is of no use."""
        return self.state == "Failed" or bool(self.handover and self.handover.stalled)

    @property
    def only_prepared(self) -> bool:
        """Whether its handover has begun, and its method has not."""
        phase = self.handover and self.handover.phase
        return self.state == "New" and phase in ("Prepare", "Move")

    @property
    def failed_in_handover(self) -> bool:
        """Whether the handover is the cause, for a move that failed through its workload."""
        return self.only_prepared

    @property
    def under_way(self) -> bool:
        if self.handover and self.handover.phase != "Move":
            return self.handover.phase == "Prepare"
        return self.state in self.UNDER_WAY

    @property
    def awaits_replacement(self) -> bool:
        return bool(self.owner) and not self.replacement and self.state not in ("New", "Undoing")

    @property
    def only_followed(self) -> bool:
        """Whether only PodMoves and past decisions need the record, so that it may be dropped."""
        return False

    @property
    def replacement_key(self) -> Key:
        return self.eviction.namespace, self.replacement

    def predates(self, pod: Pod) -> bool:
        """Says whether the pod was created before the move began.

        A pod that is older than the move was not started for it, whatever a webhook says.
        """
        created = pod.created_at.timestamp()
        return created >= self.newest_pod if self.owner else created > self.newest_pod

    def is_ready(self, replacement: PodRecord | None, ready_nodes: Container[str]) -> bool:
        """Whether the pod that has the replacement's name can take over from the original."""
        if replacement is None:
            return False
        return is_available(replacement.view, ready_nodes) and self.predates(replacement.view)


class EvictRecord(MoveRecord, frozen=True, kw_only=True, tag="Evict"):
    UNDER_WAY = ("Permitted",)

    # Permitted: the guard lets another tool evict the pod. Landing: the replacement has no node
    # yet. Landed: it has one, and is not Ready yet.
    state: Literal["New", "Permitted", "Landing", "Landed"]

    @property
    def only_followed(self) -> bool:
        if self.handover or self.under_way:
            return False
        return self.state == "Landed" or not (self.steered or self.needs_blocking)


class EvacuateRecord(MoveRecord, frozen=True, kw_only=True, tag="Evacuate"):
    UNDER_WAY = "Requested", "Evacuating"

    state: Literal["New", "Requested", "Evacuating"]


class MigrateRecord(MoveRecord, frozen=True, kw_only=True, tag="Migrate"):
    UNDER_WAY = "Starting", "Waiting", "Ready"

    # A migration that has Failed stays on record until someone has cleared up.
    state: Literal["New", "Starting", "Waiting", "Ready", "Failed"]
    migration: str


class SurgeRecord(MoveRecord, frozen=True, kw_only=True, tag="Surge"):
    UNDER_WAY = "Starting", "Waiting", "Ready", "Permitted"

    state: Literal["New", "Starting", "Waiting", "Ready", "Permitted", "Undoing"]
    # Another host had detached the pod.
    adopted: bool = False
    # The key of its decision's `targetNodes` in the ledger's `nodeSets`.
    targets: str | None = None
    # How many replicas the workload had long lacked.
    missing_replicas: int = 0
    # The move is refused with this code once it is undone. Only a failure blames the workload.
    code: Code = Code.SURGE_FAILED

    @property
    def failed_in_handover(self) -> bool:
        return self.only_prepared or self.code is Code.HANDOVER_FAILED


AnyRecord = EvictRecord | EvacuateRecord | MigrateRecord | SurgeRecord
