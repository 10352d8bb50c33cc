"""Telling a strategy which candidates are sure to be refused."""

from collections.abc import Callable, Mapping
from itertools import groupby, islice
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from host.cluster.records import PodRecord
from host.cycle.candidates.selection import Selection
from host.cycle.limits.combined import Limits
from host.cycle.move import Move
from host.cycle.report import Refused
from webhook_sdk import Pod
from webhook_sdk._scheduling.classes import PodClass

_KIND = attrgetter("kind")


class Forecasts:
    """One forecast serves a whole class of pods, unless their nodes make a difference."""

    def __init__(
        self,
        selection: Selection,
        limits: Limits,
        strategy: str,
        forecast: Callable[[Move], Refused | None],
        outlook: Callable[[Move], dict[str, Any]] | None = None,
    ) -> None:
        """`outlook` gives the further fields that a strategy which closes nodes is told."""
        self._outlook = outlook
        self._selection, self._limits = selection, limits
        self._strategy, self._forecast = strategy, forecast

    def added_to(self, pods: list[Pod], records: Mapping[str, PodRecord]) -> list[Pod]:
        """Returns the pods with their forecasts. `records` starts with theirs, in order."""
        if not (self._limits.apply or self._selection.filters_before_eviction or self._outlook):
            return pods
        spent_nodes = self._limits.spent_nodes(self._selection.state.nodes)
        shown, known = list[Pod](), dict[PodClass, dict[str, Any]]()
        for kind, run in groupby(islice(records.values(), len(pods)), _KIND):
            own = list(run)
            alike = pods[len(shown) : len(shown) + len(own)]
            if (fields := known.get(kind)) is None:
                first = next((r for r in own if r.view.node not in spent_nodes), own[0])
                fields = self._fields(first)
                if first.view.node not in spent_nodes:
                    known[kind] = fields
            at_limit = spent_nodes and any(record.view.node in spent_nodes for record in own)
            if at_limit or self._selection.is_cramped(kind):
                pairs = zip(alike, map(self._fields, own), strict=True)
                shown += [replace(pod, **fields) for pod, fields in pairs]
            else:
                shown += [replace(pod, **fields) for pod in alike] if fields else alike
        return shown

    def _fields(self, record: PodRecord) -> dict[str, Any]:
        move = self._selection.move(record, self._strategy)
        refused, budget = self._forecast(move), self._limits.budgets.spent_by(move)
        fields: dict[str, Any] = {"disruption_budget": budget} if budget else {}
        if refused:
            lasts = self._selection.refusal(move) or self._limits.lasting_refusal(move)
            fields |= {"refusal": refused.code.value, "refusal_passes": not lasts}
        return fields | self._outlook(move) if self._outlook else fields
