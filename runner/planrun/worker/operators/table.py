"""Task: take entries of torch's table of operators, one by one, until the workers have taken all."""

from __future__ import annotations

import faulthandler
import fnmatch
import functools
import json
import time
import warnings
from pathlib import Path
from typing import Any

import torch

from ..device import XPU_FALLBACK, open_device
from ..protocol import Passed, Task, TaskError, TaskFailed, describe
from ..threads import use_one_thread
from .entry import EntryRunner

_PATIENCE_SECONDS = 300  # for one entry; a library may first compile its kernels
_SLOW = ("polygamma", "special.", "linalg.", "nn.functional.conv", "nn.functional.scaled_dot", "fft.")


def run(task: Task) -> Passed:
    use_one_thread()
    device = open_device(task)
    torch.backends.cudnn.allow_tf32 = False  # before the table's import, which freezes such flags
    task.stage("loading torch's table of operators")
    entries = [
        each for each in _table() if any(fnmatch.fnmatchcase(each.full_name, glob) for glob in task.settings["only"])
    ]
    if not entries:
        raise TaskError(f"no operator of torch's table matches {' or '.join(task.settings['only'])}")
    warnings.simplefilter("ignore")
    warnings.filterwarnings("error", XPU_FALLBACK)
    runner, shared = EntryRunner(task, device), Path(task.settings["shared"])
    for number, entry in enumerate(sorted(entries, key=lambda each: not each.full_name.startswith(_SLOW))):
        try:
            (path := shared / f"{number}.json").touch(exist_ok=False)
        except FileExistsError:
            continue
        note = functools.partial(_note, path, name=entry.full_name, worker=task.scratch)
        note()
        task.stage(f"it ran {entry.full_name}")
        faulthandler.dump_traceback_later(_PATIENCE_SECONDS, exit=True)
        began, outcome = time.monotonic(), runner.run(entry)
        note(outcome=outcome, seconds=time.monotonic() - began)
        task.stage("")
        if outcome.is_fatal:
            raise TaskFailed("the device cannot be used any more")
    faulthandler.cancel_dump_traceback_later()
    return Passed("")


def _note(path: Path, **fields: Any) -> None:
    path.write_text(json.dumps(fields), encoding="utf-8")


def _table() -> list[Any]:
    try:
        from torch.testing._internal.common_methods_invocations import op_db

        return [each for each in op_db if each.full_name]
    except Exception as error:
        lacked = error.name if isinstance(error, ModuleNotFoundError) and "torch" not in str(error.name) else ""
        raise TaskError(
            f"torch {torch.__version__} keeps its table of operators private, and it cannot be loaded: "
            f"{describe(error)}",
            remedy=f"Install {lacked}." if lacked else "",
        ) from None
