"""A plan's patterns are the `regex` package's, and none can hold up a run."""

import json
import signal
import subprocess
import sys

import pytest

from tests.support import WINDOWS, eventually

pytestmark = pytest.mark.slow
SLOW = "^(a|aa)+$"
TEXT = "a" * 90 + "!"


@pytest.mark.portable
def test_every_slow_pattern_ends_at_the_time_out_and_the_other_steps_run(project):
    say, seconds = f"echo {TEXT}", 5 if WINDOWS else 2
    if WINDOWS:
        slow = {"python": {"python": f"print('{TEXT}')", "expect": {"stdout": {"matches": SLOW}}}}
    else:
        slow = {
            "matches": {"run": say, "expect": {"stdout": {"matches": SLOW}}},
            "metric": {"run": say, "expect": {"metrics": {"m": {"pattern": SLOW}}}},
            "output": {"run": say, "outputs": {"o": {"pattern": SLOW}}},
            "probe": {"probe": {"tool": "echo", "args": [TEXT], "version_pattern": SLOW}},
            "server": {"run": f"{say}; sleep 300", "background": {"ready": {"stdout": SLOW}}},
            "flood": {"run": f"yes {TEXT}", "expect": {"stdout": {"matches": SLOW}}},
            "words": {"run": "echo " + "word " * 20 + "!", "expect": {"stdout": {"matches": r"^(\w+\s*)+$"}}},
        }
    checks = [{"id": name, "timeout": seconds, **step} for name, step in slow.items()]
    checks += [
        {"id": "fast", "python": "print('1,050.5 ms')", "expect": {"metrics": {"m": {"pattern": "{number} ms$"}}}},
        {"id": "up", "python": "import time; print('up'); time.sleep(300)", "background": {"ready": {"stdout": "u."}}},
    ]
    plan = {"checks": checks, "teardown": [{"id": "bye", "python": "pass"}]}
    outcome = project.run(json.dumps(plan), "--use-python", sys.executable, "-j", max(2, len(slow)))
    assert outcome.red == [*slow] and outcome.statuses["bye"] == "passed", outcome
    assert outcome.steps["fast"]["metrics"] == {"m": 1050.5}
    for name in slow.keys() - {"words"}:
        assert outcome.steps[name]["message"] == f"timed out after {seconds} s while searching stdout for '{SLOW}'"


def test_sigterm_ends_a_slow_pattern_and_teardown_runs(project):
    check = {"id": "slow", "run": f"echo {TEXT}", "expect": {"stdout": {"matches": SLOW}}}
    project.write("plan.yaml", json.dumps({"checks": [check], "teardown": [{"id": "bye", "run": "true"}]}))
    process = project.start("run", "plan.yaml", "--out", "out", "--backend", "cpu")
    try:
        eventually((project.folder / "out/logs/slow.log").exists)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.5)
        process.send_signal(signal.SIGTERM)
        process.wait(60)
    finally:
        process.kill()
    outcome = project.finish(process)
    assert outcome.statuses == {"slow": "error", "bye": "passed"}
    assert outcome.steps["slow"]["message"].startswith("interrupted")


def test_number_works_in_every_pattern_and_a_search_that_takes_a_while_ends(project):
    outcome = project.run(f"""
        checks:
          - id: server
            run: echo up in 1.5e-2 s; sleep 300
            background: {{ready: {{stdout: "in {{number}} s"}}}}
            outputs: {{took: {{pattern: ".*{{number}} s"}}}}
          - id: slowly
            run: echo {"a" * 29}!; echo aa; printf 'at 1\\rat 2\\r'
            expect: {{stdout: {{matches: ["{SLOW}", "at {{number}}"]}}}}
            outputs: {{at: {{pattern: "^at {{number}}"}}}}
        """)
    assert [step["outputs"] for step in outcome.report["steps"]] == [{"took": "1.5e-2"}, {"at": "2"}]
    assert outcome.code == 0


def test_a_pattern_is_checked_by_the_package_that_runs_it(project):
    plan = "checks: [{run: echo a 12, expect: {metrics: {m: {pattern: '%s', min: 12}}}}]"
    assert project.run(plan % r"\p{L} (?<value>[[:digit:]]+)").code == 0
    assert "plan.yaml:1:59: invalid regular expression" in project.validate(plan % r"\p{Nothing}").text
