"""Keeping a step's output in bounded memory and disk."""

from __future__ import annotations

import contextlib
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import BinaryIO

from planrun.host.process.base import Sink
from planrun.host.redaction import PieceStream, Redactor
from planrun.text import decode_output, strip_ansi

HEAD_BYTES = TAIL_BYTES = 2 << 20
_BACKLOG_BYTES = 2 * TAIL_BYTES  # redaction shortens it, and it must still fill the tail
_TAIL_REFRESH_SECONDS = 1.0


def as_text(data: bytes) -> str:
    """Return output as a person reads it: decoded, with plain line ends and no colour codes."""
    text = decode_output(data)
    if "\r" in text:  # one character is found many times faster than two
        text = text.replace("\r\n", "\n")
    return strip_ansi(text)


class Tail:
    """The last `limit` bytes written."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._chunks: deque[bytes] = deque()
        self._size = self.written = 0

    def write(self, data: bytes) -> None:
        self._chunks.append(data)
        self._size += len(data)
        self.written += len(data)
        while self._size - len(self._chunks[0]) >= self._limit:
            self._size -= len(self._chunks.popleft())

    def whole_writes(self) -> bytes:
        """Return at least the last `limit` bytes, from the start of a write on."""
        return b"".join(self._chunks)

    def last(self, count: int) -> bytes:
        return b"".join(self._chunks)[-min(count, self._limit) :] if count else b""

    def text(self) -> str:
        return as_text(self.last(self._limit))


class StepLog:
    """A step's commands and redacted output: the first and the last 2 MiB.

    The file is made when there is something to read.
    """

    def __init__(self, open_file: Callable[[], tuple[BinaryIO, str]], redactor: Redactor) -> None:
        self.name = ""
        self.error: OSError | None = None
        self._open_file = open_file
        self._redactor = redactor
        self._file: BinaryIO | None = None
        self._unwritten = b""
        self._streams: list[PieceStream] = []
        self._head_size = self._overflow = self._saved_overflow = 0
        self._refreshed = 0.0
        self._first = bytearray()  # these two hold output only, since a script's own text is no evidence
        self._recent = Tail(TAIL_BYTES)
        self._attempt_size = 0
        self._backlog = Tail(_BACKLOG_BYTES)  # not redacted yet
        self._is_withholding = False

    def stream(self, also: Sink | None) -> Sink:
        """Return a sink for one stream of one command. `also` gets the bytes unredacted."""
        stream = PieceStream(self._redactor, self._take)
        self._streams.append(stream)
        if also is None:
            return stream.write

        def both(data: bytes) -> None:
            stream.write(data)
            also(data)

        return both

    @contextlib.contextmanager
    def withholding(self) -> Iterator[None]:
        """Keep output back until the block ends, for a command whose secrets are known only once it has run."""
        self._is_withholding = True
        try:
            yield
        finally:
            self._is_withholding = False
            self._clear_backlog()

    def write_command(self, command: str) -> None:
        self.write_note("$ " + command.rstrip("\n").replace("\n", "\n  "))

    def write_note(self, note: str) -> None:
        """Add a line of planrun's own. That alone does not create the file."""
        self._flush_streams()
        self._unwritten += self._encoded(note)

    def write_line(self, line: str) -> None:
        self._flush_streams()
        self._output(self._encoded(line))

    def catch_up(self) -> None:
        """Write out the end of a burst of output once it stops, since the last lines before a hang matter most."""
        if self._is_refresh_due():
            self._clear_backlog()
        if self._overflow > self._saved_overflow:
            self._save(b"")

    def new_attempt(self) -> None:
        self._flush_streams()
        self._first.clear()
        self._attempt_size = 0

    def end(self, count: int) -> str:
        """Return the last attempt's last whole lines, within `count` bytes."""
        self._clear_backlog()
        data = self._recent.last(min(count, self._attempt_size))
        if self._attempt_size > count:
            data = data.partition(b"\n")[2] or data
        return as_text(data).rstrip() if data else ""

    def evidence(self) -> str:
        """Return all that was kept of the last attempt's output."""
        self._clear_backlog()
        return as_text(bytes(self._first) + self._recent.last(self._attempt_size - len(self._first)))

    def close(self, keep: bool) -> None:
        """Finish the file. With `keep`, there is one even if nothing was printed."""
        self._flush_streams()
        self._streams.clear()
        if keep or self._file:
            self._save(b"", final=True)
        if self._file:
            with contextlib.suppress(OSError):  # a failed write is in `error` already
                self._file.close()

    def _encoded(self, line: str) -> bytes:
        return self._redactor.text(line).encode("utf-8", "backslashreplace") + b"\n"

    def _flush_streams(self) -> None:
        for stream in self._streams:
            stream.flush()
        self._clear_backlog()

    def _take(self, piece: bytes) -> None:
        """Redact a piece of output. During a burst that is put off, since most of it will be dropped."""
        self._backlog.write(piece)
        if len(self._first) < HEAD_BYTES or self._is_refresh_due():
            self._clear_backlog()

    def _clear_backlog(self) -> None:
        if self._backlog.written and not self._is_withholding:
            backlog, self._backlog = self._backlog, Tail(_BACKLOG_BYTES)
            kept = backlog.whole_writes()
            self._overflow += backlog.written - len(kept)
            self._attempt_size += backlog.written - len(kept)
            self._output(self._redactor.data(kept))

    def _is_refresh_due(self) -> bool:
        return time.monotonic() - self._refreshed > _TAIL_REFRESH_SECONDS

    def _output(self, data: bytes) -> None:
        self._first += data[: HEAD_BYTES - len(self._first)]
        self._recent.write(data)
        self._attempt_size += len(data)
        self._save(data)

    def _save(self, data: bytes, final: bool = False) -> None:
        if self.error:
            return
        try:
            if self._file is None:
                self._file, self.name = self._open_file()
            room = max(0, HEAD_BYTES - self._head_size)
            if room:
                self._head_size += self._file.write(self._unwritten + data[:room])
            self._unwritten = b""
            self._overflow += max(0, len(data) - room)
            if self._overflow and (final or self._is_refresh_due()):
                self._rewrite_tail(self._file)
            self._file.flush()  # so that a SIGKILL loses nothing
        except OSError as error:
            self.error = error

    def _rewrite_tail(self, file: BinaryIO) -> None:
        left_out = self._overflow - TAIL_BYTES
        marker = f"\n[planrun left out {left_out:,} bytes here]\n".encode() if left_out > 0 else b""
        file.seek(self._head_size)
        file.write(marker + self._recent.last(self._overflow))
        self._refreshed, self._saved_overflow = time.monotonic(), self._overflow
