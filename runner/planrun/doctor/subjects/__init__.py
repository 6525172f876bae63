"""The subjects, by the names that `examine` takes. Where several bear on a failure, the first come first."""

from planrun.doctor.subjects import (
    caches,
    companions,
    compute,
    device_code,
    files,
    gpu_access,
    gpu_settings,
    imports,
    libraries,
    limits,
    requirements,
    shadowing,
    shared_memory,
    toolchain,
    torch_build,
)

SUBJECTS = {
    "gpu-access": gpu_access.SUBJECT,
    "gpu-settings": gpu_settings.SUBJECT,
    "torch-build": torch_build.SUBJECT,
    "shadowing": shadowing.SUBJECT,
    "companions": companions.SUBJECT,
    "requirements": requirements.SUBJECT,
    "files": files.SUBJECT,
    "libraries": libraries.SUBJECT,
    "device-code": device_code.SUBJECT,
    "imports": imports.SUBJECT,
    "compute": compute.SUBJECT,
    "toolchain": toolchain.SUBJECT,
    "shared-memory": shared_memory.SUBJECT,
    "limits": limits.SUBJECT,
    "caches": caches.SUBJECT,
}
