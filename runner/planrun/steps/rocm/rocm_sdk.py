"""`rocm_sdk`: unpack AMD's development wheel or find the system's ROCm, check it, and set its paths."""

from __future__ import annotations

import os
import platform
from collections.abc import Mapping, Sequence
from pathlib import Path

from planrun.backends import sysfs
from planrun.backends.detect import Detection
from planrun.backends.rocm import driver, tree
from planrun.engine.context import StepContext, StepView
from planrun.engine.kinds import StepKind
from planrun.errors import StepError, StepFailed, StepNotApplicable
from planrun.host.process.base import describe_exit, show_command
from planrun.packages.installed import Distribution, installed_on
from planrun.plan.fields import record
from planrun.steps.environment.venv_state import changing, search_path
from planrun.steps.worker_process import run_worker
from planrun.text import plural

# Run as a module, since the `rocm-sdk` launcher has split paths at their spaces.
_ROCM_SDK = ("-m", "rocm_sdk")
_SHOWN_FILES = 20


def run(step: StepContext) -> str:
    if step.backend != "rocm":
        raise StepNotApplicable(f"the backend is {step.backend}, not rocm")
    with step.exclusive("rocm_sdk"):  # on Windows, a second `rocm-sdk` fails where it should wait
        installed = installed_on(search_path(step))
        _refuse_placeholders(installed)
        if from_wheels := "rocm" in installed:
            _require_wheels(step.gpu_arch, installed)
            root, version = _unpacked_tree(step, installed), installed["rocm"].version
        else:
            root = _system_tree(step)
            version = sysfs.read(root / ".info" / "version")
    step.export(tree.environment_for(root, _targets(step), step.env, from_wheels=from_wheels))
    _renumber_gpus(step, root)
    step.outputs.update(root=str(root), bin=str(root / "bin"), cmake=str(root / "lib" / "cmake"), version=version)
    if version:
        step.versions["package.rocm" if from_wheels else "tool.rocm"] = version
    title = f"ROCm {version}".strip()
    return f"{title} in {root}" if from_wheels else f"system {title} in {root}"


def _renumber_gpus(step: StepContext, root: Path) -> None:
    """Make later steps' masks use this runtime's indices. If it lists nothing, the probe that follows says why."""
    found = step.placement
    programs = str(root / "bin")
    if not isinstance(found, Detection) or not (listed := driver.installed_cards(programs, step.env, found.env)):
        return
    found = found.relisted(listed)
    step.export_placement(found)
    for gpu in found.unlisted:
        message = f"this ROCm does not list {gpu.name}, only {', '.join(card.name for card in listed)}"
        if gpu != found.gpus[0]:
            step.warn(message)
            continue
        raise StepFailed(
            message,
            remedy="It may not support the card, or AMD's driver may be too old for it. If a visibility mask is set, "
            "unset it: planrun hides an integrated GPU by itself. To test another card, name its target in `gpu_arch`.",
        )


def _targets(step: StepContext) -> list[str]:
    """Return the targets to build for: the one that the user named, or else those of all the GPUs to test.

    A later step may have `gpus: each`.
    """
    found = {gpu.arch for gpu in step.machine.gpus}
    return sorted((found if step.gpu_arch in found else {step.gpu_arch}) - {""})


def _refuse_placeholders(installed: Mapping[str, Distribution]) -> None:
    for name, package in installed.items():
        if (name == "rocm" or name.startswith("rocm-sdk")) and package.version.startswith("0."):
            raise StepFailed(
                f"{package} is PyPI's placeholder, not ROCm",
                remedy="Uninstall it, and install from AMD's index with --index-url, not --extra-index-url.",
            )


def _require_wheels(arch: str, installed: Mapping[str, Distribution]) -> None:
    """Fail if the development wheel or a device wheel is missing. Without a device wheel, no launch works."""
    # One family's libraries hold its code, though its `rocm` names a device wheel too, which does not exist.
    is_per_family = any(name.startswith("rocm-sdk-libraries-") for name in installed)
    extra = f"device-{arch}"
    for package in filter(None, map(installed.get, ("rocm", "torch") if arch and not is_per_family else ())):
        if absent := package.missing_for(extra, installed, platform.python_version()):
            raise StepFailed(
                f"{package.name} has no code for {arch}: {absent[0]} is not installed",
                remedy=f"Install `{package.name}[{extra}]=={package.version}` from AMD's index.",
            )
    if "rocm-sdk-devel" not in installed:
        raise StepFailed(
            "ROCm's development package is not installed",
            remedy=f"Install `rocm[devel]=={installed['rocm'].version}` from AMD's index.",
        )


