"""Task: say which CUDA torch was built for and where NVIDIA's wheels lie, without importing torch."""

from __future__ import annotations

import runpy
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from ..protocol import Passed, Task


def run(task: Task) -> Passed:
    files = [Path(folder, "version.py") for folder in _folders_of("torch")]
    cuda = runpy.run_path(str(files[0])).get("cuda") if files and files[0].is_file() else None
    toolkit = next((package.version for package in metadata.distributions(name="cuda-toolkit")), "")
    data = {"cuda": cuda or "", "toolkit": toolkit, "folders": _folders_of("nvidia")}
    return Passed(f"torch is built for CUDA {cuda}", data=data)


def _folders_of(package: str) -> list[str]:
    spec = find_spec(package)
    return list(spec.submodule_search_locations or ()) if spec else []
