"""Asking a vendor's tool, which on a sick machine may hang, crash or print anything."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from planrun.host.environment import EnvChange, Environment
from planrun.host.process import new_launcher
from planrun.host.process.base import Command, describe_exit
from planrun.text import decode_output, strip_ansi

# Without persistence mode, nvidia-smi takes a second or two for each card.
TIMEOUT_SECONDS = 30.0
_KEPT_BYTES = 4 << 20


class Answer(NamedTuple):
    """What a tool printed, and how it ended."""

    text: str  # stdout and stderr
    trouble: str = ""  # how it failed; empty for exit code 0
    timed_out: bool = False


def ask(program: str, arguments: Sequence[str], env: Environment, masks: Sequence[str]) -> Answer:
    """Run a tool without its vendor's masks, so that it lists every GPU and its numbers are the ones that masks use."""
    streams = bytearray(), bytearray()

    def keep(stream: bytearray, data: bytes) -> None:
        stream += data[: _KEPT_BYTES - len(stream)]

    command = Command([program, *arguments], env.apply(EnvChange(unset=masks)), Path(program).parent)
    try:
        with closing(new_launcher()) as launcher:
            child = launcher.start(command, lambda data: keep(streams[0], data), lambda data: keep(streams[1], data))
            if (code := child.wait(TIMEOUT_SECONDS)) is None:
                child.kill()
    except OSError as error:
        return Answer("", f"cannot be started: {error.strerror or error}")
    text = strip_ansi(decode_output(b"\n".join(streams))).replace("\r", "").strip()
    if code is None:
        return Answer(text, f"gave no answer in {TIMEOUT_SECONDS:g} s", timed_out=True)
    return Answer(text, describe_exit(code) if code else "")


def number(text: str, base: int = 10) -> int:
    """Read a field as a number. Return 0 if it holds `[N/A]` or the like."""
    try:
        return max(0, int(text[:40], base))
    except ValueError:
        return 0
