"""`hiprtc_alias`, with Windows' real loader and torch's real lookup. One run holds every case."""

import importlib.util
import shutil
from pathlib import Path

import pytest

from tests.host.support import on_windows
from tests.standins.dll import HIPRTC_DLL
from tests.support import Project, need

pytestmark = on_windows
ASKED, SHIPPED = "hiprtc0701.dll", "hiprtc07013.dll"
SDKS = {
    "needed": {SHIPPED: HIPRTC_DLL, "hiprtc-builtins07013.dll": b"", "hiprtc0604.dll": b""},
    "later-naming": {"hiprtc0714.dll": HIPRTC_DLL},
    "found-by-torch": {SHIPPED: HIPRTC_DLL},
    "copied-before": {SHIPPED: HIPRTC_DLL, ASKED: HIPRTC_DLL},
    "stale": {SHIPPED: HIPRTC_DLL + b"newer", ASKED: HIPRTC_DLL},
    "read-only": {SHIPPED: HIPRTC_DLL},
    "name-taken": {SHIPPED: HIPRTC_DLL, ASKED: b"somebody's file"},
    "damaged": {SHIPPED: b"MZ"},
    "other-major": {"hiprtc0604.dll": HIPRTC_DLL},
}
PLAN = """
checks:
  - id: alias
    matrix: {sdk: [%s]}
    env: {PYTHONPATH: "${{ plan_dir }}/site", PLANRUN_DLL_PATH: "${{ plan_dir }}/${{ matrix.sdk }}"}
    hiprtc_alias: {}
"""
# Importing the whole of torch for each case would take minutes under Wine.
TORCH = """
import os, shutil, types
__version__, version = "2.10.0+rocm7.13.0", types.SimpleNamespace(hip="7.13.26162")

def copyfile(source, target, copy=shutil.copyfile):
    if target.parent.name == "read-only":
        raise PermissionError(13, "Access is denied")
    return copy(source, target)

shutil.copyfile = copyfile
"""
ROCM_SDK = """
import os, pathlib

def find_libraries(name):
    sdk = pathlib.Path(os.environ["PLANRUN_DLL_PATH"])
    return list(sdk.glob("hiprtc0*.dll")) if sdk.name == "found-by-torch" else []
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("alias"))
    for sdk, files in SDKS.items():
        (project.folder / sdk).mkdir()
        for name, data in files.items():
            (project.folder / sdk / name).write_bytes(data)
    project.write("site/torch/__init__.py", TORCH)
    project.write("site/torch/_utils.py", "_get_device_index = None")
    project.write("site/rocm_sdk.py", ROCM_SDK)
    real = Path(need(importlib.util.find_spec("torch"), "torch").origin).parent
    shutil.copy(
        real / "cuda" / "_utils.py", project.write("site/torch/cuda/__init__.py", "is_initialized = bool").parent
    )
    return project.folder, project.run_with_torch(PLAN % ", ".join(SDKS), backend="rocm")


@pytest.mark.parametrize(
    ("sdk", "status", "said", "is_copied"),
    [
        ("needed", "passed", f"copied {SHIPPED} to", True),
        ("later-naming", "passed", "copied hiprtc0714.dll to", True),
        ("found-by-torch", "passed", f"torch loads {SHIPPED}; no copy is needed", False),
        ("copied-before", "passed", f"torch loads {ASKED}; no copy is needed", False),
        ("stale", "passed", f"but it differs from {SHIPPED}", False),
        ("read-only", "passed", "and torch loads it", False),
        ("name-taken", "failed", f"{ASKED} is there, but does not load", False),
        ("damaged", "failed", f"{SHIPPED} is there, but does not load", False),
        ("other-major", "failed", f"torch asks for {ASKED}, and the SDK has only hiprtc0604.dll", False),
    ],
)
def test_it_copies_only_when_needed_and_overwrites_nothing(run, sdk, status, said, is_copied):
    folder, outcome = run
    step = outcome.steps[f"alias[sdk={sdk}]"]
    assert (step["status"], said in step["message"]) == (status, True), step
    after = {path.name: path.read_bytes() for path in (folder / sdk).iterdir()}
    assert after == {**SDKS[sdk], **({ASKED: HIPRTC_DLL} if is_copied else {})}
