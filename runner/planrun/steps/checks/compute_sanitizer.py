"""NVIDIA's compute-sanitizer: where it is, how to run a worker under it, and what its report says."""

from __future__ import annotations

import re
from typing import NamedTuple

from planrun.backends.cuda import TOOLKIT
from planrun.engine.context import StepContext
from planrun.errors import StepError

PROGRAM = "compute-sanitizer"
# Turn off torch's caching allocator and expandable segments, where an overrun lands in allocated memory.
ENVIRONMENT = {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1", "PYTORCH_CUDA_ALLOC_CONF": "", "PYTORCH_ALLOC_CONF": ""}

_SHARED_INITCHECK = "--initcheck-address-space"
# In this order: a stray access can cause what a later tool finds, and a race can look like an unwritten read.
_TOOLS = {
    "memcheck": ["--padding", "4096", "--report-api-errors", "no"],  # libraries try calls that they expect to fail
    "synccheck": [],
    "racecheck": [],
    "initcheck": [_SHARED_INITCHECK, "shared"],
}
_MARK = "========="
_SUMMARY = re.compile(r"(?m)^(?:ERROR|RACECHECK) SUMMARY: (\d+) (?:error|hazard)")
_FINDING = re.compile(
    r"(?m)^(?:Invalid (?P<space>__\w+__|generic) (?P<access>\w+)|(?P<race>\w+: Race reported)"
    r"|(?P<unwritten>Uninitialized __shared__)|(?P<barrier>Barrier error)).*(?:\n +\S.*)*"
)


class Tool(NamedTuple):
    name: str
    command: list[str]


def tools(step: StepContext) -> list[Tool]:
    """Return the tools to run. An older release's initcheck cannot see shared memory, and is left out."""
    if not (program := TOOLKIT.which(PROGRAM, step.env)):
        raise StepError(
            f"`sanitize` needs {PROGRAM}, which is neither in the CUDA toolkit's folder nor on PATH",
            remedy="Install the CUDA toolkit, and set CUDA_HOME to its folder. "
            "Where the toolkit is NVIDIA's wheels, install nvidia-cuda-sanitizer-api.",
        )
    usage = step.run([program, "--help"], check=False, quiet=True).stdout
    common = ["--show-backtrace", "device", "--print-limit", "20", "--launch-timeout", "0"]
    return [
        Tool(name, [program, "--tool", name, *options, *common])
        for name, options in _TOOLS.items()
        if _SHARED_INITCHECK in usage or _SHARED_INITCHECK not in options
    ]


def without_marks(log: str) -> str:
    return "\n".join(line.removeprefix(_MARK).removeprefix(" ") for line in log.splitlines())


def first_finding(report: str) -> str:
    """Describe the first fault in a report, with its line. Return "" if it has none of a known kind."""
    if not (found := _FINDING.search(report)):
        return ""
    text = found[0]
    by = re.search(r"by (thread \S+) in (block \S+)", text)
    thread = f"{by[1]} of {by[2]}" if by else "a thread"
    if found["race"]:  # one within a warp is only a "Warning", and is as real
        accesses = re.findall(r"(Read|Write) access at (.*)", text)[:2]
        places = " and ".join(dict.fromkeys(_place(code) for _, code in accesses))
        among = ", within a warp" if found["race"].startswith("Warning") else ""
        kinds = " and ".join(f"a {kind.lower()}" for kind, _ in accesses)
        return f"a race in shared memory at {places}{among}: {kinds}, with nothing to order them"
    place = _place("\n".join(re.findall(r"(?m)^ +(?:at|Device Frame:) ?(.*)", text)))
    if found["unwritten"]:
        return f"a read of unwritten shared memory at {place}: by {thread}"
    if found["barrier"]:
        return f"a divergent barrier at {place}: {text.splitlines()[0].partition('. ')[2].rstrip('.')}, for {thread}"
    size = re.search(r"of size (\d+)", text)
    what = f"{thread} {'reads' if found['access'] == 'read' else 'writes'} {size[1] if size else 'some'} bytes"
    if "misaligned" in text:
        return f"a misaligned access at {place}: {what} at an address that is no multiple of that"
    near = re.search(r"(after|before) the nearest allocation at \S+ of size (.*)", text)
    where = f" {near[1]} an allocation of {near[2]}" if near else " out of bounds"
    space = " in shared memory" if found["space"] == "__shared__" else ""
    return f"a stray {'read' if found['access'] == 'read' else 'write'}{space} at {place}: {what}{where}"


def has_a_line(finding: str) -> bool:
    """Return whether a finding is in code that has line numbers, unlike a vendor's libraries."""
    return bool(re.search(r" at [^ ]+:\d+[:, ]", finding))


def complaint(report: str) -> str:
    """Return why a report with no known fault still does not prove a clean run, or "" if it does."""
    summary = _SUMMARY.search(report)
    said = [
        line.strip() for line in _SUMMARY.split(report)[0].splitlines() if line.strip(" ") not in ("", PROGRAM.upper())
    ]
    errors = [line for line in said if line.startswith("Error")]
    if summary and summary[1] == "0" and not errors:
        return ""
    return next(iter(errors or said), "it wrote no summary")


def _place(frames: str) -> str:
    """Return the innermost line that is not in a vendor's header, or else the function."""
    lines = re.findall(r" in (?:[^\n]*[/\\])?([^/\\\n]+?):(\d+)(?![\w.])", frames)
    own = [(name, line) for name, line in lines if not re.match(r"(sm_\d+|device|cuda)_\w+\.hp*$|builtin", name)]
    if chosen := own or lines:
        return ":".join(chosen[0])
    return re.split(r"[(+\n]", re.sub(r"^0x\w+ in ", "", frames))[0].strip() or "an unknown line"
