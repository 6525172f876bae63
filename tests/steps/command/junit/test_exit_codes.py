"""When expected failures excuse an exit code: the last command wrote the report, and the suite ran to its end."""

import json
import sys

import pytest

from tests.host.support import on_windows, pwsh
from tests.steps.command.junit.pytest_server import WITH_PYTEST_SERVER
from tests.support import Project

pytestmark = pytest.mark.slow
# Any runner will do to judge a script, and this one is quick.
SUITE = """
    import sys
    with open(sys.argv[1], "w") as file:
        file.write('<testsuite><testcase name="fp8"><failure/></testcase><testcase name="ok"/></testsuite>')
    sys.exit(1)
    """
BASH = {
    "alone": ("SUITE", True),
    "after-others": ("mkdir -p d\ncd $_\ntest ${PWD##*/} = d\ncd ..; true && SUITE", True),
    "comments": ("# first\nSUITE  # a; b && c\n\n# the end", True),
    "continued": ("SUITE \\\n  -k 'a; b && (c | d)' \"$(echo 1; echo 2)\" >/dev/null 2>&1", True),
    "with-a-value": ("true\nSUITE ${{ backend }}", True),
    "here-document": ("cat >/dev/null <<EOF\nit's; here\nEOF\nSUITE <<EOF\na && b\nEOF", True),
    "piped": ("SUITE 2>&1 | tee /dev/null", True),
    "subshell": ("(cd . && SUITE)", True),
    "conditional": ("if true; then\n  A=1 SUITE\nfi", True),
    "or-exit": ("SUITE || exit $?", True),
    "timed": ("set -ux\ntime SUITE", True),
    "exec": ("true\nexec SUITE", True),
    "cleaned-up": ("tidy() { true; true; }\ntrap tidy EXIT\nSUITE", True),
    "second-suite": ("SUITE || true\nSUITE again", True),
    "and-more": ("SUITE && true", False),
    "later-command-names-the-file": ("SUITE\nfalse\ncp REPORT saved.xml", False),
    "ignored-and-another-fails": ("SUITE || true\ngrep -q absent REPORT", False),
    "or-another-fails": ("SUITE || grep -q absent REPORT", False),
    "pipe-fails": ("SUITE | grep -q absent", False),
    "twice": ("SUITE\nexport MODE=2\nSUITE", False),
    "loop": ("for n in 1 2; do SUITE; done", False),
    "function": ("main() { SUITE; true; }\nmain", False),
    "function-ends-in-it": ("tests() { SUITE; }\nmain() { echo; tests; }\nset -u\nmain", True),
    "function-into-pipe": ("main() { echo; SUITE; }\nmain | cat", True),
    "function-into-pipe-and-more": ("main() { SUITE; true; }\nmain | cat", False),
    "function-whose-pipe-fails": ("main() { SUITE | grep absent; }\nmain", False),
    "function-twice": ("tests() { SUITE; }\ntests\ntests", False),
    "first-branch": ("if true; then SUITE; elif false; then echo; else echo 2; fi", True),
    "first-branch-and-more": ("if true; then SUITE; else echo; fi\ntrue", False),
    "second-branch-and-more": ("if false; then SUITE; else SUITE; true; fi", False),
    "first-case": ("case a in a) SUITE;; b) echo;; esac", True),
    "first-case-and-more": ("case a in a) SUITE;; b) echo;; esac\ntrue", False),
    "inner-shell": ('bash -c "cd . && SUITE"', True),
    "inner-shell-and-more": ('bash -c "SUITE && true"', False),
    "subshell-and-more": ("(SUITE && true)", False),
    "not-found": ("SUITE || true\nno-such-program REPORT", False),
}
CALL = "[sys.executable, '-S', 'suite.py', 'REPORT']"
PYTHON = {
    "exit": (f"sys.exit(subprocess.call({CALL}))", True),
    "check": (f"if __name__ == '__main__':\n    subprocess.run({CALL}, check=True)", True),
    "raises": (f"subprocess.run({CALL})\nassert 'absent' in open('REPORT').read()", False),
    "raises-at-once": (f"print(1 / (subprocess.call({CALL}) - 1))", False),
    "own-code": (f"subprocess.run({CALL})\nsys.exit(1)", False),
    "early": (f"subprocess.run({CALL}, check=True)\nprint('REPORT')", False),
    "function": (f"def main():\n    subprocess.run({CALL}, check=True)\n    print(1)\nmain()", False),
}
CMD = {
    "alone": ("SUITE", True),
    "after-others": ("echo REPORT\ncd . && SUITE\nrem the end", True),
    "and-more": ("SUITE && echo REPORT", False),
    "ignored-and-another-fails": ('SUITE || echo ignored\n"${{ python }}" -Sc "raise SystemExit(1)" REPORT', False),
    "loop": ("for %%n in (1 2) do SUITE", False),
}
POWERSHELL = {
    "after-others": ("echo REPORT\nSUITE\n# the end", True),
    "chained": ("cd . && SUITE", True),
    "and-more": ("SUITE && echo REPORT", False),
    "function": ("function main { SUITE; echo 1 }\nmain", False),
}
TESTS = """
    import pytest
    def test_ok(): pass
    def test_fp8(): assert 0
    def test_quit(): pytest.exit("no GPU", 1)
    def test_real_bug(): assert 0
    """
