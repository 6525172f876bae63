"""`planrun doctor`: which environment it takes, and what it leaves."""

import os
import site

import pytest

from benchmarks.doctor import link_venv
from tests.doctor.environments import Venv, fault
from tests.support import ROOT

ONE_CHECK = ("--out", "out", "--backend", "cpu", "-k", "requirements")


def examined(outcome):
    assert outcome.code == 0, outcome
    return outcome.steps["requirements"]["message"].partition(" in ")[2]


@pytest.fixture
def venv(project):
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        project.env.pop(name, None)
    return Venv(project)


@pytest.mark.slow
def test_the_real_torch_is_sound(project):
    python = link_venv(project.folder / "venv", ["torch", "numpy"])
    outcome = project.planrun("doctor", python, "--out", "out", "--backend", "cpu")
    assert outcome.code == 0, outcome
    assert outcome.steps["compute"]["message"] == "torch computes on cpu"


@pytest.mark.slow
@pytest.mark.portable
def test_with_no_torch_one_check_is_red_and_the_rest_still_run(venv):
    outcome = venv.doctor()
    assert outcome.red == outcome.red_cases == ["torch-build"]
    assert f"{venv.python}" in fault(outcome, "torch-build")
    assert outcome.statuses["requirements"] == outcome.statuses["caches"] == "passed"
    assert "fault in torch-build: torch is not installed" in (outcome.out / "environment.md").read_text()


@pytest.mark.slow
def test_nothing_is_written_into_the_environment(venv, project):
    project.env.pop("PYTHONDONTWRITEBYTECODE", None)
    project.launcher.insert(1, "-B")
    venv.add_torch()
    venv.add("hooked", "1.0", {"hooked.py": "", "hooked.pth": "import hooked\n"}, ["torch"])
    before = {path: path.lstat().st_mtime_ns for path in venv.folder.rglob("*")}
    assert venv.doctor().steps["imports"]["message"] == "torch, hooked"
    assert {path: path.lstat().st_mtime_ns for path in venv.folder.rglob("*")} == before


@pytest.mark.parametrize("variable", ["VIRTUAL_ENV", "CONDA_PREFIX"])
def test_the_active_environment_is_the_default(venv, project, variable):
    assert examined(project.planrun("doctor", *ONE_CHECK, env={variable: str(venv.folder)})) == str(venv.python)


@pytest.mark.slow
def test_under_nox_it_is_the_users_python_and_not_that_of_the_venv_that_nox_made(venv, project):
    own = Venv(project, ".nox/_nox_script_mode")
    (own.site / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    project.launcher = [own.python, "-m", "nox"]
    noxfile = f"from planrun.nox import register_plans\nregister_plans({str(ROOT / 'plans')!r})"
    project.write("noxfile.py", noxfile)
    path = os.pathsep.join([str(own.python.parent), str(venv.python.parent), os.environ["PATH"]])
    outcome = project.planrun("-s", "doctor", "--", *ONE_CHECK, env={"VIRTUAL_ENV": str(own.folder), "PATH": path})
    assert examined(outcome) == str(venv.python)


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (["no-such-python"], "planrun doctor: there is no program 'no-such-python'"),
        (["true"], "true is not a working Python"),
        (["python3", "--use-python", "python"], "examines one interpreter"),
        (["--no-such-option"], "planrun doctor: unrecognized arguments"),
    ],
)
def test_bad_usage_is_one_message_and_red_reports(project, words, told):
    outcome = project.planrun("doctor", *words, *ONE_CHECK)
    assert outcome.code == outcome.report["exit_code"] == 2
    assert told in outcome.stderr


def test_environment_md_has_the_stack_and_neither_secrets_nor_the_users_name(project):
    venv = Venv(project, "home/mallory/venv")
    venv.add_torch()
    venv.add("app", "1.0", requires=["absent"])
    env = {
        "HOME": str(venv.folder.parent),
        "USER": "mallory",
        "HF_TOKEN": "hf_abcdef123456",
        "NCCL_AUTH_KEY": "pin",
        "NCCL_DEBUG": "INFO",
        "PYTORCH_OPTIONS": "--level=3 --password=swordfish https://store.example/a?sig=signed",
        "TORCH_LOGS_URL": "https://me:hunter2@logs.example/?t=hf_abcdef123456",
        "TRITON_CACHE_DIR": str(project.folder / "scratch/mallory_cache"),
    }
    text = (venv.doctor("requirements", env=env).out / "environment.md").read_text()
    for expected in (
        "torch==2.13.0+cpu",
        "NCCL_DEBUG=INFO",
        "--level=3",
        "~/venv/bin/python",
        "app 1.0 requires absent",
    ):
        assert expected in text
    for private in ("mallory", "hf_abcdef", "hunter2", "=pin", "swordfish", "signed"):
        assert private not in text


def test_a_plan_of_ones_own_can_examine_and_sees_what_an_earlier_step_did(venv, project):
    venv.add("app", "1.0", requires=["lib"])
    project.write("break.py", f"open({str(venv.add('lib', '1.0') / 'METADATA')!r}, 'w')")
    plan = """
    checks:
      - {id: before, examine: requirements}
      - {id: break, needs: before, run: [python, break.py]}
      - {id: after, needs: break, examine: requirements}
    """
    assert project.run(plan, "--use-python", venv.python).red == ["after"]
    assert "did you mean 'requirements'" in project.validate("checks: [{examine: requirement}]").stderr
