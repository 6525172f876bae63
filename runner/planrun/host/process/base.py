"""What every launcher offers, and the words for commands and their exit codes."""

from __future__ import annotations

import re
import shlex
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from planrun.host import OS_NAME
from planrun.host.environment import Environment

Sink = Callable[[bytes], None]

_WINDOWS_CRASHES = {
    0xC0000005: "access violation",
    0xC000001D: "illegal instruction",
    0xC0000094: "integer division by zero",
    0xC00000FD: "stack overflow",
    0xC0000135: "a DLL was not found",
    0xC0000139: "an entry point was not found in a DLL",
    0xC000013A: "Ctrl-C",
    0xC0000142: "a DLL failed to initialise",
    0xC0000374: "heap corruption",
    0xC0000409: "abort or stack buffer overrun",
}
_NOT_STARTED = (126, 127, 9009, 0xC0000135)  # 9009 is cmd.exe's


class Command(NamedTuple):
    argv: Sequence[str]  # argv[0] is a full path
    env: Environment
    cwd: Path
    command_line: str = ""  # Windows only: given to CreateProcess as it is, since cmd.exe does not follow argv's rules
    may_detach: bool = False  # Linux only: if it exits with 0, what it leaves running takes its place


class Child(Protocol):
    """A running process tree. Its stdin is empty."""

    detached: bool  # see Command.may_detach; it then ends when all that it left have ended, or one of them fails

    def wait(self, seconds: float) -> int | None:
        """Pass output to the sinks for up to `seconds`. If the process ends, end its tree and return its exit code."""

    def kill(self) -> None:
        """End the whole tree, and pass on the output that is left."""


class Launcher(Protocol):
    """Starts children, from any thread. They all die with this process, however it ends."""

    def start(self, command: Command, stdout: Sink, stderr: Sink) -> Child:
        """Start a command. Raise OSError if the program cannot be started."""

    def close(self) -> None: ...


def crash_name(code: int) -> str | None:
    """Name the signal or Windows exception that an exit code stands for, if any."""
    if -signal.NSIG < code < 0 and sys.platform != "win32":
        try:
            return f"{signal.Signals(-code).name} ({signal.strsignal(-code)})"
        except ValueError:
            return f"signal {-code}"
    status = code & 0xFFFFFFFF
    if status >> 28 == 0xC:
        return f"0x{status:08X} ({_WINDOWS_CRASHES.get(status, 'a Windows exception')})"
    return None


def has_crashed(code: int) -> bool:
    """Return whether an exit code is that of a crash, or what a shell gives for one."""
    return bool(crash_name(code) or _relayed_crash(code))


def could_not_start(code: int) -> bool:
    """Return whether an exit code is what a shell or the loader gives for a program that it cannot find or start."""
    return code & 0xFFFFFFFF in _NOT_STARTED


def _relayed_crash(code: int) -> str | None:
    return crash_name(128 - code) if 128 < code < 128 + 32 else None


def describe_exit(code: int) -> str:
    """Return how a process ended, in words that follow its name."""
    if crash := crash_name(code):
        return f"crashed with {crash}"
    if relayed := _relayed_crash(code):
        return f"exited with code {code}, which a shell gives for {relayed}"
    return f"exited with code {code}"


def show_command(argv: Sequence[str], os_name: str = OS_NAME) -> str:
    """Return a command as one would type it on that system."""
    return " ".join(map(_typed_on_windows, argv)) if os_name == "windows" else shlex.join(argv)


def _typed_on_windows(word: str) -> str:
    quoted = subprocess.list2cmdline([word])
    if quoted.startswith('"') or not re.search(r"[&|<>^;()]", word):
        return quoted
    return '"' + re.sub(r"\\+$", r"\g<0>\g<0>", quoted) + '"'  # a shell would act on these, though a program would not
