import sys

import pytest

from tests.support import ROOT

FILES = ["noxfile.py", "plans/gpu.yaml", "schemas/plan.schema.json", "tox.ini", "toxfile.py"]


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.portable
def test_it_writes_a_valid_project(project):
    assert project.planrun("init", "new one").code == 0
    folder = project.folder / "new one"
    written = contents(folder)
    assert sorted(written) == FILES
    assert len(written["noxfile.py"].splitlines()) == 2
    assert f"requires = planrun @ {ROOT.as_uri()}\n" in written["tox.ini"]
    assert (folder / "plans" / written["plans/gpu.yaml"].splitlines()[0].split("$schema=")[1]).is_file()
    assert project.planrun("validate", folder / "plans/gpu.yaml").code == 0


def test_it_overwrites_nothing_and_says_what_to_add(project):
    for name in FILES:
        project.write(name, "mine")
    outcome = project.planrun("init")
    assert outcome.code == 0
    assert contents(project.folder) == dict.fromkeys(FILES, "mine")
    assert 'register_plans("plans")' in outcome.stdout
    assert "planrun_plans = plans" in outcome.stdout


@pytest.mark.parametrize("name", ["planrun @ ", "planrun@", "planrun[tox] @ "])
def test_an_earlier_project_gets_the_toxfile_or_its_lines(project, name):
    project.write("tox.ini", f"[tox]\nplanrun_plans = plans\nrequires = {name}git+https://example.com/planrun")
    assert "wrote toxfile.py" in project.planrun("init").stdout
    assert "tox_on_install" not in project.planrun("init").stdout
    project.write("toxfile.py", "# mine")
    assert "tox_on_install" in project.planrun("init").stdout
    assert (project.folder / "toxfile.py").read_text() == "# mine"


@pytest.mark.slow
def test_the_tox_that_installs_planrun_neither_prints_nor_logs_a_secret(project):
    assert project.planrun("init").code == 0
    project.write("plans/gpu.yaml", "secrets: [OWN]\nvars: {hf_token: ''}\nchecks: [{run: echo}]")
    project.launcher = [sys.executable, "-m", "tox"]
    del project.env["PYTHONPATH"]
    for _ in ("installs", "reuses"):
        options = ["-e", "gpu", "--", "--backend", "cpu", "--var", "hf_token=sesame-var"]
        outcome = project.planrun(*options, env={"OWN": "sesame-env", "PIP_COMPILE": "no"})
        assert outcome.code == 0 and "automatically provisioned" in outcome.text, outcome
        assert "sesame" not in outcome.text + "".join(log.read_text() for log in project.folder.rglob("*.log"))


def test_it_does_not_write_through_a_link(project):
    (project.folder / "noxfile.py").symlink_to("elsewhere.py")
    assert project.planrun("init").code == 0
    assert not (project.folder / "elsewhere.py").exists()


@pytest.mark.parametrize(
    ("name", "text", "has_tox"),
    [
        ("pyproject.toml", "[tool.tox.env_run_base]", True),
        ("pyproject.toml", "[tool.ruff]", False),
        ("setup.cfg", "[tox:tox]", True),
        ("tox.toml", "", True),
    ],
)
def test_a_new_tox_ini_never_hides_another_configuration(project, name, text, has_tox):
    project.write(name, text)
    outcome = project.planrun("init")
    assert (project.folder / "tox.ini").exists() is not has_tox
    assert ("planrun_plans = " in outcome.stdout) is has_tox


def test_a_file_in_the_way_is_a_clear_error(project):
    project.write("plans", "a file")
    outcome = project.planrun("init")
    assert outcome.code == 2
    assert "cannot make the folder plans" in outcome.stderr