def _keep_archive(devel: Distribution) -> Path:
    """Hard-link the archive that `init` will delete, and return the link. It outlasts an interrupted run."""
    kept = devel.folder / "rocm_sdk_devel" / f"{devel.version}.kept-by-planrun"
    try:
        for archive in filter(Path.exists, map(kept.with_name, ("_devel.tar", "_devel.tar.xz"))):
            for stale in kept.parent.glob(f"*{kept.suffix}"):
                stale.unlink()
            os.link(archive, kept)
    except OSError as error:
        raise StepError(f"cannot unpack ROCm's development files in {kept.parent}: {error.strerror}") from None
    return kept


def _unpacked_tree(step: StepContext, installed: Mapping[str, Distribution]) -> Path:
    devel = installed["rocm-sdk-devel"]
    devices = (each for name, each in installed.items() if name.startswith("rocm-sdk-device"))
    devices = (each for each in devices if each.folder == devel.folder)
    manifests = [path for each in devices for path in each.record if Path(path).match(".devel_links/*.json")]
    with changing(step):
        settings = {"archive": str(_keep_archive(devel)), "record": str(devel.info / "RECORD"), "manifests": manifests}
        _rocm_sdk(step, "init")
        root = Path(_rocm_sdk(step, "path", "--root").strip().rpartition("\n")[2])
        finished = run_worker(step, "rocm.rocm_sdk", {"root": str(root), **settings}, fresh=True)["data"]
        if finished["added"]:
            step.log(f"added {plural(finished['added'], 'file')} that `rocm-sdk init` left out")
        needed = tree.missing_from(root, from_wheels=True)
        missing = list(dict.fromkeys([*needed, *finished["missing"]]))
        reinstall = "Reinstall rocm-sdk-devel, and let planrun unpack it: `init` has deleted the archive."
        if step.os == "windows" and finished["stopped_at_link"] and not needed:
            step.warn(f"an earlier `rocm-sdk init` stopped at {missing[0]}, so the SDK may lack files. {reinstall}")
        elif missing:
            advice = "Keep the venv's path short." if step.os == "windows" else "Check that the disk is not full."
            raise StepFailed(
                f"`rocm-sdk init` left an incomplete tree: {_lacks(missing)}",
                details="\n".join([f"not in {root}:", *missing[:_SHOWN_FILES]]),
                remedy=f"{advice} {reinstall}",
            )
    return root


def _rocm_sdk(step: StepContext, *arguments: str) -> str:
    argv = [step.require_python(), *_ROCM_SDK, *arguments]
    finished = step.run(argv, env={"PYTHONIOENCODING": "utf-8"}, cwd=step.scratch(), check=False)
    if finished.code:
        raise StepFailed(f"`rocm-sdk {arguments[0]}` {describe_exit(finished.code)}")
    for line in finished.stderr.splitlines():
        if line.startswith("WARNING: skipping"):
            raise StepFailed(
                f"a device wheel is of another ROCm build; `rocm-sdk` is {line.removeprefix('WARNING: ')}",
                remedy="Install rocm and torch in one command, from one index, into a new venv.",
            )
    return finished.stdout


def _system_tree(step: StepContext) -> Path:
    remedy = "Install `rocm[libraries,devel]` from AMD's index, or set ROCM_HOME to a ROCm with its development files."
    if not (found := tree.system_installation(step.env)):
        raise StepFailed("the interpreter under test has no `rocm` package, and the system has no ROCm", remedy=remedy)
    if missing := tree.missing_from(found.root, from_wheels=False):
        raise StepFailed(f"{found.root} ({found.source}) is not a whole ROCm: {_lacks(missing)}", remedy=remedy)
    return found.root


def _lacks(missing: Sequence[str]) -> str:
    return f"it lacks {missing[0]}" + (f" and {len(missing) - 1} more" if len(missing) > 1 else "")


def preview(step: StepView) -> list[str]:
    python = step.python or "python"
    return [show_command([python, *_ROCM_SDK, *words], step.os) for words in (["init"], ["path", "--root"])]


KIND = StepKind(
    "rocm_sdk",
    record(
        "Run `rocm-sdk init`, check that the tree is complete, and set the compiler's and the runtime's paths for "
        "later steps. If the interpreter under test has no `rocm` package, use the system's ROCm.",
        {},
        {},
    ),
    run,
    preview=preview,
    outputs=("root", "bin", "cmake", "version"),
    prepares=True,
)
