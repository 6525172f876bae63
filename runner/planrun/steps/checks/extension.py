"""`extension`: build a folder's setup.py in a clean copy, call what it built, and compare with a reference."""

from __future__ import annotations

import fnmatch
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from planrun.backends import BACKENDS, backend_of
from planrun.engine.context import StepContext, StepView
from planrun.errors import StepError, StepSkipped
from planrun.plan.fields import field, record
from planrun.steps.checks.harness import harness_keys, harness_kind, harness_problems
from planrun.steps.checks.running import preview_check, run_check
from planrun.steps.checks.shared_build import join_build

_BUILD_PRODUCTS = ("__pycache__", "*.egg-info", "*.pyd", "*.cpython-*.so", "*.abi3.so")
_TOOLS_FOLDERS = (".planrun", ".nox", ".tox", ".git")
_NOT_COPIED_FROM_THE_TOP = ("build", "dist", "test-results")

SCHEMA = record(
    "Builds a PyTorch extension in a clean copy of its folder, calls it, and compares the outcome with a reference. "
    "In `equals`, `result` names the return value.",
    {
        "path": "../assets/Vector_Addition",
        "call": "add_one_ext.add_one",
        "args": [{"name": "x", "shape": [1000], "fill": "ones"}],
        "equals": {"x": "x + 1"},
    },
    {
        "path": field("string", "The folder that holds setup.py.", "../assets/Vector_Addition", minLength=1),
        "call": field(
            "string", "What to call: `MODULE.FUNCTION`, or `torch.ops.NAMESPACE.OPERATOR`.", "add_one_ext.add_one"
        ),
        **harness_keys(["integer", "number", "boolean", "string"]),
    },
    required=["path", "call", "equals"],
)


def check(value: Mapping[str, Any], options: Mapping[str, Any], os: str | None) -> Iterator[str]:
    parts = value["call"].split(".")
    is_operator = parts[:2] == ["torch", "ops"] and len(parts) >= 4
    if len(parts) < 2 or not all(part.isidentifier() for part in parts) or (parts[0] == "torch" and not is_operator):
        yield f"`call` must be the extension's MODULE.FUNCTION or torch.ops.NAMESPACE.OPERATOR, not {value['call']!r}"
    yield from harness_problems(value, returns=True)


def run(step: StepContext) -> str:
    folder = step.path(step.value["path"])
    if not (folder / "setup.py").is_file():
        raise StepError(f"{folder} has no setup.py" if folder.is_dir() else f"there is no folder {folder}")
    backend = BACKENDS[step.backend]
    if (suffix := backend.extension_suffix) and not any(folder.rglob(f"*{suffix}")):
        raise StepSkipped(
            f"torch cannot build a CUDA or HIP extension for {backend.title}, and {folder.name} has no {suffix} source"
        )
    step.require_python()
    sources = list(_sources(folder, folder, left_out=(step.work_dir, step.out_dir)))
    settings = {**step.value, **join_build(step, folder, sources), "step": step.id}
    arch = step.machine.emulated_arch
    settings["lanes"] = backend_of(arch).archs.lanes(arch)
    # torch writes build.ninja in Python's default encoding, and ninja reads it as UTF-8.
    env = {"PYTHONUTF8": "1"} if step.os == "windows" else None
    return run_check(step, "checks.extension", settings, env=env)


def preview(step: StepView) -> Iterator[str]:
    yield f"# run `setup.py build` in a clean copy of {step.path(step.value['path'])}, and call {step.value['call']}"
    yield from preview_check(step, "checks.extension")


def _sources(folder: Path, top: Path, left_out: Collection[Path]) -> Iterator[Path]:
    """Yield the files and folders to build from, without old build products, which could pass for new ones."""
    patterns = _BUILD_PRODUCTS + _TOOLS_FOLDERS + (_NOT_COPIED_FROM_THE_TOP if folder == top else ())
    for path in sorted(folder.iterdir()):
        is_module = path.suffix == ".so" and not path.name.startswith("lib")  # a libX.so may be there to link with
        if is_module or path in left_out or any(fnmatch.fnmatch(path.name, pattern) for pattern in patterns):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not (path / "pyvenv.cfg").exists():
            yield path
            yield from _sources(path, top, left_out)


KIND = harness_kind("extension", SCHEMA, run, check=check, preview=preview, builds=True)
