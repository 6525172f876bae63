"""What a step kind is."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, cast

from planrun.engine.context import StepContext, StepView
from planrun.plan.model import Step


@dataclass(frozen=True)
class StepKind:
    """A name, a JSON Schema fragment for the value under that key, and a function.

    `run` passes by returning, with a line to show if it likes. Otherwise it raises StepFailed, StepError or
    StepSkipped. The schema's types decide what a YAML scalar means, and its defaults are filled in.
    """

    name: str
    schema: Mapping[str, Any]
    run: Callable[[StepContext], str | None]
    # Schemas of the keys that may stand beside the kind's own, such as `expect`.
    options: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    # Finds what the schema cannot, given the value, the options and the plan's `os` (or None). It is called when the
    # plan loads if all of the value is known by then, and otherwise when the step starts.
    check: Callable[[Any, Mapping[str, Any], str | None], Iterable[str]] | None = None
    # The commands that --dry-run shows. It must work on any machine, and touch nothing.
    preview: Callable[[StepView], Iterable[str]] | None = None
    # The outputs that it sets, besides those that an `outputs` option names. None means that they are not known ahead.
    # One named `python` says that it makes the interpreter under test, and so may follow several.
    outputs: tuple[str, ...] | None = None
    prepares: bool = False  # a pass does not count as a passed check
    read_only: bool = False  # it installs nothing, so a torch imported before it is still the right one after it
    uses_gpu: bool = False  # it opens a GPU context, and so counts against the GPU's memory
    builds: bool = False  # it compiles for long: started first, and given a share of the cores
    alone_with: tuple[str, ...] = ()  # keys of its value, with any of which no other step may share its GPU
    compiles_with: tuple[str, ...] = ()  # keys of its value, with any of which it uses torch.compile: started first


def kind_of(step: Step) -> StepKind:
    """Return a step's StepKind. The loader stores it under a narrower type."""
    return cast(StepKind, step.shape)


def compiles(step: Step) -> bool:
    """Return whether a step may use torch.compile."""
    return any(map(step.may_have, kind_of(step).compiles_with))
