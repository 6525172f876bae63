"""`pip`: install packages into the venv under test."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from packaging.utils import canonicalize_name

from planrun.engine.context import StepContext, StepView
from planrun.engine.kinds import StepKind
from planrun.errors import StepError, StepFailed, StepNotApplicable
from planrun.host.process.base import show_command
from planrun.packages.dependencies import Dependencies
from planrun.packages.install_request import InstallRequest, is_url
from planrun.packages.installed import Distribution, has_debris, installed_in
from planrun.packages.installer_output import warned_extras
from planrun.packages.installers import pip_command
from planrun.packages.requirement_files import requested_lines
from planrun.packages.requirements import named_requirements
from planrun.plan.fields import field, one_or_more, record
from planrun.steps.environment import chosen_torch, installing, venv_state
from planrun.steps.environment.installing import InstallResult, constrained, invoke, request_for
from planrun.steps.environment.newest_night import NewestNight

if TYPE_CHECKING:
    from packaging.requirements import Requirement

_MOST_NAMED = 4
# A wheel's file, a checkout or a repository, which has no name before it.
_TORCH_BY_PLACE = re.compile(r"(^|[/\\ =])(py)?torch(-\d[^/\\]*|\.git\b.*|[@#\[].*|[/\\])?$", re.IGNORECASE)

SCHEMA = record(
    "Install packages into the environment of a `venv` step, with the user's pip configuration. An empty string "
    "anywhere means unset. With --use-python the step is skipped.",
    {"packages": ["numpy", "pytest>=8"]},
    {
        "packages": one_or_more("Requirements, as pip takes them: names, paths or URLs.", ["torch==2.13.0", "numpy"]),
        "requirements": one_or_more("Requirements files.", "requirements.txt"),
        "constraints": one_or_more("Constraints files, besides those in pip's configuration.", "constraints.txt"),
        "index_url": field(
            "string",
            "The index to install from. The indexes and find-links in pip's configuration are then set aside, so "
            "that nothing on them can outrank it.",
            "https://download.pytorch.org/whl/cu130",
        ),
        "extra_index_url": one_or_more(
            "More indexes. The highest version on any of them wins.", "https://pypi.org/simple"
        ),
        "default_index_url": field(
            "string",
            "The index to use in place of PyPI, only if neither `index_url` nor pip's configuration names a source.",
            "https://download.pytorch.org/whl/cpu",
        ),
        "find_links": one_or_more("Folders or web pages that hold wheels.", "../wheels"),
        "pre": field("boolean", "Let pre-releases, such as nightlies, compete with releases.", True, default=False),
        "upgrade": field(
            "boolean",
            "Take the newest version of the named packages even if one is installed, as in a reused venv.",
            True,
            default=False,
        ),
        "no_deps": field("boolean", "Leave out the packages' dependencies.", True, default=False),
        "no_build_isolation": field(
            "boolean", "Build source packages against what the venv holds, such as its torch.", True, default=False
        ),
        "installer": field(
            "string",
            "`auto` and `uv` use uv wherever it does what pip would, and otherwise pip. `pip` always uses pip.",
            "pip",
            enum=["auto", "uv", "pip", ""],
            default="auto",
        ),
    },
)


def run(step: StepContext) -> str:
    return install_and_check(step, *prepare(step))


def prepare(step: StepContext) -> tuple[Path, InstallRequest]:
    """Return the venv and what to install there, or end the step if there is nothing that it can install."""
    if step.use_python:
        raise StepNotApplicable("nothing is installed into the interpreter that --use-python names")
    venv = venv_state.own_venv(step)
    if venv is None:
        raise StepError(
            "there is no venv to install into",
            remedy="Put a `venv` step before this one: planrun installs nowhere else.",
        )
    request = request_for(step, step.value, venv)
    if not request.packages and not request.requirements:
        raise StepNotApplicable("there is nothing to install")
    _check_places(request)
    return venv, request


def install_and_check(step: StepContext, venv: Path, request: InstallRequest) -> str:
    """Install, fail unless all that was asked for arrived, and return a line that says what changed."""
    with venv_state.changing(step) as was_cut_short:
        packages = Dependencies(venv)
        before, named = packages.installed, _named(step, request, packages)
        installed = _install(step, request, packages, named, was_cut_short)
        step.outputs["installer"] = installed.installer
        after = installed_in(venv)
        # Failing inside the block marks the venv as unfit for reuse; a refusal that changed nothing need not.
        if was_cut_short or after != before or has_debris(venv):
            installed.check()
        asked = list(named_requirements(request.packages, request.requirements))
        if installed.code == 0:
            _check_extras(asked, after, installed.output)
            changed = (name for name, package in after.items() if package != before.get(name))
            venv_state.settled(step, venv).update(Dependencies(venv).reached_from([*named, *changed]))
    installed.check()
    return _describe_change(before, after, asked)


def _named(step: StepContext, request: InstallRequest, packages: Dependencies) -> set[str]:
    lines = requested_lines(request, step.env)
    names = {requirement.name for requirement in packages.applying(lines)}
    places = (line for line in lines if not re.match(r"-(?!e|-editable)", line))
    return {*names, chosen_torch.TORCH} if any(map(_TORCH_BY_PLACE.search, places)) else names


def _check_extras(asked: Iterable[Requirement], installed: Mapping[str, Distribution], output: str) -> None:
    """Fail if an extra is missing: the venv may hold a placeholder instead of the real package."""
    missing = []
    for requirement in asked:  # uv does not even warn if the package was there already
        if requirement.marker is None and (package := installed.get(requirement.name)):
            offered = set(map(canonicalize_name, package.header("Provides-Extra")))
            extras = (each for each in sorted(requirement.extras) if canonicalize_name(each) not in offered)
            missing += [(str(package), extra) for extra in extras]
    if missing := [*missing, *warned_extras(output)]:
        first, *others = (f"{name} does not provide the extra '{extra}'" for name, extra in dict.fromkeys(missing))
        raise StepFailed(
            first,
            details="\n".join(others),
            remedy="The installer only warns, and leaves out what the extra stands for. Check its spelling, and "
            "that the index carries a version of the package that has it.",
        )


def _describe_change(
    before: Mapping[str, Distribution], after: Mapping[str, Distribution], asked: Iterable[Requirement]
) -> str:
    """Return a line such as "torch 2.13.0, numpy 2.3.1 (was 1.26.4) and 9 more". What was asked for comes first."""
    changed = [name for name in sorted(after) if name not in before or before[name].version != after[name].version]
    named = [requirement.name for requirement in asked if requirement.name in after]
    replaced = [name for name in changed if name in before]
    shown: dict[str, str] = {}
    for name in [*(named or changed)[:_MOST_NAMED], *replaced]:
        shown[name] = str(after[name])
        if name in replaced:
            shown[name] += f" (was {before[name].version})"
    text = ", ".join(shown.values())
    if not changed:
        return f"{text}: already installed" if text else "already installed"
    others = sum(name not in shown for name in changed)
    return f"{text} and {others} more" if others else text


def _check_places(request: InstallRequest) -> None:
    for place in (*request.requirements, *request.constraints, *request.find_links):
        if not is_url(place) and not os.path.exists(place):
            raise StepError(f"{place} does not exist")


def _install(
    step: StepContext, request: InstallRequest, packages: Dependencies, named: Collection[str], was_cut_short: bool
) -> InstallResult:
    if request.note:
        step.log(request.note)
    step.log(f"sources: {' '.join(request.sources) or 'none'}")
    # In a reused venv, last time's nightly would satisfy a request that is now meant for the stable index.
    note = venv_state.note_of(step, packages.venv, ".sources")
    sources = hashlib.sha256(repr((request.sources, request.pre)).encode()).hexdigest()
    moved = note.exists() and note.read_text(encoding="ascii", errors="replace") != sources
    settled = _settled(step, packages, was_cut_short)
    held = chosen_torch.held_versions(packages, settled, named)
    if moved or was_cut_short:
        step.log(f"reinstalling: {'the sources have changed' if moved else 'the last attempt did not finish'}")
        if not held:
            request = replace(request, reinstall=True)
        elif own := sorted(packages.reached_from(named) - settled):  # pip would reinstall torch along with them
            invoke(step, pip_command(request, step.require_python(), step.env, "uninstall", "--yes", *own)).check()
    if held:
        step.log(f"keeping torch {packages.installed[chosen_torch.TORCH].version}")
    renewed = packages.reached_from(named, pinned=True) if request.upgrade or request.reinstall else set()
    run_installer = partial(installing.install, step, venv=packages.venv, installer=step.value["installer"])
    with chosen_torch.keeping_torch(step) if held else nullcontext():  # a URL may hold another build of that version
        request = constrained(step, request, held)
        installed = NewestNight(step, request, packages.venv, settled - renewed, run_installer).install()
    pins = (rf"\b{name}={{2,3}}{re.escape(pin[3:])}" for name, pin in held.items())
    if installed.code and not installed.remedy and any(re.search(pin, installed.output) for pin in pins):
        installed = installed._replace(remedy=chosen_torch.REMEDY)
    if not installed.code:
        note.write_text(sources, encoding="ascii")
    return installed


def _settled(step: StepContext, packages: Dependencies, was_cut_short: bool) -> set[str]:
    """Return the installed packages that earlier steps of this run stand for."""
    if not step.reuse and not was_cut_short:
        return set(packages.installed)
    checked = packages.reached_from([chosen_torch.TORCH] if chosen_torch.was_checked(step) else [])
    return (venv_state.settled(step, packages.venv) | checked) & packages.installed.keys()


def check(value: Mapping[str, Any], options: Mapping[str, Any], os_name: str | None) -> Iterator[str]:
    if "packages" not in value and "requirements" not in value:
        yield "pip needs `packages` or `requirements`"
    for package in value.get("packages", ()):
        if package.lstrip().startswith("-"):
            yield f"{package!r} is an option, not a package; use the step's keys, or a `requirements` file"


def preview(step: StepView) -> Iterator[str]:
    request = request_for(step, step.value, None)
    if not step.use_python and (request.packages or request.requirements):
        invocation, _ = installing.choose_installer(step, request, step.python or "python", step.value["installer"])
        yield show_command(invocation.argv, step.os)


KIND = StepKind("pip", SCHEMA, run, check=check, preview=preview, outputs=("installer",), prepares=True)
