"""Whole searches, with real installs from a local index."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from planrun.analysis.bisect.journal import Journal
from planrun.analysis.bisect.span import read_end
from planrun.errors import UsageError
from planrun.packages.installers import find_uv
from planrun.pipeline.output_folder import OutputFolder
from tests.packages.quick_pip import PIP_SERVER, python_with_shared_pip
from tests.packages.servers import serve
from tests.packages.wheels import Index, project_without_pip_config, wheel
from tests.support import WINDOWS, eventually

pytestmark = pytest.mark.slow
NOTE_THE_RUN = """
import os, time, my_lib
minor = int(my_lib.VERSION.split('.')[1])
with open('runs.txt', 'a') as runs:
    print(my_lib.VERSION, file=runs)
"""


@pytest.fixture(scope="module")
def venv_steps(tmp_path_factory):
    """The steps that make a venv. On Linux, one server forks the pip that lists versions in any of them."""
    python = python_with_shared_pip(tmp_path_factory)
    steps = [{"venv": {"python": python}}]
    if sys.platform != "linux" or python == sys.executable:
        yield steps
        return
    site = tmp_path_factory.mktemp("pip-server")
    (site / "pip").symlink_to(Path(python).parents[2] / "pip/pip")
    (site / "pip-0.dist-info").mkdir()
    command, env = [python, PIP_SERVER["run"][-1]], {**os.environ, "PYTHONPATH": str(site)}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout.readline() == "ready\n"
        hook = site / "pip_server.pth"  # not for an install, which would go to the server's own venv
        hook.write_text(f"import sys; sys.orig_argv[4:5] == ['index'] and exec({hook.read_text()!a})")
        script = site / "hook.sh"  # a search would read all of a folder that the plan names
        script.write_text(f'cp "{site}"/pip_server.* "$VIRTUAL_ENV"/lib/*/site-packages')
        yield [*steps, {"run": ["sh", str(script)]}]
        server.kill()


@pytest.fixture
def project(tmp_path, venv_steps):
    project = project_without_pip_config(tmp_path)
    project.venv = venv_steps
    project.index = Index(tmp_path / "simple")
    project.env["PIP_INDEX_URL"] = project.index.url
    return project


def write_plan(project, installs, check):
    steps = [{"pip": step} if "id" not in step else step for step in installs]
    plan = {"setup": [*project.venv, *steps], "checks": [{"id": "check", "python": NOTE_THE_RUN + check}]}
    plan["env"] = {"MIOPEN_USER_DB_PATH": "${{ plan_dir }}"}  # which each trial's empty cache must replace
    project.write("plan.yaml", json.dumps(plan, indent=1))


def command(*options, package="my-lib"):
    return ["bisect", "plan.yaml", "--backend", "cpu", "--out", "out", "--package", package, *options]


def runs(project):
    file = project.folder / "runs.txt"
    return file.read_text().split() if file.exists() else []


def test_64_versions_behind_a_login_take_8_trials_and_leave_no_secret_and_no_venv(project):
    for minor in range(64):
        requires = ["shared", f"helper=={1 if minor < 41 else 2}"]
        project.index.add("my-lib", f"1.{minor}", requires=requires, extras=["fast"])
    project.index.add("helper", "1", "2")
    project.index.add("shared", "1", files={"shared.txt": "x"})
    check = """
