"""What the tests of nox and tox share."""

import json
import os
import signal

from tests.support import Outcome, eventually

PLANS = {
    "good": """
        description: All is well
        tags: [quick, nightly]
        setup:
          - {id: prepare, run: echo prepared}
        checks:
          - {id: hello, run: echo hello}
    """,
    "bad": "checks: [{id: wrong, run: exit 3}]",
    "broken": "checks: [{run: echo, timout: 3}",
    "elsewhere": f"os: {'linux' if os.name == 'nt' else 'windows'}\nchecks: [run: echo]",
}
# Its teardown outlasts the half second after which nox and tox kill a child.
SLOW_PLAN = """
    checks:
      - {id: long, run: touch started; sleep 600}
    teardown:
      - {id: tidy, run: sleep 1; touch tidied}
"""
INTERRUPTS = {
    "ctrl-c": lambda process: os.killpg(process.pid, signal.SIGINT),  # a terminal signals the whole group
    "sigterm": lambda process: process.terminate(),
}


def write_plans(project, *names):
    for name in names or PLANS:
        project.write(f"plans/{name}.yaml", PLANS[name])


def results(project, plan):
    return Outcome(0, "", "", project.folder / "test-results" / plan)


def assert_teardown_survives(project, interrupt, *arguments):
    project.write("plans/slow.yaml", SLOW_PLAN)
    process = project.start(*arguments, start_new_session=True)
    eventually(lambda: (project.folder / "plans/started").exists() or process.poll() is not None, 180)
    INTERRUPTS[interrupt](process)
    outcome = project.finish(process)
    assert outcome.code != 0
    assert results(project, "slow").statuses == {"long": "error", "tidy": "passed"}, outcome
    assert (project.folder / "plans/tidied").exists()
    return outcome


def listed_sessions(project):
    return {session["session"]: session for session in json.loads(project.planrun("-l", "--json").stdout)}
