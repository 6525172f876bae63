"""The real torch, for every rack. A fork takes its own rack's cards and faults just before it runs its script."""

import os
import runpy
import sys
from pathlib import Path

os.environ["THP_MEM_ALLOC_ENABLE"] = "1"  # or page faults take most of the time of a check with large tensors

import torch


def run_on_the_rack(script, run_name, run_path=runpy.run_path):
    if machine := os.environ.get("STANDIN_MACHINE"):
        [site] = Path(machine).parent.glob("venv/lib/*/site-packages")
        sys.path[sys.path.index(str(Path(torch.__file__).parents[1]))] = str(site)
        file = site / "torch/__init__.py"
        exec(compile(file.read_text(), file, "exec"), {"__file__": str(file)})
    return run_path(script, run_name=run_name)


runpy.run_path = run_on_the_rack
