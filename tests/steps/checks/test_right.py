import pytest
import torch
import yaml

from tests.steps.checks.running import BACKEND, HERE, assert_ended, hasty_env, need_host_compiler, run_file
from tests.support import ROOT, Project

pytestmark = pytest.mark.slow

CHECKS = yaml.safe_load((HERE / "right.yaml").read_text(encoding="utf-8"))["checks"]


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    need_host_compiler(python_headers=True)
    return run_file(tmp_path_factory.mktemp("right"), HERE / "right.yaml")


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check["id"])
def test_right_code_passes(outcome, check):
    results = [step for name, step in outcome.steps.items() if name.partition("[")[0] == check["id"]]
    expected = "skipped" if check.get("unless") == {"backend": BACKEND} else "passed"
    assert {step["status"] for step in results} == {expected}, results


def test_a_pass_gives_its_largest_error(outcome):
    assert 0 < outcome.steps["tiled-matmul-from-a-file"]["metrics"]["max_error"] < 1e-3


def test_a_reference_that_the_device_lacks_is_mentioned(outcome):
    message = outcome.steps["reference-that-a-gpu-lacks"]["message"]
    assert ("torch cannot compute the reference there" in message) == (BACKEND != "cpu")


def test_the_shipped_checks_pass_and_leave_the_assets_alone(tmp_path):
    need_host_compiler(python_headers=True)
    before = sorted((ROOT / "assets").rglob("*"))
    plan = """
        setup:
          - {id: torch, torch: {}}
        checks:
          - {include: "planrun:parts/checks.yaml", with: {thorough: true}}
    """
    checks = ["add-one-jit", "matmul-jit", "tutorial-extension"]
    if BACKEND != "cpu":  # on cpu, test_installed.py builds these
        checks += ["add-one-extension", "matmul-extension"]
    env = hasty_env(tmp_path)
    outcome = run_file(tmp_path, Project(tmp_path).write("plan.yaml", plan), *(f"-k{name}" for name in checks), env=env)
    for step in ("torch", *checks):
        assert_ended(outcome, step, "passed")
    assert outcome.steps["torch"]["outputs"]["version"] == torch.__version__
    assert outcome.report["versions"]["package.torch"] == torch.__version__
    assert sorted((ROOT / "assets").rglob("*")) == before
