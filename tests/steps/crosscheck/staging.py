"""Wrong CPU kernels, staged below the dispatcher by a sitecustomize of the user's own."""

import os
import subprocess
import sys

from benchmarks import staged_faults
from benchmarks.staged_faults import ALL, ATTENTION, F32, NAN, Fault
from tests.support import ROOT


def _last_row(out, call):
    out[-1] += 1


def _one_nan(out, call):
    out[tuple(length // 3 for length in out.shape)] = NAN


def _crash(out, call):
    os.abort()


def _missing(out, call):
    raise NotImplementedError("\"asinh\" not implemented for 'Half'")


def _staged(operators, trigger, damage, types=F32, **more):
    return Fault("", "", operators, types, trigger, damage, **more)


FAULTS = {
    "forward": _staged("_softmax", lambda c: c.x.dim() == 2 and len(c.x) > 300, _last_row),
    "backward": staged_faults.FAULTS["norm-weight-gradient"],
    "slightly": _staged("mm", lambda c: c.x.shape[1] == 48, lambda out, c: out.mul_(1.002)),
    "late": _staged("tanh", lambda c: c.x.mean() > 40, lambda out, c: out.mul_(0.9)),
    "late-nan": _staged("erf", lambda c: (c.x == 77).any(), _one_nan),
    "in-place": _staged("addcmul_", lambda c: (c.tensor1 == 77).any(), _one_nan),
    "attention": _staged(f"{ATTENTION}_backward", lambda c: c.logsumexp.min() < -90, _one_nan, ALL),
    "other-dim": _staged("cumsum", lambda c: c.dim == -2, _last_row),
    "misaligned": _staged("atan", lambda c: c.x.data_ptr() % 16, _last_row),
    "complex": _staged("_fft_r2c", lambda c: c.x.mean() > 65, _one_nan),
    "crash": _staged("cosh", lambda c: True, _crash),
    "crash-of-the-reference": _staged("cosh", lambda c: os.abort(), None, ("float64",)),
    "missing": _staged("asinh", lambda c: True, _missing, ("float16",)),
    "slightly-topk": _staged("topk", lambda c: True, lambda out, c: out.mul_(1.002)),
}
_SITE = """
import sys
sys.path += [{root!r}, {root!r} + "/runner"]
from planrun.worker.crosscheck.imports import after_import

def stage(torch):
    from tests.steps.crosscheck import staging
    staging.stage(*{names!r})

if {names!r}:
    after_import("torch", stage)
"""


def stage(*names):
    staged_faults.FAULTS.update(FAULTS)
    for name in names:
        staged_faults.stage(name)


def staging(project, *names):
    """Return the PYTHONPATH with which torch has these faults."""
    site = project.write("staged/sitecustomize.py", _SITE.format(root=str(ROOT), names=names))
    return str(site.parent)


def failing_scripts(scripts, before="", **variables):
    """Run reproducers in one process, and return the names of those whose comparison fails."""
    code = f"""
import runpy, sys, pathlib, torch
{before}
for script in sys.argv[1:]:
    try:
        runpy.run_path(script)
    except AssertionError:
        print(pathlib.Path(script).stem)
"""
    command, env = [sys.executable, "-c", code, *map(str, scripts)], {**os.environ, **variables}
    return set(subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout.split())
