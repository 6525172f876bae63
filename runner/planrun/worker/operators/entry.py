"""Runs the samples of one entry of torch's table, with their gradients, and judges each call that they make."""

from __future__ import annotations

import functools
import itertools
import re
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ..crosscheck.interception import Interceptor, intercepting
from ..crosscheck.records import Record
from ..crosscheck.spool import RIGHT, WRONG, Ledger, Verdict
from ..crosscheck.verdict import verdict_on
from ..crosscheck.watcher import Watcher
from ..device import XPU_FALLBACK, is_alive, synchronize
from ..protocol import Task, describe
from .outcome import Outcome

_DTYPES = (torch.float32, torch.float16, torch.bfloat16)
_CHOSEN_FROM = 50  # times as many samples as are run; a few entries have thousands
# What torch or a library says of its own fault, and not of the arguments.
_BROKEN = re.compile(r"INTERNAL ASSERT|_STATUS_|[sS]tatus[A-Z]|(CUDA|HIP) error|UR_RESULT|could not create|hipError")
_MISSING = re.compile(r"not implemented for|from the '(CPU|CUDA|XPU)' backend|" + XPU_FALLBACK)


class EntryRunner:
    def __init__(self, task: Task, device: torch.device) -> None:
        self._settings, self._device, self._folder = task.settings, device, Path(task.scratch)
        self._records: list[Record] = []
        self._watcher = Watcher(device.type, functools.cache(lambda: Ledger(self._folder)), self._records.append)
        Interceptor(device.type, self._watcher.call, self._watcher.passed)

    def run(self, entry: Any) -> Outcome:
        self._watcher.start_again()
        verdicts: list[Verdict] = []
        errors: dict[str, str] = {}  # the first of each type
        for dtype in (each for each in _DTYPES if each in entry.supported_dtypes(self._device.type)):
            name = str(dtype).removeprefix("torch.")
            for error in self._errors_in(entry, dtype):
                if not is_alive(self._device):
                    return Outcome(failure=f"it crashed the device in {name}: {error}", is_fatal=True)
                if name not in errors or _BROKEN.search(error) or _MISSING.search(error):
                    errors[name] = error
            while self._records:
                verdicts.append(self._judged(entry, self._records.pop(0), verdicts))
        broken = [f"it raised in {name}: {error}" for name, error in errors.items() if _BROKEN.search(error)]
        missing = [f"it is missing in {name}: {error}" for name, error in errors.items() if _MISSING.search(error)]
        unjudged = [f"{each.operator}: {each.message}" for each in verdicts if each.status not in (RIGHT, WRONG)]
        return Outcome(
            sum(each.status == RIGHT for each in verdicts),
            [each for each in verdicts if each.record],
            next(iter(broken + missing), ""),
            next(iter([*errors.values(), *unjudged]), ""),
        )

    def _judged(self, entry: Any, record: Record, earlier: list[Verdict]) -> Verdict:
        if known := next(
            (each for each in earlier if each.record and each.operator == record.call.operator.name), None
        ):
            return known._replace(record="")
        if (verdict := verdict_on(record)).status != WRONG:
            return verdict
        (path := self._folder / f"{entry.full_name}-{verdict.operator}.wrong").write_bytes(record.saved())
        return verdict._replace(record=str(path), place=f"{entry.full_name}, in torch's table")

    def _errors_in(self, entry: Any, dtype: torch.dtype) -> list[str]:
        """Run samples from all over the entry's list. Return what they have raised."""
        has_gradients = entry.supports_autograd and dtype in entry.supported_backward_dtypes(self._device.type)
        wanted, errors = self._settings["samples"], []
        torch.manual_seed(self._settings["seed"])
        try:
            made = entry.sample_inputs(self._device, dtype, requires_grad=has_gradients, set_seed=False)
            listed = list(itertools.islice(made, wanted * _CHOSEN_FROM))
        except Exception as error:
            return [_first_sentence(error)]
        step = max(1, len(listed) / wanted)
        shift = (self._settings["seed"] * 3 + _DTYPES.index(dtype)) * 0.382 % 1  # so each type and seed takes others
        for number in range(min(wanted, len(listed))):
            try:
                self._run_sample(entry, listed[int((number + shift) * step)])
            except Exception as error:
                errors.append(_first_sentence(error))
        return errors

    def _run_sample(self, entry: Any, sample: Any) -> None:
        with intercepting():
            result = entry(sample.input, *sample.args, **sample.kwargs)
        leaves = pytree.tree_leaves(sample.output_process_fn_grad(result))
        if parts := [each for each in leaves if getattr(each, "requires_grad", False) and each.layout == torch.strided]:
            arriving = [torch.randn_like(each) for each in parts]
            with intercepting():
                torch.autograd.backward(parts, arriving)
        synchronize(self._device)


def _first_sentence(error: Exception) -> str:
    return describe(error).partition(". ")[0]
