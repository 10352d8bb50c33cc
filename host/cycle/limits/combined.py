"""`Limits` asks and charges every limit through one object."""

import copy
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain

from host.cycle.fork import Fork
from host.cycle.ledger.content import Backoff, Entry
from host.cycle.ledger.writing import Ledger
from host.cycle.limits.availability import Availability
from host.cycle.limits.closings import Closings
from host.cycle.limits.cooldowns import Cooldowns, pause
from host.cycle.limits.disruption_budgets import DisruptionBudgets
from host.cycle.limits.limit import Limit
from host.cycle.limits.per_cycle import PerCycle, Spent
from host.cycle.limits.rates import Rates
from host.cycle.limits.surges import Surges
from host.cycle.limits.unready_nodes import UnreadyNodes
from host.cycle.limits.waivers import waived_for
from host.cycle.limits.webhook_caps import WebhookCaps
from host.cycle.limits.windows import OUTSIDE, Windows
from host.cycle.move import Move, Undo
from host.cycle.report import Code, Refused
from host.cycle.wakeup import NODE_READINESS, RESUMED, Awaited, budgets_in
from host.policy.model import Policy
from host.policy.teams import account_of
from webhook_sdk import Budget, Pod
from webhook_sdk.durations import parse_duration

DRAIN_RETRY_SECONDS = 2


