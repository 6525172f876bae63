import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from planrun.packages.installers import find_uv
from tests.packages.quick_pip import python_with_shared_pip
from tests.packages.servers import serve
from tests.packages.wheels import Index, installed, project_without_pip_config
from tests.support import WINDOWS, eventually, need

pytestmark = pytest.mark.slow
VERSION = "{}.{}.{}".format(*sys.version_info)
PLAN = """
    vars: {index: nightly, package: demo}
    setup:
      - {id: venv, venv: {python: "${{ env.BASE_PYTHON }}"}}
      - {id: pip, pip: {packages: "${{ vars.package }}", index_url: "${{ vars.index }}"}}
    checks:
      - {id: check, python: "import demo; print(demo.VERSION)", outputs: {version: {pattern: '(\\S+)'}}}
"""


@pytest.fixture
def project(tmp_path, tmp_path_factory):
    project = project_without_pip_config(tmp_path / "a user's été")
    project.env["BASE_PYTHON"] = "" if WINDOWS else python_with_shared_pip(tmp_path_factory)
    Index(project.folder / "nightly").add("demo", "2.0")
    Index(project.folder / "stable").add("demo", "1.0")
    return project


def venv_of(outcome):
    return Path(outcome.steps["venv"]["outputs"]["path"])


@pytest.mark.portable
def test_it_is_made_activated_and_installed_into(project):
    outcome = project.run("""
        setup:
          - {id: venv, venv: {}}
          - pip: {packages: demo, index_url: nightly}
        checks:
          - id: activated
            run:
              - python
              - -c
              - import demo, os, sys; assert os.path.samefile(sys.prefix, os.environ["VIRTUAL_ENV"])
          - id: module
            run: [python, -m, pip, list]
            expect: {stdout: {contains: demo}}
    """)
    assert outcome.code == 0, outcome
    assert outcome.steps["venv"]["outputs"]["version"] == VERSION
    assert installed(venv_of(outcome)).keys() == {"pip", "demo"}


def test_no_installed_file_is_a_link_into_uvs_cache(project):
    plan = f"""
        setup:
          - {{id: venv, venv: {{}}}}
          - pip: {{packages: demo, index_url: nightly}}
        checks:
          - run: ['{find_uv()}', pip, install, --no-index, --find-links, more/other, other]
    """
    Index(project.folder / "more").add("other", "1.0")
    outcome = project.run(plan, env={"UV_LINK_MODE": "hardlink"})
    assert installed(venv_of(outcome)).keys() == {"pip", "demo", "other"}
    assert {path.stat().st_nlink for path in venv_of(outcome).rglob("*.py")} == {1}


def test_it_is_made_anew_unless_reuse_is_asked_for(project):
    stray = venv_of(project.run(PLAN)) / "stray"
    stray.touch()
    reused = project.run(PLAN, "--reuse")
    assert reused.steps["venv"]["message"] == f"Python {VERSION}, reused"
    assert reused.steps["pip"]["message"] == "demo 2.0: already installed"
    assert stray.exists()
    assert project.run(PLAN).code == 0
    assert not stray.exists()


def test_a_reused_venv_follows_a_change_of_index(project):
    assert project.run(PLAN).steps["check"]["outputs"] == {"version": "2.0"}
    outcome = project.run(PLAN, "--reuse", "--var", "index=stable")
    assert outcome.steps["venv"]["message"].endswith("reused")
    assert outcome.steps["check"]["outputs"] == {"version": "1.0"}


def test_a_request_that_cannot_be_met_does_not_cost_the_venv(project):
    assert project.run(PLAN, "--var", "package=demo==9").red == ["pip"]
    assert project.run(PLAN, "--reuse").steps["venv"]["message"].endswith("reused")


