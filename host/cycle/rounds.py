"""One run of one strategy: it is asked, and asked again while refusals change its plan.

A request says what is left of each limit, and can say which candidates are sure to be refused, so
most strategies need one round. After a refusal that nobody foresaw, the host still tries the rest
of the reply before it asks again, which keeps the number of rounds small.
"""

import dataclasses
from collections.abc import Callable, Container, Sequence
from datetime import timedelta
from functools import partial

from msgspec.structs import replace

from host.cluster.granted import Objects
from host.cycle import strategy_state
from host.cycle.admission.screening import misspelt_resource, screen
from host.cycle.calls import Calls
from host.cycle.candidates.requests import Requests
from host.cycle.events import Declined
from host.cycle.execution.executor import Executor
from host.cycle.groups.progress import Groups
from host.cycle.groups.proposals import Proposal, add_members, declared_groups
from host.cycle.limits.cooldowns import Cooldowns
from host.cycle.move import MAX_REASON, Move
from host.cycle.ports import Caller, Meter, ReadObjects
from host.cycle.report import Code, StrategyRun
from host.cycle.wakeup import Awaited
from host.errors import PreemptedError, StrategyError
from host.policy.model import Step
from host.text import printable
from webhook_sdk import Decision, Outcome, StrategyResponse
from webhook_sdk.durations import parse_duration
from webhook_sdk.goals import Tally
from webhook_sdk.wire import REPLAN, RUN_AGAIN, STATE

MAX_ROUNDS = 10
# A run stops trying decisions that count toward a goal after this many refusals. Each try costs a
# prediction, a veto's verdict or a request.
MAX_FAILED_TRIES = 5000
MAX_WARNINGS = 20
MAX_SUMMARY = 512
MAX_TEAM_TARGETS = 100
# The bounds of `runAgainAfterSeconds`, and how often a run that is on its own follows it.
SOONEST_RUN, LATEST_RUN, MAX_RUNS_AGAIN = 1, 3600, 30


