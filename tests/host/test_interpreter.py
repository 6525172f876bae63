"""Asking a Python about itself."""

import contextlib
import os
import platform
import sys

import pytest

from planrun.errors import UsageError
from planrun.host.environment import Environment
from planrun.host.interpreter import ask, parse_description
from planrun.host.process import new_launcher
from planrun.packages.installed import installed_on

pytestmark = pytest.mark.portable


def ask_own_python(**variables):
    with contextlib.closing(new_launcher()) as launcher:
        return ask(sys.executable, Environment(os.environ).updated(variables), launcher)


def test_neither_a_talkative_start_up_nor_the_current_folder_gets_in_the_way(tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text("print('hello', end='')")
    (tmp_path / "platform.py").write_text("raise SystemExit(3)")
    monkeypatch.chdir(tmp_path)
    found = ask_own_python(PYTHONPATH=str(tmp_path / "site"))
    assert (found.executable, found.version) == (sys.executable, platform.python_version())
    assert installed_on(found.search_path)["pytest"].version == pytest.__version__
    assert found._replace(version="3.15.0rc1").release == "3.15.0"


def test_a_python_that_cannot_start_is_named(tmp_path):
    with pytest.raises(UsageError, match="is not a working Python: it exited with code 1"):
        ask_own_python(PYTHONHOME=str(tmp_path))


@pytest.mark.parametrize("output", ["", "Python was not found", "[]", "3", '{"version": "3.12.0"}'])
def test_any_other_output_is_no_description(output):
    assert parse_description(output) is None
