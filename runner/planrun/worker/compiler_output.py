"""Captures a build's output, and finds the line that says why it failed."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import threading
from collections.abc import Iterator

_KEPT_BYTES = 1 << 20
_DRAIN_SECONDS = 2.0
_ANSI = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# In order of preference. MSVC translates the word "error", but not its code.
_ERROR_LINES = (
    re.compile(r": (fatal |catastrophic )?error( #?[\w-]+)? ?:|^\w+ (fatal|error) +:|: \D+ (C[1-3]|LNK[12])\d{3} ?:"),
    re.compile(r"undefined reference to|\bld[\w.]*: cannot find|: (command )?not found$|No such file or directory$"),
    re.compile(r"\berror\b ?:", re.IGNORECASE),
)
_FOLLOW_UP_ERROR = re.compile(r"^collect2: error|linker command failed")


def decode(output: bytes | bytearray) -> str:
    """Read what a program printed as UTF-8. A byte that is not valid becomes U+FFFD."""
    return output.decode("utf-8", "replace")


def first_error(output: str) -> str:
    """Return the line that best says why a build failed, or "" if no line looks like an error."""
    lines = [line.strip() for line in _ANSI.sub("", output).splitlines() if not _FOLLOW_UP_ERROR.search(line)]
    return next((line for pattern in _ERROR_LINES for line in lines if pattern.search(line)), "")


@contextlib.contextmanager
def copying_output() -> Iterator[bytearray]:
    """Capture the first MiB that this process and its children print. It still reaches the log as it comes."""
    kept = bytearray()
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    log = os.dup(1)
    reading, writing = os.pipe()

    def copy() -> None:
        with open(log, "wb") as target, open(reading, "rb", buffering=0) as source:
            while chunk := source.read(1 << 16):
                kept.extend(chunk[: _KEPT_BYTES - len(kept)])
                target.write(chunk)
                target.flush()

    copier = threading.Thread(target=copy, daemon=True)
    copier.start()
    for descriptor in saved:
        os.dup2(writing, descriptor)
    os.close(writing)
    try:
        yield kept
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        for descriptor, original in saved.items():
            os.dup2(original, descriptor)
            os.close(original)
        copier.join(_DRAIN_SECONDS)  # a compiler's server may never close the pipe
