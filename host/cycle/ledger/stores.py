"""Where the ledger's text is kept. The real store is `host.kube.ledger_map`."""

from typing import Protocol

from host.cluster.pause import Pause

CONFLICT = "someone else has written the ledger"


class LedgerError(Exception):
    """The ledger cannot be read or written, so no limit over time can be kept."""


class LedgerStore(Protocol):
    """Keeps the ledger's text. Each method raises LedgerError if the store fails."""

    @property
    def pause(self) -> Pause | None:
        """The pause that the latest load or save found, if any."""

    def load(self) -> str: ...

    def save(self, text: str) -> None:
        """Fails if someone else has written since `load`."""

    def confirm(self) -> None:
        """Fails as `save` would, and looks for a pause, but sends no text."""


class MemoryLedger:
    def __init__(self, text: str = "", pause: Pause | None = None) -> None:
        self._text, self.pause = text, pause

    def load(self) -> str:
        return self._text

    def save(self, text: str) -> None:
        self._text = text

    def confirm(self) -> None:
        pass


class ReadOnlyLedger:
    """Reads the real ledger and discards all writes, for a dry run."""

    def __init__(self, store: LedgerStore) -> None:
        self._store, self.load = store, store.load

    @property
    def pause(self) -> Pause | None:
        return self._store.pause

    def save(self, text: str) -> None:
        pass

    def confirm(self) -> None:
        pass
