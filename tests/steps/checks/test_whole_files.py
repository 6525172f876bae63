import pytest
import yaml

from tests.steps.checks.running import BACKEND, HERE, assert_ended, need_host_compiler, only_on_cpu, run_file

pytestmark = pytest.mark.slow

PLAN = HERE / "whole_files.yaml"
CHECKS = yaml.safe_load(PLAN.read_text(encoding="utf-8"))["checks"]


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    need_host_compiler()
    return run_file(tmp_path_factory.mktemp("whole"), PLAN)


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check["id"])
def test_a_kernel_of_a_whole_program_passes(outcome, check):
    assert_ended(outcome, check["id"], "skipped" if check["unless"] == {"backend": BACKEND} else "passed")


@only_on_cpu
def test_the_hip_example_is_right_with_64_lanes_too(tmp_path):
    need_host_compiler()
    outcome = run_file(tmp_path, PLAN, "-k", "example-shuffles", "--var", "gpu_arch=gfx942")
    assert_ended(outcome, "example-shuffles", "passed")
