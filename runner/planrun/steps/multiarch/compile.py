"""`compile`: build a source for a list of architectures, with no GPU, and check that the product holds each."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from planrun.backends import TOOLKITS
from planrun.devicecode.archs import AMD, INTEL, arch_problems, parse_archs, processor_of, vendor_of
from planrun.devicecode.binaries.amd import write_bundle
from planrun.devicecode.compilers import commands, search
from planrun.devicecode.compilers.commands import Build
from planrun.devicecode.compilers.search import VENDORS_OF_FAMILY, Compiler, family_of
from planrun.engine.context import Finished, StepContext, StepView
from planrun.engine.kinds import StepKind
from planrun.errors import StepError, StepFailed
from planrun.host.process.base import describe_exit, show_command
from planrun.plan.fields import field, mapping_of, one_or_more, record
from planrun.plan.scalars import in_range
from planrun.steps.multiarch import triton
from planrun.steps.multiarch.build_faults import fault_of_compiler, first_error, no_compiler
from planrun.steps.multiarch.device_code import archs_in, read_device_code, require_archs

_BACK_ENDS = {AMD: "amdgcn", INTEL: "spirv64"}
_PLANNED_PROGRAM = re.compile(r'^ "([^"]+)"', re.MULTILINE)
_FAILED_PASS = re.compile(r"generated when compiling for (gfx[\w-]+)")
_DEFINE = {"type": "string", "pattern": r"^[A-Za-z_]\w*(=.*)?$", "x-expected": "NAME or NAME=VALUE, on one line"}
_LINKED = ("shared", "executable")

SCHEMA = record(
    "Build device code for a list of architectures, and check that the product holds each. It needs no GPU.",
    {"file": "kernel.hip", "archs": ["gfx90a", "gfx942"]},
    {
        "file": one_or_more(
            "The source; a `.py` file is Triton's. A shared library or an executable may have several.", "kernel.hip"
        ),
        "code": field(
            "string",
            "The source's text, in place of `file`. For `spirv` it is OpenCL C, or SYCL with icpx.",
            "__global__ void k() {}",
        ),
        "archs": one_or_more(
            "One vendor's architectures: AMD targets, `sm_N` for machine code and `compute_N` for PTX, or `spirv`. "
            "Triton takes AMD's and NVIDIA's together.",
            ["gfx90a", "gfx1151"],
            minItems=1,
        ),
        "compiler": field(
            "string",
            "hipcc, amdclang++, clang, hiprtc, nvcc, icpx, triton, another program, or a path. "
            "By default, the first found.",
            "hiprtc",
            default="",
        ),
        "version": field(
            "string", "A compiler outside this range counts as not found.", ">=6.4", format="version-range", default=""
        ),
        "optional": field("boolean", "Skip if the compiler is not found. By default that is red.", True, default=False),
        "output": field(
            "string",
            "Device code alone, an object file, a shared library or an executable.",
            "shared",
            enum=list(commands.OUTPUTS),
            default="device",
        ),
        "flags": one_or_more("More arguments for the compiler, one an item.", ["-O3", "-std=c++17"], default=[]),
        "include_dirs": one_or_more("Folders of headers.", ["include"], default=[]),
        "defines": one_or_more("Macros for every architecture and the host.", ["TILE=16"], _DEFINE, default=[]),
        "arch_defines": mapping_of(
            "Macros for one architecture each. Those of architectures that are not in `archs` are ignored.",
            {"gfx90a": ["CK_AMD_GPU_GFX90A"]},
            one_or_more("Its macros.", ["CK_AMD_GPU_GFX90A"], _DEFINE),
            default={},
        ),
        "libraries": one_or_more("Libraries to link: a name, or a path with a `/` in it.", ["rocblas"], default=[]),
        "library_dirs": one_or_more("Folders of libraries, for linking and for running.", ["lib"], default=[]),
        "bitcode": one_or_more(
            "AMD only: bitcode to link into the device code. A path, or the name of one of ROCm's device libraries.",
            ["oclc_abi_version_400.bc"],
            default=[],
        ),
        **triton.KEYS,
    },
    required=["archs"],
)


def check(value: Any, options: Mapping[str, Any], os_name: str | None) -> Iterator[str]:
    if bool(value.get("file")) == ("code" in value):
        yield "give either `file` or `code`"
    if value["output"] not in _LINKED:
        if len(value.get("file", ())) > 1:
            yield "several files need `output: shared` or `output: executable`"
        if value["libraries"] or value["library_dirs"]:
            yield "libraries need `output: shared` or `output: executable`"
    for key in value["arch_defines"]:
        if parse_archs([key]) != [processor_of(key.lower())] or not vendor_of(key.lower()):
            yield f"the key {key!r} of `arch_defines` is not one processor, such as gfx90a or sm_90"
    problems = triton.problems(value, SCHEMA) if triton.is_asked_for(value) else _vendor_problems(value)
    yield from arch_problems(value["archs"]) or problems


def _vendor_problems(value: Any) -> Iterator[str]:
    vendor, *others = dict.fromkeys(map(vendor_of, parse_archs(value["archs"])))
    if others:
        yield f"`archs` mixes {vendor}'s and {others[0]}'s architectures; give each vendor a step of its own"
        return
    family = family_of(_compiler_names(value)[0], vendor)
    if vendor not in VENDORS_OF_FAMILY[family]:
        yield f"{value['compiler']} does not build for {vendor}'s architectures here"
    elif value["output"] != "device" and (family == "hiprtc" or (family, vendor) == ("clang", INTEL)):
        yield f"{'hipRTC' if vendor == AMD else 'OpenCL C'} gives device code only, not `output: {value['output']}`"
    if value["bitcode"] and vendor != AMD:
        yield "`bitcode` is for AMD's architectures only"


def run(step: StepContext) -> str:
    if triton.is_asked_for(step.value):
        return triton.run(step)
    compiler, version = _choose_compiler(step)
    build = _describe_build(step, compiler)
    _prepare_sources(step, build)
    _make(step, build, f"{compiler.name} {version}".strip())
    modules = read_device_code(build.product, build.product.name)
    require_archs(modules, build.archs, build.product.name)
    step.outputs.update(path=str(build.product), archs=" ".join(archs_in(modules)), compiler=compiler.path)
    step.outputs["version"] = version
    return f"{', '.join(archs_in(modules))} with {compiler.name} {version}".strip()


def preview(step: StepView) -> Iterator[str]:
    if triton.is_asked_for(step.value):
        yield from triton.preview(step)
        return
    name = _compiler_names(step.value)[0]
    vendor = vendor_of(parse_archs(step.value["archs"])[0])
    compiler = Compiler(family_of(name, vendor), "clang++" if name == "clang" else name)
    for build in _describe_build(step, compiler).runs():
        yield show_command(commands.command(build), step.os)


def _compiler_names(value: Any) -> list[str]:
    if value["compiler"]:
        return [value["compiler"]]
    return search.usual_names(vendor_of(parse_archs(value["archs"])[0]), (value.get("file") or ["code.cl"])[0])


def _choose_compiler(step: StepContext) -> tuple[Compiler, str]:
    """Return the first compiler that is found and has a fitting version, and that version."""
    vendor = vendor_of(parse_archs(step.value["archs"])[0])
    names = [str(_name_or_path(step, name)) for name in _compiler_names(step.value)]
    sought, wanted, unfit = " or ".join(names), step.value["version"], []
    for compiler in search.find_compilers(names, vendor, TOOLKITS[vendor].search_paths(step.env), step.env):
        version = _version_of(step, compiler)
        if wanted and not in_range(version, wanted):
            unfit.append(f"{compiler.path} is {version or 'of an unknown version'}")
        elif compiler.family == "clang" and _lacks_back_end(step, compiler, _BACK_ENDS[vendor]):
            unfit.append(f"{compiler.path} has no {_BACK_ENDS[vendor]} back end")
        else:
            if version:
                step.versions[f"tool.{compiler.name}"] = version
            step.log(f"using {compiler.path} {version}")
            return compiler, version
    if unfit:
        reason = f"no {f'{sought} {wanted}'.strip()} was found: {'; '.join(unfit)}"
    elif Path(names[0]).is_absolute():
        reason = f"{names[0]} was not found"
    else:
        reason = f"{sought} was not found in {TOOLKITS[vendor].places_searched(step.env)}"
    raise no_compiler(step, reason, "Install it, give its path as `compiler`")


def _version_of(step: StepContext, compiler: Compiler) -> str:
    if compiler.family == "hiprtc":
        return search.version_in(compiler, "")
    # With no architecture named, hipcc asks the GPUs for one, and prints a traceback if there are none.
    arguments = ["--offload-arch=gfx90a"] if compiler.family == "hipcc" else []
    answer = step.run([compiler.path, "--version", *arguments], env=commands.HIPCC_ENVIRONMENT, check=False, quiet=True)
    version = search.version_in(compiler, answer.stdout + answer.stderr)
    if answer.code and not version:
        raise StepFailed(f"{compiler.path} --version {describe_exit(answer.code)}")
    return version


def _lacks_back_end(step: StepContext, clang: Compiler, back_end: str) -> bool:
    """Return whether a clang lacks this back end. Each vendor builds its clang without the other vendors'."""
    targets = step.run([clang.path, "--print-targets"], check=False, quiet=True).stdout
    return "Registered Targets" in targets and back_end not in targets.split()


