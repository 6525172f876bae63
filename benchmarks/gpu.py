"""The kernel checks on a GPU, against the script that a team would write by hand. Nothing is cached."""

from __future__ import annotations

import importlib.util
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from benchmarks.timing import PLANRUN, row, seconds_of
from planrun.resources import data_dir

JIT_CHECKS, JIT_SAMPLES = 100, 3
BY_HAND = Path(__file__).parent / "by_hand"
_ASSETS = {"add_one": "Vector_Addition", "matmul": "Matrix_Multiplication"}
USE_THIS_PYTHON = ["--use-python", sys.executable]


def sees_a_gpu(group: str) -> bool:
    """Say why a group is left out, if it is. This also brings torch's files into the page cache, for both sides."""
    if subprocess.call([sys.executable, "-c", "import torch.utils.cpp_extension; exit(not torch.cuda.is_available())"]):
        print(f"{group}: left out, since this Python's torch sees no GPU", file=sys.stderr)
        return False
    return True


def measure() -> Iterator[dict[str, Any]]:
    if not sees_a_gpu("gpu"):
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _extension(folder / "warm-up", "add_one", data_dir() / "assets" / _ASSETS["add_one"])  # and the compilers'
        seconds_of([*PLANRUN, "run", "linux", "--tag", "jit", *USE_THIS_PYTHON], folder)  # and planrun's bytecode
        scripts = sum(_script(folder, check) for check in ("sanity", "add_one_jit", "matmul_jit"))
        lean = {name: _extension(folder, name, data_dir() / "assets" / asset) for name, asset in _ASSETS.items()}
        ours = seconds_of([*PLANRUN, "run", "linux", *USE_THIS_PYTHON], folder)
        slowest = max(build for build, _ in lean.values())
        yield row("The five checks", ours, "the slowest build of our assets, alone", slowest, 1.3)
        serial_lean = scripts + sum(map(sum, lean.values()))
        yield row("The five checks", ours, "a serial script, with our assets", serial_lean, None, "the runner's gain")
        yield _many_kernels(folder)
        yield from timed_kernel(folder)
        serial = scripts + sum(sum(_extension(folder, name, BY_HAND)) for name in _ASSETS)
        yield row("The five checks", ours, "a serial script, with tutorial-form extensions", serial, 1 / 6)
        yield row("That script, with our assets", serial_lean, "the same", serial, None, "the assets' gain")


def _script(folder: Path, check: str) -> float:
    return seconds_of([sys.executable, BY_HAND / "check.py", check], folder)


def _extension(folder: Path, name: str, source: Path) -> tuple[float, float]:
    """The seconds to build it, and to call it."""
    copy = shutil.copytree(source, folder / f"{source.name}-{name}")
    kernels = str(data_dir() / "assets" / _ASSETS[name])
    build = seconds_of([sys.executable, "setup.py", "build_ext", "--inplace"], copy, EXTENSION=name, KERNELS=kernels)
    return build, _script(copy, f"{name}_extension")


def _many_kernels(folder: Path) -> dict[str, Any]:
    kernel = {
        "code": "__global__ void add(float* x, int n) { if (threadIdx.x < n) x[threadIdx.x] += ${{ matrix.k }}; }",
        "name": "add",
        "args": [{"name": "x", "shape": [1000], "fill": "arange"}, {"name": "n", "value": 1000}],
        "block": [1024],
        "grid": [1],
        "equals": {"x": "x + ${{ matrix.k }}"},
        "vary": False,  # as the baseline does
        "sanitize": False,
    }
    plan = folder / "kernels.yaml"
    plan.write_text(yaml.safe_dump({"checks": [{"matrix": {"k": list(range(1, JIT_CHECKS + 1))}, "kernel": kernel}]}))
    ours = seconds_of([*PLANRUN, "run", plan, *USE_THIS_PYTHON], folder, CUDA_CACHE_DISABLE="1")
    each = sorted(_script(folder, "add_one_jit") for _ in range(JIT_SAMPLES))[JIT_SAMPLES // 2]
    note = f"the baseline is {JIT_CHECKS} times the median of {JIT_SAMPLES}"
    return row(f"{JIT_CHECKS} different JIT kernels", ours, "a fresh interpreter each", JIT_CHECKS * each, 1 / 20, note)


def timed_kernel(folder: Path) -> Iterator[dict[str, Any]]:
    """Set the `ms` of a check with `time` beside the median of Triton's do_bench, for a kernel of about 1 ms."""
    if not importlib.util.find_spec("triton"):
        print("gpu: `time` is left out, since this Python has no Triton", file=sys.stderr)
        return
    seconds_of([*PLANRUN, "run", BY_HAND / "timed.yaml", "--out", "timed", *USE_THIS_PYTHON], folder)
    (step,) = json.loads((folder / "timed" / "report.json").read_text(encoding="utf-8"))["steps"]
    ours = step["metrics"]["ms"]
    theirs = float(subprocess.check_output([sys.executable, BY_HAND / "do_bench.py"]))
    note = f"{ours:.4f} ms against {theirs:.4f} ms"
    compared = row("1,000 launches, by `time`", ours, "the same, by triton.testing.do_bench", theirs, None, note)
    yield {**compared, "target": "within 10%", "met": abs(ours - theirs) <= 0.1 * theirs}
