"""A search for files ends when its step must."""

import math
import os
import time

import pytest

from planrun.engine.globs import paths_matching
from planrun.errors import StepEnded
from tests.engine.contexts import runtime_in, step_of


@pytest.mark.parametrize("ending", ["interrupted", "timed out after 3 s"])
def test_a_walk_ends_with_its_step(tmp_path, ending, monkeypatch):
    def realpath(path):
        """The walk has begun."""
        if ending == "interrupted":
            runtime.interrupts.count = 1
        else:
            monkeypatch.setattr(time, "monotonic", lambda: math.inf)
        return str(path)

    runtime = runtime_in(tmp_path)
    step = step_of(runtime, 3)
    monkeypatch.setattr(os.path, "realpath", realpath)
    with pytest.raises(StepEnded, match=f"{ending}, while looking for files"):
        paths_matching("**/*.xml", step)


def test_files_are_still_found_after_an_interrupt_and_under_their_own_names(project):
    wanted = project.write("run1/a.log", "")
    for unwanted in (".git/b.log", "out/c.log", "own/work/d.log"):
        project.write(unwanted, "")
    (project.folder / "latest").symlink_to("run1")
    runtime = runtime_in(project.folder)
    runtime.interrupts.count = 1
    step = step_of(runtime)
    assert paths_matching("**/*.log", step) == [wanted]
    assert paths_matching("**/out/*.log", step) == []
    assert paths_matching("out/*.log", step) == [project.folder / "out/c.log"]
