"""When a cycle writes the ledger, and what gives way when it is full."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice

import msgspec
from msgspec.structs import replace

from host.cycle.ledger.content import Content, Entry, decode, encode
from host.cycle.ledger.records import SurgeRecord
from host.cycle.ledger.stores import LedgerError, LedgerStore
from host.cycle.move import Undo
from host.cycle.report import Code, Refused

# A ConfigMap holds 1 MiB.
MAX_LEDGER_BYTES = 900_000
# etcd keeps each version of the ledger whole, so a large one is written once for several evictions.
BYTES_PER_RESERVED_EVICTION = 8000
RESERVATION_SECONDS = 30
# The write before an eviction holds only this many of the moves that merely await a landing, so
# that following them slows no eviction.
LANDINGS_WRITTEN_AHEAD = 20
MAX_LANDINGS = 500
# A group or a member takes about this much, with ordinary names and without its reason and targets.
RECORD_BYTES = 600
_REASON_AND_TARGETS_BYTES = 100


class Ledger:
    """The ledger during one cycle. Text that cannot be understood is never overwritten."""

    def __init__(self, store: LedgerStore) -> None:
        self._store, self._saved, self.content = store, "", Content()
        # Once either is set, nothing more is evicted in this cycle. A pause leaves it writable.
        self.failure: Refused | None = None
        self.paused: Refused | None = None
        # The pods whose eviction the stored text counts in advance, and until when it does.
        self._reserved: set[str] = set()
        self._reserved_until = 0.0
        # By their keys, the moves and groups as the stored text has them.
        self._written: dict[str, object] = {}
        self._surges_to_skip = 0
        self.was_read = False
        try:
            self._saved, self.was_read = store.load(), True
            self._note_pause()
            self.content = decode(self._saved)
        except LedgerError as error:
            self.failure = Refused(Code.LEDGER_UNAVAILABLE, str(error))

    @property
    def room_for_groups(self) -> int:
        """How many bytes new groups may take. Some room is kept for their evictions."""
        return MAX_LEDGER_BYTES * 3 // 4 - len(encode(replace(self.content, decisions={}), 0))

    @property
    def room_for_group_entries(self) -> int:
        return max(self.room_for_groups // (RECORD_BYTES + _REASON_AND_TARGETS_BYTES), 0)

    def persist(self, key: str, record: object) -> Refused | None:
        """Stores a record before its next action. Several groups can share one write."""
        if self._written.get(key) == record:
            return self._confirm()
        # A later run can find a surge by the mark on its pod, so a large ledger is not written for
        # every surge.
        if isinstance(record, SurgeRecord) and not record.handover and self._surges_to_skip:
            self._surges_to_skip -= 1
            return self._confirm()
        return self._write_ahead(())

    def _confirm(self) -> Refused | None:
        self._use_store(self._store.confirm)
        return self.paused or self.failure

    def _write_ahead(self, entries: Sequence[Entry]) -> Refused | None:
        """Saving also proves that the ledger can be written, and that no one else is using it."""
        if len(text := self._encoded(entries, LANDINGS_WRITTEN_AHEAD)) > MAX_LEDGER_BYTES:
            message = "the ledger is full until older evictions expire"
            return Refused(Code.LEDGER_UNAVAILABLE, message)
        self._write(text)
        return self.paused or self.failure

    def reserve(self, moves: Iterator[tuple[str, list[Entry]]], now: float) -> Refused | None:
        """Counts an eviction in the stored ledger before it is sent.

        `moves` yields the UID and entries of this move first, and then those of the likely next
        ones.
        """
        uid, entries = next(moves)
        if uid in self._reserved and now < self._reserved_until:
            return self._confirm()
        ahead = dict(islice(moves, len(self._saved) // BYTES_PER_RESERVED_EVICTION))
        if ahead and not self._write_ahead([*entries, *chain.from_iterable(ahead.values())]):
            self._reserved, self._reserved_until = set(ahead), now + RESERVATION_SECONDS
            return None
        return self._write_ahead(entries)

    def save(self) -> None:
        if (text := self._encoded((), MAX_LANDINGS)) != self._saved:
            self._write(text)

    def checkpoint(self) -> Undo:
        """Sends all changes to a copy of the content, until the undo is called."""
        original, self.content = self.content, decode(encode(self.content, MAX_LANDINGS))
        return lambda: setattr(self, "content", original)

    def _encoded(self, ahead: Sequence[Entry], landings: int) -> str:
        content = replace(self.content, evictions=[*self.content.evictions, *ahead])
        if len(text := encode(content, landings)) <= MAX_LEDGER_BYTES:
            return text
        content = replace(content, decisions={})  # Past decisions give way to evictions.
        if len(text := encode(content, 0)) <= MAX_LEDGER_BYTES:
            return text
        # Evacuations that others began can be any number, and are found again by their annotation.
        ours = {uid: r for uid, r in content.open_moves.items() if r.eviction.strategy}
        return encode(replace(content, open_moves=ours, nodes=msgspec.UNSET), 0)

    def _write(self, text: str) -> None:
        self._reserved = set()
        self._written = {**self.content.open_moves, **self.content.groups}
        self._surges_to_skip = len(text) // BYTES_PER_RESERVED_EVICTION
        self._use_store(lambda: self._store.save(text))
        self._saved = self._saved if self.failure else text

    def _use_store(self, request: Callable[[], None]) -> None:
        try:
            if self.failure is None:
                request()
                self._note_pause()
        except LedgerError as error:
            self.failure = Refused(Code.LEDGER_UNAVAILABLE, str(error))

    def _note_pause(self) -> None:
        if pause := self._store.pause:
            self.paused = Refused(Code.PAUSED, f"evictions are {pause}")
