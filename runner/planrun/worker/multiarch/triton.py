"""Task: build a Triton kernel for one architecture with no GPU, in each configuration of its autotuner."""

from __future__ import annotations

import difflib
import os
import traceback
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch

from ..checks.python_source import PythonSource
from ..protocol import NotPassed, Passed, Task, TaskError, TaskFailed, describe

# Triton reads this on import, to make kernels that cannot be compiled.
os.environ.pop("TRITON_INTERPRET", None)

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime import Autotuner, Heuristics, JITFunction, driver

_OPTIONS = ("num_warps", "num_stages")
_ALIGNED = [["tt.divisibility", 16]]  # as a launch finds of a tensor that torch has allocated


def run(task: Task) -> Passed:
    settings = task.settings
    name, arch = settings["name"], settings["arch"]
    os.environ["TRITON_CACHE_DIR"] = os.path.join(task.scratch, "cache")  # an older one would hide a broken compiler
    target, cpu = _target_of(arch), torch.device("cpu")
    # A source may ask for the target, to choose its configurations or its code.
    driver.set_active(SimpleNamespace(get_current_target=lambda: target, get_active_torch_device=lambda: cpu))
    source = PythonSource(task)
    task.stage("loading the kernel's source")
    with source.loaded(cpu):
        kernel, function = _find_kernel(source.names, name)
        given = {key: _constant(value) for key, value in settings.get("constexprs", {}).items()}
        _require_parameters(function, [*given, *settings.get("signature", {})])
        given.update((key, settings[key]) for key in _OPTIONS if key in settings)
        task.stage(f"building {name}")
        binaries = _build_each(source, function, settings.get("signature", {}), _configurations(kernel, given), target)
    folder = Path(settings["products"])
    folder.mkdir(exist_ok=True)
    paths = []
    for number, binary in enumerate(binaries, 1):
        stem = f"{name}.{arch}.{number}" if len(binaries) > 1 else f"{name}.{arch}"
        paths.append(folder / f"{stem}.{'hsaco' if target.backend == 'hip' else 'cubin'}")
        paths[-1].write_bytes(binary)
    return Passed("built", data={"binaries": list(map(str, paths))})


def _target_of(arch: str) -> GPUTarget:
    if arch.startswith("sm_"):
        return GPUTarget("cuda", int(arch.removeprefix("sm_").removesuffix("a")), 32)
    return GPUTarget("hip", arch, 64 if len(arch) == len("gfx942") else 32)


def _find_kernel(names: Mapping[str, Any], name: str) -> tuple[Any, JITFunction]:
    """Return a kernel with its decorators, and without."""
    kernels = {key: value for key, value in names.items() if isinstance(value, triton.KernelInterface)}
    if name not in kernels:
        raise TaskError(f"the source has no Triton kernel {name}; it has {', '.join(kernels) or 'none'}")
    function = kernels[name]
    while not isinstance(function, JITFunction):
        function = function.fn
    return kernels[name], function


def _constant(value: Any) -> Any:
    if value in ("None", "null"):
        return None
    named = getattr(tl, value[3:], None) if isinstance(value, str) and value.startswith("tl.") else None
    return named if isinstance(named, tl.dtype) else value


def _require_parameters(function: JITFunction, names: list[str]) -> None:
    for name in names:
        if name not in function.arg_names:
            guess = "".join(
                f"; did you mean {each}?" for each in difflib.get_close_matches(name, function.arg_names, 1)
            )
            raise TaskError(f"{function.__name__} has no parameter {name}{guess}")
        if names.count(name) > 1:
            raise TaskError(f"{name} is in both `signature` and `constexprs`")


def _configurations(kernel: Any, given: Mapping[str, Any]) -> list[dict[str, Any]]:
    """List each set of constants and options that the kernel's decorators can pass it. Those `given` replace theirs."""
    if isinstance(kernel, JITFunction):
        return [dict(given)]
    choices = [dict(given)]
    if isinstance(kernel, Autotuner):
        choices = [{**config.all_kwargs(), **given} for config in kernel.configs]
    elif isinstance(kernel, Heuristics):
        for name in (name for name in kernel.values if name not in given):
            try:
                choices[0][name] = kernel.values[name](choices[0])
            except Exception as error:
                raise TaskError(
                    f"the heuristic for {name} needs a launch's arguments: {describe(error)}",
                    remedy="Give its value in `constexprs`.",
                ) from None
    found = [each for choice in choices for each in _configurations(kernel.fn, choice)]
    return [each for index, each in enumerate(found) if each not in found[:index]]


def _build_each(
    source: PythonSource,
    function: JITFunction,
    types: Mapping[str, str],
    configurations: list[dict[str, Any]],
    target: GPUTarget,
) -> list[bytes]:
    """Build the configurations. Like the autotuner, pass over one that fails a `static_assert`, unless all do."""
    binaries: list[bytes] = []
    for chosen in configurations:
        options = {key: value for key, value in chosen.items() if key not in function.arg_names}
        try:
            binaries.append(triton.compile(_specialized(function, types, chosen), target, options).kernel)
        except NotPassed:
            raise
        except Exception as error:
            traceback.print_exc()
            if isinstance(error, CompileTimeAssertionFailure):
                if binaries or chosen is not configurations[-1]:
                    continue
                error.error_message = error.error_message or "a static_assert failed"
            shown = ", ".join(f"{key}={value}" for key, value in chosen.items())
            details = f"with {shown}\n{error}" if shown else str(error)
            raise TaskFailed(source.explain(error), details=details) from None
    return binaries


def _specialized(function: JITFunction, types: Mapping[str, str], chosen: Mapping[str, Any]) -> Any:
    """Give each parameter a type or a value: the plan's, or else that of its annotation or its default."""
    signature, constants = {}, {}
    for parameter in function.params:
        name, is_constant = parameter.name, parameter.is_constexpr
        if name in chosen and name not in types:
            signature[name], constants[name] = "constexpr", chosen[name]
        elif not is_constant and (written := types.get(name, parameter.annotation_type)):
            signature[name] = _checked_type(name, written)
        elif parameter.has_default and name not in types:
            signature[name], constants[name] = "constexpr", parameter.default
        else:
            key, what = ("constexprs", "value") if is_constant else ("signature", "type")
            raise TaskError(f"`{key}` needs the {what} of {function.__name__}'s parameter {name}")
    aligned = {(index,): _ALIGNED for index, written in enumerate(signature.values()) if written.startswith("*")}
    return triton.compiler.ASTSource(function, signature, constants, aligned)


def _checked_type(name: str, written: str) -> str:
    try:
        tl.str_to_ty(written, None)
    except Exception:
        raise TaskError(
            f"the type of {name}, {written!r}, is not one of Triton's, such as *fp16, *bf16 or i32"
        ) from None
    return written
