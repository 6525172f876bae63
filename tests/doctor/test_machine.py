"""The toolchain, /dev/shm, limits and caches."""

import sysconfig

import pytest

from tests.doctor.environments import CUDA, ROCM, Venv, doubts, fault, printing
from tests.standins.machine import write_tool
from tests.support import WINDOWS, in_mount_namespace

pytestmark = pytest.mark.slow
NCCL = "RuntimeError: NCCL error in: ProcessGroupNCCL.cpp:825, unhandled system error, NCCL version 2.7.8"


def test_a_toolchain_that_cannot_build_is_a_warning_and_red_under_strict(venv, project):
    machine = venv.machine().add_nvidia()
    hide_headers = f"mount -t tmpfs tmpfs {sysconfig.get_path('include')}"
    project.launcher = in_mount_namespace(project.launcher, f'{hide_headers} && exec "$@"')
    write_tool(machine.tools, "nvcc", "Cuda compilation tools, release 12.4, V12.4.131")
    venv.add_torch(**CUDA)
    env = {"CXX": "no-such-compiler", "CUDA_HOME": str(venv.folder / "gone")}
    outcome = venv.doctor("toolchain", backend="auto", options=["--strict"], env=env)
    warnings = "\n".join(outcome.report["warnings"])
    assert outcome.red == ["toolchain"]
    assert "no working C++ compiler (no-such-compiler, from CXX)" in warnings
    assert "there is no Python.h" in warnings
    assert "CUDA_HOME names a folder that does not exist" in warnings
    assert "nvcc is of version 12, but torch 2.13.0+cu130 was built with 13.0" in warnings


def test_a_build_that_wants_opt_rocm_is_told_of_the_versioned_folder(venv):
    venv.machine().add_amd("gfx942").write("opt/rocm-6.2.0/.info/version")
    venv.add_torch(**ROCM)
    output = "ninja: error: '/opt/rocm/lib/libamdhip64.so', needed by '_C.so', missing and no known rule to make it"
    [[hint]] = venv.hints(printing(output), backend="auto")
    assert "ln -sfn" in hint["remedy"]
    assert "opt/rocm-6.2.0" in hint["cause"]


def test_a_read_only_dev_shm_is_red(venv, project):
    project.launcher = in_mount_namespace(project.launcher, 'mount -t tmpfs -o ro tmpfs /dev/shm && exec "$@"')
    assert "cannot write to /dev/shm" in fault(venv.doctor("shared-memory"), "shared-memory")


@pytest.mark.parametrize(
    ("size", "causes"), [("64m", ["/dev/shm has only 64 MiB free. its size is 64 MiB"]), ("8g", [])]
)
def test_nccls_system_error_is_blamed_on_dev_shm_only_if_that_is_small(venv, project, size, causes):
    mount = f"mount -t tmpfs -o size={size} tmpfs /dev/shm"
    project.launcher = in_mount_namespace(project.launcher, f'{mount} && exec "$@"')
    [hints] = venv.hints(printing(NCCL))
    assert [hint["cause"] for hint in hints] == causes


def test_a_low_limit_on_open_files_is_red_under_strict_and_a_hint(venv, project):
    project.launcher = ["sh", "-c", 'ulimit -Sn 200 && exec "$@"', "sh", *project.launcher]
    outcome = venv.doctor("limits", options=["--strict"])
    assert outcome.red == ["limits"]
    assert "a process may have only 200 open files" in outcome.steps["limits"]["message"]
    [[hint]] = venv.hints("files = [open(__file__) for _ in range(300)]")
    assert hint["remedy"] == "Run `ulimit -n hard`."


def test_a_cache_that_cannot_be_made_is_red_and_a_hint_for_its_own_errors_only(venv, project):
    env = {"TRITON_CACHE_DIR": str(project.write("a-file", "") / "cache")}
    assert "a-file is not a folder" in fault(venv.doctor("caches", env=env), "caches")
    [hint], others = venv.hints(
        "import os; os.makedirs(os.environ['TRITON_CACHE_DIR'])", "import os; os.makedirs(__file__ + '/x')", env=env
    )
    assert "TRITON_CACHE_DIR" in hint["remedy"]
    assert others == []


def test_miopens_database_in_a_read_only_home_is_red_and_on_nfs_a_warning(venv, project):
    home, shared = project.write("home/.profile", "").parent, project.write("nfs/.keep", "").parent
    venv.machine().add_amd("gfx942").write("proc/mounts", f"server:/export {shared} nfs4 rw 0 0")
    project.launcher = in_mount_namespace(project.launcher, 'mount -t tmpfs -o ro tmpfs home && exec "$@"')
    outcome = venv.doctor("caches", backend="auto", env={"HOME": str(home), "MIOPEN_CUSTOM_CACHE_DIR": str(shared)})
    assert f"the cache {home}/.config/miopen cannot be used" in fault(outcome, "caches")
    assert any("is on a shared file system" in warning for warning in outcome.report["warnings"])


@pytest.mark.portable
@pytest.mark.skipif(not WINDOWS, reason="runs on Windows, and in `nox -s wine`")
def test_a_venv_too_deep_for_rocm_is_a_warning_on_windows(project):
    venv = Venv(project, "deep" * 10)
    venv.machine().add_amd("gfx1151")
    assert "and ROCm's limit is 78" in doubts(venv.doctor("limits", backend="rocm"))
