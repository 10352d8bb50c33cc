"""What keeps a node from being emptied, as the host tells it to a strategy that closes nodes."""

from functools import cached_property

from host.cluster.records import PodRecord
from host.cycle.candidates.removal import irremovable
from host.cycle.run import Cycle
from host.runs.scene import Scene


class Pins:
    """Finds lasting causes only. It ignores a lack of room, and limits that just delay a move."""

    def __init__(self, scene: Scene) -> None:
        parts = scene.policy, scene.snapshot, scene.now, scene.ports, scene.extent
        self.loop = Cycle(*parts).loop()

    def of_node(self, name: str) -> str | None:
        """Says why the node cannot be emptied, as a clause that follows its name."""
        return self.loop.limits.closings.why_not(name) or self._irremovable.get(name)

    def of_pod(self, record: PodRecord, profile: str, strategy: str) -> str | None:
        admission = self.loop.admission_of(profile)
        selection = admission.selection
        if reason := selection.protections.why_protected(record):
            return reason
        move = selection.move(record, strategy)
        refused = self.loop.limits.lasting_refusal(move)
        refused = refused or admission.placement.without_replacement(move)
        return refused.message if refused else None

    @cached_property
    def _irremovable(self) -> dict[str, str]:
        return irremovable(self.loop.model.state, self.loop.opt_outs)
