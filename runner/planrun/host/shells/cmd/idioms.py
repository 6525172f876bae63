"""Telling what a cmd script means to do with ERRORLEVEL, and which of its commands are batch files."""

from __future__ import annotations

import ntpath
import re
from collections.abc import Iterator, Sequence

from planrun.host.environment import Environment
from planrun.host.shells.batch import is_batch_file
from planrun.host.shells.cmd.syntax import BUILT_IN, VALUE, Chain, ParsedCommand, ParsedScript, walk

_BYSTANDERS = ("echo", "endlocal", "popd", "title")
_SAVES = re.compile(r'(?i)set\s+(?:/a\s+)?"?(\w+)\s*\+?=\s*([%!])errorlevel\2')
_TESTS_FOR_FAILURE = re.compile(
    r"""(?ix)if\s+(?:/i\s+)?(?:errorlevel\s+1
    |"?[%!]errorlevel[%!]"?\s+(?:(?:neq|gtr)\s+"?0|geq\s+"?1)"?
    |not\s+"?[%!]errorlevel[%!]"?\s*(?:==|equ)\s*"?0"?)"""
)
_EMPTY_INPUT = re.compile(r"(?i)<\s*nul\b")
_PROMPT = re.compile(r"(?i)\bset\s*/p")
_PROGRAM = re.compile(r'(?:"[^"\n]*"|[^\s"&|<>(),;=/])+')
# `call` reads its line a second time, and takes /? for itself.
_CHANGED_BY_CALL = re.compile(r"[!^]|%%|/\?")


def is_bystander(chain: Chain) -> bool:
    """Return whether a chain neither jumps nor changes ERRORLEVEL, as `echo` does not."""
    return not chain.operators and chain.commands[0].name in _BYSTANDERS


def first_to_act(chains: Sequence[Chain]) -> ParsedCommand | None:
    """Return the first command that is no bystander."""
    return next((chain.commands[0] for chain in chains if not is_bystander(chain)), None)


def tests_code(script: ParsedScript, command: ParsedCommand) -> bool:
    return command.name == "if" and "errorlevel" in script.words(command).lower()


def judges_code(script: ParsedScript, command: ParsedCommand) -> bool:
    """Return whether a command tests or saves the exit code of the one before it, as `if errorlevel 1` does."""
    if not (tests_code(script, command) or _saves_code(script, command)):
        return False
    if any(script.has_open_quote(inner) for inner in walk([Chain([command], [], 0)])):
        return False  # no check can follow such a command, so its own failure would be excused too
    words = script.words(command).lower()
    if "!errorlevel!" in words:
        return "enabledelayedexpansion" in script.text.lower()
    if "%errorlevel%" not in words:
        return True
    # cmd.exe expands it when it reads the line or the block, before any of that has run.
    line = script.skeleton[: command.start].rpartition("\n")[2]
    return not line.strip(" \t@") and any(chain.commands[0] is command for chain in script.chains)


def _saves_code(script: ParsedScript, command: ParsedCommand) -> bool:
    saved = _SAVES.match(script.words(command))
    if saved is None:
        return False
    use = re.compile(rf"(?i)[%!]{saved[1]}[%!:]")
    return any(use.search(script.words(other)) for other in walk(script.chains) if other.name not in ("echo", "rem"))


def covers_every_failure(script: ParsedScript, command: ParsedCommand) -> bool:
    """Return whether a command that judges a code acts on each positive one."""
    return len(command.bodies) != 1 or _TESTS_FOR_FAILURE.fullmatch(script.words(command)) is not None


def passes_code_on(script: ParsedScript, command: ParsedCommand) -> bool:
    return command.name in ("exit", "goto") or "errorlevel" in script.words(command).lower()


def prints_a_prompt(script: ParsedScript, chain: Chain) -> bool:
    """Return whether a chain is `<nul set /p=text` or `echo|set /p=text`, which print with no newline and leave 1."""
    words = script.words(chain.commands[-1])
    if chain.commands[-1].name != "set" or not _PROMPT.search(words):
        return False
    if chain.operators:
        return chain.operators == ["|"] and chain.commands[0].name == "echo"
    return _EMPTY_INPUT.search(words) is not None


def chained_batch_files(script: ParsedScript, values: Sequence[str], env: Environment) -> Iterator[ParsedCommand]:
    r"""Return the batch files that `&&`, `||` or `&` follows, as in `venv\Scripts\activate && python test.py`.

    cmd.exe runs the rest of such a line, but by then it has left the script and its labels. `call` keeps them.
    """
    for command in walk(script.chains):
        words = script.words(command)
        is_chained = script.skeleton.startswith(("&", "||"), command.end) and not command.piped
        is_program = command.name not in (*BUILT_IN, "if", "for", "(")
        if is_chained and is_program and not call_changes(words, values) and needs_call(words, env):
            yield command


def call_changes(words: str, values: Sequence[str]) -> bool:
    """Return whether `call` could change a command's arguments."""
    return bool(_CHANGED_BY_CALL.search(words)) or (VALUE in words and any("^" in value for value in values))


def needs_call(words: str, env: Environment) -> bool:
    """Return whether a command may be a batch file."""
    program = _PROGRAM.match(words.lstrip())
    if program is None or program[0].lower() in BUILT_IN:
        return False
    path = program[0].replace('"', "")
    return is_batch_file(path) or ("%" not in words[program.end() :] and _may_be_batch_file(path, env))


def _may_be_batch_file(path: str, env: Environment) -> bool:
    """Return whether a name has no suffix and is no program on PATH. The script may yet have to make the file."""
    folder, name = ntpath.split(path)
    if re.search(rf"[.%{VALUE}]", name):
        return False
    found = None if folder else env.which(name)
    return found is None or is_batch_file(found)
