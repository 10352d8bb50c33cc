"""Finding the pods that a drain would not move, for both `drain` and `inspect`."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import NamedTuple

from host.cluster.records import PodRecord, controller_of
from host.cycle.candidates.protections import LOCAL_STORAGE, NO_CONTROLLER
from host.cycle.gain import keeps_node_in_use
from host.cycle.ledger.stores import MemoryLedger
from host.cycle.move import Move
from host.cycle.report import Code, Refused
from host.cycle.run import Cycle
from host.runs.scene import Scene
from host.strategies.draining import drain_nodes, leave_node
from host.text import printable
from webhook_sdk import Pod
from webhook_sdk.shapes import Record

_ADVICE = {
    "WouldGoDown": "add a replica, or pass --allow-downtime",
    "BudgetForbids": "ask the budget's owner to relax it, or to add a replica",
    "OptedOut": "ask the pod's owner to remove the annotation",
    "LastAttempt": "wait for the Job to finish, or raise its backoffLimit",
    "NoController": "pass --force to delete the pod for good",
    "LocalData": "pass --delete-emptydir-data to lose that data",
    Code.OVERLAPPING_BUDGETS: "change the budgets so that only one selects the pod",
    Code.WOULD_NOT_BE_REPLACED: "wait for the pod to finish, or delete it yourself",
    Code.WOULD_RETURN: "take away its toleration of the cordon, or the nodeName of its template",
    Code.WORKLOAD_UNAVAILABLE: "repair the workload's other replicas first",
    Code.CLUSTER_UNHEALTHY: "wait for the nodes, or raise safety.maxUnreadyNodes in a policy",
    Code.OUTSIDE_WINDOW: "wait for a window of the policy to open",
    Code.SURGE_FAILED: "find out why a new pod of the workload does not become Ready",
    Code.PAUSED: "run `descheduler-host resume`",
}
_DEFAULT_ADVICE = "remove the cause, and run the drain again"


class Blocker(Record, frozen=True, kw_only=True):
    """A pod that a drain would not move."""

    namespace: str
    name: str
    code: str
    message: str
    advice: str


def blocker(pod: Pod, code: str, message: str) -> Blocker:
    return Blocker(
        namespace=pod.namespace,
        name=pod.name,
        code=str(code),
        message=printable(message),
        advice=_ADVICE.get(code, _DEFAULT_ADVICE),
    )


def blocker_for(pod: Pod, refused: Refused) -> Blocker:
    owner = controller_of(pod.owners)
    names = {Code.CANNOT_SURGE: "WouldGoDown", Code.DISRUPTION_BUDGET: "BudgetForbids"}
    if owner and owner.kind == "Job":
        names[Code.WOULD_NOT_BE_REPLACED] = "LastAttempt"
    return blocker(pod, names.get(refused.code, refused.code), refused.message)


class Verdicts(NamedTuple):
    # The pods that a drain would move, and those that it would not, each by UID.
    moves: dict[str, Move]
    blockers: dict[str, Blocker]


class Survey:
    """Admits each pod as a drain would, but ignores limits that only delay a move."""

    def __init__(self, scene: Scene) -> None:
        """The scene has a drain's policy, and dry effects."""
        scene = scene.with_ports(ledger=MemoryLedger())
        self._loop = Cycle(
            scene.policy, scene.snapshot, scene.now, scene.ports, scene.extent
        ).loop()
        self._admission = self._loop.admission_of(scene.policy.profiles[0].name)
        self._selection = self._admission.selection

    def of(self, nodes: Iterable[str]) -> Verdicts:
        """Judges the pods as if one drain emptied all these nodes."""
        model, verdicts, moves = self._loop.model, Verdicts({}, {}), []
        for record in (r for node in nodes for r in model.pods_on(node) if keeps_node_in_use(r)):
            if found := self._protection(record):
                verdicts.blockers[record.view.uid] = found
            else:
                decision = leave_node(record.view, "")
                moves.append(self._selection.move(record, drain_nodes.name, decision))
        self._loop.limits.expect(moves)
        with ExitStack() as supposing:
            for move in moves:
                admitted, refused = self._admission.admit(move, eventually=True)
                if refused:
                    verdicts.blockers[move.pod.uid] = blocker_for(
                        move.pod, self._with_budget_refusal(move, refused)
                    )
                    continue
                verdicts.moves[move.pod.uid] = admitted
                if move.pod.restart_policy != "Always":
                    # The eviction may use up one of its Job's retries.
                    supposing.callback(model.apply(admitted))
        return verdicts

    def _protection(self, record: PodRecord) -> Blocker | None:
        protections = self._selection.protections
        if (reason := protections.why_protected(record)) is None:
            return None
        if reason == NO_CONTROLLER:
            return blocker(record.view, "NoController", reason)
        if reason.endswith(LOCAL_STORAGE):
            return blocker(record.view, "LocalData", reason.removesuffix(LOCAL_STORAGE).strip())
        opted_out = protections.opt_outs.why_kept(record)
        return blocker(record.view, "OptedOut" if opted_out else "Protected", reason)

    def _with_budget_refusal(self, move: Move, refused: Refused) -> Refused:
        """Puts a budget's refusal first, since --allow-downtime would not get past the budget."""
        if refused.code is not Code.CANNOT_SURGE:
            return refused
        budget = self._loop.limits.budgets.lasting_refusal(move.without_surge())
        return (
            budget._replace(message=f"{budget.message}, and {refused.message}")
            if budget
            else refused
        )
