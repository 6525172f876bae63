"""/dev/shm, through which the DataLoader's workers and NCCL pass data."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Iterator

from planrun.backends import sysfs
from planrun.doctor.examination import Examination, Subject
from planrun.errors import StepNotApplicable
from planrun.finding import Finding, Severity
from planrun.host import WINDOWS

_ENOUGH_MIB = 512  # Docker gives 64
_SIGN = (
    r"shm_open|shared memory segment|unable to (allocate|open) shared memory|bus error encountered in worker"
    r"|killed by signal: Bus error|unable to write to file </torch_|ncclSystemError|NCCL.*unhandled system error"
)
_OF_CONTAINER = "Start the container with `--shm-size=8g` or `--ipc=host`."


def examine(examination: Examination) -> Iterator[Finding]:
    if WINDOWS:
        raise StepNotApplicable("Windows has no /dev/shm")
    folder = sysfs.at("dev/shm")
    if not folder.is_dir():
        remedy = "Run `sudo mkdir /dev/shm && sudo mount -t tmpfs tmpfs /dev/shm`."
        yield Finding("there is no /dev/shm", remedy, "", Severity.WARNING, _SIGN)
    elif not os.access(folder, os.W_OK | os.X_OK):
        evidence = f"it is {stat.filemode(folder.stat().st_mode)}, or is mounted read-only"
        remedy = "Run `sudo mount -o remount,rw /dev/shm && sudo chmod 1777 /dev/shm`."
        yield Finding("this account cannot write to /dev/shm", remedy, evidence, sign=_SIGN)
    elif (usage := shutil.disk_usage(folder)).total and usage.free >> 20 < _ENOUGH_MIB:
        remedy = _OF_CONTAINER if sysfs.in_container() else "Run `sudo mount -o remount,size=8g /dev/shm`."
        if usage.total >> 20 >= _ENOUGH_MIB:
            remedy = "Delete what jobs that have ended left there; `ls -lS /dev/shm` lists it."
        message = f"/dev/shm has only {usage.free >> 20} MiB free"
        yield Finding(message, remedy, f"its size is {usage.total >> 20} MiB", Severity.WARNING, _SIGN)


def summary(examination: Examination) -> str:
    folder = sysfs.at("dev/shm")
    return f"/dev/shm has {shutil.disk_usage(folder).free >> 20:,} MiB free" if folder.is_dir() else ""


SUBJECT = Subject(examine, summary, _SIGN, of_machine=True)
