"""Which checks of one run share a build. Each setup.py here leaves a line in a file whenever it runs."""

import sys

import pytest
import yaml

from tests.steps.checks.running import assert_ended, need_host_compiler
from tests.steps.checks.test_extension_folders import MODULE
from tests.support import Project

pytestmark = pytest.mark.slow

SETUP = """
    import os, pathlib, time
    from setuptools import Extension, setup
    runs = pathlib.Path({runs!r})
    with runs.open("a") as file:
        file.write("ran\\n")
    is_first = len(runs.read_text().split()) == 1
    {before}
    setup(name="x", ext_modules=[Extension("top", ["m.cpp"])])
"""
FOLDERS = {
    "plain": "time.sleep(1)",  # long enough for another check to come and wait
    "broken": "",
    "changed": "",
    "edited-by-a-call": "",
    "by-environment": "",
    "flaky": "assert not is_first",
    "dies": "is_first and os._exit(3)",
}
EDITOR = """
    import pathlib, top
    def twice(n):
        factor = pathlib.Path("factor.txt")
        result = n * int(factor.read_text())
        factor.write_text("3")
        return result
"""


def check(name, folder, call="top.twice", **keys):
    call = {"path": folder, "call": call, "args": [{"name": "n", "value": 21}], "equals": {"result": "2 * n"}}
    return {"id": name, "extension": call, **keys}


def write_folder(project, name, before=""):
    project.write(f"{name}/setup.py", SETUP.format(runs=str(project.folder / f"{name}.runs"), before=before))
    project.write(
        f"{name}/m.cpp", "int broken = never_declared;" if name == "broken" else MODULE.replace("NAME", "top")
    )


def builds(project, name):
    return len((project.folder / f"{name}.runs").read_text().split())


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    need_host_compiler(python_headers=True)
    project = Project(tmp_path_factory.mktemp("shared"))
    for name, before in FOLDERS.items():
        write_folder(project, name, before)
    project.write("edited-by-a-call/factor.txt", "2")
    project.write("edited-by-a-call/editor.py", EDITOR)
    return project


@pytest.fixture(scope="module")
def outcome(project):
    edit = "import pathlib; m = pathlib.Path('changed/m.cpp'); m.write_text(m.read_text().replace('Add', 'Multiply'))"
    checks = [
        *(check(f"{folder}-{n}", folder) for folder in ("plain", "broken", "dies") for n in (1, 2)),
        check("plain-later", "plain", needs=["plain-1"]),
        check("before", "changed"),
        {"id": "edit", "needs": ["before"], "python": edit},
        check("after", "changed", needs=["edit"]),
        *(check(f"environment-{n}", "by-environment", env={"CHOICE": str(n)}) for n in (1, 2)),
        check("edits", "edited-by-a-call", "editor.twice"),
        check("edits-later", "edited-by-a-call", "editor.twice", needs=["edits"]),
        check("flaky", "flaky", retries=1),
    ]
    return project.run_with_torch(yaml.safe_dump({"checks": checks}), "-j", "2")


def test_checks_of_one_folder_share_a_build(project, outcome):
    for step in ("plain-1", "plain-2", "plain-later"):
        assert_ended(outcome, step, "passed")
    assert builds(project, "plain") == 1
    assert "shares the build of the step plain-" in outcome.log("plain-later")


def test_only_the_check_that_builds_copies_the_folder(project, outcome):
    copies = [path for path in project.folder.rglob("setup.py") if "plain.runs" in path.read_text()]
    assert len(copies) == 2  # with the original
    assert sorted(path.name for path in (project.folder / "plain").iterdir()) == ["m.cpp", "setup.py"]


def test_a_failed_build_is_red_for_each_in_the_same_words(project, outcome):
    assert_ended(outcome, "broken-1", "failed", "never_declared")
    assert_ended(outcome, "broken-2", "failed", outcome.steps["broken-1"]["message"])
    assert all("int broken" in outcome.log(step) for step in ("broken-1", "broken-2"))
    assert builds(project, "broken") == 1


def test_a_folder_that_a_step_changed_is_built_again(outcome):
    assert_ended(outcome, "before", "passed")
    assert_ended(outcome, "after", "failed", "441")


def test_a_check_that_edits_a_file_spoils_neither_a_later_one_nor_the_original(project, outcome):
    assert_ended(outcome, "edits-later", "passed")
    assert (project.folder / "edited-by-a-call/factor.txt").read_text() == "2"


def test_another_environment_has_a_build_of_its_own(project, outcome):
    assert builds(project, "by-environment") == 2


def test_a_retry_builds_again(outcome):
    assert_ended(outcome, "flaky", "passed")


def test_the_build_falls_to_the_next_check_when_its_own_dies(outcome):
    assert sorted(outcome.statuses[f"dies-{n}"] for n in (1, 2)) == ["failed", "passed"]


@pytest.mark.skipif(sys.platform == "win32", reason="the same code, and slow under Wine")
def test_the_files_decide_and_nothing_is_kept_between_runs(tmp_path):
    """Here setup.py itself changes the original folder, so no step comes between the two checks."""
    need_host_compiler(python_headers=True)
    project = Project(tmp_path)
    write_folder(project, "own", f"pathlib.Path({str(tmp_path / 'own' / 'note.h')!r}).write_text('new')")
    plan = yaml.safe_dump({"checks": [check("first", "own"), check("second", "own", needs=["first"])]})
    for expected in (2, 3):
        assert project.run_with_torch(plan, "--reuse").code == 0
        assert builds(project, "own") == expected
