"""`vcvars`, against stand-ins for Visual Studio."""

import json

import pytest

from tests.host.support import SHOW_ENVIRONMENT, on_windows, shown_environment
from tests.standins.machine import StandInMachine
from tests.standins.visual_studio import (
    FOLDERS,
    install_visual_studio,
    make_exe,
    program_files,
    write_installation,
    write_vswhere,
)
from tests.support import WINDOWS, Project

VCVARSALL = "VC/Auxiliary/Build/vcvarsall.bat"
LONG_PATH = ";".join(rf"C:\a folder of a tool\number {number}" for number in range(300))


def windows_only(test):
    for mark in on_windows:
        test = mark(test)
    return test


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("studio")


@pytest.fixture(scope="module")
def outcome(root):
    project = Project(root)
    usual = install_visual_studio(root / "usual", FOLDERS)
    write_vswhere(root / "custom", {write_installation(root / "Élsewhere", ["14.40.33807"]): "17.10.1"})
    build_tools = write_installation(root / "by hand", ["14.38.33130", "14.44.35207"])
    project.write("no-cl.bat", "@set INCLUDE=x\n")
    steps = {
        "default": {"vcvars": {}},
        "after": {"needs": ["default"], "run": SHOW_ENVIRONMENT},
        "again": {"vcvars": {"version": "2022"}},
        "active": {"needs": ["default"], "vcvars": {}, "env": program_files(root / "bare")},
        "2026": {"needs": ["default"], "vcvars": {"version": "2026"}},
        "toolset": {"vcvars": {"toolset": "14.38"}},
        "toolset-elsewhere": {"vcvars": {"toolset": "14.29"}},
        "activated": {
            "activate": {"script": str(build_tools / VCVARSALL), "args": ["x64", "-vcvars_ver=14.38"]},
            "env": {"PATH": "C:/tools"},
        },
        "after-activated": {"needs": ["activated"], "run": SHOW_ENVIRONMENT},
        "by-vswhere": {"vcvars": {}, "env": program_files(root / "custom")},
        "by-folder": {"vcvars": {}, "env": install_visual_studio(root / "plain", vswhere=False)},
        "by-path": {"vcvars": {"path": "Élsewhere"}},
        "none": {"vcvars": {}, "env": program_files(root / "bare")},
        "optional": {"vcvars": {"optional": True}},
        "optional-none": {"vcvars": {"optional": True}, "env": program_files(root / "bare")},
        "after-none": {"needs": ["optional-none"], "run": SHOW_ENVIRONMENT},
        "optional-no-path": {"vcvars": {"optional": True, "path": "nowhere"}},
        "no-version": {"vcvars": {"version": "2017"}},
        "no-toolset": {"vcvars": {"toolset": "14.99"}},
        "no-cl": {"vcvars": {"path": "no-cl.bat"}},
        "no-path": {"vcvars": {"path": "nowhere"}},
    }
    return project.run(
        json.dumps({"checks": [{"id": name, **step} for name, step in steps.items()]}),
        env={**usual, "PATH": LONG_PATH, "INCLUDE": "mine"},
    )


@windows_only
@pytest.mark.parametrize(
    ("step", "toolset", "folder"),
    [
        ("default", "14.44.35207", r"usual\Program Files (x86)\Microsoft Visual Studio\2022\BuildTools"),
        ("active", "14.44.35207", r"usual\Program Files (x86)\Microsoft Visual Studio\2022\BuildTools"),
        ("optional", "14.44.35207", r"usual\Program Files (x86)\Microsoft Visual Studio\2022\BuildTools"),
        ("2026", "14.51.36231", r"usual\Program Files\Microsoft Visual Studio\18\Community"),
        ("toolset", "14.38.33130", r"usual\Program Files (x86)\Microsoft Visual Studio\2022\BuildTools"),
        ("toolset-elsewhere", "14.29.30133", r"usual\Program Files (x86)\Microsoft Visual Studio\2019\Community"),
        ("by-vswhere", "14.40.33807", "Élsewhere"),
        ("by-folder", "14.44.35207", r"plain\Program Files (x86)\Microsoft Visual Studio\2022\BuildTools"),
        ("by-path", "14.40.33807", "Élsewhere"),
    ],
)
def test_the_right_installation_is_activated(outcome, root, step, toolset, folder):
    assert outcome.steps[step]["message"] == f"MSVC {toolset} in {root / folder}"
    assert outcome.steps[step]["outputs"]["cl"] == rf"{root / folder}\VC\Tools\MSVC\{toolset}\bin\HostX64\x64\cl.exe"