class Rounds:
    def __init__(
        self,
        step: Step,
        requests: Requests,
        calls: Calls,
        executor: Executor,
        cooldowns: Cooldowns,
        caller: Caller,
    ) -> None:
        self._caller = caller
        self._step, self._requests, self._calls, self._executor = step, requests, calls, executor
        loop, self._cooldowns, self._selection = executor.loop, cooldowns, requests.selection
        self._limits, self._journal, self._content = loop.limits, loop.journal, loop.ledger.content
        profile = self._selection.profile
        self._admission, self._groups = loop.admission_of(profile.name), Groups(executor)
        self._warn = partial(loop.journal.warn, profile.name, step.name)
        self._label = step.label_in(profile)
        self._history = loop.journal.decisions.of(profile.name, step.name)
        # What would let its refused decisions go ahead.
        self.awaited = Awaited()
        self._outcomes: dict[str, Outcome] = {}
        self._objects: dict[str, Objects] = {}
        # The seconds after which the latest reply has asked to be run again, if it has.
        self.run_again_after: float | None = None
        self._number = self._failed_tries = 0
        # These hold the latest summary and state that any round gave.
        self._summary: str | None = None
        self._state: str | None = None

    def run(
        self, meter: Meter, read_objects: ReadObjects, wait: Callable[[float], bool] | None
    ) -> None:
        """Runs the strategy and reports its failures. Raises PreemptedError for an urgent run."""
        journal, step, profile = self._journal, self._step, self._selection.profile.name
        try:
            self._objects = _objects_for(step, read_objects)
            query = step.settings.usage
            self._selection.model.usage = meter.measure(query) if query else None
            self._requests.add_load(self._warn)
            self._ask_in_rounds()
            if wait:
                self._await_answer(wait)
        except StrategyError as error:
            self.run_again_after = None
            journal.error(profile, step.name, str(error))
        finally:
            self._remember_state()
        for note in self._cooldowns.finish(self._requests.records):
            self._warn(note)
        count = len(self._requests.candidates)
        journal.report.strategies.append(
            StrategyRun(
                profile=profile,
                strategy=step.name,
                candidates=count,
                rounds=self._number,
                summary=self._summary,
            )
        )

    def _ask_in_rounds(self) -> None:
        for self._number in range(1, MAX_ROUNDS + 1):
            if not self._round(self._number):
                return
        self._warn(f"still refused after {MAX_ROUNDS} rounds; the rest waits for the next cycle")

    def _await_answer(self, wait: Callable[[float], bool]) -> None:
        """A plan or a single run has no later run, so it waits for a strategy that asks for one."""
        limit = self._selection.policy.document.safety.max_snapshot_age
        seconds_left, requests = parse_duration(limit), self._requests
        for _ in range(MAX_RUNS_AGAIN):
            if (seconds := self.run_again_after) is None or self._outcomes:
                return
            if (seconds_left := seconds_left - seconds) < 0 or not wait(seconds):
                break
            self._remember_state()
            later = self._calls.now + timedelta(seconds=seconds)
            self._calls = dataclasses.replace(self._calls, now=later)
            requests.cause = replace(requests.cause, kind="RunAgain")
            self._ask_in_rounds()
        if self.run_again_after is not None and not self._outcomes:
            self._warn(
                f"it still asks to be run again, and this run waits at most {MAX_RUNS_AGAIN} times "
                f"and for {limit} (safety.maxSnapshotAge)"
            )

    def _remember_state(self) -> None:
        if self._state is not None:
            strategy_state.remember(self._content, self._label, self._state)

    def _round(self, number: int) -> bool:
        """Asks the strategy once and acts on the reply. Returns whether to ask again."""
        step = self._step
        requests = self._requests.of_round(
            self._calls,
            self._warn,
            round=number,
            outcomes=tuple(self._outcomes.values()),
            state=strategy_state.recall(self._content, self._label),
            history=self._history,
            objects=self._objects,
            steering=self._admission.steers,
        )
        replies = self._caller.call(step, requests, StrategyResponse)
        allowed = requests[0].capabilities
        given = next((reply.state for reply in replies if reply.state is not None), None)
        if given is not None and STATE not in allowed:
            raise StrategyError("it gave a state, which needs scope Cluster")
        asked = replies[0].run_again_after_seconds if RUN_AGAIN in allowed else None
        if asked is None and any(reply.run_again_after_seconds is not None for reply in replies):
            raise StrategyError("it gave runAgainAfterSeconds, which needs scope Cluster")
        self.run_again_after = None if asked is None else min(max(asked, SOONEST_RUN), LATEST_RUN)
        new_state = self._state if given is None else strategy_state.encoded(given)
        if summaries := dict.fromkeys(reply.summary for reply in replies if reply.summary):
            self._summary = printable("; ".join(summaries), MAX_SUMMARY)
        notes = dict.fromkeys(note for reply in replies for note in reply.warnings or ())
        for note in list(notes)[:MAX_WARNINGS]:
            self._warn(printable(note, MAX_REASON))
        decisions = [decision for reply in replies for decision in reply.evictions or ()]
        if costs := self._requests.costs:
            decisions.sort(key=lambda d: (d.expect_refusal, costs.get(d.pod_uid, 0)))
        proposals = declared_groups(replies, decisions, self._requests)
        if not step.is_built_in and (fault := misspelt_resource(decisions, step, self._selection)):
            if requests[0].placement_check:
                raise StrategyError(fault)
            self._warn(fault)
        surprised = self._carry_out(decisions, proposals, _tally(replies, decisions))
        # The state is kept only now, so that a rejected reply leaves nothing behind.
        self._state = new_state
        return surprised and replies[0].replan and REPLAN in allowed and self._goes_on()

    def _goes_on(self) -> bool:
        """Whether it is worth trying other pods."""
        return (
            self._failed_tries < MAX_FAILED_TRIES
            and self._limits.total_left(self._step.name) != 0
            and not self._admission.halted()
        )

    def _carry_out(
        self, decisions: Sequence[Decision], proposals: dict[str, Proposal], tally: Tally
    ) -> bool:
        """Tries the decisions in order. Returns whether one was refused unexpectedly."""
        decided = {uid for uid, outcome in self._outcomes.items() if not outcome.may_retry}
        self._journal.withdraw_refusals(
            self._step.name, {d.pod_uid for d in decisions if d.pod_uid in self._outcomes} - decided
        )
        moves, strays = screen(
            decisions, self._requests.records, decided, self._selection, self._step
        )
        for _, entry, refused in strays:
            self._journal.note(Declined(entry, refused))
        add_members(proposals, moves, strays)
        if not self._step.serves_requests:  # A person may well ask for a pod to move twice.
            self._cooldowns.chosen(move for move in moves if not move.decision.counts_toward)

        def needed(move: Move) -> bool:
            amounts = move.decision.counts_toward
            single = move.decision.group is None
            return single and (not amounts or (tally.needs(amounts) and self._goes_on()))

        # Nodes are closed before the first eviction, so that no pod has to move twice.
        closing = [name for name, proposal in proposals.items() if proposal.group.close_nodes]
        surprised = self._start_groups([proposals.pop(name) for name in closing])
        self._limits.expect([move for move in moves if move.decision.group is None])
        for move in moves:
            # The first decision is always tried, so that urgent runs cannot starve a strategy.
            if self._outcomes and self._executor.loop.must_yield():
                raise PreemptedError
            if move.decision.group in proposals:
                surprised |= self._start_groups([proposals.pop(move.decision.group)])
            if not needed(move):
                continue
            if move.decision.counts_toward:
                self._cooldowns.chosen([move])
            if (outcome := self._try(move)) is None:
                continue
            self._outcomes[move.pod.uid] = outcome
            surprised |= outcome.code is not None and not move.decision.expect_refusal
            if outcome.evicted:
                tally.count(move.decision.counts_toward or {})
            elif outcome.code:
                self._note_refusal(move, Code(outcome.code))
        return surprised

    def _note_refusal(self, move: Move, code: Code) -> None:
        if code is Code.DISRUPTION_BUDGET:
            self._cooldowns.blocked_by_budget(move)
        self._limits.await_room(move, code, self.awaited)

    def _start_groups(self, proposals: Sequence[Proposal]) -> bool:
        """Starts the groups, and returns whether a member was refused."""
        if not proposals:
            return False
        outcomes = self._groups.start(proposals, self._selection.profile.name, self._step.name)
        self._outcomes |= {outcome.pod_uid: outcome for outcome in outcomes}
        for proposal in proposals:
            if proposal.held_back:
                self._limits.await_room(*proposal.held_back, self.awaited)
        return not all(outcome.evicted for outcome in outcomes)

    def _try(self, move: Move) -> Outcome | None:
        decision, executor = move.decision, self._executor
        # A strategy that has other pods to offer gains nothing from a request that must fail.
        foreseen = decision.expect_refusal or decision.counts_toward is not None
        if self._selection.profile.drain:  # A drain asks again as soon as the budget has room.
            if refused := self._limits.budgets.lasting_refusal(move):
                return executor.refuse(move, refused)
            foreseen = True
        if foreseen and (refused := self._admission.forecast(move)):
            return executor.refuse(move, refused)
        if decision.expect_refusal and self._requests.may_close:
            refused = self._admission.placement.without_replacement(move)
            return executor.refuse(move, refused) if refused else None
        if decision.expect_refusal:
            # An unexpected refusal has left room, so the next round may choose this pod after all.
            return None
        move, refused = self._admission.admit(move)
        if self._step.is_team and not refused:
            move = _with_few_targets(move, self._selection.state.nodes)
        outcome = executor.refuse(move, refused) if refused else executor.start(move)[0]
        if outcome.evicted:
            return replace(outcome, predicted_node=move.target)
        self._failed_tries += bool(decision.counts_toward)
        if self._failed_tries == MAX_FAILED_TRIES:
            self._warn(f"{MAX_FAILED_TRIES:,} further choices were refused; the rest are not tried")
        return outcome


