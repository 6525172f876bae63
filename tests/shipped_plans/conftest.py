import contextlib
import os
import pickle
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from planrun.host.environment import venv_python
from tests.packages.quick_pip import python_with_shared_pip
from tests.shipped_plans.shared_imports import sharing_imports
from tests.standins import rocm_index
from tests.standins.machine import StandInMachine, write_script
from tests.support import WINDOWS, Project, built_once

SETUP_ONLY = """
setup:
  - {id: sanity, include: "planrun:parts/setup.yaml"}
checks:
  - {id: environment, python: "import json, os; print(json.dumps(dict(os.environ)))"}
"""


def _write_sharing_compilers(folder):
    script = Path(rocm_index.__file__).with_name("sharing_compiler.sh")
    for name in () if WINDOWS else filter(shutil.which, ("c++", "g++")):
        write_script(folder / name, f'exec bash {shlex.join([str(script), shutil.which(name), str(folder)])} "$@"')


def _write_indexes(folder):
    sdk = rocm_index.sdk_files(folder)
    indexes = rocm_index.multi_arch_index(folder / "whl-next", sdk), rocm_index.pypi(folder / "pypi")
    (folder / "indexes.pickle").write_bytes(pickle.dumps((sdk, *indexes)))


class Lab:
    """The stand-in indexes, and users whose pip is configured with the stand-in for PyPI."""

    def __init__(self, tmp_path_factory):
        self.folder = built_once(tmp_path_factory, "lab", _write_indexes)  # and the installers' caches
        self.sdk, self.amd, self.pypi = pickle.loads((self.folder / "indexes.pickle").read_bytes())
        self.python = python_with_shared_pip(tmp_path_factory)
        self.compilers = built_once(tmp_path_factory, "sharing-compilers", _write_sharing_compilers)

    def user(self, folder, *archs):
        folder.mkdir(exist_ok=True)
        user = User(folder, self)
        user.env = {name: value for name, value in user.env.items() if not name.startswith(("PIP_", "UV_"))}
        user.env.update(PIP_CONFIG_FILE=os.devnull, PIP_INDEX_URL=self.pypi.url, STANDIN_SMALL_TORCH="1")
        user.env.update(UV_CACHE_DIR=str(self.folder / "uv-cache"), PIP_CACHE_DIR=str(self.folder / "pip-cache"))
        user.machine = StandInMachine(folder / "machine").attach(user)
        if archs:
            user.machine.add_amd(*archs)
        return user


class User(Project):
    def __init__(self, folder, lab):
        super().__init__(folder)
        self.lab, self.index = lab, lab.amd.url

    def sharing_builds(self):
        """Let the session's machines compile each asset's binding once between them. It takes four seconds."""
        self.env["PATH"] = self.env["PATH"].replace(os.pathsep, f"{os.pathsep}{self.lab.compilers}{os.pathsep}", 1)
        return self

    def planrun(self, *arguments, env=None):
        """With REAL_TORCH nothing is shared, and each command starts as it does for a user."""
        is_shared = {**self.env, **(env or {})}["STANDIN_SMALL_TORCH"]
        with sharing_imports() if is_shared else contextlib.nullcontext():
            return super().planrun(*arguments, env=env)

    def run_plan(self, plan, *arguments, env=None, **variables):
        """A variable that is None is left to the plan. With `channel` so left, pip must first list the nightlies."""
        variables = {"index": self.index, "channel": "stable", "python": self.lab.python, **variables}
        options = [f"--var={name}={value}" for name, value in variables.items() if value is not None]
        return self.planrun("run", plan, "--out", "out", *options, *arguments, env=env)

    def set_up(self, *arguments, **keys):
        """The shipped set-up, and one check that prints the environment."""
        return self.run_plan(self.write("plan.yaml", SETUP_ONLY), *arguments, **keys)

    def own_python(self, *requirements, index=None):
        """An interpreter for --use-python."""
        venv, uv = self.folder / "own", [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
        self.install = lambda *words: subprocess.run(
            [*uv, "pip", "install", "--python", venv, "--index-url", index or self.index, *words],
            env=self.env,
            check=True,
        )
        if requirements:
            self.install(*requirements)
        return venv_python(venv)


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    return Lab(tmp_path_factory)


@pytest.fixture
def user(lab, tmp_path):
    """On a machine with one gfx1100."""
    return lab.user(tmp_path, "gfx1100")
