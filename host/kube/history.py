"""What `history.enabled` keeps of a move: a PodMove."""

import hashlib
from datetime import UTC, datetime

from host.cluster.objects import Metadata
from host.cluster.pod_moves import PastMove, PodMove
from host.cycle.events import Ended, Event, GaveUp, Moved, Noted
from host.cycle.ledger.records import EvictRecord

# This length leaves room for the suffix in a PodMove's name.
_MAX_POD_NAME = 240


def pod_move_for(event: Event, now: float) -> PodMove | None:
    """Returns the whole PodMove for an event, so a later write makes up for a lost one."""
    match event:
        case Moved(record, under_way=under_way):
            return _pod_move(Noted(record, "InProgress" if under_way else "Succeeded"), now)
        case Ended(record, succeeded=True):
            return _pod_move(Noted(record, "Succeeded"), now)
        case GaveUp(record, cause):
            return _pod_move(Noted(record, "Failed", cause), now)
        case Noted():
            return _pod_move(event, now)
    return None


def _pod_move(news: Noted, now: float) -> PodMove | None:
    record, outcome, message = news
    if not (entry := record.eviction).strategy:  # Someone else has begun this evacuation.
        return None
    is_instant = isinstance(record, EvictRecord) and not record.handover and not record.under_way
    ended = record.began if is_instant else now
    move = PastMove(
        pod=entry.name,
        uid=entry.uid,
        workload=record.workload.partition("/")[2],
        profile=entry.profile,
        strategy=entry.strategy,
        reason=entry.reason,
        intent=entry.intent,
        method=entry.method,
        group=entry.group,
        node=entry.node,
        predicted_node=entry.predicted_node,
        landed_node=entry.landed_node,
        replacement=record.replacement or None,
        outcome=outcome,
        message=message or None,
        started_at=_time(record.began),
        ended_at=None if outcome == "InProgress" else _time(ended),
    )
    suffix = hashlib.sha256(f"{entry.uid} {record.began}".encode()).hexdigest()[:8]
    name = f"{entry.name[:_MAX_POD_NAME].rstrip('.-')}-{suffix}"
    return PodMove(metadata=Metadata(name, entry.namespace), spec=move)


def _time(seconds: float) -> datetime | None:
    """A ledger of version 1 does not say when a move began."""
    return datetime.fromtimestamp(seconds, UTC) if seconds else None