class Limits:
    def __init__(
        self,
        policy: Policy,
        model: Fork,
        ledger: Ledger,
        spent: Spent,
        spent_urgently: Spent | None,
        clock: Callable[[], float],
    ) -> None:
        """Without `spent_urgently`, urgent strategies share the per-cycle limits of the others."""
        safety, moves = policy.document.safety, policy.document.moves
        self._urgent = {step.name for _, step in policy.strategies() if step.is_urgent}
        apart = set() if spent_urgently is None else self._urgent
        self._per_cycle = PerCycle(policy, spent, lambda name: name not in apart)
        self._urgent_per_cycle = PerCycle(
            policy, Spent() if spent_urgently is None else spent_urgently, apart.__contains__
        )
        self.windows = Windows(safety.windows, clock)
        self.rates = Rates(policy.document.rate_limits, ledger, model.workloads, clock)
        stuck_since = clock() - parse_duration(policy.document.moves.timeout)
        self.availability = Availability(policy, model, stuck_since)
        self.unready_nodes = UnreadyNodes(safety.max_unready_nodes, model.snapshot, clock)
        self.budgets = DisruptionBudgets(model.snapshot, stuck_since)
        closings = partial(Closings, policy.document, model)
        self.closings = closings(self.unready_nodes.outage, moves.max_closed_nodes)
        self._urgent_closings = closings(None, "100%") if self._urgent else self.closings
        self.surges = Surges(policy.document.moves.surge, model, self.budgets)
        self._webhook_caps = WebhookCaps(policy)
        self._drains = policy.drains
        self._waived = {(p.name, s.name): waived_for(p, s) for p, s in policy.strategies()}
        self._ledger, self._safety, self._clock = ledger, safety, clock
        # By a pod's UID, the moves among which its own is expected, and its place there.
        self._expected: dict[str, tuple[Sequence[Move], int]] = {}
        self._in_force: list[Limit] = [
            self.unready_nodes, self._per_cycle, self._urgent_per_cycle, self.windows, self.rates,
            self.availability, self.budgets, self.surges, self._webhook_caps,
        ]  # fmt: skip

    def for_strategy(self, name: str, cooldowns: Cooldowns) -> "Limits":
        """Returns only the limits that can refuse this strategy, since every candidate is asked."""
        per_cycle = self._per_cycle if self._per_cycle.concerns(name) else self._urgent_per_cycle
        applies: dict[Limit, bool] = {
            self.unready_nodes: bool(self.unready_nodes.outage),
            per_cycle: per_cycle.applies_to(name),
            self.windows: self.windows.applies,
            self.rates: self.rates.applies,
            cooldowns: cooldowns.applies,
            self.availability: self.availability.applies,
            self.budgets: self.budgets.applies,
            self.surges: self.surges.applies,
            self._webhook_caps: self._webhook_caps.applies,
        }
        narrowed = copy.copy(self)
        narrowed._expected, narrowed._per_cycle = {}, per_cycle
        narrowed.closings = self.closings_for(name)
        narrowed._in_force = [limit for limit, needed in applies.items() if needed]
        return narrowed

    @property
    def apply(self) -> bool:
        return bool(self._in_force or self._ledger.paused)

    def refusal(self, move: Move) -> Refused | None:
        if paused := self._ledger.paused:
            return paused
        for limit in self._in_force:
            if refused := self.unless_waived(move, limit.refusal(move)):
                return refused
        return None

    def lasting_refusal(self, move: Move) -> Refused | None:
        refusals = (self.unless_waived(move, each.lasting_refusal(move)) for each in self._in_force)
        return self._ledger.paused or next(filter(None, refusals), None)

    def waives(self, profile: str, strategy: str, code: Code) -> bool:
        return code in self._waived.get((profile, strategy), ())

    def unless_waived(self, move: Move, refused: Refused | None) -> Refused | None:
        waived = refused and self.waives(move.profile, move.strategy, refused.code)
        return None if waived else refused

    def spend(self, move: Move) -> Undo:
        undos = [limit.spend(move) for limit in self._in_force]
        return lambda: [undo() for undo in reversed(undos)]

    def expect(self, moves: Sequence[Move]) -> None:
        """Notes the moves that come next, so that one veto call or ledger write serves several."""
        self._expected |= {move.pod.uid: (moves, place) for place, move in enumerate(moves)}

    def expected_after(self, move: Move) -> Iterator[Move]:
        moves, place = self._expected.get(move.pod.uid, ((), 0))
        later = map(moves.__getitem__, range(place + 1, len(moves)))
        return (other for other in later if not other.decision.expect_refusal)

    def reservations(self, move: Move) -> Iterator[tuple[str, list[Entry]]]:
        """Yields the ledger entries to write before this eviction, and the likely next ones."""
        likely = (other for other in self.expected_after(move) if not self.refusal(other))
        return ((each.pod.uid, self.rates.ahead_of(each)) for each in chain([move], likely))

    @property
    def paused(self) -> Refused | None:
        return self._ledger.paused

    def closings_for(self, strategy: str) -> Closings:
        return self._urgent_closings if strategy in self._urgent else self.closings

    def outage_for(self, strategy: str) -> Refused | None:
        return None if strategy in self._urgent else self.unready_nodes.outage

    def emergency_for(self, strategy: str) -> Refused | None:
        """Returns the pause or outage that calls the strategy's open moves off, if any."""
        return self._ledger.paused or self.outage_for(strategy)

    def standstill(self) -> Refused | None:
        """Returns the refusal that holds back every move, if there is one."""
        ledger = self._ledger
        return ledger.paused or ledger.failure or (OUTSIDE if self.windows.closed() else None)

    def has_cooldowns(self, profile: str, strategy: str) -> bool:
        enabled = bool(self._safety.cooldown.enabled)
        return enabled and not self.waives(profile, strategy, Code.COOLDOWN)

    def cool_down(self, profile: str, strategy: str, workload: str, cause: str) -> None:
        """Starts a cooldown outside the strategy's own run."""
        if self.has_cooldowns(profile, strategy):
            now, backoffs = self._clock(), self._ledger.content.backoffs
            backoff = backoffs.setdefault(f"{profile}/{strategy} {workload}", Backoff(now))
            pause(backoff, self._safety.cooldown, cause, now)

    def await_room(self, move: Move, code: Code, awaited: Awaited) -> None:
        """Adds to `awaited` the time or the change that would end a refusal with this code."""
        if move.profile in self._drains:
            # A drain has no interval, so nothing else would ask again.
            awaited.by(self._clock() + DRAIN_RETRY_SECONDS)
        if code is Code.RATE_LIMIT:
            awaited.by(self.rates.next_room(move))
        elif code is Code.OUTSIDE_WINDOW:
            awaited.by(self.windows.next_opening)
        elif code is Code.PAUSED:
            awaited.subjects.add(RESUMED)
        elif code is Code.CLUSTER_UNHEALTHY:
            awaited.subjects.add(NODE_READINESS)
        elif code is Code.DISRUPTION_BUDGET:
            awaited.subjects.add(budgets_in(move.pod.namespace))
        elif code in (Code.WORKLOAD_UNAVAILABLE, Code.SURGE_UNDER_WAY):
            awaited.subjects.update(owner.uid for owner in move.pod.owners)

    def total_left(self, strategy: str) -> int | None:
        if self.standstill():
            return 0
        left = [
            *self._per_cycle.totals_left(strategy),
            *self.rates.left("Cluster", [""], strategy).values(),
            *self.rates.left("Strategy", [account_of(strategy)]).values(),
        ]
        return min(left, default=None)

    def spent_nodes(self, nodes: Collection[str]) -> set[str]:
        """Returns the nodes from which no more pods may go."""
        left = _least(self._per_cycle.left_by_node(nodes), self.rates.left("Node", nodes))
        return {node for node, count in left.items() if not count}

    def left_for(self, strategy: str, pods: Sequence[Pod]) -> Budget:
        """Returns what is left of each limit, as a request shows it."""
        counted = pods if self._per_cycle.applies_to(strategy) or self.rates.applies else ()
        nodes, namespaces = {pod.node for pod in counted}, {pod.namespace for pod in counted}
        covered = pods if self.budgets.applies else ()
        keys = sorted({pod.disruption_budget for pod in covered if pod.disruption_budget})
        return Budget(
            total=self.total_left(strategy),
            nodes=_least(self._per_cycle.left_by_node(nodes), self.rates.left("Node", nodes)),
            namespaces=_least(
                self._per_cycle.left_by_namespace(namespaces),
                self.rates.left("Namespace", namespaces),
            ),
            disruption_budgets={key: self.budgets.left(key) for key in keys},
        )


def _least(first: Mapping[str, int], second: Mapping[str, int]) -> dict[str, int]:
    return {
        name: min(left[name] for left in (first, second) if name in left)
        for name in sorted({*first, *second})
    }
