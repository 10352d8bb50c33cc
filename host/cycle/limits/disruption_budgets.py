"""PodDisruptionBudgets, spent as the API server spends them."""

from collections import Counter, defaultdict
from functools import cached_property

from host.cluster.marks import TEMPLATE_HASH
from host.cluster.objects import DisruptionBudget
from host.cluster.snapshot import Snapshot
from host.cycle.move import MethodName, Move, Undo, is_ready, is_stuck
from host.cycle.report import Code, Refused
from webhook_sdk import Pod, selects
from webhook_sdk.selectors import SelectorIndex
from webhook_sdk.shapes import Labels

_MAX_UNCONFIRMED = 2000
_KNOWN_POLICIES = ("IfHealthyBudget", "AlwaysAllow")


class DisruptionBudgets:
    """A real run leaves the verdict to the API server, since some operators act on the attempt."""

    def __init__(self, snapshot: Snapshot, stuck_since: float = 0) -> None:
        """Waiting is not expected to cure a pod that was unavailable at `stuck_since`."""
        self._snapshot, self._stuck_since = snapshot, stuck_since
        self._indexes: dict[str, SelectorIndex[str]] = defaultdict(SelectorIndex)
        self._budgets: dict[str, DisruptionBudget] = {}
        for budget in snapshot.disruption_budgets:
            namespace = budget.metadata.namespace or "default"
            key = f"{namespace}/{budget.metadata.name}"
            self._budgets[key] = budget
            self._indexes[namespace].add(budget.spec.selector, key)
        self._covering: dict[tuple[str, int], tuple[Labels, list[str]]] = {}
        self._spent: Counter[str] = Counter()
        # Moves that are under way hold these disruptions. The API server does not know of them yet.
        self._held: Counter[str] = Counter()
        self.applies = bool(self._budgets)
        # The API server goes by a pod's status alone, even if its node is not ready.
        self._unready = {node.name for node in snapshot.nodes if not node.ready}
        lost = (r.view for r in snapshot.table.on_nodes(self._unready) if is_ready(r.view))
        self._lost = Counter(key for pod in lost for key in self.covering(pod))

    def refusal(self, move: Move) -> Refused | None:
        """Refuses an eviction that the API server would allow although it is not safe."""
        for key in self._checked(move.pod) if _consults_budgets(move) else ():
            policy = self._budgets[key].spec.unhealthy_pod_eviction_policy
            # Kubernetes asks clients not to evict under a policy that they do not understand.
            if not move.pod.ready and policy not in _KNOWN_POLICIES:
                message = f"PodDisruptionBudget {key} has the unknown unhealthy-pod policy {policy}"
                return Refused(Code.DISRUPTION_BUDGET, message)
            if self._held[key] or self._lost[key]:
                return self.forecast(move)
        return None

    def lasting_refusal(self, move: Move) -> Refused | None:
        """Refuses if the budget would have no room even once every pod that can recover has."""
        keys = self._checked(move.pod) if _consults_budgets(move) else []
        if len(keys) == 1 and not _demands_all(self._budgets[keys[0]], self._stuck[keys[0]]):
            return None
        refused = self.forecast(move)
        return refused and refused._replace(passes=False)

    def spend(self, move: Move) -> Undo:
        counts, key = self._held if move.under_way else self._spent, self.spent_by(move) or ""
        counts[key] += 1
        return lambda: counts.subtract([key])

    def distrust(self, pod: Pod) -> None:
        """Counts a Ready pod as disrupted, because its handover has not verified it yet."""
        self._held.update(self.covering(pod))

    def refusal_of_surge(self, pod: Pod, *, eventually: bool = False) -> Refused | None:
        """The replacement makes room in a budget that has none to spare, but no more than that."""
        for key in self._checked(pod):
            status = self._budgets[key].status
            healthy = status.current_healthy
            if eventually:
                healthy = max(status.expected_pods - self._stuck[key], healthy)
            if healthy < status.desired_healthy:
                message = f"PodDisruptionBudget {key} is short of healthy pods"
                return Refused(Code.DISRUPTION_BUDGET, message, passes=not eventually)
        return None

    def lasting_refusal_of_surge(self, pod: Pod, *, opted_in: bool) -> Refused | None:
        if len(keys := self._checked(pod)) != 1:
            return self.answer(pod)
        budget = self._budgets[keys[0]]
        without_hash = {key: value for key, value in pod.labels.items() if key != TEMPLATE_HASH}
        if _forbids_disruptions(budget) and not opted_in:
            state = "never allows a disruption, and the pod has not opted in to a surge"
        elif not selects(budget.spec.selector, without_hash):
            state = f"selects by {TEMPLATE_HASH}, so it would not guard a detached pod"
        else:
            return self.refusal_of_surge(pod) and self.refusal_of_surge(pod, eventually=True)
        message = f"PodDisruptionBudget {keys[0]} {state}"
        return Refused(Code.DISRUPTION_BUDGET, message, passes=False)

    def exhaust(self, move: Move) -> None:
        """Spends what is left of a budget after the API server has refused an eviction."""
        if key := self.spent_by(move):
            self._spent[key] += self._allowed(key)

    def forecast(self, move: Move) -> Refused | None:
        return self.answer(move.pod) if _consults_budgets(move) else None

    def spent_by(self, move: Move) -> str | None:
        return self._spent_by(move.pod) if _consults_budgets(move) else None

    def answer(self, pod: Pod) -> Refused | None:
        """What the API server would answer to a plain eviction."""
        if len(keys := self._checked(pod)) > 1:
            message = f"the API server cannot evict a pod with several budgets: {', '.join(keys)}"
            return Refused(Code.OVERLAPPING_BUDGETS, message)
        if not keys or (key := self._spent_by(pod)) is None:
            return None
        if self._allowed(key) > (0 if pod.node in self._unready else self._lost[key]):
            return None
        outdated = _is_outdated(self._budgets[key])
        state = "has an outdated status" if outdated else "allows no more disruptions"
        if self._allowed(key):
            state += ", counting its pods on nodes that are not ready"
        return Refused(Code.DISRUPTION_BUDGET, f"PodDisruptionBudget {key} {state}")

    def left(self, key: str) -> int:
        return max(self._allowed(key) - self._lost[key], 0)

    def _allowed(self, key: str) -> int:
        if _is_outdated(budget := self._budgets[key]):
            return 0
        room = _MAX_UNCONFIRMED + 1 - len(budget.status.disrupted_pods)
        allowed = min(budget.status.disruptions_allowed, room)
        return max(allowed - self._spent[key] - self._held[key], 0)

    @cached_property
    def _stuck(self) -> Counter[str]:
        ready_nodes, since = self._snapshot.ready_nodes, self._stuck_since
        pods = (r.view for r in self._snapshot.pods if is_stuck(r.view, ready_nodes, since))
        return Counter(key for pod in pods for key in self.covering(pod))

    def covering(self, pod: Pod) -> list[str]:
        if (index := self._indexes.get(pod.namespace)) is None:
            return []
        # Replicas share one map of labels. The cache holds on to the map, so its id stays unique.
        key = pod.namespace, id(pod.labels)
        if key not in self._covering:
            self._covering[key] = pod.labels, sorted(index.matching(pod.labels))
        return self._covering[key][1]

    def _spent_by(self, pod: Pod) -> str | None:
        if len(keys := self._checked(pod)) != 1:
            return None
        return None if not pod.ready and _frees_unhealthy_pods(self._budgets[keys[0]]) else keys[0]

    def _checked(self, pod: Pod) -> list[str]:
        return [] if pod.phase in ("Pending", "Succeeded", "Failed") else self.covering(pod)


def _consults_budgets(move: Move) -> bool:
    """KubeVirt guards its pods with a budget, but acts on an eviction before that is consulted.

    A surge brings its own room.
    """
    return move.method not in (MethodName.EVACUATE, MethodName.SURGE)


def _forbids_disruptions(budget: DisruptionBudget) -> bool:
    return budget.spec.max_unavailable in (0, "0%") or budget.spec.min_available == "100%"


def _demands_all(budget: DisruptionBudget, stuck: int) -> bool:
    status = budget.status
    expected = status.expected_pods or status.current_healthy
    return _forbids_disruptions(budget) or 0 < expected <= status.desired_healthy + stuck


def _is_outdated(budget: DisruptionBudget) -> bool:
    return budget.status.observed_generation < budget.metadata.generation


def _frees_unhealthy_pods(budget: DisruptionBudget) -> bool:
    healthy = budget.status.current_healthy >= budget.status.desired_healthy > 0
    return healthy or budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
