"""A report's `command` can be pasted: it does what the step did, and runs no value."""

import json
import shutil
import subprocess
import sys

import pytest

from planrun.host.process.base import show_command
from planrun.host.shells import shell_named
from tests.support import need, tools_dir

VALUE = "a b; touch pwned $(touch pwned) 'it\u2019s' \"q\" \\ & | >pwned\ntouch pwned"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "paste"),
    [
        ({"run": "echo ${{ vars.v }}; echo \"<${{ vars.v }}>\" '[${{ vars.v }}]'"}, ["bash", "-c"]),
        ({"run": 'Write-Output "<${{ vars.v }}>"', "shell": "pwsh"}, ["pwsh", "-NoProfile", "-Command"]),
        ({"run": ["echo", "${{ vars.v }}"]}, ["bash", "-c"]),
        ({"python": "print(${{ vars.v }})"}, [sys.executable, "-c"]),
    ],
    ids=["bash", "pwsh", "list", "python"],
)
def test_pasting_gives_the_same_output(project, step, paste):
    project.env["PATH"] += f":{tools_dir() / 'pwsh/bin'}"
    need(shutil.which(paste[0], path=project.env["PATH"]), paste[0])
    result = project.run(json.dumps({"vars": {"v": VALUE}, "checks": [{"id": "a", **step}]})).steps["a"]
    pasted = subprocess.run([*paste, result["command"]], cwd=project.folder, env=project.env, capture_output=True)
    assert VALUE in result["output"]
    assert pasted.stdout.decode().strip() == result["output"]
    assert not (project.folder / "pwned").exists()


def test_plain_values_are_shown_in_place(project):
    outcome = project.run("checks: [{id: a, matrix: {mib: 64}, run: 'echo --mib=${{ matrix.mib }}'}]")
    assert outcome.steps["a[mib=64]"]["command"] == "echo --mib=64"


def test_on_windows_no_value_reaches_the_prompt_as_code():
    assert shell_named("cmd").with_assignments(["echo ", ""], ["%A% & del x\ndel y"]).splitlines() == [
        r"rem PLANRUN_VALUE_0 is '\x25A\x25 & del x\ndel y'",
        "echo %PLANRUN_VALUE_0%",
    ]
    assert show_command(["pip", "rocm>=6", "a&b\\", "a b", "plain"], "windows") == r'pip "rocm>=6" "a&b\\" "a b" plain'
