"""A step's `xfail` excuses the failure that it is about, and no other."""

import json
import sys

import pytest

pytestmark = pytest.mark.slow
CRASH = {"python": "import ctypes; ctypes.string_at(0)"}
FAILURES = {  # each with the text that excuses it
    "crash": (CRASH, "SIGSEGV"),
    "relayed-crash": ({"run": "sh -c 'kill -ABRT $$'; echo on"}, "SIGABRT"),
    "hang": ({"run": "sleep 300", "timeout": 0.3}, "timed out"),
    "import": ({"python": "import tocrh"}, "ModuleNotFoundError"),
    "name": ({"run": "python3 -c 'pritn(1)'"}, "NameError"),
    "attribute": ({"python": "import os; os.cpu_cuont()"}, "AttributeError"),
    "launcher": ({"python": "import subprocess; subprocess.check_call('kill -ABRT $$', shell=True)"}, "SIGABRT"),
    "own-time-out": ({"run": "timeout 0.1 sleep 300"}, "exited with code 124"),
    "script": ({"run": "python3 trian.py"}, "exited with code 2"),
    "suite": ({"run": [sys.executable, "-m", "pytest", "tets.py"]}, "exited with code 4"),
    "module": ({"run": "python3 -m pytset"}, "ModuleNotFoundError"),
}
WRONG_VALUES = {
    "assert": {"python": "assert 1 + 1 == 3"},
    "raised": {"python": "raise RuntimeError('HIP error: invalid device function')"},
    "code": {"run": "exit 3"},
    "metric": {"run": "echo 5", "expect": {"metrics": {"n": {"pattern": "{number}", "min": 9}}}},
}


def run(project, steps):
    return project.run(json.dumps({"checks": [{"id": name, **step} for name, step in steps.items()]}))


def test_a_reason_excuses_a_wrong_result_but_no_crash_hang_or_typo(project):
    steps = {name: step for name, (step, _) in FAILURES.items()} | WRONG_VALUES
    outcome = run(project, {name: {**step, "xfail": "fp8"} for name, step in steps.items()})
    assert outcome.statuses == dict.fromkeys(FAILURES, "failed") | dict.fromkeys(WRONG_VALUES, "xfailed")
    for name, (_, text) in FAILURES.items():
        assert f'`xfail: {{reason: "fp8", message: "{text}"}}`' in outcome.steps[name]["details"]


def test_a_message_excuses_just_the_failures_that_hold_it(project):
    steps = {name: {**step, "xfail": {"reason": "known", "message": text}} for name, (step, text) in FAILURES.items()}
    steps["another"] = {"run": "exit 3", "xfail": {"reason": "known", "message": ["SIGSEGV", "timed out"]}}
    steps["mended"] = {"run": "true", "xfail": {"reason": "known", "message": "SIGSEGV"}}
    steps["not-here"] = {**CRASH, "xfail": {"reason": "", "message": "SIGSEGV"}}
    outcome = run(project, steps)
    red = {"another": "failed", "mended": "xpassed", "not-here": "failed"}
    assert outcome.statuses == dict.fromkeys(FAILURES, "xfailed") | red
    assert outcome.steps["another"]["details"] == "`xfail` expects 'SIGSEGV' or 'timed out'"


def test_a_reason_excuses_a_wrong_function_but_not_one_that_hangs_on_exit_or_has_a_typo(project, monkeypatch):
    monkeypatch.setattr("planrun.steps.worker_process._EXIT_GRACE_SECONDS", 2)
    outcome = project.run_with_torch(
        """
        x-check: &check {args: [{name: x, shape: [4], fill: randn}], equals: {result: 2 * x}}
        checks:
          - {id: wrong, xfail: known, function: {<<: *check, call: 3 * x}}
          - {id: typo, xfail: known, function: {<<: *check, call: x.dobule()}}
          - id: hangs
            xfail: known
            env: {PLANRUN_NO_FORK: "1"}
            function: {<<: *check, call: 2 * x, code: "import atexit, time; atexit.register(time.sleep, 300)"}
        """
    )
    assert (outcome.statuses["wrong"], outcome.red) == ("xfailed", ["typo", "hangs"]), outcome
    assert "excuses a hang only if" in outcome.steps["hangs"]["details"]
