"""`run`, `python` and `probe`, and all that `expect` offers, green and red."""

import sys

import pytest

from tests.support import Project

SPAWNS = """python: |
  import multiprocessing
  def work(): print("child sees", ${{ backend }})
  if __name__ == "__main__":
      with multiprocessing.get_context("spawn").Pool(1) as pool: pool.apply(work); pool.close(); pool.join()"""
# Each step, with its status and a part of its message or output.
CASES = {
    "run: echo a; false; echo b": ("failed", "exited with code 1"),
    "run: false | cat": ("failed", "exited with code 1"),
    "run: x=$(false; echo y)": ("failed", "exited with code 1"),
    "run: x=$(false; echo y); echo $x\nchecked: false": ("passed", "y"),
    "run: false; echo y\nchecked: false": ("failed", "exited with code 1"),
    "run: [echo, '$HOME; *']": ("passed", "$HOME; *"),
    "run: [no-such-program]": ("error", "no-such-program was not found on PATH"),
    "run: [./plan.yaml]": ("error", "is not executable"),
    "run: [./garbage]": ("error", "Exec format error"),
    "run: [./tool]\ncwd: ${{ work_dir }}": ("error", "./tool does not exist in /"),
    "run: [./crlf]": ("error", "#! line"),
    "run: 'true'\nenv: {PATH: 'x:$PATH'}": ("error", "PATH is x:$PATH"),
    "python: assert False\nenv: {PYTHONOPTIMIZE: 1}": ("failed", "AssertionError"),
    SPAWNS: ("passed", "child sees cpu"),
    "run: [./tool]": ("passed", "tool (Vendor 9.9) 1.10.3-abc"),
    'run: "cat <<-EOF\\n\\t$((1 << 2))\\n EOF\\n\\tEOF\\nfalse"': ("failed", "4\n EOF"),
    "run: echo ran\nwhen: {env.UNSET_VARIABLE: '${{ env.UNSET_VARIABLE }}'}": ("passed", "ran"),
    "run: echo ran\nwhen: {env.UNSET_VARIABLE: []}": ("skipped", "is empty, not in an empty list"),
    "run: cat": ("passed", ""),
    "run: echo x >/dev/stdout; echo y >/dev/stdout": ("passed", "x\ny"),
    "run: kill -SEGV $$": ("failed", "crashed with SIGSEGV"),
    "run: sh -c 'kill -ABRT $$'; true": ("failed", "which a shell gives for SIGABRT"),
    "run: pwd\ncwd: ${{ work_dir }}": ("passed", ".planrun"),
    "run: pwd\ncwd: nowhere": ("error", "does not exist"),
    "run: exit 3\nexpect: {exit_code: [2, 3]}": ("passed", ""),
    "run: exit 0\nexpect: {exit_code: 3}": ("failed", "exited with code 0, not 3"),
    "run: echo done\nexpect: {stdout: {contains: done, not_contains: bad, matches: '^d.+e$'}}": ("passed", ""),
    "run: echo done >&2\nexpect: {stdout: {contains: done}}": ("failed", "stdout does not contain 'done'"),
    "run: echo a bad one >&2\nexpect: {stderr: {not_contains: bad}}": ("failed", "stderr contains 'bad': a bad one"),
    "run: printf '\\e[31mFAILED\\e[0m x'\nexpect: {stdout: {not_contains: FAILED x}}": ("failed", "contains"),
    "run: printf 'a\\r\\nb'\nexpect: {stdout: {matches: ['^a$', '^c$']}}": ("failed", "does not match '^c$'"),
    "run: 'true'\nexpect: {files: [{path: tool, fresh: false}, {path: 'pl*.yaml', fresh: false}]}": ("passed", ""),
    "run: 'true'\nexpect: {files: missing.pt}": ("failed", "there is no file missing.pt"),
    "run: echo 5 x 150 x\nexpect: {metrics: {m: {pattern: '(\\d+) x', min: 100, pick: last}}}": ("passed", "m = 150"),
    "run: echo 5 x 150 x\nexpect: {metrics: {m: {pattern: '(\\d+) x', min: 100, pick: min}}}": (
        "failed",
        "m is 5, below",
    ),
    "run: echo 1,234.5 >&2\nexpect: {metrics: {m: {pattern: '\\S+', max: 1e3}}}": ("failed", "above the maximum"),
    "run: echo loss nan\nexpect: {metrics: {m: {pattern: 'loss (.*)', max: 1}}}": ("failed", "not a finite number"),
    "run: echo\nexpect: {metrics: {m: {pattern: 'loss (.*)'}}}": ("failed", "no value for the metric m"),
    "python: assert 1 == 2, 'sums'": ("failed", "AssertionError: sums"),
    "python: import sys; sys.exit(4)\nexpect: {exit_code: 4}": ("passed", ""),
    "python: print(": ("failed", "SyntaxError"),
    "python: import beside; print(__name__, beside.X)": ("passed", "__main__ 7"),
    "python: import job": ("failed", "No module named 'job'"),
    "python: import ctypes; ctypes.string_at(0)": ("failed", "crashed with SIGSEGV"),
    "python: print(${{ vars.v }} == 'x${{ vars.v }}'[1:], f'{1}${{ vars.v }}')": ("passed", "True 1'); {exit(1)} #\\"),
    "probe: {tool: ./tool, version: '>=1.9,<2'}": ("passed", "1.10.3-abc"),
    "probe: {tool: ./tool, version: '>=2'}": ("failed", "is version 1.10.3-abc, not >=2"),
    "probe: {tool: ./tool, version: 9.9, version_pattern: 'Vendor ([\\d.]+)'}": ("passed", "9.9"),
    "probe: {tool: echo, args: [hello], version: '>=0'}": ("failed", "printed no version"),
    "probe: {tool: 'false'}": ("failed", "false exited with code 1"),
    "probe: {tool: 'false', optional: true}": ("failed", "false exited with code 1"),
    "probe: {tool: no-such-tool}": ("failed", "no-such-tool was not found on PATH"),
    "probe: {tool: no-such-tool, optional: true}": ("skipped", "no-such-tool was not found"),
    "probe: {tool: ./tool}\nexpect: {stdout: {contains: GPU}}": ("failed", "does not contain 'GPU'"),
}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("commands"))
    project.write("tool", "#!/bin/sh\necho 'tool (Vendor 9.9) 1.10.3-abc'", executable=True)
    project.write("garbage", "\x7fELF", executable=True)
    project.write("crlf", "#!/bin/sh\r\ntrue\r\n", executable=True)
    project.write("beside.py", "X = 7")
    steps = "".join("  - " + step.replace("\n", "\n    ") + "\n" for step in CASES)
    plan = "vars:\n  v: |-\n    '); {exit(1)} #\\\nchecks:\n" + steps
    return project.run(plan, "--use-python", sys.executable, env={"PYTHONOPTIMIZE": "1"})


@pytest.mark.parametrize("case", CASES)
def test_case(outcome, case):
    step = outcome.report["steps"][list(CASES).index(case)]
    status, text = CASES[case]
    assert step["status"] == status, step
    assert text in f"{step['message']} {step.get('details')} {step.get('output')} {step['hints']}", step


def test_versions_and_metrics_are_recorded(outcome):
    versions = outcome.report["versions"]
    assert {versions[name] for name in versions if name.startswith("tool.tool (")} == {"1.10.3-abc", "9.9"}
    assert versions["package.pytest"] == pytest.__version__
    assert {"m": 5} in [step.get("metrics") for step in outcome.report["steps"]]