@windows_only
def test_later_steps_can_build_and_keep_their_path(outcome):
    after = shown_environment(outcome, "after")
    assert after["DISTUTILS_USE_SDK"] == "1"
    assert after["INCLUDE"].endswith(r"14.44.35207\include;mine")
    first, *rest = after["PATH"].split(";")
    assert first.endswith(r"HostX64\x64")
    assert ";".join(rest).endswith(LONG_PATH)
    assert not {"CC", "VSCMD_SKIP_SENDTELEMETRY", "PLANRUN_SCRIPT"} & {*after}


@windows_only
def test_activate_passes_an_option_with_a_value_as_it_is_typed(outcome):
    assert shown_environment(outcome, "after-activated")["VCTOOLSVERSION"] == "14.38.33130"


@windows_only
def test_a_script_runs_once_for_each_toolset(outcome, root):
    runs = root / "usual/Program Files (x86)/Microsoft Visual Studio/2022/BuildTools/runs.txt"
    assert outcome.statuses["again"] == "passed"
    assert len(runs.read_text().split()) == len(["default", "toolset", "no-toolset"])


@windows_only
@pytest.mark.parametrize(
    ("step", "status", "message"),
    [
        ("none", "error", "no Visual Studio with the x64 C++ tools was found"),
        ("no-version", "error", "Visual Studio 2017 with the x64 C++ tools was not found"),
        ("no-toolset", "failed", "reported [ERROR:vcvars.bat] Toolset directory for version '14.99' was not found."),
        ("no-cl", "failed", "did not put cl on PATH"),
        ("no-path", "error", "nowhere does not exist"),
        ("optional-no-path", "error", "nowhere does not exist"),
    ],
)
def test_no_compiler_is_red_and_has_a_remedy(outcome, step, status, message):
    assert outcome.statuses[step] == status
    assert message in outcome.steps[step]["message"]
    assert outcome.steps[step]["hints"]


@windows_only
def test_an_optional_step_skips_without_visual_studio_and_blocks_nothing(outcome):
    assert (outcome.statuses["optional-none"], outcome.statuses["after-none"]) == ("skipped", "passed")
    assert "no Visual Studio" in outcome.steps["optional-none"]["message"]


@windows_only
def test_rocm_builds_with_its_own_clang_cl(project):
    StandInMachine(project.folder / "machine").add_amd("gfx1151").attach(project)
    compiler = make_exe(project.folder / "sdk/lib/llvm/bin/clang-cl.exe", "")
    steps = [
        {"id": "with-sdk", "vcvars": {}, "env": {"ROCM_HOME": str(project.folder / "sdk")}},
        {"id": "after", "needs": ["with-sdk"], "run": SHOW_ENVIRONMENT},
        {"id": "without", "vcvars": {}},
        {"id": "optional", "vcvars": {"optional": True}},
        {"id": "headers", "needs": ["optional"], "run": SHOW_ENVIRONMENT},
    ]
    outcome = project.run(json.dumps({"checks": steps}), backend="rocm", env=install_visual_studio(project.folder))
    after = shown_environment(outcome, "after")
    assert (after["CC"], after["CXX"]) == ("clang-cl", "clang-cl")
    assert after["PATH"].split(";")[0] == str(compiler.parent)
    assert "clang-cl was not found" in outcome.steps["without"]["message"]
    headers = shown_environment(outcome, "headers")
    assert r"14.44.35207\include" in headers["INCLUDE"]
    assert "CXX" not in headers


@pytest.mark.skipif(WINDOWS, reason="it is about other systems")
def test_elsewhere_it_is_an_error_unless_it_is_optional(project):
    outcome = project.run("checks: [{id: vs, vcvars: {}}, {id: optional, vcvars: {optional: true}}]")
    assert outcome.statuses == {"vs": "error", "optional": "skipped"}
    assert outcome.steps["vs"]["message"] == "Visual Studio needs Windows"


def test_a_dry_run_shows_rocm_on_windows_from_any_system(project):
    outcome = project.planrun("run", "windows", "--dry-run", "--backend", "rocm", "--var", "toolset=14.44")
    assert outcome.code == 0, outcome
    assert "-vcvars_ver=14.44" in outcome.stdout
    assert "set CXX=clang-cl" in outcome.stdout
