"""What the tasks of a `library` step share: the device, the step's source, and cases that go into the journal."""

from __future__ import annotations

import contextlib
import faulthandler
import os
import sys
import time
import warnings
from collections.abc import Iterator

import torch

from ..checks import jit_compilers
from ..checks.harness import open_for_check
from ..checks.python_source import PythonSource
from ..device import XPU_FALLBACK, api, usable_bytes
from ..protocol import Task, TaskFailed
from ..search.operators import Operator, OperatorCase
from .calling import Call
from .journal import Journal, Outcome, patience
from .verdict import run_case

_IN_USE = b"1"
_SHARE_OF_FREE = 0.8  # the rest is for the steps that run beside this one


class Session:
    """Runs cases in this process. One that the journal has already, from a process that died, is not run again."""

    def __init__(self, task: Task, device: torch.device, source: PythonSource) -> None:
        self._task, self.device, self._source = task, device, source
        self.journal = Journal(task.scratch)
        self.operators = [Operator(*each) for each in enumerate(task.settings["operators"])]

    def attempt(self, key: str, case: OperatorCase) -> Outcome:
        if key not in self.journal.entries:
            self.journal.begin(key, case)
            faulthandler.dump_traceback_later(patience(case), exit=True)
            operator = self.operators[case.operator]
            with _using_tf32(operator.keys["tf32"]):
                if switch := self._task.settings.get("switch"):  # last, so that it overrules the step's own choices
                    os.environ.update(switch["env"])
                    exec(switch["code"], {"torch": torch})
                outcome = run_case(Call(operator, case, self._source, self.device), self.journal.note)
            faulthandler.cancel_dump_traceback_later()
            self.journal.end(outcome)
            if outcome.is_fatal:
                raise TaskFailed("the device cannot be used any more")
        return self.journal.entries[key].outcome

    def lengthened(self, case: OperatorCase) -> OperatorCase:
        """Return a huge case with the length at which its largest tensor that grows is well past its limit."""
        operator = self.operators[case.operator]
        name, step = operator.repeated[0], operator.ranges[operator.repeated[0]].step
        short, long = (
            Call(operator, case._replace(sizes=sizes), self._source, self.device, sizes).elements()
            for sizes in (case.sizes, case.sizes | {name: 2 * case.sizes[name]})
        )
        rows = case.huge * case.sizes[name] // max(1, *(more - fewer for fewer, more in zip(short, long, strict=True)))
        return case._replace(sizes=case.sizes | {name: ((rows + rows // 256) // step | 1) * step})

    def free_memory(self) -> None:
        if not self._task.backend.emulated:
            api(self.device).empty_cache()

    @contextlib.contextmanager
    def holding_the_memory(self, *, waits: bool) -> Iterator[bool]:
        """Take this process's turn at most of the card's free memory. Yield False if another has it."""
        with open(self._task.settings["memory_lock"], "r+b", buffering=0) as file:  # even a crash ends the turn
            while not (is_held := _lock(file.fileno())) and waits:
                time.sleep(0.02)
            if not is_held or self._task.backend.emulated:
                yield is_held
                return
            if file.read(1) == _IN_USE:  # the last holder died, and the driver may still be freeing its memory
                time.sleep(1)
            file.seek(0)
            file.write(_IN_USE)
            self.free_memory()
            card = api(self.device)
            share = usable_bytes(self._task, self.device) / card.get_device_properties(self.device.index).total_memory
            card.set_per_process_memory_fraction(share * _SHARE_OF_FREE, self.device.index)
            yield True
            self.free_memory()
            card.set_per_process_memory_fraction(1.0, self.device.index)
            file.truncate(0)


@contextlib.contextmanager
def opened(task: Task) -> Iterator[Session]:
    """Open the device and load the step's source."""
    device, source = open_for_check(task), PythonSource(task)
    warnings.filterwarnings("error", XPU_FALLBACK)
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")  # or it starts a pool of interpreters
    task.stage("loading the library's source")
    with jit_compilers.configured(task), source.loaded(device):
        task.stage("")
        yield Session(task, device, source)


@contextlib.contextmanager
def _using_tf32(is_wanted: bool) -> Iterator[None]:
    def switch(is_on: bool) -> None:
        if is_wanted:
            torch.set_float32_matmul_precision("high" if is_on else "highest")
            torch.backends.cudnn.allow_tf32 = is_on

    switch(True)
    try:
        yield
    finally:
        switch(False)


def _lock(descriptor: int) -> bool:
    with contextlib.suppress(BlockingIOError, PermissionError):
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False
