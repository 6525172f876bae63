"""`kernel`: compile a kernel just in time, launch it, and compare what it wrote with a reference."""

from __future__ import annotations

import math
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from planrun.backends import BACKENDS, TOOLKITS, Backend, backend_of
from planrun.devicecode.compilers import commands
from planrun.engine.context import StepContext, StepView
from planrun.errors import StepError, StepSkipped
from planrun.plan.fields import Schema, field, mapping_of, one_or_more, record
from planrun.steps.checks.harness import formula_problems, harness_keys, harness_kind, harness_problems, size_schema
from planrun.steps.checks.running import preview_check, run_check
from planrun.steps.environment.msvc import msvc_environment
from planrun.text import decode_file
from planrun.worker.search.cases import Case

_HOST_COMPILERS = {"windows": ("cl", "clang-cl", "clang++", "g++"), "linux": ("c++", "g++", "clang++")}
_MOST_THREADS_IN_A_BLOCK = 1024


def _sizes(description: str, example: list[int]) -> Schema:
    size = size_schema(minimum=1, maximum=2**31 - 1)
    return one_or_more(description, example, size, minItems=1, maxItems=3)


SCHEMA = record(
    "Compiles a CUDA or HIP kernel just in time, launches it, and compares what it wrote with a reference.",
    {
        "code": "__global__ void twice(float* x) { x[threadIdx.x] *= 2; }",
        "name": "twice",
        "args": [{"name": "x", "shape": [100], "fill": "randn"}],
        "block": [100],
        "grid": [1],
        "equals": {"x": "x * 2"},
    },
    {
        "code": field("string", "The source. Give this or `file`.", "__global__ void twice(float* x) { ... }"),
        "file": field("string", "The source's file. It may include the headers beside it.", "matmul.cu"),
        "name": field("string", "The kernel, with its namespace and template arguments.", "matmul", minLength=1),
        "defines": mapping_of("Macros to define.", {"TILE": "16"}),
        "include_dirs": one_or_more("More folders of headers.", ["../Common"], default=[]),
        "flags": one_or_more(
            "Flags for the GPU's compiler. The cpu backend takes only -D, -U, -I and -std from them.",
            ["--use_fast_math"],
            default=[],
        ),
        "block": _sizes("The threads in a block: x, and optionally y and z.", [16, 16]),
        "threads": _sizes("The threads needed in all, from which the grid is derived. Give this or `grid`.", [33, 67]),
        "grid": _sizes("The blocks in the grid.", [3, 5]),
        "shared_mem": field("integer", "Bytes of dynamic shared memory for each block.", 1024, default=0)
        | dict(size_schema(minimum=0)),
        **harness_keys(["integer", "number", "boolean"]),
    },
    required=["name", "block", "equals"],
)


def check(value: Mapping[str, Any], options: Mapping[str, Any], os: str | None) -> Iterator[str]:
    for first, second in (("code", "file"), ("threads", "grid")):
        if (first in value) == (second in value):
            yield f"a kernel needs either `{first}` or `{second}`"
    if (count := math.prod(size for size in value["block"] if isinstance(size, int))) > _MOST_THREADS_IN_A_BLOCK:
        yield f"`block` has {count} threads, and no GPU allows more than {_MOST_THREADS_IN_A_BLOCK}"
    yield from (f"{name!r} cannot name a macro" for name in value.get("defines", ()) if not name.isidentifier())
    for key in ("block", "threads", "grid"):
        yield from formula_problems(f"`{key}`", value.get(key, ()), value)
    yield from formula_problems("`shared_mem`", [value["shared_mem"]], value)
    for each in value["args"]:
        yield from formula_problems(f"the value of {each['name']!r}", [each.get("value")], value)
    yield from harness_problems(value, returns=False)


def run(step: StepContext) -> str:
    backend = BACKENDS[step.backend]
    if not backend.kernel_launcher:
        raise StepSkipped(_why_skipped(backend))
    step.require_python()
    settings = {**step.value, **_source(step)}
    settings["args"] = [{"contiguous": True, **each} for each in step.value["args"]]  # a pointer carries no strides
    arch = step.machine.emulated_arch or step.gpu_arch
    settings.update(lanes=backend_of(arch).archs.lanes(arch), arch_macros=backend_of(arch).archs.macros(arch))
    if backend.kernel_launcher == "host":
        settings["compiler"] = _host_compiler(step)
    else:
        settings["device_compiler"] = _device_compiler(step, backend, settings["include_dirs"])
    return run_check(step, "checks.kernel", settings, host_compiler=_host_compiler)


