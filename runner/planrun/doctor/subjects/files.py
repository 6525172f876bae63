"""Files that two distributions own, and files that one has lost."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from planrun.doctor.examination import Examination, Subject, is_triton
from planrun.doctor.remedies import reinstall, uninstall
from planrun.doctor.subjects.requirements import TRITON_ERRORS, severity_for
from planrun.doctor.symptoms import IMPORT_SYMPTOMS, any_of, import_errors
from planrun.finding import Finding, Severity
from planrun.packages.installed import NATIVE, STRAY, Distribution
from planrun.text import plural

_SHOWN = 3
# An __init__.py that holds only comments, or makes its package a namespace.
_NAMESPACE = re.compile(rb"(?:\s|#[^\n]*\n|\"\"\".*?\"\"\")*\Z|.*(extend_path|declare_namespace)", re.DOTALL)


def examine(examination: Examination) -> Iterator[Finding]:
    owners: dict[tuple[Path, str], list[Distribution]] = defaultdict(list)
    for each in examination.distributions:
        for path in _code_of(each):
            owners[each.folder, path].append(each)
    shared: dict[tuple[Distribution, ...], list[str]] = defaultdict(list)
    for (folder, path), claimants in owners.items():
        if len(claimants) > 1 and not _is_namespace(folder / path):
            shared[tuple(claimants)].append(path)
    for sharers, paths in shared.items():
        yield _clash(examination, sharers, paths)
    for each in dict.fromkeys([*examination.core, *examination.dependents]):
        if lost := [path for path in _code_of(each) if not os.path.exists(os.path.join(each.folder, path))]:
            yield _loss(examination, each, lost)


def _code_of(distribution: Distribution) -> Iterator[str]:
    for path in distribution.record:
        if (path.endswith(".py") or NATIVE.search(path)) and STRAY.isdisjoint(path.removesuffix(".py").split("/")):
            yield path


def _is_namespace(file: Path) -> bool:
    try:
        return file.name == "__init__.py" and bool(_NAMESPACE.match(file.read_bytes()[:4096] + b"\n"))
    except OSError:
        return True


def _clash(examination: Examination, sharers: Sequence[Distribution], paths: Sequence[str]) -> Finding:
    hashes = {path: {each.record[path] for each in sharers} for path in paths}
    differing = [path for path in paths if len(hashes[path]) > 1 or "" in hashes[path]]
    judged = {severity_for(examination, each) for each in sharers}
    required = {need.name for _, need in examination.needs(list(examination.installed.values()))}
    names = dict.fromkeys(each.name for each in sharers)
    if len(names) > 1 and required.issuperset(names) and set(sharers).isdisjoint(examination.core):
        judged.add(Severity.WARNING)  # as with two OpenCVs: without either, a requirement is unmet
    # Equal files do no harm until one of their owners is removed or upgraded.
    severity = Severity.FACT if not differing else Severity.WARNING if Severity.WARNING in judged else Severity.FAULT
    of_torch = {need.name for each in examination.core for need in examination.requirements(each)}
    kept = max(sharers, key=lambda each: (each.name in of_torch, each.name in required, each.info.stat().st_mtime))
    stale = " and ".join(str(each.info) for each in sharers if each is not kept)
    removal = f"run {uninstall(examination, *names)}" if len(names) > 1 else f"delete {stale}"
    sign = import_errors(_module_of(path).partition(".")[0] for path in differing)
    if differing and any(map(is_triton, sharers)):
        sign += f"|{TRITON_ERRORS}"
    return Finding(
        f"{' and '.join(map(str, sharers))} own the same {plural(len(paths), 'file')}, so one overwrote the other",
        f"Keep one: {removal}, then run {reinstall(examination, kept)}.",
        f"in {kept.folder}: {', '.join((differing or paths)[:_SHOWN])}",
        severity,
        sign,
    )


def _loss(examination: Examination, distribution: Distribution, lost: Sequence[str]) -> Finding:
    libraries = [path.rpartition("/")[2] for path in lost if NATIVE.search(path)]
    modules = any_of(map(_module_of, lost))
    packages = (_module_of(path) for path in lost if path.endswith("/__init__.py"))
    # Images are often slimmed on purpose, but torch imports most of its modules only when they are needed.
    is_vital = any(re.fullmatch(r"torch/(?!testing/|bin/|include/|share/).*\.py", path) for path in lost)
    return Finding(
        f"{distribution} has lost {plural(len(lost), 'file')}",
        f"Run {reinstall(examination, distribution)}.",
        f"not in {distribution.folder}: {', '.join(lost[:_SHOWN])}",
        severity_for(examination, distribution) if is_vital else Severity.WARNING,
        rf"No module named '{modules}'|from '{modules}' \(unknown location|{any_of(libraries)}: cannot open shared"
        rf"|module '{any_of(packages)}' has no attribute",
    )


def _module_of(path: str) -> str:
    return path.partition(".")[0].removesuffix("/__init__").replace("/", ".")


def summary(examination: Examination) -> str:
    return plural(sum(len(each.record) for each in examination.distributions), "installed file")


SUBJECT = Subject(examine, summary, f"{IMPORT_SYMPTOMS}|{TRITON_ERRORS}|cannot open shared object")
