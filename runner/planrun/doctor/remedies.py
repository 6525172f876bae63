"""Commands that mend the examined environment, in backquotes and ready to paste."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from planrun.backends import Backend, backend_of_build, sysfs
from planrun.doctor.examination import Examination
from planrun.host.environment import venv_python
from planrun.host.process.base import show_command
from planrun.packages.installed import Distribution

BESIDE_TORCH = ("torchvision", "torchaudio", "torchcodec", "torchao", "xformers")  # on its indexes, and built for it


def install(examination: Examination, *arguments: str) -> str:
    return _pip(examination, "install", *arguments)


def uninstall(examination: Examination, *names: str) -> str:
    return _pip(examination, "uninstall", *names)


def reinstall(examination: Examination, distribution: Distribution) -> str:
    """Return the command that installs a distribution anew, and leaves the others alone."""
    if distribution.project:
        return rebuild(examination, distribution)
    if distribution.installer == "conda":
        return _conda(examination, distribution.name)
    from_index = [f"{distribution.name}=={distribution.version}", *index_options(examination, distribution)]
    source = [distribution.url] if distribution.url else from_index
    return install(examination, "--force-reinstall", "--no-deps", *source)


def rebuild(examination: Examination, distribution: Distribution) -> str:
    """Return the command that compiles a distribution against the installed torch."""
    options = ("--force-reinstall", "--no-deps", "--no-cache-dir", "--no-build-isolation")
    if distribution.project:
        return install(examination, *options, "-e", str(distribution.project))
    if distribution.url and not distribution.url.endswith(".whl"):
        return install(examination, *options, distribution.url)
    return install(examination, *options, "--no-binary", distribution.name, distribution.name)


def install_torch(examination: Examination, backend: Backend) -> str:
    """Return the command that installs a backend's stable torch."""
    archs = [arch for arch in examination.archs if backend.archs.parse(arch)] or [""]
    extras, os_name, versions = backend.wheels.extras_for(archs), examination.step.os, examination.machine.versions
    build = backend.wheels.build_for(archs, versions, os_name) or backend.wheels.build_for([""], {}, os_name)
    index = backend.wheels.torch_index.format(build=build)
    return install(examination, f"torch[{extras}]" if extras else "torch", "--index-url", index)


def remedy_for_mismatch(examination: Examination, package: Distribution) -> str:
    """Return the remedy for a package that does not suit the installed torch. It leaves torch as it is."""
    if package.name in BESIDE_TORCH and not package.project:
        return f"Run {uninstall(examination, package.name)}, then {install_beside_torch(examination, package.name)}."
    if package.native_files:
        return f"Take a wheel that was made for this torch, or build one: {rebuild(examination, package)}."
    upgrade = install_keeping_torch(examination, "--upgrade", package.name)
    return f"Take a release that accepts this torch: {upgrade}."


def install_beside_torch(examination: Examination, *names: str) -> str:
    """Return the command that installs these, and what torch requires, from torch's own index."""
    torch = examination.installed.get("torch")
    if torch and torch.installer == "conda":  # PyPI's are built for PyPI's torch
        return _conda(examination, *(names or ["torch"]))
    return install_keeping_torch(examination, *names, index=index_options(examination, torch) if torch else ())


def install_keeping_torch(examination: Examination, *arguments: str, index: Sequence[str] = ()) -> str:
    """Return the command that installs these, and fails rather than replace torch with PyPI's."""
    torch = examination.installed.get("torch")
    return install(examination, *arguments, *([f"torch=={torch.version}"] if torch else []), *index)


def index_options(examination: Examination, distribution: Distribution) -> list[str]:
    """Return --index-url for a distribution that is published beside torch, and so may not be on PyPI."""
    torch = examination.installed.get("torch")
    # What torch pins is published with it. Of the rest, its index mirrors only some versions.
    needs = examination.needs([torch] if torch else [])
    pinned = {need.name for _, need in needs if "==" in str(need.specifier)}
    version = torch.version if torch and distribution.name in pinned else distribution.version
    backend = backend_of_build(version)
    index = backend.wheels.index_of(version) if backend else ""
    return ["--index-url", index] if index else []


def _conda(examination: Examination, *names: str) -> str:
    prefix = str(Path(examination.python.scripts).parent)
    packages = ("pytorch" if name == "torch" else name for name in names)
    return f"`{show_command(['conda', 'install', '-p', prefix, '--force-reinstall', *packages])}`"


def _pip(examination: Examination, verb: str, *arguments: str) -> str:
    python, has_pip = examination.python.executable, "pip" in examination.installed
    is_made_by_uv = "\nuv = " in sysfs.read(Path(examination.python.venv, "pyvenv.cfg"))
    if not has_pip and (is_made_by_uv or examination.env.which("uv")):
        return f"`{show_command(['uv', 'pip', verb, '--python', python, *arguments])}`"
    is_managed = any(Path(each, "EXTERNALLY-MANAGED").exists() for each in examination.search_path)
    if is_managed and not examination.python.venv:
        if "torch" in examination.installed or verb == "uninstall":  # the user has chosen to install here
            arguments = ("--break-system-packages", *arguments)
        else:
            inside = show_command([str(venv_python(Path(".venv"))), "-m", "pip", verb, *arguments])
            return f"`{show_command([python, '-m', 'venv', '--system-site-packages', '.venv'])} && {inside}`"
    command = show_command([python, "-m", "pip", verb, *(["-y"] if verb == "uninstall" else []), *arguments])
    return f"`{command}`" if has_pip else f"`{show_command([python, '-m', 'ensurepip'])} && {command}`"
