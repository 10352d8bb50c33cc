"""The last answer to the query for prices. They change slowly, and cycles can be many a second."""

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from host.errors import StrategyError

KEEP_SECONDS = 300


class _Answer(NamedTuple):
    question: object
    at: float
    samples: Mapping[str, str]
    failure: str | None


class PriceMemory:
    """Remembers the last answer on prices, or its failure, so a hung server delays few cycles."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._last: _Answer | None = None

    def answer(self, question: object, ask: Callable[[], Mapping[str, str]]) -> Mapping[str, str]:
        """Returns the remembered answer, or calls `ask` for a new one. Raises StrategyError."""
        last, now = self._last, self._clock()
        if last is None or last.question != question or now - last.at >= KEEP_SECONDS:
            try:
                last = self._last = _Answer(question, now, ask(), None)
            except StrategyError as error:
                last = self._last = _Answer(question, now, {}, str(error))
        if last.failure is not None:
            raise StrategyError(last.failure)
        return last.samples