@pytest.mark.parametrize(
    ("lost", "reason"),
    [
        (".planrun/made.json", "it was never completed"),
        ("**/demo-2.0.dist-info/RECORD", "a change to it did not finish"),
        ("Scripts/python.exe" if WINDOWS else "bin/python", "its Python no longer runs"),
    ],
)
def test_a_damaged_venv_is_not_reused(project, lost, reason):
    next(venv_of(project.run(PLAN)).glob(lost)).unlink()
    outcome = project.run(PLAN, "--reuse")
    assert outcome.steps["venv"]["message"] == f"Python {VERSION}, made anew: {reason}"
    assert outcome.code == 0


def test_a_venv_that_moved_is_not_reused(project):
    project.env["PLANRUN_SCRATCH"] = "scratch"
    project.run(PLAN)
    project.folder = project.folder.rename(project.folder.with_name("moved"))
    assert project.run(PLAN, "--reuse").steps["venv"]["message"].endswith("it was made for another folder")


def test_a_folder_that_cannot_go_on_path_is_refused(project):
    project.env["PLANRUN_SCRATCH"] = f"a{os.pathsep}b"
    assert "cannot go on PATH" in project.run(PLAN).steps["venv"]["message"]


def test_a_venv_whose_install_was_killed_is_not_reused(project):
    project.write("plan.yaml", PLAN)
    with serve(project.folder) as server:
        server.gate.clear()
        index = f"index={server.url}/nightly"
        with project.start("run", "plan.yaml", "--backend", "cpu", "--out", "out", "--var", index) as runner:
            eventually(lambda: server.requests)
            runner.kill()
    outcome = project.run(PLAN, "--reuse")
    assert outcome.steps["venv"]["message"].endswith("made anew: a change to it did not finish")
    assert outcome.code == 0


def test_a_retry_does_not_take_the_last_attempts_work_on_trust(project):
    outcome = project.run("""
        setup: [venv: {}]
        checks: [{id: pip, retries: 1, pip: {packages: "demo[typo]", index_url: nightly}}]
    """)
    assert (outcome.statuses["pip"], outcome.steps["pip"]["attempts"]) == ("failed", 2)
    assert "--reinstall" in outcome.steps["pip"]["command"]


def test_installs_side_by_side_take_turns(project):
    Index(project.folder / "more").add("other", "1.0")
    with serve(project.folder) as server:
        server.gate.clear()
        plan = f"""
            setup: [{{id: venv, venv: {{}}}}]
            checks:
              - pip: {{packages: demo, index_url: "{server.url}/nightly"}}
              - pip: {{packages: other, index_url: "{server.url}/more"}}
              - python: import time; time.sleep(1); open("waited", "w")
        """
        project.write("plan.yaml", plan)
        runner = project.start("run", "plan.yaml", "--backend", "cpu", "--out", "out", "-j", "3")
        eventually(lambda: server.requests and (project.folder / "waited").exists())
        assert len(server.requests) == 1
        server.gate.set()
        outcome = project.finish(runner)
    assert outcome.code == 0, outcome
    assert installed(venv_of(outcome)).keys() == {"pip", "demo", "other"}


def other_minor():
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    for minor in (f"3.{number}" for number in range(10, 16) if number != sys.version_info.minor):
        program = shutil.which(f"python{minor}")
        if any(pyenv.glob(f"versions/{minor}.*")) or (program and "shims" not in program):
            return minor
    return None


def test_another_python_is_found_and_replaces_the_reused_venv(project):
    minor = need(other_minor(), "a second Python")
    project.run(PLAN)
    outcome = project.run(PLAN.replace('"${{ env.BASE_PYTHON }}"', minor), "--reuse")  # bare: 3.10 is not 3.1
    assert outcome.steps["venv"]["outputs"]["version"].startswith(f"{minor}.")
    assert outcome.steps["venv"]["message"].endswith("made anew: it was made for another Python")
    assert outcome.code == 0


