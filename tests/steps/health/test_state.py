"""The test `state`: the real nvidia-ml-py over a stand-in NVML, and a stand-in sysfs."""

import pytest

from planrun.backends import nvml, sysfs
from planrun.backends.base import Card, CardState
from planrun.backends.rocm.listings import kernel_nodes
from planrun.backends.rocm.state import read_state
from planrun.host.environment import Environment
from tests.standins.machine import nvidia_uuid
from tests.standins.rack import HERE, Rack
from tests.steps.checks.running import assert_ended
from tests.steps.shared_imports import sharing_the_import_of

pytestmark = pytest.mark.slow
STATE = "checks:\n  - {id: state, gpus: each, health: {test: state}}"
NO_ECC = {"ecc": None, "rows": None}


@pytest.fixture
def rack(rack):
    """The driver is the subject, so the load only pretends. The desktop card's is real."""
    rack.write(rack.site / "torch/__init__.py", (HERE / "idle_torch.py").read_text())
    return rack


def test_each_fault_that_nvml_tells_of_is_red_on_its_own_card(rack):
    faults = {
        "ECC has found 2 errors that it could not correct": {"ecc": "0 2 0 2"},
        "stays in use until it is reset": {"rows": "0 1 1 0"},
        "could not retire": {"rows": "0 8 0 1"},
        "bad memory that stays": {"rows": None, "pages": "2 1", "pages_pending": 1},
        "held back by heat, by the hardware and the power brake": {"reasons.loaded": 0xC4},
        "its link is x4, and the card has x16": {"width": 4},
        "its link is PCIe 3, and the card and its slot have PCIe 5": {"generation.loaded": 3},
        "its link is x1": {**NO_ECC, "width": 1},
        "GPU is lost": {"lost": ""},
    }
    rack.add_nvidia(len(faults) + 1)
    for card, answers in enumerate(faults.values()):
        rack.tell_nvml(card, answers)
    outcome = rack.check(STATE, "-j", "10")
    for card, message in enumerate(faults):
        assert_ended(outcome, f"state[gpu={card}]", "failed", message)
    assert "retired rows or pages: 3" in outcome.steps["state[gpu=3]"]["details"]
    assert_ended(outcome, "state[gpu=9]", "passed", "throttling: none; link: PCIe 5 x16")
    assert not outcome.report["warnings"]


def test_a_desktop_card_with_half_its_lanes_gets_warnings_and_what_it_lacks_is_unknown(tmp_path):
    rack = Rack(tmp_path).add_nvidia()
    rack.tell_nvml(0, {**NO_ECC, "width": 8, "generation.loaded": 4, "processes": "4242 4243"})
    with sharing_the_import_of("for_racks", on_racks=True):
        outcome = rack.check(STATE)
    assert_ended(outcome, "state[gpu=0]", "passed", "ECC errors: unknown; retired rows or pages: unknown")
    width, generation, processes = outcome.report["warnings"]
    assert "is x8" in width and "is PCIe 4" in generation and "other processes use it: 4242, 4243" in processes


def test_a_bound_of_ones_own_replaces_the_cards_width_and_replays_count_under_load(rack):
    rack.add_nvidia().tell_nvml(0, {"width": 8, "replays.loaded": 500})
    plan = """
        checks:
          - id: state
            matrix: {least: [8, 16]}
            health: {test: state, min: {link_width: "${{ matrix.least }}"}}
        """
    outcome = rack.check(plan, "-j", "1")
    assert outcome.steps["state[least=8]"]["message"] == "its link had to send 497 packets again"
    assert_ended(outcome, "state[least=16]", "failed", "link_width is 8, below the least that passes, 16")


def test_an_nvidia_card_of_which_nothing_can_be_read_is_an_error(rack):
    rack.add_nvidia().machine.remove(f"nvml/{nvidia_uuid(0)}")
    rack.tell_nvml(0, {"processes": ""})
    own_mask = "\n  - {id: own-mask, env: {CUDA_VISIBLE_DEVICES: 0}, health: {test: state}}"
    outcome = rack.check(STATE + own_mask)
    assert_ended(outcome, "state[gpu=0]", "error", "the driver tells nothing of this card")
    assert_ended(outcome, "own-mask", "error", "a mask of the plan's own")
    (rack.folder / "lib/libnvidia-ml.so.1").write_text("not a library")
    assert_ended(rack.check(STATE), "state[gpu=0]", "error", "NVML", "Not Found")


def test_a_mig_instance_has_its_cards_state_and_a_grace_chips_token_link_is_not_judged(rack):
    rack.add_nvidia(2).tell_nvml(0, {"ecc": "0 2 0 2"})
    rack.tell_nvml(1, {"c2c": 1, "width": 1})
    instance = nvidia_uuid(0).replace("GPU", "MIG")
    rack.machine.write(
        "usr/bin/nvidia-smi-L.txt", f"GPU 0: H100 (UUID: {nvidia_uuid(0)})\n  MIG 1g.10gb Device 0: (UUID: {instance})"
    )
    states = [nvml.read_state(Card("", uuid=uuid), Environment(rack.env)) for uuid in (instance, nvidia_uuid(1))]
    assert [(state.uncorrected_errors, state.link_width) for state in states] == [(2, 16), (0, None)]


