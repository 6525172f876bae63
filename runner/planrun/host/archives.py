"""Reading through compressed files and archives, which are known by their first bytes."""

from __future__ import annotations

import importlib
import re
from collections.abc import Collection, Iterator
from typing import IO

from planrun.errors import PlanrunError

BLOCK_BYTES = 1 << 22
READABLE = {"gzip": "gzip", "zip": "zipfile", "bzip2": "bz2", "xz": "lzma", "zstd": "zstandard"}  # by these modules
_DEEPEST_NESTING = 3
_MAGIC = {
    "gzip": rb"\x1f\x8b\x08",
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "bzip2": rb"BZh\d1AY&SY",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "tar": rb"(?s).{257}ustar[\0 ]",
    "7z": rb"7z\xbc\xaf\x27\x1c",
    "RAR": rb"Rar!\x1a\x07",
    "LZ4": rb"\x04\x22\x4d\x18",
    "PDF": rb"%PDF-\d",
    "PNG": rb"\x89PNG",
    "JPEG": rb"\xff\xd8\xff",
}


class BrokenArchive(PlanrunError):
    """It is cut short, corrupt or encrypted."""


def container_of(start: bytes) -> str:
    """Name the format of a file that starts with these bytes. Return "" if it is none of the known ones."""
    return next((name for name, magic in _MAGIC.items() if re.match(magic, start)), "")


def unpacked(file: IO[bytes], opened: Collection[str] = READABLE, depth: int = 0) -> Iterator[tuple[str, bytes]]:
    """Yield a seekable file in blocks, or what it holds if it is in one of the `opened` formats.

    Each block comes with the name of the container that was left closed around it, if any. An empty one ends a file.
    """
    block = file.read(BLOCK_BYTES)
    container = container_of(block)
    if container not in opened or depth == _DEEPEST_NESTING:
        while block:
            yield container, block
            block = file.read(BLOCK_BYTES)
        yield container, b""
        return
    file.seek(0)
    try:
        module = importlib.import_module(READABLE[container])
        archive = module.ZipFile(file) if container == "zip" else None
        for member in map(archive.open, archive.infolist()) if archive else [module.open(file, "rb")]:
            yield from unpacked(member, opened, depth + 1)
    except BrokenArchive:
        raise
    except Exception as error:  # each module has several of its own
        raise BrokenArchive(f"the {container} file cannot be unpacked: {error}") from None
