"""Scripts that would pass without having done what they say: folded lines, broken syntax and hidden failures."""

import shutil
import sys
import textwrap

import pytest
import yaml

import planrun
from planrun.errors import PlanError
from tests.docs.test_docs import PAGES, save_examples
from tests.support import ROOT, Project

FOLDED_BY_MISTAKE = [
    "export A=1\nfalse",
    "echo start\nfalse",
    "cd build\nmy-tool --check",
    "set -eu -o pipefail\nmy-tool",
    "source env.sh\n./check",
    "echo starting\nrocblas-test --gtest_filter=quick",
    "pip install -e .\npytest",
    "source env.sh\npytest",
    "cd build\n$PY a.py",
    "my-tool >log\nother-tool",
    "my-tool\ncd build",
    "my-tool\nexit 1",
    "A=1\ntest $A = 2",
    "python3 -c 'print(1)'\nfalse",
    "pip install torch\npip install numpy",
    "make\npython check.py",
    "pip install\ntorch\npython check.py",
    "python a.py --n ${{ os }}\n${{ python }} b.py",
    "hipcc a.cpp -o a\n./a",
    "my-tool a\nmy-tool b",
    "make -j8\n./check",
    "echo start\nSEED=1 python a.py",
    "echo start\ntest 1 = 2",
    "srun python a.py\npython b.py",
    "make && make install\ntest -f lib.so",
    "python a.py \\\n--epochs 3",
    "rm -rf build\npython setup.py build",
    "./build.sh\n./test.sh",
    "bash build.sh\npython test.py",
    "mkdir -p out\npytest tests",
    "echo Running the GPU test suite\npytest tests",
    "make\nctest",
    "pytest -q\npython b.py",
    "docker run image pytest\npython b.py",
]
# Under `>` these are taken as they were meant. Without it, nothing says that they are one command.
FOLDED_ON_PURPOSE = [
    "python cli.py\ntest --epochs 3",
    "python -m pip\ninstall -U torch",
    "pip install -q\ntorch>=2.10\npytest ninja\ncmake\npip",
    "pip install\na_long_name_that_must_not_make_a_pattern_backtrack_for_ever.whl",
    "pytest\ntests/a.py\n./tests/b.py",
    "docker run --rm\nimage\npython train.py",
    "docker run --rm image\nbash -c 'cd a && make'",
    "srun -n 2\n./check --all",
    "my-launcher --gpus 2\npython train.py",
    "nsys profile -o app\n./app",
    "timeout 60\npytest",
    "timeout 60\necho a",
    "uv run\npytest",
    "source /opt/intel/setvars.sh\nintel64",
    "docker run --entrypoint bash python:3.12\n./test.sh",
    "python train.py --bf16\ntrue --epochs=3",
    "bash\n./test.sh",
    "export A=1\nB=2",
    "hipcc a.cpp\nb.cpp -o\n./a",
    "python train.py\n./data\nlr=0.1",
    "python train.py --python\npython3",
    "echo a\n${{ os }}",
    "apt-get install -y\npython3 libfoo1.2",
    "echo this is a long message\nthat goes on",
]
EVIDENTLY_ONE = [
    "python train.py\n--epochs 3\n--name 'a b'",
    "python -m\npytest tests",
    "cmake -B build &&\nmake |\ngrep done",
    "cmake -B build\n&& make\n2>&1\n| grep done",
    "if true; then\necho a;\nfi",
    "for n in 1\n2; do echo $n;\ndone",
    "A=1 B=${{ os }}\npython train.py",
    "echo 'number one is\nfalse'",
    "echo a\n\necho b",
]


def problems_of(project, plan):
    try:
        planrun.load(project.write("p.yaml", plan))
    except PlanError as error:
        return [(problem.position.line, problem.message) for problem in error.problems]
    return []


def step(header, script, indent=6):
    return f"checks:\n  - {header}\n{textwrap.indent(script, ' ' * indent)}\n"


@pytest.mark.parametrize("script", FOLDED_BY_MISTAKE)
def test_commands_that_yaml_runs_together_are_refused_at_the_line(project, script):
    [(line, message)] = problems_of(project, step("run: >", script))
    assert line == 3 + script.count("\n")
    assert "YAML joins this line" in message and "write `|`" in message
    assert problems_of(project, step("run:", script))
    assert problems_of(project, step("run: |", script)) == []


