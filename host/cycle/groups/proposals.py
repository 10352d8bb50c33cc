"""The groups of a reply, each with its members."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from host.cycle.candidates.requests import Requests
from host.cycle.move import Move
from host.cycle.outcomes import for_strategy
from host.cycle.report import Code, Eviction, Refused
from host.errors import StrategyError
from host.text import printable
from webhook_sdk import Decision, Group, Pod, StrategyResponse
from webhook_sdk.wire import CLOSE_NODES


class Culprit(NamedTuple):
    """The member whose refusal keeps its group from going."""

    entry: Eviction
    refused: Refused

    @property
    def fault(self) -> str:
        return _member_fault(self.entry.label, self.refused)

    def refusal_of(self, uid: str) -> Refused:
        """Returns the refusal of the member `uid`. Only the culprit's explains its targets."""
        told, is_own = for_strategy(self.refused), uid == self.entry.uid
        # The strategy may not be allowed to see a pod that was no candidate.
        label = "a member" if told.code is Code.NOT_OFFERED else self.entry.label
        full, redacted = (
            Refused(Code.GROUP_REFUSED, message, targets=why.targets if is_own else {})
            for message, why in ((self.fault, self.refused), (_member_fault(label, told), told))
        )
        return full._replace(redacted=redacted)


@dataclass(eq=False)
class Proposal:
    group: Group
    moves: list[Move] = field(default_factory=list)
    nodes: tuple[str, ...] = ()
    room_for: tuple[Pod, ...] = ()
    # Why it is refused, once that is known.
    fault: str | None = None
    culprit: Culprit | None = None
    # The member that a limit or the placement check holds back, and its code.
    held_back: tuple[Move, Code] | None = None

    @property
    def gradual(self) -> bool:
        return self.group.pace == "Gradual"

    def blame(self, entry: Eviction, refused: Refused) -> str:
        """Records the member as the culprit, and returns the group's fault."""
        self.culprit = Culprit(entry, refused)
        return self.culprit.fault


def declared_groups(
    replies: Sequence[StrategyResponse], decisions: Sequence[Decision], requests: Requests
) -> dict[str, Proposal]:
    """Returns the declared groups by name, still without members. Raises StrategyError.

    Several batches may declare the same group.
    """
    groups: dict[str, Group] = {}
    for group in (group for reply in replies for group in reply.groups or ()):
        if groups.setdefault(group.name, group) != group:
            raise StrategyError(f"it has two different groups named {_shown(group.name)}")
    for name in (decision.group for decision in decisions):
        if name is not None and name not in groups:
            raise StrategyError(f"a decision names the group {_shown(name)}, which groups lacks")
    if not groups:
        return {}
    nodes, pending = {node.name for node in requests.nodes}, {p.uid: p for p in requests.pending}
    proposals = {}
    for name, group in groups.items():
        closed, served = (
            tuple(dict.fromkeys(x or ())) for x in (group.close_nodes, group.make_room_for)
        )
        if closed and CLOSE_NODES not in requests.capabilities:
            fault = "closing nodes needs moves.closeNodes, and for a webhook mayCloseNodes"
        elif served and not closed:
            fault = "makeRoomFor needs closeNodes"
        elif strangers := [n for n in closed if n not in nodes] + [
            u for u in served if u not in pending
        ]:
            fault = f"{_shown(strangers[0])} is not among the request's nodes or pendingPods"
        else:
            proposals[name] = Proposal(group, [], closed, tuple(pending[uid] for uid in served))
            continue
        proposals[name] = Proposal(group, fault=fault)
    return proposals


def add_members(
    proposals: dict[str, Proposal],
    moves: Iterable[Move],
    strays: Iterable[tuple[Decision, Eviction, Refused]],
) -> None:
    for move in moves:
        if move.decision.group is not None:
            proposals[move.decision.group].moves.append(move)
    for decision, entry, refused in strays:
        if decision.group is not None:
            proposal = proposals[decision.group]
            proposal.fault = proposal.fault or proposal.blame(entry, refused)


def _member_fault(label: str, refused: Refused) -> str:
    return f"{label} cannot go ({refused.code}: {refused.message})"


def _shown(name: str) -> str:
    return repr(printable(name, 64))
