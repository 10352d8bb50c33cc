"""From a path or standard input to UTF-8 bytes."""

import gzip
import io
import json
import sys
import zlib
from pathlib import Path
from typing import BinaryIO

from host.errors import InputError

MIB = 2**20
# JSON from a cluster shrinks about 50 times; only a file made to exhaust memory nears 1,000.
MAX_PACKING_RATIO = 500


def display_name(path: str) -> str:
    return "standard input" if path == "-" else path


def read_utf8(path: str, limit: int) -> bytes:
    """The content of a file, or of standard input for `-`, unzipped and re-encoded."""
    name = display_name(path)
    return to_utf8(unzipped(read_bytes(path, limit), limit, name), name)


def read_bytes(path: str, limit: int) -> bytes:
    name = display_name(path)
    try:
        if path == "-":
            data = _read_up_to(sys.stdin.buffer, limit, name)
        else:
            with Path(path).open("rb") as file:
                size = Path(path).stat().st_size
                if size > limit:
                    raise _too_large(name, limit)
                data = file.read() if size else _read_up_to(file, limit, name)
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror}") from None
    return data


def _read_up_to(stream: BinaryIO, limit: int, name: str) -> bytes:
    content = io.BytesIO()
    while chunk := stream.read(MIB):
        content.write(chunk)
        if content.tell() > limit:
            raise _too_large(name, limit)
    return content.getvalue()


def _too_large(name: str, limit: int) -> InputError:
    return InputError(f"{name}: is larger than the limit of {limit // MIB:,} MiB")


def most_unpacked(packed: int) -> int:
    return max(16 * MIB, packed * MAX_PACKING_RATIO)


def unzipped(data: bytes, limit: int, name: str) -> bytes:
    """Unpacks gzip, and returns other data as it is. A gzip bomb is stopped early."""
    if not data.startswith(b"\x1f\x8b"):
        return data
    packed, content = io.BytesIO(data), io.BytesIO()
    try:
        with gzip.open(packed) as stream:
            while content.write(stream.read(MIB)):
                if content.tell() > limit:
                    raise _too_large(name, limit)
                if content.tell() > (most := most_unpacked(packed.tell())):
                    raise _too_large(f"{name} (unzipped; at most {MAX_PACKING_RATIO} times)", most)
        return content.getvalue()
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name}: the gzip data is damaged or cut off: {error}") from None


def to_utf8(data: bytes, name: str) -> bytes:
    encoding = json.detect_encoding(data)
    if encoding == "utf-8" and data.isascii():
        return data  # A snapshot may be too large to copy.
    try:
        return data.decode(encoding).encode()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{name}:{line}: is not valid {error.encoding.upper()} text; save the file as UTF-8"
        ) from None
