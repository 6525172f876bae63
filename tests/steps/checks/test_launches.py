import re

import pytest
import yaml

from tests.steps.checks.running import BACKEND, HERE, assert_ended, need_host_compiler, run_file

pytestmark = pytest.mark.slow

FAILURES = {
    "wrong-stride": ["a write went between the elements of x"],
    "wrong-last-block-skipped": ["in 64 of 200000 elements: x[199936] is 199936, expected 199937"],
    **({} if BACKEND == "rocm" else {"wrong-tail-of-a-sum": ["times what bfloat16 can explain"]}),
    "wrong-for-rare-values": ["of 50, with `seed: ", "y differs"],
    "wrong-for-rare-gradients": ["of 500, with `seed: ", "x.grad differs"],
    "wrong-after-the-first-launch": ["launched again for `time`", "y still holds poison"],
}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    need_host_compiler()
    return run_file(tmp_path_factory.mktemp("launches"), HERE / "launches.yaml")


def test_the_wrong_ones_fail_and_no_others(outcome):
    assert set(outcome.red) == set(FAILURES), outcome
    for step, fragments in FAILURES.items():
        assert_ended(outcome, step, "failed", *fragments)


def test_the_seed_that_is_named_brings_back_the_same_gradient(outcome, project):
    seed, fault = re.search(r"`seed: (\d+)`: (.*)", outcome.steps["wrong-for-rare-gradients"]["message"]).groups()
    check = yaml.safe_load((HERE / "launches.yaml").read_text(encoding="utf-8"))["checks"][-1]
    check["function"].update(seed=int(seed), repeat=1)
    again = run_file(project.folder, project.write("plan.yaml", yaml.safe_dump({"checks": [check]})))
    assert int(seed) > 0
    assert again.steps[check["id"]]["message"] == fault


def test_only_a_gpu_is_timed(outcome):
    step = outcome.steps["strides-and-arithmetic[n=33]"]
    assert "in 3 launches" in step["message"]
    assert ("not timed" in step["message"]) == (BACKEND == "cpu")
    assert set(step["metrics"]) - {"max_error"} == (set() if BACKEND == "cpu" else {"ms", "reference_ms", "speedup"})
