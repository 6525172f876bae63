"""Finding the Python exception that ended a program, in what it printed."""

from __future__ import annotations

import re

_MOST_LATER_LINES = 60  # the rest of a long message, and what libraries and launchers say on the way out
_MARGIN = re.compile(r"^(?:\[rank\d+\]: ?| {2,}\| )", re.MULTILINE)  # torch.distributed's, and an exception group's
_TRACEBACK = re.compile(
    r'^  File ".*", line \d+(?:, in (?P<outermost>.*))?\n(?:  .*\n)*'
    r"(?P<line>(?:[\w<>]+\.)*_?[A-Z]\w*(?::.*)?)$",
    re.MULTILINE,
)
_PROGRAM_FRAMES = (None, "<module>", "_run_module_as_main")  # a syntax error's frame has no name
_NO_SUCH_MODULE = re.compile(r"^\S*python[\w.]*: (No module named .*)\Z", re.MULTILINE)


def fatal_exception(output: str) -> str:
    """Return the exception's own line, such as "RuntimeError: loss is nan", or "" if none ended the program.

    A traceback counts if the output ends with it, or if it starts at the top of a program. That of an exception which
    was caught and logged starts where it was caught.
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
        if "ChildFailedError" in line:  # torchrun's, after the rank's own
            continue
        if found["outermost"] in _PROGRAM_FRAMES:
            return line
        if not later:
            last = line
    return last
