"""Whether every member of a group could go. All that a trial spends is given back."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack

from msgspec.structs import replace

from host.cluster.marks import new_closing
from host.cycle.admission.admit import Admission
from host.cycle.execution.loop import Loop
from host.cycle.groups.proposals import Proposal
from host.cycle.ledger.writing import RECORD_BYTES
from host.cycle.move import MAX_REASON, MethodName, Move
from host.cycle.report import Refused
from host.text import counted

# Each refused group leaves nodes open, which changes where the pods of the others would land.
MAX_PASSES = 5
_NO_ROOM = "the ledger has no room for it until other moves have ended"


class Trial:
    def __init__(self, loop: Loop, admission: Admission) -> None:
        self._model, self._limits, self._ledger = loop.model, loop.limits, loop.ledger
        self._admission = admission
        self._taint_key, self._signature = (
            loop.policy.document.moves.taint_key,
            loop.facts().signature,
        )

    def judge(self, proposals: Sequence[Proposal]) -> None:
        """Gives each proposal its fault, or else its members' targets."""
        left = [proposal for proposal in proposals if not proposal.fault]
        for _ in range(MAX_PASSES):
            self._pass(left)
            tried, left = left, [proposal for proposal in left if not proposal.fault]
            if len(left) == len(tried):
                return
        for proposal in left:
            proposal.fault = "too many of the groups that it was planned with were refused"

    def _pass(self, proposals: Sequence[Proposal]) -> None:
        """No pod may land on a node that a later group closes, so all are closed first."""
        closings, room = self._limits.closings, self._ledger.room_for_groups
        closable, stored_targets = closings.left, set[tuple[str, ...]]()
        with ExitStack() as supposing:
            for proposal in (proposal for proposal in proposals if proposal.nodes):
                causes = ((node, closings.why_not(node)) for node in proposal.nodes)
                proposal.fault = next((f"{node} {why}" for node, why in causes if why), None)
                if not proposal.fault:
                    taint = new_closing(self._taint_key, self._signature)
                    served = [pod.uid for pod in proposal.room_for]
                    supposing.callback(self._model.close(proposal.nodes, taint, served))
            for proposal in (proposal for proposal in proposals if not proposal.fault):
                if len(proposal.nodes) > closable:
                    most = counted(closings.most, "node")
                    proposal.fault = f"only {most} may be closed at once (moves.maxClosedNodes)"
                    continue
                targets = {m.decision.target_nodes or () for m in proposal.moves} - stored_targets
                if (size := _stored_size(proposal, targets)) > room:
                    proposal.fault = _NO_ROOM
                    continue
                with ExitStack() as spending:
                    proposal.fault = self._fault_of(proposal, spending)
                    if not proposal.fault:
                        closable, room = closable - len(proposal.nodes), room - size
                        stored_targets |= targets
                        supposing.push(spending.pop_all())

    def _fault_of(self, proposal: Proposal, spending: ExitStack) -> str | None:
        admission, limits, moves = self._admission, self._limits, proposal.moves
        if halt := admission.halted() or limits.standstill():
            proposal.held_back = (moves[0], halt.code) if moves else None
            return f"{halt.code}: {halt.message}"
        limits.expect(list(moves))
        for position, member in enumerate(moves):
            move, refused = self._admit(replace(member, must_land=bool(proposal.nodes)), proposal)
            if refused:
                proposal.held_back = move, refused.code
                return proposal.blame(move.entry(), refused)
            moves[position] = move
            if not proposal.gradual:
                move = replace(
                    move, under_way=move.method is not MethodName.EVICT or bool(move.handover)
                )
                spending.callback(limits.spend(move))
            elif proposal.room_for:
                spending.callback(limits.rates.spend(move))
            ends = proposal.gradual or bool(proposal.room_for)
            spending.callback(self._model.apply(replace(move, under_way=False) if ends else move))
        for pod in proposal.room_for:
            if pod.uid not in self._model.predictor.scheduled:
                return f"{pod.namespace}/{pod.name} would still have no node"
        return None

    def _admit(self, move: Move, proposal: Proposal) -> tuple[Move, Refused | None]:
        admission = self._admission
        if proposal.gradual:
            # Room is made on nodes that are blocked, which must not wait for a rate limit.
            slow = self._limits.rates.refusal(move) if proposal.room_for else None
            return (move, slow) if slow else admission.admit(move, eventually=True)
        if refused := admission.forecast(move):
            return move, refused
        move, refused = admission.admit(move)
        return move, refused or admission.last_check(move)


def _stored_size(proposal: Proposal, targets: Iterable[tuple[str, ...]]) -> int:
    reasons = sum(min(len(move.decision.reason), MAX_REASON) for move in proposal.moves)
    names = sum(len(name) + 3 for nodes in (proposal.nodes, *targets) for name in nodes)
    return RECORD_BYTES * (1 + len(proposal.moves) + len(proposal.room_for)) + reasons + names
