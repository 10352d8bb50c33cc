"""Deciding which runs are queued, which strategies they run, and whose limits they use."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Future

from host.cluster.records import NodeRecord, PodRecord
from host.cycle.limits.per_cycle import Spent
from host.cycle.report import Report
from host.cycle.run import CycleResult
from host.policy.model import Policy, Step
from host.policy.reactive import NodeEvent
from host.service.answers import Trigger
from host.service.follow_ups import FollowUps, Turn
from host.service.node_events import events_between
from host.service.policy_file import PolicyFile
from host.service.queue import RunQueue
from host.service.runs import Order, Progress, Run
from host.strategies.requested import MOVE_TO
from webhook_sdk import Cause
from webhook_sdk.durations import parse_duration


class Agenda:
    """Turns ticks, triggers and changes in the cluster into runs.

    A tick has per-cycle limits of its own. All triggers between two ticks share a second set, and
    all node events a third. An urgent strategy has a fresh set for each trigger or event. A
    follow-up has what the run before it has left.
    """

    def __init__(self, queue: RunQueue, policies: PolicyFile, *, dry_run: bool) -> None:
        self._queue, self._policies, self._dry_run = queue, policies, dry_run
        self.follow_ups = FollowUps()
        self._of_triggers, self._of_events, self._latest = Spent(), Spent(), Spent()
        self.spent_urgently: Spent | None = None
        # The policy under which moves were left open, if any, and whether some are urgent.
        self._policy_of_moves: Policy | None = None
        self._has_urgent_moves = False
        # Whether the runs for the due follow-ups, urgent or not, are in the queue.
        self._awaiting_run = {True: False, False: False}

    def start_afresh(self) -> None:
        """Forgets all follow-ups, because this replica has lost the Lease."""
        self.follow_ups, self._awaiting_run = FollowUps(), {True: False, False: False}

    def tick(self) -> None:
        self._of_triggers, self._of_events = Spent(), Spent()
        self._queue.submit("Timer", Order("All", self._dry_run))

    def trigger(
        self,
        body: Trigger,
        profile: str | None,
        waiter: Future[Report | None] | None,
        *,
        dry_run: bool,
    ) -> Run:
        """Queues a run for an API call, from any thread. Raises QueueFullError."""
        urgent = any(s.is_urgent for _, s in self._turns() if s.name == body.strategy)
        order = Order("All", dry_run or self._dry_run, urgent, profile, body)
        return self._queue.submit("Trigger", order, waiter=waiter)

    def guard_has_work(self) -> None:
        """Queues an urgent run for the evictions that the guard holds, from any thread."""
        self._queue.submit("Guard", Order("OpenMoves", urgent=True))

    def node_changed(self, old: NodeRecord | None, new: NodeRecord) -> None:
        """Queues a run for the strategies that react to this change, from any thread."""
        reactive = self._policies.current.document.reactive
        awaited: dict[bool, set[NodeEvent]] = defaultdict(set)
        for event in events_between(old.view if old else None, new.view):
            for _, step in self._turns():
                if reactive.wakes(step.name, {event}):
                    awaited[step.is_urgent].add(event)
        for urgent, events in awaited.items():
            self._queue.submit(
                "NodeEvent",
                Order("Nodes", self._dry_run, urgent),
                events={new.view.name: events},
                debounce=0 if urgent else parse_duration(reactive.debounce),
            )

    def pod_changed(self, old: PodRecord, new: PodRecord) -> None:
        """Queues a run if the pod has a new request to move, from any thread."""
        target = new.annotations.get(MOVE_TO)
        is_request = target and target != old.annotations.get(MOVE_TO)
        if is_request and any(step.serves_requests for _, step in self._turns()):
            self._queue.submit("MoveRequested", Order("Requests", self._dry_run))

    def follow_up(self, changes: set[str]) -> None:
        """Queues a run for the open moves or refused decisions that these changes let go on.

        A reloaded policy also gets a run, since it may end the open moves.
        """
        policy = self._policies.current
        if self.follow_ups.check(changes) or (self._policy_of_moves or policy) is not policy:
            self._policy_of_moves = None
            cause = "Migration" if policy.migrations else "OpenMoves"
            self._queue.submit(cause, Order("OpenMoves", urgent=self._has_urgent_moves))
        for urgent, is_queued in self._awaiting_run.items():
            if not is_queued and (due := self.follow_ups.due(self._of_urgency(urgent))):
                self._awaiting_run[urgent] = True
                kinds = {cause.kind for cause in due.values()}
                self._queue.submit(
                    "RunAgain" if kinds == {"RunAgain"} else "RefusalCleared",
                    Order("Due", urgent=urgent),
                    debounce=0 if urgent else parse_duration(policy.document.reactive.debounce),
                )

    def run_all_again(self, cause: str) -> None:
        """Queues every strategy as a follow-up, which shares the limits of the run before."""
        for turn, _ in self._turns():
            self.follow_ups.make_due(turn)
        self._queue.submit(cause, Order("Due"))

    def begin(self, run: Run) -> Progress:
        """Chooses the strategies and the limits of a run that starts for the first time."""
        order, steps = run.order, dict(self._turns())
        if order.scope == "Due":
            self._awaiting_run[order.urgent] = False
            turns = self.follow_ups.take_due(self._of_urgency(order.urgent))
        else:
            causes = ((turn, self._cause(run, turn, step)) for turn, step in steps.items())
            turns = {turn: cause for turn, cause in causes if cause}
        if order.dry_run:
            return Progress(turns, Spent())
        if order.scope in ("All", "Nodes", "Requests"):
            if "Timer" in run.causes:
                self._latest, self.spent_urgently = Spent(), None
            elif not order.urgent:
                self._latest = self._of_events if order.scope == "Nodes" else self._of_triggers
            if "Timer" not in run.causes and any(steps[turn].is_urgent for turn in turns):
                self.spent_urgently = Spent()
        return Progress(turns, self._latest)

    def note(self, policy: Policy, ran: dict[Turn, Cause], result: CycleResult) -> None:
        """Remembers what a real cycle has left waiting, so that it can be followed up."""
        report, steps = result.report, dict(self._turns())
        # The built-in strategies read no cause, so one follow-up serves for all their events.
        plain = {turn: Cause() for turn in ran if turn in steps and steps[turn].is_built_in}
        self.follow_ups.note(result.wakeup, ran | plain)
        turns = {(move.profile, move.strategy) for move in report.in_flight}
        turns |= {(group.profile, group.strategy) for group in report.groups}
        urgent = self._of_urgency(True)
        self._has_urgent_moves = any(t in urgent or t[0] in policy.drains for t in turns)
        self._policy_of_moves = policy if turns else None

    def _cause(self, run: Run, turn: Turn, step: Step) -> Cause | None:
        order, body = run.order, run.order.trigger
        if order.scope == "All":
            is_meant = order.profile in (None, turn[0]) and body.strategy in (None, step.name)
            kind = "Trigger" if "Trigger" in run.causes else "Tick"
            return Cause(kind=kind, nodes=body.nodes, data=body.data) if is_meant else None
        if order.scope == "Nodes" and step.is_urgent == order.urgent:
            wakes = self._policies.current.document.reactive.wakes
            nodes = sorted(node for node, events in run.events.items() if wakes(step.name, events))
            return Cause(kind="NodeEvent", nodes=tuple(nodes)) if nodes else None
        return Cause(kind="Trigger") if order.scope == "Requests" and step.serves_requests else None

    def _turns(self) -> Iterator[tuple[Turn, Step]]:
        strategies = self._policies.current.strategies()
        return (((p.name, step.name), step) for p, step in strategies if not p.drain)

    def _of_urgency(self, urgent: bool) -> set[Turn]:
        return {turn for turn, step in self._turns() if step.is_urgent == urgent}
