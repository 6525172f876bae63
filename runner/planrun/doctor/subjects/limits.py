"""The limits of a process on Linux, and of a path on Windows."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import NamedTuple

from planrun.doctor.examination import Examination, Subject
from planrun.doctor.prerequisites import TOO_LONG, check_venv_path
from planrun.finding import Finding, Severity

_FILE_SYSTEM_KEY = r"SYSTEM\CurrentControlSet\Control\FileSystem"
_LONGEST_PATH = 259


class _Limit(NamedTuple):
    resource: str
    what: str
    flag: str  # of ulimit
    warn_under: int
    tight: int  # under this it can be the cause of a failure with its sign
    sign: str


_LIMITS = (
    _Limit("NOFILE", "open files", "-n", 1024, 8192, r"Too many open files|received 0 items of ancdata"),
    _Limit("NPROC", "processes and threads", "-u", 1024, 8192, r"can't start new thread|[tT]hread creation failed"),
    # GPU runtimes reserve far more addresses than there is memory.
    _Limit("AS", "bytes of address space", "-v", 64 << 30, 64 << 30, r"failed to map segment|\bMemoryError|bad_alloc"),
    _Limit("MEMLOCK", "bytes of locked memory", "-l", 0, 1 << 30, r"ibv_(reg_mr|create_[cq][qp])\w* failed"),
)


def examine(examination: Examination) -> Iterator[Finding]:
    if sys.platform == "win32":
        yield from _long_paths(examination)
    else:
        yield from _process_limits()
    yield from (each._replace(severity=Severity.WARNING) for each in check_venv_path(examination))


if sys.platform == "win32":
    import winreg

    def _long_paths(examination: Examination) -> Iterator[Finding]:
        with contextlib.suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, _FILE_SYSTEM_KEY) as key:
            if winreg.QueryValueEx(key, "LongPathsEnabled")[0]:
                return
        paths = (f"{each.folder}/{path}" for each in examination.distributions for path in each.record)
        longest = max(map(len, paths), default=0)
        yield Finding(
            f"Windows allows no path of more than {_LONGEST_PATH} characters here",
            f"As administrator, run `reg add HKLM\\{_FILE_SYSTEM_KEY} /v LongPathsEnabled /t REG_DWORD /d 1 /f`. "
            "git also needs `git config --global core.longpaths true`. Or work in a shorter folder.",
            f"LongPathsEnabled is off, and the longest installed path has {longest}",
            Severity.WARNING if longest > _LONGEST_PATH else Severity.FACT,
            TOO_LONG,
        )

else:
    import resource

    def _process_limits() -> Iterator[Finding]:
        for limit in _LIMITS:
            soft, hard = resource.getrlimit(getattr(resource, f"RLIMIT_{limit.resource}"))
            if 0 <= soft < limit.tight:
                remedy = f"Run `ulimit {limit.flag} hard`."
                if soft == hard:
                    remedy = "Raise it in /etc/security/limits.conf, with Docker's `--ulimit`, or in the scheduler."
                yield Finding(
                    f"a process may have only {soft:,} {limit.what}",
                    remedy,
                    f"RLIMIT_{limit.resource} is {soft}, and can be raised to {hard if hard >= 0 else 'any size'}",
                    Severity.WARNING if soft < limit.warn_under else Severity.FACT,
                    limit.sign,
                )


SUBJECT = Subject(
    examine,
    lambda examination: "the length of paths" if sys.platform == "win32" else "open files, processes and memory",
    "|".join([TOO_LONG, *(limit.sign for limit in _LIMITS)]),
    of_machine=True,
)
