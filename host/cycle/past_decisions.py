"""What became of the decisions of each strategy that has `include: [history]`."""

from datetime import datetime

from msgspec.json import encode
from msgspec.structs import replace

from host.cycle.events import Declined, Ended, Event, GaveUp, Moved
from host.cycle.ledger.content import Decisions
from host.cycle.ledger.writing import Ledger
from host.cycle.move import MethodName
from host.cycle.outcomes import outcome_of
from host.cycle.report import Code, Eviction, Refused
from host.policy.model import Policy
from webhook_sdk import PastDecision
from webhook_sdk.wire import MAX_PAST_DECISIONS

# The ledger is written whole before evictions, so beyond this size older refusals lose their
# messages.
MAX_REFUSAL_BYTES = 64 * 2**10

_FAILURES: dict[str, Code] = {MethodName.EVICT: Code.STOPPED, MethodName.SURGE: Code.SURGE_FAILED}


class PastDecisions:
    """Moves and refusals are bounded apart, so that many refusals push no move out."""

    def __init__(self, ledger: Ledger, policy: Policy, now: datetime) -> None:
        self._ledger, self._now = ledger, now
        self._labels = {
            (profile.name, step.name): step.label_in(profile)
            for profile, step in policy.strategies()
            if "history" in step.settings.include
        }
        stored = ledger.content.decisions
        ledger.content.decisions = {
            label: stored.get(label) or Decisions() for label in self._labels.values()
        }

    def of(self, profile: str, strategy: str) -> tuple[PastDecision, ...]:
        kept = self._kept(profile, strategy) or Decisions()
        both = *kept.moves.values(), *kept.refusals.values()
        return tuple(sorted(both, key=lambda decision: decision.decided_at))

    def note(self, event: Event) -> None:
        match event:
            case Moved(record):
                self._decided(record.eviction, None)
            case Declined(entry, refused):
                self._decided(entry, refused)
            case Ended(record, succeeded=True):
                doubt = Code.OUTCOME_UNKNOWN if record.cause else None
                self._ended(record.eviction, doubt, evicted=True)
            case GaveUp(record):
                failure = _FAILURES.get(record.eviction.method, Code.MIGRATION_FAILED)
                failure = Code.HANDOVER_FAILED if record.stage == "Preparing" else failure
                self._ended(record.eviction, failure, evicted=False)

    def _decided(self, entry: Eviction, refused: Refused | None) -> None:
        """Records a decision in place of any earlier one on the same pod."""
        kept, code = self._kept(entry.profile, entry.strategy), refused and refused.code
        stray = code in (Code.NOT_OFFERED, Code.DUPLICATE)
        if kept is None or (stray and (entry.uid in kept.moves or entry.uid in kept.refusals)):
            return
        outcome = outcome_of(entry.uid, refused)
        decision = PastDecision(
            pod_uid=entry.uid,
            evicted=code in (None, Code.OUTCOME_UNKNOWN),
            code=outcome.code,
            message=outcome.message,
            targets=outcome.targets,
            predicted_node=entry.predicted_node,
            landed_node=entry.landed_node,
            decided_at=self._now,
        )
        if not stray:  # The strategy may not be allowed to see a pod that was no candidate.
            decision = replace(
                decision, namespace=entry.namespace, name=entry.name, node=entry.node
            )
        _put(kept, decision)

    def _ended(self, entry: Eviction, code: Code | None, *, evicted: bool) -> None:
        kept = self._kept(entry.profile, entry.strategy) or Decisions()
        if decision := kept.moves.get(entry.uid) or kept.refusals.get(entry.uid):
            word, landed = code and (decision.code or code.value), entry.landed_node
            _put(kept, replace(decision, evicted=evicted, code=word, landed_node=landed))

    def _kept(self, profile: str, strategy: str) -> Decisions | None:
        """A strategy with dryRun works on a copy of the content, so it is looked up each time."""
        label = self._labels.get((profile, strategy))
        return self._ledger.content.decisions[label] if label else None


def _put(kept: Decisions, decision: PastDecision) -> None:
    same, other = (kept.moves, kept.refusals) if decision.evicted else (kept.refusals, kept.moves)
    other.pop(decision.pod_uid, None)
    same.pop(decision.pod_uid, None)
    same[decision.pod_uid] = decision
    if len(same) > MAX_PAST_DECISIONS:
        del same[next(iter(same))]
    excess = len(encode(same)) - MAX_REFUSAL_BYTES
    for uid, old in same.items():
        if excess <= 0:
            break
        if old.message:
            same[uid] = replace(old, message="", targets={})
            excess -= len(encode(old)) - len(encode(same[uid]))
