"""planrun reads pip's configuration itself, so pip is the judge of how it reads it."""

import json
import os
import subprocess
import sys

import pytest

from planrun.errors import StepError
from planrun.host import OS_NAME
from planrun.packages.pip_config import read_pip_config
from tests.support import WINDOWS

ASK_PIP = """
import json
from pip._internal.commands import create_command
options, _ = create_command("install").parse_args([])
print(json.dumps([options.index_url, options.extra_index_urls, options.timeout, options.retries]))
"""
FILES = {
    "shared/pip/pip.conf": "[global]\nindex-url=file:///system\nretries=1\n[install]\ntimeout=11\n",
    "home/.pip/pip.conf": "[global]\nindex_url=file:///legacy\nextra-index-url=file:///legacy\nretries=2\n",
    "home/.config/pip/pip.conf": "[global]\nindex-url=file:///user\ntimeout=22\nextra-index-url=\n  file:///a\n"
    "  file:///b\n[download]\nretries=9\n",
    "chosen.conf": "[global]\nextra-index-url=file:///chosen\n",
}


@pytest.mark.slow
@pytest.mark.skipif(WINDOWS, reason="pip asks Windows itself for these folders")
@pytest.mark.parametrize(
    "variables",
    [
        {},
        {"PIP_INDEX_URL": "file:///variable", "PIP_DEFAULT_TIMEOUT": "33", "PIP_EXTRA_INDEX_URL": ""},
        {"PIP_CONFIG_FILE": "chosen.conf"},
        {"PIP_CONFIG_FILE": "missing.conf"},
    ],
    ids=["files", "variables", "chosen-file", "missing-file"],
)
def test_precedence_is_pips(project, monkeypatch, variables):
    for name, text in FILES.items():
        project.write(name, text)
    monkeypatch.chdir(project.folder)
    env = {"HOME": str(project.folder / "home"), "XDG_CONFIG_DIRS": str(project.folder / "shared"), **variables}
    by_pip = json.loads(subprocess.check_output([sys.executable, "-c", ASK_PIP], env=env))
    ours = read_pip_config(env, OS_NAME)
    assert [ours["index-url"], ours["extra-index-url"].split(), float(ours["timeout"]), int(ours["retries"])] == by_pip


@pytest.mark.portable
def test_the_files_of_windows(project):
    project.write("data/pip/pip.ini", "[global]\nindex-url=file:///system\nretries=1\n")
    project.write("roaming/pip/pip.ini", "[global]\nindex-url=file:///user\n")
    places = {"PROGRAMDATA": "data", "APPDATA": "roaming", "USERPROFILE": "home"}
    env = {name: str(project.folder / folder) for name, folder in places.items()}
    assert read_pip_config(env, "windows") == {"index-url": "file:///user", "retries": "1"}
    assert read_pip_config({**env, "PIP_CONFIG_FILE": os.devnull}, "windows") == {}


def test_a_broken_file_is_named(project):
    path = project.write("pip.conf", "index-url = no section")
    with pytest.raises(StepError, match=r"pip\.conf cannot be read"):
        read_pip_config({"PIP_CONFIG_FILE": str(path)}, OS_NAME)
