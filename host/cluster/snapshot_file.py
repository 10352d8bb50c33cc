"""Reading what `kubectl get -o json` or `-o yaml` printed, and writing the same."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import msgspec

from host.cluster.decoding import kind_named, object_from_json, object_from_value
from host.cluster.objects import ApiObject, Kind
from host.cluster.snapshot import Snapshot
from host.cluster.store import Store
from host.errors import InputError
from host.files.reading import MIB, display_name, read_utf8
from host.files.yaml_documents import read_documents
from webhook_sdk.conform import ConformError, KeyPath, Problem

MAX_SNAPSHOT_BYTES = 4096 * MIB

_JSON_START = re.compile(rb'\s*(\[\s*)?(\{\s*"|[\]}])')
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
    items: list[msgspec.Raw] | None = None


_HEADER = msgspec.json.Decoder(_Header)
_TOP = msgspec.json.Decoder(_Header | list[msgspec.Raw])


def load_snapshot(path: str) -> Snapshot:
    """Raises InputError."""
    name, data = display_name(path), read_utf8(path, MAX_SNAPSHOT_BYTES)
    reader = _Reader(name, data)
    try:
        if _JSON_START.match(data):
            reader.read_json()
        else:
            reader.read_yaml()
    except RecursionError:
        raise InputError(f"{name}: is nested far deeper than any Kubernetes object") from None
    if not reader.recognised:
        raise InputError(
            f"{name}: holds no nodes or pods; make a snapshot with `descheduler-host snapshot`"
        )
    return reader.store.snapshot()


def encode_snapshot(items: Iterable[ApiObject]) -> Iterator[bytes]:
    """A List with one object on each line."""
    separator = b'{"apiVersion":"v1","kind":"List","items":[\n'
    for item in items:
        header = msgspec.json.encode({"apiVersion": item.API_VERSION, "kind": item.KIND})
        yield b"%s%s,%s" % (separator, header[:-1], msgspec.json.encode(item)[1:])
        separator = b",\n"
    yield b"\n]}\n" if separator == b",\n" else separator + b"]}\n"


class _Reader:
    def __init__(self, name: str, data: bytes) -> None:
        self._name, self._data = name, data
        self.store = Store()
        self.recognised = False

    def read_json(self) -> None:
        rest = memoryview(self._data)
        while rest:
            start, end = len(self._data) - len(rest), len(rest)
            try:
                try:
                    top = _TOP.decode(rest)
                except msgspec.DecodeError as error:
                    # Several outputs of kubectl, one after another.
                    if "trailing characters" not in str(error):
                        raise
                    end = _failing_byte(error, end) - 1
                    top = _TOP.decode(rest[:end])
            except msgspec.DecodeError as error:
                if _YAML_ONLY.search(self._data):
                    return self.read_yaml()
                line = self._data.count(b"\n", 0, start + _failing_byte(error, end)) + 1
                raise InputError(f"{self._name}:{line}: {error}") from None
            raw = msgspec.Raw(rest[:end])
            self._json_object(raw, _Header(items=top) if isinstance(top, list) else top, None)
            rest = rest[end:]
        return None

    def _json_object(self, raw: msgspec.Raw, header: _Header | None, implied: Kind | None) -> None:
        try:
            header = header or _HEADER.decode(raw)
            kind = self._classify(header, implied)
            if header.items is not None:
                for item in header.items:
                    self._json_object(item, None, kind)
            elif kind and not _is_list(header):
                self._put(object_from_json(raw, kind))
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

    def read_yaml(self) -> None:
        for number, document in enumerate(read_documents(self._data, self._name, with_lines=False)):
            try:
                self._yaml_object(document.value, (), None)
            except ConformError as error:
                located = next(islice(read_documents(self._data, self._name), number, None))
                raise InputError(located.locate(error.problems[0])) from None

    def _yaml_object(self, value: Any, path: KeyPath, implied: Kind | None) -> None:
        items = value if isinstance(value, list) else None
        kind = implied
        try:
            if isinstance(value, dict):
                metadata = value.get("metadata")
                more = metadata.get("continue") if isinstance(metadata, dict) else None
                header = _Header(value.get("kind"), value.get("apiVersion"), _ListMetadata(more))
                if isinstance(value.get("items"), list):
                    header.items, items = [], value["items"]
                kind = self._classify(header, implied)
                if kind and not _is_list(header):
                    self._put(object_from_value(value, kind))
            elif items is None:
                raise ConformError([Problem((), "is not an API object; use -o json or -o yaml")])
        except ConformError as error:
            first = error.problems[0]
            problem = Problem((*path, *first.path), first.message + _subject(value))
            raise ConformError([problem]) from None
        base = path if items is value else (*path, "items")
        for index, item in enumerate(items or ()):
            self._yaml_object(item, (*base, index), kind)

    def _classify(self, header: _Header, implied: Kind | None) -> Kind | None:
        """The kind of an object, or of the items of a typed list. None for what we do not use."""
        if not _is_list(header):
            if header.kind is None and implied is None:
                raise ConformError([Problem(("kind",), "this key is required")])
            return kind_named(header.kind, header.api_version) if header.kind else implied
        if header.metadata and header.metadata.more:
            message = "this is only the first page of a list, and a plan on it would mislead"
            raise ConformError([Problem(("metadata", "continue"), message)])
        self.recognised |= not header.items
        return kind_named(str(header.kind).removesuffix("List"), header.api_version)

    def _put(self, item: ApiObject) -> None:
        self.recognised = True
        if not self.store.put(item):
            message = "this object is listed twice, with different content"
            raise ConformError([Problem(("metadata", "name"), message)])


def _is_list(header: _Header) -> bool:
    return header.items is not None or str(header.kind).endswith("List")


def _failing_byte(error: msgspec.DecodeError, otherwise: int) -> int:
    match = _BYTE.search(str(error))
    return int(match[1]) if match else otherwise


def _subject(value: Any) -> str:
    metadata = value.get("metadata") if isinstance(value, dict) else None
    if not isinstance(metadata, dict) or "name" not in metadata:
        return ""
    return f" (in {value.get('kind', 'the object')} {json.dumps(metadata['name'])})"
