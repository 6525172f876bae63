"""Running planrun as a user does, and saying what a test needs."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
import xml.etree.ElementTree as ET
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest
from filelock import FileLock

from tests import in_process

ROOT = Path(__file__).resolve().parents[1]
WINDOWS = sys.platform == "win32"
HAS_EVERY_TOOL = bool(os.environ.get("PLANRUN_TEST_NO_SKIPS"))  # set by .ci/run, which installs them all


def need(thing, reason):
    """Give `thing` back if it is there. Otherwise skip, or fail under .ci/run."""
    if not thing:
        (pytest.fail if HAS_EVERY_TOOL else pytest.skip)(f"needs {reason}")
    return thing


def tools_dir():
    """Where the scripts in .ci/install put what does not come from the system's packages."""
    return Path(os.environ.get("PLANRUN_TEST_TOOLS") or Path.home() / ".cache" / "planrun-test-tools")


def in_mount_namespace(launcher, script):
    """Wrap a launcher in a shell script that has mounts of its own. The script starts it as "$@"."""
    unshare = ["unshare", "--map-root-user", "--mount"]
    need(subprocess.run([*unshare, "true"], capture_output=True).returncode == 0, "a mount namespace")
    return [*unshare, "sh", "-c", script, "sh", *launcher]


def built_once(tmp_path_factory, name, build):
    """Return a folder that `build(folder)` has filled, once for all of the session's workers. Tests only read it."""
    shared = tmp_path_factory.getbasetemp()
    folder = (shared.parent if "PYTEST_XDIST_WORKER" in os.environ else shared) / name
    with FileLock(f"{folder}.lock"):
        if not (done := Path(f"{folder}.done")).exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            done.touch()
    return folder


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return value


@dataclass
class Outcome:
    code: int
    stdout: str
    stderr: str
    out: Path

    @property
    def text(self):
        return self.stdout + self.stderr

    @cached_property
    def report(self):
        return json.loads((self.out / "report.json").read_text(encoding="utf-8"))

    @cached_property
    def steps(self):
        return {step["id"]: step for step in self.report["steps"]}

    @property
    def statuses(self):
        return {name: step["status"] for name, step in self.steps.items()}

    @property
    def red(self):
        return [name for name, status in self.statuses.items() if status in ("failed", "error", "xpassed")]

    @property
    def junit(self):
        return ET.parse(self.out / "junit.xml").getroot()

    @property
    def red_cases(self):
        cases = self.junit.iter("testcase")
        return [case.get("name") for case in cases if {"failure", "error"} & {child.tag for child in case}]

    def log(self, step):
        return (self.out / self.steps[step]["log"]).read_text(encoding="utf-8", errors="replace")

    def __repr__(self):
        return f"exit {self.code}\n{self.text}"


class Project:
    """A user's folder.

    Commands run in this process, unless `launcher` or a variable such as PYTHONPATH needs a fresh one. A test of the
    process itself (its signals, streams or end) calls `start`, or sets `fresh`.
    """

    def __init__(self, folder):
        # Imported here, since a script may import ROOT to find planrun.
        from planrun.pipeline.machine import _CI_VARIABLES, _GRANTS, _JOB_VARIABLES

        self.folder = folder
        self.launcher = [sys.executable, "-m", "planrun"]
        left_out = (*_CI_VARIABLES, *_JOB_VARIABLES, *_GRANTS, "GITHUB_STEP_SUMMARY")
        self.env = {name: value for name, value in os.environ.items() if name not in left_out}
        import_path = [str(ROOT / "runner"), *filter(None, [os.environ.get("PYTHONPATH")])]
        self.env.update(PYTHONPATH=os.pathsep.join(import_path), PYTHONIOENCODING="utf-8")
        self.fresh = False
        self._read_at_start = in_process.read_at_start(self.env)

    def write(self, name, text, executable=False):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        if executable:
            path.chmod(0o755)
        return path

    def start(self, *arguments, env=None, **popen):
        return subprocess.Popen(
            [*self.launcher, *map(str, arguments)],
            cwd=self.folder,
            env={**self.env, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            **popen,
        )

    def finish(self, process):
        stdout, stderr = process.communicate()
        return self._outcome(process.returncode, stdout, stderr)

    def _outcome(self, code, stdout, stderr):
        assert "Traceback (most recent call last)" not in stderr, stderr
        return Outcome(code, stdout, stderr, self.folder / "out")

    def planrun(self, *arguments, env=None):
        """Any command. The outcome's reports are those in out/."""
        whole = {**self.env, **(env or {})}
        is_alike = in_process.read_at_start(whole) == self._read_at_start and in_process.can_replace(self.launcher)
        if is_alike and not self.fresh:
            return self._outcome(*in_process.call(self.launcher, list(map(str, arguments)), self.folder, whole))
        return self.finish(self.start(*arguments, env=env))

    def run(self, plan, *arguments, backend="cpu", env=None):
        """Save `plan` as plan.yaml and run it."""
        self.write("plan.yaml", plan)
        return self.planrun("run", "plan.yaml", "--out", "out", "--backend", backend, *arguments, env=env)

    def run_with_torch(self, plan, *arguments, **options):
        return self.run(plan, "--use-python", sys.executable, *arguments, **options)

    def validate(self, plan):
        self.write("plan.yaml", plan)
        return self.planrun("validate", "plan.yaml")
