"""`crosscheck` and `operators` on a real GPU. It needs transformers, timm, torchvision and expecttest."""

from __future__ import annotations

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.gpu import USE_THIS_PYTHON, sees_a_gpu
from benchmarks.timing import PLANRUN, row, seconds_of
from planrun.report.json_file import read_report
from planrun.results import StepResult

_PROGRAMS = Path(__file__).with_name("by_hand")
_MODELS = ("llama", "gpt2", "bert", "t5", "vit", "convnext", "swin", "resnet", "mobilenet", "densenet")
_TYPES = ("float32", "bfloat16", "float16", "all-bfloat16")
_WORKAROUND = "import torch; torch.backends.cuda.enable_cudnn_sdp(False)"


def measure() -> Iterator[dict[str, Any]]:
    if not sees_a_gpu("crosscheck"):
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield _sound_models(folder)
        yield _real_fault(folder)
        yield _first_steps(folder)
        yield from (_steady(folder, model) for model in ("llama-large-batch", "resnet-large-batch"))
        yield _operators(folder)


def _training(model: str, steps: int, *types: str) -> list[str]:
    return [sys.executable, str(_PROGRAMS / "train.py"), model, str(steps), *types]


def _crosscheck(command: list[str], folder: Path, **variables: str) -> tuple[float, StepResult]:
    folder.mkdir(exist_ok=True)
    seconds = seconds_of([*PLANRUN, "crosscheck", *USE_THIS_PYTHON, "--", *command], folder, may_fail=True, **variables)
    step = read_report(folder / "test-results/crosscheck").steps[-1]
    print(f"{' '.join(command[2:]) or command[1]}: {step.status}: {step.message}\n{step.details}", file=sys.stderr)
    return seconds, step


def _sound_models(folder: Path) -> dict[str, Any]:
    def train(model: str) -> tuple[float, StepResult]:
        return _crosscheck(_training(model, 3, *_TYPES), folder / model, OMP_NUM_THREADS="1")

    with ThreadPoolExecutor(len(_MODELS)) as pool:
        times, steps = zip(*pool.map(train, _MODELS), strict=True)
    alarms = sum(step.status.is_red for step in steps)
    least = min(step.metrics["checked_calls"] / step.metrics["calls"] for step in steps)
    note = f"{alarms} alarms; at least {least:.1%} of each one's calls checked"
    timed = row("Ten sound models at once, the slowest", max(times), "the fastest", min(times), None, note)
    return {**timed, "target": "no alarm; 98%", "met": not alarms and least >= 0.98}


def _real_fault(folder: Path) -> dict[str, Any]:
    command = [sys.executable, str(_PROGRAMS / "drift.py")]
    (seconds, step), codes = _crosscheck(command, folder), []
    for script in folder.glob("test-results/crosscheck/artifacts/*.py"):
        for before in ("pass", _WORKAROUND):
            running = f"{before}; import runpy; runpy.run_path({str(script)!r})"
            codes.append(subprocess.run([sys.executable, "-c", running], capture_output=True).returncode)
    is_named = "cudnn_attention_backward" in step.message and "drift.py:14" in step.details
    note = f"{'named' if is_named else 'NOT named'}; its script exits with {codes}, without and with the workaround"
    timed = row("cuDNN's fault at step 50", seconds, "the program alone", seconds_of(command, folder), None, note)
    return {**timed, "met": is_named and codes == [1, 0]}


def _first_steps(folder: Path) -> dict[str, Any]:
    command = _training("llama", 3, "bfloat16")
    alone, (seconds, _) = seconds_of(command, folder), _crosscheck(command, folder)
    timed = row("Three steps of a 150M Llama", seconds, "the program alone", alone, None)
    return {**timed, "target": "at most 10 s more", "met": seconds <= alone + 10}


def _steady(folder: Path, model: str) -> dict[str, Any]:
    command = _training(model, 80, "bfloat16")
    seconds_of(command, folder)
    printed = (folder / "printed.txt").read_text(), _crosscheck(command, folder)[1].output
    alone, watched = (float(re.findall(r"seconds for a step (\S+)", each)[-1]) for each in printed)
    return row(f"A steady step of {model}", watched, "the program alone", alone, 2.5, "the mean of steps 41 to 80")


def _operators(folder: Path) -> dict[str, Any]:
    seconds = seconds_of([*PLANRUN, "run", "operators", *USE_THIS_PYTHON], folder, may_fail=True)
    step = read_report(folder / "test-results/operators").steps[-1]
    for case in (case for case in step.cases if case.status.is_red):
        print(f"{case.name}: {case.message}", file=sys.stderr)
    return row("`operators`", seconds, "the target", 60, 1, step.message)
