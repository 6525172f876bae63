"""The libraries that a shared library depends on."""

from __future__ import annotations

import itertools
import mmap
from collections.abc import Iterator
from pathlib import Path

from planrun.devicecode.binaries.byte_view import Budget, ByteView
from planrun.devicecode.binaries.model import BadBinary
from planrun.devicecode.binaries.sections import PE_MAGIC, read_elf

_DT_NEEDED = 1


def needed_libraries(path: Path) -> list[str]:
    """List what a 64-bit ELF or PE file links. Any other file, or one that cannot be read, links nothing."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
            data = ByteView(mapped, 0, len(mapped), Budget(len(mapped)))
            return list(_of_pe(data) if data.starts_with(PE_MAGIC) else _of_elf(data))
    except (OSError, ValueError, BadBinary):
        return []


def _of_elf(data: ByteView) -> Iterator[str]:
    sections = {section.name: section.data for section in read_elf(data).sections}
    if ".dynamic" in sections and ".dynstr" in sections:
        for offset in range(0, sections[".dynamic"].size, 16):
            tag, value = sections[".dynamic"].unpack("<qQ", offset, "the dynamic section")
            if tag == _DT_NEEDED:
                yield sections[".dynstr"].text(value)


def _of_pe(data: ByteView) -> Iterator[str]:
    (header_at,) = data.unpack("<I", 0x3C, "the DOS header")
    count, optional_size, imports = data.unpack("<6xH12xH2x120xI", header_at, "the PE header")
    table_at = header_at + 24 + optional_size
    sections = [data.unpack("<12xIII", table_at + 40 * index, "the section table") for index in range(count)]

    def at(address: int) -> ByteView:
        for start, size, offset in sections:
            if start <= address < start + size:
                return data.rest(offset + address - start)
        raise data.bad("corrupt: an import lies in no section")

    for index in itertools.count() if imports else ():
        (name,) = at(imports).unpack("<12xI", 20 * index, "the import table")
        if not name:
            return
        yield at(name).text(0)
