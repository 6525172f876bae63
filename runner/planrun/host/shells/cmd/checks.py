"""cmd.exe has no `set -e`, so a test of ERRORLEVEL is put after each command."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from planrun.host.shells.cmd import idioms
from planrun.host.shells.cmd.syntax import BUILT_IN, Chain, ParsedCommand, ParsedScript, walk

Insertion = tuple[int, str]

# A batch file that is run without `call` never returns. So each way out of the script that its author wrote leaves a
# proof, by a redirection, which keeps ERRORLEVEL. A subroutine leaves one too, and the next check takes it away.
# A negative code, which is a crash, is never taken as judged: it slips under `if errorlevel 1`.
_LEAVE_PROOF = '>"%PLANRUN_PROOF%" '
FOOTER = f"""

@{_LEAVE_PROOF}goto :eof
:planrun_returned
@if %errorlevel% neq 0 goto planrun_failed
@if exist "%PLANRUN_PROOF%" goto planrun_check
@>&2 echo planrun: the subroutine of line %1 did not return; put `call` before a batch file
@exit 1
:planrun_judged
@if %errorlevel% gtr 0 (call )
:planrun_check
@if exist "%PLANRUN_RECORD%" exit 1
@if %errorlevel% neq 0 goto planrun_failed
@if exist "%PLANRUN_PROOF%" del "%PLANRUN_PROOF%"
@exit /b 0
:planrun_failed
@>&2 echo planrun: line %1 of the script failed with exit code %errorlevel%
@exit %errorlevel%
"""

_KEEP_ERRORLEVEL = ("echo", "rem", "goto", "exit")
# `rd` and a redirection set ERRORLEVEL only if `||` follows them.
_SET_ERRORLEVEL = "||(if 0==1 echo.)"
_NOT_FOUND = "9009"
_LEAVES = re.compile(r"(?i)exit\b|goto[ \t]*:eof\b")
_CALLS_LABEL = re.compile(r"(?i)call[ \t]*:")


@dataclass(frozen=True)
class _ChainPlace:
    """Where a run of chains stands."""

    is_last: bool = False  # nothing of the script runs after it
    is_body: bool = False  # it is the rest of an `if`'s or a `for`'s line
    is_handler: bool = False  # it is a branch of a test of ERRORLEVEL, which may still hold the failure
    then: Sequence[Chain] = ()  # what runs after it, as far as that is known


def checks_for(script: ParsedScript) -> Iterator[Insertion]:
    """Return the texts to insert, each with its position. Those at one position come in their order."""
    return _block(script, script.chains, _ChainPlace(is_last=True))


def mark_for(script: ParsedScript, chains: list[Chain]) -> list[Insertion]:
    """Return the text that makes %PLANRUN_MARK% as the last command starts, if its exit code will be the script's."""
    chains = [chain for chain in chains if chain.commands[0].name != "rem"]
    if not chains:
        return []
    commands, operators = chains[-1].commands, chains[-1].operators
    if operators[-1:] == ["||"] and commands[-1].name == "exit":
        commands, operators = commands[:-1], operators[:-1]
    last = commands[-1]
    if last.piped or "||" in operators or last.name == "for":
        return []
    if last.bodies:
        return [insertion for body in last.bodies for insertion in mark_for(script, body)]
    if last.name in BUILT_IN - {"call"} or _CALLS_LABEL.match(script.text, last.start):
        return []
    return [(last.start, '>"%PLANRUN_MARK%" type nul&& ')]


def _block(script: ParsedScript, chains: list[Chain], place: _ChainPlace) -> Iterator[Insertion]:
    """Return the checks for a run of chains."""
    chains = [chain for chain in chains if chain.commands[0].name != "rem"]
    judge = None  # the command that has just judged ERRORLEVEL, which is not cleared yet
    for index, chain in enumerate(chains):
        rest = chains[index + 1 :]
        here = replace(place, is_last=place.is_last and not rest, then=[*rest, *place.then])
        if not chain.operators and idioms.judges_code(script, chain.commands[0]):
            judge = chain.commands[0]
            yield from _inside(script, chain, _ChainPlace(is_handler=True, then=here.then))
        else:
            yield from _inside(script, chain, here)
            if not idioms.is_bystander(chain):
                judge = None
        if judge is None:
            yield from _after(script, chain, here)
        elif not (rest and idioms.is_bystander(rest[0])):
            yield from _after_judge(script, chain, judge, here)


