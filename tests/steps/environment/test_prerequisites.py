"""What only Windows can lack. tests/shipped_plans has Linux's."""

import pytest

from tests.support import WINDOWS

pytestmark = [pytest.mark.portable, pytest.mark.skipif(not WINDOWS, reason="runs on Windows, and in `nox -s wine`")]
PLAN = """
setup: [{venv: {}}, {id: lacks, prerequisites: {}}]
checks: [{extension: {path: ., call: a.b, equals: {result: "1"}}}]
"""


def test_a_deep_venv_and_no_visual_studio_are_told_together(project):
    nowhere = dict.fromkeys(("PROGRAMFILES", "PROGRAMFILES(X86)", "PROGRAMW6432", "PATH"), str(project.folder))
    outcome = project.run(PLAN, backend="rocm", env={**nowhere, "PLANRUN_SCRATCH": "deep" * 10})
    assert outcome.red == ["lacks"], outcome
    step = outcome.steps["lacks"]
    assert "ROCm's limit is 78" in step["message"]
    assert "Visual Studio's C++ tools" in step["message"]
    assert "PLANRUN_SCRATCH" in step["hints"][0]["remedy"]
