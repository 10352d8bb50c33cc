"""Reading what `kubectl get -o json` or `-o yaml` printed, and writing the same."""

import json
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from host.cluster.absent_kinds import note_absent_kinds
from host.cluster.builders import NOW
from host.cluster.case_cluster import CaseCluster
from host.cluster.decoding import kind_named, object_from_json, object_from_value, plain_value
from host.cluster.gathering import Gatherer
from host.cluster.grants import Grant
from host.cluster.objects import KINDS, ApiObject, Kind, Metadata, Node, Pod, SnapshotTime
from host.cluster.snapshot import Snapshot
from host.cluster.store import Store
from host.errors import InputError
from host.files.bundles import files_in_archive, files_in_folder, is_archive
from host.files.reading import MIB, display_name, read_bytes, to_utf8, unzipped
from host.files.syntax_advice import advice_on
from host.files.yaml_documents import read_documents
from host.logs import log
from webhook_sdk.conform import ConformError, KeyPath, Problem, conform, suggest

MAX_SNAPSHOT_BYTES = 4096 * MIB

# Finding the line of a fault in YAML means reading it again, at many times the memory.
_MOST_BYTES_TO_LOCATE = 16 * MIB
_YAML_BYTES_PER_SECOND = 5 * MIB
_SECONDS_WORTH_A_WARNING = 5
# kubectl prints no `---`, so in outputs joined with `>>` only a repeated key shows where one ends.
_read_yaml_objects = partial(read_documents, unique_keys={"apiVersion", "kind", "items"})
_HOW_TO_MAKE_ONE = "make a snapshot with `descheduler-host snapshot > cluster.json`"
_LOGS_IN_DUMP = (
    "has the logs of `kubectl cluster-info dump` between its lists; run that with "
    "--all-namespaces and --output-directory, or"
)
_API_KEYS = {"kind", "items", "metadata"}
_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_KIND_SPELLINGS = {
    name.lower(): name for kind in KINDS for name in (kind.KIND, f"{kind.KIND}List", "List")
}
_PHASES = ("Pending", "Running", "Succeeded", "Failed", "Unknown")

_JSON_START = re.compile(rb'\s*(\[\s*)?(\{\s*["}]|\])')
# JSON with comments, or with `---` between documents, is YAML.
_YAML_ONLY = re.compile(rb"^(---|[ \t]*#)", re.MULTILINE)
_BYTE = re.compile(r"\(byte (\d+)\)")


class _ListMetadata(msgspec.Struct, rename={"more": "continue"}):
    more: Any = None


class _Header(msgspec.Struct, rename="camel"):
    """Enough of an object to tell what it is. Its items stay undecoded."""

    kind: Any = None
    api_version: Any = None
    metadata: _ListMetadata | None = None
    items: msgspec.Raw = msgspec.Raw()
    evicted: msgspec.Raw = msgspec.Raw()


class _Type(NamedTuple):
    """What an object is, or what the items of a list are."""

    name: str
    api_version: Any
    # This is None unless the host itself reads the kind.
    kind: Kind | None


_HEADER = msgspec.json.Decoder(_Header)
_ITEMS = msgspec.json.Decoder(list[msgspec.Raw] | None)
_TOP = msgspec.json.Decoder(_Header | list[msgspec.Raw])


def load_snapshot(path: str, grants: Iterable[Grant] = ()) -> Snapshot:
    """Reads a snapshot from a file, a folder or an archive. Raises InputError."""
    name, reader = display_name(path), _Reader(grants)
    try:
        if path != "-" and os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on a long name
            reader.read_bundle(name, files_in_folder(path, MAX_SNAPSHOT_BYTES))
            return reader.snapshot(name)
        data = unzipped(read_bytes(path, MAX_SNAPSHOT_BYTES), MAX_SNAPSHOT_BYTES, name)
        if is_archive(data):
            reader.read_bundle(name, files_in_archive(name, data, MAX_SNAPSHOT_BYTES))
        else:
            reader.read(name, data := to_utf8(data, name))
        return reader.snapshot(name)
    except RecursionError:
        cause = "is nested far deeper than any Kubernetes object"
    except MemoryError:
        cause = "does not fit in memory; `descheduler-host snapshot` writes a far smaller one"
    raise InputError(f"{name}: {cause}")


