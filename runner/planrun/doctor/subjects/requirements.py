"""Requirements that are not met, and metadata that cannot be read."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from planrun.doctor import remedies
from planrun.doctor.examination import Examination, Subject, is_triton
from planrun.doctor.symptoms import IMPORT_SYMPTOMS, any_of, import_errors
from planrun.finding import Finding, Severity
from planrun.packages.installed import Distribution, on_search_path
from planrun.text import plural

_OTHER_INSTALLERS = ("conda", "debian", "dpkg", "rpm")
TRITON_ERRORS = r"PTX codegen error|0 active drivers"  # of a Triton for another vendor


def examine(examination: Examination) -> Iterator[Finding]:
    for info in on_search_path(examination.search_path)[1]:
        message = f"{info.name} is damaged, or left from an install that was cut short"
        yield Finding(message, f"Delete {info}, and install that package again.", str(info), Severity.WARNING)
    for owner, requirement in examination.needs(sorted(examination.installed.values(), key=str)):
        found = examination.installed.get(requirement.name)
        if not is_met(requirement, found):
            yield _unmet(examination, owner, requirement, found)


def is_met(requirement: Requirement, found: Distribution | None) -> bool:
    try:
        return found is not None and requirement.specifier.contains(Version(found.version), prereleases=True)
    except InvalidVersion:  # as some of Debian's are; nothing can be said of it
        return True


def severity_for(examination: Examination, owner: Distribution) -> Severity:
    """Judge an unmet requirement. conda and the system's packages go by lists of their own, and not by this one."""
    installer = owner.installer
    in_conda = Path(examination.python.scripts).with_name("conda-meta").is_dir()
    is_systems = owner.folder.as_posix().startswith(("/usr/lib", "/nix/store/"))
    is_others = installer in _OTHER_INSTALLERS or (not installer and (in_conda or is_systems))
    return Severity.WARNING if is_others else Severity.FAULT


def frames_in(distribution: Distribution) -> str:
    """Return a pattern for the path of any of a distribution's sources."""
    return rf"[/\\]{any_of(name.rpartition('.')[2] for name in distribution.modules)}([/\\]|\.py)"


def _unmet(
    examination: Examination, owner: Distribution, requirement: Requirement, found: Distribution | None
) -> Finding:
    name = requirement.name
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    wanted = f"{name}{extras}{f' @ {requirement.url}' if requirement.url else requirement.specifier}"
    if owner in examination.core:
        command = remedies.install(examination, wanted, *remedies.index_options(examination, owner))
    elif name in remedies.BESIDE_TORCH and not requirement.url:
        command = remedies.install_beside_torch(examination, wanted)
    else:
        command = remedies.install_keeping_torch(examination, wanted)
    # Packages that check their requirements as they are imported quote them.
    sign = rf"(Error|NotFound): .*\b(?i:{name.replace('-', '[-_.]')})\b.* (is required|was not found)"
    if found:
        state, sign = f"{found} is installed", f"{sign}|{import_errors(found.modules)}"
    else:
        state = "it is not installed"
        sign += rf"|No module named '(?i:{re.escape(name.replace('-', '_'))}|{re.escape(name.removeprefix('py'))})'"
    within = frames_in(owner) if found else ""
    tritons = [each for each in examination.installed.values() if is_triton(each)]
    if "triton" in name and owner.name == "torch" and tritons:
        sign, within = import_errors(["triton"]), ""
        if not found:
            sign += f"|{TRITON_ERRORS}"
            state = f"{tritons[0]}, another vendor's or release's, is installed in its place"
            command = f"{remedies.uninstall(examination, tritons[0].name)}, then {command}"
    remedy = f"Run {command}."
    if found and owner not in examination.core:
        remedy += f" If that conflicts with another package, take another release of {owner.name}."
    if name == "torch" and found:  # PyPI's torch would take the place of the one for this GPU
        remedy = remedies.remedy_for_mismatch(examination, owner)
    elif name == "torch":  # no sign, since an isolated build lacks torch wherever it is installed
        remedy, sign = f"Run {remedies.install_torch(examination, examination.backend)}.", ""
    message = f"{owner} requires {wanted}, but {state}"
    evidence = f"{owner.info} has: {requirement}"
    return Finding(message, remedy, evidence, severity_for(examination, owner), sign, within)


def summary(examination: Examination) -> str:
    return f"{plural(len(examination.installed), 'package')} in {examination.python.executable}"


SUBJECT = Subject(
    examine, summary, rf"{IMPORT_SYMPTOMS}|{TRITON_ERRORS}|(Error|NotFound): .* (is required|was not found)"
)
