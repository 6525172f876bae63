"""What torch.compile needs, and what only Windows can lack. tests/shipped_plans has the rest."""

import os
import shutil
import sys

import pytest

from tests.standins.machine import StandInMachine
from tests.standins.visual_studio import install_visual_studio, program_files
from tests.support import WINDOWS, in_mount_namespace, need

pytestmark = [pytest.mark.portable, pytest.mark.slow]
windows_only = pytest.mark.skipif(not WINDOWS, reason="runs on Windows, and in `nox -s wine`")
linux_only = pytest.mark.skipif(WINDOWS, reason="it is about Linux")
KIND = """
import planrun
SCHEMA = {"type": "object", "properties": {"compiles": {"type": "boolean", "default": False}}}
KIND = planrun.StepKind("model", SCHEMA, lambda step: None, compiles_with=("compiles",))
"""
COMPILES = "{id: compiled, model: {compiles: true}}"
NO_COMPILER = {"CXX": "no-such-compiler"}
PLAN = """
setup: [{venv: {}}, {id: lacks, prerequisites: {}}]
checks: [{extension: {path: ., call: a.b, equals: {result: "1"}}}]
"""


@pytest.fixture
def run(project):
    """Run these checks after `prerequisites`, on a machine with a card of the backend."""
    project.write("site/model.py", KIND)
    project.write("site/model-1.dist-info/METADATA", "Name: model\nVersion: 1")
    project.write("site/model-1.dist-info/entry_points.txt", "[planrun.steps]\nmodel = model:KIND")
    project.env["PYTHONPATH"] += f"{os.pathsep}{project.folder / 'site'}"
    StandInMachine(project.folder / "machine").add_amd("gfx1151").add_nvidia().add_intel(0xE20B).attach(project)

    def run(checks, *arguments, backend, env=None, value="{}"):
        plan = f"setup: [{{id: lacks, prerequisites: {value}}}]\nchecks: [{{id: plain, model: {{}}}}, {checks}]"
        return project.run(plan, "--use-python", sys.executable, *arguments, backend=backend, env=env or {})

    return run


def is_quiet(outcome):
    return (outcome.code, outcome.report["warnings"]) == (0, [])


@linux_only
@pytest.mark.parametrize("backend", ["cuda", "rocm", "xpu"])
def test_a_step_that_compiles_needs_a_compiler(run, backend):
    outcome = run(COMPILES, backend=backend, env=NO_COMPILER)
    assert outcome.red == ["lacks"], outcome
    assert "no working C++ compiler" in outcome.steps["lacks"]["message"]


@linux_only
def test_the_compiler_may_be_there_or_come_later(run):
    need(shutil.which("c++"), "c++")
    assert is_quiet(run(COMPILES, backend="cuda"))
    outcome = run(COMPILES, backend="cuda", env=NO_COMPILER, value="{require_compiler: false}")
    assert (outcome.code, len(outcome.report["warnings"])) == (0, 1), outcome


@linux_only
def test_only_a_step_that_is_selected_and_may_compile_here_counts(run):
    others = """
      {id: other-backend, when: {backend: rocm}, model: {compiles: true}},
      {id: other-card, unless: {gpu.arch: sm_90}, model: {compiles: true}},
      {id: eager, name: "on ${{ backend }}", model: {compiles: false}}"""
    assert is_quiet(run(others, backend="cuda", env=NO_COMPILER))
    assert is_quiet(run(COMPILES, "-k", "plain", backend="cuda", env=NO_COMPILER))
    undecided = "{id: maybe, when: {env.SET_LATER: {set: true}}, model: {compiles: true}}"
    assert run(undecided, backend="cuda", env=NO_COMPILER).red == ["lacks"]


@linux_only
@pytest.mark.skipif(os.path.exists("/usr/include/level_zero"), reason="this machine has Level Zero's headers")
def test_xpu_needs_level_zeros_headers_too(run, project):
    need(shutil.which("c++"), "c++")
    include = project.write("sdk/include/level_zero/ze_api.h", "").parents[1]
    for env in {"ZE_PATH": include.parent}, {"LEVEL_ZERO_V1_SDK_PATH": include.parent}, {"CPATH": include}:
        assert is_quiet(run(COMPILES, backend="xpu", env={name: str(path) for name, path in env.items()}))
    script = f'mount --bind {project.write("os-release", "ID=fedora")} /etc/os-release && exec "$@"'
    project.launcher = in_mount_namespace(project.launcher, script)
    step = run(COMPILES, backend="xpu").steps["lacks"]
    assert step["message"] == "there is no level_zero/ze_api.h"
    assert step["hints"][0]["remedy"] == "As root: `dnf install oneapi-level-zero-devel`."


@linux_only
def test_a_step_that_compiles_starts_first(run):
    checks = f"{{id: short, matrix: {{n: [1, 2]}}, run: sleep 0.2}}, {COMPILES}"
    steps = run(checks, "--jobs", "2", backend="cuda", value="{require_compiler: false}").steps
    assert steps["compiled"]["started"] < steps["short[n=2]"]["started"]


@windows_only
def test_on_windows_only_the_cpu_needs_visual_studio_to_compile(run, project):
    bare = program_files(project.folder)
    assert "Visual Studio's C++ tools" in run(COMPILES, backend="cpu", env=bare).steps["lacks"]["message"]
    assert is_quiet(run(COMPILES, backend="xpu", env=bare))
    assert is_quiet(run(COMPILES, backend="cpu", env=install_visual_studio(project.folder)))


@windows_only
def test_an_optional_vcvars_step_without_visual_studio_is_a_warning(run, project):
    checks, bare = "{id: vs, when: {backend: rocm}, vcvars: {optional: true}}", program_files(project.folder)
    outcome = run(checks, backend="rocm", env=bare)
    assert (outcome.code, outcome.statuses["vs"]) == (0, "skipped"), outcome
    [warning] = outcome.report["warnings"]
    assert all(words in warning for words in ("MIOpen's batch norm", "Install the Visual Studio"))
    assert is_quiet(run(checks, backend="cuda", env=bare))
    outcome = run(checks, backend="rocm", env=install_visual_studio(project.folder))
    assert is_quiet(outcome) and outcome.statuses["vs"] == "passed", outcome


@windows_only
def test_a_deep_venv_and_no_visual_studio_are_told_together(project):
    nowhere = dict.fromkeys(("PROGRAMFILES", "PROGRAMFILES(X86)", "PROGRAMW6432", "PATH"), str(project.folder))
    outcome = project.run(PLAN, backend="rocm", env={**nowhere, "PLANRUN_SCRATCH": "deep" * 10})
    assert outcome.red == ["lacks"], outcome
    step = outcome.steps["lacks"]
    assert "ROCm's limit is 78" in step["message"]
    assert "Visual Studio's C++ tools" in step["message"]
    assert "PLANRUN_SCRATCH" in step["hints"][0]["remedy"]
