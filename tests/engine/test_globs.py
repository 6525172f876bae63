"""A search for files ends when its step must."""

from types import SimpleNamespace

import pytest

from planrun.engine.globs import paths_matching
from planrun.errors import StepEnded


def step_in(folder, interrupted=lambda: False):
    runtime = SimpleNamespace(out_dir=folder / "out", interrupts=SimpleNamespace(is_set=interrupted))
    return SimpleNamespace(cwd=folder, work_dir=folder / "own/work", runtime=runtime, timeout=3, seconds_left=3)


@pytest.mark.parametrize("ending", ["interrupted", "timed out after 3 s"])
def test_a_walk_ends_with_its_step(tmp_path, ending):
    def is_interrupted():
        asked.append(True)
        step.seconds_left = 0
        return ending == "interrupted" and len(asked) > 1

    asked = []
    step = step_in(tmp_path, is_interrupted)
    with pytest.raises(StepEnded, match=f"{ending} while looking for files"):
        paths_matching("**/*.xml", step)


def test_files_are_still_found_after_an_interrupt_and_under_their_own_names(project):
    wanted = project.write("run1/a.log", "")
    for unwanted in (".git/b.log", "out/c.log", "own/work/d.log"):
        project.write(unwanted, "")
    (project.folder / "latest").symlink_to("run1")
    step = step_in(project.folder, lambda: True)
    assert paths_matching("**/*.log", step) == [wanted]
    assert paths_matching("**/out/*.log", step) == []
    assert paths_matching("out/*.log", step) == [project.folder / "out/c.log"]
