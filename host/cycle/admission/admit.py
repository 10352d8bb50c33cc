"""Every reason for which the host refuses a move, in the order in which they are asked."""

from msgspec.structs import replace

from host.cycle.admission.last_check import LastCheck, now_protected
from host.cycle.admission.placement import Placement
from host.cycle.admission.vetoes import Vetoes
from host.cycle.calls import Calls
from host.cycle.candidates.selection import Selection
from host.cycle.journal import Journal
from host.cycle.ledger.records import MoveRecord
from host.cycle.limits.combined import Limits
from host.cycle.move import Move
from host.cycle.ports import Effects
from host.cycle.report import Code, Refused
from host.errors import ClusterError
from host.strategies import BUILT_IN
from webhook_sdk import Decision
from webhook_sdk._scheduling.unknowns import unknown_operator


class Admission:
    """Decides whether the moves of one profile may go ahead."""

    def __init__(
        self,
        selection: Selection,
        limits: Limits,
        calls: Calls,
        effects: Effects,
        journal: Journal,
        *,
        steers: bool,
    ) -> None:
        self.selection, self._limits, self._journal = selection, limits, journal
        self.halted, self._present, self._failed = effects.halted, effects.present, calls.failed
        self.steers = steers and selection.profile.placement_check and not selection.profile.drain
        self.placement = Placement(selection, steers=self.steers)
        self._vetoes = Vetoes(selection, calls, journal)

    def forecast(self, move: Move) -> Refused | None:
        """Returns a refusal that is certain, without asking a webhook or the API server."""
        limits = self._limits
        return self._unselected(move) or limits.refusal(move) or limits.budgets.forecast(move)

    def admit(self, move: Move, *, eventually: bool = False) -> tuple[Move, Refused | None]:
        """Returns the move with its target filled in, and the refusal if there is one.

        With `eventually`, a limit that would only delay the move does not refuse it.
        """
        if refused := self._held_back(move, eventually=eventually):
            return move, refused
        placed, refused = self._placed(move, eventually=eventually)
        if refused and refused.code is Code.CANNOT_SURGE and move.surge_is_optional:
            return self.admit(move.without_surge(), eventually=eventually)
        later = self._limits.expected_after(move := placed)
        likely = (other for other in later if not self._held_back(other, eventually=eventually))
        refused = refused or self._webhook_refusal(move, eventually=eventually)
        if refused := refused or self._vetoes.refusal(move, likely):
            return move, refused
        blocks = not eventually and self.placement.needs_blocking(move)
        return replace(move, needs_blocking=blocks), None

    def readmit(self, move: Move) -> Refused | None:
        """Checks an open move again, since the cluster and the policy may have changed."""
        if move.migration and move.pod.node not in self.selection.state.nodes:
            return Refused(Code.NOT_OFFERED, "its node no longer exists")
        if reason := self.selection.protections.why_protected(move.candidate):
            return now_protected(reason)
        # A handover can take minutes, in which others may take the room of the replacement.
        misplaced = self._placed(move)[1] if move.preparing else None
        return self._held_back(move) or misplaced or self._vetoes.refusal(move, ())

    def _placed(self, move: Move, *, eventually: bool = False) -> tuple[Move, Refused | None]:
        if self.selection.profile.drain and not move.migration:
            target, refused, _ = self.placement.predict_for_drain(move, eventually=eventually)
            return replace(move, target=target), refused
        # This applies even with the placement check off, because the strategy took a rule that it
        # cannot evaluate for a broken one.
        if move.decision.intent == "Move" and (cause := unknown_operator(move.pod)):
            return move, Refused(Code.PLACEMENT_UNKNOWN, cause)
        target, refused, steered = self.placement.predict(move)
        move = replace(move, target=target, steered=steered)
        return move, refused if move.migration or self._is_checked(move) else None

    def last_check(self, move: Move, record: MoveRecord | None = None) -> Refused | None:
        """Checks the move against the cluster as it is just before a request is sent."""
        if self._present is None:
            return None
        try:
            return LastCheck(self.selection, self._limits, self._present).refusal(move, record)
        except ClusterError as error:
            return Refused(Code.API_ERROR, str(error))

    def note_failure(self, move: Move, refused: Refused) -> None:
        if move.migration and refused.code is Code.MIGRATION_FAILED:
            self._failed[move.migration] = refused.message

    def _held_back(self, move: Move, *, eventually: bool = False) -> Refused | None:
        limits = self._limits
        return (
            self._unselected(move)
            or (limits.lasting_refusal(move) if eventually else limits.refusal(move))
            or self.halted()
        )

    def _unselected(self, move: Move) -> Refused | None:
        refused = self.selection.refusal(move)
        if refused and refused.code is Code.NO_NODE_FITS and move.decision.target_nodes:
            return self.placement.explained(move, refused)
        return refused

    def _is_checked(self, move: Move) -> bool:
        """Whether a bad prediction refuses the move. Also warns of what goes unchecked."""
        needed = move.must_land or move.method.starts_replacement_first
        if not (checked := needed or self.selection.profile.placement_check):
            key = None if move.strategy in BUILT_IN else _first_aim(move.decision)
            note = key and f"its {key} is ignored, since safety.placementCheck is off"
        else:
            note = self.placement.caveat(move)
        if note:
            self._journal.warn(move.profile, move.strategy, note)
        return checked

    def _webhook_refusal(self, move: Move, *, eventually: bool) -> Refused | None:
        """No migration or handover is begun for a pod that could not go."""
        if not (name := move.migration or move.handover):
            return None
        if move.migration and self.selection.policy.migrations[name].settings.dry_run:
            return Refused(Code.DRY_RUN, f"it would be migrated, but {name} has dryRun")
        if move.migration and name in self._failed:
            return Refused(Code.MIGRATION_DECLINED, f"{name} has just failed for another pod")
        return None if eventually else self._limits.budgets.forecast(move)


def _first_aim(decision: Decision) -> str | None:
    aims = {
        "targetNodes": decision.target_nodes,
        "maxUtilization": decision.max_utilization,
        "maxReplicas": decision.max_replicas,
        "maxLoad": decision.max_load,
        "spread": decision.spread,
    }
    return next((key for key, aim in aims.items() if aim is not None), None)
