"""AMD GPUs."""

from planrun.backends.base import Aoti, Archs, Backend, DoctorFacts, Wheels
from planrun.backends.rocm import driver, state, targets, tree
from planrun.devicecode.archs import AMD

BACKEND = Backend(
    name="rocm",
    title="ROCm",
    survey=driver.survey,
    torch_device="cuda",
    torch_build="hip",
    survey_preview={
        "linux": "open /dev/kfd and /dev/dri/renderD* for reading and writing",
        "windows": "look for the GPU's driver",
    },
    read_state=state.read_state,
    mask_variables=driver.ALL_MASKS,
    narrow=driver.narrow,
    toolkit=tree.TOOLKIT,
    windows_compiler="clang-cl",
    arch_variable="PYTORCH_ROCM_ARCH",
    kernel_launcher="torch",
    aoti=Aoti(
        suffix=".hsaco",
        needs_module="torch._inductor.rocm_multiarch_utils",
        why_missing="torch leaves out, without a word, each target that the kernel's LLVM IR does not compile for. "
        "Keep to this GPU's close relatives, and build the others on a GPU of their own family.",
    ),
    archs=Archs(AMD, "gfx1151", targets.parse, targets.family_of, targets.lanes, targets.macros),
    wheels=Wheels(
        tree.INDEX.format(channel="stable"),
        label=r"rocm[\d.]*\d",
        index_of=tree.index_of,
        device_extra="device-{arch}",
        install_gib=5,
        system_libraries={"linux": ("libatomic.so.1", "libquadmath.so.0")},
        path_limit={"windows": 78},  # beyond that, hipBLASLt's longest file names pass 259 characters
        splits_paths=True,
    ),
    doctor=DoctorFacts(
        torch_libraries=("torch_hip", "c10_hip"),
        runtime_libraries=("amdhip", "hipblas"),
        triton_backend="amd",
        caches={"MIOPEN_USER_DB_PATH": "~/.config/miopen", "MIOPEN_CUSTOM_CACHE_DIR": "~/.cache/miopen"},
        twin_masks=driver.HIP_MASKS,
        arch_override=targets.OVERRIDE,
    ),
)
