"""environment.md: what a maintainer needs to know of an environment, and nothing that tells whose it is."""

from __future__ import annotations

import contextlib
import getpass
import os
import platform
import re
from collections.abc import Iterator, Mapping

from planrun.doctor.examination import STACK_VARIABLES, Examination
from planrun.doctor.importing import find_torch
from planrun.doctor.subjects import SUBJECTS
from planrun.doctor.subjects.gpu_access import users_environment
from planrun.finding import Severity
from planrun.host import WINDOWS
from planrun.resources import VERSION

_QUERY = re.compile(r"([?&][\w-]+)=[^&\s]+")  # whatever it is named, it can tell whose the machine is


def bug_report(examination: Examination) -> str:
    """Describe the environment in Markdown, with the findings of the run's `examine` steps so far."""
    env = users_environment(examination)
    step = examination.step
    step.hide(env)
    shown = [name for name in sorted(env) if STACK_VARIABLES.match(name)]
    sections = {
        "System": "\n".join(f"{name}: {value}" for name, value in _system(examination)),
        "Findings": "\n".join(_findings(examination)),
        "Variables": "\n".join(f"{name}={'***' if step.is_secret(name) else env[name]}" for name in shown),
        "Packages": "\n".join(sorted(f"{each.name}=={each.version}" for each in examination.installed.values())),
    }
    text = "".join(f"\n## {title}\n\n````text\n{body or 'none'}\n````\n" for title, body in sections.items())
    return "# Environment\n" + _anonymous(step.redact(text), env)


def _system(examination: Examination) -> Iterator[tuple[str, str]]:
    system = platform.platform()
    with contextlib.suppress(OSError):
        system += f", {platform.freedesktop_os_release()['PRETTY_NAME']}"
    yield "OS", system
    yield "Python", f"{examination.python.version}, {examination.python.executable}"
    if torch := find_torch(examination):
        build = f"{torch.backend.title} {torch.toolkit} {' '.join(torch.archs)}".strip()
        yield "torch", f"{torch.version}, built for {build}"
    yield "backend", examination.backend.name
    yield from ((f"GPU {gpu.index}", f"{gpu.name} ({gpu.arch})") for gpu in examination.machine.gpus)
    yield from examination.machine.versions.items()
    yield "planrun", VERSION


def _findings(examination: Examination) -> Iterator[str]:
    reported = dict(examination.memo.reported)
    for name in SUBJECTS:
        on_any_gpu = (finding for (subject, _), found in reported.items() if subject == name for finding in found)
        for finding in dict.fromkeys(on_any_gpu):
            if finding.severity is not Severity.FACT:
                yield f"{finding.severity.value} in {name}: {finding.message}"
                yield from (f"    {line}" for line in finding.evidence.splitlines())
    if others := [name for name in SUBJECTS if all(name != subject for subject, _ in reported)]:
        yield f"not examined: {', '.join(others)}"


def _anonymous(text: str, env: Mapping[str, str]) -> str:
    text = _QUERY.sub(r"\1=***", text)
    homes = {os.path.expanduser("~"), env.get("HOME", ""), env.get("USERPROFILE", "")}
    homes = {form.rstrip("/\\") for home in filter(None, homes) for form in (home, os.path.realpath(home))} - {""}
    for home in sorted(homes, key=len, reverse=True):
        text = re.sub(rf"(?i)(?<![\w.-]){re.escape(home)}(?![\w.-])", "~", text)
    users = {env.get(name, "") for name in ("USER", "LOGNAME", "USERNAME", "SUDO_USER")}
    with contextlib.suppress(OSError, KeyError, ImportError):  # a container's user may have no name
        users.add(getpass.getuser())
    for user in sorted(users - {""}, key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(user)}(?![^\W_])", "USER", text, flags=re.I if WINDOWS else 0)
    return text