from pathlib import Path
cache = Path(os.environ['MIOPEN_USER_DB_PATH'])
(cache / 'tuned').touch(exist_ok=False)
assert len(list(Path(os.environ['UV_CACHE_DIR']).rglob('my_lib.py'))) == 1, 'downloads pile up'
assert minor < 41, f'{minor} is too much'
"""
    with serve(project.folder, login="me:s3cret") as server:
        url = f"http://me:s3cret@{server.address}/simple"
        write_plan(project, [{"packages": ["My.Lib[fast]==1.3"], "index_url": "${{ env.INDEX }}"}], check)
        outcome = project.planrun(*command("--good", "1.0", package="MY_LIB"), env={"INDEX": url})
    assert outcome.code == 0, outcome
    assert "\nfirst bad: my-lib 1.41\nlast good: my-lib 1.40\n" in outcome.stdout
    assert re.search(r"package.helper +1 -> 2", outcome.stdout)
    assert len(runs(project)) == len(re.findall(r"^trial \d+", outcome.stdout, re.MULTILINE)) == 8
    assert sum("shared-1-" in path for path in server.requests) <= 4  # all for the first trial
    pages = re.findall(r"report: +(\S+)", outcome.stdout)
    assert pages == ["out/1.40/report.html", "out/1.41/report.html"]
    left = [path for top in ("out", ".planrun") for path in (project.folder / top).rglob("*") if path.is_file()]
    assert {project.folder / page for page in pages} <= set(left)
    assert not [path for path in left if path.name == "pyvenv.cfg" or b"s3cret" in path.read_bytes()]
    assert "s3cret" not in outcome.text
    assert read_end("--good", str(outcome.out / "1.40"), "my-lib", project.folder / "next").version == "1.40"
    with pytest.raises(UsageError, match=r"this search clears; give --good 1\.40, or another --out"):
        read_end("--good", str(outcome.out / "1.40"), "my-lib", outcome.out)


@pytest.mark.skipif(WINDOWS, reason="sends SIGINT")
def test_an_interrupted_search_resumes_with_the_versions_that_it_began_with(project):
    project.index.add("my-lib", "1.0", "1.1", "1.2")
    project.write("hang", "")
    check = "minor == 1 and os.path.exists('hang') and time.sleep(99)\nassert minor < 2"
    write_plan(project, [{"packages": ["my-lib"]}], check)
    search = project.start(*command("--good", "1.0"))
    eventually(lambda: "1.1" in runs(project) or search.poll() is not None)
    search.send_signal(signal.SIGINT)
    assert project.finish(search).code == 130
    (project.folder / "hang").unlink()
    project.index.add("my-lib", "1.3")
    outcome = project.planrun(*command("--good", "1.0"))
    assert "first bad: my-lib 1.2\n" in outcome.stdout, outcome
    assert runs(project) == ["1.2", "1.0", "1.1", "1.1"]
    assert not (project.folder / "out/bisect.json").exists()


def test_a_flaky_failure_needs_repeat_and_another_search_s_runs_do_not_count(project):
    project.index.add("my-lib", "1.0", "1.1")
    every_other = "assert minor < 1 or open('runs.txt').read().split().count(my_lib.VERSION) % 2"
    write_plan(project, [{"packages": ["my-lib"]}], every_other)
    once = project.planrun(*command("--good", "1.0"))
    assert once.code == 1
    assert "the bad end, my-lib 1.1, passes" in once.stderr
    (project.folder / "runs.txt").unlink()
    Journal("of another search", {}, runs=["1.1"]).save(OutputFolder(once.out))
    mine = [project.write(f"out/{name}", "mine") for name in ("junit.xml", "1.1/notes.txt", "1.0/logs/check.log")]
    outcome = project.planrun(*command("--good", "1.0", "--repeat", "2"))
    assert "first bad: my-lib 1.1\n" in outcome.stdout, outcome
    assert runs(project) == ["1.1", "1.1", "1.0", "1.0"]
    assert [file.read_text() for file in mine] == ["mine"] * 3


def test_a_dependency_is_held_through_later_steps_and_a_replaced_version_does_not_count(project):
    project.index.add("my-lib", "1.0", "1.1", "1.2", "1.3")
    project.index.add("app", "1", requires=["my-lib"])
    project.index.add("plugin", "1", requires=["my-lib!=1.2"])
    project.index.add("plugin", "2", requires=["my-lib==1.3"])
    downgrade = f"""
import my_lib, subprocess
if my_lib.VERSION == '1.1':
    subprocess.run([{find_uv()!r}, 'pip', 'install', '-i', {project.index.url!r}, 'my-lib==1.0'], check=True)
