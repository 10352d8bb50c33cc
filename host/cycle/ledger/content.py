"""What the ledger holds, and its text. Times are seconds since the epoch."""

import hashlib
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, cast

import msgspec
from msgspec.structs import replace

from host.cycle.ledger.group_record import GroupRecord, QueuedMove
from host.cycle.ledger.records import AnyRecord
from host.cycle.ledger.stores import LedgerError
from webhook_sdk import Decision, PastDecision, Pod
from webhook_sdk.wire import Intent

VERSION = 3

_CREATED = attrgetter("created_at")


class Entry(msgspec.Struct, array_like=True):
    """One eviction, for the rate limits."""

    at: float
    namespace: str
    node: str
    workload: str
    strategy: str


class Backoff(msgspec.Struct, rename="camel", omit_defaults=True):
    """What the cooldowns remember of one strategy's evictions from one workload."""

    touched_at: float
    # Evictions whose result has not been seen yet. Pods created after `newest_pod` replaced them.
    newest_pod: float | None = None
    moved_from: list[str] = []
    # The UIDs of replacements that have a node, and that the strategy could not choose yet.
    replacements: list[str] = []
    # The replacements follow a restart, so they must stay Ready for a while to show that it did
    # some good.
    restarted: bool = False
    futile: int = 0
    paused_until: float = 0
    cause: str = ""
    budget_refusals: int = 0
    quiet_until: float = 0

    def is_new(self, pod: Pod) -> bool:
        return self.newest_pod is not None and pod.created_at.timestamp() > self.newest_pod

    def replacements_among(self, pods: Sequence[Pod]) -> list[Pod]:
        if not pods or not (self.replacements or self.is_new(max(pods, key=_CREATED))):
            return []
        found = (pod for pod in pods if self.is_new(pod) or pod.uid in self.replacements)
        return [pod for pod in found if not pod.terminating]

    def stop_watching(self) -> None:
        self.newest_pod, self.moved_from, self.replacements = None, [], []
        self.restarted = False


class Decisions(msgspec.Struct):
    """One strategy's past decisions, by the pod's UID."""

    moves: dict[str, PastDecision] = {}
    refusals: dict[str, PastDecision] = {}


class Content(msgspec.Struct, rename="camel", kw_only=True):
    version: int = VERSION
    evictions: list[Entry] = []
    backoffs: dict[str, Backoff] = {}
    # The keys are pod UIDs.
    open_moves: dict[str, AnyRecord] = msgspec.field(default_factory=dict, name="inFlight")
    # A digest of each node, while a backoff watches for a loop.
    nodes: str | msgspec.UnsetType = msgspec.UNSET
    # This maps `profile/strategy` to the strategy's state, as JSON text.
    states: dict[str, str] = {}
    groups: dict[str, GroupRecord] = {}
    # The `targetNodes` of stored decisions, by a digest. Decisions often share a long list.
    node_sets: dict[str, tuple[str, ...]] = {}
    # By controller, the UIDs of recent pods that replace no open move's.
    accounted: dict[str, list[str]] = {}
    missed_landings: int = 0
    steering_stopped_until: float = 0
    # How often steering has stopped since a replacement last landed where it was meant to.
    steering_stops: int = 0
    # The nodes that nobody removed while they were held empty.
    unremoved: list[str] = []
    # The keys are `profile/strategy`.
    decisions: dict[str, Decisions] = {}

    def keep_targets(self, nodes: tuple[str, ...] | None) -> str | None:
        """Stores a list of target nodes, and returns its key in `node_sets`."""
        if nodes is None:
            return None
        self.node_sets[key := targets_key(nodes)] = nodes
        return key

    def targets(self, key: str | None) -> tuple[str, ...] | None:
        return None if key is None else self.node_sets.get(key, ())

    def decision_of(self, queued: QueuedMove) -> Decision:
        entry = queued.eviction
        return replace(
            queued.aims,
            pod_uid=entry.uid,
            reason=entry.reason,
            intent=cast(Intent, entry.intent),
            group=entry.group,
            target_nodes=self.targets(queued.targets),
        )

    def drop_unused(self) -> None:
        queued = (record for group in self.groups.values() for record in group.queued.values())
        used = {getattr(record, "targets", None) for record in (*self.open_moves.values(), *queued)}
        self.node_sets = {key: nodes for key, nodes in self.node_sets.items() if key in used}


def targets_key(nodes: tuple[str, ...]) -> str:
    return hashlib.sha256("\n".join(nodes).encode()).hexdigest()[:12]


def encode(content: Content, most_landings: int) -> str:
    moves = {uid: record for uid, record in content.open_moves.items() if record.is_stored}
    followed = [uid for uid, record in moves.items() if record.only_followed]
    for uid in followed[: max(len(followed) - most_landings, 0)]:
        del moves[uid]
    owners = {record.owner for record in moves.values()}
    accounted = {uid: pods for uid, pods in content.accounted.items() if uid in owners}
    return msgspec.json.encode(replace(content, open_moves=moves, accounted=accounted)).decode()


class _OldMoves(msgspec.Struct, rename="camel"):
    """The open moves, as versions 1 and 2 of the ledger keep them."""

    in_flight: dict[str, dict[str, Any]] = {}
    landings: dict[str, dict[str, Any]] = {}


def decode(text: str) -> Content:
    if not text.strip():
        return Content()
    try:
        stored = msgspec.json.decode(text, type=dict[str, Any])
        if not 1 <= (version := msgspec.convert(stored.get("version"), int)) <= VERSION:
            raise LedgerError(
                f"the ledger has format version {version}, and this release reads 1 to {VERSION}"
            )
        if version < VERSION:
            old = msgspec.convert(stored, _OldMoves)
            moves = {uid: _tagged(r) for uid, r in (old.in_flight | old.landings).items()}
            stored |= {"version": VERSION, "inFlight": moves}
        return msgspec.convert(stored, Content)
    except (msgspec.DecodeError, RecursionError) as error:
        raise LedgerError(
            f"the ledger is damaged ({error}); repair it, or delete it to forget"
        ) from None


def _tagged(record: dict[str, Any]) -> dict[str, Any]:
    """Before version 3, only its fields and its state tell the method of a record."""
    if record.get("migration"):
        method = "Migrate"
    elif record.get("state") in ("Requested", "Evacuating"):
        method = "Evacuate"
    else:
        method = "Evict" if record.get("state") == "Landing" else "Surge"
    entry = msgspec.convert(record.get("eviction"), dict[str, Any]) | {"method": method}
    return record | {"method": method, "eviction": entry}
