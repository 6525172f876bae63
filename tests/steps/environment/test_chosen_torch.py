"""Later steps leave torch and what it pins in place, unless they name them."""

import json
from pathlib import Path

import pytest

from tests.packages.quick_pip import python_with_shared_pip
from tests.packages.wheels import Index, installed, project_without_pip_config, wheel

pytestmark = pytest.mark.slow
TOOLS = ("uv", "pip")
CHOSEN = {"id": "chosen", "pip": {"packages": "torch==2.13.0", "index_url": "vendor"}}
# Enough of torch for the `torch` step to pass.
TORCH = """
from types import SimpleNamespace as Fake
__version__, version, float32 = "2.13.0", Fake(), None
device = lambda kind: Fake(type=kind)
class arange(int):
    __new__ = lambda cls, count, dtype: int.__new__(cls, count)
    to = __mul__ = __add__ = lambda self, other: self
    tolist = lambda self: list(range(1, 2 * self, 2))
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = project_without_pip_config(tmp_path_factory.mktemp("chosen"))
    vendor, pypi = Index(project.folder / "vendor"), Index(project.folder / "pypi")
    vendor.add("torch", "2.13.0+cpu", requires=["triton==3.0", "loose"], files={"torch.py": TORCH})
    for index in (vendor, pypi):
        index.add("triton", "3.0", "4.0")
        index.add("loose", "1.0", "2.0")
    pypi.add("torch", "2.13.0", "2.99.0")
    pypi.add("needs-torch", "1.0", requires=["torch>=2.99"])
    pypi.add("needs-triton", "1.0", requires=["triton>=4"])
    for tool in TOOLS:
        pypi.add(f"vision-{tool}", "1.0", requires=["torch==2.13.0", "loose<2"])
        pypi.add(f"vision-{tool}", "2.0", requires=["torch==2.99.0"])
    Index(project.folder / "mirror").add("vision-uv", "0.9", requires=["torch"])
    wheel(project.folder / "built", "torch", "3.0")
    project.write("needs.txt", "needs-torch\ntorch; python_version < '3'")
    project.write("names.txt", "-r nested.txt")
    project.write("nested.txt", "Torch>=2.99")
    project.env["PIP_INDEX_URL"] = pypi.url
    project.python = python_with_shared_pip(tmp_path_factory)
    return project


def run(project, setup, checks, *arguments):
    plan = {"setup": [{"id": "venv", "venv": {"python": project.python}}, *setup], "checks": checks}
    outcome = project.run(json.dumps(plan, indent=1), "-j", "1", *arguments)
    outcome.installed = installed(Path(outcome.steps["venv"]["outputs"]["path"]))
    return outcome


def test_torch_stays_and_a_package_that_needs_another_is_red(project):
    refused = {
        "uv": {"packages": "needs-torch"},
        "pip": {"requirements": "needs.txt", "upgrade": True, "installer": "pip"},
        "triton": {"packages": "needs-triton"},
    }
    fitting = {f"fits-{tool}": {"packages": f"vision-{tool}", "upgrade": True, "installer": tool} for tool in TOOLS}
    outcome = run(project, [CHOSEN], [{"id": name, "pip": keys} for name, keys in {**refused, **fitting}.items()])
    assert outcome.red == list(refused), outcome
    assert all("name it in this step's `packages`" in str(outcome.steps[name]["hints"]) for name in refused)
    expected = {"torch": "2.13.0+cpu", "triton": "3.0", "loose": "1.0", "vision-uv": "1.0", "vision-pip": "1.0"}
    assert outcome.installed.items() >= expected.items()

    moved = {"id": "fits-uv", "pip": {"packages": "vision-uv", "index_url": "mirror"}}
    reused = run(project, [CHOSEN], [moved], "--reuse")
    assert reused.steps["fits-uv"]["message"] == "vision-uv 0.9 (was 1.0)"
    assert reused.installed["torch"] == "2.13.0+cpu"

    left_over = run(project, [], [{"pip": {"packages": "needs-torch"}}], "--reuse")
    assert (left_over.red, left_over.installed["torch"]) == ([], "2.99.0")


def test_a_step_that_names_torch_or_its_companion_may_change_it(project):
    steps = [
        {"packages": "triton==4.0"},
        {"requirements": "names.txt"},
        {"packages": "built/torch-3.0-py3-none-any.whl"},
    ]
    outcome = run(project, [CHOSEN, {"torch": {}}], [{"id": f"s{n}", "pip": keys} for n, keys in enumerate(steps)])
    assert [outcome.steps[f"s{n}"]["message"] for n in range(3)] == [
        "triton 4.0 (was 3.0)",
        "torch 2.99.0 (was 2.13.0+cpu)",
        "torch 3.0 (was 2.99.0)",
    ]


def test_a_command_that_replaces_the_checked_torch_is_red_unless_it_names_it(project):
    commands = {"leaves": "loose==1.0", "replaces": "needs-torch", "names": "torch==2.13.0"}
    checks = [{"id": name, "run": ["python", "-m", "pip", "install", what]} for name, what in commands.items()]
    outcome = run(project, [CHOSEN, {"torch": {}}], checks)
    assert outcome.red == ["replaces"], outcome
    assert "2.13.0+cpu, which an earlier step chose, was replaced with torch 2.99.0" in outcome.text