PYTEST = {
    "last-test": ("-qq -k 'ok or fp8'", "passed", "1 passed, 1 xfailed"),
    "into-a-file": ("-k 'ok or fp8' > log.txt", "passed", "1 passed, 1 xfailed"),
    "dash-x": ("-x", "failed", "stopped early (stopping after 1 failures)"),
    "from-the-settings": ("-o addopts=--maxfail=1 -qq --color=yes", "failed", "stopped early"),
    "code-ignored": ("-x || true", "failed", "stopped early"),
    "dash-x-into-a-file": ("-qx > log.txt", "failed", "stopped early, as -qx asks"),
    "dash-x-and-more-letters": ("-xrA > log2.txt", "failed", "stopped early, as -xrA asks"),
    "dash-x-through-a-filter": ("-x | tail -1", "failed", "stopped early, as -x asks"),
    "dash-x-of-another-command": ("-k 'ok or fp8' | grep -x -v nothing > log3.txt", "passed", "1 passed, 1 xfailed"),
    "stepwise": ("--sw || true", "failed", "stopped early (Interrupted: Test failed"),
    "exit": ("", "failed", "pytest stopped in the middle of a test"),
    "exit-into-a-file": ("> /dev/null", "failed", "pytest stopped in the middle of a test"),
    "ini-into-a-file": ("sub > /dev/null", "failed", "stopped early, as -x in sub/pytest.ini asks"),
}


def run_scripts(project, scripts, suite, kind="run", before="", **keys):
    """Give whether each script's exit code was excused."""
    project.write("suite.py", SUITE)
    steps = [
        {
            "id": name,
            kind: before + script.replace("SUITE", suite).replace("REPORT", f"{name}.xml"),
            "junit": {"path": f"{name}.xml", "xfail": "fp8"},
            **keys,
        }
        for name, (script, _) in scripts.items()
    ]
    outcome = project.run(json.dumps({"checks": steps}), "--use-python", sys.executable)
    assert all(len(step["cases"]) == 2 for step in outcome.steps.values()), outcome
    return {name: status == "passed" for name, status in outcome.statuses.items()}


def excused(scripts):
    return {name: is_excused for name, (_, is_excused) in scripts.items()}


def test_in_bash(project):
    assert run_scripts(project, BASH, "python -S suite.py REPORT") == excused(BASH)


def test_in_python(project):
    assert run_scripts(project, PYTHON, "", kind="python", before="import subprocess, sys\n") == excused(PYTHON)


@pytest.mark.parametrize("shell", [pytest.param("cmd", marks=on_windows)])
def test_in_cmd(project, shell):
    assert run_scripts(project, CMD, '"${{ python }}" -S suite.py REPORT', shell=shell) == excused(CMD)


def test_in_powershell(project):
    project.env["PATH"] += f":{pwsh().rpartition('/')[0]}"
    assert run_scripts(project, POWERSHELL, "python -S suite.py REPORT", shell="pwsh") == excused(POWERSHELL)
    assert project.run("checks: [{run: no-such-program, shell: pwsh, xfail: known}]").red == ["run-1"]


@pytest.fixture(scope="module")
def with_pytest(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("pytest"))
    project.write("test_suite.py", TESTS)
    project.write("sub/check_suite.py", TESTS)
    project.write("sub/pytest.ini", "[pytest]\naddopts = -x\npython_files = check_*.py")
    steps = [
        {
            "id": name,
            "run": f"python -m pytest --junitxml {name}.xml {options}",
            "junit": {"path": f"{name}.xml", "xfail": "*fp8"},
        }
        for name, (options, *_) in PYTEST.items()
    ]
    return project.run(json.dumps({**WITH_PYTEST_SERVER, "checks": steps}), "--use-python", sys.executable)


