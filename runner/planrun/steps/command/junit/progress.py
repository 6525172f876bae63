"""What a suite's output tells that its report cannot: how far it got."""

from __future__ import annotations

import re

from planrun.host.output import as_text
from planrun.host.process.base import Sink

_LONGEST_LINE = 4096
# Each starts at a line's beginning, so that a search takes linear time.
_SIGNS = (
    # pytest
    r"!+ (?P<stopped>stopping after \d+ failures|(_pytest\.outcomes\.Exit|Interrupted): .*?) !+$",
    r"(?P<resumed>stepcurrent: skipping \d+ already run items)",  # PyTorch's runner, after such a stop
    r"(?P<summary>=+ (short test summary info|FAILURES) =+$)",  # not the last line alone, which `tail -1` keeps
    r"(?P<test>[^\s:]+\.py::[^\s\[]+(\[.*?\])?)( |$)",
    r"(?P<file>[^\s:]+\.py) [.sxXFE]*( +\[ *\d+%\])?$",
    r"(?P<coverage>FAIL Required test coverage of .*)",
    # Python's faulthandler, which pytest turns on
    r"(?P<thread>Current thread|Thread) 0x",
    r'  File "(?P<path>.*)", line \d+ in (?P<frame>test\w*)$',
    # ctest
    r" +Start +\d+: (?P<start>.+)",
    r" *(?P<done>\d{1,9})/(?P<count>\d{1,9}) Test +#",
    r"(?P<percent>\d+% tests passed)",
    # GoogleTest
    r"\[ RUN      \] (?P<run>.+)",
    r"\[  FAILED  \] (?P<fixture>\S+: SetUpTestSuite or TearDownTestSuite)",
)
_ANY_SIGN = re.compile(rf"^(?:{'|'.join(_SIGNS)})", re.MULTILINE)


class Progress:
    """Follows the output of pytest, ctest and GoogleTest, in bounded memory."""

    def __init__(self) -> None:
        self.reached_end = False  # the output shows the part in which the runner would tell of a stop
        self.other_failure = ""  # the runner's words for a failure that is no test's
        self._stops: list[str] = []
        self._started = self._file = self._crashed_in = ""
        self._in_crashed_thread = False
        self._done = self._count = 0
        self._unfinished_lines: list[bytearray] = []

    @property
    def stopped_early(self) -> str:
        """The runner's words for why it left tests out, if it did."""
        return self._stops[0] if self._stops else ""

    def last_test(self) -> str:
        """Name the test that was started last, or failing that its file."""
        name = self._crashed_in.rpartition("::")[2]
        if self._crashed_in and f"::{name}" not in self._started:
            return self._crashed_in
        return self._started or (f"in {self._file}" if self._file else "")

    def stream(self, also: Sink) -> Sink:
        """Return a sink for one stream, which passes all on to `also`."""
        pending = bytearray()
        self._unfinished_lines.append(pending)

        def write(data: bytes) -> None:
            also(data)
            lines, newline, rest = (bytes(pending) + data).rpartition(b"\n")
            pending[:] = rest[:_LONGEST_LINE]
            self._scan(lines + newline)

        return write

    def finish(self) -> None:
        """Read the last line too, which a crash leaves unfinished."""
        for pending in self._unfinished_lines:
            self._scan(bytes(pending))

    def _scan(self, data: bytes) -> None:
        text = as_text(data)
        self.reached_end |= "[100%]\n" in text
        for sign in _ANY_SIGN.finditer(text):
            self._started = sign["test"] or sign["start"] or sign["run"] or self._started
            self._file = sign["file"] or self._file
            self.other_failure = sign["coverage"] or sign["fixture"] or self.other_failure
            self.reached_end |= bool(sign["summary"] or sign["percent"])
            self._follow_stops(sign)
            self._follow_crash(sign)

    def _follow_stops(self, sign: re.Match[str]) -> None:
        if sign["stopped"]:
            self._stops.append(sign["stopped"])
        elif sign["resumed"]:
            del self._stops[-1:]
        elif sign["count"]:
            self._done, self._count = int(sign["done"]), int(sign["count"])
        elif sign["percent"] and self._done < self._count:
            self._stops.append(f"after {self._done} of {self._count} tests")

    def _follow_crash(self, sign: re.Match[str]) -> None:
        if sign["thread"]:
            self._in_crashed_thread = sign["thread"] == "Current thread"
        elif sign["frame"] and self._in_crashed_thread:
            file = re.split(r"[\\/]", sign["path"])[-1]
            self._crashed_in, self._in_crashed_thread = f"{file}::{sign['frame']}", False
