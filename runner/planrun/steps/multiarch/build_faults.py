"""Words why a build for several architectures did not happen or failed, for every compiler alike."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from planrun.devicecode.archs import vendor_of
from planrun.devicecode.compilers.commands import SURE_ARCH
from planrun.engine.context import StepContext
from planrun.errors import StepEnded, StepError, StepFailed, StepSkipped

# The second is only a fallback, since a warning or a quoted source line may have these words too.
_ERROR_LINES = (
    re.compile(r"^.*(?:\b(?:error|fatal)(?: #?[\w-]+)? *: |undefined reference to|: cannot find ).*$", re.MULTILINE),
    re.compile(r"^.*\b(?:error|fatal|cannot find)\b.*$", re.MULTILINE | re.IGNORECASE),
)


def no_compiler(step: StepContext, reason: str, remedy: str) -> StepEnded:
    if step.value["optional"]:
        return StepSkipped(reason)
    return StepError(reason, remedy=f"{remedy}, or let the step skip with `optional: true`.")


def first_error(output: str) -> str:
    """Return the first line of a compiler's output that tells of an error, or ""."""
    found = next(filter(None, (pattern.search(output) for pattern in _ERROR_LINES)), None)
    return found[0].strip() if found else ""


def fault_of_compiler(
    step: StepContext, compiler: str, archs: Sequence[str], builds_empty_kernel: Callable[[str], bool], how: str
) -> StepFailed | None:
    """Return the failure if the compiler is broken or lacks an architecture, and None if the source is at fault."""
    step.log("planrun: to tell whose fault that is, building an empty kernel for each architecture")
    if not (refused := [arch for arch in archs if not builds_empty_kernel(arch)]):
        return None
    vendor = vendor_of(refused[0])
    sure = SURE_ARCH[vendor]
    refuses_all = all(arch in refused for arch in archs if vendor_of(arch) == vendor)
    if refuses_all and (sure in refused or not builds_empty_kernel(sure)):
        return StepFailed(f"{compiler} cannot build even an empty kernel with these settings: {how}")
    return StepFailed(
        f"{compiler} does not support {', '.join(refused)}",
        details=how,
        remedy="Check the spelling, use a release of the compiler that has it, or take it out of `archs`.",
    )
