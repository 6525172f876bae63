"""An exception of the worker's own is an `error`, and one of the stack under test is a failure."""

import pytest

from tests.steps.shared_imports import sharing_the_import_of

FAKE_TORCH = {
    "lacks what the worker uses": ("", "error"),
    "fails in Python": ("raise OSError('libamdhip64.so: cannot open shared object file')", "xfailed"),
}


@pytest.mark.parametrize(("source", "status"), FAKE_TORCH.values(), ids=FAKE_TORCH)
def test_xfail_excuses_the_stack_and_not_the_worker(project, source, status):
    project.write("site/torch/__init__.py", source)
    plan = "checks: [{id: torch, torch: {}, xfail: known, env: {PYTHONPATH: '${{ plan_dir }}/site'}}]"
    step = project.run_with_torch(plan).steps["torch"]
    assert step["status"] == status
    assert ("planrun's worker broke" in step["message"]) == (status == "error")


@pytest.mark.slow
def test_the_message_has_the_exceptions_own_line(project):
    project.write("site/dataclasses.py", "raise RuntimeError('before the task')")
    plan = """
        checks:
          - {id: early, torch: {}, env: {PYTHONPATH: '${{ plan_dir }}/site'}}
          - id: no-exception-class
            function: {code: "def f(): raise KeyboardInterrupt('stop')", call: f(), equals: {result: "1"}}
          - id: chained
            function: {code: "def f(): raise ValueError('own') from KeyError()", call: f(), equals: {result: "1"}}
    """
    with sharing_the_import_of("for_checks"):
        outcome = project.run_with_torch(plan)
    assert {name: step["message"] for name, step in outcome.steps.items()} == {
        "early": "RuntimeError: before the task",
        "no-exception-class": "`f()` raised KeyboardInterrupt: stop (`code`, line 1)",
        "chained": "`f()` raised ValueError: own (`code`, line 1)",
    }
