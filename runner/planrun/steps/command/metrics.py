"""`expect.metrics`: reading numbers from the output, whole and fresh, and holding them to bounds."""

from __future__ import annotations

import math
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, NamedTuple

from planrun.engine.context import StepContext
from planrun.plan.fields import field, record
from planrun.results import HIGHER, LOWER
from planrun.steps.command.patterns import GROUP_MARKS, WrittenPattern, compile_pattern, find_all, number_pattern
from planrun.steps.command.watch import ValueSearch, Watch

if TYPE_CHECKING:
    from regex import Match, Pattern

_NEITHER = "neither"
METRIC = record(
    "A number in the output.",
    {"pattern": "{number} GB/s", "min": 100},
    {
        "pattern": field(
            "string",
            "A regular expression, searched in stdout and stderr. `{number}` matches a whole number in any usual form. "
            "The value is the first group, or else the first `{number}`.",
            "{number} GB/s",
            format="regex",
            minLength=1,
        ),
        "min": field("number", "The least that passes.", 100),
        "max": field("number", "The most that passes.", 5000),
        "better": field(
            "string",
            "Which way is better, for --baseline and `siblings`. With only `min` it is higher, with only `max` lower.",
            HIGHER,
            enum=[HIGHER, LOWER, _NEITHER],
        ),
        "pick": field(
            "string",
            "Which match counts. Without it every match must be within the bounds, and the last is recorded.",
            "min",
            enum=["last", "first", "min", "max"],
        ),
        "stream": field("string", "Search only this stream.", "stdout", enum=["stdout", "stderr"]),
        "decimal": field(
            "string",
            "The decimal mark that the command prints. Without it, a number such as 1,234 or 12,5 fails the step.",
            "point",
            enum=["point", "comma"],
        ),
    },
    required=["pattern"],
)

_CONTEXT = 200  # more than a number is long
_AS_PYTHON_WRITES = str.maketrans("\u2212dD", "-ee", GROUP_MARKS)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{2,3})*,\d{3}(?![\d,])[^,]*")
_HEXADECIMAL = re.compile(r"[-+]?0[xX][0-9a-fA-F]{1,200}")
_INDEX = r"(?i:gpu|card|device|rank|node|batch|size|step|iter|epoch)[ :#]+"  # what follows these is a column of its own
_SPACED = rf"(?<![\w.,]|{_INDEX})" r"[-+]?[1-9]\d{0,2}(?: \d{3})+(?!\d)(?:\.\d+)?"  # one number, or columns
_CLOCK = r"(?<![\w.:])\d{1,3}(?::[0-5]\d){1,2}(?:[.,]\d+)?(?!\d)"  # 1:02.5
_WITH_UNITS = (
    r"(?<![\w.])(?:\d+ ?(?:d|days?|h|hr|hours?|m|min|minutes?),? ?)+\d+(?:\.\d+)?(?= ?(?:s|sec\w*|m|min\w*)\b)"
)
_DURATION = f"{_CLOCK}|{_WITH_UNITS}"  # the second is 1m2.5s
_NUMBER = number_pattern()
# These spare most matches the closer look.
_MAY_LEAD = re.compile(r"[-+.\u2212a-fA-F\d]$|\d[^ \n]$")
_MAY_FOLLOW = re.compile(r"[^ \n]{0,2}[-+\u2212\d]|\.\#|[xa-f]", re.IGNORECASE)
_MAY_BE_DURATION = re.compile(r"\d(:\d| ?[dhm][a-z]*,? ?\d)")
_SPACE_IN_DIGITS = re.compile(r"\d \d")
_ONE_UNIT = "print it in one unit or, if it is no time, put what stands before the number into the pattern"
_WRITE_NUMBER = "write {number} for the number, with the text that stands beside it"


def read_number(text: str, decimal: str | None = None) -> float | None:
    """Read a finite number that can be read in one way only, or return None. `decimal` is "point" or "comma"."""
    text = text.strip()
    if text.endswith((".", ",")):  # the sentence's punctuation
        text = text[:-1]
    if _HEXADECIMAL.fullmatch(text):
        return float.fromhex(text)
    text = text.translate(_AS_PYTHON_WRITES)
    if decimal == "comma":
        text = text.translate(str.maketrans(".,", ",."))
    if _THOUSANDS.fullmatch(text) and (decimal or "." in text or text.count(",") > 1):
        text = text.replace(",", "")
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


class Reading(NamedTuple):
    text: str
    number: float | None
    flaw: str = ""  # why there is no number


