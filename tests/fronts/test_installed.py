"""planrun as others get it: from a wheel, an sdist or a git URL, far from this checkout."""

import importlib.metadata
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from planrun.host.environment import scripts_dir
from tests.fronts.launching import results
from tests.packages.wheels import wheel
from tests.support import ROOT, Project, need

pytestmark = pytest.mark.slow
BUILD_PRODUCTS = [
    "assets/Vector_Addition/build/temp/binding.o",
    "assets/Vector_Addition/add_one_ext.cpython-311-x86_64-linux-gnu.so",
    "assets/Vector_Addition/add_one_ext.egg-info/PKG-INFO",
    "assets/Vector_Addition/add_one_kernel.hip",
    "plans/test-results/linux/junit.xml",
    "plans/.planrun/stray",
]
SHIPPED = {"runner/": "", "plans/": "planrun/_data/plans/", "assets/": "planrun/_data/assets/"}
SHIPPED["schemas/"] = "planrun/_data/schemas/"


def git(folder, *arguments):
    identity = ["-c", "user.name=tests", "-c", "user.email=tests@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, text=True)


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The working tree as a repository of its own, littered with what builds leave."""
    need((ROOT / ".git").exists() and shutil.which("git"), "a git checkout")
    folder = tmp_path_factory.mktemp("clone")
    for name in git(ROOT, "ls-files", "--cached", "--others", "--exclude-standard").splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "all"]):
        git(folder, *command)
    for name in BUILD_PRODUCTS:
        Project(folder).write(name, "left by a build")
    return folder


@pytest.fixture(scope="module")
def dist(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    build = [sys.executable, "-m", "build", "--no-isolation", "--sdist", "--wheel", "--outdir", folder, clone]
    subprocess.run(build, check=True, capture_output=True)
    return {"wheel": next(folder.glob("*.whl")), "sdist": next(folder.glob("*.tar.gz"))}


@pytest.fixture(scope="module")
def venvs(clone, dist, tmp_path_factory):
    """One for each way to install. The wheel's also has tox, and the docs' step kind. It lends the dependencies."""
    project = Project(tmp_path_factory.mktemp("venvs"))
    page = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
    for name, language in (("planrun_disk.py", "python"), ("pyproject.toml", "toml")):
        project.write(f"kind/{name}", re.search(f"```{language}\n(.*?)```", page, re.DOTALL)[1])
    packages = {
        "wheel": [f"planrun[tox] @ {dist['wheel'].as_uri()}", f"planrun-disk @ {(project.folder / 'kind').as_uri()}"],
        "sdist": [f"planrun @ {dist['sdist'].as_uri()}"],
        "git": [f"planrun @ git+{clone.as_uri()}"],
    }
    checks = []
    for name, wanted in packages.items():
        checks += [{"id": name, "venv": {}}, {"needs": name, "pip": {"packages": wanted, "no_deps": name != "wheel"}}]
    outcome = project.run(json.dumps({"checks": checks}))
    assert set(outcome.statuses.values()) == {"passed"}, outcome
    venvs = {name: Path(outcome.steps[name]["outputs"]["path"]) for name in packages}
    for name in ("sdist", "git"):
        (site_of(venvs[name]) / "lent.pth").write_text(str(site_of(venvs["wheel"])))
    return venvs


def site_of(venv):
    return next(venv.glob("**/site-packages"))


def user(folder, venv, program="planrun"):
    project = Project(folder)
    project.launcher = [str(scripts_dir(venv) / program)]
    for name in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "TOX_DISABLED_EXTERNAL_PLUGINS"):
        project.env.pop(name, None)
    return project


def offer_linked_torch(project, folder):
    """Return the version of a wheel with torch's requirements, and links to its files in place of a gigabyte."""
    real = importlib.metadata.distribution("torch")
    for name in ("torch", "torchgen", "functorch"):
        (folder / name).symlink_to(real.locate_file(name))
    version = f"{real.version.partition('+')[0]}+linked"
    pointer = {"linked.pth": f"import sys; sys.path.insert(0, {str(folder)!a})"}
    wheel(folder / "wheels", "torch", version, requires=real.requires, files=pointer)
    project.env["PIP_FIND_LINKS"] = f"{(folder / 'wheels').as_uri()} {project.env.get('PIP_FIND_LINKS', '')}"
    return version


def expected_files(clone):
    tracked = git(clone, "ls-files").splitlines()
    return {place + name[len(root) :] for name in tracked for root, place in SHIPPED.items() if name.startswith(root)}


def test_the_archives_hold_the_product_and_no_build_products(clone, dist):
    with zipfile.ZipFile(dist["wheel"]) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected_files(clone)
    with tarfile.open(dist["sdist"]) as sdist:
        assert not {name.partition("/")[2] for name in sdist.getnames()} & set(BUILD_PRODUCTS)


def test_the_shipped_plan_passes_from_a_wheel_in_an_empty_folder(venvs, tmp_path, tmp_path_factory):
    project = user(tmp_path, venvs["wheel"])
    torch = offer_linked_torch(project, tmp_path_factory.mktemp("links"))
    project.env["CPPFLAGS"] = "-O0 --param=ggc-min-heapsize=1000000"  # it builds in two thirds of the time
    outcome = project.planrun("run", "linux", "--backend", "cpu", "--var", f"torch={torch}")
    assert outcome.code == 0, outcome
    statuses = results(project, "linux").statuses
    checks = ["sanity/torch", "add-one-jit", "add-one-extension", "matmul-jit", "matmul-extension"]
    assert [statuses[name] for name in checks] == ["passed"] * 5
    assert results(project, "linux").report["versions"]["package.torch"] == torch
    assert sorted(os.listdir(tmp_path)) == [".planrun", "test-results"]


@pytest.mark.parametrize("source", ["sdist", "git"])
def test_other_installs_have_the_same_files_and_load_the_shipped_plan(clone, venvs, tmp_path, source):
    site = site_of(venvs[source])
    own, wheels = (next(site_of(venvs[name]).glob("planrun-*/METADATA")) for name in (source, "wheel"))
    assert own.read_bytes() == wheels.read_bytes()
    found = {path.relative_to(site).as_posix() for path in (site / "planrun").rglob("*") if path.is_file()}
    assert {name for name in found if "__pycache__" not in name} == expected_files(clone)
    outcome = user(tmp_path, venvs[source]).planrun("run", "linux", "--backend", "cpu", "--dry-run")
    assert outcome.code == 0, outcome
    assert str(site / "planrun/_data/assets/Vector_Addition") in outcome.stdout


def test_init_names_the_git_url_that_planrun_came_from(clone, venvs, tmp_path):
    assert user(tmp_path, venvs["git"]).planrun("init").code == 0
    assert f"requires = planrun @ git+{clone.as_uri()}\n" in (tmp_path / "tox.ini").read_text()


def test_what_init_writes_runs_under_nox_and_tox(venvs, tmp_path):
    project = user(tmp_path, venvs["wheel"])
    assert project.planrun("init").code == 0
    assert "gpu -> Install PyTorch" in user(tmp_path, venvs["wheel"], "nox").planrun("-l").stdout
    options = ["--backend", "cpu", "--use-python", sys.executable, "-k", "my-first-check", "-k", "add-one-jit"]
    outcome = user(tmp_path, venvs["wheel"], "tox").planrun("--no-provision", "--", *options)
    assert outcome.code == 0, outcome
    statuses = results(project, "gpu").statuses
    assert statuses["my-first-check"] == statuses["add-one-jit"] == "passed"


def test_a_third_party_kind_works_in_validate_schema_and_run(venvs, tmp_path):
    project = user(tmp_path, venvs["wheel"])
    typo = project.validate("checks:\n  - free_disk: {gib: 1, pth: .}")
    assert typo.code == 2
    assert "unknown key 'pth'; did you mean 'path'?" in typo.text
    assert "The space needed, in GiB." in project.planrun("schema").stdout
    outcome = project.run("checks: [{id: some, free_disk: {gib: 0}}, {id: all, free_disk: {gib: 1e12}}]")
    assert outcome.statuses == {"some": "passed", "all": "failed"}
    assert outcome.steps["some"]["metrics"]["free_gib"] > 0
    assert outcome.steps["all"]["hints"][0]["remedy"] == "Delete old venvs and caches."
