"""Checks which architectures a binary holds, for `expect.device_code` and for the kinds that build."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from planrun.devicecode.archs import arch_problems, in_order, parse_archs
from planrun.devicecode.binaries import BadBinary, Form, Module, find_gaps, read_modules
from planrun.engine.context import StepContext
from planrun.engine.freshness import Freshness
from planrun.engine.globs import paths_matching
from planrun.errors import StepError, StepFailed
from planrun.plan.fields import field, one_or_more, record

_SHOWN_GAPS = 20

DEVICE_CODE = record(
    "A binary must hold device code for these architectures.",
    {"path": "build/libkernels.so", "archs": ["gfx90a", "gfx942"]},
    {
        "path": field(
            "string",
            "The file, relative to the step's folder. With a glob, each match is checked.",
            "build/*.so",
            minLength=1,
        ),
        "archs": one_or_more(
            "AMD targets, `sm_N` for NVIDIA's machine code, `compute_N` for PTX, or `spirv`. Case is ignored.",
            ["gfx90a", "gfx1151"],
            minItems=1,
        ),
        "anywhere": field(
            "boolean",
            "It is enough that some module in the file has an architecture. By default every module must have it.",
            True,
            default=False,
        ),
        "fresh": field(
            "boolean",
            "By default this run must have written the file, or one of the matches. `false` takes one that was there "
            "already; `true` asks that this very step wrote each.",
            False,
        ),
    },
    required=["path", "archs"],
)


def verify_device_code(step: StepContext, wanted: Mapping[str, Any], freshness: Freshness) -> None:
    """Fail the step unless each file that `expect.device_code` names holds its architectures."""
    if problems := arch_problems(wanted["archs"]):
        raise StepError(f"expect.device_code: {problems[0]}")
    written = wanted["path"]
    paths = paths_matching(written, step)
    if not paths:
        raise StepFailed(f"{written} does not exist, so it holds no device code")
    for path in paths:
        name = str(path if Path(written).is_absolute() else path.relative_to(step.cwd))
        modules = read_device_code(path, name)
        if wanted.get("fresh") and not freshness.any_written([path], by_this_step=True):
            raise StepFailed(f"{name} is left from before: the step did not write it")
        require_archs(modules, parse_archs(wanted["archs"]), name, anywhere=wanted.get("anywhere", False))
        step.log(f"{name} holds device code for {', '.join(archs_in(modules))}")
    if "fresh" not in wanted and not freshness.any_written(paths):
        raise StepFailed(f"{written} is left from before this run; if it is meant to be, add `fresh: false`")


def read_device_code(path: Path, name: str) -> list[Module]:
    """Read a file's modules, or fail the step. `name` is what messages call the file."""
    try:
        return read_modules(path)
    except BadBinary as error:
        raise StepFailed(f"{name}: {error}") from None


def require_archs(
    modules: Sequence[Module], archs: Sequence[str], name: str, *, anywhere: bool = False, remedy: str = ""
) -> None:
    """Fail the step if the modules lack one of the architectures."""
    gaps = find_gaps(modules, archs, anywhere=anywhere)
    if not gaps:
        return
    lines = [
        f"{gap.module} lacks {', '.join(gap.archs)}; it has {_holdings([gap.module])}"
        if gap.module
        else f"no code for {', '.join(gap.archs)}; it has {_holdings(modules)}"
        for gap in gaps[:_SHOWN_GAPS]
    ]
    if len(gaps) > _SHOWN_GAPS:
        lines.append(f"and {len(gaps) - _SHOWN_GAPS} more modules")
    raise StepFailed(f"{name}: {lines[0]}", details="\n".join(lines[1:]), remedy=remedy)


def archs_in(modules: Sequence[Module]) -> list[str]:
    """List the architectures for which the modules hold kernels."""
    return in_order(image.arch for module in modules for image in module.images if image.form is not Form.EMPTY)


def _holdings(modules: Sequence[Module]) -> str:
    remarks = {Form.BITCODE: " (bitcode only)", Form.EMPTY: " (no kernels)"}
    names = (image.arch + remarks.get(image.form, "") for module in modules for image in module.images)
    return ", ".join(in_order(names)) or "no device code"
