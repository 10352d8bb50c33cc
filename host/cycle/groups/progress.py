"""Carrying admitted groups out, in the cycle that admits them and in later ones."""

import secrets
from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from host.cluster.marks import new_closing
from host.cluster.records import controller_of
from host.cycle.actions import PodName
from host.cycle.events import Declined, GroupEnded, HoldExpired
from host.cycle.execution.executor import Executor
from host.cycle.groups.proposals import Culprit, Proposal
from host.cycle.groups.trial import Trial
from host.cycle.ledger.group_record import GroupRecord, QueuedMove
from host.cycle.methods import closing
from host.cycle.move import MAX_REASON, Move
from host.cycle.outcomes import outcome_of
from host.cycle.report import (
    PER_CYCLE_CODES,
    PLACEMENT_CODES,
    Code,
    Eviction,
    Refused,
)
from host.text import printable
from webhook_sdk import Decision, Outcome
from webhook_sdk.durations import parse_duration

# The replacements of the last pods must have been scheduled before their node opens.
SHORTEST_HOLD_SECONDS = 5


class Groups:
    def __init__(self, executor: Executor) -> None:
        self._executor, self._loop, self._model = executor, executor.loop, executor.loop.model
        self._content, self._settings = self._loop.ledger.content, self._loop.policy.document.moves
        self._groups, self._timeout = self._content.groups, parse_duration(self._settings.timeout)
        self._outcomes: dict[str, Outcome] = {}
        # This maps a group's key to the member that made the group fail in this cycle.
        self._culprits: dict[str, Culprit] = {}

    def start(self, proposals: Sequence[Proposal], profile: str, strategy: str) -> list[Outcome]:
        """Admits and starts the groups, and returns each member's outcome.

        All their nodes are closed before the first pod goes.
        """
        self._outcomes, admitted = {}, []
        Trial(self._loop, self._loop.admission_of(profile)).judge(proposals)
        for proposal in proposals:
            group = self._record_of(proposal, profile, strategy)
            if proposal.fault:
                entry = replace(group, message=proposal.fault).entry("Refused")
                self._loop.journal.note(GroupEnded(entry))
                why = Refused(Code.GROUP_REFUSED, proposal.fault)
                # A fault of the whole group tells only of what the strategy has proposed.
                why = why._replace(redacted=why)
                self._refuse(map(Move.entry, proposal.moves), proposal.culprit or why)
                self._name_culprit(proposal)
            else:
                admitted.append(key := secrets.token_hex(4))
                self._groups[key] = group
                self._content.unremoved = [
                    n for n in self._content.unremoved if n not in group.nodes
                ]
        # A group that must go at once has been promised the room in the limits.
        self._carry_on(sorted(admitted, key=lambda key: self._groups[key].pace == "Gradual"))
        return list(self._outcomes.values())

    def resume(self) -> None:
        self._carry_on(list(self._groups))

    def unblock(self) -> None:
        """Unblocks nodes at the end of a cycle, in case the move that needed that has failed."""
        for key in [key for key, group in self._groups.items() if group.blocked]:
            self._reconcile(key)

    def _record_of(self, proposal: Proposal, profile: str, strategy: str) -> GroupRecord:
        taint = new_closing(self._settings.taint_key, self._loop.facts().signature)
        group = GroupRecord(
            name=printable(proposal.group.name, MAX_REASON),
            profile=profile,
            strategy=strategy,
            pace=proposal.group.pace,
            reason=printable(proposal.group.reason, MAX_REASON),
            size=len(proposal.moves),
            state="Closing" if proposal.nodes else "Moving",
            deadline=self._loop.clock() + self._timeout,
            queued={move.pod.uid: self._queued(move) for move in proposal.moves},
            nodes=list(proposal.nodes),
            taint=taint if proposal.nodes else None,
            room_for=list(map(PodName.of, proposal.room_for)),
        )
        return replace(group, residents=closing.residents_of(group, self._model, group.queued))

    def _queued(self, move: Move) -> QueuedMove:
        owner, decision = controller_of(move.pod.owners), move.decision
        unstored = Decision(pod_uid="")
        fields = "pod_uid", "reason", "group", "target_nodes", "counts_toward", "expect_refusal"
        return QueuedMove(
            eviction=replace(move.entry(), in_progress=True),
            owner=owner.uid if owner else "",
            aims=replace(decision, **{name: getattr(unstored, name) for name in fields}),
            targets=self._content.keep_targets(decision.target_nodes),
        )

    def _carry_on(self, keys: Collection[str]) -> None:
        for key in keys:
            self._reconcile(key)
        moving = [
            key for key in keys if key in self._groups and self._groups[key].state == "Moving"
        ]
        for key in moving:
            self._start_members(key)
        under_way = self._groups_under_way()
        for key in moving:
            self._groups[key] = self._after_members(self._groups[key], under_way=key in under_way)
            self._reconcile(key)
            if key in self._groups:
                self._reserve(self._groups[key])

    def _reconcile(self, key: str) -> None:
        """Brings the group's taints up to date on the loop, and then in the model."""
        before = self._groups[key]
        for event in self._loop.run(closing.reconcile, self._groups, key):
            if isinstance(event, HoldExpired):
                kept = (n for n in self._content.unremoved if n in self._model.state.nodes)
                self._content.unremoved = sorted({*kept, *event.nodes})
            elif isinstance(event, GroupEnded) and event.entry.state != "Completed":
                untried = (
                    q.eviction for uid, q in before.queued.items() if uid not in self._outcomes
                )
                why = Refused(Code.GROUP_REFUSED, event.entry.message)
                self._refuse(untried, self._culprits.get(key, why))
        if (taint := before.taint) is None:
            return
        after, model = self._groups.get(key), self._model
        for node in set(before.nodes).difference(after.nodes if after else ()):
            model.reopen(node, taint)
        closed = after.nodes if after and after.is_closed else ()
        if unseen := [
            node for node in closed if node in model.state.nodes and node not in model.closed
        ]:
            guests = [pod.uid for pod in before.room_for]
            self._executor.spending.callback(model.close(unseen, taint, guests))

    def _start_members(self, key: str) -> None:
        admission = self._loop.admission_of(self._groups[key].profile)
        members = self._members(key)
        self._loop.limits.expect(members)
        for member in members:
            if self._groups[key].pace == "Gradual" and self._outcomes and self._loop.must_yield():
                self._loop.awaited.by(0)
                return
            protection = admission.selection.protections.why_protected(member.candidate)
            refused = Refused(Code.NOW_PROTECTED, protection) if protection else None
            move, refused = member, refused or admission.forecast(member)
            if not refused:
                move, refused = admission.admit(member)
            if not refused:
                outcome, refused = self._executor.start(move)
                self._outcomes[move.pod.uid] = replace(outcome, predicted_node=move.target)
                if outcome.evicted:
                    group = self._extended(self._groups[key])
                    queued = {uid: q for uid, q in group.queued.items() if uid != move.pod.uid}
                    self._groups[key] = replace(group, queued=queued, message="")
                    continue
            assert refused
            self._groups[key] = self._after_refusal(key, member, refused)
            if self._groups[key].failed:
                return

    def _after_refusal(self, key: str, move: Move, refused: Refused) -> GroupRecord:
        group, entry, code = self._groups[key], move.entry(), refused.code
        if group.pace == "Together" or not self._may_pass(refused, move, key):
            self._culprits[key] = Culprit(entry, refused)
            return group.failing(self._culprits[key].fault)
        # Waiting for a limit is no failure. But nodes are not blocked for hours to make room.
        slow = code in (Code.RATE_LIMIT, Code.OUTSIDE_WINDOW)
        if code in PER_CYCLE_CODES or (slow and not group.room_for):
            group = self._extended(group)
        return replace(group, message=f"{entry.label} waits ({code}: {refused.message})")

    def _after_members(self, group: GroupRecord, *, under_way: bool) -> GroupRecord:
        now = self._loop.clock()
        if group.state != "Moving":
            return group
        if under_way:  # Moves that are under way have deadlines of their own.
            return self._extended(group)
        if group.queued:
            stalled = f"it made no progress within moves.timeout: {group.message}"
            return group.failing(stalled) if now > group.deadline else group
        if not group.nodes:
            return group.completing("")
        wait = self._timeout if group.room_for else parse_duration(self._settings.keep_empty_for)
        deadline = now + max(wait, SHORTEST_HOLD_SECONDS)
        return replace(group, state="Holding", message="", deadline=deadline)

    def _extended(self, group: GroupRecord) -> GroupRecord:
        return replace(group, deadline=self._loop.clock() + self._timeout)

    def _members(self, key: str) -> list[Move]:
        """Returns the queued members as moves, and drops those whose pod is gone or going."""
        group, model, moves = self._groups[key], self._model, []
        for uid, queued in group.queued.items():
            pod = model.state.by_uid.get(uid)
            if pod and not pod.view.terminating and uid not in model.leaving:
                selection = self._loop.admission_of(group.profile).selection
                move = selection.move(pod, group.strategy, self._content.decision_of(queued))
                moves.append(replace(move, must_land=bool(group.nodes), group_key=key))
        self._groups[key] = replace(
            group, queued={m.pod.uid: group.queued[m.pod.uid] for m in moves}
        )
        return moves

    def _may_pass(self, refused: Refused, move: Move, key: str) -> bool:
        """Whether waiting may cure the refusal. Moving pods hold room and quota for a while."""
        if refused.code not in PLACEMENT_CODES:
            return refused.may_pass
        model, node = self._model, move.pod.node
        leaving = model.departures[node] or node in model.state.terminating
        return bool(leaving) or key in self._groups_under_way()

    def _groups_under_way(self) -> set[str]:
        return {
            record.group_key for record in self._content.open_moves.values() if record.under_way
        }

    def _reserve(self, group: GroupRecord) -> None:
        """No strategy may choose a queued pod, or take the room that it is to get."""
        for uid, queued in group.queued.items():
            target = queued.eviction.predicted_node
            if pod := self._model.state.by_uid.get(uid):
                self._executor.spending.callback(self._model.queue(pod, target))
            self._outcomes[uid] = Outcome(pod_uid=uid, evicted=True, predicted_node=target)

    def _name_culprit(self, proposal: Proposal) -> None:
        limits = self._loop.limits
        if proposal.held_back and not limits.emergency_for(proposal.held_back[0].strategy):
            culprit, code = proposal.held_back
            for uid in (move.pod.uid for move in proposal.moves):
                cause = code.value if uid == culprit.pod.uid else None
                self._outcomes[uid] = replace(self._outcomes[uid], cause=cause, may_retry=not cause)

    def _refuse(self, entries: Iterable[Eviction], cause: Culprit | Refused) -> None:
        for entry in entries:
            refused = self._loop.limits.emergency_for(entry.strategy) or (
                cause.refusal_of(entry.uid) if isinstance(cause, Culprit) else cause
            )
            self._loop.journal.note(Declined(entry, refused))
            self._outcomes[entry.uid] = outcome_of(entry.uid, refused)