@pytest.mark.parametrize("script", FOLDED_ON_PURPOSE)
def test_a_long_command_may_be_folded_if_the_plan_says_so(project, script):
    assert problems_of(project, step("run: >-", script)) == []
    [(_, message)] = problems_of(project, step("run:", script))
    assert "or `>` if they are one command" in message


@pytest.mark.parametrize("header", ["run:", "run: >"])
@pytest.mark.parametrize("script", EVIDENTLY_ONE)
def test_an_evident_continuation_needs_no_mark(project, header, script):
    assert problems_of(project, step(header, script)) == []


@pytest.mark.portable
@pytest.mark.parametrize(
    ("header", "script", "lines"),
    [
        ("run: echo é", "false", [3]),
        ("run: 'echo a", "false'", [3]),
        ('run: "echo a', 'false"', [3]),
        ("run: >", "my-tool # it's first\nother-tool", [4]),
        ("run: >", "echo 'number #1 is\nfalse'", []),
        ("shell: cmd\n    run: >", "set A=1\nmy-tool", [5]),
        ("shell: cmd\n    run: >", "rem build\nmy-tool", [5]),
        ("shell: cmd\n    run: >", "cl /c a.c\n/O2 /W4", []),
        ("shell: pwsh\n    run: >", "Write-Output a\nGet-Item b", [5]),
        ("shell: pwsh\n    run: >", "Get-Item\n-Path b |\nRemove-Item", []),
        ("python: >", "print(1)  # first\nassert False", [4]),
        ("python: >", "x = print\n(1 / 0)", [4]),
        ("python:", "import os\nassert ${{ os }} == ''", [4]),
        ("python: import os", "assert False", [3]),
        ("python: >", "import os;\nprint(1,\n2)", []),
        ("python: >", "assert 1\n+ 1", []),
        ("python: >", "assert 1 == 1\nand 2 == 2", []),
    ],
)
def test_so_it_is_in_any_style_and_for_any_language(project, header, script, lines):
    assert [line for line, _ in problems_of(project, step(header, script))] == lines


@pytest.mark.parametrize(
    ("header", "code", "is_refused"),
    [
        (
            "function:\n      call: f()\n      equals: {result: '1'}\n      code: >",
            "def f(): return 1  # a\nf = None",
            True,
        ),
        ("function:\n      equals: {result: '1'}\n      call: >", "1  # a\n+ 1", True),
        ("function:\n      equals: {result: '1'}\n      call: >", "1\n+ 1  # a", False),
        (
            "compile:\n      archs: [gfx90a]\n      code: >",
            "__global__ void a() {} // first\n__global__ void b() {}",
            True,
        ),
        ("compile:\n      archs: [gfx90a]\n      code: >", "#define N 1\n__global__ void b() {}", True),
        ("compile:\n      archs: [gfx90a]\n      code: >", "__global__ void a() {\n}", False),
    ],
)
def test_so_it_is_for_the_code_of_other_kinds(project, header, code, is_refused):
    problems = problems_of(project, step(header, code, indent=8))
    assert ["YAML joins this line" in message for _, message in problems] == [True] * is_refused


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("cat <<EOF\nhi\nEOF2\nfalse", "bash -n: here-document"),
        ("[[ a b ]]", "bash -n: "),
        ('[ "$A"="b" ]', "put spaces around the `=`"),
        ("[[ $A==b ]]", "put spaces around the `=`"),
        ("if [ $A > 5 ]; then false; fi", "write `-lt` or `-gt`"),
        ("[[ $LOSS < 0.5 ]]", "`expect.metrics`"),
        ("python test.py &\necho started", "add `wait`"),
    ],
)
def test_a_bash_script_that_cannot_do_what_it_says_is_refused_unless_it_is_unchecked(project, script, message):
    [(line, said)] = problems_of(project, step("run: |", f"true\n{script}"))
    assert line == 4 and message in said
    assert problems_of(project, step("checked: false\n    run: |", script)) == []