def test_deferred_errors_of_a_card_at_bus_0_of_a_cloud_vm_are_red(rack):
    rack.add_amd("gfx942", in_cloud_vm=True).tell_amdgpu({"ras/umc_err_count": "ue: 0\nce: 0\nde: 7"})
    assert_ended(rack.check(STATE), "state[gpu=0]", "failed", "7 deferred errors")


def test_only_the_first_partition_is_judged_by_the_first_dies_clock_and_they_take_turns(rack):
    rack.add_amd("gfx942", partitions=2).tell_amdgpu({"hwmon/hwmon3/freq1_input": 132_000_000})
    outcome = rack.check("checks: [{id: state, gpus: each-shared, health: {test: state}}]", "-j", "2")
    assert_ended(outcome, "state[gpu=0]", "failed", "a clock far below")
    assert_ended(outcome, "state[gpu=1]", "passed", "throttling: unknown")
    first, second = outcome.steps.values()
    assert second["started"] > first["started"] + first["duration"] / 2
    assert [gpu["name"] for gpu in outcome.report["host"]["gpus"]] == ["AMD Instinct MI300X"] * 2


def test_an_amd_card_with_no_files_is_an_error_unless_its_platform_has_none(rack):
    machine = rack.machine.add_amd("gfx942", "gfx942")
    machine.write(f"sys/bus/pci/devices/{machine.adapters[1][2]}/current_link_speed", "Unknown")
    outcome = rack.check(STATE)
    assert outcome.statuses == {"state[gpu=0]": "error", "state[gpu=1]": "skipped"}, outcome
    machine.remove("dev/kfd", "sys").add_wsl("gfx1100")
    assert_ended(rack.check(STATE), "state[gpu=0]", "skipped", "unknown")


def test_the_link_of_an_integrated_gpu_is_not_judged(rack):
    rack.add_amd("gfx1151").machine.write(f"{rack.outer_bridge}/current_link_width", 1)
    assert_ended(rack.check(STATE), "state[gpu=0]", "passed", "link: unknown")


def test_a_radeon_in_a_narrow_slot_is_red_though_its_own_link_is_full(rack):
    rack.add_amd("gfx1100").machine.write(f"{rack.outer_bridge}/current_link_width", 4)
    outcome = rack.check(STATE)
    assert outcome.steps["state[gpu=0]"]["message"] == "under load its link is x4, and the card has x16"


SOUND = {"uncorrected_errors": 0, "deferred_errors": 0, "retired": 1, "throttling": [], "replays": 0, "processes": []}
SOUND_LINK = {"link_width": 16, "full_width": 16, "link_generation": 4, "full_generation": 4}


@pytest.mark.parametrize(
    ("files", "differences"),
    [
        ({}, {}),
        ({"ras/gfx_err_count": "ue: 3\nce: 0\nde: 0"}, {"uncorrected_errors": 3}),
        ({"ras/gpu_vram_bad_pages": "0x1 : 0x1000 : R\n0x2 : 0x1000 : P"}, {"retired": 2, "waits_to_retire": True}),
        ({"ras/gpu_vram_bad_pages": "0x1 : 0x1000 : F"}, {"failed_to_retire": True}),
        ({"ras/aca_umc": "ue: 19\nce: 0\nde: 0"}, {"uncorrected_errors": 19}),
        ({"ras/gpu_vram_bad_pages": ""}, {"retired": 0}),
        ({"hwmon/hwmon3/freq1_input": 60_000_000}, {"throttling": ["a clock far below its 2100 MHz"]}),
        ({"hwmon/hwmon3/temp2_input": 100_000}, {"throttling": ["heat, at the junction sensor's limit"]}),
        ({"hwmon/hwmon3/freq1_input": 0}, {"throttling": None}),
        (
            {"ras": None, "hwmon": None},
            dict.fromkeys(["uncorrected_errors", "deferred_errors", "retired", "throttling"]),
        ),
    ],
)
def test_what_amdgpu_tells(rack, monkeypatch, files, differences):
    rack.add_amd("gfx942").tell_amdgpu(files)
    monkeypatch.setattr(sysfs, "ROOT", rack.machine.root)
    assert read_state(*kernel_nodes().values(), {}) == CardState(**{**SOUND, **SOUND_LINK, **differences})


def test_only_processes_with_memory_on_this_amd_card_count(rack, monkeypatch):
    machine = rack.add_amd("gfx942").machine
    machine.write("sys/class/kfd/kfd/proc/71/vram_5555", 1 << 30)
    machine.write("sys/class/kfd/kfd/proc/72/vram_5555", 0).write("sys/class/kfd/kfd/proc/72/vram_6666", 1 << 30)
    monkeypatch.setattr(sysfs, "ROOT", machine.root)
    assert read_state(*kernel_nodes().values(), {}).processes == [71]
