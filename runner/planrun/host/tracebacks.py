"""Finding the Python exception that ended a program, in what it printed."""

from __future__ import annotations

import re

from planrun.host.output import Tail
from planrun.host.process.base import Sink

_KEPT_BYTES = 64 << 10
_MOST_LATER_LINES = 60  # the rest of a long message, and what libraries and launchers say on the way out
_MARGIN = re.compile(r"^(?:\[rank\d+\]: ?| {2,}\| )", re.MULTILINE)  # torch.distributed's, and an exception group's
_TRACEBACK = re.compile(
    r"^(?P<record>.*\b(?:ERROR|WARNING)\b.*\nTraceback .*\n)?"
    r'  File ".*", line \d+(?:, in (?P<outermost>.*))?\n(?:  .*\n)*'
    r"(?P<line>(?:[\w<>]+\.)*_?[A-Z]\w*(?::.*)?)$",
    re.MULTILINE,
)
_PROGRAM_FRAMES = (None, "<module>", "_run_module_as_main", "_bootstrap")  # a syntax error's has no name
_NO_SUCH_MODULE = re.compile(r"^\S*python[\w.]*: (No module named .*)\Z", re.MULTILINE)


class LastWords:
    """The last output of a command, on both streams."""

    def __init__(self) -> None:
        self._tails = {"stdout": Tail(_KEPT_BYTES), "stderr": Tail(_KEPT_BYTES)}
        self._latest = ""

    def stream(self, name: str, also: Sink | None) -> Sink:
        def write(data: bytes) -> None:
            self._tails[name].write(data)
            self._latest = name
            if also:
                also(data)

        return write

    def fatal_exception(self) -> str:
        if stderr := self._tails["stderr"].text():
            return _fatal_exception(stderr, went_on=self._latest == "stdout")
        return _fatal_exception(self._tails["stdout"].text(), went_on=False)  # which `2>&1` makes the only stream


def _fatal_exception(output: str, *, went_on: bool) -> str:
    """Return the exception's own line, such as "RuntimeError: loss is nan", or "" if none ended the program.

    A traceback counts if the output ends with it, or if it starts at the top of a program. That of an exception which
    was caught starts where it was caught. If that is the top, it is known by following a log record in a program that
    `went_on` to print elsewhere.
    """
    text = _MARGIN.sub("", output).rstrip()
    if found := _NO_SUCH_MODULE.search(text):
        return f"ModuleNotFoundError: {found[1]}"
    last = ""
    for found in reversed(list(_TRACEBACK.finditer(text))):
        line, later = found["line"].rstrip(), text[found.end() :]
        if later.count("\n") > _MOST_LATER_LINES:
            break
        if line.endswith(":"):  # the message starts on a line of its own, as NumPy's do
            line = " ".join([line, *later.strip().split("\n")[:1]]).strip()
        if "ChildFailedError" in line or (went_on and found["record"]):  # the first is torchrun's, after a rank's own
            continue
        if found["outermost"] in _PROGRAM_FRAMES:
            return line
        if not later:
            last = line
    return last
