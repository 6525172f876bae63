"""Enough of cmd.exe's grammar to tell where each command starts and ends. It accepts any text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

VALUE = "\0"  # stands for a value in a script's text
QUOTED_VALUE = "\1"  # and, in a skeleton, for one between quotes
EXPANSION = re.compile(r"%[%*~\d]|%[^%\n]*%?")
BUILT_IN = frozenset(
    "assoc break call cd chdir cls color copy date del dir echo endlocal erase exit ftype goto md mkdir mklink move "  # noqa: SIM905
    "path pause popd prompt pushd rd rem ren rename rmdir set setlocal shift start time title type ver vol".split()
)

_INERT = re.compile(r'(?im)(?P<comment>^[ \t@]*(?:rem\b|:).*)|"[^"\n]*"?|\^\n?[^ \0]?')
_REDIRECTION = r"\d?(?:>>?|<)(?:&\d|[ \t]*[^\s&|<>()]*)"
_BLANK = re.compile(r"(?:[ \t@]|\^\r)*")
_REDIRECTIONS = re.compile(rf"(?:[ \t]*{_REDIRECTION})*[ \t]*")
_COMMENT = re.compile(r"(?i)(?:rem(?![^\s/:.])|:).*")
_GAP = r"(?:[ \t]|\^\r)+"
_IF = re.compile(
    rf"(?i)if{_GAP}(?:/i{_GAP})?(?:not{_GAP})?(?:(?:errorlevel|exist|defined|cmdextversion){_GAP}\S+"
    rf"|[^\s=]+[ \t]*==[ \t]*\S+|\S+{_GAP}(?:equ|neq|lss|leq|gtr|geq){_GAP}\S+)"
)
_ELSE = re.compile(r"(?i)[ \t]*else(?![^\s(])")
_FOR = re.compile(rf"(?i)for{_GAP}[^\n(]*\([^)]*\)[ \t]*do(?![^\s(])")
_NAME = re.compile(r"(?i)echo(?=[.:/(,;=])|[^\s&|<>()/,;=]*")
_OPERATOR = re.compile(r"&&|\|\|?")
_MAX_DEPTH = 50


@dataclass
class ParsedCommand:
    """One command and its place in the text.

    `name` is in lower case: a command's, `rem` for a comment or a label, or `if`, `for` or `(`.
    """

    name: str
    start: int
    end: int  # of its own words, so before an `if`'s or a `for`'s body
    bodies: list[list[Chain]] = field(default_factory=list)
    redirected: bool = False
    piped: bool = False


@dataclass
class Chain:
    """Commands joined by `&&`, `||` and `|`."""

    commands: list[ParsedCommand]
    operators: list[str]
    end: int


class ParsedScript:
    """A script's text, and the chains of commands in it."""

    def __init__(self, text: str) -> None:
        self.text = text
        # The same length as the text, with all that cannot be an operator blanked out.
        self.skeleton = _INERT.sub(_blank_out, EXPANSION.sub(_blank_expansion, text))
        self._at = 0
        self._groups = 0
        self._depth = 0
        self.chains = self._block()

    def line_number(self, position: int) -> int:
        return self.text.count("\n", 0, position) + 1

    def words(self, command: ParsedCommand) -> str:
        return self.text[command.start : command.end]

    def has_open_quote(self, command: ParsedCommand) -> bool:
        return self.skeleton.count('"', command.start, command.end) % 2 == 1

    def _take(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self.skeleton, self._at)
        if found is None:
            return ""
        self._at = found.end()
        return found[0]

    def _next(self) -> str:
        self._take(_BLANK)
        return self.skeleton[self._at : self._at + 1]

    def _ends_line(self) -> bool:
        return self._next() in ("", "\n") or (self._groups > 0 and self._next() == ")")

    def _block(self) -> list[Chain]:
        chains = self._line()
        while self._next() == "\n":
            self._at += 1
            chains += self._line()
        return chains

    def _line(self) -> list[Chain]:
        chains = []
        while not self._ends_line():
            chains.append(self._chain())
            if _ELSE.match(self.skeleton, self._at) and self._depth > self._groups:
                break
            if self._next() == "&":
                self._at += 1
        return chains

    def _chain(self) -> Chain:
        commands, operators = [self._command()], []
        while operator := self._take(_OPERATOR):
            operators.append(operator)
            commands.append(self._command())
            if operator == "|":
                for command in walk([Chain(commands[-2:], [], 0)]):
                    command.piped = True
        return Chain(commands, operators, self._at)

    def _command(self) -> ParsedCommand:
        self._take(_BLANK)
        start = self._at
        if self._take(_COMMENT):
            return ParsedCommand("rem", start, self._at)
        redirected = bool(self._take(_REDIRECTIONS))
        compound = self._compound(start) if self._depth < _MAX_DEPTH else None
        command = compound or self._simple(start)
        command.redirected |= redirected
        return command

    def _compound(self, start: int) -> ParsedCommand | None:
        self._depth += 1
        command = None
        if self._next() == "(":
            self._at += 1
            self._groups += 1
            command = ParsedCommand("(", start, self._at, [self._block()])
            self._groups -= 1
            self._at += len(self._next())
            command.redirected = bool(self._take(_REDIRECTIONS).strip())
        elif self._take(_IF):
            command = ParsedCommand("if", start, self._at, [self._line()])
            if self._take(_ELSE):
                command.bodies.append(self._line())
        elif self._take(_FOR):
            command = ParsedCommand("for", start, self._at, [self._line()])
        self._depth -= 1
        return command

    def _simple(self, start: int) -> ParsedCommand:
        name = self._take(_NAME).lower()
        stops = r"\n&|)" if self._groups else r"\n&|"
        rest = self._take(re.compile(rf"(?:[<>]&|[^{stops}])*"))
        return ParsedCommand(name, start, self._at, redirected=bool(re.search("[<>]", rest)))


def walk(chains: list[Chain]) -> Iterator[ParsedCommand]:
    """Return every command, those in bodies too, in the order of the text."""
    for chain in chains:
        for command in chain.commands:
            yield command
            for body in command.bodies:
                yield from walk(body)


def _blank_expansion(found: re.Match[str]) -> str:
    text = found[0]
    is_named = len(text) > 2 and text.endswith("%")
    return "%" + re.sub(r"[^\0]", "_", text[1:-1]) + "%" if is_named else text


def _blank_out(found: re.Match[str]) -> str:
    text = found[0]
    if found["comment"]:
        return text
    if text.startswith("^"):
        return re.sub(r"[^\n]", "^", text).replace("\n", "\r")  # \r: a line end that ends nothing
    return re.sub(r'[^"\0]', "_", text).replace(VALUE, QUOTED_VALUE)