@pytest.mark.parametrize("name", PYTEST)
def test_pytest_must_have_run_to_its_end(with_pytest, name):
    step = with_pytest.steps[name]
    assert step["status"] == PYTEST[name][1], step
    assert PYTEST[name][2] in step["message"]


def test_a_stop_that_no_output_shows_is_found_in_the_options(project):
    """A stand-in writes the report, which ends at an expected failure."""
    report = '<testsuite name="pytest"><testcase name="ok"/><testcase name="fp8"><failure/></testcase></testsuite>'
    project.write("bin/pytest", f"#!/bin/sh\necho '{report}' > r.xml; exit 1", executable=True)
    call = "pytest --junitxml r.xml"
    toml = '[tool.pytest.ini_options]\naddopts = [\n  "-q",  # not -x\n  "%s",\n]\n[tool.other]\nargs = "-x"'
    cases = {
        "toml": (call, {"pyproject.toml": toml % "--maxfail=1"}, "--maxfail=1 in toml/pyproject.toml"),
        "cfg": (call, {"setup.cfg": "[tool:pytest]\naddopts =\n  -q\n  -vx\n"}, "-vx in cfg/setup.cfg"),
        "named": (f"{call} -c ci.ini", {"ci.ini": "[pytest]\naddopts=--exitfirst"}, "--exitfirst in named/ci.ini"),
        "variable": (f"PYTEST_ADDOPTS=-x {call}", {}, "-x in PYTEST_ADDOPTS"),
        "hidden": (f"A=-q; {call} $A", {}, "let the runner print"),
        "wrapper": ("echo pip install pytest; sh run.sh", {"run.sh": f"{call} -x"}, "let the runner print"),
        "hook": (call, {"conftest.py": "config.option.maxfail = 1"}, "let the runner print"),
        "far-off": (call, {"pyproject.toml": toml % "--maxfail=5"}, "1 passed, 1 xfailed"),
        "a-value": (call + " -k ${{ env.K || 'not slow' }}", {}, "1 passed, 1 xfailed"),
        "at-its-end": (f"echo '.F [100%]'; A=-q; {call} $A", {}, "1 passed, 1 xfailed"),
        "overruled": (f"{call} --maxfail 0", {"tox.ini": "[pytest]\naddopts = -x"}, "1 passed, 1 xfailed"),
        "comment": (call, {"pytest.ini": "[pytest]\n# addopts = -x\naddopts = -rx\nb = -x"}, "1 passed, 1 xfailed"),
    }
    steps = []
    for name, (script, files, _) in cases.items():
        for file, text in {"empty": "", **files}.items():
            project.write(f"{name}/{file}", text)
        steps.append({"id": name, "cwd": name, "run": script, "junit": {"path": "r.xml", "xfail": "fp8"}})
    outcome = project.run(json.dumps({"checks": steps}), env={"PATH": f"{project.folder}/bin:{project.env['PATH']}"})
    for name, (*_, said) in cases.items():
        assert said in outcome.steps[name]["message"], name
    assert sorted(outcome.red) == sorted(list(cases)[:7]) and not outcome.report["warnings"]


def test_what_else_a_runner_says_of_its_exit_code(project):
    project.write("suite.py", SUITE)
    outcome = project.run("""
        checks:
          - matrix:
              says:
                - {name: resumed, lines: "! stopping after 1 failures !\\nstepcurrent: skipping 1 already run items."}
                - {name: coverage, lines: "FAIL Required test coverage of 90% not reached. Total coverage: 50.00%"}
            run: echo ${{ matrix.says.lines }}; ${{ python }} suite.py r.xml
            junit: {path: r.xml, xfail: fp8}
        """)
    assert list(outcome.statuses.values()) == ["passed", "failed"]


def test_a_steps_own_xfail_excuses_no_command_that_could_not_be_run(project):
    project.write("data.txt", "not a program")
    outcome = project.run("""
        checks:
          - {id: typo, run: pyhton test.py, xfail: driver bug}
          - {id: piped, run: pyhton test.py | cat, xfail: driver bug}
          - {id: not-executable, run: ./data.txt, xfail: driver bug}
          - {id: list, run: [pyhton], xfail: driver bug}
          - {id: wrong-path, run: "true", junit: {path: none.xml}, xfail: driver bug}
          - {id: fails, run: exit 1, xfail: driver bug}
          - {id: crashes, run: kill -SEGV $$, junit: {path: none.xml}, xfail: driver bug}
        """)
    assert outcome.red == ["typo", "piped", "not-executable", "list", "wrong-path", "crashes"]
    assert outcome.statuses["fails"] == "xfailed"
