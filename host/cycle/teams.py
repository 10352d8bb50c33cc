"""Which TeamStrategies run, what each of them is shown, and how much of its reply counts."""

import dataclasses
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from hashlib import sha256
from typing import Any, NamedTuple

from msgspec.structs import replace

from host.cluster.objects import TeamStrategy
from host.cluster.pod_table import NO_REQUESTS
from host.cluster.quantities import capped
from host.cluster.records import PodRecord
from host.cluster.snapshot import Snapshot
from host.cycle.calls import Calls
from host.cycle.candidates.disclosure import Disclosure
from host.cycle.candidates.selection import Selection
from host.cycle.limits.combined import Limits
from host.cycle.ports import Reply, TeamAnswer
from host.errors import StrategyError
from host.policy.model import AllTeams, Policy, Step, Team
from host.policy.teams import TeamSettings
from host.policy.webhooks import CallSettings
from host.strategies.arguments import NameFilter
from host.text import counted
from webhook_sdk import Budget, Cause, Node, StrategyRequest, StrategyResponse, selects, wire
from webhook_sdk.views import EPOCH

MAX_PER_NAMESPACE = 5
# Each decision costs a prediction and a line in the log.
MAX_DECISIONS = 100
# Sending each team every node of a larger cluster would use up the timeout of them all.
MAX_OTHER_NODES = 1000
# A second round would cost the cycle another timeout, and state and groups are kept in the ledger.
CAPABILITIES = wire.GOALS, wire.MAX_LOAD, wire.SPREAD, wire.SUMMARY, wire.PERIODIC

_NOT_ALLOWED = "the policy's teamStrategies.namespaceSelector does not allow this namespace"
_TOO_MANY = f"only the {MAX_PER_NAMESPACE} oldest TeamStrategies of a namespace run"


def roster(settings: TeamSettings, snapshot: Snapshot) -> Iterator[tuple[TeamStrategy, str | None]]:
    """Gives each TeamStrategy, the oldest first, with the reason if it does not run."""
    counts = Counter[str]()
    for team in sorted(
        snapshot.team_strategies, key=lambda t: t.metadata.creation_timestamp or EPOCH
    ):
        labels = snapshot.namespace_labels.get(namespace := team.namespace, {})
        counts[namespace] += 1
        if not selects(settings.namespace_selector, labels):
            yield team, _NOT_ALLOWED
        else:
            yield team, _TOO_MANY if counts[namespace] > MAX_PER_NAMESPACE else None


def with_teams(policy: Policy, snapshot: Snapshot, now: datetime) -> Policy:
    """Puts a step for each TeamStrategy that runs in place of the step that stands for them all.

    The namespaces take another order in each cycle, so that none is always the first to reach a
    limit that they share.
    """
    if not (profile := policy.teams_profile) or not (settings := policy.document.team_strategies):
        return policy
    running = [team for team, why_not in roster(settings, snapshot) if not why_not]
    running.sort(key=lambda team: sha256(f"{now.timestamp()} {team.namespace}".encode()).digest())
    everyone = profile.balance[0].target
    assert isinstance(everyone, AllTeams)
    steps = (_step(team, settings, everyone.urls.get(team.label)) for team in running)
    listed = dataclasses.replace(profile, balance=tuple(steps))
    profiles = tuple(listed if each is profile else each for each in policy.profiles)
    return dataclasses.replace(policy, profiles=profiles)


def _step(team: TeamStrategy, settings: TeamSettings, url: str | None) -> Step:
    granted = CallSettings(
        namespaces=NameFilter(include=(team.namespace,)),
        timeout=settings.timeout,
        max_evictions_per_cycle=settings.max_evictions_per_cycle,
    )
    args = team.spec.get("args")
    return Step(team.label, Team(team, url), args if isinstance(args, dict) else {}, granted)


def describe_idle(policy: Policy, snapshot: Snapshot) -> str | None:
    """Gives one warning for all the TeamStrategies that do not run."""
    if not policy.teams_profile or not (settings := policy.document.team_strategies):
        return None
    if unread := snapshot.unread.get(TeamStrategy):
        return f"no TeamStrategy runs: {unread.detail}"
    idle = [f"{team.label}: {why}" for team, why in roster(settings, snapshot) if why]
    if not idle:
        return None
    return f"{counted(len(idle), 'TeamStrategy object')} left out, such as {idle[0]}"


