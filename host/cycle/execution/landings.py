"""Giving steering up for a while when the scheduler turns out to ignore nominations."""

from datetime import UTC, datetime

from host.cycle.execution.loop import Loop
from host.cycle.fork import Fork
from host.cycle.ledger.content import Content
from host.cycle.ledger.records import MoveRecord

MISSES_BEFORE_STOPPING = 5
FIRST_STOP_SECONDS, LONGEST_STOP_SECONDS = 600, 24 * 3600


def why_stopped(content: Content, now: float) -> str | None:
    if now >= content.steering_stopped_until:
        return None
    until = datetime.fromtimestamp(content.steering_stopped_until, UTC)
    return (
        f"steering has stopped until {until:%Y-%m-%dT%H:%M:%SZ}: {MISSES_BEFORE_STOPPING} "
        "replacements in a row missed a node that had room, so the scheduler seems to ignore "
        "nominations. `descheduler-host cleanup` lets it try again sooner"
    )


def note_landing(record: MoveRecord, loop: Loop) -> None:
    """Counts whether an ended move landed on its target, and stops steering after many misses."""
    entry, content = record.eviction, loop.ledger.content
    if not record.steered or entry.landed_node is None:
        return
    if entry.landed_node == entry.predicted_node:
        content.missed_landings = content.steering_stops = 0
        return
    excuse = _why_target_was_lost(record, loop.model)
    if not excuse and entry.uid not in loop.steering.nominated:
        excuse = "it was not nominated, as the webhook was not called or it has another gate"
    miss = f"the replacement of {entry.label} landed on {entry.landed_node}"
    message = f"{miss}, not {entry.predicted_node}" + (f": {excuse}" if excuse else "")
    loop.journal.warn(entry.profile, entry.strategy, message)
    content.missed_landings += not excuse
    if content.missed_landings >= MISSES_BEFORE_STOPPING:
        seconds = FIRST_STOP_SECONDS * 2 ** min(content.steering_stops, 10)
        content.steering_stopped_until = loop.clock() + min(seconds, LONGEST_STOP_SECONDS)
        content.missed_landings, content.steering_stops = 0, content.steering_stops + 1


def _why_target_was_lost(record: MoveRecord, model: Fork) -> str | None:
    target = record.eviction.predicted_node or ""
    if target not in model.state.nodes:
        return f"{target} no longer exists"
    replacement = model.state.by_key.get(record.replacement_key)
    if not replacement or not model.predictor.could_move(replacement, target):
        return f"{target} no longer takes it"
    return None
