"""What the API server answered."""

from dataclasses import dataclass
from functools import cached_property

import msgspec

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

    @cached_property
    def status(self) -> Status | None:
        """None for a body that is no Status, as from priority and fairness or from a proxy."""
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

    @property
    def overloaded(self) -> bool:
        """The request was turned away unread. A budget's or a webhook's 429 has a Status."""
        return self.code == 429 and self.status is None

    @property
    def retry_after(self) -> int:
        header = self.retry_after_header
        given = header.isascii() and header.isdigit() and len(header) < 9
        return min(int(header), MAX_RETRY_AFTER) if given else 1
