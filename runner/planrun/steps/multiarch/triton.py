"""`compile` for a Triton kernel, whose compiler is a package of the interpreter under test."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from planrun.devicecode.archs import AMD, NVIDIA, parse_archs, vendor_of
from planrun.devicecode.binaries import Module
from planrun.engine.context import StepContext, StepView
from planrun.errors import StepFailed
from planrun.host.process.base import describe_exit
from planrun.plan.fields import field, mapping_of
from planrun.plan.scalars import in_range
from planrun.steps.multiarch.build_faults import fault_of_compiler, no_compiler
from planrun.steps.multiarch.device_code import archs_in, read_device_code, require_archs
from planrun.steps.worker_process import preview_worker, run_worker

KEYS = {
    "name": field("string", "Triton only: the kernel, which may be autotuned.", "softmax_kernel", minLength=1),
    "signature": mapping_of(
        "Triton only: the type of each parameter that is no constant, in Triton's words.",
        {"x_ptr": "*fp16", "count": "i32"},
    ),
    "constexprs": mapping_of(
        "Triton only: the value of each constant parameter. `None` and types such as `tl.float16` are not text.",
        {"BLOCK": 1024},
        {"type": ["integer", "number", "boolean", "string"]},
    ),
    "num_warps": field("integer", "Triton only: the warps of one program.", 8, minimum=1),
    "num_stages": field("integer", "Triton only: the depth of a loop's pipeline.", 2, minimum=0),
}
_SHARED_KEYS = ("file", "code", "archs", "compiler", "version", "optional")
_TASK = "multiarch.triton"
_SUPPORTED = ">=3.5"
_PROCESSOR = re.compile(r"gfx[0-9a-f]+|sm_\d+a?")
_BACK_ENDS = {AMD: "amd", NVIDIA: "nvidia"}
_DESCRIBE_TRITON = """
import importlib.util, sys
sys.path[:] = filter(None, sys.path)
if getattr(importlib.util.find_spec("triton"), "origin", None):
    import triton.backends
    print("triton", triton.__version__, ",".join(triton.backends.backends), triton.__path__[0])
"""
_DESCRIPTION = re.compile(r"^triton (\S+) (\S*) (.+)$", re.MULTILINE)
_EMPTY_KERNEL = {"code": "import triton\n@triton.jit\ndef empty():\n    pass\n", "name": "empty"}
_DIAGNOSTIC = re.compile(r"^(LLVM ERROR|.*:\d+:\d+: error|ptxas.* (error|fatal) *): .*", re.MULTILINE)


def is_asked_for(value: Mapping[str, Any]) -> bool:
    is_python = any(file.endswith(".py") for file in value.get("file", ()))
    return is_python or value["compiler"] == "triton" or not KEYS.keys().isdisjoint(value)


def problems(value: Mapping[str, Any], schema: Mapping[str, Any]) -> Iterator[str]:
    if "name" not in value:
        yield "a Triton kernel needs its `name`"
    if value["compiler"] not in ("", "triton"):
        yield f"{value['compiler']} does not build Triton kernels"
    for key, given in value.items():
        if key not in (*KEYS, *_SHARED_KEYS) and given != schema["properties"][key].get("default"):
            yield f"`{key}` is not for a Triton kernel"
    for arch in parse_archs(value["archs"]):
        if not _PROCESSOR.fullmatch(arch):
            yield f"Triton builds for one processor, such as gfx942 or sm_90, and not for {arch}"


def preview(step: StepView) -> Iterator[str]:
    yield f"# build {step.value['name']} with Triton, once for each of {', '.join(parse_archs(step.value['archs']))}"
    yield preview_worker(step, _TASK)


def run(step: StepContext) -> str:
    archs = parse_archs(step.value["archs"])
    compiler = _find_triton(step, archs)
    kernel = {key: step.value[key] for key in ("code", *KEYS) if key in step.value}
    kernel["folder"] = str(step.plan_dir)
    if step.value.get("file"):
        path = step.require_file(step.value["file"][0])
        kernel.update(file=str(path), folder=str(path.parent))
    modules: list[Module] = []
    failures: dict[str, StepFailed] = {}
    for arch in archs:
        built = _build(step, kernel, arch, "build")
        if isinstance(built, StepFailed):
            failures[arch] = built
            continue
        for product in built:
            modules += (found := read_device_code(product, product.name))
            require_archs(found, [arch], product.name)
    if failures:
        with step.aside():
            raise _explain(step, compiler, failures)
    step.outputs.update(path=str(step.own_dir / "build"), archs=" ".join(archs_in(modules)))
    tuned = f", {len(modules)} binaries in all" if len(modules) > len(archs) else ""
    return f"{', '.join(archs_in(modules))} with {compiler}{tuned}"


def _find_triton(step: StepContext, archs: list[str]) -> str:
    """Return Triton's name and version, or end the step if none fits."""
    python = step.require_python()
    answer = step.run([python, "-c", _DESCRIBE_TRITON], check=False, quiet=True)
    if answer.code:
        raise StepFailed(f"`import triton` {describe_exit(answer.code)}", details=answer.stderr.strip())
    remedy = "Install one that fits in an earlier `pip` step"
    if not (found := _DESCRIPTION.search(answer.stdout)):
        raise no_compiler(step, f"Triton is not installed in {python}", remedy)
    version, back_ends, folder = found.groups()
    for wanted in filter(None, (step.value["version"], _SUPPORTED)):
        if not in_range(version, wanted):
            raise no_compiler(step, f"no Triton {wanted} was found: {python} has {version}", remedy)
    for vendor in map(vendor_of, archs):
        if _BACK_ENDS[vendor] not in back_ends.split(","):
            raise no_compiler(step, f"the Triton of {python} has no {vendor} back end", remedy)
    step.versions["tool.triton"] = version
    step.outputs.update(compiler=folder.strip(), version=version)
    return f"Triton {version}"


def _build(step: StepContext, kernel: Mapping[str, Any], arch: str, folder: str) -> list[Path] | StepFailed:
    """Return the binaries, or the failure. Each architecture has a process, since LLVM aborts on some."""
    logged = len(step.logged())
    try:
        result = run_worker(step, _TASK, {**kernel, "arch": arch, "products": str(step.own_dir / folder)})
    except StepFailed as failure:
        if step.seconds_left <= 0:
            raise
        # Behind the front end, Triton prints what went wrong, and raises only that something did.
        printed = _DIAGNOSTIC.search(step.logged()[logged:])
        return StepFailed(printed[0].strip(), details=failure.message) if printed else failure
    return [Path(path) for path in result["data"]["binaries"]]


def _explain(step: StepContext, compiler: str, failures: Mapping[str, StepFailed]) -> StepFailed:
    def builds_empty_kernel(arch: str) -> bool:
        return isinstance(_build(step, {**_EMPTY_KERNEL, "folder": str(step.own_dir)}, arch, "trial"), list)

    first = next(iter(failures.values()))
    alike = [arch for arch, failure in failures.items() if failure.message == first.message]
    others = [f"{arch}: {failure.message}" for arch, failure in failures.items() if arch not in alike]
    return fault_of_compiler(step, compiler, list(failures), builds_empty_kernel, first.message) or StepFailed(
        f"{compiler} failed for {', '.join(alike)}: {first.message}", details="\n".join([*others, first.details])
    )
