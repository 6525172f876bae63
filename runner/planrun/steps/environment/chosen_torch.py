"""Keeping the torch that earlier steps of a run installed or checked, unless a step names torch."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from planrun.engine.context import StepContext
from planrun.errors import StepError
from planrun.packages.dependencies import Dependencies
from planrun.packages.installed import installed_in

TORCH = "torch"
REMEDY = (
    "An earlier step chose this torch. Install a version of the package that fits it, or use `no_deps: true`. "
    "To replace torch on purpose, name it in this step's `packages`, and check it with a `torch` step afterwards."
)
# Not torch-scatter, vit-pytorch, download.pytorch.org or an import.
_MENTION = re.compile(r"(?<!import )(?<![\w-])(py)?torch\b(?![-.][a-z])", re.IGNORECASE)


def held_versions(venv: Dependencies, settled: Collection[str], named: Collection[str]) -> dict[str, str]:
    """Return the pins for what a step must leave alone: torch's, and those that it pins, such as Triton's."""
    if TORCH not in settled or TORCH in named:
        return {}
    stack = venv.reached_from([TORCH], pinned=True)
    freed = venv.reached_from(stack.intersection(named), pinned=True) - {TORCH}
    return {name: f"==={venv.installed[name].version}" for name in sorted(stack - freed)}  # == admits a +cpu too


class _Checked(set[str | None]):
    """The interpreters in which a `torch` step of this run has passed."""


def note_checked(step: StepContext) -> None:
    step.shared(_Checked).add(step.python)


def was_checked(step: StepContext) -> bool:
    return step.python in step.shared(_Checked)


def guarding_torch(step: StepContext) -> contextlib.AbstractContextManager[None]:
    """Surround a user's command, which may replace the checked torch only if its text names torch."""
    is_guarded = was_checked(step) and not _MENTION.search(str(step.value))
    return keeping_torch(step) if is_guarded else contextlib.nullcontext()


@contextlib.contextmanager
def keeping_torch(step: StepContext) -> Iterator[None]:
    """End the step if the block replaces torch. It is an error, so that no retry or `xfail` excuses it."""
    before = _identity(step)
    yield
    if before and (after := _identity(step)) != before:
        fate = "removed" if not after else f"replaced with {'another ' * (after[0] == before[0])}torch {after[0]}"
        raise StepError(
            f"torch {before[0]}, which an earlier step chose, was {fate}",
            remedy="Install with a `pip` step, which holds the installer to that torch. To replace torch on purpose, "
            "name it in this step, and check it with a `torch` step afterwards.",
        )


def _identity(step: StepContext) -> tuple[str, ...]:
    """Return torch's version and its files' hashes, which tell two builds of one version apart."""
    if not (torch := installed_in(Path(step.require_python()).parent.parent).get(TORCH)):
        return ()
    files = re.findall(r"(?m)^torch\b(?!-)[^,]*,sha256=[^,]*", torch.read("RECORD"))  # without the installer's own
    return torch.version, *sorted(files)
