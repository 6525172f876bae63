"""Any working folder works: the venv and the scratch files go where GPU tools can bear them."""

import shutil
from pathlib import Path

import pytest

from tests.support import WINDOWS, Project, in_mount_namespace

PLAN = """checks: [{id: where, python: "print('${{ work_dir }}')"}]"""


def work_dir(folder, **env):
    folder.mkdir(parents=True, exist_ok=True)
    outcome = Project(folder).run(PLAN, env={name: str(value) for name, value in env.items()})
    assert outcome.code == 0, outcome
    return Path(outcome.steps["where"]["output"])


@pytest.fixture
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


def test_a_plain_folder_holds_its_own(tmp_path, cache):
    assert work_dir(tmp_path, XDG_CACHE_HOME=cache) == tmp_path / ".planrun/plan/work"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["my project", "José", "a:b", "job@2,label=gpu", "(x86)", "$HOME"])
def test_any_other_gets_a_lasting_place_in_the_users_cache(tmp_path, cache, name):
    place = work_dir(tmp_path / name, XDG_CACHE_HOME=cache)
    assert place.parents[1] == cache / "planrun"
    assert not (tmp_path / name / ".planrun").exists()
    assert work_dir(tmp_path / name, XDG_CACHE_HOME=cache) == place


def test_a_folder_that_the_user_names_is_taken_as_it_is(tmp_path):
    assert work_dir(tmp_path, PLANRUN_SCRATCH="my disk") == tmp_path / "my disk/plan/work"


def test_the_workspace_of_a_folder_that_is_gone_is_deleted_and_no_other(tmp_path, cache):
    gone, kept = (work_dir(tmp_path / name, XDG_CACHE_HOME=cache) for name in ("job 1", "job 2"))
    (cache / "planrun/mine").mkdir()
    shutil.rmtree(tmp_path / "job 1")
    work_dir(tmp_path / "job 3", XDG_CACHE_HOME=cache)
    assert [path.exists() for path in (gone.parent, kept, cache / "planrun/mine")] == [False, True, True]


def test_a_noexec_folder_and_a_home_with_a_space(project):
    script = 'mkdir .planrun && mount -t tmpfs -o noexec tmpfs .planrun && mount -t tmpfs tmpfs /var/tmp && exec "$@"'
    project.launcher = in_mount_namespace(project.launcher, script)
    outcome = project.run(PLAN, env={"XDG_CACHE_HOME": str(project.folder / "John Smith")})
    assert outcome.steps["where"]["output"].startswith("/var/tmp/planrun-0/")


@pytest.mark.portable
@pytest.mark.skipif(not WINDOWS, reason="only Windows limits a path's length")
def test_a_deep_folder_on_windows_gets_a_short_place(tmp_path):
    assert len(str(work_dir(tmp_path / ("deep" * 10)).parent)) <= 50
