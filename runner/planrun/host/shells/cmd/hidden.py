"""cmd.exe drops the exit code of a command that feeds a pipe or `for /f`, and `del` gives none.

Each such command becomes the arguments of a small batch file, which runs it and tells of a failure.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from planrun.host.environment import Environment
from planrun.host.shells import BrokenScript
from planrun.host.shells.batch import cmd_program
from planrun.host.shells.cmd.idioms import call_changes, needs_call
from planrun.host.shells.cmd.syntax import Chain, ParsedCommand, ParsedScript, walk

_FEEDER = """\
@{call}%*
@if %errorlevel% equ 0 exit /b 0
@if %errorlevel% equ {answer} exit /b {answer}
@>>"%PLANRUN_RECORD%" echo failed %errorlevel% line {line}: {what} failed; if it may, write {silence}
@exit /b %errorlevel%
"""
# A folder stays when its files go. A missing file is a failure, unless a switch or a wildcard says to take any.
_DELETER = """\
@set _PLANRUN_FAULT=
{before}@%*
@for %%g in (%*) do @call :after "%%~g"
@if not defined _PLANRUN_FAULT exit /b 0
@>&2 echo planrun: line {line} of the script could not delete %_PLANRUN_FAULT%; if it need not, write `2^>nul` after it
@exit /b 1
:before
@if /i not "%~1"=="{name}" if not exist "%~1" set _PLANRUN_FAULT="%~1"
@exit /b 0
:after
@if exist "%~1" if not exist "%~1\\*" set _PLANRUN_FAULT="%~1"
@exit /b 0
"""
_FILES_MUST_EXIST = '@for %%g in (%*) do @call :before "%%~g"\n'
# Unlike `call`, this leaves ^ and % alone. The @ keeps cmd.exe from stripping the first quote and the last.
_IN_ITS_OWN_SHELL = f'"{cmd_program()}" /d /c @%{{}}% '
_CANNOT_FAIL = ("echo", "rem", "set", "ver", "(", "if", "for", "break", "")
_SEARCH = re.compile(r"(?i)\s*(find|findstr|where|fc)(\.exe)?\s")
_SILENCED = re.compile(r"(?i)2\^?>\s*nul|\^?>\s*nul\s+2\^?>\^?&1")
_POLLS = re.compile(r"(?i)\b(ping|timeout|waitfor)\b")
_FOR_COMMAND = re.compile(
    r"""(?is)for\s+/f\s+(?P<options>"[^"]*"\s+)?[^(]*\(\s*(?P<quote>['`])(?P<command>.*)['`]\s*\)"""
)
_BY_ATTRIBUTE = re.compile(r"(?i)/[ap]\b|/a:?-?[rhsa]")


class Wrapper(NamedTuple):
    position: int
    prefix: str  # to insert there; `{}` stands for the name of a variable that holds the batch file's quoted path
    text: str


def wrappers(script: ParsedScript, values: Sequence[str], env: Environment) -> Iterator[Wrapper]:
    for chain in _chains(script.chains):
        for index, command in enumerate(chain.commands):
            words, line, rest = script.words(command), script.line_number(command.start), chain.operators[index:]
            if command.name == "for":
                yield from _in_for(script, command, env)
            elif command.name in ("del", "erase") and words.lower().startswith(command.name) and not command.piped:
                is_changed = call_changes(re.sub("%%|!", "", words), values)  # these two are expanded by then
                if not (is_changed or _SILENCED.search(words) or _BY_ATTRIBUTE.search(words)):
                    before = "" if re.search(r"[/*?]", words) else _FILES_MUST_EXIST
                    text = _DELETER.format(before=before, name=command.name, line=line)
                    yield Wrapper(command.start, "call %{}% ", text)
            elif rest[:1] == ["|"] and "||" not in rest:
                reader = chain.commands[index + next((n for n, each in enumerate(rest) if each != "|"), len(rest))]
                yield from _in_pipe(script, command, bool(_SEARCH.match(script.words(reader))), env)


def _in_pipe(script: ParsedScript, feeder: ParsedCommand, is_searched: bool, env: Environment) -> Iterator[Wrapper]:
    for command in walk([Chain([feeder], [], 0)]):
        words, line = script.words(command), script.line_number(command.start)
        if command.name in _CANNOT_FAIL or (is_searched and (_SILENCED.search(words) or _POLLS.search(script.text))):
            continue
        if "^^" in words:
            raise BrokenScript("a failure here would be lost in the pipe; write to a file, or `checked: false`", line)
        silence = "`2^>nul` after it" if is_searched else "`^|^| echo skipped` after the pipe"
        text = _feeder(words, line, "a command that feeds a pipe", silence, env)
        yield Wrapper(command.start, _IN_ITS_OWN_SHELL, text)


def _in_for(script: ParsedScript, loop: ParsedCommand, env: Environment) -> Iterator[Wrapper]:
    found = _FOR_COMMAND.match(script.text, loop.start, loop.end)
    if not found or (found["quote"] == "`") != ("usebackq" in (found["options"] or "").lower()):
        return
    words, start = found["command"], found.start("command")
    if re.fullmatch(r'""(.*)"|"[^"]*\|.*"', words):  # cmd.exe strips these outer quotes
        words, start = words[1:-1], start + 1
    first = re.split(r"\^?[|&]", words)[0]
    cannot_fail = re.match(r"(?i)\s*(echo|set|ver|for|if)\b|\s*\^?\(", words)
    if cannot_fail or _SILENCED.search(words) or re.search(r"\|\^?\|", words):
        return
    text = _feeder(first, script.line_number(loop.start), "the command of `for /f`", "`2^^^>nul` after it", env)
    yield Wrapper(start, "%%{}%% ", text)


def _feeder(words: str, line: int, what: str, silence: str, env: Environment) -> str:
    call = "call " if needs_call(words, env) and "^" not in words else ""
    answer = 1 if _SEARCH.match(words) else 0
    return _FEEDER.format(call=call, answer=answer, line=line, what=what, silence=silence)


def _chains(chains: list[Chain]) -> Iterator[Chain]:
    yield from chains
    for command in walk(chains):
        for body in command.bodies:
            yield from body
