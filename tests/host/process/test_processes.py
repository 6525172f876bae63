"""Nothing outlives its step, and no result is lost, however the runner ends."""

import os
import signal
import sys
import time
import uuid
import xml.etree.ElementTree as ET

import psutil
import pytest

from tests.support import eventually

pytestmark = pytest.mark.slow
# A daemon in a session of its own, with no environment, that ignores SIGTERM and holds the step's stdout.
DAEMON = (
    "(setsid env -i bash -c 'trap \"\" TERM; touch up; exec -a MARK sleep 300' &); until [ -e up ]; do sleep 0.02; done"
)


@pytest.fixture
def mark():
    name = f"planrun-test-{uuid.uuid4().hex}"
    yield name
    for process in alive(name):
        process.kill()


def alive(mark):
    return [process for process in psutil.process_iter(["cmdline"]) if mark in (process.info["cmdline"] or ())]


def start(project, plan, *arguments):
    project.write("plan.yaml", plan)
    return project.start("run", "plan.yaml", "--out", "out", "--backend", "cpu", *arguments, start_new_session=True)


def hanging_plan(mark):
    return f"""
        checks:
          - {{id: quick, run: "true"}}
          - id: hangs
            needs: quick
            run: |
              echo so far
              {DAEMON.replace("MARK", mark)}
              sleep 300
          - {{id: never, needs: hangs, run: "true"}}
        teardown:
          - {{id: clean, run: touch cleaned}}
        """


def test_a_daemon_ends_with_its_step(project, mark):
    outcome = project.run(f"""
        checks:
          - id: starts
            run: |
              {DAEMON.replace("MARK", mark)}
          - {{id: gone, needs: starts, run: 'if grep -qs "^{mark}" /proc/*/cmdline; then exit 1; fi'}}
        """)
    assert outcome.statuses == {"starts": "passed", "gone": "passed"}


def test_a_time_out_ends_the_tree_and_keeps_the_output(project, mark):
    outcome = project.run(hanging_plan(mark).replace("needs: quick", "timeout: 2"))
    assert outcome.steps["hangs"]["message"] == "timed out after 2 s"
    assert "so far" in outcome.log("hangs").splitlines()
    assert (project.folder / "up").exists() and not alive(mark)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_ends_the_tree_and_tears_down(project, mark, number):
    runner = start(project, hanging_plan(mark))
    eventually(lambda: alive(mark))
    os.killpg(runner.pid, number)
    outcome = project.finish(runner)
    assert (outcome.code, outcome.red_cases) == (130, ["hangs", "planrun"])
    assert outcome.statuses == {"quick": "passed", "hangs": "error", "never": "blocked", "clean": "passed"}
    assert outcome.steps["hangs"]["output"] == "so far"
    assert not alive(mark)


def test_only_a_second_interrupt_stops_teardown(project):
    runner = start(
        project, "{checks: [{run: 'true'}], teardown: [{id: slow, run: touch up; sleep 2; touch on; sleep 300}]}"
    )
    for stage in ("up", "on"):
        eventually((project.folder / stage).exists)
        runner.send_signal(signal.SIGINT)
    outcome = project.finish(runner)
    assert (outcome.code, outcome.statuses["slow"]) == (130, "error")


def test_a_sigkill_leaves_no_process_and_a_red_report_with_what_had_finished(project, mark):
    runner = start(project, hanging_plan(mark))
    eventually(lambda: alive(mark))
    family = psutil.Process(runner.pid).children(recursive=True)
    eventually(lambda: 'name="quick"' in (project.folder / "out/junit.xml").read_text())
    os.killpg(runner.pid, signal.SIGKILL)
    outcome = project.finish(runner)
    eventually(lambda: not alive(mark) and not any(is_running(process) for process in family))
    assert outcome.red_cases == ["planrun"]
    assert (outcome.report["complete"], outcome.statuses) == (False, {"quick": "passed"})
    assert "so far" in (outcome.out / "logs/hangs.log").read_text().splitlines()


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("delay", [0, 0.05, 0.3, 0.55, 1.1])
def test_after_a_sigkill_at_any_moment_the_junit_file_is_whole_and_red(project, delay):
    old = project.write("out/junit.xml", '<testsuites name="planrun"/>')
    runner = start(project, f"checks: [{{run: [echo, x], matrix: {{n: {list(range(3000))}}}}}, {{run: sleep 300}}]")
    eventually(lambda: old.exists() and old.stat().st_size > len('<testsuites name="planrun"/>'))
    time.sleep(delay)
    runner.kill()
    project.finish(runner)
    assert "incomplete" in ET.parse(old).find(".//testcase[@name='planrun']/error").get("message")


def test_a_step_that_kills_its_supervisor_is_red_and_the_next_runs(project):
    outcome = project.run("checks: [{run: kill -9 $PPID; sleep 300}, {run: 'true'}]", "-j", "1")
    assert list(outcome.statuses.values()) == ["failed", "passed"]


def test_a_hung_python_step_shows_where(project):
    plan = """
        checks:
          - id: a
            timeout: 3
            python: |
              import time
              def wait_for_the_card():
                  time.sleep(300)
              wait_for_the_card()
        """
    outcome = project.run(plan, "--use-python", sys.executable)
    assert "line 3 in wait_for_the_card" in outcome.steps["a"]["output"]


def test_a_closed_console_costs_neither_teardown_nor_the_reports(project):
    runner = start(project, "{checks: [{run: sleep 0.3}], teardown: [{id: clean, run: 'true'}]}")
    runner.stdout.close()
    assert "Traceback" not in runner.stderr.read()
    assert runner.wait() == 0
    assert 'name="clean"' in (project.folder / "out/junit.xml").read_text()


def test_an_interrupt_before_any_step_ends_the_run_at_once(project, mark):
    hangs = project.write("python", f"#!/bin/bash\nexec -a {mark} sleep 300", executable=True)
    process = start(project, "{checks: [{run: 'true'}], teardown: [{run: touch cleaned}]}", "--use-python", hangs)
    eventually(lambda: alive(mark))
    process.send_signal(signal.SIGINT)
    outcome = project.finish(process)
    assert (outcome.code, outcome.red_cases, outcome.steps, alive(mark)) == (130, ["planrun"], {}, [])
    assert not (project.folder / "cleaned").exists()


def test_a_runner_without_standard_streams_runs_its_steps(project):
    project.launcher = ["bash", "-c", 'exec "$@" <&- >&- 2>&-', "bash", *project.launcher]
    outcome = project.run("checks: [{id: a, run: cat; echo printed}]")
    assert (outcome.code, outcome.steps["a"]["output"]) == (0, "printed")


def test_a_plan_can_come_through_a_pipe(project):
    project.launcher = ["bash", "-c", 'echo "checks: [{id: a, run: echo}]" | "$@"', "bash", *project.launcher]
    assert project.planrun("run", "/dev/stdin", "--out", "out", "--backend", "cpu").statuses == {"a": "passed"}
