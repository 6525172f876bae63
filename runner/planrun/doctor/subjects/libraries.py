"""Native libraries that the loader refuses, or takes from another place than the package that ships them."""

from __future__ import annotations

import contextlib
import filecmp
import os
import platform
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from planrun.backends import BACKENDS
from planrun.doctor import importing
from planrun.doctor.examination import Examination, Subject
from planrun.doctor.importing import ImportResult, Refusal, import_suspects, import_torch, imports_with, is_library
from planrun.doctor.prerequisites import library_missing, remedy_for
from planrun.doctor.remedies import index_options, install, reinstall
from planrun.doctor.subjects.companions import lacks_torch_symbol, mismatch_of
from planrun.doctor.symptoms import LOADER_SYMPTOMS, any_of
from planrun.finding import Finding, Severity
from planrun.host import WINDOWS
from planrun.host.process.base import show_command
from planrun.packages.installed import Distribution
from planrun.text import plural

_SEARCH_VARIABLE = "PATH" if WINDOWS else "LD_LIBRARY_PATH"
_COMPILER_RUNTIMES = ("atomic", "quadmath", "gomp", r"stdc\+\+", "numa", "vcruntime", "msvcp", "vcomp")
_TOO_OLD = re.compile(r"(.+): version `((GLIBC|GLIBCXX|CXXABI)_[\w.]+)' not found")
_CLASHES = r"undefined symbol|version `.*' not found|[vV]ersion (incompatib|mismatch)|WinError 127"


def examine(examination: Examination) -> Iterator[Finding]:
    torch, results = importing.require_torch(examination), import_suspects(examination)
    if installed := examination.installed.get("torch"):
        results = {installed: import_torch(examination), **results}
    loaded = {path for result in results.values() for path in result.loaded}
    copies = _other_copies(examination, loaded, Severity.WARNING)
    for package, result in results.items():
        if result.error and (harmful := _harmful_entry(examination, package, result)):
            yield harmful
            continue
        mismatch = None if package is installed else mismatch_of(examination, torch, package, result)
        if mismatch and mismatch.severity is not Severity.FACT:
            continue  # that is the cause of all else
        reported = set()
        judged = [(importing.severity_of(refusal, package, result), refusal) for refusal in result.refusals]
        for severity, refusal in sorted(judged, key=lambda pair: list(Severity).index(pair[0])):
            if blamed := _blamed_copies(examination, refusal, severity):
                copies.update(blamed)
            elif (cause := tuple(refusal.missing) or refusal.error) not in reported:
                reported.add(cause)
                yield from _refused(examination, package, result, refusal, severity)
    yield from copies.values()


def _harmful_entry(examination: Examination, package: Distribution, result: ImportResult) -> Finding | None:
    """Find the entry of LD_PRELOAD or LD_LIBRARY_PATH that breaks an import, unless a more exact cause is known."""
    if any(_TOO_OLD.match(each.error) or _blamed_copies(examination, each, Severity.FAULT) for each in result.refusals):
        return None
    for variable in () if WINDOWS else ("LD_PRELOAD", "LD_LIBRARY_PATH"):
        for entry in filter(os.path.exists, dict.fromkeys(_listed(examination, variable))):
            if imports_with(examination, package, {variable: _without(examination, variable, entry)}):
                error = importing.last_line(result.error)
                message = f"{package} can be imported only without {entry} in {variable}"
                return Finding(message, _leave_out(examination, variable, entry), error, sign=re.escape(error))
    return None


def _refused(
    examination: Examination, package: Distribution, result: ImportResult, refusal: Refusal, severity: Severity
) -> Iterator[Finding]:
    evidence = refusal.error if str(refusal.file) in refusal.error else f"{refusal.file}: {refusal.error}"
    stops_import = bool(result.error) and severity is Severity.FAULT
    # Windows names the module that was asked for, and not the library that it lacks.
    on_windows = (
        rf"(DLL load failed|WinError 12[67]|Could not find module).*\b{any_of([refusal.file.name.partition('.')[0]])}\b"
    )
    for name in refusal.missing:
        drivers = (backend for backend in BACKENDS.values() if is_library(name, backend.doctor.driver_libraries))
        is_unneeded = next(drivers, examination.backend) is not examination.backend
        # A package may load what another ships, by its path, just before it is needed.
        is_preloaded = name.lower() in examination.shipped and not stops_import
        yield Finding(
            f"{package} needs {name}, which the loader does not find",
            _how_to_find(examination, package, name),
            evidence,
            Severity.FACT if is_unneeded or is_preloaded else severity,
            rf"{re.escape(name)}: cannot open shared object|{on_windows}",
        )
    if old := _TOO_OLD.match(refusal.error):
        yield _too_old(examination, package, Path(old[1]), old[2], severity, evidence)
    elif not refusal.missing and (package.name == "torch" or not lacks_torch_symbol(examination, package, refusal)):
        if "undefined symbol" in refusal.error and not stops_import and severity is Severity.FAULT:
            severity = Severity.WARNING  # another library may bring the symbol first
        message = f"{package} has a library that does not load, {refusal.file.name}"
        sign = f"{re.escape(refusal.error)}|{on_windows}"
        yield Finding(message, f"Run {reinstall(examination, package)}.", evidence, severity, sign)


