"""Helpers for choosing pods and saying so."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from webhook_sdk.goals import Tally
from webhook_sdk.views import Pod
from webhook_sdk.wire import GOALS, REPLAN, Decision, Group, Intent, Objection, StrategyRequest

_QOS_RANK = {"BestEffort": 0, "Burstable": 1, "Guaranteed": 2}


def evict(
    pod: Pod,
    reason: str,
    *,
    intent: Intent = "Move",
    target_nodes: Iterable[str] | None = None,
    max_utilization: Mapping[str, float] | None = None,
    max_replicas: int | None = None,
    max_load: Mapping[str, float] | None = None,
    spread: Iterable[int] | None = None,
    group: str | None = None,
    periodic: bool = False,
) -> Decision:
    """A strategy's decision that a candidate should go. The options are those of Decision."""
    return Decision(
        pod_uid=pod.uid,
        reason=reason,
        intent=intent,
        target_nodes=None if target_nodes is None else names_in(target_nodes, "target_nodes"),
        max_utilization=max_utilization,
        max_replicas=max_replicas,
        max_load=max_load,
        spread=None if spread is None else tuple(spread),
        group=group,
        periodic=periodic,
    )


def names_in(names: Iterable[str], what: str) -> tuple[str, ...]:
    if isinstance(names, str):  # A single name would be read letter by letter.
        raise TypeError(f"{what} takes a list of names: write [{names!r}]")
    return tuple(names)


@dataclass(frozen=True)
class Summary:
    """Yield one to say what the strategy saw. It appears in the report and in `explain`."""

    text: str


@dataclass(frozen=True)
class State:
    """Yield one to get its value back as `request.state` in the next run."""

    value: Mapping[str, Any]


@dataclass(frozen=True)
class RunAgain:
    """Yield one to be called again after so many seconds, as while a solver is still working."""

    after_seconds: float


def keep(pod: Pod, reason: str) -> Objection:
    """A veto's objection to evicting a pod."""
    return Objection(pod_uid=pod.uid, reason=reason)


def eviction_order(pod: Pod) -> tuple[float, float, int, bool, str, str]:
    """A sort key that puts the pods that matter least first: by cost, priority and QoS class."""
    priority = float("-inf") if pod.priority is None else pod.priority
    rank = _QOS_RANK.get(pod.qos_class, 1)
    return pod.cost or 0, priority, rank, pod.prefers_no_eviction, pod.namespace, pod.name


class Plan:
    """Decisions for a strategy whose next choice depends on whether the last one succeeds.

    It follows the request's `budget` and forecasts, so most refusals are known in advance. For the
    rest it asks the host to call again; start each round by taking `already_evicted` into account.
    `goals` and `caps` hold amounts by name, which `counts_toward` draws on.
    """

    def __init__(self, request: StrategyRequest) -> None:
        self.decisions: list[Decision] = []
        self.warnings: list[str] = []
        self.others: list[Group | State | Summary | RunAgain] = []
        self.already_evicted = frozenset(o.pod_uid for o in request.outcomes if o.evicted)
        self.goals: dict[str, int] = {}
        self.caps: dict[str, int] = {}
        self._tally = Tally(self.goals, self.caps)
        # First choices are mostly admitted. After a refusal, all the others are sent at once.
        self._host_counts = request.round > 1 and GOALS in request.capabilities
        self._budget = request.budget
        self._can_replan = REPLAN in request.capabilities
        self._decided = {outcome.pod_uid for outcome in request.outcomes}
        self._spent: Counter[tuple[str, str]] = Counter()
        self._count = 0

    @property
    def exhausted(self) -> bool:
        """Whether the limit on all evictions is used up, so that no further pod can go."""
        return self._budget.total is not None and self._count >= self._budget.total

    def evict(
        self,
        pod: Pod,
        reason: str,
        *,
        intent: Intent = "Move",
        target_nodes: Iterable[str] | None = None,
        max_utilization: Mapping[str, float] | None = None,
        max_replicas: int | None = None,
        max_load: Mapping[str, float] | None = None,
        spread: Iterable[int] | None = None,
        counts_toward: Mapping[str, int] | None = None,
    ) -> bool:
        """Decide on a pod, and return whether this is expected to remove it.

        A pod that is sure to be refused is still listed, so that the report says why it stays.
        A pod that was decided on before, in this round or an earlier one, is passed over. So is
        one that is not needed for what it `counts_toward`, so offer every pod that would do.
        """
        amounts = counts_toward or {}
        if (name := self._tally.unknown(amounts)) is not None:
            raise ValueError(f"{name!r} is in neither plan.goals nor plan.caps")
        if pod.uid in self._decided or not self._tally.needs(amounts):
            return False
        self._decided.add(pod.uid)
        decision = evict(
            pod,
            reason,
            intent=intent,
            target_nodes=target_nodes,
            max_utilization=max_utilization,
            max_replicas=max_replicas,
            max_load=max_load,
            spread=spread,
        )
        exempt = pod.refusal == "NoNodeFits" and intent == "Remove"
        refused = bool(pod.refusal) and not exempt
        if counts_toward is not None and self._host_counts:
            self.decisions.append(replace(decision, counts_toward=counts_toward))
            return not refused
        if refused or not self._spend_budget(pod):
            if self._can_replan:
                self.decisions.append(
                    Decision(pod_uid=pod.uid, reason=reason, intent=intent, expect_refusal=True)
                )
            return False
        self._tally.count(amounts)
        self.decisions.append(decision)
        return True

    def add(self, *parts: Decision | Group | State | Summary | RunAgain) -> None:
        """Add what a strategy with no Plan would yield. Decisions are added as they are."""
        for part in parts:
            if isinstance(part, Decision):
                self._decided.add(part.pod_uid)
                self.decisions.append(part)
            else:
                self.others.append(part)

    def warn(self, message: str) -> None:
        """Add a note to the host's report."""
        self.warnings.append(message)

    def _spend_budget(self, pod: Pod) -> bool:
        """Counts the pod against the request's limits, and returns whether they had room."""
        budget = self._budget
        shares = {
            ("node", pod.node): budget.nodes,
            ("namespace", pod.namespace): budget.namespaces,
            ("pdb", pod.disruption_budget or ""): budget.disruption_budgets,
        }
        if self.exhausted or any(
            key[1] in left and self._spent[key] >= left[key[1]] for key, left in shares.items()
        ):
            return False
        self._spent.update(shares.keys())
        self._count += 1
        return True
