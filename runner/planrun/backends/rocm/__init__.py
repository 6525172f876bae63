"""AMD GPUs."""

from planrun.backends.base import Aoti, Backend
from planrun.backends.rocm import driver, state, targets, tree
from planrun.devicecode.archs import AMD

BACKEND = Backend(
    name="rocm",
    title="ROCm",
    survey=driver.survey,
    read_state=state.read_state,
    survey_preview={
        "linux": "open /dev/kfd and /dev/dri/renderD* for reading and writing",
        "windows": "look for the GPU's driver",
    },
    vendor=AMD,
    arch_example="gfx1151",
    parse_arch=targets.parse,
    family_of=targets.family_of,
    lanes=targets.lanes,
    arch_macros=targets.macros,
    arch_variable="PYTORCH_ROCM_ARCH",
    mask_variables=driver.ALL_MASKS,
    narrow=driver.narrow,
    twin_masks=driver.HIP_MASKS,
    arch_override=targets.OVERRIDE,
    install_gib=5,
    system_libraries={"linux": ("libatomic.so.1", "libquadmath.so.0")},
    longest_venv_path={"windows": 78},  # beyond that, hipBLASLt's longest file names pass 259 characters
    splits_paths=True,
    torch_device="cuda",
    torch_build="hip",
    torch_index=tree.INDEX.format(channel="stable"),
    index_of=tree.index_of,
    device_extra="device-{arch}",
    build_label=r"rocm[\d.]*\d",
    torch_libraries=("torch_hip", "c10_hip"),
    runtime_libraries=("amdhip", "hipblas"),
    triton_backend="amd",
    toolkit=tree.TOOLKIT,
    caches={"MIOPEN_USER_DB_PATH": "~/.config/miopen", "MIOPEN_CUSTOM_CACHE_DIR": "~/.cache/miopen"},
    kernel_launcher="torch",
    windows_compiler="clang-cl",
    aoti=Aoti(
        suffix=".hsaco",
        needs_module="torch._inductor.rocm_multiarch_utils",
        why_missing="torch leaves out, without a word, each target that the kernel's LLVM IR does not compile for. "
        "Keep to this GPU's close relatives, and build the others on a GPU of their own family.",
    ),
)