def _name_or_path(step: StepView, written: str) -> str | Path:
    return step.path(written) if re.search(r"[\\/]", written) else written


def _describe_build(step: StepView, compiler: Compiler) -> Build:
    value = step.value
    archs = parse_archs(value["archs"])
    inline = step.own_dir / f"code{commands.source_suffix(compiler, vendor_of(archs[0]))}"
    return Build(
        compiler,
        sources=[step.path(file) for file in value.get("file", ())] or [inline],
        archs=archs,
        output=value["output"],
        folder=step.own_dir / "build",
        os=step.os,
        flags=[flag for flag in value["flags"] if flag],
        include_dirs=[step.path(folder) for folder in value["include_dirs"]],
        library_dirs=[step.path(folder) for folder in value["library_dirs"]],
        libraries=[_name_or_path(step, library) for library in value["libraries"]],
        bitcode=[_bitcode_file(step, name, compiler) for name in value["bitcode"]],
        defines=value["defines"],
        arch_defines={arch.lower(): defines for arch, defines in value["arch_defines"].items()},
    )


def _bitcode_file(step: StepView, written: str, compiler: Compiler) -> Path:
    if (beside_plan := step.path(written)).exists():
        return beside_plan
    roots = (each.root for each in TOOLKITS[AMD].installations(step.env))
    return search.find_bitcode(written, compiler, roots, step.env) or beside_plan


