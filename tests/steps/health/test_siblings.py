"""`siblings`, over a user's own step on eight stand-in cards."""

import pytest

from tests.standins.machine import StandInMachine
from tests.steps.checks.running import assert_ended

PLAN = """
checks:
  - id: bench
    matrix: {mib: [64]}
    gpus: each
    run: |
      echo ms $((CUDA_VISIBLE_DEVICES == 6 ? 15 : 10)) port $CUDA_VISIBLE_DEVICES
    expect:
      metrics:
        ms: {pattern: 'ms {number}', max: 100}
        port: {pattern: 'port {number}'}
  - {id: strict, needs: bench, siblings: {}}
  - {id: lenient, needs: bench, siblings: {noise: 60}}
  - {id: undirected, needs: bench, siblings: {metrics: port}}
  - {id: idle, siblings: {}}
"""


@pytest.fixture
def outcome(project, tmp_path):
    StandInMachine(tmp_path / "machine").add_nvidia(8).attach(project)
    return project.run(PLAN, backend="cuda")


def test_a_card_that_is_worse_than_its_peers_is_red_and_nothing_to_compare_is_an_error(outcome):
    assert_ended(outcome, "strict", "failed", "GPU 6 is 50% worse in bench[mib=64]: ms is 15, against 10 on 7 peers")
    assert_ended(outcome, "lenient", "passed", "1 metric")
    assert_ended(outcome, "undirected", "error", "no step in `needs` has port")
    assert_ended(outcome, "idle", "error", "has a metric for two cards of one model")


def test_the_page_charts_each_cards_value(outcome):
    page = (outcome.out / "report.html").read_text(encoding="utf-8")
    chart = page[page.index("<figure") : page.index("</figure>")]
    assert page.count("<figure") == 1 and "<b>ms</b> bench[mib=64] · lower is better" in chart
    assert (chart.count("width:100"), chart.count("width:66.")) == (1, 7)


@pytest.mark.parametrize(("other", "status"), [("gfx1200", "skipped"), ("gfx1201", "failed")])
def test_radeons_that_the_host_cannot_name_are_compared_only_if_they_are_alike(project, tmp_path, other, status):
    machine = StandInMachine(tmp_path / "machine").add_amd("gfx1201", other).attach(project)
    machine.remove("usr/share/libdrm/amdgpu.ids")
    plan = PLAN.replace("CUDA_VISIBLE_DEVICES == 6", "ROCR_VISIBLE_DEVICES == 1").replace("$CUDA", "$ROCR")
    assert project.run(plan, "-k", "strict", backend="rocm").statuses["strict"] == status


def test_cards_of_one_name_and_two_sizes_are_not_compared(project, tmp_path):
    machine = StandInMachine(tmp_path / "machine").add_amd("gfx942", "gfx942").attach(project)
    properties = machine.root / "sys/class/kfd/kfd/topology/nodes/2/properties"
    properties.write_text(properties.read_text().replace("simd_count 192", "simd_count 24"))
    outcome = project.run("checks: [{id: alone, siblings: {}}]", backend="rocm")
    assert_ended(outcome, "alone", "skipped", "no two cards are of one model")