STEPS = """
checks:
  - {id: late-syntax, shell: "${{ env.SHELL_NAME }}", xfail: it fails, run: "touch ran; [[ a b ]]"}
  - {id: comment, run: "# python test.py"}
  - {id: cmd-comment, shell: cmd, run: "@echo off\\nREM python test.py"}
  - {id: grep-q, run: "seq 1000000 | grep -q 5"}
  - {id: head, run: "${{ python }} -c 'while 1: print()' | head -1"}
  - {id: advised, run: "seq 1000000 | grep 5 >/dev/null; seq 1000000 | sed -n 1,10p"}
  - {id: no-match, run: "echo a | grep -q 5"}
  - {id: for-cmd, when: {os: windows}, run: "if exist a (echo b"}
  - {id: and, run: "true\\n(exit 3) && echo ok\\necho done"}
  - {id: and-expected, run: "(exit 3) && echo ok; true", expect: {exit_code: 3}}
  - {id: and-unchecked, run: "(exit 3) && echo ok; true", checked: false}
  - {id: and-xfail, run: "(exit 3) && echo ok; true", xfail: it fails}
  - {id: substitution, run: "trap 'exit 0' EXIT; echo $(exit 3)"}
  - {id: missing, run: "export A=$(no-such-program)", xfail: it fails}
  - {id: decimal, run: "if [ 1.5 -gt 1 ]; then false; fi", xfail: it fails}
  - {id: arithmetic, run: "echo $((1.5 * 2))\\ntrue", xfail: it fails}
  - {id: value, run: "export A=$(echo '${{ os }}'); cd ${{ work_dir }} && test $A = linux; true"}
"""


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("scripts"))
    return project.run(STEPS, "--use-python", sys.executable, env={"SHELL_NAME": "bash"})


def test_none_of_a_script_runs_that_bash_cannot_read_to_its_end(outcome):
    assert outcome.statuses["late-syntax"] == "error"
    assert "line 1 of the script: bash -n: " in outcome.steps["late-syntax"]["message"]
    assert not (outcome.out.parent / "ran").exists()


@pytest.mark.parametrize("name", ["comment", "cmd-comment"])
def test_a_script_with_no_command_is_an_error(outcome, name):
    assert outcome.statuses[name] == "error" and "only comments" in outcome.steps[name]["message"]


def test_a_pipe_that_is_closed_early_says_what_to_write(outcome):
    for name in ("grep-q", "head"):
        assert "`| grep PATTERN >/dev/null` or `| sed -n 1,10p`" in str(outcome.steps[name])
    assert outcome.statuses["advised"] == "passed"
    assert outcome.steps["no-match"]["message"] == "exited with code 1"


@pytest.mark.parametrize(
    ("name", "status", "message"),
    [
        ("and", "failed", "exited with code 3: line 2: the command before `&&` failed"),
        ("and-expected", "passed", ""),
        ("and-unchecked", "passed", ""),
        ("and-xfail", "xfailed", ""),
        ("substitution", "failed", "line 1: a substitution failed"),
        ("missing", "failed", "(exit code 127)"),
        ("decimal", "failed", "line 1: a test was in error"),
        ("arithmetic", "failed", "only whole numbers"),
        ("value", "passed", ""),
    ],
)
def test_a_hidden_failure_is_named_and_xfail_excuses_no_fault_in_the_script(outcome, name, status, message):
    assert outcome.statuses[name] == status and message in outcome.steps[name]["message"]


def test_many_scripts_take_no_more_processes_than_one(project):
    project.write("bin/bash", f'#!/bin/sh\necho >>{project.folder}/calls\nexec {shutil.which("bash")} "$@"', True)
    project.write("plan.yaml", "checks:\n" + "".join(f"  - run: echo {n} && true\n" for n in range(50)))
    assert project.planrun("validate", "plan.yaml", env={"PATH": str(project.folder / "bin")}).code == 0
    assert (project.folder / "calls").read_text() == "\n\n"


def test_the_shipped_plans_and_the_manuals_examples_are_taken(tmp_path):
    examples = [plan for page in PAGES for plan in save_examples(Project(tmp_path / page.stem), page)]
    outcome = Project(tmp_path).planrun("validate", "--strict", *(ROOT / "plans").rglob("*.yaml"), *examples)
    assert (outcome.code, outcome.stderr) == (0, "")


@pytest.mark.parametrize("style", [None, "'", '"'])
def test_a_long_command_that_a_yaml_writer_wrapped_is_one_command(project, style):
    command = "hipcc " + " ".join(f"source_{number}.hip" for number in range(30))
    plan = yaml.safe_dump({"checks": [{"run": command}, {"run": f"cd build\n{command}"}]}, default_style=style)
    assert len(planrun.load(project.write("plan.yaml", plan)).steps) == 2
