"""Which decisions of a reply are still needed. Plan and the host go by the same rule."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass
class Tally:
    """What is left of each goal and cap, by name."""

    goals: dict[str, int] = field(default_factory=dict)
    caps: dict[str, int] = field(default_factory=dict)

    def needs(self, amounts: Mapping[str, int]) -> bool:
        """Says whether the amounts touch no used-up cap, and serve an unmet goal if any."""
        if any(self.caps[name] <= 0 for name in amounts if name in self.caps):
            return False
        return max((self.goals[name] for name in amounts if name in self.goals), default=1) > 0

    def count(self, amounts: Mapping[str, int]) -> None:
        for left in (self.goals, self.caps):
            for name in amounts.keys() & left.keys():
                left[name] -= amounts[name]

    def unknown(self, amounts: Mapping[str, int]) -> str | None:
        """A name that is neither a goal nor a cap, and so would hold nothing back."""
        return next((n for n in amounts if n not in self.goals and n not in self.caps), None)
