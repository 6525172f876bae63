"""`activate`, with each kind of script that this system runs."""

import json
import os
from pathlib import Path

import pytest

from tests.host.support import SHOW_ENVIRONMENT, pwsh, shown_environment
from tests.support import WINDOWS, Project

pytestmark = [pytest.mark.slow, pytest.mark.portable]

NATIVE = "bat" if WINDOWS else "sh"
FOLDER = "tools (x86) é"
SCRIPTS = {
    "good.sh": 'set -a; echo hello; false; cd /; WORD="$1"; PATH="/first:$PATH"; unset GONE; LINES_=$\'a\\nb=c\'',
    "good.bat": '@echo hello\n@set "Word=%~1"\n@set "Path=/first;%Path%"\n@set GONE=\n@cd \\\n@echo on',
    "good.ps1": """
        param($Unused, $Word)
        $env:WORD = $Word
        $env:PATH = '/first' + [IO.Path]::PathSeparator + $env:PATH
        Remove-Item env:GONE
    """,
    "other.sh": 'export PATH="$PATH:/last"',
    "other.bat": '@set "PATH=%PATH%;/last"',
    "fails.sh": "export WORD=x; return 1",
    "fails.bat": "@set WORD=x\n@exit /b 1",
    "fails.ps1": "Get-Item nowhere; $env:WORD = 'x'",
    "quits.sh": "export WORD=x; exit 0",
    "quits.bat": "@set WORD=x\n@exit 0",
}
WORD = "é日 & (b)"
PLAN = f"""
checks:
  - id: native
    activate: {{script: {FOLDER}/good.{NATIVE}, args: ["{WORD}"]}}
  - id: powershell
    activate: {{script: {FOLDER}/good.ps1, args: [-Word, "{WORD}"]}}
  - id: other
    activate: {{script: {FOLDER}/other.{NATIVE}}}
  - id: after-native
    needs: [native, other]
    run: &show {json.dumps(SHOW_ENVIRONMENT)}
  - {{id: after-powershell, needs: [powershell, other], run: *show}}
  - {{id: apart, run: *show}}
  - {{id: fails, activate: {{script: {FOLDER}/fails.{NATIVE}}}}}
  - {{id: powershell-fails, activate: {{script: {FOLDER}/fails.ps1}}}}
  - {{id: quits, activate: {{script: {FOLDER}/quits.{NATIVE}}}}}
  - {{id: absent, activate: {{script: absent.{NATIVE}}}}}
  - {{id: foreign, activate: {{script: {FOLDER}/good.{"sh" if WINDOWS else "bat"}}}}}
"""


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("activate"))
    for name, text in SCRIPTS.items():
        project.write(f"{FOLDER}/{name}", text + "\n")
    return project.run(PLAN, env={"GONE": "here", "PATH": f"{os.environ['PATH']}{os.pathsep}{Path(pwsh()).parent}"})


@pytest.mark.parametrize("step", ["after-native", "after-powershell"])
def test_the_changes_of_two_scripts_compose_and_nothing_else_changes(outcome, step):
    before, after = shown_environment(outcome, "apart"), shown_environment(outcome, step)
    assert (before["GONE"], after["WORD"]) == ("here", WORD)
    assert after["PATH"].split(os.pathsep) == ["/first", *dict.fromkeys(before["PATH"].split(os.pathsep)), "/last"]
    changed = {name for name in {*before, *after} if before.get(name) != after.get(name)}
    own_to_each_command = {"_MSPDBSRV_ENDPOINT_"} if WINDOWS else set()
    assert changed - {"LINES_"} == {"GONE", "PATH", "WORD", *own_to_each_command}


@pytest.mark.skipif(WINDOWS, reason="cmd.exe has no such values")
def test_a_value_of_several_lines_stays_whole(outcome):
    assert shown_environment(outcome, "after-native")["LINES_"] == "a\nb=c"


def test_the_log_has_the_output_and_the_names(outcome):
    assert "hello" in outcome.log("native")
    assert "changed: GONE, PATH, WORD" in outcome.log("powershell")


@pytest.mark.parametrize(
    ("step", "status", "message"),
    [
        ("fails", "failed", f"fails.{NATIVE} exited with code 1"),
        ("powershell-fails", "failed", "fails.ps1 exited with code 1"),
        ("quits", "failed", "ended its shell"),
        ("absent", "error", "does not exist"),
        ("foreign", "error", "Windows"),
    ],
)
def test_a_script_that_gives_no_environment_is_red(outcome, step, status, message):
    assert outcome.statuses[step] == status
    assert message in outcome.steps[step]["message"]
