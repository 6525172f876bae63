"""A folder of plans as nox and tox see it: one named entry for each."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from planrun.host import OS_NAME
from planrun.pipeline.plans import find_plans, summarize
from planrun.resources import DOCTOR_PLAN

INVOKED_AS = "PLANRUN_INVOKED_AS"


class PlanEntry(NamedTuple):
    name: str
    path: Path
    description: str
    tags: tuple[str, ...]
    runs_here: bool
    displaced_from: str  # the name that it would have had, if the project uses that for something else

    def command(self, root: Path) -> list[str]:
        """Return the arguments of planrun that run the plan, in the folder `root`."""
        if self.path.resolve() == DOCTOR_PLAN:
            return ["doctor"]  # which chooses the environment to examine
        return ["run", str(self.path.relative_to(root) if self.path.is_relative_to(root) else self.path)]


def entries(folder: Path, is_taken: Callable[[str], bool]) -> Iterator[PlanEntry]:
    """Yield an entry for each plan. A broken one is listed too: running it says what is wrong."""
    used: set[str] = set()
    for path in find_plans(folder):
        plan = summarize(path)
        # Both tools split a selection at commas and spaces, and tox makes a folder of the name.
        wanted = re.sub(r"[^\w.]+", "-", plan.name).strip("-.") or "plan"
        taken = is_taken(wanted)
        first = name = f"planrun-{wanted}" if taken else wanted
        numbers = itertools.count(2)
        while name in used:
            name = f"{first}_{next(numbers)}"
        used.add(name)
        description = " ".join(plan.description.split()) or f"Run the plan {folder.name}/{path.name}"
        runs_here = plan.os in (None, "", OS_NAME)
        yield PlanEntry(name, path, description, tuple(plan.tags), runs_here, displaced_from=wanted if taken else "")
