"""Real venvs with small distributions in them, and really compiled libraries."""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

from planrun.host.environment import venv_python
from tests.standins.machine import StandInMachine
from tests.standins.small_torch import small_torch
from tests.support import ROOT, WINDOWS, need

ROCM = {"version": "2.13.0+rocm7.2", "hip": "7.2.26015", "archs": "gfx942 gfx1100"}
CUDA = {"version": "2.13.0+cu130", "cuda": "13.0", "archs": "sm_80 sm_90 compute_90"}
# Python that loads a library beside it, as torch.ops.load_library does.
LOADS = "import ctypes, os\nctypes.CDLL(os.path.join(os.path.dirname(__file__), {!r}))\n"


class Venv:
    """A venv in a user's project. It has no pip."""

    def __init__(self, project, name="venv", uv=None):
        self.project = project
        self.folder = project.folder / name
        if uv:
            subprocess.run(
                [uv, "venv", "-q", "--no-config", "--no-cache", "-p", sys.executable, self.folder], check=True
            )
        else:
            venv.create(self.folder, symlinks=not WINDOWS)
        self.python = venv_python(self.folder)
        [self.site] = [*self.folder.glob("lib/python*/site-packages"), *self.folder.glob("Lib/site-packages")]
        self.built = project.folder / "built"
        self.built.mkdir(exist_ok=True)
        for variable in ("LD_LIBRARY_PATH", "LD_PRELOAD", "CXX", "CUDA_HOME", "CUDA_PATH"):
            project.env.pop(variable, None)

    def add(self, name, version, files=None, requires=(), installer="pip"):
        """Install as pip does. A file's contents are text, or the path of a file to copy."""
        module = name.replace("-", "_")
        info = self.site / f"{module}-{version}.dist-info"
        info.mkdir()
        lines = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}", *(f"Requires-Dist: {r}" for r in requires)]
        (info / "METADATA").write_text("\n".join(lines) + "\n")
        (info / "INSTALLER").write_text(f"{installer}\n")
        record = []
        for path, contents in ({f"{module}/__init__.py": ""} if files is None else files).items():
            data = contents.read_bytes() if isinstance(contents, Path) else contents.encode()
            (self.site / path).parent.mkdir(parents=True, exist_ok=True)
            (self.site / path).write_bytes(data)
            record.append(f"{path},sha256={hashlib.sha256(data).hexdigest()},{len(data)}\n")
        (info / "RECORD").write_text("".join(record))
        return info

    def add_torch(self, version="2.13.0+cpu", files=(), requires=(), **build):
        return self.add("torch", version, {**small_torch(version, **build), **dict(files)}, requires)

    def compile(self, name, source="int unused;", *links, options=()):
        """Build a shared library that needs these others. It is not told where they are."""
        output = self.built / name
        output.parent.mkdir(exist_ok=True)
        file = output.with_name(f"{output.name}.cpp")
        file.write_text(source)
        if WINDOWS:
            command = [sys.executable, ROOT / "tests/standins/msvc_on_mingw.py", "/LD", file, *links, f"/Fe{output}"]
        else:
            command = [need(shutil.which("cc"), "cc"), "-shared", "-fPIC", file, "-o", output, *options]
            command += [f"-Wl,-soname,{output.name},--no-as-needed", *links]
        subprocess.run(command, check=True, env={**os.environ, "INCLUDE": str(self.built)})
        return output

    def machine(self):
        return StandInMachine(self.project.folder / "machine").attach(self.project)

    def doctor(self, *subjects, backend="cpu", options=(), env=None):
        chosen = [word for subject in subjects for word in ("-k", subject)]
        return self.project.planrun(
            "doctor", self.python, "--out", "out", "--backend", backend, *chosen, *options, env=env
        )

    def hints(self, *scripts, backend="cpu", env=None):
        """Run each Python script as a step that fails, and give the hints from evidence of each."""
        for number, script in enumerate(scripts):
            self.project.write(f"step{number}.py", script)
        plan = "checks:\n" + "".join(f"  - run: [python, step{number}.py]\n" for number in range(len(scripts)))
        outcome = self.project.run(plan, "--use-python", self.python, backend=backend, env=env)
        assert len(outcome.red) == len(scripts), outcome
        return [
            [hint for hint in step["hints"] if hint["id"].startswith("examine:")] for step in outcome.report["steps"]
        ]


def printing(output):
    """A script that fails with what a program has printed."""
    return f"raise SystemExit({output!r})"


def fault(outcome, subject):
    """Give all that a red check says: its findings, their evidence and their remedies."""
    step = outcome.steps[subject]
    assert (outcome.code, step["status"]) == (1, "failed"), outcome
    return "\n".join([step["message"], step.get("details", ""), step["hints"][0]["remedy"]])


def doubts(outcome):
    """Give the warnings of a run that has no red."""
    assert outcome.code == 0, outcome
    return "\n".join(outcome.report["warnings"])
