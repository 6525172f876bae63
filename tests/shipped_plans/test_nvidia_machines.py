"""The shipped plans on stand-in NVIDIA machines, from detection to verdict."""

import ctypes
import re
import shutil

import pytest

from tests.shipped_plans.outcomes import environment_of, the_red_line
from tests.standins import cuda_index
from tests.standins.machine import AMD, AMD_DEVICE_IDS, clinfo_listing, write_script, write_tool
from tests.standins.rocm_index import REAL_TORCH
from tests.standins.visual_studio import install_visual_studio
from tests.support import WINDOWS

pytestmark = pytest.mark.slow
JIT, EXTENSIONS = ["add-one-jit", "matmul-jit"], ["add-one-extension", "matmul-extension"]
ONE_BUILD = ["-k", "*-jit", "-k", EXTENSIONS[0]]  # the other extension asks the same of a toolkit
RTX_4090, A100 = ("NVIDIA GeForce RTX 4090", "8.9"), ("NVIDIA A100-SXM4-80GB", "8.0")
CUDA_12_DRIVER = {"driver": "550.163.01", "cuda": "12.4"}
UNDER_WINE = WINDOWS and hasattr(ctypes.CDLL("ntdll"), "wine_get_version")


@pytest.fixture(scope="module")
def nvidia_user(lab, tmp_path_factory):
    """Makes a user with one card and no toolkit, whose pip is configured with a PyPI that has NVIDIA's wheels."""
    pypi = cuda_index.pypi(tmp_path_factory.mktemp("pypi"))

    def make(folder, card, **driver):
        user = lab.user(folder).sharing_builds()
        user.index = ""
        user.env = {**cuda_index.without_toolkits(user.env, folder), "PIP_INDEX_URL": pypi.url}
        user.machine.add_nvidia(models=[card], **driver)
        return user

    return make


@pytest.fixture(scope="module")
def cu126(tmp_path_factory):
    return cuda_index.pytorch_index(tmp_path_factory.mktemp("whl"), "12.6").url


def assert_green(outcome, card):
    assert (outcome.code, outcome.report["host"]["backend"], outcome.report.get("warnings", [])) == (0, "cuda", []), (
        outcome
    )
    for name in ("sanity/torch", *JIT, EXTENSIONS[0]):
        assert outcome.statuses[name] == "passed"
        assert card[0] in outcome.steps[name]["message"]


@pytest.fixture(scope="module")
def only_a_driver(nvidia_user, tmp_path_factory):
    user = nvidia_user(tmp_path_factory.mktemp("driver"), RTX_4090)
    return user, user.run_plan("linux", env=REAL_TORCH)


def test_a_driver_is_enough(only_a_driver):
    _, outcome = only_a_driver
    assert_green(outcome, RTX_4090)
    assert outcome.statuses[EXTENSIONS[1]] == "passed"
    assert outcome.steps["sanity/cuda/toolkit-for-torch"]["message"] == "nvcc 13.0.88 from NVIDIA's wheels"
    assert outcome.report["versions"]["tool.nvcc"] == "13.0.88"


def test_a_kernel_is_timed_and_each_bound_goes_red(only_a_driver):
    user, first = only_a_driver
    plan = """
        checks:
          - id: timed
            matrix:
              time:
                - {name: met, max_ms: 60000, min_speedup: 1e-9}
                - {name: slow, max_ms: 1e-3, min_speedup: 1e-9}
                - {name: behind, max_ms: 60000, min_speedup: 1e6}
            kernel:
              code: "__global__ void k(float* x) { x[threadIdx.x] += 1; }"
              name: k
              args: [{name: x, shape: [8], fill: randn}]
              block: [8]
              grid: [1]
              equals: {x: x + 1}
              time: {max_ms: "${{ matrix.time.max_ms }}", min_speedup: "${{ matrix.time.min_speedup }}"}
    """
    python = first.steps["sanity/venv"]["outputs"]["python"]
    outcome = user.planrun("run", user.write("timed.yaml", plan), "--out", "out", "--use-python", python)
    assert outcome.red == ["timed[time=slow]", "timed[time=behind]"], outcome
    assert "slower than `max_ms: 0.001`" in outcome.steps["timed[time=slow]"]["message"]
    assert "below `min_speedup: 1e+06`" in outcome.steps["timed[time=behind]"]["message"]
    for step in outcome.steps.values():
        assert step["metrics"]["speedup"] == step["metrics"]["reference_ms"] / step["metrics"]["ms"]


def test_an_interpreters_own_wheels_serve_in_place_of_a_toolkit_of_another_major_version(only_a_driver):
    user, first = only_a_driver
    python, root = (
        first.steps["sanity/venv"]["outputs"]["python"],
        first.steps["sanity/cuda/toolkit-for-torch"]["outputs"]["root"],
    )
    old = cuda_index.install_toolkit(user.folder / "cuda-12.4", "12.4.131")
    outcome = user.set_up("--use-python", python, env={"CUDA_HOME": str(old), "PATH": f"{old}/bin:{user.env['PATH']}"})
    environment = environment_of(outcome)
    assert environment["CUDA_HOME"] == root
    assert shutil.which("nvcc", path=environment["PATH"]) == f"{root}/bin/nvcc"
    assert f"{old}/bin/nvcc is of CUDA 12.4.131, not 13" in outcome.steps["sanity/cuda/toolkit-for-torch"]["message"]


