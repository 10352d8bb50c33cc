"""The `maxEvictionsPerCycle` of a migration or handover webhook bounds its moves under way."""

from collections import Counter

from host.cycle.limits.limit import nothing_to_undo
from host.cycle.move import Move, Undo
from host.cycle.report import Code, Refused
from host.policy.model import Policy


class WebhookCaps:
    def __init__(self, policy: Policy) -> None:
        self._webhooks = {hook.name: hook for hook in policy.document.webhooks if hook.role}
        self.applies = bool(self._webhooks)
        self._under_way: Counter[str] = Counter()

    def refusal(self, move: Move) -> Refused | None:
        if move.resumed or (hook := self._webhooks.get(move.migration or move.handover)) is None:
            return None
        if (most := hook.max_evictions_per_cycle) is None or self._under_way[hook.name] < most:
            return None
        message = f"{hook.name} already has {most} {hook.role}s under way"
        return Refused(Code.STRATEGY_LIMIT, message)

    def lasting_refusal(self, move: Move) -> Refused | None:
        hook = self._webhooks.get(move.migration or move.handover)
        return self.refusal(move) if hook and hook.max_evictions_per_cycle == 0 else None

    def spend(self, move: Move) -> Undo:
        if not move.under_way:
            return nothing_to_undo
        name = move.migration or move.handover
        self._under_way[name] += 1
        return lambda: self._under_way.subtract([name])
