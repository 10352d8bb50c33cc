"""The evictions that other tools are asking for, and what the latest run has made of each."""

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from host.cycle.events import Delayed, GaveUp
from host.cycle.ledger.records import MoveRecord
from host.cycle.report import Eviction
from webhook_sdk import Cause, Pod

# The other tools repeat an eviction at least every 10 s. After this long, the tool has gone.
ASKING_SECONDS = 30
# A tool that asks seldom must reach its deadline too, so a pod is remembered for longer.
REMEMBER_SECONDS = 15 * 60
# A tool asks for all the pods of a node within this time.
ARRIVAL_SECONDS = 3

# Unhelped: the host can do nothing for the pod, and decides again at its next eviction. Failed: its
# move failed, and is not tried again. Overdue: the eviction has been held for as long as its tool
# allows. Last: the host's own pod waits for the others.
Verdict = Literal["Undecided", "Held", "Last", "Permitted", "Unhelped", "Failed", "Overdue"]

_STAGES = {
    "Preparing": "its handover is being prepared",
    "Undoing": "its last move is being undone",
    "Aborting": "its last handover is being aborted",
}


@dataclass
class Asked:
    pod: Pod
    # These two times are in seconds since the epoch.
    first_call: float
    last_call: float
    verdict: Verdict = "Undecided"
    message: str = "its move is being planned"
    decided: asyncio.Event = field(default_factory=asyncio.Event)
    # Its move as the strategy proposed it, for as long as that has not begun.
    delayed: Eviction | None = None
    # An eviction has been let through as Unhelped, so the next one needs a new verdict.
    is_spent: bool = False

    def decide(self, verdict: Verdict, message: str = "") -> None:
        self.verdict, self.message, self.is_spent = verdict, message, False
        self.decided.set()

    def reopen(self) -> None:
        self.verdict, self.message, self.is_spent = "Undecided", Asked.message, False
        self.decided.clear()


class HeldEvictions:
    """Keeps one entry for each pod that a tool asks to evict. Change it on the event loop only."""

    def __init__(self) -> None:
        self._asked: dict[str, Asked] = {}

    def note_call(self, pod: Pod) -> Asked:
        now = time.time()
        asked = self._asked.get(pod.uid)
        if asked is None or now > asked.last_call + REMEMBER_SECONDS:
            asked = self._asked[pod.uid] = Asked(pod, now, now)
        elif asked.is_spent or (
            now > asked.last_call + ASKING_SECONDS and asked.verdict in ("Held", "Unhelped")
        ):
            asked.reopen()
        asked.last_call = now
        return asked

    def keep_for_last(self, own: Asked, deadline: float) -> None:
        """Holds the leader's own pod until the others have gone. No guard runs between leaders."""
        now = time.time()
        has_others = any(asked is not own for asked in self.held())
        if now < deadline and (has_others or now < own.first_call + ARRIVAL_SECONDS):
            own.decide("Last", "it guards the other pods of this drain, so it goes last")
        elif own.verdict == "Last":
            own.reopen()

    def held(self) -> list[Asked]:
        """Returns the evictions that are held and still asked for. Any thread may call this."""
        since = time.time() - ASKING_SECONDS
        asked = list(self._asked.values())
        return [a for a in asked if a.verdict in ("Undecided", "Held") and a.last_call > since]

    def cause(self) -> Cause | None:
        """Returns the cause for the guard's strategy. Any thread may call this.

        The pods are in the order in which their evictions were first asked for.
        """
        if not (pods := [asked.pod for asked in self.held()]):
            return None
        nodes = tuple(sorted({pod.node for pod in pods}))
        return Cause(kind="Trigger", nodes=nodes, data={"pods": [pod.uid for pod in pods]})

    def forget_all_but(self, is_current: Callable[[Pod], bool]) -> None:
        self._asked = {uid: asked for uid, asked in self._asked.items() if is_current(asked.pod)}

    def take_overdue(self) -> list[tuple[Asked, Eviction]]:
        """Returns, once, the overdue evictions whose move never began and so has no PodMove."""
        found = [
            (a, a.delayed) for a in self._asked.values() if a.verdict == "Overdue" and a.delayed
        ]
        for asked, _ in found:
            asked.delayed = None
        return found

    def note_run(
        self,
        cause: Cause | None,
        events: Iterable[Delayed | GaveUp],
        open_moves: Mapping[str, MoveRecord],
    ) -> None:
        """Updates the verdicts after a run with this `cause`.

        A failed run has no events or moves.
        """
        # Where a move is given up, that outweighs any delay of the next attempt.
        latest = {_uid_of(e): e for e in sorted(events, key=lambda e: isinstance(e, GaveUp))}
        considered = set(cause.data["pods"]) if cause else set()
        for uid, asked in self._asked.items():
            move, event = open_moves.get(uid), latest.get(uid)
            if asked.verdict in ("Failed", "Overdue"):
                continue
            if isinstance(event, GaveUp) and event.blames_workload:
                asked.decide("Failed")
            elif move and move.stage == "Permitted":
                asked.decide("Permitted")
            elif move and (move.under_way or move.stage in _STAGES):
                asked.decide("Held", _describe(move))
            elif isinstance(event, Delayed):
                asked.decide("Held", event.refused.message)
            elif uid in considered and not isinstance(event, GaveUp):
                asked.decide("Unhelped")
            elif asked.verdict in ("Held", "Permitted"):
                asked.reopen()
            if move or event:
                asked.delayed = event.entry if isinstance(event, Delayed) and not move else None


def _uid_of(event: Delayed | GaveUp) -> str:
    return (event.record.eviction if isinstance(event, GaveUp) else event.entry).uid


def _describe(move: MoveRecord) -> str:
    stage = _STAGES.get(move.stage, "its replacement is starting, and must be Ready first")
    return f"{stage} ({move.cause})" if move.cause else stage
