"""Task: judge the records in a spool, until it is closed and empty. It never opens the device."""

from __future__ import annotations

import faulthandler
import time
import warnings
from pathlib import Path

from ..protocol import Passed, Task
from ..threads import use_one_thread
from .records import Record
from .spool import UNJUDGED, WRONG, Spool, Verdict
from .verdict import verdict_on


def run(task: Task) -> Passed:
    faulthandler.cancel_dump_traceback_later()  # the step's time is the program's, and more is added afterwards
    warnings.simplefilter("ignore")
    use_one_thread()
    spool, folder = Spool(task.settings["spool"]), Path(task.scratch)
    held, wrong = folder / "record", set[str]()
    if held.exists():
        call = Record.load(held).call
        spool.tell(folder.name, Verdict(call.operator.name, call.dtype, UNJUDGED, "its reference crashed"))
        held.unlink()
    while True:
        is_closed = spool.is_closed
        if spool.take(held):
            if (record := Record.load(held)).call.operator.name not in wrong:
                if (verdict := verdict_on(record)).status == WRONG:
                    wrong.add(verdict.operator)
                    verdict = verdict._replace(record=str(held.replace(folder / f"{verdict.operator}.wrong")))
                spool.tell(folder.name, verdict)
            held.unlink(missing_ok=True)
        elif is_closed:
            return Passed("")
        else:
            time.sleep(0.02)