def _how_to_find(examination: Examination, package: Distribution, name: str) -> str:
    for owner in examination.installed.values():
        if any(path.endswith(f"/{name}") and not (owner.folder / path).exists() for path in owner.record):
            return f"It is a file that {owner} has lost. Run {reinstall(examination, owner)}."
    folders = [file.parent for _, file in examination.shipped.get(name.lower(), ())]
    if WINDOWS:  # where Python does not search PATH for what an extension needs
        folders += [folder for folder in _listed(examination, "PATH") if os.path.isfile(folder / name)]
    if folders and WINDOWS:
        return f"It is in {folders[0]}. Call `os.add_dll_directory({str(folders[0])!r})` before the import."
    if folders:
        folder = show_command([str(folders[0])])
        return f"It is in {folders[0]}. Run `export LD_LIBRARY_PATH={folder}:$LD_LIBRARY_PATH`."
    if is_library(name, _COMPILER_RUNTIMES):
        return remedy_for([library_missing(name)])
    if any(is_library(name, backend.doctor.driver_libraries) for backend in BACKENDS.values()):
        return "It comes with the GPU's driver. Install that, or start the container with the GPU."
    return (
        f"Install what provides {name}, where the loader looks. If it should have come with {package.name}, run "
        f"{install(examination, '--upgrade', package.name, *index_options(examination, package))}."
    )


def _too_old(
    examination: Examination, package: Distribution, library: Path, version: str, severity: Severity, evidence: str
) -> Finding:
    library = Path(os.path.normpath(library))
    prefix = library.parent.parent
    if version.startswith("GLIBC_"):
        glibc = " ".join(platform.libc_ver())
        remedy = f"This system has {glibc}. Use a newer system or container, or build {package.name} here."
    elif library in _listed(examination, "LD_PRELOAD"):
        remedy = _leave_out(examination, "LD_PRELOAD", library)
    elif (prefix / "conda-meta").is_dir():
        remedy = f"Run `{show_command(['conda', 'install', '-p', str(prefix), '-c', 'conda-forge', 'libstdcxx-ng'])}`."
    elif library.parent in _listed(examination, _SEARCH_VARIABLE):
        remedy = _leave_out(examination, _SEARCH_VARIABLE, library.parent)
    else:
        remedy = f"Use a system or container with a newer libstdc++, or build {package.name} here."
    message = f"{package} needs {version}, and {library} is too old for that"
    return Finding(message, remedy, evidence, severity, f"version `{re.escape(version)}' not found")


def _blamed_copies(examination: Examination, refusal: Refusal, severity: Severity) -> dict[str, Finding]:
    """Find other copies among what a refused library links. The loader has unloaded them, so ldd is asked."""
    is_redirected = _listed(examination, "LD_LIBRARY_PATH") or _listed(examination, "LD_PRELOAD")
    if WINDOWS or not is_redirected or not re.search(_CLASHES, refusal.error):
        return {}
    listing = examination.run(["ldd", str(refusal.file)]).output
    paths = re.findall(r"(?m)^\t(?:\S+ => )?(/.*) \(0x", listing)
    return _other_copies(examination, [str(refusal.file), *paths], severity, refusal.error)


def _other_copies(
    examination: Examination, loaded: Iterable[str], severity: Severity, error: str = ""
) -> dict[str, Finding]:
    """Find the libraries that a variable has put in the place of a package's own, by their paths."""
    found, searched = {}, _listed(examination, _SEARCH_VARIABLE)
    for path in map(Path, sorted(loaded)):
        is_preloaded = path in _listed(examination, "LD_PRELOAD")
        if not (is_preloaded or path.parent in searched) or (WINDOWS and is_library(path.name, _COMPILER_RUNTIMES)):
            continue
        name = re.sub(r"(\.so\.\d+)[.\d]*$", r"\1", path.name.lower())
        shipped = examination.shipped.get(path.name.lower()) or examination.shipped.get(name, [])
        if shipped and not any(_is_same(path, file) for _, file in shipped):
            variable, entry = ("LD_PRELOAD", path) if is_preloaded else (_SEARCH_VARIABLE, path.parent)
            stem = re.escape(path.name.partition(".")[0].removeprefix("lib"))
            found[str(path)] = Finding(
                f"{variable} makes the loader take {path}, and not the copy that {shipped[0][0]} ships",
                _leave_out(examination, variable, entry),
                f"{error}\nthe package's own is {shipped[0][1]}".strip(),
                severity,
                rf"(?im)^(?=.*{stem}).*({_CLASHES})" + (f"|{re.escape(error)}" if error else ""),
            )
    return found


def _is_same(first: Path, second: Path) -> bool:
    with contextlib.suppress(OSError):
        return first.samefile(second) or filecmp.cmp(first, second)
    return False


def _listed(examination: Examination, variable: str) -> list[Path]:
    separators = r"[:\s]" if variable == "LD_PRELOAD" else os.pathsep
    return [Path(entry) for entry in re.split(separators, examination.env.get(variable, "")) if entry]


def _without(examination: Examination, variable: str, entry: Path) -> str:
    return os.pathsep.join(str(each) for each in _listed(examination, variable) if each != entry)


def _leave_out(examination: Examination, variable: str, entry: Path) -> str:
    if WINDOWS:
        return f"Take {entry} out of {variable}."
    rest = _without(examination, variable, entry)
    return f"Run `export {variable}={show_command([rest])}`." if rest else f"Run `unset {variable}`."


def summary(examination: Examination) -> str:
    results = [import_torch(examination), *import_suspects(examination).values()]
    return f"{plural(len({path for result in results for path in result.loaded}), 'library', 'libraries')} loaded"


SUBJECT = Subject(examine, summary, f"{LOADER_SYMPTOMS}|{_CLASHES}|Could not find module|ELF|file too short")