def preview(step: StepView) -> Iterator[str]:
    backend = BACKENDS[step.backend]
    if not backend.kernel_launcher:
        yield f"# skipped: {_why_skipped(backend)}"
        return
    compiler = "the host's C++ compiler" if backend.kernel_launcher == "host" else "torch.cuda._compile_kernel"
    launch = "it at each of its sizes"
    if "sizes" not in step.value:
        launch = "a grid of {} blocks of {} threads".format(*Case(0, {}).launch(step.value))
    yield f"# compile {step.value['name']} with {compiler}, and launch {launch}"
    yield from preview_check(step, "checks.kernel", can_emulate=True)


def _why_skipped(backend: Backend) -> str:
    return f"torch cannot compile a CUDA or HIP kernel for {backend.title}"


def _source(step: StepView) -> dict[str, Any]:
    """Return the source's text and its include folders, starting with the folder that it is in."""
    include_dirs = [str(step.path(folder)) for folder in step.value["include_dirs"]]
    for folder in include_dirs:
        if not Path(folder).is_dir():
            raise StepError(f"`include_dirs` names {folder}, which is not a folder")
    if "code" in step.value:
        return {"code": step.value["code"], "include_dirs": [str(step.plan_dir), *include_dirs]}
    path = step.path(step.value["file"])
    try:
        code = decode_file(path.read_bytes())
    except OSError as error:
        raise StepError(f"cannot read the kernel's file {path}: {error.strerror}") from None
    code = code.replace("\r\n", "\n").replace("\r", "\n")
    return {"code": code, "file": str(path), "include_dirs": [str(path.parent), *include_dirs]}


def _device_compiler(step: StepView, backend: Backend, include_dirs: Sequence[str]) -> dict[str, Any]:
    """Find nvcc or hipcc, or say why it cannot be used. Only a source that the JIT compiler refuses needs it."""
    toolkit = TOOLKITS[backend.archs.vendor]
    name, places = toolkit.compiler, toolkit.places_searched(step.env)
    if not (path := toolkit.which(name, step.env)):
        return {
            "problem": f"the JIT compiler refused this source, and {name} was not found in {places}",
            "remedy": f"A file with host code needs {name}. Install it, or give `file` the kernel alone.",
        }
    if hazard := commands.shell_hazard(name, step.os, include_dirs, step.value["flags"]):
        return {"problem": hazard.message, "remedy": hazard.remedy}
    return {"name": name, "path": path, "env": commands.HIPCC_ENVIRONMENT}


def _host_compiler(step: StepContext) -> list[str]:
    """Find the host's C++ compiler: CXX, which may have arguments, else one on PATH, else Visual Studio's."""
    if chosen := step.env.get("CXX", "").strip():
        return _named_compiler(step, chosen)
    candidates = _HOST_COMPILERS.get(step.os, _HOST_COMPILERS["linux"])
    for name in candidates:
        if found := step.env.which(name):
            return [found]
    if step.os == "windows":
        # For this step only: if later steps inherited it, torch would reject it as an incomplete vcvars.
        step.change_env(msvc_environment(step))
        return _named_compiler(step, "cl")
    raise StepError(
        f"there is no C++ compiler: CXX is not set, and PATH has none of {', '.join(candidates)}",
        remedy="Install a C++ compiler, or name one in CXX.",
    )


def _named_compiler(step: StepContext, command: str) -> list[str]:
    if found := step.env.which(command, step.cwd):
        return [found]
    try:
        program, *arguments = (word.strip('"') for word in shlex.split(command, posix=step.os != "windows"))
    except ValueError as error:
        raise StepError(f"CXX is {command!r}, which is not a command: {error}") from None
    if found := step.env.which(program, step.cwd):
        return [found, *arguments]
    raise StepError(f"CXX names {program}, which was not found", remedy="Correct CXX, or unset it.")


KIND = harness_kind("kernel", SCHEMA, run, check=check, preview=preview)