"""
    steps = [{"packages": ["app"]}, {"packages": ["plugin"]}, {"id": "downgrade", "python": downgrade}]
    write_plan(project, steps, "assert minor < 1")
    outcome = project.planrun(*command("--good", "1.0"))
    assert outcome.code == 0, outcome
    assert "the first bad my-lib is in the range 1.1 to 1.3" in outcome.stdout
    assert "  1.1: was replaced: the run ended with 1.0" in outcome.stdout
    assert "  1.2: does not install" in outcome.stdout
    assert "first bad:" not in outcome.stdout


def test_the_step_whose_requirements_files_have_the_ends_is_searched_and_its_good_end_must_pass(project):
    project.index.add("my-lib", "1.0")
    for night in ("20260101", "20260102"):
        wheel(project.folder / "needs/wheels", "my-lib", f"1.1.dev{night}")
    project.write("requirements.txt", "-r needs/base.txt")
    project.write("needs/base.txt", "--no-index\n-f wheels\n-c pins.txt\nMy_Lib \\\n  <1.1  # known to work")
    project.write("needs/pins.txt", "my-lib==1.0")
    steps = [
        {"packages": ["my-lib"]},
        {"id": "imports", "python": "import my_lib"},
        {"requirements": "requirements.txt"},
    ]
    write_plan(project, steps, "assert minor < 1")
    outcome = project.planrun(*command("--good", "2026-01-01"))
    assert (outcome.code, runs(project)) == (1, ["1.1.dev20260102", "1.1.dev20260101"]), outcome
    assert "the good end, my-lib 1.1.dev20260101, fails as the bad end does" in outcome.stderr


def test_a_version_that_skips_the_test_is_not_good_and_a_later_fault_is_named(project):
    project.index.add("my-lib", "1.0", "1.1", "1.2", "1.3")
    suite = """
end = {0: '', 1: '<skipped/>'}.get(minor, '<failure/>')
open('suite.xml', 'w').write(f'<testsuite><testcase name="a"/><testcase name="fp8">{end}</testcase></testsuite>')
"""
    checks = [
        {"id": "suite", "python": NOTE_THE_RUN + suite, "junit": {"path": "suite.xml"}},
        {"id": "later", "python": "import my_lib; assert my_lib.VERSION < '1.3'"},
    ]
    project.write(
        "plan.yaml", json.dumps({"setup": [*project.venv, {"pip": {"packages": "my-lib"}}], "checks": checks})
    )
    outcome = project.planrun(*command("--good", "1.0", "-k", "suite"))
    assert "  1.1: did not run suite fp8\n" in outcome.stdout, outcome
    outcome = project.planrun(*command("--good", "1.1"))
    assert "This does not explain how the bad end fails later." in outcome.stdout, outcome


def test_a_search_whose_index_goes_away_has_no_answer_and_resumes_when_it_is_back(project):
    project.index.add("my-lib", "1.0", "1.1", "1.2")
    write_plan(project, [{"packages": ["my-lib"]}], "minor or os.rename('simple', 'gone')\nassert minor < 2")
    outcome = project.planrun(*command("--good", "1.0"))
    assert outcome.code == 1 and "the index no longer answers" in outcome.stderr, outcome
    assert "or cannot reach the index" in project.planrun(*command("--good", "1.0")).stderr
    (project.folder / "gone").rename(project.folder / "simple")
    assert "first bad: my-lib 1.2\n" in project.planrun(*command("--good", "1.0")).stdout
    assert runs(project) == ["1.2", "1.0", "1.1"]


def test_a_search_starts_over_once_a_script_has_changed(project):
    project.index.add("my-lib", "1.0", "1.1", "1.2")
    project.write("limit.py", "FIRST_BAD = 3")
    check = "import runpy\nassert minor < runpy.run_path('limit.py')['FIRST_BAD']"
    write_plan(project, [{"packages": ["my-lib"]}], check)
    theirs = project.write("out/1.2/report.json", "mine")
    outcome = project.planrun(*command("--good", "1.1"))
    assert (outcome.code, theirs.read_text()) == (2, "mine") and "1.2/report.json is in the way" in outcome.stderr
    theirs.unlink()
    project.write("limit.py", "FIRST_BAD = 2")
    outcome = project.planrun(*command("--good", "1.1"))
    assert "starting over: limit.py changed" in outcome.stdout and "first bad: my-lib 1.2\n" in outcome.stdout, outcome


def test_hashes_and_a_baseline_that_the_search_would_clear_are_refused(project):
    project.write("requirements.txt", f"my-lib==1.0 \\\n  --hash=sha256:{'0' * 64}")
    write_plan(project, [{"requirements": "requirements.txt"}], "")
    assert "its requirements have hashes" in project.planrun(*command("--good", "1.0")).stderr
    outcome = project.planrun(*command("--good", "1.0", "--baseline", "out/listing"))
    assert "--baseline is in the folder that this search clears" in outcome.stderr


def test_a_package_that_no_step_installs_is_refused(project):
    project.index.add("my-lib", "1.0")
    write_plan(project, [{"packages": ["my-lib"]}], "")
    outcome = project.planrun(*command("--good", "1.0", package="mylib"))
    assert (outcome.code, runs(project)) == (2, [])
    assert "no `pip` step of plan installs mylib; did you mean 'my-lib'?" in outcome.stderr
