"""Logs go to standard error, one line each."""

import json
import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from host.text import printable

log = logging.getLogger("descheduler")


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        moment = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
        level, message = record.levelname.lower(), record.getMessage()
        if record.exc_info and record.exc_info[1]:
            message += f": {record.exc_info[1]!r}"
        if not self._as_json:
            return f"{moment} {level} {printable(message, 2000)}"
        fields = msgspec.to_builtins(getattr(record, "entry", {}))
        if record.exc_info:
            fields["stack"] = self.formatException(record.exc_info)
        return json.dumps(
            {"time": moment, "level": level, "msg": printable(message, 2000), **fields}
        )


def configure_logs(verbosity: int, logging_format: str = "text") -> None:
    """Sets the level as upstream's `--v` does: 1 adds evictions and refusals, 4 protections."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(as_json=logging_format == "json"))
    level = logging.DEBUG if verbosity >= 4 else logging.INFO if verbosity >= 1 else logging.WARNING
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    log.setLevel(level)


class Complaint:
    """A lasting fault is logged when it starts or changes, not each time that it is met."""

    def __init__(self) -> None:
        self.current: str | None = None

    def make(self, message: str) -> None:
        if message != self.current:
            log.warning("%s", message)
        self.current = message

    def clear(self) -> None:
        self.current = None


@contextmanager
def surviving(task: str) -> Iterator[None]:
    """Logs an error in one pass of a background loop, which would otherwise end unnoticed."""
    try:
        yield
    except Exception:
        log.exception("%s failed unexpectedly, and goes on", task)


@contextmanager
def silenced() -> Iterator[None]:
    """Turns the log off, for a cycle that is run only for a comparison."""
    log.disabled = True
    try:
        yield
    finally:
        log.disabled = False
