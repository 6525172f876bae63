"""Choosing torch's CUDA build and a toolkit for it. Nothing here is installed."""

import shutil
import sys
from pathlib import Path

import pytest

from planrun.backends.cuda import build_for
from tests.shipped_plans.outcomes import environment_of, the_red_line
from tests.standins import cuda_index
from tests.standins.machine import StandInMachine, write_script, write_tool
from tests.support import need

TOOLKIT = """
setup: [{id: toolkit, cuda_toolkit: {}}]
checks: [{id: environment, python: "import json, os; print(json.dumps(dict(os.environ)))"}]
"""


@pytest.fixture
def host(project):
    project.env = cuda_index.without_toolkits(project.env, project.folder)
    return StandInMachine(project.folder / "machine").attach(project)


def with_card(host, capability, driver="580.95.05", cuda=""):
    return host.add_nvidia(models=[("NVIDIA card", capability)], driver=driver, cuda=cuda)


def check_build(project, index=""):
    builds = "{id: builds, when: {os: windows}, aoti: {}}"
    return project.run(f"checks: [{{id: build, cuda_build: {{index: '{index}'}}}}, {builds}]", backend="auto")


@pytest.mark.parametrize(
    ("arch", "driver", "on_linux", "on_windows"),
    [
        ("sm_75", "580.65.06", "cu130", "cu130"),
        ("sm_120", "595.79", "cu130", "cu130"),
        ("sm_89", "575.57.08", "cu126", "cu126"),
        ("sm_90a", "525.60.13", "cu126", "cu126"),
        ("sm_70", "580.95.05", "cu126", "cu126"),
        ("sm_50", "580.95.05", "cu126", "cu126"),
        ("sm_100", "570.148.08", "cu129", ""),
        ("sm_86", "520.61.05", "", ""),
        ("sm_37", "580.95.05", "", ""),
        ("sm_90,sm_61", "580.95.05", "cu126", "cu126"),
        ("sm_89,sm_120", "570.148.08", "cu129", ""),
        ("", "[N/A]", "cu130", "cu130"),
    ],
)
def test_the_build_goes_by_the_driver_and_the_card(arch, driver, on_linux, on_windows):
    found = [build_for(arch.split(","), {"driver.nvidia": driver}, os_name) for os_name in ("linux", "windows")]
    assert found == [on_linux, on_windows]


@pytest.mark.parametrize(
    ("plan", "card", "variables", "folder"),
    [
        ("linux", ("6.1",), [], "cu126"),
        ("linux", ("12.0", "570.148.08", "12.8"), [], "cu129"),
        ("linux", ("9.0", "535.216.03", "13.0"), [], None),  # with the compatibility package
        ("linux", ("9.0", "535.216.03", "12.2"), ["--var=torch=2.5.1", "--var=index=https://pypi.org/simple"], None),
        ("linux", ("9.0", "535.216.03", "12.2"), ["--var=torch=2.12.0"], "cu126"),
        ("windows", ("8.9", "566.36", "12.7"), [], "cu126"),
        ("windows", ("8.9",), [], "cu130"),
    ],
)
def test_a_dry_run_names_that_builds_index(project, host, plan, card, variables, folder):
    with_card(host, *card)
    outcome = project.planrun("run", plan, "--dry-run", *variables)
    assert outcome.code == 0, outcome
    _, _, address = outcome.stdout.partition("index_url: https://download.pytorch.org/whl/")
    assert (address[:5] or None) == folder


