"""The pip command for an install, and the uv command for the plain installs that uv resolves the same way."""

from __future__ import annotations

import os
import re
import sysconfig
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from planrun.errors import StepError
from planrun.host.environment import EnvChange
from planrun.packages.install_request import InstallRequest
from planrun.packages.installed import Distribution, installed_in, python_of
from planrun.packages.requirements import admits_prereleases, as_requirement, named_requirements, requirement_lines

# All that is translated: where the indexes are and how to reach them. Any other setting leaves the install to pip.
_UV_VARIABLES = {
    "index-url": "UV_DEFAULT_INDEX",
    "extra-index-url": "UV_INDEX",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "retries": "UV_HTTP_RETRIES",
    "timeout": "UV_HTTP_TIMEOUT",
}
# These change nothing about what is installed.
_COSMETIC = (
    *("break-system-packages", "compile", "disable-pip-version-check", "exists-action", "log", "no-color"),
    *("no-compile", "no-input", "no-python-version-warning", "no-warn-conflicts", "no-warn-script-location"),
    *("progress-bar", "require-venv", "require-virtualenv", "resume-retries", "root-user-action", "verbose"),
)
_UV_HONOURS = frozenset((*_UV_VARIABLES, "find-links", "no-index", "cache-dir", "no-cache-dir", *_COSMETIC))
# uv's other variables could choose packages that pip would not, or another place to put them.
_UV_OWN_VARIABLES = re.compile(r"UV_(CACHE_DIR|NO_CACHE|COMPILE_BYTECODE|LOCK_TIMEOUT|CONCURRENT_\w+)")
# An edit to a linked file would reach uv's cache, and every venv made from it. `clone` falls back to hard links.
UV_COPIES = {"UV_LINK_MODE": "copy"}

# `find_uv` reads these, and before Python 3.12 a thread sees None while another is still loading them.
sysconfig.get_config_vars()


class Invocation(NamedTuple):
    """An installer's command, and the change to the environment that it runs in."""

    installer: str
    argv: list[str]
    env: EnvChange


def find_uv() -> str:
    """Return the uv that was installed with planrun. One on PATH may be of any age."""
    try:
        from uv import find_uv_bin  # `validate` needs none

        return find_uv_bin()
    except (ImportError, FileNotFoundError):
        raise StepError("planrun was installed without uv, which it needs", remedy="Reinstall planrun.") from None


def why_not_uv(request: InstallRequest) -> str:
    """Return the reason why uv might treat this request otherwise than pip, or "" if there is none."""
    if unknown := sorted(request.settings.keys() - _UV_HONOURS):
        return f"pip's configuration sets {', '.join(unknown)}"
    for line in requirement_lines(request.packages, [*request.requirements, *request.constraints]):
        if option := re.search(r"(?:^|\s)(-\w|--[\w-]+)", line):
            return f"a requirements file has the option {option[1]}"
        requirement = as_requirement(line)
        if requirement is None:
            return "not every requirement has a name"
        if admits_prereleases(requirement) and not request.pre:
            return f"{requirement} admits pre-releases"
    return ""


def disputed_choices(venv: Path, before: Mapping[str, Distribution], *, pre: bool) -> dict[str, str]:
    """Return each package that uv has just installed and of which pip might take another version, with the reason."""
    after = installed_in(venv)
    python = python_of(venv)
    disputed: dict[str, str] = {}
    for name, package in after.items():
        with suppress(InvalidSpecifier):  # pip passes over one too
            pythons = SpecifierSet(",".join(package.header("Requires-Python")))
            if python not in pythons:  # uv ignores upper bounds
                disputed[name] = f"{package} needs Python {pythons}"
        for needed in package.requires:
            if admits_prereleases(needed) and not pre:
                disputed[needed.name] = f"{name} admits pre-releases of {needed.name}"
    return {name: reason for name, reason in disputed.items() if name in after and after[name] != before.get(name)}


