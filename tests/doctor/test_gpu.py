"""torch and its extensions against a stand-in machine's GPU."""

import pytest

from tests.doctor.environments import CUDA, ROCM, doubts, fault, printing
from tests.standins.machine import write_script
from tests.standins.rocm_index import torch_files
from tests.support import WINDOWS

pytestmark = pytest.mark.slow
OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"
SMALL_TORCH = {"STANDIN_SMALL_TORCH": "always"}


def test_a_cuda_torch_on_an_amd_gpu_is_red_once(venv):
    venv.machine().add_amd("gfx1151")
    venv.add_torch(**CUDA)
    outcome = venv.doctor(backend="auto")
    assert outcome.red == ["torch-build"]
    assert "is a CUDA build, and this machine's GPU needs a ROCm build" in fault(outcome, "torch-build")
    assert "torch[device-gfx1151]" in fault(outcome, "torch-build")


def test_an_old_driver_and_a_gpu_that_torch_has_no_code_for_are_both_told(venv):
    venv.machine().add_nvidia(models=[("Tesla V100", "7.0")], driver="550.54.15", cuda="12.4")
    venv.add_torch(**CUDA)
    told = fault(venv.doctor("torch-build", backend="auto"), "torch-build")
    assert "driver 550.54.15 is too old for torch's CUDA 13.0 build" in told
    assert "has no code for sm_70" in told
    assert "--index-url https://download.pytorch.org/whl/cu126" in told


def test_a_device_package_that_did_not_arrive_is_red(venv):
    venv.machine().add_amd("gfx1100")
    version = "2.14.0a0+rocm7.14.0a20261223"
    extra = f"amd-torch-device-gfx1100=={version}; extra == 'device-gfx1100'"
    venv.add_torch(**{**ROCM, "version": version}, requires=[extra])
    told = fault(venv.doctor("torch-build", backend="auto"), "torch-build")
    assert "has its code for gfx1100 in amd-torch-device-gfx1100, which is not installed" in told
    assert "--index-url https://nightly.repo.amd.com/rocm/whl-next/" in told


def test_a_gpu_that_cannot_be_opened_blocks_no_other_check(venv):
    venv.machine().add_amd("gfx1100").forbid("dev/kfd")
    venv.add_torch(**ROCM)
    outcome = venv.doctor(backend="auto")
    assert outcome.red == ["gpu-access"]
    assert "no permission to open /dev/kfd" in fault(outcome, "gpu-access")
    assert "blocked" not in outcome.statuses.values()
    assert (outcome.statuses["imports"], outcome.statuses["compute"]) == ("passed", "skipped")


def test_a_gpu_that_faults_in_a_sum_is_red(venv):
    venv.machine().add_amd("gfx1100")
    version = "2.13.0+rocm7.13.0"
    venv.add("torch", version, torch_files({"version": version, "rocm": "7.13.0", "archs": ["gfx1100"]}))
    outcome = venv.doctor("compute", backend="auto", env={**SMALL_TORCH, "STANDIN_FAULT": "memory fault"})
    assert "cannot compute on AMD Radeon RX 7900 XTX: the process crashed with SIGABRT" in fault(outcome, "compute")
    assert "gpu-memory-access-fault" in [hint["id"] for hint in outcome.steps["compute"]["hints"]]


@pytest.mark.parametrize(
    ("value", "told"), [("10.3.0", "has a gfx1100 run code for gfx1030"), ("gfx1100", "names no architecture")]
)
def test_an_override_that_cannot_work_is_red(venv, value, told):
    venv.machine().add_amd("gfx1100")
    venv.add_torch(**ROCM)
    assert told in fault(venv.doctor("gpu-settings", backend="auto", env={OVERRIDE: value}), "gpu-settings")


@pytest.mark.parametrize(("archs", "is_needless"), [("gfx1100", False), ("gfx1100 gfx1103", True)])
def test_an_override_is_a_warning_only_if_torch_could_do_without(venv, archs, is_needless):
    venv.machine().add_amd("gfx1103")
    venv.add_torch(**{**ROCM, "archs": archs})
    warnings = doubts(venv.doctor("gpu-settings", "torch-build", backend="auto", env={OVERRIDE: "11.0.0"}))
    assert ("is not needed" in warnings, bool(warnings)) == (is_needless, is_needless)


def test_masks_that_disagree_or_list_too_much_are_warnings(venv):
    venv.machine().add_amd("gfx942", "gfx942")
    env = {"HIP_VISIBLE_DEVICES": "0,1,2", "CUDA_VISIBLE_DEVICES": "2,1,0"}
    warnings = doubts(venv.doctor("gpu-settings", backend="auto", env=env))
    assert "HIP_VISIBLE_DEVICES and CUDA_VISIBLE_DEVICES differ" in warnings
    assert "the mask lists 3 GPUs, but selects 2 GPUs" in warnings


