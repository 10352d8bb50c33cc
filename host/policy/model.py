"""A policy that has been checked, with every name resolved."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from host.cluster.objects import TeamStrategy
from host.policy.document import PolicyDocument
from host.policy.evictor_args import EvictorArgs
from host.policy.teams import ALL_TEAMS
from host.policy.webhooks import CallSettings, Webhook
from host.strategies import BUILT_IN, DRAINING, PACKING
from host.strategies.requested import move_requested_pods
from webhook_sdk import LabelSelector, Pod, Ranker, Strategy, Veto


@dataclass(frozen=True)
class Resource:
    """A DeschedulerStrategy, which is looked up anew in each cycle."""


@dataclass(frozen=True, eq=False)
class AllTeams:
    """Stands for every TeamStrategy, until a cycle has listed them."""

    # A preview may call some at other URLs. The keys are `namespace/name`.
    urls: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Team:
    resource: TeamStrategy
    url: str | None


@dataclass(frozen=True)
class BrokenPlugin:
    """An installed plugin that could not be loaded. It fails when its turn comes."""

    message: str


Plugin = Strategy | Veto | Ranker
Target = Plugin | Webhook | Resource | AllTeams | Team | BrokenPlugin


@dataclass(frozen=True, eq=False)
class Step:
    """One enabled strategy, veto or ranker."""

    name: str
    target: Target
    args: Mapping[str, Any]
    settings: CallSettings

    @property
    def is_built_in(self) -> bool:
        return self.target is BUILT_IN.get(self.name) or self.target in DRAINING

    @property
    def is_urgent(self) -> bool:
        return isinstance(self.target, Webhook) and self.target.urgent

    @property
    def is_team(self) -> bool:
        return isinstance(self.target, Team)

    @property
    def name_in_policy(self) -> str:
        return ALL_TEAMS if self.is_team else self.name

    @property
    def serves_requests(self) -> bool:
        """Whether people have asked for its moves, pod by pod."""
        return self.target is move_requested_pods

    def label_in(self, profile: "Profile") -> str:
        """Returns the name under which the ledger knows this step."""
        return f"{profile.name}/{self.name}"


@dataclass(frozen=True, kw_only=True)
class Drain:
    """The rules of a profile whose pods have to leave their nodes, whether or not that helps."""

    # The other tool sends the evictions, and the host only lets them through.
    by_another_tool: bool = False
    # A pod that has no controller may go.
    force: bool = False
    # An only replica that cannot surge may go.
    allow_downtime: bool = False
    # A pod that has an emptyDir volume may go.
    delete_empty_dirs: bool = False
    # The ledger that the user's policy names. A pause on it stops the command too.
    service_ledger: str = ""


@dataclass(frozen=True, eq=False)
class Profile:
    name: str
    node_selector: LabelSelector
    evictor: EvictorArgs
    placement_check: bool
    # None means that there is no limit.
    max_unavailable: int | str | None
    deschedule: tuple[Step, ...]
    balance: tuple[Step, ...]
    vetoes: tuple[Step, ...]
    rankers: tuple[Step, ...]
    # "file:line: path" of priorityThreshold.name, which only a cluster can show to be wrong.
    threshold_location: str
    # This is set only in the profiles of the command `drain` and of the guard.
    drain: Drain | None = None


@dataclass(frozen=True)
class Policy:
    document: PolicyDocument
    profiles: tuple[Profile, ...]
    warnings: tuple[str, ...]
    folder: Path

    @property
    def predicts(self) -> bool:
        """Whether a cycle needs the predictor, as some do even with the placement check off."""
        checks = any(profile.placement_check for profile in self.profiles)
        asks = any("eligibleNodes" in step.settings.include for _, step in self.strategies())
        return checks or asks or bool(self.migrations) or self.document.moves.any_power

    def may_close_nodes(self, step: Step) -> bool:
        """Says whether the step's replies may close nodes.

        Code that runs inside the host is trusted, as it holds the host's credentials anyway.
        """
        target = step.target
        trusted = target in PACKING.values() if step.is_built_in else isinstance(target, Strategy)
        return self.document.moves.close_nodes and (
            target.may_close_nodes if isinstance(target, Webhook) else trusted
        )

    @cached_property
    def migrations(self) -> Mapping[str, Step]:
        return {
            webhook.name: Step(webhook.name, webhook, webhook.migration.args, webhook)
            for webhook in self.document.webhooks
            if webhook.migration
        }

    @cached_property
    def handovers(self) -> Mapping[str, Step]:
        return {
            webhook.name: Step(webhook.name, webhook, webhook.handover.args, webhook)
            for webhook in self.document.webhooks
            if webhook.handover
        }

    def migration_for(self, pod: Pod) -> str:
        """Returns the name of the migration webhook that moves the pod, or an empty string."""
        return _first_for(pod, self.migrations)

    def handover_for(self, pod: Pod) -> str:
        """Returns the name of the handover webhook that takes part, or an empty string.

        A pod that does not run has nothing to hand over, and a migration hands over by itself.
        """
        needs_one = self.handovers and pod.active and pod.phase != "Pending"
        return _first_for(pod, self.handovers) if needs_one and not self.migration_for(pod) else ""

    @cached_property
    def drains(self) -> Mapping[str, Drain]:
        """The rules of each profile that drains, by the profile's name."""
        return {profile.name: profile.drain for profile in self.profiles if profile.drain}

    @property
    def teams_profile(self) -> Profile | None:
        """The profile whose TeamStrategies have yet to be listed, if there is one."""
        return next((p for p, s in self.strategies() if isinstance(s.target, AllTeams)), None)

    def strategy_named(self, profile: str, name: str) -> Step | None:
        found = (s for p, s in self.strategies() if (p.name, s.name) == (profile, name))
        return next(found, None)

    def strategies(self) -> Iterator[tuple[Profile, Step]]:
        """Yields the strategies in the order in which they run: urgent ones and the guard first."""
        return iter(self._in_order)

    @cached_property
    def _in_order(self) -> list[tuple[Profile, Step]]:
        turns = [(profile, step) for profile in self.profiles for step in profile.deschedule]
        turns += [(profile, step) for profile in self.profiles for step in profile.balance]
        return sorted(turns, key=lambda turn: not (turn[1].is_urgent or turn[0].drain))


def _first_for(pod: Pod, webhooks: Mapping[str, Step]) -> str:
    for name, step in webhooks.items():
        if step.settings.within([pod]):
            return name
    return ""
