"""Reading a failed command's output for the signs of a finding."""

from __future__ import annotations

import re
from collections.abc import Iterable

from planrun.finding import Finding
from planrun.text import strip_ansi

_READ_CHARS, _LONGEST_LINE = 256_000, 2000
_ROUTINE = re.compile(r"\b(INFO|DEBUG|WARNING)\b|[wW]arning:|\bwarn\(|^[WI]\d{4} ")
_TRACEBACK = "Traceback (most recent call last):"
_CHAINED = ("direct cause of the following exception:", "another exception occurred:")
# An exception that only passes on what a child process or a library has printed before it.
_RELAYED = re.compile(r"CalledProcessError|ChildFailedError|ProcessExited|Error (building|compiling)|NCCL|DataLoader")


class FailureOutput:
    """A failed command's output, without the warnings and the exceptions that it handled."""

    def __init__(self, output: str) -> None:
        text = strip_ansi(output[-_READ_CHARS:].replace("\0", "")).replace("\\\\", "\\")  # repr doubles a path's
        start = text.rfind(_TRACEBACK)
        while start > 0 and text[:start].rstrip().endswith(_CHAINED):
            start = text.rfind(_TRACEBACK, 0, start)
        if start > 0 and not _RELAYED.search(text, start):
            text = text[start:]
        lines = (line[:_LONGEST_LINE].strip() for line in dict.fromkeys(text.splitlines()))
        self.text = "\n".join(line for line in lines if not _ROUTINE.search(line))

    def line_with(self, pattern: str) -> str:
        """Return the first line in which the pattern is found, or nothing."""
        found = re.search(pattern, self.text) if pattern else None
        if not found:
            return ""
        return self.text[self.text.rfind("\n", 0, found.start()) + 1 :].partition("\n")[0]

    def sign_of(self, finding: Finding) -> str:
        """Return the line which shows that the finding explains this failure, or nothing."""
        return self.line_with(finding.sign) if re.search(finding.within, self.text) else ""


def any_of(texts: Iterable[object]) -> str:
    """Return a pattern for any of these texts. With none, it matches nothing."""
    return f"(?:{'|'.join(re.escape(str(text)) for text in texts) or '(?!)'})"


def import_errors(modules: Iterable[str]) -> str:
    """Return a pattern for the errors that say that one of these modules is missing, or lacks a name."""
    name = rf"'{any_of(modules)}(\.[\w.]+)?'"
    no_attribute = f"module {name} .*has no attribute(?!.*Did you mean)"
    return f"cannot import name .* from .*{name}|{no_attribute}|No module named {name}"


IMPORT_SYMPTOMS = r"cannot import name|module '.* has no attribute|No module named"
LOADER_SYMPTOMS = r"cannot open shared object|undefined symbol|version `.*' not found|DLL load failed|WinError 12[67]"
NO_CODE = (
    r"invalid device function|no kernel image is available|hipErrorNoBinaryForGpu|hipErrorInvalidDeviceFunction"
    r"|device kernel image is invalid|hipErrorInvalidImage"
)
NO_GPU = (
    r"No (HIP|CUDA|XPU) (GPU|device)s are available|no (ROCm|CUDA)-capable device|Found no NVIDIA driver"
    r"|hipErrorNoDevice|XPU device count is zero|Unexpected error from (cuda|hip)GetDeviceCount"
)
