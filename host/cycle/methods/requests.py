"""The messages that migration and handover webhooks get."""

from datetime import datetime

from host.cycle.calls import envelope
from host.cycle.candidates.disclosure import Disclosure
from host.cycle.fork import Fork
from host.cycle.ledger.records import MoveRecord
from host.cycle.report import Eviction
from host.policy.model import Step
from webhook_sdk import HandoverRequest, MigrationQuery, MigrationRequest


def start_request(step: Step, entry: Eviction, model: Fork, now: datetime) -> MigrationRequest:
    assert entry.predicted_node, "admission picks a node for every migration"
    disclosure = Disclosure(step, model)
    return MigrationRequest(
        **envelope(step, entry.profile, now, dry=False),
        migration=step.name,
        pod=disclosure.pods([model.state.by_uid[entry.uid]])[0],
        target_node=disclosure.nodes([model.state.nodes[entry.predicted_node]])[0],
        strategy=entry.strategy,
        reason=entry.reason,
    )


def find_request(step: Step, entry: Eviction, now: datetime) -> MigrationQuery:
    return MigrationQuery(
        **envelope(step, entry.profile, now, dry=False),
        migration=step.name,
        pod_uid=entry.uid,
        namespace=entry.namespace,
        name=entry.name,
    )


def handover_request(step: Step, record: MoveRecord, model: Fork, now: datetime) -> HandoverRequest:
    assert record.handover
    phase = record.handover.phase
    assert phase != "Move"
    entry, disclosure, state = record.eviction, Disclosure(step, model), model.state
    pod, target = state.by_uid.get(entry.uid), state.nodes.get(entry.predicted_node or "")
    replacement = state.by_key[record.replacement_key] if phase == "Verify" else None
    return HandoverRequest(
        **envelope(step, entry.profile, now, dry=False),
        handover=step.name,
        phase=phase,
        pod=disclosure.pods([pod])[0] if pod else record.handover.pod,
        target_node=disclosure.nodes([target])[0] if target else None,
        replacement=disclosure.pods([replacement])[0] if replacement else None,
        strategy=entry.strategy,
        reason=entry.reason,
    )