class Metric:
    """One metric of one command."""

    def __init__(self, name: str, wanted: Mapping[str, Any], watches: Iterable[Watch]) -> None:
        self._name = name
        self._wanted = wanted
        self._searches = {
            watch.stream: watch.add(_NumberSearch(wanted))
            for watch in watches
            if wanted.get("stream", watch.stream) == watch.stream
        }

    def judge(self, step: StepContext) -> str | None:
        """Record the number, and return what is wrong with it."""
        readings = [search.reading for search in self._searches.values() if search.reading]
        if not readings:
            searched = self._wanted.get("stream", "the output")
            return f"no value for the metric {self._name}: {searched} does not match '{self._wanted['pattern']}'"
        pick = self._wanted.get("pick")
        reading = min(readings, key=lambda reading: _rank(reading, pick)) if pick in ("min", "max") else readings[0]
        if reading.number is not None:
            step.metrics[self._name] = reading.number
            if (better := _better(self._wanted)) != _NEITHER:
                step.better[self._name] = better
        if fault := self._fault(reading):
            return fault
        if pick in ("min", "max"):
            return None
        for stream, search in self._searches.items():
            advice = "if only one match counts, add `pick: last` or narrow the pattern"
            if search.reading is not reading:
                advice = f"that is on {stream}, so if only stdout counts, add `stream: stdout`"
            for other in search.rivals:
                if fault := self._fault(other) or self._baseline_fault(other, reading, step):
                    return f"{fault}, though another match is {reading.text}; {advice}"
        return None

    def _fault(self, reading: Reading) -> str | None:
        name = f"the metric {self._name}" if reading.flaw else self._name
        return f"{name} {fault}" if (fault := _fault(reading, self._wanted)) else None

    def _baseline_fault(self, other: Reading, recorded: Reading, step: StepContext) -> str | None:
        """Return why a match that is not recorded would fail --baseline, which is a bound like any other."""
        better = _better(self._wanted)
        if better not in (HIGHER, LOWER) or other.number is None or other.number == recorded.number:
            return None
        if step.baseline_fault(self._name, recorded.number or 0.0, better):
            return None  # the engine tells of that one
        return step.baseline_fault(self._name, other.number, better) or None


class _NumberSearch(ValueSearch):
    """A metric's findings in one stream."""

    def __init__(self, wanted: Mapping[str, Any]) -> None:
        super().__init__(wanted["pattern"], keep=wanted.get("pick", "each"))
        self.reading: Reading | None = None  # the one that is picked, or else the last
        self._extremes: list[Reading] = []
        self._metric = wanted
        self._written = WrittenPattern(wanted["pattern"])
        self._has_bounds = "min" in wanted or "max" in wanted
        self._printed = ""  # the text being searched, with its carriage returns

    @property
    def rivals(self) -> list[Reading]:
        """The other matches that must be within the bounds too: with no `pick`, the least and the greatest."""
        return self._extremes or ([self.reading] if self.reading else [])

    def scan(self, text: str, step: StepContext) -> None:
        self._printed = text
        if self._keep == "each" and not self._has_bounds and not step.has_baseline:
            self._keep = "last"
        super().scan(text, step)

    def _matches(self, pattern: Pattern[str], text: str, step: StepContext) -> Iterable[Match[str]]:
        matches = super()._matches(pattern, text, step)
        if not self._written.takes_number:
            matches = self._with_passed_over(iter(matches), text, step)
            if self._keep in ("first", "last"):
                matches = islice(matches, 1) if self._keep == "first" else deque(matches, maxlen=1)
        return self._not_redrawn(matches) if self._keep == "each" else matches

    def _with_passed_over(self, matches: Iterator[Match[str]], text: str, step: StepContext) -> Iterator[Match[str]]:
        r"""Yield the matches, and also the values that the pattern misses, as `loss (\d+)` misses "loss nan"."""
        nearest = next(matches, None)
        since = nearest.start() if nearest and self._keep == "last" else 0
        numbers = find_all(self._written.for_any_number(), text, step, since)
        number = next(numbers, None)
        for found in chain([nearest], matches, [None]):
            start, end = found.span() if found else (len(text), len(text))
            nearest = found or nearest
            while number and _value_span(number)[0] < end:
                if _value_span(number)[1] <= start and self._is_same_quantity(number, nearest):
                    yield number
                number = next(numbers, None)
            if found:
                yield found

    def _is_same_quantity(self, number: Match[str], nearest: Match[str] | None) -> bool:
        r"""Return whether a number was wrongly passed over. `(\d+\.\d+) s` may well mean to leave out "waited 5 s"."""
        reading = _reading(number.string[slice(*_value_span(number))], self._metric.get("decimal"))
        if self._written.has_label and (not reading.text.isdigit() or _fault(reading, self._metric)):
            return True
        return reading.number is None or (nearest is not None and _line_around(number) == _line_around(nearest))

    def _not_redrawn(self, matches: Iterable[Match[str]]) -> Iterator[Match[str]]:
        """Leave out each match that a progress line drew over."""
        held = None
        for found in matches:
            if held and ("\r" not in (between := self._printed[held.end() : found.start()]) or "\n" in between):
                yield held
            held = found
        if held:
            yield held

    def _take(self, found: Match[str], step: StepContext) -> None:
        reading = self._read(found, step)
        if self._keep not in ("min", "max") or not self.reading:
            self.reading, self.value = reading, reading.text
        elif _rank(reading, self._keep) < _rank(self.reading, self._keep):
            self.reading = reading
        if self._keep == "each":
            least, greatest = self._extremes or (reading, reading)
            self._extremes = [
                reading if _rank(reading, "min") < _rank(least, "min") else least,
                reading if _rank(reading, "max") < _rank(greatest, "max") else greatest,
            ]

    def _read(self, found: Match[str], step: StepContext) -> Reading:
        start, end = _value_span(found)
        text, decimal = found.string[start:end], self._metric.get("decimal")
        reading = _reading(text, decimal)
        if found.re is not self._pattern:
            return Reading(text, None, f"which the pattern passes over: {_WRITE_NUMBER}")
        before, after = found.string[max(0, start - 2) : start], found.string[end : end + 3]
        if _MAY_LEAD.search(before) or _MAY_FOLLOW.match(after):
            whole = _reading(_whole(found, _NUMBER, step), decimal)
            if self._written.takes_number and (decimal or whole.text.count(",") == text.count(",")):
                reading = whole  # `.*{number}` leaves the sign to `.*`
            elif whole.text != text and (whole.number is None or whole.number != reading.number):
                advice = "write {number} for one number, or the comma for two" if "," in whole.text else _WRITE_NUMBER
                return Reading(whole.text, None, f"of which the pattern takes only '{text}': {advice}")
        if _MAY_BE_DURATION.search(found.string, max(0, start - 12), end + 3):
            duration = _whole(found, _DURATION, step)
            if re.search("[1-9]", duration.replace(text, "", 1)) or not duration.endswith(text):
                return Reading(duration, None, f"a time of which the pattern takes only '{text}': {_ONE_UNIT}")
        if _SPACE_IN_DIGITS.search(before + text + after) and (spaced := _whole(found, _SPACED, step)) != text:
            as_one = _reading(spaced.replace(" ", ""), decimal)
            if re.match(r"0\d\d", text) or (_fault(as_one, self._metric) and not _fault(reading, self._metric)):
                advice = r"if these are two numbers, put the space into the pattern, as in `\d {number}`"
                return Reading(spaced, None, f"of which the pattern takes only '{text}': {advice}")
        return reading


