"""The SDK installs without the host, so whatever needs the host says how to get it."""

from collections.abc import Iterator
from contextlib import contextmanager


class NotInstalledError(ModuleNotFoundError):
    """Its message says what to install."""


@contextmanager
def needing_host(feature: str) -> Iterator[None]:
    """Explains a failed import of the host."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != "host":
            raise
        raise NotInstalledError(
            f"{feature} runs the host's own code, and the host is not installed. Install "
            "descheduler-host: run `pip install .` at the top of its repository.",
            name=error.name,
        ) from None