@pytest.mark.parametrize(
    ("card", "index", "cause", "remedy"),
    [
        (("8.6", "515.105.01", "11.7"), "", "driver 515.105.01 is too old", "580 or later"),
        (("6.1", "515.105.01", "11.7"), "", "no code for sm_61, which is too old", "525 or later"),
        (("8.6", "550.163.01", "12.4"), "whl/cu130", "driver 550.163.01 is too old", "cu126 builds"),
        (("7.0",), "whl/nightly/cu132/", "CUDA 13.2 build has no code for sm_70", "cu126 builds"),
        (("12.0",), "whl/cu126", "no code for sm_120, which is too new", "cu130 builds"),
    ],
)
def test_a_build_that_cannot_run_is_refused_before_the_install(project, host, card, index, cause, remedy):
    with_card(host, *card)
    part = f"{{include: 'planrun:parts/cuda.yaml', with: {{index: '{index}'}}}}"
    outcome = project.run(f"setup: [{part}]\nchecks: [{{id: own, run: 'true'}}]", backend="auto")
    said = the_red_line(outcome, "torch-build-fits")
    assert cause in said and remedy in said
    assert outcome.statuses["install"] == "blocked"


def test_cards_that_no_one_build_suits_are_refused_only_if_the_plan_uses_both(project, host):
    host.add_nvidia(models=[("NVIDIA B200", "10.0"), ("Quadro P400", "6.1")])
    plan = "{os: linux, checks: [{id: build, cuda_build: {}}, {id: own, run: 'true', GPUS}]}"
    outcome = project.run(plan.replace("GPUS", "gpus: each"), backend="auto")
    assert "no code for sm_61" in the_red_line(outcome, "build")
    assert project.run(plan.replace(", GPUS", ""), backend="auto").code == 0


def test_a_driver_that_cannot_tell_the_architecture_is_too_old(project, host):
    write_tool(host.add_nvidia().tools, "nvidia-smi", 'Field "compute_cap" is not a valid field to query.\n', code=2)
    outcome = project.run("checks: [{id: access, gpu_access: {}}]", backend="auto")
    assert "too old for torch" in the_red_line(outcome, "access")


def test_an_index_of_unknown_build_is_not_judged(project, host):
    with_card(host, "6.1")
    assert check_build(project, "https://mirror.example/simple").statuses["build"] == "skipped"


def test_a_toolkit_that_is_older_than_the_card_counts_as_absent(project, host):
    with_card(host, "12.0", "570.148.08", "12.8")
    cuda_index.install_toolkit(host.root / "usr", "12.0.140")
    assert "12.0.140, which does not know sm_120" in str(check_build(project, "whl/cu129").report["warnings"])
    cuda_index.install_toolkit(host.root / "usr/local/cuda-12.8", "12.8.93")
    outcome = check_build(project, "whl/cu129")
    assert (outcome.statuses["build"], outcome.report.get("warnings", [])) == ("passed", [])


@pytest.mark.parametrize("form", ["link", "wrapper"])
@pytest.mark.slow
def test_cuda_home_is_the_toolkit_behind_the_nvcc_on_path(project, host, form):
    real = need(shutil.which("nvcc"), "nvcc")
    if form == "link":
        real = cuda_index.install_toolkit(project.folder / "cuda", "13.0.88") / "bin" / "nvcc"
        (host.tools / "nvcc").symlink_to(real)
    else:
        write_script(host.tools / "nvcc", f'exec {real} "$@"')
    host.add_nvidia()
    home = Path(environment_of(project.run_with_torch(TOOLKIT, backend="auto"))["CUDA_HOME"])
    assert (home / "include" / "cuda_runtime.h").is_file()
    assert (home / "bin" / "nvcc").is_file()


def test_a_broken_nvcc_is_passed_over_and_a_shared_folder_does_not_hide_the_venv(project, host):
    write_script(project.folder / "broken" / "bin" / "nvcc", "exit 127")
    usr = cuda_index.install_toolkit(host.add_nvidia().root / "usr", "12.0.140")
    write_script(usr / "bin" / "python", "exit 1")
    outcome = project.run_with_torch(TOOLKIT, backend="auto", env={"CUDA_HOME": str(project.folder / "broken")})
    environment = environment_of(outcome)
    assert environment["CUDA_HOME"] == str(usr)
    assert Path(shutil.which("python", path=environment["PATH"])).parent == Path(sys.executable).parent
