"""What the API server answered."""

import re
from dataclasses import dataclass
from functools import cached_property

import msgspec

from host.net.http import retry_after_seconds
from host.text import printable

MAX_RETRY_AFTER = 32


class _Cause(msgspec.Struct):
    reason: str = ""
    message: str = ""


class _Details(msgspec.Struct):
    causes: list[_Cause] | None = None


class Status(msgspec.Struct):
    kind: str
    code: int = 0
    message: str = ""
    details: _Details | None = None


@dataclass(frozen=True)
class Answer:
    code: int
    body: bytes | bytearray
    retry_after_header: str = ""

    @property
    def ok(self) -> bool:
        return 200 <= self.code < 300

    @property
    def is_missing(self) -> bool:
        """A proxy's 404 proves nothing."""
        return self.code == 404 and self.status is not None

    @cached_property
    def status(self) -> Status | None:
        """The body as a Status, or None if it is none, as from a proxy or from flow control."""
        try:
            status = msgspec.json.decode(self.body, type=Status)
        except (msgspec.DecodeError, RecursionError, UnicodeError):
            return None
        return status if status.kind == "Status" else None

    @property
    def message(self) -> str:
        text = self.status.message if self.status else self.body[:300].decode(errors="replace")
        return printable(text.strip(), 500) or f"HTTP {self.code}"

    def cause(self, reason: str) -> str | None:
        details = self.status.details if self.status else None
        causes = (details.causes or []) if details else []
        return next((cause.message for cause in causes if cause.reason == reason), None)

    def mentions(self, *phrases: str) -> bool:
        """Says whether the server's message contains one of the phrases.

        Quoted names do not count: a pod may be called anything.
        """
        words = re.sub(r'"[^"]*"', '""', self.message.lower())
        return any(phrase in words for phrase in phrases)

    @property
    def from_admission(self) -> bool:
        return self.mentions("admission webhook", "validatingadmissionpolicy")

    @property
    def about_budget(self) -> bool:
        named = self.mentions("poddisruptionbudget", "disruption budget", "pdb ")
        return named or self.cause("DisruptionBudget") is not None

    @property
    def overloaded(self) -> bool:
        """The request was turned away and had no effect, so it can be sent again."""
        return self.code == 429 and (self.status is None or self.server_asks_to_wait)

    @property
    def server_asks_to_wait(self) -> bool:
        """A budget or an admission webhook may send Retry-After too, but only for one pod."""
        asked = self._asked_seconds is not None
        return asked and not self.about_budget and not self.from_admission

    @property
    def retry_after(self) -> int:
        """The seconds to wait before this request is repeated."""
        if self._asked_seconds is None:
            return 1 if self.code == 429 else 0
        return min(self._asked_seconds, MAX_RETRY_AFTER)

    @property
    def _asked_seconds(self) -> int | None:
        passing = self.code == 429 or self.code >= 500
        return retry_after_seconds(self.retry_after_header) if passing else None