def _with_few_targets(move: Move, nodes: Container[str]) -> Move:
    """The ledger keeps the targets of an open move, and a team must not be able to fill it."""
    if (targets := move.decision.target_nodes) is None:
        return move
    known = sorted({name for name in targets if name in nodes}, key=lambda n: (n != move.target, n))
    decision = replace(move.decision, target_nodes=tuple(known[:MAX_TEAM_TARGETS]))
    return replace(move, decision=decision)


def _objects_for(step: Step, read: ReadObjects) -> dict[str, Objects]:
    """Reads the objects that the step's registration grants. Raises StrategyError."""
    objects = {}
    for name, grant in step.settings.grants.items():
        try:
            objects[name] = read(grant)
        except StrategyError as error:
            raise StrategyError(printable(f"objects.{name}: {error}", 1000)) from None
    return objects


def _tally(replies: Sequence[StrategyResponse], decisions: Sequence[Decision]) -> Tally:
    """Collects the replies' goals and caps. Raises StrategyError for an unknown name."""
    tally = Tally()
    for reply in replies:
        tally.goals.update(reply.goals or {})
        tally.caps.update(reply.caps or {})
    for decision in decisions:
        if (name := tally.unknown(decision.counts_toward or {})) is not None:
            shown = printable(name, 64)
            raise StrategyError(f"countsToward names {shown!r}, which is no goal or cap")
    return tally