class TeamViews:
    """Splits one selection by namespace. It reads the cluster's pods once for all teams."""

    def __init__(self, selection: Selection, steps: Sequence[Step]) -> None:
        self._selection = selection
        wanted = {namespace_of(step) for step in steps}
        self._records: dict[str, list[PodRecord]] = defaultdict(list)
        for record in selection.state.by_uid.values():
            if record.view.namespace in wanted:
                self._records[record.view.namespace].append(record)
        every = max(math.ceil(len(selection.nodes) / MAX_OTHER_NODES), 1)
        self._shown_to_all = {node.name for node in selection.nodes[::every]}
        self._empty_nodes = {
            node.name: replace(node, requested=NO_REQUESTS, price=None) for node in selection.nodes
        }

    def selection_of(self, step: Step) -> Selection:
        """Narrows the selection to the team's pods that no other strategy has moved meanwhile."""
        leaving = self._selection.model.leaving
        uids = (record.view.uid for record in self._records[namespace_of(step)])
        return self._selection.narrowed([uid for uid in uids if uid not in leaving])

    def request_for(
        self, step: Step, calls: Calls, limits: Limits, cause: Cause
    ) -> StrategyRequest:
        """Names every field that a team gets, so that a new field of the wire leaks nothing."""
        selection = self.selection_of(step)
        profile, minors = selection.profile, selection.state.snapshot.minor_versions
        pods = Disclosure(step, selection.model).pods(selection.candidates.values())
        left = limits.left_for(step.name, pods)
        return StrategyRequest(
            **calls.envelope(step, profile.name),
            capabilities=CAPABILITIES,
            strategy=step.name,
            cause=Cause(kind=cause.kind),
            placement_check=profile.placement_check,
            scheduler_scoring=selection.policy.document.safety.scoring_by_scheduler,
            scheduler_versions=(minors[0], minors[-1]),
            budget=Budget(total=left.total, namespaces=left.namespaces),
            nodes=self._nodes_of(namespace_of(step), {pod.node for pod in pods}),
            candidates=tuple(pods),
        )

    def _nodes_of(self, namespace: str, of_candidates: set[str]) -> tuple[Node, ...]:
        """A node's `requested` counts only this namespace's pods."""
        sums: dict[str, Counter[str]] = defaultdict(lambda: Counter(NO_REQUESTS))
        for pod in (record.view for record in self._records[namespace]):
            if pod.active and pod.node in self._empty_nodes:
                sums[pod.node].update({**pod.requests, "pods": 1})
        used = {n: replace(self._empty_nodes[n], requested=capped(s)) for n, s in sums.items()}
        shown = sorted(self._shown_to_all | of_candidates)
        return tuple(used.get(name, self._empty_nodes[name]) for name in shown)


def namespace_of(step: Step) -> str:
    return step.settings.namespaces.include[0]


class Answered(NamedTuple):
    """Stands in for the caller in a team's turn, since the team has answered already."""

    answer: TeamAnswer

    def call(self, step: Step, requests: Sequence[Any], kind: type[Reply]) -> list[Any]:
        """Returns the team's reply, or raises its failure as a StrategyError."""
        if isinstance(self.answer, StrategyError):
            raise self.answer
        return [_within_rights(self.answer)]


def _within_rights(reply: StrategyResponse) -> StrategyResponse:
    """Cuts the reply down to what a team may do. Raises StrategyError for a forbidden field."""
    given = {
        wire.GROUPS: bool(reply.groups),
        wire.STATE: bool(reply.state),
        wire.RUN_AGAIN: reply.run_again_after_seconds is not None,
    }
    for name in (name for name, is_given in given.items() if is_given):
        raise StrategyError(f"its reply has {name}, which a TeamStrategy cannot use")
    decisions, warnings = reply.evictions or (), reply.warnings or ()
    if len(decisions) > MAX_DECISIONS:
        warnings = f"only the first {MAX_DECISIONS} of its decisions are looked at", *warnings
    return replace(
        reply, evictions=decisions[:MAX_DECISIONS], warnings=warnings, replan=False, state=None
    )
