"""Running a .bat or .cmd file with arguments. cmd.exe reads them, and it does not follow argv's quoting."""

from __future__ import annotations

import errno
import ntpath
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from planrun.host.shells import Launch

MAX_LINE = 8191
# /d: no AutoRun commands; /e:on and /v:off: whatever the registry says; /s: strip just the outer quotes.
_CMD_OPTIONS = ("/d", "/e:on", "/v:off", "/s", "/c")
PLAIN_WORD = re.compile(r"[\w.+:/\\@#$-]+")
_PLAIN_OPTION = re.compile(rf"{PLAIN_WORD.pattern}={PLAIN_WORD.pattern}")
_NEVER_LITERAL = re.compile(r'["%\x00-\x08\x0a-\x1f]')


def system_program(name: str) -> str:
    return ntpath.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32", name)


def cmd_program() -> str:
    """Return the path of cmd.exe. COMSPEC may name another shell."""
    return system_program("cmd.exe")


def cmd_launch(command: str, variables: Mapping[str, str], proof: Path | None = None) -> Launch:
    """Return how to run a line of cmd.exe's own syntax."""
    return Launch([cmd_program(), *_CMD_OPTIONS, command], variables, _cmd_command_line(command), proof)


def _cmd_command_line(command: str) -> str:
    return f'"{cmd_program()}" {" ".join(_CMD_OPTIONS)} "{command}"'


def is_batch_file(program: str) -> bool:
    return program.rstrip(". ").lower().endswith((".bat", ".cmd"))


def batch_command_line(argv: Sequence[str]) -> str:
    """Return the command line that runs a batch file through cmd.exe. Raise OSError if a word would be changed."""
    return _cmd_command_line(_joined([_quoted(argv[0]), *map(_one_word, argv[1:])]))


def typed_arguments(arguments: Sequence[str]) -> str:
    """Quote a batch file's arguments as one would type them. Raise OSError if a word would not arrive as it is.

    `-name=value` stays bare: Visual Studio's scripts count on cmd.exe to split it, and refuse it in quotes.
    """
    return _joined([word if _PLAIN_OPTION.fullmatch(word) else _one_word(word) for word in arguments])


def _one_word(word: str) -> str:
    return word if PLAIN_WORD.fullmatch(word) else _quoted(word)


def _joined(words: Sequence[str]) -> str:
    command = " ".join(words)
    if len(_cmd_command_line(command)) > MAX_LINE:
        raise OSError(errno.E2BIG, f"the command line is longer than cmd.exe's {MAX_LINE} characters")
    return command


def _quoted(word: str) -> str:
    if found := _NEVER_LITERAL.search(word):
        raise OSError(errno.EINVAL, f"a batch file cannot be given {found[0]!r} literally; pass the value in `env`")
    if word.endswith("\\"):  # a program that the file hands it on to would read \" as a quote
        raise OSError(errno.EINVAL, "a batch file cannot be given a quoted word that ends in a backslash")
    return f'"{word}"'
