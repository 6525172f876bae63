"""Whether each extension holds code for this GPU."""

from __future__ import annotations

import mmap
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from planrun.backends import backend_of
from planrun.devicecode.archs import in_order, runs_on, vendor_of
from planrun.devicecode.binaries import BadBinary, Form, read_modules
from planrun.doctor.examination import Examination, Subject
from planrun.doctor.importing import is_library, is_main_module
from planrun.doctor.remedies import BESIDE_TORCH, rebuild, remedy_for_mismatch
from planrun.doctor.subjects.requirements import frames_in
from planrun.doctor.symptoms import NO_CODE, any_of
from planrun.errors import StepSkipped
from planrun.finding import Finding, Severity
from planrun.packages.installed import Distribution
from planrun.text import plural


def examine(examination: Examination) -> Iterator[Finding]:
    if not _archs(examination):
        raise StepSkipped("there is no AMD or NVIDIA GPU; --var gpu_arch names an architecture to look for")
    for arch in _archs(examination):
        for package, held in _holders(examination, arch).items():
            lacking = [file for file, archs in held.items() if not any(runs_on(each, arch) for each in archs)]
            if lacking:
                yield _finding(examination, package, arch, {file: held[file] for file in lacking}, len(held))


def _archs(examination: Examination) -> list[str]:
    # An Intel GPU's driver compiles SPIR-V, which serves them all.
    return [arch for arch in examination.archs if vendor_of(arch)]


def _holders(examination: Examination, arch: str) -> dict[Distribution, dict[Path, list[str]]]:
    """Return the files with code of this architecture's vendor, and the architectures in each, by their package."""
    holders, runtime = {}, backend_of(arch).doctor.runtime_libraries
    for package in sorted(examination.installed.values(), key=str):
        if package in examination.core:  # torch lists its own, and the vendor's libraries come with it
            continue
        links = (name for names in examination.links(package).values() for name in names)
        if package in examination.dependents or any(is_library(name, runtime) for name in links):
            # auditwheel puts the vendor's libraries in NAME.libs, and their code is not the package's.
            files = (file for file in package.native_files if file.parent.suffix != ".libs")
            held = {file: _archs_in(examination, file, vendor_of(arch)) for file in files}
            if held := {file: archs for file, archs in held.items() if archs}:
                holders[package] = held
    return holders


def _archs_in(examination: Examination, file: Path, vendor: str) -> list[str]:
    def read() -> list[str]:
        try:
            images = [image for module in read_modules(file) for image in module.images]
        except BadBinary:  # the loader judges the file, and a form of code that is not known here proves nothing
            return []
        return in_order(image.arch for image in images if image.form not in (Form.EMPTY, Form.BITCODE))

    return [arch for arch in examination.once(file, read) if vendor_of(arch) == vendor]


def _finding(
    examination: Examination, package: Distribution, arch: str, lacking: dict[Path, list[str]], total: int
) -> Finding:
    variable = backend_of(arch).arch_variable
    value = re.sub(r"sm_(\d+)(\d)", r"\1.\2", arch)
    is_whole = len(lacking) == total
    is_main = any(is_main_module(file) for file in lacking)
    # Packages keep the kernels for some GPUs in a library of their own, such as _C_mxfp8, and load it on no other.
    is_special = all(_is_special(file, archs) for file, archs in lacking.items())
    if is_main or (is_whole and not is_special):
        severity = Severity.FAULT
    else:
        severity = Severity.FACT if is_special and not is_whole else Severity.WARNING
    subject = str(package) if is_whole else f"{', '.join(file.name for file in lacking)} of {package}"
    sources = any_of(name for file in lacking for name in _sources_named_in(file))
    build = f"set {variable}={value} and run {rebuild(examination, package)}"
    remedy = f"Take a wheel that was built for {arch}, or {build}."
    if package.name in BESIDE_TORCH and not package.url:  # no index has their sources
        remedy = remedy_for_mismatch(examination, package)
    return Finding(
        f"{subject} holds no code for {arch}",
        remedy,
        "\n".join(f"{file} has {', '.join(archs)}" for file, archs in lacking.items()),
        severity,
        NO_CODE,
        within=f"{frames_in(package)}|{sources}" if is_whole or is_main else sources,
    )


def _is_special(file: Path, archs: Sequence[str]) -> bool:
    return bool(re.search(r"sm_?\d\d|gfx\d|\b_C_", str(Path(*file.parts[-2:])))) or all(
        re.fullmatch(r"\w+_\d+[af]", arch) for arch in archs
    )


def _sources_named_in(file: Path) -> Sequence[str]:
    """List the paths that a library's error checks would print. Often nothing else tells whose kernel failed."""
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
        ends = [found.end() - 1 for found in re.finditer(rb"\.(hip|cu)\0", data)]
        texts = {data[max(0, end - 200) : end].rpartition(b"\0")[2].decode("ascii", "replace") for end in ends}
    return sorted(text for text in texts if re.fullmatch(r"[\w.:-]*[/\\][\w./\\-]+", text))


def summary(examination: Examination) -> str:
    packages = {package for arch in _archs(examination) for package in _holders(examination, arch)}
    return f"{plural(len(packages), 'package')} with device code, for {', '.join(_archs(examination))}"


SUBJECT = Subject(examine, summary, NO_CODE)
