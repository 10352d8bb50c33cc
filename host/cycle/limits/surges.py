"""Which surges are possible, and how many a workload may have at once."""

from collections import Counter
from functools import cached_property

from host.cluster.records import PodRecord
from host.cycle.fork import Fork
from host.cycle.limits.disruption_budgets import DisruptionBudgets
from host.cycle.limits.limit import nothing_to_undo
from host.cycle.move import Move, Undo
from host.cycle.report import Code, Refused
from host.cycle.surging import max_surge_of, why_cannot_surge, why_no_quota, wish_of
from webhook_sdk import Pod
from webhook_sdk._scheduling.classes import PodClass


class Surges:
    """A workload has one surge at a time. With `surge: Always`, its `maxSurge` is the limit."""

    def __init__(self, mode: str, model: Fork, budgets: DisruptionBudgets) -> None:
        self.applies, self._model, self._budgets = mode != "Never", model, budgets
        self._follows_max_surge = mode == "Always"
        self._under_way: Counter[str] = Counter()
        self._obstacles: dict[PodClass, Refused | None] = {}

    def refusal(self, move: Move) -> Refused | None:
        if not move.method.starts_replacement_first or move.resumed:
            return None
        if self._under_way[workload := self._model.workloads.of(move.pod)] >= self._most(move.pod):
            return Refused(Code.SURGE_UNDER_WAY, f"another pod of {workload} is being replaced")
        return self.obstacle(move.candidate) or self._passing_obstacle(move.candidate)

    def lasting_refusal(self, move: Move) -> Refused | None:
        return self.obstacle(move.candidate) if move.method.starts_replacement_first else None

    def spend(self, move: Move) -> Undo:
        if not move.method.starts_replacement_first or not move.under_way:
            return nothing_to_undo
        workload = self._model.workloads.of(move.pod)
        self._under_way[workload] += 1
        return lambda: self._under_way.subtract([workload])

    def obstacle(self, record: PodRecord) -> Refused | None:
        """Why the pod cannot surge, even once the other moves have ended."""
        if record.kind not in self._obstacles:
            self._obstacles[record.kind] = self._lasting_obstacle(record)
        return self._obstacles[record.kind]

    def _lasting_obstacle(self, record: PodRecord) -> Refused | None:
        pod, model = record.view, self._model
        cause = why_cannot_surge(record, model)
        if not cause and pod.namespace not in self._surging_namespaces:
            cause = why_no_quota(record, model.snapshot, ())
        if cause:
            return Refused(Code.CANNOT_SURGE, f"its replacement cannot start first: {cause}")
        return self._budgets.lasting_refusal_of_surge(pod, opted_in=wish_of(record) == "true")

    def _passing_obstacle(self, record: PodRecord) -> Refused | None:
        """The quota has room again when the surges that fill it have ended."""
        starting = self._model.surging[record.view.namespace]
        if not record.detached_by and (
            cause := why_no_quota(record, self._model.snapshot, starting)
        ):
            message = f"its replacement cannot start first: {cause}"
            return Refused(Code.CANNOT_SURGE, message, passes=True)
        return self._budgets.refusal_of_surge(record.view)

    def _most(self, pod: Pod) -> int:
        return max_surge_of(pod, self._model.snapshot) if self._follows_max_surge else 1

    @cached_property
    def _surging_namespaces(self) -> set[str]:
        return {r.view.namespace for r in self._model.snapshot.table.firsts if r.detached_by}