def test_ways_to_name_a_python(project):
    outcome = project.run(f"""
        checks:
          - {{id: range, venv: {{python: ">=3.10,<4"}}}}
          - {{id: path, venv: {{python: '{sys.executable}'}}}}
          - {{id: absent, venv: {{python: 3.99}}}}
          - {{id: no-program, venv: {{python: no-such-python}}}}
          - {{id: no-venv, pip: {{packages: demo, index_url: nightly}}}}
    """)
    assert outcome.steps["range"]["message"] == outcome.steps["path"]["message"] == f"Python {VERSION}"
    assert {name: outcome.steps[name]["message"] for name in outcome.red} == {
        "absent": "no Python 3.99 was found",
        "no-program": "no-such-python was not found on PATH",
        "no-venv": "there is no venv to install into",
    }


@pytest.mark.skipif(WINDOWS, reason="makes links")
def test_a_python_is_found_in_a_venv_on_path_and_behind_a_dead_shim_and_the_newest_wins(project):
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    found = (path for minor in (10, 11, 12, 13) for path in pyenv.glob(f"versions/3.{minor}.*/bin/python3.{minor}"))
    older, *others = [path for path in found if not VERSION.startswith(path.name[6:])] or [None]
    newer = need(others and others[-1], "two more Pythons in pyenv")
    subprocess.run([older, "-m", "venv", "--without-pip", project.folder / "image"], check=True)
    project.write(f"image/bin/{newer.name}", "#!/bin/sh\nexit 127").chmod(0o755)
    plan = f"""
        checks:
          - {{id: newest, venv: {{python: ">=3.10,<3.14,!={VERSION}"}}}}
          - {{id: on-path, venv: {{python: "{older.name[6:]}"}}, env: {{PYENV_ROOT: nowhere}}}}
    """
    env = {"PATH": str(project.folder / "image" / "bin"), "PYENV_ROOT": str(pyenv), "UV_NO_MANAGED_PYTHON": "1"}
    steps = project.run(plan, env=env).steps
    assert steps["newest"]["message"] == f"Python {newer.parts[-3]}"
    assert steps["on-path"]["message"] == f"Python {older.parts[-3]}"


def test_use_python_skips_both(project):
    outcome = project.run(PLAN, "--use-python", project.env["BASE_PYTHON"] or sys.executable)
    assert outcome.statuses == {"venv": "skipped", "pip": "skipped", "check": "failed"}


def test_a_dry_run_shows_the_commands_and_makes_nothing(project):
    outcome = project.run(PLAN, "--dry-run", env={"BASE_PYTHON": "3.99"})
    assert outcome.code == 0
    assert "-m venv" in outcome.stdout
    assert "nightly -- demo" in outcome.stdout.replace("'", "").replace('"', "")
    assert not list(project.folder.rglob("pyvenv.cfg"))


@pytest.mark.parametrize(
    ("step", "complaint"),
    [
        ("pip: {packages: [--target=/x, demo]}", "is an option, not a package"),
        ("pip: {pre: true}", "pip needs `packages` or `requirements`"),
        ("venv: {python: '>=three'}", "is not a version range"),
    ],
)
def test_plan_errors(project, step, complaint):
    outcome = project.validate(f"checks:\n  - {step}\n")
    assert outcome.code == 2
    assert "plan.yaml:2:" in outcome.text
    assert complaint in outcome.text


def test_the_report_has_the_versions_of_each_venv(project):
    outcome = project.run(
        """
        checks:
          - {id: venv, matrix: &rows {i: [nightly, stable]}, venv: {}}
          - {matrix: *rows, needs: "venv[i=${{ matrix.i }}]", pip: {packages: demo, index_url: "${{ matrix.i }}"}}
          - {id: tool, matrix: {v: ["1.0", "2.0"]}, probe: {tool: echo, args: "${{ matrix.v }}", version: ">=1"}}
        """,
        "-j",
        "3",
    )
    assert {
        name: version for name, version in outcome.report["versions"].items() if "demo" in name or "tool" in name
    } == {
        "package.demo": "2.0",
        "tool.echo": "1.0",
        "package.demo (venv[i=nightly])": "2.0",
        "package.demo (venv[i=stable])": "1.0",
        "tool.echo (tool[v=1.0])": "1.0",
        "tool.echo (tool[v=2.0])": "2.0",
    }
