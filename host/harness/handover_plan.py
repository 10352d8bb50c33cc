"""This plan really calls its handover webhook, until its moves are over."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from host.cycle.actions import Action, CallHandover, Result
from host.cycle.ports import Caller, DryEffects
from host.cycle.report import Report
from host.errors import StrategyError
from host.runs.rescheduling import after
from host.runs.scene import Scene
from webhook_sdk import HandoverResponse

_STARTING_TIME = timedelta(seconds=1)


class _CallingEffects(DryEffects):
    def __init__(self, caller: Caller) -> None:
        super().__init__()
        self._caller = caller

    def send(self, action: Action) -> Result:
        if not isinstance(action, CallHandover):
            return super().send(action)
        try:
            [reply] = self._caller.call(action.step, [action.request], HandoverResponse)
        except StrategyError as error:
            return Result(action, error=str(error))
        return Result(action, reply=reply)


def hand_over(scene: Scene) -> Report:
    """Runs cycles until the scene's handovers have ended. The scene's ledger must be writable.

    Replacements are Ready at once, and the clock skips each wait. The report's `evictions` are the
    pods that have gone.
    """
    scene = scene.with_ports(effects=_CallingEffects(scene.ports.caller))
    scoring = scene.policy.document.safety.scoring_by_scheduler
    total = Report(now=scene.now, dry_run=True)
    while True:
        report, wakeup, open_moves = scene.run()
        handed_over = [move for move in open_moves.values() if move.handover]
        # As in a simulation, a surge or an evacuation that has begun is taken to succeed.
        gone = {m.eviction.uid: m.eviction for m in handed_over if m.under_way and m.state != "New"}
        gone |= {entry.uid: entry for entry in report.evictions if not entry.in_progress}
        report.evictions = list(gone.values())
        total.extend(report)
        if all(move.is_stalled for move in handed_over):
            return total
        now = scene.now + _STARTING_TIME
        snapshot, _ = after(scene.snapshot, report.evictions, now, scoring)
        if not gone:
            now = max(now, datetime.fromtimestamp(wakeup.open_moves.at, UTC))
        scene = replace(scene, snapshot=snapshot, now=now)
        scene = scene.with_extent(cause_of=lambda profile, step: None)
