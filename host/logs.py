"""Logs go to standard error, one line each."""

import logging
import sys
import time

from host.text import printable

log = logging.getLogger("descheduler")


class _LineFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        moment = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
        return f"{moment} {record.levelname.lower()} {printable(record.getMessage(), 2000)}"


def configure_logs(verbosity: int) -> None:
    """As upstream's `--v`: 1 adds evictions and refusals, 4 why each pod is protected."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_LineFormatter())
    level = logging.DEBUG if verbosity >= 4 else logging.INFO if verbosity >= 1 else logging.WARNING
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    log.setLevel(level)
