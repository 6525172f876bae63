import json
import re
import signal
import sys
import zipfile

import pytest

from tests.release.surface import lost, stored
from tests.support import eventually

FLAGS = stored("flags.json")
SMALL = "run small.yaml --backend cpu --out out"
INTERRUPTED_AT_A_FILE = """
import signal, sys
from planrun.cli import main
def interrupt(event, arguments, once=[signal.SIGINT]):
    if event == "open" and "stop-here" in str(arguments[0]) and once:
        signal.raise_signal(once.pop())
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(interrupt)
sys.exit(main())
"""


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_keeps_its_flags(project, command):
    outcome = project.planrun(*command.split(), "--help")
    assert outcome.code == 0
    assert set(FLAGS[command]) <= set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", outcome.stdout))


@pytest.mark.parametrize(
    ("flags", "code", "passed"),
    [
        ("--jobs 2 --reuse", 0, "prepare first second"),
        ("-k sec", 0, "prepare second"),
        ("-k f*t -k second", 0, "prepare first second"),
        ("--tag quick --tag quick", 0, "prepare first"),
        ("--shard 2/2", 0, "prepare second"),
        ("--install-only", 0, "prepare"),
        ("--var code=3", 1, "prepare second"),
        ("--var code=3 --fail-fast -j 1", 1, "prepare"),
        ("--tag quick -k second", 5, ""),
        ("--var unknown=1", 2, ""),
    ],
)
def test_the_flags_of_run_keep_their_effect_and_exit_code(project, flags, code, passed):
    outcome = project.planrun(*SMALL.split(), *flags.split())
    assert outcome.code == outcome.report["exit_code"] == code, outcome
    found = {name for name, status in outcome.statuses.items() if status == "passed"}
    assert found | {"prepare"} == {"prepare", *passed.split()}
    assert bool(outcome.red_cases) == bool(code)
    assert (outcome.out / "report.html").exists()


def test_use_python_skips_the_venv_and_reports_go_to_the_default_folder(project):
    project.write("own.yaml", "{setup: [{id: venv, venv: {}}], checks: [{python: pass}]}")
    outcome = project.planrun("run", "own.yaml", "--backend", "cpu", "--use-python", sys.executable)
    outcome.out = project.folder / "test-results" / "own"
    assert (outcome.code, outcome.statuses["venv"]) == (0, "skipped")


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("--version", 0),
        ("no-such-command", 2),
        (f"{SMALL} --dry-run", 0),
        ("run bad.yaml --dry-run", 2),
        ("validate small.yaml parts/alone.yaml --var code=1", 0),
        ("validate small.yaml bad.yaml", 2),
        ("list small.yaml --var code=1", 0),
        ("list bad.yaml", 2),
        ("schema", 0),
        ("init", 0),
        ("init bad.yaml", 2),
        ("inspect k.ptx", 0),
        ("inspect k.ptx --modules", 0),
        ("inspect plain.whl", 1),
        ("inspect absent", 2),
        ("compare reports/green.json absent", 2),
        ("compare reports/green.json reports/green.json --noise -1", 2),
        ("merge reports/green.json --out reports", 2),
        ("merge reports/green.json absent --out out", 1),
        *((f"{command} --no-such-flag", 2) for command in FLAGS),
    ],
)
def test_a_command_keeps_its_exit_code(project, command, code):
    project.write("bad.yaml", "checks: [{rum: x}]")
    with zipfile.ZipFile(project.folder / "plain.whl", "w") as wheel:
        wheel.writestr("plain.py", "pass")
    outcome = project.planrun(*command.split())
    assert outcome.code == code, outcome


def test_inspect_keeps_its_json(project):
    module = {"container": "PTX text", "place": [], "images": [{"arch": "compute_90", "form": "PTX"}]}
    released = {"file": "k.ptx", "archs": ["compute_90"], "modules": [module]}
    assert not list(lost(released, json.loads(project.planrun("inspect", "k.ptx", "--json").stdout)))


def test_init_writes_a_valid_plan_and_its_launchers(project):
    assert project.planrun("init", "new").code == project.planrun("validate", "new/plans/gpu.yaml").code == 0
    assert {"noxfile.py", "tox.ini"} <= {path.name for path in (project.folder / "new").iterdir()}


def test_an_interrupted_run_exits_with_130_after_its_teardown(project):
    project.write("slow.yaml", "{checks: [{run: touch began; sleep 600}], teardown: [{id: bye, run: 'true'}]}")
    process = project.start("run", "slow.yaml", "--backend", "cpu", "--out", "out")
    eventually((project.folder / "began").exists)
    process.send_signal(signal.SIGTERM)
    outcome = project.finish(process)
    assert (outcome.code, outcome.report["exit_code"], outcome.statuses["bye"]) == (130, 130, "passed")


@pytest.mark.slow
@pytest.mark.parametrize("command", ["validate", "list", "inspect", "compare reports/green.json", "merge --out out"])
def test_another_interrupted_command_exits_with_130(project, command):
    project.write("stop-here.yaml", "checks: [{run: 'true'}]")
    project.launcher = [sys.executable, "-c", INTERRUPTED_AT_A_FILE]
    assert project.planrun(*command.split(), "stop-here.yaml").code == 130
