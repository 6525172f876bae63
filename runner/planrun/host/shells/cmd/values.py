"""Referring to a value so that cmd.exe takes it as one literal word, or refusing to."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from planrun.host.shells import UnsafeValue
from planrun.host.shells.batch import MAX_LINE, PLAIN_WORD
from planrun.host.shells.cmd.syntax import BUILT_IN, EXPANSION, QUOTED_VALUE, VALUE, ParsedCommand, ParsedScript, walk

_TAKE_TEXT = ("echo", "set", "title")  # these would keep quotes as part of their text
_WORD = re.compile(r"[^\s&|<>()]+")
_WORD_OF_A_HEAD = re.compile(r"[^\s&|<>()=,;'`]+")
_OPERATOR = re.compile(r'[\^&|<>()"]')
_ESCAPES_NEXT = re.compile(r"(?<!\^)(?:\^\^)*\^\n?\Z")
_ROOM_FOR_THE_REST = 200


def check_places(script: ParsedScript) -> None:
    """Raise UnsafeValue for a place that is unsafe whatever the value is."""
    for position, command in _places(script):
        line_start = script.text.rfind("\n", 0, position) + 1
        if command.name == "rem":
            if script.text[command.start] == ":" and not script.text.startswith("::", command.start):
                raise UnsafeValue("in a label")
        elif any(VALUE in found[0] for found in EXPANSION.finditer(script.text, line_start, position + 1)):
            raise UnsafeValue("after a % that nothing closes (a literal one is written %%)")
        elif script.skeleton[position] == VALUE and _ESCAPES_NEXT.search(script.text, 0, position):
            raise UnsafeValue("directly after a ^")
        elif script.skeleton.startswith(("<", ">"), position + 1):
            raise UnsafeValue("directly before a redirection, where a digit would name a stream")


class ValueQuoting:
    """How a script's values are put in.

    `contents` is what each value's variable holds. `opening` and `closing` are the quotes that words need.
    """

    def __init__(self, script: ParsedScript, values: Sequence[str]) -> None:
        self._script = script
        self._values = dict(zip((position for position, _ in _places(script)), values, strict=True))
        self._delayed = "enabledelayedexpansion" in script.text.lower()
        self.opening: dict[int, str] = {}
        self.closing: dict[int, str] = {}
        self.contents = [self._place(position, command) for position, command in _places(script)]

    def _place(self, position: int, command: ParsedCommand) -> str:
        value, skeleton = self._values[position], self._script.skeleton
        if command.name == "rem":
            return ""
        if len(value) > MAX_LINE - _ROOM_FOR_THE_REST:
            raise UnsafeValue(f"whose value is longer than a line may be ({MAX_LINE} characters)")
        _refuse(value, r"[%\x00-\x08\x0a-\x1f]")
        if self._delayed:
            _refuse(value, "[!^]", "in a script with delayed expansion")
        if command.name in ("call", "for"):
            _refuse(value, r"\^" if command.name == "call" else "[*?^]", f"after `{command.name}`")
        if skeleton[position] == QUOTED_VALUE or PLAIN_WORD.fullmatch(value):
            _refuse(value, '"', "between quotes")
            if skeleton.startswith('"', position + 1):
                self.closing[position + 1] = self._backslashes_before_quote(position + 1, command)
            return value
        start, end = self._word_around(position, command)
        if command.name in _TAKE_TEXT and not skeleton[:start].rstrip(" \t").endswith(("<", ">")):
            if command.piped:
                _refuse(value, _OPERATOR.pattern, f"after `{command.name}` in a pipe")
            return _OPERATOR.sub(r"^\g<0>", value)
        _refuse(value, '"', "in an argument")
        if re.search(r'["^]', skeleton[start:end]):
            raise UnsafeValue("beside a quote or a ^ whose value needs quotes itself")
        self.opening[start] = '"'
        self.closing[end] = self._backslashes_before_quote(end, command) + '"'
        return value

    def _word_around(self, position: int, command: ParsedCommand) -> tuple[int, int]:
        words = (_WORD_OF_A_HEAD if command.bodies else _WORD).finditer(self._script.skeleton, command.start)
        return next(word.span() for word in words if word.end() > position)

    def _backslashes_before_quote(self, end: int, command: ParsedCommand) -> str:
        """Return the backslashes to add before a quote. A program halves them; cmd.exe's own commands do not."""
        if command.name in BUILT_IN or command.bodies:
            return ""
        text = "".join(self._values.get(at, self._script.text[at]) for at in range(command.start, end))
        return text[len(text.rstrip("\\")) :]


def _places(script: ParsedScript) -> Iterator[tuple[int, ParsedCommand]]:
    commands = list(walk(script.chains))
    for found in re.finditer(VALUE, script.text):
        position = found.start()
        owners = (command for command in commands if command.start <= position < command.end)
        yield position, next(owners, ParsedCommand("", script.text.rfind("\n", 0, position) + 1, position + 1))


def _refuse(value: str, characters: str, where: str = "") -> None:
    if found := re.search(characters, value):
        raise UnsafeValue(f"{where} whose value holds {found[0]!r}".lstrip())
