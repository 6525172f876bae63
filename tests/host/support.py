"""Running commands and scripts through the host layer."""

import json
import os
import re
import shutil
import sys
import textwrap
from typing import NamedTuple

import psutil
import pytest

from planrun.host.environment import Environment
from planrun.host.process import new_launcher
from planrun.host.process.base import Command
from planrun.host.shells import ShellScript, shell_named
from planrun.text import decode_output
from tests.support import WINDOWS, need, tools_dir

on_windows = [pytest.mark.portable, pytest.mark.skipif(not WINDOWS, reason="runs on Windows, and in `nox -s wine`")]
PYTHON = sys._base_executable  # a venv's python.exe starts a second process
SHOW_ARGUMENTS = "import sys, json; print(json.dumps(sys.argv[1:]))"
SHOW_ENVIRONMENT = [PYTHON, "-Sc", "import json, os; print('=>', json.dumps(dict(os.environ)))"]
VALUE = "<value>"
_IN_SESSIONS = """
foreach ($launch in ConvertFrom-Json $env:LAUNCHES -AsHashtable) {
  foreach ($name in $launch.env.Keys) { [Environment]::SetEnvironmentVariable($name, $launch.env[$name]) }
  $shell = [powershell]::Create().AddScript('& $args[0]; $LASTEXITCODE').AddArgument($launch.file)
  $shell.Runspace = [runspacefactory]::CreateRunspace($Host)
  $shell.Runspace.Open()
  "=> ended with $($shell.Invoke()[-1])"
}
"""


class Done(NamedTuple):
    code: int
    stdout: str
    stderr: str


def pwsh():
    return need(shutil.which("pwsh") or shutil.which("pwsh", path=tools_dir() / "pwsh" / "bin"), "pwsh")


def shown_environment(outcome, step):
    return json.loads(next(line for line in outcome.log(step).splitlines() if line.startswith("=> "))[3:])


def is_running(pid):
    return pid in psutil.pids()


def run_command(argv, folder, env=None, command_line="", launcher=None):
    own = launcher or new_launcher()
    streams = bytearray(), bytearray()
    command = Command(argv, Environment(os.environ).updated(env or {}), folder, command_line)
    try:
        code = own.start(command, *(stream.extend for stream in streams)).wait(300)
    finally:
        if launcher is None:
            own.close()
    return Done(code, *(decode_output(bytes(stream)).replace("\r\n", "\n") for stream in streams))


def run_script(shell, script, folder, values=(), env=None, checked=True):
    """Each VALUE in the script is one of `values`. The code is "unfinished" if it is 0 and there is no proof."""
    scratch = folder / "scratch (x86) é"
    scratch.mkdir(exist_ok=True)
    texts = textwrap.dedent(script).lstrip("\n").split(VALUE)
    launch = shell_named(shell).prepare(
        ShellScript(shell, texts, values, scratch, Environment(os.environ), checked=checked)
    )
    program = shutil.which(launch.argv[0]) if shell in ("cmd", "bash") else pwsh()
    variables = {"PY": PYTHON, **(env or {}), **launch.env}
    return _judged(launch, run_command([program, *launch.argv[1:]], folder, variables, launch.command_line))


def run_in_one_pwsh(scripts, folder):
    """Return each script's code and stdout by its name. Each has a session of its own, since pwsh is slow to start."""
    launches = {}
    for number, (name, script) in enumerate(scripts.items()):
        (scratch := folder / str(number)).mkdir()
        written = ShellScript("pwsh", [textwrap.dedent(script)], [], scratch, Environment({}))
        launches[name] = shell_named("pwsh").prepare(written)
    listed = json.dumps([{"file": launch.argv[-1], "env": dict(launch.env)} for launch in launches.values()])
    done = run_command([pwsh(), "-NoProfile", "-Command", _IN_SESSIONS], folder, {"PY": PYTHON, "LAUNCHES": listed})
    endings = re.findall(r"(.*?)=> ended with (\d+)\n", done.stdout, re.DOTALL)
    assert len(endings) == len(scripts), done
    return {
        name: _judged(launch, Done(int(code), stdout, ""))
        for (name, launch), (stdout, code) in zip(launches.items(), endings, strict=True)
    }


def _judged(launch, done):
    if failure := launch.failure(done.code):
        return done._replace(code=failure.code)
    return done._replace(code="unfinished") if done.code == 0 and launch.proof and not launch.proof.exists() else done
