"""From JSON or plain values to slim API objects."""

import re
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from host.cluster.objects import KINDS, ApiObject, Kind
from host.text import printable
from webhook_sdk.conform import Conformer, ConformError, KeyPath

T = TypeVar("T")

_ANY = msgspec.json.Decoder(float_hook=float)
# The API server writes years that RFC 3339 and Python do not have.
_DISTANT_TIME = re.compile(r"(?:(?P<past>0000|-\d{4,})|\d{5,})-\d\d-\d\dT\d\d:\d\d:\d\d\S+")
_EARLIEST, _LATEST = "0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z"
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|(?P<open>[\[{])|(?P<close>[\]}])')
_DEEPEST_KEPT = 100


class _LikeTheApiServer(Conformer):
    """Skips unknown keys, and reads a distant time as the nearest one that Python has."""

    def unknown_key(self, path: KeyPath, known: list[str], record: type) -> None:
        return None

    def _clean(self, value: Any, expected: inspect.Type, path: KeyPath) -> Any:
        if _is_time(expected) and (distant := _DISTANT_TIME.fullmatch(str(value))):
            return _EARLIEST if distant["past"] else _LATEST
        return super()._clean(value, expected, path)


def _is_time(expected: inspect.Type) -> bool:
    options = expected.types if isinstance(expected, inspect.UnionType) else (expected,)
    return any(isinstance(option, inspect.DateTimeType) for option in options)


def kind_named(kind: object, api_version: object) -> Kind | None:
    """Finds the kind that the host reads under this name.

    Other API groups have kinds called Node too, so the group must agree where it is given.
    """
    for known in KINDS:
        if kind == known.KIND:
            group = str(api_version or known.API_VERSION).rpartition("/")[0]
            if group == known.API_VERSION.rpartition("/")[0]:
                return known
    return None


def object_from_value(value: object, kind: Kind) -> ApiObject:
    """Converts a plain value to an object of this kind. Raises ConformError."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError:
        # The slow way reads null as absent, as the API server does, and explains real faults.
        return _LikeTheApiServer().convert(value, kind)


def object_from_json(data: msgspec.Raw, kind: Kind) -> ApiObject:
    """Decodes JSON to an object of this kind. Raises ConformError."""
    try:
        return decode_at_any_depth(_decoder(kind), data)
    except msgspec.ValidationError:
        return object_from_value(plain_value(data), kind)


def plain_value(data: msgspec.Raw) -> Any:
    return decode_at_any_depth(_ANY, data)


def served_object(data: msgspec.Raw, kind: Kind) -> ApiObject:
    """Decodes an object from the API server.

    Nobody can correct what a server sends, so faulty fields are dropped and the rest is marked.

    Raises ConformError if not even the object's identity is left.
    """
    try:
        return object_from_json(data, kind)
    except ConformError as error:
        value = plain_value(data)
        if not isinstance(value, dict) or not isinstance(value.get("metadata"), dict):
            raise
        value["metadata"]["unreadable"] = printable(str(error.problems[0]), 200)
        while True:
            try:
                return object_from_value(value | {"spec": value.get("spec") or {}}, kind)
            except ConformError as remaining:
                if not _drop(value, remaining.problems[0].path):
                    raise error from None


def _drop(value: dict[Any, Any], path: KeyPath) -> bool:
    """Remove a whole field, such as `spec.affinity`: a part of one could mean something else."""
    section = value.get(path[0])
    if isinstance(section, dict) and path[1:] and path[1] in section:
        del section[path[1]]
        return True
    return value.pop(path[0], None) is not None


def decode_at_any_depth(
    decoder: msgspec.json.Decoder[T], data: bytes | bytearray | msgspec.Raw
) -> T:
    """Decodes JSON, however deeply it is nested.

    Anyone who can write an object can nest its `managedFields` deeper than Python recurses.
    """
    try:
        return decoder.decode(data)
    except RecursionError:
        return decoder.decode(_without_deep_values(bytes(data)))


def _without_deep_values(data: bytes) -> bytes:
    kept, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(data):
        if token.lastgroup == "open":
            depth += 1
            if depth == _DEEPEST_KEPT:
                kept.append(data[start : token.start()])
        elif token.lastgroup == "close":
            if depth == _DEEPEST_KEPT:
                start = token.end()
            depth -= 1
    return b"null".join([*kept, data[start:]]) if depth == 0 else data


@cache
def _decoder(kind: Kind) -> msgspec.json.Decoder[ApiObject]:
    return msgspec.json.Decoder(kind)
