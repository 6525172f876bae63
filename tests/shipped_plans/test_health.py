"""The `health` plan as a whole. Its tests go red in tests/steps/health/."""

import sys

import pytest

from tests.standins.cuda_index import without_toolkits
from tests.standins.rack import Rack
from tests.steps.checks.running import assert_ended
from tests.steps.shared_imports import sharing_the_import_of

pytestmark = pytest.mark.slow
ON_CPU = ["--backend", "cpu", "--use-python", sys.executable, "--out", "out"]


@pytest.fixture(autouse=True)
def _one_torch():
    with sharing_the_import_of("for_racks", on_racks=True):
        yield


def test_it_passes_on_cpu_and_two_ranks_sum_over_gloo(project):  # under Wine, gloo's first message never arrives
    outcome = project.planrun("run", "health", *ON_CPU, "--var", "collectives=true")
    assert outcome.code == 0, outcome
    for name in ("memory", "compute-products", "bandwidth-copies"):
        assert outcome.statuses[name] == "passed"
    assert_ended(outcome, "state", "skipped", "unknown")
    assert_ended(outcome, "collective-on-cpu", "passed", "the sums of 2 ranks are right, over gloo")


def test_it_tests_every_card_with_no_toolkit_and_leaves_the_collectives_out(tmp_path):
    rack = Rack(tmp_path).add_nvidia(2)
    rack.env = without_toolkits(rack.env, tmp_path)
    outcome = rack.planrun("run", "health", "--use-python", rack.python, "--out", "out", "--strict")
    assert outcome.code == 0, outcome
    each = [f"{name}[gpu={card}]" for name in ("state", "memory", "compute-products") for card in (0, 1)]
    assert {outcome.statuses[name] for name in (*each, "bandwidth-siblings")} == {"passed"}
    assert outcome.steps["state[gpu=1]"]["started"] > outcome.steps["compute-products[gpu=1]"]["started"]
    assert outcome.statuses["collective-all-reduce"] == outcome.statuses["peer-copies"] == "skipped"
