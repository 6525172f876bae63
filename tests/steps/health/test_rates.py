"""The tests of memory, products and copies, on stand-in cards with a simulated clock."""

from types import SimpleNamespace

import pytest
import torch

from planrun.worker.device import usable_bytes
from tests.standins.machine import H100
from tests.standins.rack import Rack
from tests.steps.checks.running import assert_ended, make_task

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("one_torch")]
PART = "checks:\n  - include: planrun:parts/health.yaml"
BAD_PRODUCTS = {
    "differs from the first in 1 of": {"flips_product": 300},
    "of 4096 values that the CPU computed too": {"drops_rows": True},
    "its rate sagged by 30%": {"hot_after": 8},
    "float32 runs at 0.003 TFLOP/s": {"speed": 0.03},
    "float32_tflops is 0.07, below the least that passes, 0.08": {"speed": 0.7},
}
# Each card's test and its fault.
CARDS = [
    *(("memory", fault) for fault in ({"flips_write": 130}, {"free": 0.2}, {})),
    *(("bandwidth-copies", fault) for fault in ({"corrupts_copies": True}, {"copy_speed": 0.3}, {})),
    *(("compute-products", fault) for fault in ({}, *BAD_PRODUCTS.values())),
]


@pytest.fixture(scope="module")
def outcome(tmp_path_factory, one_torch):
    rack = Rack(tmp_path_factory.mktemp("rates")).add_nvidia(len(CARDS))
    rack.give_faults({card: fault for card, (_, fault) in enumerate(CARDS)})
    chosen = (f"-k{test}[gpu={card}]" for card, (test, _) in enumerate(CARDS))
    return rack.check(PART, *chosen, "--var", "burn=12s", "--var", "min_float32_tflops=0.08")


def test_a_flipped_bit_is_found_and_a_card_with_no_room_is_no_pass(outcome):
    assert_ended(outcome, "memory[gpu=0]", "failed", "the complement of its place", "bits 0x80000 differ")
    assert_ended(outcome, "memory[gpu=1]", "error", "of the memory, can be tested")
    assert_ended(outcome, "memory[gpu=2]", "passed", "91% of the memory")


def test_an_apu_gives_half_of_what_the_host_really_has(tmp_path, monkeypatch):
    gib = 1 << 30
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda index: SimpleNamespace(total_memory=62 * gib))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda index: (120 * gib, 62 * gib))
    task = make_task("health.memory", {"is_integrated": True, "free_on_host": 40 * gib}, "rocm", tmp_path)
    assert usable_bytes(task, torch.device("cuda", 0)) == 20 * gib
    task.settings["is_integrated"] = False
    assert usable_bytes(task, torch.device("cuda", 0)) == 62 * gib


def test_a_slow_card_among_eight_is_named_and_one_of_another_model_is_left_alone(rack):
    rack.add_nvidia(models=[H100] * 8 + [("NVIDIA T4", "7.5")])
    rack.give_faults({2: {"speed": 0.95}, 5: {"speed": 0.6}, 8: {"speed": 0.5}})
    outcome = rack.check(PART, "-k", "compute")
    assert outcome.red == ["compute-siblings"]
    assert_ended(outcome, "compute-siblings", "failed", "GPU 5 is 40% worse in compute-products", "on 7 peers")
    assert outcome.steps["compute-siblings"]["details"].count("GPU ") == 4
    assert outcome.steps["compute-products[gpu=0]"]["metrics"]["bfloat16_tflops"] == pytest.approx(0.1, rel=0.001)
    assert "bfloat16_tflops" not in outcome.steps["compute-products[gpu=8]"]["metrics"]


def test_products_that_are_wrong_differ_sag_or_crawl_are_red(outcome):
    for card, message in enumerate(BAD_PRODUCTS, 7):
        assert_ended(outcome, f"compute-products[gpu={card}]", "failed", message)
    assert_ended(outcome, "compute-products[gpu=6]", "passed", "at least 0.1 over 12 s")


def test_copies_that_are_wrong_or_far_below_the_peak_are_red(outcome):
    assert_ended(outcome, "bandwidth-copies[gpu=3]", "failed", "a copy on the device changed the data")
    assert_ended(outcome, "bandwidth-copies[gpu=4]", "failed", "copies 0.6 GB/s", "allow 2.5")
    expected = {"copy_gbps": 2, "to_device_gbps": 1, "to_host_gbps": 1}
    assert outcome.steps["bandwidth-copies[gpu=5]"]["metrics"] == pytest.approx(expected, rel=0.001)


def test_slow_memory_and_a_narrow_link_show_beside_the_siblings_but_a_far_socket_does_not(rack):
    rack.add_nvidia(4).give_faults({0: {"copy_speed": 0.8}, 1: {"link_speed": 0.5}, 2: {"link_speed": 0.7}})
    outcome = rack.check(PART, "-k", "bandwidth")
    assert_ended(outcome, "bandwidth-siblings", "failed", "GPU 0 is 20% worse")
    assert_ended(outcome, "bandwidth-host-siblings", "failed", "GPU 1 is 50% worse")
    assert "GPU 2" not in outcome.steps["bandwidth-host-siblings"]["details"]


def test_a_bound_that_cannot_be_measured_is_an_error_and_one_of_another_test_is_refused(project):
    outcome = project.run_with_torch("checks: [{id: a, health: {test: bandwidth, min: {to_host_gbps: 1}}}]")
    assert_ended(outcome, "a", "error", "to_host_gbps has the bound 1, but cannot be measured here")
    refused = project.validate("checks: [{health: {test: memory, burn: 1m, min: {copy_gbps: 1}}}]").stderr
    assert "`burn` is for the test compute" in refused and "has no metric copy_gbps" in refused
