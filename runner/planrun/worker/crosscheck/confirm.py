"""Task: repeat a wrong call in this fresh process, and then shrink it or try a switch on it."""

from __future__ import annotations

import time
import warnings
from pathlib import Path

import torch

from ..device import api, is_alive
from ..protocol import Passed, Task, TaskError
from ..search import sizes
from .records import Record
from .replay import Replay, Trial
from .script import script_parts
from .verdict import Wrong, find_wrong

_TRIES, _TRIES_OF_A_RARE_ONE = 3, 20
_SECONDS = 8  # for shrinking, and for waiting on a rare fault; a library may take seconds over each new shape


def run(task: Task) -> Passed:
    warnings.simplefilter("ignore")
    record = Record.load(task.settings["record"])
    if not (wrong := find_wrong(record)):
        raise TaskError("its record was not wrong again")
    torch.backends.cudnn.allow_tf32 = False
    exec(f"{record.settings}\n{task.settings.get('switch', '')}", {"torch": torch})
    replay = Replay(record, wrong)
    if replay.device.index:
        api(replay.device).set_device(replay.device)
    if "switch" in task.settings:
        trial = Trial(*task.settings["trial"])
        return Passed("", data={"works": not any(replay.find_wrong(trial) for _ in range(_TRIES))})
    _Shrinker(task, replay).run()
    return Passed("")


class _Shrinker:
    """Makes a call plainer and smaller while the same result is wrong. It notes each case that is, for the runner."""

    def __init__(self, task: Task, replay: Replay) -> None:
        self._task, self._replay, self._trial = task, replay, Trial()
        self._wrong: Wrong | None = None
        self._until = time.monotonic() + _SECONDS

    def run(self) -> None:
        tries = [self._replay.find_wrong(self._trial) for _ in range(_TRIES)]
        while not any(tries) and len(tries) < _TRIES_OF_A_RARE_ONE and time.monotonic() < self._until:
            tries.append(self._replay.find_wrong(self._trial))
        self._wrong = next(filter(None, tries), None)
        if not all(tries):
            self._note(calls=1000)
            return
        if not any(self._fails(self._trial._replace(fills=each)) for each in self._replay.made_up()):
            self._note()
        self._fails(self._trial._replace(is_contiguous=True))
        self._until, lengths = time.monotonic() + _SECONDS, self._replay.lengths()
        ranges = {name: range(1, length + 1) for name, length in lengths.items()}
        sizes.shrink(lengths, ranges, self._fails_at)
        changes = {"contiguous tensors": self._trial._replace(is_contiguous=True)}
        if "16" in self._replay.record.call.dtype:
            changes["float32"] = self._trial._replace(is_widened=True)
        self._task.note(changes=[words for words, each in changes.items() if self._is_right(each)])

    def _fails_at(self, lengths: sizes.Sizes) -> bool:
        return time.monotonic() < self._until and self._fails(self._trial._replace(lengths=lengths))

    def _fails(self, trial: Trial) -> bool:
        """Try a case, and take it as the smallest if it fails twice."""
        try:
            wrong = self._replay.find_wrong(trial) and self._replay.find_wrong(trial)
        except Exception:  # the operator does not take such arguments
            if not is_alive(self._replay.device):
                raise
            return False
        if wrong:
            self._trial, self._wrong = trial, wrong
            self._note()
        return bool(wrong)

    def _is_right(self, trial: Trial) -> bool:
        try:
            return trial != self._trial and not self._replay.find_wrong(trial)
        except Exception:
            return False

    def _note(self, calls: int = 1) -> None:
        if not self._wrong:
            return
        call, file = self._replay.on_the_cpu(self._trial), Path(self._task.scratch, "tensors.pt")
        if real := {label: each for label, each in call.tensors().items() if label not in self._trial.fills}:
            torch.save(real, file)
        parts = script_parts(self._replay, self._trial, call, self._wrong)
        self._task.note(**parts, trial=self._trial, title=call.title, calls=calls, tensors=str(file) * bool(real))
