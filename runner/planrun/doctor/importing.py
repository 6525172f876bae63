"""Importing a package in a process of its own, and what that process says of torch and of the loader."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from planrun.backends import BACKENDS, Backend, backend_of_build
from planrun.doctor.examination import Examination
from planrun.errors import StepError, StepSkipped
from planrun.finding import Severity
from planrun.host import WINDOWS
from planrun.host.process import usable_cores
from planrun.host.process.base import describe_exit
from planrun.packages.installed import Distribution, torch_build_in
from planrun.resources import WORKER_DIR

_SCRIPT = WORKER_DIR / "scripts" / "try_import.py"
_MOST_AT_ONCE = 4  # each holds a torch in memory
# These import nothing of torch until a name is asked for.
_BEHIND_LAZY_IMPORTS = {"transformers": "transformers.modeling_utils", "diffusers": "diffusers.models.modeling_utils"}
_LOADER_ERROR = re.compile(
    r"(?m)^(?:Import|OS)Error: (.*(?:cannot open shared object|undefined symbol|version `|ELF|file too short"
    r"|executable stack).*)"
)
_VARIANT = re.compile(r"\d+|cpu|cuda|rocm|hip|xpu|avx|nocublaslt|_")


class Refusal(NamedTuple):
    """A library that the loader would not load."""

    file: Path
    error: str
    missing: Sequence[str]  # the libraries that it needs and that were not found


@dataclass
class ImportResult:
    """The result of importing torch, and then a package."""

    error: str = ""  # the traceback, or how the process ended
    version: Mapping[str, str] = field(default_factory=dict)  # what torch.version holds
    archs: Sequence[str] = ()
    imported: Sequence[str] = ()  # the modules that were looked for on the search path, and found
    loaded: set[str] = field(default_factory=set)
    refusals: list[Refusal] = field(default_factory=list)
    device_error: str = ""
    numpy_error: str = ""


class Torch(NamedTuple):
    """The installed torch."""

    version: str
    backend: Backend  # that it was built for
    toolkit: str  # the version of CUDA, HIP or SYCL that it was built with
    archs: Sequence[str]
    imports: bool

    def __str__(self) -> str:
        return f"torch {self.version}"


def find_torch(examination: Examination) -> Torch | None:
    result, installed = import_torch(examination), examination.installed.get("torch")
    build = result.version or torch_build_in(examination.search_path, installed)
    version = build.get("__version__") or (installed.version if installed else "")
    if not version:
        return None
    # A ROCm build may also name a CUDA version, and the table has ROCm first.
    builds = (backend for backend in BACKENDS.values() if build.get(backend.torch_build))
    backend = next(builds, None) or (None if build else backend_of_build(version)) or BACKENDS["cpu"]
    return Torch(version, backend, build.get(backend.torch_build, ""), result.archs, not result.error)


def require_torch(examination: Examination) -> Torch:
    if torch := find_torch(examination):
        return torch
    raise StepSkipped("torch is not installed")


def import_torch(examination: Examination) -> ImportResult:
    def attempt() -> ImportResult:
        # Where the import's own error does not name the library that is missing, each must be tried.
        torch = examination.installed.get("torch")
        result = _try(examination, files=examination.links(torch) if torch and WINDOWS else {})
        if not result.error:
            result.refusals.clear()
        return result

    return examination.once("torch", attempt)


def compute_on_device(examination: Examination) -> ImportResult:
    return _try(examination, device=examination.backend.torch_device)


def import_suspects(examination: Examination) -> dict[Distribution, ImportResult]:
    """Import each suspect, in parallel. If torch cannot be imported, none is."""

    def attempt(each: Distribution) -> ImportResult:
        return examination.once(each.info, lambda: _try(examination, each, examination.links(each)))

    if import_torch(examination).error:
        return {}
    with ThreadPoolExecutor(min(usable_cores(), _MOST_AT_ONCE)) as pool:
        return dict(zip(examination.suspects, pool.map(attempt, examination.suspects), strict=True))


def imports_with(examination: Examination, package: Distribution, variables: Mapping[str, str]) -> bool:
    return not _try(examination, package, variables=variables).error


def main_modules(distribution: Distribution) -> list[str]:
    """Choose what a user would import. A wheel's other modules may be scripts, which an import would run."""
    modules = [name for name in distribution.modules if not name.startswith("_")] or distribution.modules
    named = [name for name in modules if re.sub(r"[_.]", "-", name.lower()) == distribution.name]
    scripts = [name for name in modules if f"{name}.py" in distribution.record]
    return named or [name for name in modules if name not in scripts] or (scripts if len(scripts) == 1 else [])