def pip_command(request: InstallRequest, python: str, env: Mapping[str, str], *arguments: str) -> Invocation:
    """Return any command of pip, run with the request's settings."""
    settings = {"progress-bar": "off", **request.settings, "no-input": "1", "disable-pip-version-check": "1"}
    variables = {f"PIP_{name.upper().replace('-', '_')}": value for name, value in settings.items()}
    # The files have been read already, and reading them again would bring back what was set aside.
    variables["PIP_CONFIG_FILE"] = os.devnull
    change = EnvChange(set=variables, unset=[name for name in env if name.startswith("PIP_")])
    return Invocation("pip", [python, "-I", "-m", "pip", *arguments], change)


def pip_invocation(request: InstallRequest, python: str, env: Mapping[str, str]) -> Invocation:
    switches = {"--pre": request.pre, "--upgrade": request.upgrade, "--force-reinstall": request.reinstall}
    return pip_command(request, python, env, "install", *_chosen(switches), *_shared_arguments(request))


def uv_invocation(request: InstallRequest, python: str, env: Mapping[str, str]) -> Invocation:
    switches = {
        # pip's rule. With it, uv does not tell that an index wants a login.
        "--index-strategy=unsafe-best-match": len(request.sources) > 1,
        "--prerelease=allow": request.pre,
        "--reinstall": request.reinstall,
        "--no-index": "no-index" in request.settings,
        "--no-cache": "no-cache-dir" in request.settings,  # pip takes any value for yes
    }
    # uv's own --upgrade takes the dependencies along, and could swap a ROCm torch for PyPI's.
    upgraded = named_requirements(request.packages, request.requirements) if request.upgrade else []
    argv = [
        *(find_uv(), "pip", "install", f"--python={python}", "--no-config", "--no-sources", "--color=never"),
        *_chosen(switches),
        *_each("--upgrade-package", (requirement.name for requirement in upgraded)),
        # To uv, --find-links replaces its variable, so the configured links must come along.
        *_each("--find-links", request.listed("find-links") if request.find_links else []),
        *_shared_arguments(request),
    ]
    return Invocation("uv", argv, _uv_environment(request, env))


def _uv_environment(request: InstallRequest, env: Mapping[str, str]) -> EnvChange:
    settings = request.settings
    variables = {name: settings[setting] for setting, name in _UV_VARIABLES.items() if setting in settings}
    if bundle := env.get("REQUESTS_CA_BUNDLE") or env.get("CURL_CA_BUNDLE"):
        variables.setdefault("SSL_CERT_FILE", bundle)
    if links := request.listed("find-links"):
        variables["UV_FIND_LINKS"] = ",".join(link.replace(",", "%2C") for link in links)
    if "cache-dir" in settings and "UV_CACHE_DIR" not in env:
        variables["UV_CACHE_DIR"] = os.path.join(settings["cache-dir"], "uv")
    foreign = [name for name in env if name.startswith("UV_") and not _UV_OWN_VARIABLES.fullmatch(name)]
    return EnvChange(set={**variables, **UV_COPIES, "UV_NO_WRAP": "1"}, unset=foreign)


def source_options(request: InstallRequest) -> list[str]:
    """Return the options for the sources that the step itself names."""
    return [
        *_each("--index-url", [request.index_url] if request.index_url else []),
        *_each("--extra-index-url", request.extra_index_urls),
        *_each("--find-links", request.find_links),
    ]


def _shared_arguments(request: InstallRequest) -> list[str]:
    return [
        *source_options(request),
        *_each("--requirement", request.requirements),
        *_each("--constraint", request.constraints),
        *_chosen({"--no-deps": request.no_deps, "--no-build-isolation": request.no_build_isolation}),
        *(["--", *request.packages] if request.packages else []),
    ]


def _each(option: str, values: Iterable[str]) -> list[str]:
    return [f"{option}={value}" for value in values]


def _chosen(switches: Mapping[str, bool]) -> list[str]:
    return [switch for switch, chosen in switches.items() if chosen]
