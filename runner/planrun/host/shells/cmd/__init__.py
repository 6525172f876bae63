"""cmd.exe: a script is rewritten to stop at its first failing command, and run as a batch file."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

from planrun.host.shells import Launch, ShellScript, UnsafeValue, fresh, value_variable, value_variables
from planrun.host.shells.batch import cmd_launch, system_program
from planrun.host.shells.cmd.checks import FOOTER, Insertion, checks_for, mark_for
from planrun.host.shells.cmd.hidden import wrappers
from planrun.host.shells.cmd.idioms import chained_batch_files
from planrun.host.shells.cmd.syntax import EXPANSION, VALUE, ParsedScript
from planrun.host.shells.cmd.values import ValueQuoting, check_places

# A variable named ERRORLEVEL would hide the real one. The code page is that of the step's own, hidden console.
_HEADER = f'@echo off\nset "ERRORLEVEL="\n"{system_program("chcp.com")}" 65001 >nul\n(call )\n'
# Left to itself, cmd.exe exits with the last command's own code, which is 0 after `x || goto :eof`.
_FINISH = """\
@if %errorlevel% neq 0 exit %errorlevel%
@if not exist "%PLANRUN_PROOF%" echo planrun: the script was cut short; is a batch file run without `call`?>&2
@exit 0
"""
# What GitHub Actions gets from `call SCRIPT`, which would double a ^ in the script's path.
_FINISH_UNCHECKED = "@exit %errorlevel%\n"
_BOTH_FILES = '"%PLANRUN_SCRIPT%" & "%PLANRUN_FINISH%"'
_LONE_PERCENT = re.compile(r"%(?![*~\d])[^%]*")
_NON_ASCII = re.compile(rf"(?m)^[ \t]*:.*|{EXPANSION.pattern}|(?P<text>[^\x00-\x7f]+)")


def check(texts: Sequence[str]) -> None:
    check_places(_parse(texts))


def with_assignments(texts: Sequence[str], values: Sequence[str]) -> str:
    """Name the values in remarks only. At a prompt, cmd has no quoting that holds for all of them."""
    remarks = [f"rem {value_variable(index)} is {value!a}".replace("%", r"\x25") for index, value in enumerate(values)]
    references = [f"%{value_variable(index)}%" for index in range(len(values))]
    return "\n".join([*remarks, "".join(map("".join, zip(texts, [*references, ""], strict=True)))])


def prepare(script: ShellScript) -> Launch:
    parsed, folder, checked = _parse(script.texts), script.folder, script.checked
    check_places(parsed)
    placement = ValueQuoting(parsed, script.values)
    variables = value_variables(placement.contents)
    checks = list(checks_for(parsed)) if checked else []
    if script.mark:
        variables["PLANRUN_MARK"] = str(script.mark)
        checks += mark_for(parsed, parsed.chains)
    if checked:
        checks += [(command.start, "call ") for command in chained_batch_files(parsed, script.values, script.env)]
        for index, wrapper in enumerate(wrappers(parsed, script.values, script.env)):
            variable = f"_PLANRUN_WRAPPER_{index}"  # after `%%`, a letter could be a loop's variable
            path = _write(folder / f"wrapper{index}.cmd", wrapper.text)
            variables[variable] = f'"{path}"'
            checks.append((wrapper.position, wrapper.prefix.format(variable)))
    text = _HEADER + _keep_ascii(_rewrite(parsed, placement, checks), variables)
    variables["PLANRUN_SCRIPT"] = _write(folder / "script.cmd", text + (FOOTER if checked else "\n"))
    variables["PLANRUN_FINISH"] = _write(folder / "finish.cmd", _FINISH if checked else _FINISH_UNCHECKED)
    if not checked:
        return cmd_launch(_BOTH_FILES, variables)
    proof, record = fresh(folder / "script.finished"), fresh(folder / "script.failures")
    variables |= {"PLANRUN_PROOF": str(proof), "PLANRUN_RECORD": str(record)}
    return cmd_launch(_BOTH_FILES, variables, proof)._replace(record=record)


def _write(path: Path, text: str) -> str:
    """Write a batch file, and return its path."""
    path.write_text(text, encoding="utf-8", errors="replace", newline="\r\n")
    return str(path)


def _parse(texts: Sequence[str]) -> ParsedScript:
    if any(re.search("[\0\1]", text) for text in texts):
        raise UnsafeValue("in a script that holds a control character")
    return ParsedScript(re.sub(r"\r\n?", "\n", VALUE.join(texts)))


def _rewrite(script: ParsedScript, placement: ValueQuoting, checks: Iterable[Insertion]) -> str:
    before: defaultdict[int, str] = defaultdict(str)
    for position, text in (*placement.closing.items(), *checks, *placement.opening.items()):
        before[position] += text
    indices = count()
    pieces = [f"%{value_variable(next(indices))}%" if piece == VALUE else piece for piece in script.text]
    for found in EXPANSION.finditer(script.text):
        if _LONE_PERCENT.fullmatch(found[0]):
            pieces[found.start()] = ""  # as cmd.exe drops it; left there, it would pair with an inserted one
    return "".join(before[position] + piece for position, piece in enumerate([*pieces, ""]))


def _keep_ascii(text: str, variables: dict[str, str]) -> str:
    """Move other characters into variables, which no code page can garble, not even one that the script selects."""

    def moved(found: re.Match[str]) -> str:
        if not found["text"]:
            return found[0]
        name = f"PLANRUN_TEXT_{len(variables)}"
        variables[name] = found["text"]
        return f"%{name}%"

    return _NON_ASCII.sub(moved, text)
