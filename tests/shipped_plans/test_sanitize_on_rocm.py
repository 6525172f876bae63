import pytest

from tests.steps.checks.running import assert_ended
from tests.support import WINDOWS

PLAN = """
x-copy: &copy
  name: k
  args: [{name: x, shape: [64], fill: rand}, {name: y, shape: [64]}]
  block: [64]
  grid: [1]
  equals: {y: x}
  sanitize: true
setup:
  - {id: sanity, include: "planrun:parts/setup.yaml"}
checks:
  - id: right
    kernel:
      <<: *copy
      code: "__global__ void k(const float* x, float* y) { y[threadIdx.x] = x[threadIdx.x]; }"
  - id: wrong
    kernel:
      <<: *copy
      code: "__global__ void k(const float* x, float* y) { y[threadIdx.x] = x[threadIdx.x] + 0 * x[64]; }"
  - {id: function, function: {call: x + 1, args: [{name: x, shape: [64], fill: rand}], sanitize: true}}
"""


@pytest.mark.slow
@pytest.mark.skipif(WINDOWS, reason="no compiler there has the thread sanitizer")
def test_a_kernel_is_sanitized_on_the_cpu_with_the_cards_lanes(lab, tmp_path):
    user = lab.user(tmp_path, "gfx942")
    outcome = user.run_plan(user.write("plan.yaml", PLAN))
    assert_ended(
        outcome, "right", "passed", "right on AMD", "sanitized on the CPU, with warps of 64, and not on the GPU"
    )
    assert_ended(outcome, "wrong", "failed", "a stray read at k.cu:1", "(found on the CPU, with warps of 64)")
    assert_ended(outcome, "function", "error", "on the rocm backend only a `kernel` can be sanitized")