def severity_of(refusal: Refusal, distribution: Distribution, result: ImportResult) -> Severity:
    """Judge a library that does not load. That is harmless for a plugin, or for a build meant for another machine."""
    file, files = refusal.file, distribution.native_files
    stem = file.name.partition(".")[0]
    if refusal.error in result.error or (WINDOWS and re.search(rf"\b{re.escape(stem)}\b", last_line(result.error))):
        return Severity.FAULT
    variants = [each for each in files if _VARIANT.sub("", each.name) == _VARIANT.sub("", file.name)]
    if len(variants) > 1:
        none_loads = {each.file for each in result.refusals}.issuperset(variants)
        return Severity.WARNING if none_loads and file == max(variants) else Severity.FACT  # one warning for all
    is_module = not stem.startswith("lib") and file.suffix != ".dll" and "plugin" not in str(file.parent.name + stem)
    if is_main_module(file) or (is_module and (len(files) == 1 or file.parent == distribution.folder)):
        return Severity.FAULT
    return Severity.WARNING if is_module else Severity.FACT


def is_main_module(file: Path) -> bool:
    """Return whether a file has the name that torch's companions give the extension with their operators."""
    return file.name.partition(".")[0] in ("_C", "_C_stable")


def is_library(name: str, stems: Iterable[str]) -> bool:
    """Return whether a file's name is one of these libraries': libcudart.so.13 and cudart64_13.dll are `cudart`."""
    return any(re.match(rf"(lib)?{stem}[\d_]*\.(so|dll)", name, re.IGNORECASE) for stem in stems)


def last_line(traceback: str) -> str:
    """Return the line that names a traceback's last exception, or else the last of all."""
    named: list[str] = re.findall(r"(?m)^[\w.]+(?:Error|Exception|Exit)\b.*", traceback)
    return (named or traceback.strip().splitlines() or [""])[-1]


def _try(
    examination: Examination,
    package: Distribution | None = None,
    files: Mapping[Path, list[str]] | None = None,
    device: str = "",
    variables: Mapping[str, str] | None = None,
) -> ImportResult:
    if re.match(r"3\.[0-7]\.", examination.python.release):
        raise StepError(f"imports can be tried only under Python 3.8 or later, not {examination.python.release}")
    modules, guesses = _modules_to_try(package) if package else ([], [])
    folder = examination.new_folder()
    job_file, result_file = folder / "job.json", folder / "result.jsonl"
    needs = {str(file): names for file, names in (files or {}).items()}
    job = {"modules": modules, "guesses": guesses, "files": needs, "device": device, "result": str(result_file)}
    job_file.write_text(json.dumps(job), encoding="utf-8")
    result_file.touch()
    # Some packages ask a server, or fill a cache, as they are imported.
    caches = dict.fromkeys(("TRITON_CACHE_DIR", "NUMBA_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"), str(folder))
    env = {"HF_HUB_OFFLINE": "1", **caches, **(variables or {})}
    ran = examination.run([examination.executable, str(_SCRIPT), str(job_file)], env)
    ending = f"{ran.output}\nthe process {'hung' if ran.code is None else describe_exit(ran.code)}".strip()
    result = ImportResult(error=ending, device_error=ending)
    for line in result_file.read_text(encoding="utf-8").splitlines():
        with contextlib.suppress(ValueError):  # cut short by a crash
            facts = json.loads(line)
            result.loaded.update(facts.pop("loaded", ()))
            if load := facts.pop("load", None):
                result.refusals.append(_refusal(Path(load["file"]), load["error"], load.get("missing", ())))
            vars(result).update(facts)
    # A library that is no file of the package's, or torch's own.
    for error in _LOADER_ERROR.findall(result.error)[-1:]:
        if all(error != refusal.error for refusal in result.refusals):
            result.refusals.append(_refusal(_culprit(error, result.error), error))
    return result


def _modules_to_try(package: Distribution) -> tuple[list[str], list[str]]:
    """Return the modules to import, and those of them that may not exist, since no list of files names them."""
    modules = main_modules(package)
    is_guessed = package.project.is_dir() if package.project else not package.record
    deeper = [_BEHIND_LAZY_IMPORTS[package.name]] if package.name in _BEHIND_LAZY_IMPORTS else []
    return [*modules, *deeper], [*(modules if is_guessed else ()), *deeper]


def _refusal(file: Path, error: str, missing: Sequence[str] = ()) -> Refusal:
    return Refusal(file, error, missing or re.findall(r"^(\S+): cannot open shared object file: No such", error))


def _culprit(error: str, traceback: str) -> Path:
    """Find the library that an error is about, or else the last source that the traceback names."""
    named = re.findall(r"required by (/.*)\)", error) or re.findall(r"^(/.*?): ", error)
    return Path((named or re.findall(r'File "(.*site-packages.*)"', traceback) or ["torch"])[-1])
