"""A plan's regular expressions: the `regex` package's with `{number}`, and searches that end when their step must."""

from __future__ import annotations

import re
import string
import threading
from collections.abc import Iterator, Sequence
from functools import cache
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from planrun.engine.context import POLL_SECONDS, StepContext
from planrun.errors import StepError

if TYPE_CHECKING:
    from regex import Match, Pattern

PLACEHOLDER = "{number}"
GROUP_MARKS = "'\u2019_\u00a0\u2009\u202f"  # between thousands, besides the comma and the point

_SIGN = "[-+\u2212]"
_EXPONENT = rf"(?:\.?[eE]{_SIGN}?|[dD][-+])"
_WITH_MARKS = (
    rf"[1-9]\d{{0,2}}(?:[,{GROUP_MARKS}]\d{{2,3}})*[,{GROUP_MARKS}]\d{{3}}(?:[.,]\d+)?"
    r"|[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?"
    r"|\d+,\d+"
)
# Beside one more comma, a comma separates fields.
_DECIMAL = (
    rf"(?!0[xX][\da-fA-F])(?:(?<!,{_SIGN}?)(?:{_WITH_MARKS})(?!,\d)|\d++(?:\.\d++)?|(?<![\w.])\.\d++)"
    rf"(?:{_EXPONENT}\d++)?(?!\.?\d|{_EXPONENT}\d|[{GROUP_MARKS}]\d{{3}}|\.\#)"
)
_NOT_FINITE = r"(?<![a-zA-Z])(?i:nan(?:\(\w+\))?|inf(?:inity)?)|\u221e|1\.\#[A-Z]+\d*"  # the last is MSVC's

_TOKEN = r"""\\[NpP]\{[^}]*\} | \\. | \[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*\] | \{number\}
    | \(\?\#[^)]*\) | \(\?[\w-]+\) | \(\?P?<\w+> | \(\?(?:[\w-]*:)? | . """
_ANY_LINE = f"\0 {string.digits}{string.ascii_letters}{string.punctuation} \t\u00e9\u6d4b." * 20


def number_pattern(before_unit: bool = False) -> str:
    """Return the pattern for a complete number. It does not match the `inf` in "info", unless a unit is to follow."""
    word_end = "" if before_unit else "(?![a-zA-Z])"
    return (
        rf"(?=[-+.\dnNiI\u2212\u221e])(?<!\d\.?|\d{_EXPONENT})(?:(?<![\w.+-]){_SIGN})?"
        rf"(?:(?:{_NOT_FINITE}){word_end}|0[xX][\da-fA-F]++|{_DECIMAL})"
    )


class WrittenPattern:
    """A pattern as a plan has it. Its value is its first group, or else its first `{number}`, or else the match."""

    def __init__(self, text: str) -> None:
        comment = r"\#[^\n]* | " if re.match(r"\(\?[a-zA-Z]*x", text) else ""
        self._tokens: list[str] = re.findall(comment + _TOKEN, text, re.VERBOSE | re.DOTALL)
        if PLACEHOLDER in self._tokens and not self._group():
            at = self._tokens.index(PLACEHOLDER)
            self._tokens[at : at + 1] = "(", PLACEHOLDER, ")"
        self.takes_number = any(self._tokens[at] == PLACEHOLDER for at in self._group())

    @property
    def has_label(self) -> bool:
        """Whether a letter or `%` stands outside the first group, as in `loss (...)` and `(...) ms`."""
        group = self._group() or range(len(self._tokens))
        return any(token.isalpha() or token == "%" for at, token in enumerate(self._tokens) if at not in group)

    def compiled(self) -> Pattern[str]:
        return _compile_tokens(self._tokens)

    def for_any_number(self) -> Pattern[str]:
        """Return the pattern with `{number}` in its value's place."""
        if not (group := self._group()):
            return _compile_tokens([PLACEHOLDER])
        # What the group held stays, unable to match, since the pattern may refer to a group within it.
        opening, closing = self._tokens[: group[1]], self._tokens[group[-1] :]
        return _compile_tokens([*opening, "(?!)(?:", *self._tokens[group[1] : group[-1]], ")|", PLACEHOLDER, *closing])

    def _group(self) -> range:
        """Return the places of the first group's tokens, with its brackets."""
        opens = (at for at, token in enumerate(self._tokens) if token == "(" or (token[0], token[-1]) == ("(", ">"))
        start, depth = next(opens, len(self._tokens)), 0
        for at, token in enumerate(self._tokens[start:], start):
            depth += 0 if token[0] not in "()" else (token[0] == "(") - (token[-1] == ")")
            if not depth:
                return range(start, at + 1)
        return range(0)


def _compile_tokens(tokens: Sequence[str]) -> Pattern[str]:
    parts = list(tokens)
    for at, token in enumerate(tokens):
        if token == PLACEHOLDER:
            following = next((token for token in tokens[at + 1 :] if token != ")"), "")
            parts[at] = rf"(?:{number_pattern(before_unit=following.isalpha())}\.??)"  # NumPy prints "5."
    return compile_pattern("".join(parts))


def matches_after_last_line(pattern: Pattern[str]) -> bool:
    """Return whether a pattern matches the nothing that follows any output's last newline, as `^$` does."""
    return pattern.match("x\n", 2) is not None and pattern.match("") is not None


def holds_for_any_text(written: str) -> bool:
    r"""Return whether a pattern asks for nothing, as `.*` and `ok|` do. `\A(?!error)` asks for something."""
    pattern = WrittenPattern(written).compiled()
    if re.search(r"\(\?<?!", written) and not matches_after_last_line(pattern):
        return False
    try:
        return all(pattern.search(text, timeout=1) for text in ("", _ANY_LINE, f"{_ANY_LINE}\n{_ANY_LINE}"))
    except TimeoutError:
        return False


@cache
def compile_pattern(spelled: str) -> Pattern[str]:
    import regex  # slow to import, and most steps have no pattern

    return regex.compile(spelled, regex.MULTILINE | regex.VERSION0)


def find_all(pattern: Pattern[str], text: str, step: StepContext, position: int = 0) -> Iterator[Match[str]]:
    """Yield each match. A time-out or an interrupt ends the step."""
    while position <= len(text):
        try:
            for found in pattern.finditer(text, position, concurrent=False, timeout=POLL_SECONDS):
                position = max(found.end(), found.start() + 1)
                yield found
            return
        except TimeoutError:
            slow = _search_aside(pattern, text, position, step)
        if slow is None:
            return
        position = max(slow.end(), slow.start() + 1)
        yield slow


def _search_aside(pattern: Pattern[str], text: str, position: int, step: StepContext) -> Match[str] | None:
    """Search in another thread, so that an interrupt need not wait for it. That thread stops at the step's time-out."""
    answers: SimpleQueue[Match[str] | Exception | None] = SimpleQueue()

    def search() -> None:
        try:
            answers.put(pattern.search(text, position, concurrent=True, timeout=max(0.0, step.seconds_left)))
        except (TimeoutError, MemoryError) as error:
            answers.put(error)

    def next_answer() -> list[Match[str] | Exception | None]:
        try:
            return [answers.get(timeout=POLL_SECONDS)]
        except Empty:
            return []

    while True:
        threading.Thread(target=search, daemon=True).start()
        [answer] = step.wait_for(next_answer)
        if isinstance(answer, MemoryError):
            raise StepError("ran out of memory")
        if not isinstance(answer, Exception):
            return answer
        step.end_if_due()  # the search's clock counts the processor time of all threads, so it can ring early