def snapshot_from(values: list[Any], grants: Iterable[Grant]) -> Snapshot:
    """Makes a snapshot as if a file held these objects and lists. Raises InputError."""
    reader = _Reader(grants)
    try:
        reader.read_value(values, (), None)
    except ConformError as error:
        raise InputError(f"snapshot{error}") from None
    return reader.snapshot("snapshot")


def encode_snapshot(items: Iterable[ApiObject]) -> Iterator[bytes]:
    """A List with one object on each line."""
    separator = b'{"apiVersion":"v1","kind":"List","items":[\n'
    for item in items:
        header = msgspec.json.encode({"apiVersion": item.API_VERSION, "kind": item.KIND})
        yield b"%s%s,%s" % (separator, header[:-1], msgspec.json.encode(item)[1:])
        separator = b",\n"
    yield b"\n]}\n" if separator == b",\n" else separator + b"]}\n"


class _Reader:
    def __init__(self, grants: Iterable[Grant]) -> None:
        self._name, self._data = "snapshot", b""
        self._store, self._gatherer = Store(), Gatherer(grants)
        self._recognised = self._is_case = self._in_bundle = False
        self._listed: set[Kind] = set()
        self._odd_values: set[str] = set()
        # The files of a bundle that hold something else than API objects.
        self._foreign: dict[str, None] = {}

    def read(self, name: str, data: bytes) -> None:
        self._name, self._data = name, data
        if b"\n==== START logs for container " in data:
            raise InputError(f"{name}: {_LOGS_IN_DUMP} {_HOW_TO_MAKE_ONE}")
        if _JSON_START.match(data):
            self._read_json()
        else:
            self._read_yaml()

    def read_bundle(self, name: str, files: Iterable[tuple[str, bytes]]) -> None:
        """Reads the API objects among the files of a folder or an archive.

        A support bundle also holds its tool's own files. A damaged file is still an error.
        """
        self._in_bundle = True
        for file in files:
            self.read(*file)
        if foreign := [file.removeprefix(name).lstrip("/") for file in self._foreign]:
            more = f" and {len(foreign) - 5:,} more" if foreign[5:] else ""
            log.warning("%s: no API objects are in %s%s", name, ", ".join(foreign[:5]), more)

    def snapshot(self, name: str) -> Snapshot:
        if not self._recognised:
            raise InputError(f"{name}: holds no nodes or pods; {_HOW_TO_MAKE_ONE}")
        self._store.check_uids(name)
        if self._is_case:  # A case lists only what it is about, so no kind counts as absent.
            granted = self._gatherer.of_case()
        else:
            note_absent_kinds(self._store, self._listed)
            granted = self._gatherer.of_file(slim=bool(self._store.of_kind(SnapshotTime)))
        return replace(self._store.snapshot(), granted=granted)

    def _read_json(self) -> None:
        rest = memoryview(self._data)
        while rest:
            start, end = len(self._data) - len(rest), len(rest)
            try:
                try:
                    top = _TOP.decode(rest)
                except msgspec.DecodeError as error:
                    # The file may hold several outputs of kubectl, one after another.
                    if "trailing characters" not in str(error):
                        raise
                    end = _failing_byte(error, end) - 1
                    top = _TOP.decode(rest[:end])
            except msgspec.DecodeError as error:
                if _YAML_ONLY.search(self._data):
                    return self._read_yaml()
                row = self._data.count(b"\n", 0, start + _failing_byte(error, end))
                advice = advice_on(self._data, row)
                raise InputError(f"{self._name}:{row + 1}: {error}{advice}") from None
            if start == 0 and isinstance(top, _Header) and top.evicted:
                return self._read_case()
            self._json_document(msgspec.Raw(rest[:end]), top)
            rest = rest[end:]
        return None

    def _json_document(self, raw: msgspec.Raw, top: _Header | list[msgspec.Raw]) -> None:
        named = isinstance(top, _Header) and (top.kind or top.items)
        if self._in_bundle and not named and self._is_foreign(plain_value(raw)):
            return
        if isinstance(top, list):
            self._recognised |= not top
            for item in top:
                self._json_object(item, None, None)
        else:
            self._json_object(raw, top, None)

    def _json_object(self, raw: msgspec.Raw, header: _Header | None, implied: _Type | None) -> None:
        try:
            header = header or _HEADER.decode(raw)
            is_list, found = self._classify(header, bool(header.items), implied)
            if is_list:
                items = _ITEMS.decode(header.items or b"null")
                self._recognised |= not items
                for item in items or ():
                    self._json_object(item, None, found)
            elif found:
                if self._gatherer.wants(found.name, found.api_version):
                    self._gatherer.take(found.name, found.api_version, plain_value(raw))
                if found.kind:
                    self._put(object_from_json(raw, found.kind))
        except msgspec.ValidationError as error:
            raise self._json_error(raw, Problem((), f"is not an API object: {error}")) from None
        except ConformError as error:
            raise self._json_error(raw, error.problems[0]) from None

    def _json_error(self, raw: msgspec.Raw, problem: Problem) -> InputError:
        text = bytes(raw)
        first_line = self._data.count(b"\n", 0, self._data.find(text)) + 1
        if len(text) < MIB:
            for document in read_documents(text, self._name, first_line=first_line):
                return InputError(document.locate(problem) + _subject(document.value))
        return InputError(f"{self._name}:{first_line}: {problem}")

    def _read_yaml(self) -> None:
        if (seconds := len(self._data) // _YAML_BYTES_PER_SECOND) >= _SECONDS_WORTH_A_WARNING:
            message = "%s: reading this much YAML takes about %d s; JSON is many times faster"
            log.warning(message, self._name, seconds)
        documents = _read_yaml_objects(self._data, self._name, shrink=self._decoded_early)
        for number, document in enumerate(documents):
            if self._in_bundle and self._is_foreign(document.value):
                continue
            if number == 0 and isinstance(document.value, dict) and "evicted" in document.value:
                return self._read_case()
            try:
                _check_complete(document.value)
                self.read_value(document.value, (), None)
            except ConformError as error:
                if len(self._data) <= _MOST_BYTES_TO_LOCATE:
                    document = next(
                        islice(_read_yaml_objects(self._data, self._name), number, None)
                    )
                raise InputError(document.locate(error.problems[0])) from None
        return None

    def _read_case(self) -> None:
        """Reads the cluster of a case file, and ignores the case's other settings."""
        if self._in_bundle:
            self._foreign[self._name] = None
            return
        document, *others = read_documents(self._data, self._name)
        self._is_case = True
        if others:
            log.warning("%s: only the first of its %d cases is read", self._name, len(others) + 1)
        keys = document.value.keys() & CaseCluster.__struct_encode_fields__
        try:
            case = conform({key: document.value[key] for key in keys}, CaseCluster)
            now = case.now or NOW
            self._store.put(SnapshotTime(metadata=Metadata(name="case", creation_timestamp=now)))
            for index, item in enumerate(case.built(now)):
                later = index - len(case.nodes)
                self.read_value(item, ("nodes", index) if later < 0 else ("pods", later), None)
            for index, item in enumerate(case.objects):
                self.read_value(item, ("objects", index), None)
        except ConformError as error:
            raise InputError(document.locate(error.problems[0])) from None

    def read_value(self, value: Any, path: KeyPath, implied: _Type | None) -> None:
        """Stores an object, or every object of a list. Raises ConformError."""
        items = value if isinstance(value, list) else None
        found = implied
        try:
            if isinstance(value, ApiObject):
                self._put(value)
            elif isinstance(value, dict):
                metadata = value.get("metadata")
                more = metadata.get("continue") if isinstance(metadata, dict) else None
                header = _Header(value.get("kind"), value.get("apiVersion"), _ListMetadata(more))
                is_list, found = self._classify(header, "items" in value, implied)
                if is_list:
                    items = value.get("items")
                    if not isinstance(items, list | None):
                        raise ConformError([Problem(("items",), "expected a list")])
                    self._recognised |= not items
                elif found:
                    if self._gatherer.wants(found.name, found.api_version):
                        self._gatherer.take(found.name, found.api_version, value)
                    if found.kind:
                        self._put(object_from_value(value, found.kind))
            elif items is None:
                raise ConformError([Problem((), "is not an API object; use -o json or -o yaml")])
        except ConformError as error:
            first = error.problems[0]
            problem = Problem((*path, *first.path), first.message + _subject(value))
            raise ConformError([problem]) from None
        base = path if items is value else (*path, "items")
        for index, item in enumerate(items or ()):
            self.read_value(item, (*base, index), found)

    def _classify(
        self, header: _Header, has_items: bool, implied: _Type | None
    ) -> tuple[bool, _Type | None]:
        """Whether this is a list to look into, and its type or that of its items."""
        name, version = str(header.kind or ""), header.api_version
        if not name and implied:
            return False, implied
        if not name and not has_items:
            raise ConformError([Problem(("kind",), "this key is required")])
        if name and (not name.endswith("List") or self._gatherer.wants(name, version)):
            version = version or (implied and implied.api_version)
            return False, _Type(name, version, _checked_kind(name, version))
        found = None
        if name := name.removesuffix("List"):
            found = _Type(name, version, _checked_kind(name, version))
            if found.kind:
                self._listed.add(found.kind)
            if self._gatherer.wants(name, version):
                self._gatherer.note_list(name, version)
            elif not found.kind:
                return False, None
        if header.metadata and header.metadata.more:
            message = "this is only the first page of a list, and a plan on it would mislead"
            raise ConformError([Problem(("metadata", "continue"), message)])
        return True, found

    def _is_foreign(self, value: Any) -> bool:
        entries = value if isinstance(value, list) else [value]
        if any(isinstance(entry, dict) and entry.keys() & _API_KEYS for entry in entries):
            return False
        if value:
            self._foreign[self._name] = None
        return True

    def _decoded_early(self, item: Any) -> Any:
        """Decodes an item early to save memory.

        A faulty one stays, to be reported with its line.
        """
        if isinstance(item, dict) and "apiVersion" in item:
            named = item.get("kind"), item.get("apiVersion")
            if (kind := kind_named(*named)) and not self._gatherer.wants(*named):
                with suppress(ConformError):
                    return object_from_value(item, kind)
        return item

    def _put(self, item: ApiObject) -> None:
        self._recognised = True
        if not self._store.put(item):
            message = "this object is listed twice, with different content"
            raise ConformError([Problem(("metadata", "name"), message)])
        if isinstance(item, Node):
            for taint in item.spec.taints:
                self._warn_if_unknown(item, "taint effect", taint.effect, _EFFECTS)
        elif isinstance(item, Pod):
            self._warn_if_unknown(item, "phase", item.status.phase, _PHASES)

    def _warn_if_unknown(
        self, item: ApiObject, what: str, value: str, known: tuple[str, ...]
    ) -> None:
        """Warns of an unknown value. It is probably a typo, but Kubernetes may add values."""
        if value not in known and value not in self._odd_values:
            self._odd_values.add(value)
            subject = f"{self._name}: {item.KIND} {item.metadata.name}"
            log.warning("%s has the unknown %s %r; %s", subject, what, value, suggest(value, known))


def _check_complete(value: Any) -> None:
    """Refuses YAML that was cut off. kubectl sorts keys, so a whole list ends with `kind`."""
    is_list = isinstance(value, dict) and value.keys() >= {"apiVersion", "items"}
    if is_list and value.get("kind") in (None, "L", "Li", "Lis"):
        message = "this list does not end with `kind: List`, so it was probably cut off"
        raise ConformError([Problem(("items",), message)])


def _checked_kind(name: str, api_version: object) -> Kind | None:
    """Unknown kinds are skipped, so a mistyped one would silently lose a node or a budget."""
    if kind := kind_named(name, api_version):
        return kind
    letters = re.sub(r"\W", "", unicodedata.normalize("NFKC", name[:100])).lower()
    meant = _KIND_SPELLINGS.get(letters)
    if meant == "List" or (meant and kind_named(meant.removesuffix("List"), api_version)):
        raise ConformError([Problem(("kind",), f"unknown kind {name!r}; did you mean {meant}?")])
    return None


def _failing_byte(error: msgspec.DecodeError, otherwise: int) -> int:
    match = _BYTE.search(str(error))
    return int(match[1]) if match else otherwise


def _subject(value: Any) -> str:
    if isinstance(value, ApiObject):
        return f" (in {value.KIND} {json.dumps(value.metadata.name)})"
    metadata = value.get("metadata") if isinstance(value, dict) else None
    if not isinstance(metadata, dict) or not metadata.get("name"):
        return ""
    return f" (in {value.get('kind', 'the object')} {json.dumps(metadata['name'])})"