def test_an_extension_with_no_code_for_one_of_the_gpus_is_red(venv, samples):
    venv.machine().add_amd("gfx1100", "gfx1201")
    venv.add("kernels", "1.0", {"kernels/__init__.py": "", "kernels/libkernels.so": samples["hip.so"]}, ["torch"])
    told = fault(venv.doctor("device-code", backend="auto"), "device-code")
    assert told.startswith("kernels 1.0 holds no code for gfx1201\n")
    assert "libkernels.so has gfx90a, gfx1100" in told
    assert "PYTORCH_ROCM_ARCH=gfx1201" in told


def test_ptx_covers_a_newer_gpu_and_an_optional_library_is_only_a_warning(venv, samples):
    venv.add("kernels", "1.0", {"kernels/__init__.py": "", "kernels/_C.so": samples["cuda.so"]}, ["torch"])
    assert doubts(venv.doctor("device-code", options=["--var", "gpu_arch=sm_120"])) == ""
    venv.add("torchao", "0.18", {"torchao/__init__.py": "", "torchao/_C_mxfp8.so": samples["cuda.so"]}, ["torch"])
    outcome = venv.doctor("device-code", options=["--var", "gpu_arch=sm_75"])
    assert "TORCH_CUDA_ARCH_LIST=7.5" in fault(outcome, "device-code")
    assert "torchao" not in fault(outcome, "device-code")
    assert "torchao 0.18 holds no code for sm_75" in outcome.report["warnings"][0]


def test_a_kernels_failure_is_blamed_only_on_the_library_that_holds_its_source(venv, samples):
    venv.machine().add_amd("gfx1201")
    venv.add_torch(**{**ROCM, "archs": "gfx12-generic"})
    library = venv.compile("libbnb.so", 'const char *file = "/src/csrc/ops.hip";', samples["a.o"])
    venv.add("bitsandbytes", "0.48", {"bitsandbytes/__init__.py": "", "bitsandbytes/libbnb.so": library}, ["torch"])
    [hint], others = venv.hints(
        printing("Error invalid device function at line 107 in file /src/csrc/ops.hip"),
        printing("Error invalid device function at line 9 in file /work/mine.hip"),
        backend="auto",
    )
    assert hint["cause"].startswith("bitsandbytes 0.48 holds no code for gfx1201")
    assert others == []


@pytest.mark.skipif(WINDOWS, reason="the launcher is a shell script")
@pytest.mark.parametrize("is_its_own", [True, False])
def test_the_launcher_that_would_unpack_amds_sdk_is_never_started(venv, project, is_its_own):
    """It is in the examined venv, or in another that is on PATH. A system's hipcc is asked."""
    machine = venv.machine().add_amd("gfx1100")
    venv.add_torch(**ROCM)
    version, unpacked = "echo HIP version: 6.4.43482", project.folder / "unpacked"
    folder = venv.python.parent if is_its_own else machine.tools
    write_script(folder / "hipcc", f"# from rocm_sdk_core._cli import hipcc\ntouch {unpacked}\n{version}")
    venv.add("rocm-sdk-core", "7.13.0")
    told = doubts(venv.doctor("toolchain", backend="auto"))
    assert ("hipcc is of version 7.13, but" in told, unpacked.exists()) == (is_its_own, False)
    write_script(machine.root / "rocm/bin/hipcc", version)
    outcome = venv.doctor("toolchain", backend="auto", env={"ROCM_HOME": str(machine.root / "rocm")})
    assert "hipcc is of version 6.4" in doubts(outcome)


def test_each_card_must_compute_and_the_bug_report_has_what_any_of_them_did(venv):
    venv.machine().add_amd("gfx1100", "gfx1100")
    fails_on_the_first = (
        "import os\nif os.environ['ROCR_VISIBLE_DEVICES'] == '0': os.environ['STANDIN_FAULT'] = 'memory fault'\n"
    )
    files = torch_files({"version": "2.13.0+rocm7.2", "rocm": "7.2", "archs": ["gfx1100"]})
    venv.add("torch", "2.13.0+rocm7.2", {**files, "torch/__init__.py": fails_on_the_first + files["torch/__init__.py"]})
    outcome = venv.doctor("compute", backend="auto", options=["-j", "1"], env=SMALL_TORCH)
    assert (outcome.red, outcome.statuses["compute[gpu=1]"]) == (["compute[gpu=0]"], "passed"), outcome
    assert "cannot compute" in (outcome.out / "environment.md").read_text()