def test_nothing_is_installed_into_an_interpreter_that_was_named(nvidia_user, tmp_path):
    user = nvidia_user(tmp_path, RTX_4090)
    python = user.own_python("torch==2.13.0", index=user.env["PIP_INDEX_URL"])
    outcome = user.run_plan("linux", "--use-python", python, "-k", "add-one-extension")
    assert "Install the CUDA toolkit 13.0" in the_red_line(outcome, "add-one-extension")
    assert list(python.parents[1].rglob("nvcc")) == []


def test_a_cuda_12_driver_and_toolkit(nvidia_user, cu126, tmp_path):
    """As on Ubuntu 24.04: nvcc 12.0 in /usr/bin, and a g++ that is newer than the one which that nvcc uses."""
    user = nvidia_user(tmp_path, A100, **CUDA_12_DRIVER)
    usr = cuda_index.install_toolkit(user.machine.tools.parent, "12.0.140")
    compiler = f'case "$1" in -dumpfullversion) echo 13.3.0 ;; *) exec {user.lab.compilers}/g++ "$@" ;; esac'
    write_script(usr / "bin" / "g++", compiler)
    assert "https://download.pytorch.org/whl/cu126" in user.run_plan("linux", "--dry-run").stdout
    outcome = user.run_plan("linux", *ONE_BUILD, index=cu126, env={"CXX": "g++"})
    assert_green(outcome, A100)
    assert outcome.steps["sanity/cuda/toolkit-for-torch"]["message"] == f"nvcc 12.0.140 in {usr}"
    assert outcome.report["versions"]["package.torch"] == "2.13.0+cu126"


def test_a_cuda_12_driver_alone_is_warned_before_the_download_and_runs_the_jit_checks(nvidia_user, cu126, tmp_path):
    outcome = nvidia_user(tmp_path, A100, **CUDA_12_DRIVER).run_plan("linux", index=cu126)
    assert (outcome.code, outcome.red) == (1, EXTENSIONS), outcome
    assert [outcome.statuses[name] for name in JIT] == ["passed"] * 2
    assert "there is no nvcc for torch's CUDA 12.6" in outcome.steps[EXTENSIONS[0]]["message"]
    assert "hold no nvcc" in str(outcome.report["warnings"])
    assert outcome.text.index("need the CUDA toolkit 12.6") < outcome.text.index("sanity/cuda/install")


@pytest.fixture(scope="module")
def on_windows(nvidia_user, tmp_path_factory):
    """The Ryzen's GPU has a driver, but clinfo does not list it. The toolkit is where NVIDIA's installer puts it."""
    if not UNDER_WINE:
        pytest.skip("runs in `nox -s wine`")
    folder = tmp_path_factory.mktemp("pc")
    user = nvidia_user(folder, RTX_4090, driver="595.79", cuda="13.2")
    user.machine.add_pci(AMD, AMD_DEVICE_IDS["gfx1036"], "amdwddmg", name="AMD Radeon(TM) Graphics")
    write_tool(user.machine.tools, "clinfo", clinfo_listing([]))
    toolkit = cuda_index.install_toolkit(folder / "Program Files/NVIDIA GPU Computing Toolkit/CUDA/v13.2", "13.2.78")
    user.env.update(install_visual_studio(folder), CUDA_PATH=str(toolkit))
    return user.run_plan("windows", index=cuda_index.pytorch_index(folder / "whl", "13.0").url, thorough="true")


@pytest.mark.portable
def test_an_rtx_4090_with_a_ryzen_on_windows_passes_all_but_what_needs_msvc(on_windows):
    assert (on_windows.report["host"]["backend"], on_windows.report["versions"]["tool.nvcc"]) == ("cuda", "13.2.78")
    assert (on_windows.code, on_windows.red) == (1, [*EXTENSIONS, "tutorial-extension"]), on_windows
    for name in ("sanity/torch", *JIT):
        assert on_windows.statuses[name] == "passed"
        assert RTX_4090[0] in on_windows.steps[name]["message"]


@pytest.mark.portable
@pytest.mark.parametrize("step", EXTENSIONS)
def test_with_cuda_13_2_an_extension_compiles_and_only_torchs_cpp_names_are_missing(on_windows, step):
    """MinGW, which stands in for MSVC, spells C++ names in another way than torch's libraries do."""
    missing = re.findall(r"undefined reference to `(.*)'", on_windows.log(step))
    assert missing, on_windows.log(step)
    assert [name for name in missing if not re.search("c10|torch|2at|at::|caffe2", name)] == []


@pytest.mark.portable
def test_the_tutorial_form_is_given_the_options_that_msvc_needs(on_windows):
    assert "the options are right" in on_windows.log("tutorial-extension")


@pytest.mark.portable
@pytest.mark.skipif(not UNDER_WINE, reason="runs in `nox -s wine`")
def test_on_windows_too_a_driver_is_enough_for_the_set_up(nvidia_user, tmp_path):
    """There torch brings none of NVIDIA's wheels, so nothing but its own CUDA version keeps them from being newer."""
    outcome = nvidia_user(tmp_path, RTX_4090).set_up(index=cuda_index.pytorch_index(tmp_path / "whl", "13.0").url)
    assert environment_of(outcome)["CUDA_HOME"].endswith("site-packages\\nvidia\\cu13")
    assert outcome.report["versions"]["tool.nvcc"] == "13.0.88"
