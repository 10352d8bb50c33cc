"""The SDK installs without the host and without numpy, so what needs one says how to get it."""

from collections.abc import Iterator
from contextlib import contextmanager

_ADVICE = {
    "host": "descheduler-host, which is not installed. Run `pip install .` at the top of its "
    "repository, or install its wheel.",
    "numpy": "numpy, which is not installed. Install the SDK with its extra `numpy`, or run "
    "`pip install numpy`.",
}


class NotInstalledError(ModuleNotFoundError):
    """A feature needs a package that is missing. The message says what to install."""


@contextmanager
def optional_import(needed_by: str) -> Iterator[None]:
    """Raises NotInstalledError if an import inside it finds no host or no numpy."""
    try:
        yield
    except ModuleNotFoundError as error:
        if advice := _ADVICE.get((error.name or "").partition(".")[0]):
            raise NotInstalledError(f"{needed_by} needs {advice}", name=error.name) from None
        raise
