"""Reading and writing a Kubernetes List in JSON, without holding it all as Python objects."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

Json = dict[str, Any]


class _List(msgspec.Struct):
    items: list[msgspec.Raw]


class _Owner(msgspec.Struct):
    name: str


class _Metadata(msgspec.Struct, rename="camel"):
    name: str
    namespace: str = "default"
    labels: dict[str, str] = {}
    owner_references: list[_Owner] = []


class Head(msgspec.Struct):
    kind: str
    metadata: _Metadata


def read_items(file: Path) -> list[tuple[Head, msgspec.Raw]]:
    items = msgspec.json.decode(file.read_bytes(), type=_List).items
    return [(msgspec.json.decode(item, type=Head), item) for item in items]


def write_items(file: Path, items: Iterable[Json | msgspec.Raw]) -> Path:
    with file.open("wb") as output:
        output.write(b'{"apiVersion":"v1","kind":"List","items":[')
        for index, item in enumerate(items):
            output.write(b"," * bool(index) + msgspec.json.encode(item))
        output.write(b"]}\n")
    return file
