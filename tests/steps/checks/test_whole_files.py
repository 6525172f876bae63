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


@only_on_cpu
def test_a_librarys_type_among_the_parameters_is_a_limit_whatever_ends_the_lines(project):
    need_host_compiler()
    lines = [
        "#include <curand_kernel.h>",
        "__global__ void draw(",
        "    curandState *state, float *x) {}",
        "int main() {}",
    ]
    (project.folder / "draw.cu").write_bytes("\r".join(lines).encode())
    check = "{file: draw.cu, name: draw, args: [{name: x, shape: [1]}], block: [1], grid: [1], equals: {x: '[1.0]'}}"
    outcome = project.run_with_torch(f"checks: [{{id: draw, kernel: {check}}}]")
    assert_ended(outcome, "draw", "error", "cannot emulate a vendor's library (curandState)")


@only_on_cpu
def test_a_neighbour_with_the_groups_of_cuda_11_is_left_out(project):
    need_host_compiler()
    project.write(
        "fill.cu",
        """
        #include <cooperative_groups.h>
        __global__ void old() { __shared__ cooperative_groups::experimental::block_tile_memory<4, 256> memory; }
        __global__ void fill(float *x) { *x = 1; }
        int main() {}
        """,
    )
    check = "{file: fill.cu, name: fill, args: [{name: x, shape: [1]}], block: [1], grid: [1], equals: {x: '[1.0]'}}"
    assert_ended(project.run_with_torch(f"checks: [{{id: fill, kernel: {check}}}]"), "fill", "passed")
