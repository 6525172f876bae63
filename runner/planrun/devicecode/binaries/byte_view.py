"""Bounds-checked access to bytes that may be cut short, corrupt or made to exhaust a reader."""

from __future__ import annotations

import mmap
import struct
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from planrun.devicecode.binaries.model import BadBinary, OverBudget
from planrun.text import decode_output

CHUNK_BYTES = 1 << 20
_IN_MEMORY_BYTES = 16 << 20


class Budget:
    """Limits the work spent on one file. Its size is no bound, since tables can overlap and data can be compressed."""

    def __init__(self, file_size: int) -> None:
        self._records = 200_000 + file_size
        self._bytes = (512 << 20) + 300 * file_size

    def spend_records(self, count: int) -> None:
        self._records -= count
        if self._records < 0:
            raise OverBudget("it lists far more records than a file of its size can hold")

    def spend_bytes(self, count: int) -> None:
        self._bytes -= count
        if self._bytes < 0:
            raise OverBudget("its contents are far larger than a file of its size can hold")


@dataclass(frozen=True, slots=True)
class ByteView:
    """A slice of a buffer. Offsets count from its start, and nothing is copied until it is read."""

    buffer: bytes | mmap.mmap
    start: int
    size: int
    budget: Budget
    place: tuple[str, ...] = ()

    def bad(self, problem: str) -> BadBinary:
        """Make an error that says where in the file this view is."""
        return BadBinary(f"in {', '.join(self.place)}: {problem}" if self.place else problem)

    def inside(self, name: str) -> ByteView:
        """Return the same bytes, with `name` added to the location that errors show."""
        return replace(self, place=(*self.place, printable(name)))

    def part(self, offset: int, size: int, what: str) -> ByteView:
        """Return a slice of this view. `what` names it in the error if it does not fit."""
        self._require(offset, size, what)
        return ByteView(self.buffer, self.start + offset, size, self.budget, self.place)

    def rest(self, offset: int) -> ByteView:
        return self.part(offset, max(0, self.size - offset), "the data")

    def peek(self, size: int, offset: int = 0) -> bytes:
        """Read up to `size` bytes."""
        return self.buffer[self.start + offset : self.start + min(offset + size, self.size)]

    def starts_with(self, magic: bytes) -> bool:
        return self.peek(len(magic)) == magic

    def unpack(self, layout: str, offset: int, what: str) -> tuple[Any, ...]:
        self._require(offset, struct.calcsize(layout), what)
        self.budget.spend_records(1)
        return struct.unpack_from(layout, self.buffer, self.start + offset)

    def text(self, offset: int, limit: int = 256) -> str:
        """Read a string that ends with NUL or at `limit`."""
        return printable(decode_output(self.peek(limit, offset).partition(b"\0")[0]))

    def find(self, needle: bytes, offset: int = 0) -> int | None:
        found = self.buffer.find(needle, self.start + offset, self.start + self.size)
        self.budget.spend_bytes(max(0, (self.size if found < 0 else found - self.start) - offset))
        return None if found < 0 else found - self.start

    def skip_zeros(self, offset: int) -> int:
        while (block := self.peek(4096, offset)) and not block.lstrip(b"\0"):
            self.budget.spend_bytes(len(block))
            offset += len(block)
        return offset + len(block) - len(block.lstrip(b"\0"))

    def chunks(self) -> Iterator[bytes]:
        return (self.peek(CHUNK_BYTES, offset) for offset in range(0, self.size, CHUNK_BYTES))

    @contextmanager
    def expanded(self, chunks: Iterable[bytes], size: int) -> Iterator[ByteView]:
        """Return a view of decompressed data that must come to `size` bytes. Large data goes to disk."""
        self.budget.spend_bytes(size)
        checked = self._exactly(chunks, size)
        if size <= _IN_MEMORY_BYTES:
            yield ByteView(b"".join(checked), 0, size, self.budget, self.place)
            return
        with tempfile.TemporaryFile() as file:
            file.writelines(checked)
            file.flush()
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
                yield ByteView(mapped, 0, size, self.budget, self.place)

    def _exactly(self, chunks: Iterable[bytes], size: int) -> Iterator[bytes]:
        seen = 0
        for chunk in chunks:
            seen += len(chunk)
            if seen > size:
                break
            yield chunk
        if seen != size:
            raise self.bad(f"corrupt: the compressed data does not expand to the {size} bytes that its header gives")

    def _require(self, offset: int, size: int, what: str) -> None:
        if offset + size > self.size:
            raise self.bad(f"cut short or corrupt: {what} would end at byte {offset + size} of {self.size}")


def printable(name: str) -> str:
    """Replace the unprintable characters in a name that was read from a file."""
    return name if name.isprintable() else "".join(letter if letter.isprintable() else "?" for letter in name)
