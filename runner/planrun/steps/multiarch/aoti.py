"""`aoti`: build a model with AOTInductor, run it against eager, and look at the device code that it ships."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from planrun.backends import BACKENDS
from planrun.devicecode.archs import arch_problems, parse_archs, vendor_of
from planrun.devicecode.binaries import Container
from planrun.engine.context import StepContext
from planrun.engine.kinds import StepKind
from planrun.errors import StepError, StepFailed
from planrun.plan.fields import field, one_or_more, record
from planrun.steps.multiarch.device_code import archs_in, read_device_code, require_archs
from planrun.steps.worker_process import preview_worker, run_worker
from planrun.text import plural

_SINGLE_ARCH = (Container.CODE_OBJECT, Container.CUBIN, Container.ZEBIN)

SCHEMA = record(
    "Export a model, build it with AOTInductor, run it and compare with eager.",
    {"mode": "package", "emit_multi_arch_kernel": True},
    {
        "mode": field(
            "string",
            "Package and load; package the C++ and build it with CMake; or build and run a standalone program.",
            "cpp_only",
            enum=["package", "cpp_only", "standalone"],
            default="package",
        ),
        "model": field(
            "string",
            "A Python file whose `make_model()` returns a module and a tuple of inputs. By default, a small one.",
            "model.py",
        ),
        "emit_multi_arch_kernel": field(
            "boolean", "Ship kernels as `.hsaco` bundles, `.fatbin` or `.spv`, and check them.", True, default=True
        ),
        "embed_kernel_binary": field(
            "boolean", "Link the kernels into the library. By default only `standalone` does, and it must.", True
        ),
        "archs": one_or_more(
            "Architectures that every kernel must be built for, besides the GPU's own. Ignored on `cpu`.",
            ["gfx90a", "gfx942"],
            default=[],
        ),
        "rtol": field("number", "Relative tolerance. By default it goes by the type.", 1e-3, minimum=0),
        "atol": field("number", "Absolute tolerance. By default it goes by the type.", 1e-3, minimum=0),
        "seed": field("integer", "Seeds the weights and the inputs.", 1, default=0, minimum=0, maximum=2**63 - 1),
    },
)


def check(value: Any, options: Mapping[str, Any], os_name: str | None) -> Iterator[str]:
    if value["mode"] == "standalone" and value.get("embed_kernel_binary") is False:
        yield "a standalone program has no files beside it, so `embed_kernel_binary` cannot be false"
    if parse_archs(value["archs"]):
        yield from arch_problems(value["archs"])
        if not value["emit_multi_arch_kernel"]:
            yield "`archs` needs `emit_multi_arch_kernel`"


def run(step: StepContext) -> str:
    settings = {"embed_kernel_binary": step.value["mode"] == "standalone", **step.value, "archs": _archs(step)}
    if "model" in settings:
        settings["model"] = str(step.require_file(settings["model"]))
    result = run_worker(step, "multiarch.aoti", settings)
    if BACKENDS[step.backend].emulated:
        step.outputs["archs"] = ""
        return f"{result['message']}; no device code on {step.backend}"
    binaries = [Path(file) for file in result["data"]["binaries"]]
    return f"{result['message']}; {verify_kernels(step, settings, binaries, result['data']['archs'])}"


def _archs(step: StepContext) -> list[str]:
    backend = BACKENDS[step.backend]
    if backend.emulated:
        return []
    archs = parse_archs(step.value["archs"])
    if foreign := [arch for arch in archs if vendor_of(arch) != backend.archs.vendor]:
        raise StepError(f"{', '.join(foreign)} cannot be built on the {backend.name} backend")
    return archs


def verify_kernels(
    step: StepContext, settings: Mapping[str, Any], binaries: Sequence[Path], archs: Sequence[str]
) -> str:
    """Check the device code that ships, and describe it.

    `binaries` is the library or program first, then any kernel files beside it.
    """
    program, *loose = binaries
    embedded = settings["embed_kernel_binary"]
    if embedded and loose:
        raise StepFailed(f"embed_kernel_binary is on, yet {loose[0].name} ships as a file")
    found = {file: read_device_code(file, file.name) for file in ([program] if embedded else loose)}
    modules = [module for inside in found.values() for module in inside]
    step.outputs["archs"] = " ".join(archs_in(modules))
    if not modules:
        raise StepFailed(
            f"{program.name} holds no device code" if embedded else "the package holds no kernel files",
            remedy="If the model only calls libraries such as BLAS, add an operation that Inductor compiles.",
        )
    aoti = BACKENDS[step.backend].aoti
    if settings["emit_multi_arch_kernel"]:
        for file, inside in found.items():
            if not embedded and file.suffix != aoti.suffix:
                raise StepFailed(
                    f"emit_multi_arch_kernel is on, yet the package holds {file.name}, not a {aoti.suffix}"
                )
            if bare := [module.container for module in inside if module.container in _SINGLE_ARCH]:
                raise StepFailed(f"emit_multi_arch_kernel is on, yet {file.name} holds a bare {bare[0].value}")
    for file, inside in found.items():
        require_archs(inside, archs, file.name, remedy=aoti.why_missing)
    noun = "embedded kernel" if embedded else f"{loose[0].suffix} file"
    return f"{plural(len(modules), noun)} with {', '.join(archs_in(modules))}"


KIND = StepKind(
    "aoti",
    SCHEMA,
    run,
    check=check,
    preview=lambda step: [preview_worker(step, "multiarch.aoti")],
    outputs=("path", "archs"),
    read_only=True,
    uses_gpu=True,
    builds=True,
)
