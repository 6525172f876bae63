"""Sets torch's cpp_extension up to build for the GPU under test."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from types import SimpleNamespace
from typing import Any, NoReturn

import torch

from ..device import architecture, as_torch_spells
from ..protocol import Task, TaskError


def configure_build(task: Task, device: torch.device) -> None:
    """Build only for this GPU, on this step's share of the cores, unless the environment says otherwise."""
    try:
        from torch.utils import cpp_extension
    except ModuleNotFoundError as error:
        raise TaskError(
            f"torch cannot build extensions without {error.name}", remedy=f"Install {error.name} beside torch."
        ) from None
    backend, arch = task.backend, architecture(device)
    defaults = {"MAX_JOBS": str(task.cores)}
    if sys.platform == "win32":
        # Some releases put the compiler's path into build.ninja in POSIX quotes, and Windows finds no such program.
        cpp_extension.shlex = SimpleNamespace(**{**vars(shlex), "join": subprocess.list2cmdline})
    if backend.is_hip:
        defaults[backend.arch_variable] = arch
        defaults["ROCM_HOME"] = cpp_extension.ROCM_HOME or ""
        if sys.platform == "win32":
            # Without ROCm, asking for the "cuda" paths raises, but plain C++ can still be built.
            includes = cpp_extension.include_paths("cuda" if cpp_extension.ROCM_HOME else "cpu")
            _keep_spaced_includes([sysconfig.get_path("include"), *includes])
    elif backend.arch_variable:
        if arch in torch.cuda.get_arch_list():  # otherwise torch picks a compatible one
            defaults[backend.arch_variable] = as_torch_spells(arch)
        _configure_nvcc(cpp_extension)
    os.environ.update({name: value for name, value in defaults.items() if value and not os.environ.get(name)})
    print("Building with", *(f"{name}={os.environ[name]}" for name in defaults if name in os.environ))


def require_nvcc() -> None:
    """Raise TaskError if `configure_build` has looked for nvcc in vain."""
    if sys.modules["torch.utils.cpp_extension"].CUDAExtension is _needs_nvcc:
        _needs_nvcc()


def _configure_nvcc(cpp_extension: Any) -> None:
    """Set the options that nvcc needs and torch omits. If there is no nvcc, make CUDAExtension say so."""
    programs = os.path.join(cpp_extension.CUDA_HOME or os.devnull, "bin")
    if not os.environ.get("PYTORCH_NVCC") and not shutil.which("nvcc", path=programs):
        cpp_extension.CUDAExtension = _needs_nvcc
    if sys.platform == "win32":
        # From CUDA 13.2 on, CCCL refuses MSVC's default preprocessor. Of two such options, the user's comes last.
        flags = os.environ.get("NVCC_APPEND_FLAGS", "")
        os.environ["NVCC_APPEND_FLAGS"] = f"-Xcompiler /Zc:preprocessor {flags}".strip()
    else:
        # nvcc checks its own host compiler. torch would check the default one, which Ubuntu's nvcc does not use.
        os.environ.setdefault("TORCH_DONT_CHECK_COMPILER_ABI", "1")


def _needs_nvcc(*arguments: Any, **options: Any) -> NoReturn:
    raise TaskError(
        f"there is no nvcc for torch's CUDA {torch.version.cuda}, so a CUDAExtension cannot be built",
        remedy=f"Install the CUDA toolkit {torch.version.cuda}, and set CUDA_HOME to its folder. From CUDA 13 on, "
        "`cuda-toolkit[nvcc,cccl]` of that version, installed beside torch, does too.",
    )


def _keep_spaced_includes(folders: list[str]) -> None:
    """Add the folders that have a space to INCLUDE, which clang reads too.

    torch turns a space in -I into a backslash, which loses a Python in Program Files.
    """
    if active := os.environ.get("INCLUDE"):  # setting it afresh would stop clang's own search for MSVC
        os.environ["INCLUDE"] = ";".join([active.rstrip(";"), *(folder for folder in folders if " " in folder)])