def _better(wanted: Mapping[str, Any]) -> str:
    """Return which way a metric is better. It is empty if the plan does not tell."""
    implied = {(True, False): HIGHER, (False, True): LOWER, (True, True): _NEITHER, (False, False): ""}
    return str(wanted.get("better", implied["min" in wanted, "max" in wanted]))


def _line_around(found: Match[str]) -> list[str]:
    """Return the text before and after a value on its line, with every number replaced by one placeholder."""
    start, end = _value_span(found)
    before = found.string[max(0, start - _CONTEXT) : start].rpartition("\n")[2]
    after = found.string[end : end + _CONTEXT].partition("\n")[0]
    return [re.sub(r" *\d[\d.]* *", "0", side).strip() for side in (before, after)]


def _reading(text: str, decimal: str | None) -> Reading:
    if (number := read_number(text, decimal)) is not None:
        return Reading(text, number)
    marks = [f"{read:.15g} with `decimal: {mark}`" for mark in ("point", "comma") if (read := read_number(text, mark))]
    return Reading(text, None, f"which is {', and '.join(marks)}" if marks else "which is not a finite number")


def _fault(reading: Reading, wanted: Mapping[str, Any]) -> str | None:
    if reading.number is None:
        return f"is '{reading.text}', {reading.flaw}"
    if reading.number < wanted.get("min", reading.number):
        return f"is {reading.text}, below the minimum of {wanted['min']}"
    if reading.number > wanted.get("max", reading.number):
        return f"is {reading.text}, above the maximum of {wanted['max']}"
    return None


def _rank(reading: Reading, pick: str) -> float:
    """Return a key by which the reading to pick is the least. Whatever is no number is the worst of all."""
    if reading.number is None:
        return -math.inf
    return -reading.number if pick == "max" else reading.number


def _value_span(found: Match[str]) -> tuple[int, int]:
    start, end = found.span(1 if found.re.groups else 0)
    return (start, end) if start >= 0 else (found.start(), found.start())


def _whole(found: Match[str], grammar: str, step: StepContext) -> str:
    r"""Extend a matched value to the whole number around it, such as `5` to `5e-3`.

    A cut that the pattern asks for is kept, as in `-?(\d+)`, `,(\d+)$` and `(\d+)\.\d+`.
    """
    text = found.string
    start, end = _value_span(found)
    first, last = start, end
    for number in compile_pattern(grammar).finditer(text, max(0, start - _CONTEXT), end + _CONTEXT, concurrent=False):
        if number.start() < start < number.end() and _is_same_with(found, start - 1, start, "\0", step):
            first = number.start()
        if number.start() < end < number.end() and _is_same_with(found, end, number.end(), "", step):
            last = number.end()
    return text[first:last]


def _is_same_with(found: Match[str], start: int, end: int, replacement: str, step: StepContext) -> bool:
    """Return whether the pattern would take the same value if this part of the text were replaced."""
    origin = max(0, min(start, found.start()) - _CONTEXT)
    text = found.string[origin:start] + replacement + found.string[end : max(end, found.end()) + _CONTEXT]
    again = next(find_all(found.re, text, step, found.start() - origin), None)
    return again is not None and tuple(origin + at for at in _value_span(again)) == _value_span(found)
