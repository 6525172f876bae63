"""Every step that needs a toolkit takes the same one, which is the one that torch takes."""

import os
from pathlib import Path

import pytest
import yaml

from planrun.backends import BACKENDS
from planrun.backends.rocm.tree import system_installation
from planrun.host.environment import Environment
from tests.doctor.environments import CUDA, ROCM, Venv
from tests.standins.machine import write_script
from tests.support import WINDOWS

pytestmark = pytest.mark.skipif(WINDOWS, reason="the compilers are shell scripts")

PROGRAMS = ("hipcc", "nvcc", "icpx", "compute-sanitizer")
KERNEL = {"name": "k", "code": "x", "block": 1, "threads": 1, "args": [{"name": "y", "shape": 1}], "equals": {"y": "1"}}
USERS = {
    "rocm": {"rocm_sdk": {}, "compile": {"code": "x", "archs": "gfx942"}, "examine": "toolchain"},
    "cuda": {
        "cuda_toolkit": {},
        "compile": {"code": "x", "archs": "sm_90"},
        "examine": "toolchain",
        "kernel": {**KERNEL, "sanitize": True},
    },
}


def install(root):
    """A toolkit whose programs note its folder in the file $NOTES."""
    for name in PROGRAMS:
        write_script(root / "bin" / name, f'echo {root} >> "$NOTES"\necho HIP version: 7.2.1, release 13.0, V13.0.88')
    for header in ("hip/hip_runtime.h", "cuda_runtime.h"):
        (root / "include" / header).parent.mkdir(parents=True, exist_ok=True)
        (root / "include" / header).touch()
    return root


def cases(backend, machine):
    """Give the environments in which two toolkits compete, each with the one that wins."""
    toolkit = BACKENDS[backend].toolkit
    first, second, on_path = (install(machine.root / name) for name in ("first", "second", "on-path"))
    usual, _ = (install(machine.root / f"{toolkit.usual_root}{suffix}") for suffix in ("", "-99.0"))
    home, path = toolkit.variables
    (machine.root / "clang").mkdir()
    write_script(machine.root / "clang" / "clang++", 'echo clang >> "$NOTES"')
    bare = {"PATH": str(machine.root / "clang")}
    found = {"PATH": f"{machine.root / 'clang'}{os.pathsep}{on_path / 'bin'}"}
    return {
        "both-variables": ({**found, home: str(first), path: str(second)}, first),
        "second-variable": ({**found, path: str(second), "HIP_PATH": str(first)}, second),
        "path": ({**found, "HIP_PATH": str(first)}, on_path),
        "usual-place": ({**bare, "HIP_PATH": str(first)}, usual),
    }


@pytest.mark.slow
@pytest.mark.parametrize("backend", USERS)
def test_all_steps_take_the_same_toolkit(project, backend):
    venv = Venv(project)
    machine = venv.machine().add_amd("gfx942") if backend == "rocm" else venv.machine().add_nvidia()
    venv.add_torch(**(ROCM if backend == "rocm" else CUDA))
    checks, expected = [], {}
    for case, (env, winner) in cases(backend, machine).items():
        for kind, value in USERS[backend].items():
            name = f"{case}-{kind}"
            checks.append({"id": name, "env": {**env, "NOTES": str(project.folder / name)}, kind: value})
            expected[name] = str(winner)
    outcome = project.run(yaml.safe_dump({"checks": checks}), "--use-python", venv.python, backend=backend)
    notes = [project.folder / name for name in expected]
    assert {file.name: file.read_text().split("\n")[0] for file in notes if file.exists()} == expected, outcome


@pytest.mark.slow
@pytest.mark.parametrize("backend", USERS)
def test_torch_takes_it_too(machine, monkeypatch, backend):
    from torch.utils import cpp_extension

    for case, (env, winner) in cases(backend, machine).items():
        if case != "usual-place":  # torch would look on the real machine
            monkeypatch.setattr(os, "environ", env)
            assert getattr(cpp_extension, f"_find_{backend}_home")() == str(winner)


@pytest.mark.parametrize("backend", ["rocm", "cuda", "xpu"])
def test_a_link_on_path_leads_to_its_toolkit_and_the_newest_release_comes_first(machine, backend):
    toolkit = BACKENDS[backend].toolkit
    old, new = (install(machine.root / f"{toolkit.usual_root}-{version}") for version in ("7.9", "7.10"))
    env = Environment({"PATH": str(machine.tools)})
    assert toolkit.which("compute-sanitizer", env) == str(new / "bin" / "compute-sanitizer")
    (machine.tools / toolkit.compiler).symlink_to(old / "bin" / toolkit.compiler)
    assert toolkit.which("compute-sanitizer", env) == str(old / "bin" / "compute-sanitizer")


def test_a_toolkit_in_a_shared_prefix_does_not_reorder_path(machine):
    for name in ("usr/bin/hipcc", "usr/bin/python3", "usr/bin/clang++", "mine/clang++"):
        write_script(machine.root / name, "")
    env = Environment({"PATH": f"{machine.root / 'mine'}{os.pathsep}{machine.tools}"})
    assert Path(BACKENDS["rocm"].toolkit.which("clang++", env)).parent.name == "mine"


def test_a_wrapper_called_hipcc_does_not_hide_the_system_s_rocm(machine):
    write_script(machine.tools / "hipcc", "")
    env = Environment({"PATH": str(machine.tools)})
    assert system_installation(env).source == "hipcc on PATH"
    usual = install(machine.root / "opt" / "rocm")
    assert system_installation(env).root == usual
    assert system_installation(env.updated({"ROCM_PATH": str(machine.root / "usr")})).source == "ROCM_PATH"
