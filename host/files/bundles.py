"""The JSON and YAML files in a folder or an archive. Nothing is ever unpacked to disk."""

import io
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from host.errors import InputError
from host.files.reading import MAX_PACKING_RATIO, MIB, most_unpacked, read_bytes, to_utf8, unzipped

MAX_ENTRIES = 100_000

_DOCUMENT = re.compile(r"\.(json|ya?ml)(\.gz)?$", re.IGNORECASE)
# macOS adds `._` files to archives, and a mounted volume holds each file again under `..data`.
_HIDDEN = re.compile(r"(^|/)\.(?!\.?/)")
_ARCHIVE = re.compile(rb"PK\x03\x04|.{257}ustar(\x0000|  \x00)", re.DOTALL)
_OTHER_PACKING = re.compile(rb"\xfd7zXZ\x00|BZh\d1AY&SY|\x28\xb5\x2f\xfd|7z\xbc\xaf")
_DAMAGE = (
    tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError,
)  # fmt: skip


class _Entry(NamedTuple):
    name: str
    size: int
    # This is None for anything but a plain file.
    read: Callable[[], bytes] | None


def is_archive(data: bytes) -> bool:
    return bool(_ARCHIVE.match(data) or _OTHER_PACKING.match(data))


def files_in_folder(folder: str, limit: int) -> Iterator[tuple[str, bytes]]:
    """Yields each file's name and its content as UTF-8. Raises InputError."""
    try:
        yield from _documents(folder, _walk(folder, limit), limit, "")
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}") from None


def files_in_archive(name: str, data: bytes, limit: int) -> Iterator[tuple[str, bytes]]:
    """Yields each file's name and its content as UTF-8. Raises InputError."""
    if _OTHER_PACKING.match(data):
        raise InputError(f"{name}: only tar, tar.gz and zip are read; unpack it first")
    entries = _unzip(data) if data.startswith(b"PK\x03\x04") else _untar(data)
    most = min(limit, most_unpacked(len(data)))
    note = f" when unpacked (at most {MAX_PACKING_RATIO} times its size)" if most < limit else ""
    try:
        yield from _documents(name, entries, most, note)
    except _DAMAGE as error:
        raise InputError(f"{name}: the archive is damaged or cut off: {error}") from None


def _documents(
    source: str, entries: Iterator[_Entry], limit: int, note: str
) -> Iterator[tuple[str, bytes]]:
    """The sizes are added up before anything is read."""
    too_large = InputError(f"{source}: is larger than the limit of {limit // MIB:,} MiB{note}")
    wanted, total = [], 0
    for count, entry in enumerate(entries):
        if count == MAX_ENTRIES:
            raise InputError(f"{source}: has more than the limit of {MAX_ENTRIES:,} entries")
        if entry.read and _DOCUMENT.search(entry.name) and not _HIDDEN.search(entry.name):
            wanted.append((entry.name, entry.size, entry.read))
            total += entry.size
    for path, size, read in sorted(wanted, key=lambda found: found[0]):
        if total > limit:
            raise too_large
        name = f"{source.rstrip('/')}/{path.removeprefix('./')}"
        data = unzipped(read(), limit, name)
        total += len(data) - size
        yield name, to_utf8(data, name)


def _walk(folder: str, limit: int) -> Iterator[_Entry]:
    def fail(error: OSError) -> None:
        raise error

    for parent, folders, files in os.walk(folder, onerror=fail):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield _Entry(parent, 0, None)
        for path in (Path(parent, name) for name in files):
            # A pipe would never end.
            if _DOCUMENT.search(path.name) and path.is_file():
                read = partial(read_bytes, str(path), limit)
                yield _Entry(path.relative_to(folder).as_posix(), path.stat().st_size, read)
            else:
                yield _Entry(path.name, 0, None)


def _untar(data: bytes) -> Iterator[_Entry]:
    def read(member: tarfile.TarInfo) -> bytes:
        file = archive.extractfile(member)
        return file.read() if file else b""

    archive = tarfile.TarFile(fileobj=io.BytesIO(data))
    for member in archive:
        yield _Entry(member.name, member.size, partial(read, member) if member.isfile() else None)
    # tarfile takes a cut between two files, or a damaged header, for the end.
    if data[archive.offset : archive.offset + tarfile.BLOCKSIZE] != bytes(tarfile.BLOCKSIZE):
        raise EOFError("its end is missing")


def _unzip(data: bytes) -> Iterator[_Entry]:
    def read(member: zipfile.ZipInfo) -> bytes:
        # With the other methods, zipfile does not stop at the size that it is asked for.
        plain = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        if not plain or member.flag_bits & 1:
            raise NotImplementedError(f"{member.filename} is encrypted or oddly packed; unpack it")
        with archive.open(member) as file:
            return file.read(member.file_size)

    archive = zipfile.ZipFile(io.BytesIO(data))
    for member in archive.infolist():
        yield _Entry(member.filename, member.file_size, partial(read, member))
