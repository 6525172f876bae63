"""What extensions, Triton and torch.compile build with. torch runs without it, so nothing here is a fault."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from planrun.backends import sysfs
from planrun.backends.toolkit import Toolkit
from planrun.doctor.examination import Examination, Subject
from planrun.doctor.importing import Torch, find_torch
from planrun.doctor.prerequisites import check_compiler, check_headers, remedy_for
from planrun.finding import Finding, Severity
from planrun.host import WINDOWS
from planrun.host.process.base import show_command

_NO_COMPILER = (
    r"InvalidCxxCompiler|Failed to find C compiler|Visual C\+\+ .* is required|cannot execute .cc1plus"
    r"|\b[cg]\+\+: (command )?not found|No such file or directory: '[cg]\+\+'|'which', '[cg]\+\+'"
)
# Triton hides its compiler's output, and shows only the command.
_NO_HEADERS = r"Python\.h.*(No such file|not found)|CalledProcessError.*(cuda|hip)_utils\.c"
_ABSENT = r"No such file|not found|missing and no known rule|does not exist"
_OTHER_VERSION = r"detected CUDA version .* mismatches"


def examine(examination: Examination) -> Iterator[Finding]:
    for check, sign in ((check_compiler, _NO_COMPILER), (check_headers, _NO_HEADERS)):
        for found in check(examination):
            evidence = "extensions, Triton and torch.compile need it"
            yield Finding(found.message, remedy_for([found]), evidence, Severity.WARNING, sign)
    if toolkit := examination.backend.toolkit:
        yield from _roots(examination, toolkit)
        torch = find_torch(examination)
        if toolkit.version_pattern and torch and torch.backend is examination.backend:
            yield from _device_compiler(examination, toolkit, torch)


def _roots(examination: Examination, toolkit: Toolkit) -> Iterator[Finding]:
    for each in toolkit.installations(examination.env):
        if (root := examination.env.get(name := each.source)) and not os.path.isdir(root):
            message = f"{name} names a folder that does not exist"
            yield Finding(message, f"Correct or unset {name}.", f"{name}={root}", Severity.WARNING, _absent_in(root))
    usual = sysfs.at(toolkit.usual_root)
    if not WINDOWS and not usual.exists() and (others := toolkit.versioned_roots()):
        remedy = f"Run `{show_command(['sudo', 'ln', '-sfn', others[0], str(usual)])}`, or correct the build's path."
        message = f"there is no {usual}, only {', '.join(others)}"
        yield Finding(message, remedy, "", Severity.FACT, _absent_in(f"/{toolkit.usual_root}"))


def _absent_in(root: str) -> str:
    return rf"(?m)^(?=.*{re.escape(root.rstrip(os.sep))}[/\\]).*({_ABSENT})"


def _device_compiler(examination: Examination, toolkit: Toolkit, torch: Torch) -> Iterator[Finding]:
    """Compare torch with the compiler that it would find."""
    places = (each.compiler for each in toolkit.installations(examination.env))
    if not (compiler := next(filter(None, map(examination.env.which, places)), None)):
        return
    wheel = examination.installed.get(toolkit.wheel)
    if wheel and Path(compiler).parent == Path(examination.python.executable).parent:
        # The wheels are numbered as the label of torch's version is, and not as its `toolkit`.
        version, evidence = re.match(r"(\d+\.\d+)", wheel.version), f"it comes with {wheel}"
        built_with = torch.version.partition("+")[2].removeprefix(torch.backend.name)
    elif toolkit.wheel and _is_launcher(compiler, toolkit.wheel):
        return
    else:
        version = re.search(toolkit.version_pattern, examination.run([compiler, "--version"]).output)
        built_with, evidence = torch.toolkit, f"{toolkit.compiler} --version says: {version and version[0]}"
    if version and built_with[:1].isdigit() and not f"{built_with}.".startswith(f"{version[1]}."):
        yield Finding(
            f"{compiler} is of version {version[1]}, but {torch} was built with {built_with}",
            f"To build extensions, install the toolkit of that version and set {toolkit.variables[0]} to it.",
            evidence,
            Severity.WARNING,
            _OTHER_VERSION,
        )


def _is_launcher(program: str, wheel: str) -> bool:
    """Return whether a program is a script that imports the wheel's module. On Windows an .exe holds the script."""
    try:
        with open(program, "rb") as file:
            return wheel.replace("-", "_").encode() in file.read(1 << 20)
    except OSError:
        return False


SUBJECT = Subject(
    examine,
    lambda examination: "looked for a C++ compiler, Python.h and a device compiler of torch's version",
    rf"{_NO_COMPILER}|{_NO_HEADERS}|{_OTHER_VERSION}|(?i:(rocm|cuda|hip)[^/\\\s]*[/\\].*({_ABSENT}))",
    per_step=True,
)
