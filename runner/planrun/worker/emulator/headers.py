"""Finds the headers that a source includes, and writes stubs of the vendors'."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from .host_source import without_text
from .limits import LIBRARY_HEADER

_INCLUDE = re.compile(r"^[ \t]*#[ \t]*include[ \t]*[<\"]([^>\"\n]+)[>\"]", re.MULTILINE)
_HOST_CODE = re.compile(r"\bmain\s*\(|<\s?<\s?<|\b(cuda|hip)Launch\w*Kernel\w*\s*\(")
_JIT_HEADER = re.compile(r"cuda\w*\.h|hip/.*")  # a JIT compiler that cannot find one of these is broken

# Each header in native/, and the vendors' headers that it replaces.
_EMULATED_HEADERS = {
    "gpu_on_cpu.h": (
        "cuda.h cuda_runtime.h cuda_runtime_api.h device_launch_parameters.h device_functions.h driver_types.h "
        "vector_types.h vector_functions.h math_constants.h hip/hip_runtime.h hip/hip_runtime_api.h "
        "hip/hip_vector_types.h hip/device_functions.h hip/math_functions.h hip/hip_math_constants.h"
    ),
    "half_on_cpu.h": "cuda_fp16.h cuda_bf16.h cuda_fp8.h hip/hip_fp16.h hip/hip_bf16.h hip/hip_fp8.h",
    "cub_on_cpu.h": "cub/cub.cuh cub/block/block_reduce.cuh hipcub/hipcub.hpp",
    "groups_on_cpu.h": (
        "cooperative_groups.h cooperative_groups/reduce.h cooperative_groups/scan.h hip/hip_cooperative_groups.h"
    ),
}


def write_headers(folder: Path, included: Iterable[str] = ()) -> None:
    """Write stubs of the vendors' headers into a folder that comes first on the include path.

    A library's header in `included`, such as cublas_v2.h, gets a stub that defines only the 16-bit float types.
    """
    headers = {name: "half_on_cpu.h" for name in included if LIBRARY_HEADER.fullmatch(name) and ".." not in name}
    headers.update((name, native) for native, names in _EMULATED_HEADERS.items() for name in names.split())
    for name, native in headers.items():
        write_file(folder / name, f'#include "{native}"\n')


def read_file(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="surrogateescape")


def write_file(path: Path, text: str) -> Path:
    """Write a file, unless it has that text already: ninja would take it for changed."""
    content = text.encode("utf-8", "surrogateescape")
    if not path.exists() or path.read_bytes() != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return path


def included_headers(code: str, folder: Path, include_dirs: Sequence[Path]) -> dict[str, Path | None]:
    """Return each header that code in `folder` includes, at any depth, with its file if these folders have it."""
    headers: dict[str, Path | None] = {}
    pending, seen = [(code, folder)], set()
    include_dirs = [each for each in include_dirs if not (each / "torch" / "extension.h").exists()]  # torch's own
    while pending:
        text, beside = pending.pop()
        for name in _INCLUDE.findall(text):
            path = next((each / name for each in (beside, *include_dirs) if (each / name).is_file()), None)
            headers[name] = headers.get(name) or path
            if path and path.resolve() not in seen:
                seen.add(path.resolve())
                pending.append((read_file(path), path.parent))
    return headers


def headers_of(settings: Mapping[str, Any]) -> dict[str, Path | None]:
    """Return the `included_headers` of a kernel's source."""
    folders = [Path(folder) for folder in settings["include_dirs"]]
    return included_headers(settings["code"], folders[0], folders)


def texts_of(settings: Mapping[str, Any]) -> list[str]:
    """Return a kernel's source, and the text of each of its own headers."""
    headers = filter(None, headers_of(settings).values())
    return [settings["code"], *map(read_file, headers)]


def is_whole_file(settings: Mapping[str, Any]) -> bool:
    """Return whether a kernel's source has more than a JIT compiler is sure to take, such as host code."""
    foreign = (name for name, path in headers_of(settings).items() if path is None)
    if settings["flags"] or not all(map(_JIT_HEADER.fullmatch, foreign)):
        return True
    return any(_HOST_CODE.search(without_text(text)) for text in texts_of(settings))
