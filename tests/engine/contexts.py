"""A real StepContext, for the parts of a kind that start no process."""

import time

from planrun.engine.context import StepContext
from planrun.engine.machine import Machine
from planrun.engine.runtime import Attempt, Runtime
from planrun.host.environment import Environment
from planrun.host.interrupts import Interrupts
from planrun.host.redaction import Redactor


def runtime_in(folder):
    machine = Machine("linux", "cpu", emulated=True, placement=None)
    return Runtime(
        *(machine, Environment({}), None, False, folder / "own/work", folder / "own/lasting", Redactor()),
        launcher=None,
        fork_servers=None,
        interrupts=Interrupts(),
        will_build=False,
        strict=False,
        began=0,
        first_file_time=0,
        out_dir=folder / "out",
        new_file=None,
    )


def step_of(runtime, timeout=600):
    folder, work_dir = runtime.out_dir.parent, runtime.work_dir
    attempt = Attempt(runtime, None, 1, timeout, time.monotonic() + timeout, 0)
    view = ("step", None, {}, runtime.machine, (), "", runtime.env, folder, folder, work_dir, work_dir / "step")
    return StepContext(*view, runtime.lasting_dir / "step", None, False, False, None, attempt, cores=1)
