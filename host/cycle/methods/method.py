"""What a method is. It reads facts and says what to do next, and the loop does that."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, Generic, NamedTuple, TypeVar

from msgspec.structs import replace

from host.cluster.marks import signature_of
from host.cluster.records import PodRecord, controller_of
from host.cycle.actions import Action, Result
from host.cycle.candidates.opt_outs import OptOuts
from host.cycle.events import Event, Moved
from host.cycle.fork import Fork
from host.cycle.ledger.content import Content
from host.cycle.ledger.records import MoveRecord
from host.cycle.limits.combined import Limits
from host.cycle.move import Move
from host.cycle.report import Code, Refused
from host.cycle.wakeup import RETRY_SECONDS, Awaited, about_nodes
from host.cycle.withdrawal import why_withdrawn
from host.policy.model import Policy
from webhook_sdk.durations import parse_duration

R_co = TypeVar("R_co", covariant=True)

# The other tools repeat an eviction at least every 10 s.
PERMIT_SECONDS = 30
NOT_EVICTED_BY_OTHER_TOOL = "the other tool did not evict it when it could"


class Facts(NamedTuple):
    """What a method may read. It changes none of this."""

    policy: Policy
    model: Fork
    limits: Limits
    ledger: Content
    opt_outs: OptOuts
    # When the cluster was read, and the time now in seconds since the epoch.
    read_at: datetime
    now: float
    # A strategy with dryRun is taking its turn.
    on_trial: bool = False

    @property
    def timeout(self) -> float:
        return parse_duration(self.policy.document.moves.timeout)

    @property
    def cache_lag(self) -> float:
        """The number of seconds for which a snapshot may lack what this host has done."""
        return parse_duration(self.policy.document.safety.max_cache_age)

    @property
    def signature(self) -> str:
        return signature_of(self.policy.document.safety.ledger)

    def is_guarded(self, record: MoveRecord) -> bool:
        """Whether another tool is to evict its pod."""
        drain = self.policy.drains.get(record.eviction.profile)
        return drain is not None and drain.by_another_tool

    def original(self, record: MoveRecord) -> PodRecord | None:
        return self.model.state.by_uid.get(record.eviction.uid)

    def replacement(self, record: MoveRecord) -> PodRecord | None:
        return self.model.state.by_key.get(record.replacement_key) if record.replacement else None


class Transition(NamedTuple, Generic[R_co]):
    # None ends the move or the group.
    record: R_co | None
    # If there is an action, the loop performs it and asks the method again with the result.
    action: Action | None = None
    # The times and changes that are worth another run for this record.
    wait_for: Awaited | None = None
    events: Sequence[Event] = ()


# It takes a record, the facts, and the result of its last action, which is None at first.
Method = Callable[[Any, Facts, Result | None], Transition[Any]]


def common_fields(move: Move, facts: Facts) -> dict[str, Any]:
    """Returns the fields that the record of every method begins with."""
    return {
        "eviction": replace(move.entry(), in_progress=True),
        "workload": facts.model.workloads.of(move.pod),
        "began": facts.now,
        "group_key": move.group_key,
    }


def landing_fields(move: Move) -> dict[str, Any]:
    """Returns the record's fields for following the replacement that the controller makes."""
    owner = controller_of(move.pod.owners)
    uid = owner.uid if owner else ""
    return {"owner": uid, "steered": move.steered, "needs_blocking": move.needs_blocking}


def moved(record: MoveRecord, facts: Facts, *, under_way: bool = False) -> Moved:
    pod = facts.model.state.by_uid[record.eviction.uid].view
    return Moved(record, facts.model.workloads.owner_of(pod), under_way)


def why_called_off(record: MoveRecord, original: PodRecord, facts: Facts) -> Refused | None:
    """What ends a move whose pod is still there, through no fault of its workload."""
    policy, entry = facts.policy, record.eviction
    step = policy.strategy_named(entry.profile, entry.strategy)
    if emergency := facts.limits.emergency_for(entry.strategy):
        return emergency
    if not step and entry.profile in policy.drains:
        return Refused(Code.STOPPED, "the drain was stopped, so its move is undone")
    if not step or step.settings.dry_run:
        return Refused(Code.STOPPED, "the policy no longer asks for it")
    if reason := facts.opt_outs.why_kept(original):
        return Refused(Code.NOW_PROTECTED, f"since it was chosen: {reason}")
    return why_withdrawn(policy, entry, original, facts.model.state.nodes.get(entry.node))


def for_replacement(record: MoveRecord, facts: Facts, *, in_this_run: bool) -> Awaited:
    """Waits for its controller's pods, or for its deadline. `in_this_run` holds a single run up."""
    workloads = facts.model.workloads
    at = record.deadline if record.deadline > facts.now else facts.now + RETRY_SECONDS
    awaited = Awaited(at, {record.owner, record.eviction.uid})
    if record.eviction.profile in facts.policy.drains:
        awaited.subjects |= about_nodes([record.eviction.node])
    if controller := workloads.controller(record.workload):
        awaited.subjects.add(controller.uid)
    if in_this_run:
        awaited.replacements.append((record, workloads.owned_by(record.owner)))
    return awaited
