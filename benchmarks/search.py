"""What the search and the sanitizers cost: on the GPU if this Python's torch sees one, and else on the emulator."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.gpu import BY_HAND, USE_THIS_PYTHON
from benchmarks.timing import PLANRUN, medians, row


def measure() -> Iterator[dict[str, Any]]:
    has_gpu = not subprocess.call([sys.executable, "-c", "import torch; exit(not torch.cuda.is_available())"])
    run = [*PLANRUN, "run", BY_HAND / "searched.yaml", *USE_THIS_PYTHON, *([] if has_gpu else ["--backend", "cpu"])]
    names = ("plain", "defaults", "sizes", "triton-plain", "triton-defaults")
    with tempfile.TemporaryDirectory() as folder:
        times = medians([[*run, "-k", name] for name in names], Path(folder), rounds=1 if has_gpu else 3)
    plain, defaults, sizes, triton_plain, triton_defaults = times
    note = "on the GPU" if has_gpu else "on cpu"
    yield row("A small kernel check, with the defaults", defaults, "with no search or sanitizer", plain, 3, note)
    yield row("A small Triton check, with the defaults", triton_defaults, "the same", triton_plain, 3, note)
    yield row("200 sizes of that kernel", sizes, "one size", defaults, 2, note)
