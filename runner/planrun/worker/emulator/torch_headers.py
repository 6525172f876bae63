"""torch's headers in a kernel's source: those that can be done without, and the errors that come of that."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

import torch

from .headers import write_file
from .host_source import NATIVE_DIR

INCLUDE_DIR = Path(torch.__file__).with_name("include")
_HEADER = re.compile(r"(torch|ATen|c10|THC|pybind11)/[\w/-]+\.\w+|Python\.h")
# These compile quickly, and have what device code uses.
_LIGHT = re.compile(
    r"""(c10|torch/headeronly)/(macros|util|core)/.* | torch/version\.h | c10/cuda/CUDAMathCompat\.h
    | ATen/(AccumulateType|OpMathType|NumericUtils|ceil_div)\.h
    | ATen/cuda/(DeviceUtils|NumericLimits|detail/KernelUtils)\.\w+""",
    re.VERBOSE,
)
_GPU_HEADER = re.compile(r"\b(?:(?:ATen|ATen[/\\]native|c10)[/\\](?:cuda|hip|cudnn)|THC)[/\\][\w/\\.]+")


def torch_headers(included: Mapping[str, Path | None]) -> list[str]:
    """Return those of `included_headers` that are torch's. A misspelt one is not."""
    return [name for name, path in included.items() if path is None and _HEADER.fullmatch(name) and _exists(name)]


def write_stubs(folder: Path, included: Mapping[str, Path | None], *, emulated: bool) -> None:
    """Put native/torch_types.h in the place of torch's heavy headers, in a folder that comes first on the path."""
    write_file(folder / "torch_types.h", (NATIVE_DIR / "torch_types.h").read_text(encoding="utf-8"))
    for name in torch_headers(included):
        if not _LIGHT.fullmatch(name) and (emulated or not name.endswith(".cuh")):
            write_file(folder / name, '#include "torch_types.h"\n')


def header_at_fault(error: str) -> str:
    """Return the missing feature, if an error is about one of torch's headers for a GPU."""
    header = _GPU_HEADER.search(error)
    return f"what is in <{header[0]}>" if header and _exists(header[0]) else ""


def lacking_of_torch(name: str) -> str:
    """Return the missing feature, if an undeclared name is in torch's headers for a GPU."""
    if not re.search("CUDA|[A-Z][a-z]+[A-Z]|[A-Z]_[A-Z]", name):  # any plainer word may be in a comment there
        return ""
    headers = (path for pattern in ("*/cuda/*.*h", "ATen/native/cuda/*.cuh") for path in INCLUDE_DIR.glob(pattern))
    return f"torch's {name}" if any(re.search(rf"\b{name}\b".encode(), path.read_bytes()) for path in headers) else ""


def _exists(header: str) -> bool:
    elsewhere = re.search(r"hip|THC(Atomics|DeviceUtils)|^Python", header)  # than in a torch for the CPU
    return bool(elsewhere) or any((INCLUDE_DIR / each / header).exists() for each in ("", "torch/csrc/api/include"))