def _inside(script: ParsedScript, chain: Chain, place: _ChainPlace) -> Iterator[Insertion]:
    """Return the checks that go within a chain: in its commands' bodies, and after each `&&`."""
    for command, operator in zip(chain.commands, [*chain.operators, ""], strict=True):
        if command.piped:  # it runs in another cmd.exe, which has none of the labels
            continue
        is_last = place.is_last and not operator
        if _LEAVES.match(script.text, command.start):
            yield command.start, _LEAVE_PROOF
        elif command.name == "for" and command.bodies:
            yield from _loop(script, command.bodies[0])
        elif command.bodies:
            inner = replace(place, is_last=is_last, is_body=command.name == "if", then=() if operator else place.then)
            for body in command.bodies:
                yield from _block(script, body, inner)
        elif is_last and command.name and command.name not in BUILT_IN:
            yield command.start, f"{_LEAVE_PROOF}type nul&& "  # as the last command, a batch file skips nothing
        elif operator == "&&" and "||" not in chain.operators and not _keeps_errorlevel(command):
            yield command.end, f"&& {_check(script, [command])}"


def _loop(script: ParsedScript, body: list[Chain]) -> Iterator[Insertion]:
    if not body:
        return
    start, end = body[0].commands[0].start, body[-1].end
    words = script.skeleton[start:end]
    # Brackets make it plain that the check belongs to the loop; they are safe where no other can turn up.
    may_hold_bracket = re.search(r"[()]|%_+%", words) is not None
    has_open_quote = words.count('"') % 2 == 1
    has_comment = any(command.name == "rem" for command in walk(body))
    bracket = not (may_hold_bracket or has_open_quote or has_comment)
    if bracket:
        yield start, "("
    yield from _block(script, body, _ChainPlace(is_body=True))
    if bracket:
        yield end, ")"


def _after(script: ParsedScript, chain: Chain, place: _ChainPlace) -> Iterator[Insertion]:
    """Return the check that follows a chain, where one can stand."""
    separator = _separator(script, chain, place)
    if separator is None:
        return
    last = chain.commands[-1]
    only_branches = last.name in ("if", "(") and not chain.operators and not idioms.tests_code(script, last)
    if place.is_handler and (only_branches or idioms.is_bystander(chain)):
        return  # the check would see the failure that is being handled
    follower = idioms.first_to_act(place.then)
    waits = follower is not None and (idioms.tests_code(script, follower) or idioms.judges_code(script, follower))
    is_reported = chain.operators[-1:] == ["||"] and _only_prints(last) and not waits
    if is_reported or (idioms.prints_a_prompt(script, chain) and not place.is_handler):
        yield chain.end, f"{separator}(call )"  # clears ERRORLEVEL
        return
    hides_failure = any(command.redirected or command.name in ("rd", "rmdir") for command in chain.commands)
    # After `||`, the code for a program that is not found may be 1.
    expects_not_found = follower is not None and _NOT_FOUND in script.words(follower)
    if hides_failure and not (expects_not_found or _swallows_more(script, last) or last.bodies or last.piped):
        yield chain.end, _SET_ERRORLEVEL
    if not (place.is_last or waits or all(map(_keeps_errorlevel, chain.commands))):
        yield chain.end, separator + _check(script, chain.commands)


def _after_judge(script: ParsedScript, chain: Chain, judge: ParsedCommand, place: _ChainPlace) -> Iterator[Insertion]:
    """Return the call that resets ERRORLEVEL once the script has tested it, unless the script reads it again."""
    separator = _separator(script, chain, place)
    follower = idioms.first_to_act(place.then)
    if separator is None or (follower and idioms.passes_code_on(script, follower)):
        return
    if place.is_last and not idioms.covers_every_failure(script, judge):
        return  # as in `if %errorlevel% equ 0 echo passed`: the script ends with the code, as it would unchecked
    yield chain.end, f"{separator}call :planrun_judged {script.line_number(judge.start)}"


def _separator(script: ParsedScript, chain: Chain, place: _ChainPlace) -> str | None:
    """Return what joins another command to a chain, or None where nothing can."""
    last = chain.commands[-1]
    if not place.is_body and script.skeleton[chain.end : chain.end + 1] in ("", "\n"):
        return "\n@"
    if _swallows_more(script, last) or (place.is_body and last.name == "(" and not chain.operators):
        return None
    return "& "


def _swallows_more(script: ParsedScript, command: ParsedCommand) -> bool:
    return command.name in ("if", "for", "rem") or script.has_open_quote(command)


def _check(script: ParsedScript, commands: list[ParsedCommand]) -> str:
    start = commands[0].start
    label = "returned" if len(commands) == 1 and _CALLS_LABEL.match(script.text, start) else "check"
    return f"call :planrun_{label} {script.line_number(start)}"


def _keeps_errorlevel(command: ParsedCommand) -> bool:
    return command.name in _KEEP_ERRORLEVEL and not command.redirected and not command.piped


def _only_prints(command: ParsedCommand) -> bool:
    return all(inner.name in ("echo", "rem", "(") for inner in walk([Chain([command], [], 0)]))