def _prepare_sources(step: StepContext, build: Build) -> None:
    paths = (*build.sources, *build.include_dirs, *build.library_dirs, *build.libraries, build.folder)
    if hazard := commands.shell_hazard(build.compiler.family, build.os, paths, build.flags):
        raise StepError(hazard.message, remedy=hazard.remedy)
    step.scratch()
    if "code" in step.value:
        build.sources[0].write_text(step.value["code"], encoding="utf-8")
    for file in (*build.sources, *build.bitcode, *(file for file in build.libraries if isinstance(file, Path))):
        step.require_file(file)
    for folder in (*build.include_dirs, *build.library_dirs):
        if not folder.is_dir():
            raise StepError(f"the folder {folder} does not exist")


def _make(step: StepContext, build: Build, compiler: str) -> None:
    """Write `build.product` afresh, or fail the step. `compiler` is the compiler's name and version."""
    runs = build.runs()
    for run in runs:
        ended = _invoke(step, run)
        if ended.code:
            with step.aside():
                raise _explain(step, build, run, ended, compiler)
        if not run.product.is_file():
            raise StepFailed(f"{compiler} exited with code 0 but did not write {run.product.name}")
    if runs != [build]:
        build.product.write_bytes(write_bundle({run.archs[0]: run.product.read_bytes() for run in runs}))


def _invoke(step: StepContext, build: Build) -> Finished:
    build.folder.mkdir(parents=True, exist_ok=True)
    build.product.unlink(missing_ok=True)
    if header := commands.split_defines(build)[1]:
        build.header.write_text(header, encoding="utf-8")
    return step.run(commands.command(build), env=commands.HIPCC_ENVIRONMENT, check=False)


def _explain(step: StepContext, build: Build, run: Build, ended: Finished, compiler: str) -> StepFailed:
    """Find out whether the source, an architecture or the compiler made a build fail.

    A compiler names only the first architecture that it refuses, or none if it crashes, so this tries each.
    """
    output = (ended.stderr + ended.stdout).strip()
    how = (first_error(output) if ended.code > 0 else "") or f"it {describe_exit(ended.code)}"
    how = how.replace(f"{step.own_dir}{os.sep}", "")
    if "unable to execute command" in output and (program := _missing_program(step, run)):
        return StepFailed(
            f"{compiler} needs {program}, which was not found beside it or on PATH",
            details=how,
            remedy="Install it. Debian and Ubuntu have clang's helpers in clang-tools-N, and its linker in lld-N.",
        )
    if fault := fault_of_compiler(step, compiler, build.archs, partial(_builds_empty_kernel, step, build), how):
        return fault
    culprits = _FAILED_PASS.findall(output) or run.archs
    return StepFailed(f"{compiler} failed for {', '.join(dict.fromkeys(culprits))}: {how}")


def _missing_program(step: StepContext, build: Build) -> str:
    """Return a helper program that clang needs and cannot find. Its own error does not name it."""
    listing = step.run([*commands.command(build), "-###"], env=commands.HIPCC_ENVIRONMENT, check=False, quiet=True)
    programs = _PLANNED_PROGRAM.findall(listing.stderr)
    return next((program for program in programs if not step.env.which(program, step.cwd)), "")


def _builds_empty_kernel(step: StepContext, build: Build, arch: str) -> bool:
    name, text = commands.empty_kernel(build)
    source = step.own_dir / name
    source.write_text(text, encoding="utf-8")
    probe = replace(
        build, sources=[source], output="device", folder=step.own_dir / "trial", libraries=(), library_dirs=()
    )
    return not _invoke(step, probe.only(arch)).code


KIND = StepKind(
    "compile",
    SCHEMA,
    run,
    check=check,
    preview=preview,
    outputs=("path", "archs", "compiler", "version"),
    read_only=True,
)
