"""Building the requests that a strategy gets."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from host.cluster.records import PodRecord
from host.cycle.calls import Calls
from host.cycle.candidates.batches import batches
from host.cycle.candidates.disclosure import Disclosure
from host.cycle.candidates.forecasts import Forecasts
from host.cycle.candidates.node_sets import NodeSets
from host.cycle.candidates.removal import irremovable
from host.cycle.candidates.selection import Selection
from host.cycle.ledger.writing import Ledger
from host.cycle.limits.combined import Limits
from host.cycle.load import measured_pods, with_pods_in_transit, with_samples
from host.cycle.report import Code
from host.policy.model import Resource, Step
from host.strategies.pods import by_node
from webhook_sdk import Cause, Pod, StrategyRequest, wire
from webhook_sdk.shapes import Labels


class Requests:
    """The pods and nodes that one run of a strategy sees are the same in every round."""

    def __init__(
        self,
        step: Step,
        selection: Selection,
        limits: Limits,
        forecasts: Forecasts,
        costs: Mapping[str, float],
        ledger: Ledger,
        cause: Cause,
    ) -> None:
        self.cause = cause
        self.selection, self._step, self._limits = selection, step, limits
        self._forecasts, self.costs, self._ledger = forecasts, costs, ledger
        self.may_close = selection.policy.may_close_nodes(step)
        opt_outs = selection.protections.opt_outs
        self._irremovable = irremovable(selection.state, opt_outs) if self.may_close else {}
        disclosure = self._disclosure = Disclosure(step, selection.model)
        include = step.settings.include
        drained = set(cause.nodes) if selection.profile.drain else None
        nodes, offered, protected = selection.offer(unready="unreadyNodes" in include, only=drained)
        # A decision may name only these pods.
        self.records = self._visible(offered)
        self.candidates = self._with_costs(disclosure.pods(self.records.values()))
        self.nodes = disclosure.nodes(nodes)
        self._others: list[Pod] = []
        self._namespaces: dict[str, Labels] = {}
        if "otherPods" in include:
            passed_over = (r for uid, r in offered.items() if uid not in self.records)
            hidden = passed_over if len(self.records) < len(offered) else ()
            others = disclosure.pods((*protected.values(), *hidden))
            self._others = [
                p for p in others if p.active and disclosure.sees_namespace(p.namespace)
            ]
            namespaces = selection.state.snapshot.namespace_labels.items()
            self._namespaces = {
                n: labels for n, labels in namespaces if disclosure.sees_namespace(n)
            }
        self.pending = self._add_pending_pods() if "pendingPods" in include else []
        self._node_sets = None
        if "eligibleNodes" in include:
            waiting = {pod.uid: selection.state.by_uid[pod.uid] for pod in self.pending}
            self._node_sets = NodeSets(selection.model, nodes, (self.records | waiting).values())

    @property
    def capabilities(self) -> tuple[str, ...]:
        allowed = [wire.MAX_LOAD, wire.SPREAD, wire.GROUPS, wire.SUMMARY, wire.PERIODIC]
        if self._step.settings.scope == "Cluster":
            allowed = [wire.REPLAN, wire.GOALS, *allowed, wire.STATE, wire.RUN_AGAIN]
        if self.may_close:
            allowed += wire.CLOSE_NODES, wire.MAKE_ROOM_FOR
        return tuple(allowed)

    def add_load(self, warn: Callable[[str], None]) -> None:
        """Adds measured usage to nodes and pods, before the first round. Raises StrategyError."""
        model = self.selection.model
        self.nodes = with_pods_in_transit(with_samples(self.nodes, model, warn), model)
        self.candidates = measured_pods(self.candidates, model.usage)

    def of_round(
        self, calls: Calls, warn: Callable[[str], None], **progress: Any
    ) -> list[StrategyRequest]:
        """Builds one request per batch. `progress` has the fields that change each round."""
        step, profile = self._step, self.selection.profile
        candidates, nodes, for_groups = self.candidates, self.nodes, dict[str, Any]()
        if "forecasts" in step.settings.include:
            candidates = self._forecasts.added_to(candidates, self.records)
        if self.may_close:
            closings, unremoved = self._limits.closings, set(self._ledger.content.unremoved)
            nodes = [
                replace(
                    n,
                    closable=not closings.why_not(n.name),
                    unremoved=n.name in unremoved,
                    irremovable=self._irremovable.get(n.name),
                )
                for n in nodes
            ]
            entries = self._ledger.room_for_group_entries
            for_groups = {"closed_nodes": closings.left, "group_entries": entries}
        minors = self.selection.state.snapshot.minor_versions
        whole = step.settings.scope == "Cluster"
        others = {} if whole else by_node(self._others)
        requests = [
            StrategyRequest(
                **calls.envelope(step, profile.name),
                **progress,
                capabilities=self.capabilities,
                strategy=step.name,
                cause=self.cause,
                placement_check=profile.placement_check,
                scheduler_scoring=self.selection.policy.document.safety.scoring_by_scheduler,
                scheduler_versions=(minors[0], minors[-1]),
                namespace_labels=self._namespaces,
                budget=replace(self._limits.left_for(step.name, pods), **for_groups),
                nodes=tuple(shown),
                candidates=tuple(pods),
                other_pods=tuple(
                    self._others if whole else (p for n in shown for p in others.get(n.name, ()))
                ),
                pending_pods=tuple(self.pending),
            )
            for shown, pods in batches(step.settings, nodes, candidates)
        ]
        return self._node_sets.added_to(requests, warn) if self._node_sets else requests

    def _with_costs(self, pods: list[Pod]) -> list[Pod]:
        costs = self.costs
        return [replace(pod, cost=costs.get(pod.uid)) for pod in pods] if costs else pods

    def _visible(self, records: dict[str, PodRecord]) -> dict[str, PodRecord]:
        disclosure, step = self._disclosure, self._step
        if not disclosure.narrows and not isinstance(step.target, Resource):
            return records
        return {
            uid: record
            for uid, record in records.items()
            if disclosure.selects(record.view) and not self.selection.hides(record.view, step)
        }

    def _add_pending_pods(self) -> list[Pod]:
        offered, protected = map(self._visible, self.selection.partition({""}))
        groups = self._ledger.content.groups.values()
        served = {pod.uid for g in groups if g.state != "Reopening" for pod in g.room_for}
        waiting = {
            uid: record
            for uid, record in (offered | protected).items()
            if record.view.active and not record.view.terminating and uid not in served
        }
        self.records = self.records | {uid: r for uid, r in offered.items() if uid in waiting}
        pods = (
            pod if pod.uid in offered else replace(pod, refusal=Code.NOT_OFFERED.value)
            for pod in self._with_costs(self._disclosure.pods(waiting.values()))
        )
        return sorted(pods, key=lambda pod: (pod.namespace, pod.name))
