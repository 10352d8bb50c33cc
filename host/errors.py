"""Failures that are told to the user in words, never as a traceback."""


class HostError(Exception):
    """The work cannot be done. Each argument is one line of the explanation."""

    def __str__(self) -> str:
        return "\n".join(self.args)


class InputError(HostError):
    """A policy, a snapshot or a flag is invalid."""


class ClusterError(HostError):
    """The cluster cannot be reached, or does not allow what is needed."""


class StrategyError(Exception):
    """One strategy or veto gave no usable answer. The cycle goes on without it."""


class PlacementUnknownError(Exception):
    """The host cannot predict where a pod would land."""


class PreemptedError(Exception):
    """An urgent run is waiting, so the cycle ends here. Its other strategies are run later."""
