"""Masks narrow what was inherited, and never widen it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planrun.backends import cuda, xpu
from planrun.backends.base import Card
from planrun.backends.rocm import driver as rocm
from planrun.host.environment import EnvChange, Environment
from tests.standins.machine import H100, amd_uuid, nvidia_uuid

ROCR, HIP, CUDA = "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"
ZE, SELECTOR = "ZE_AFFINITY_MASK", "ONEAPI_DEVICE_SELECTOR"
CARDS = [Card(str(index), uuid=amd_uuid(index)) for index in range(8)]


def numbers(cards):
    return [int(card.name) for card in cards]


@pytest.mark.parametrize(
    ("inherited", "left"),
    [
        ({ROCR: "5,2"}, [5, 2]),
        ({ROCR: f"{amd_uuid(6)},1"}, [6, 1]),
        ({ROCR: "4,5,6", HIP: "2,0"}, [6, 4]),
        ({ROCR: "4,5,6", CUDA: "1"}, [5]),
        ({HIP: "3", CUDA: "0"}, [3]),
        ({ROCR: "4,5", HIP: "4,5"}, []),
        ({HIP: "1,9,2"}, [1]),
        ({HIP: "1,1,2"}, [1]),
        ({HIP: "-1"}, []),
        ({HIP: ""}, []),
        ({ROCR: "GPU-7a1f"}, []),
    ],
)
def test_amds_masks_compose(monkeypatch, inherited, left):
    monkeypatch.setattr(rocm, "WINDOWS", False)
    assert numbers(rocm.visible_cards(CARDS, inherited)) == left


def test_windows_has_only_hips_mask(monkeypatch):
    monkeypatch.setattr(rocm, "WINDOWS", True)
    visible = rocm.visible_cards(CARDS, {ROCR: "0", HIP: "3,5"})
    assert rocm.narrow(visible[1:], {}).set == {HIP: "5"}


@pytest.mark.parametrize(
    ("inherited", "left"),
    [
        ({ZE: ""}, list(range(8))),
        ({ZE: "5,2"}, [2, 5]),
        ({ZE: "1.0,1.1"}, [1, 1]),
        ({ZE: "4,5,6", SELECTOR: "level_zero:1,2"}, [5, 6]),
        ({ZE: "4,5", SELECTOR: "opencl:cpu;*:gpu"}, [4, 5]),
        ({ZE: "4,5", SELECTOR: "!level_zero:0"}, [5]),
        ({SELECTOR: "opencl:*"}, []),
    ],
)
def test_intels_masks_compose(inherited, left):
    assert numbers(xpu.visible_cards(CARDS, inherited)) == left


lists = st.lists(st.integers(0, 8).map(str) | st.sampled_from([amd_uuid(3), amd_uuid(7)]), min_size=1).map(",".join)
VENDORS = {
    "amd": (
        st.fixed_dictionaries({}, optional={ROCR: lists, HIP: lists, CUDA: lists}),
        lambda env: rocm.visible_cards(CARDS, env),
        rocm.narrow,
    ),
    "amd on windows": (
        st.fixed_dictionaries({}, optional={HIP: lists, CUDA: lists}),
        lambda env: rocm.visible_cards(CARDS, env),
        rocm.narrow,
    ),
    "nvidia": (
        st.fixed_dictionaries({}, optional={CUDA: lists}),
        lambda env: cuda.visible_cards(CARDS, {**env, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}),
        cuda.narrow,
    ),
    "intel": (
        st.fixed_dictionaries({}, optional={ZE: lists, SELECTOR: lists.map("level_zero:{}".format)}),
        lambda env: xpu.visible_cards(CARDS, env),
        xpu.narrow,
    ),
}


@pytest.mark.parametrize("vendor", VENDORS)
@given(data=st.data())
def test_a_narrowed_mask_leaves_exactly_the_chosen_cards(monkeypatch, vendor, data):
    monkeypatch.setattr(rocm, "WINDOWS", vendor == "amd on windows")
    inherited, visible, narrowed = VENDORS[vendor]
    env = Environment(data.draw(inherited.filter(visible)))
    chosen = [card for card in visible(env) if data.draw(st.booleans())] or visible(env)[-1:]
    assert numbers(visible(env.apply(narrowed(chosen, env)))) == numbers(chosen)


def test_slurms_masks_stay_in_agreement(machine):
    slurm = {ROCR: "2,3", CUDA: "0,1", "GPU_DEVICE_ORDINAL": "0,1"}
    stack = machine.add_amd(*["gfx942"] * 4).detect(**slurm)
    assert stack.mask(stack.gpus[1:]).set == {ROCR: "3", HIP: "0", CUDA: "0", "GPU_DEVICE_ORDINAL": "0"}


def test_nothing_is_set_if_nothing_needs_hiding(machine):
    stack = machine.add_nvidia(4).detect(**{CUDA: "2,3"})
    assert stack.mask(stack.gpus) == EnvChange()


def test_nvidias_indices_are_pinned_to_the_bus_order(machine):
    stack = machine.add_nvidia(4).detect()
    assert stack.mask(stack.gpus[2:]).set == {CUDA: "2,3", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}


def test_inherited_nvidia_entries_are_handed_on_as_typed(machine):
    stack = machine.add_nvidia(4).detect(**{CUDA: f"{nvidia_uuid(3)[:9]},{nvidia_uuid(1)}"})
    assert [gpu.uuid for gpu in stack.gpus] == [nvidia_uuid(3), nvidia_uuid(1)]
    assert stack.mask(stack.gpus[:1]).set == {CUDA: nvidia_uuid(3)[:9]}


def test_an_index_among_unlike_nvidia_cards_is_not_guessed_at(machine):
    machine.add_nvidia(models=[("T400", "7.5"), H100])
    (unknown,) = machine.detect(**{CUDA: "0"}).gpus
    assert (unknown.name, unknown.arch) == (f"{H100[0]} or T400", "")
    assert machine.detect(**{CUDA: "0", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}).arch == "sm_75"
    both = machine.detect(**{CUDA: "0,1"})
    assert both.mask(both.gpus[1:]).set == {CUDA: nvidia_uuid(1)}


def test_a_mig_instance_is_a_gpu(machine):
    instance = "MIG-c7384736-a75d-5afc-978f-d2f1294409fd"
    listing = f"GPU 0: {H100[0]} (UUID: {nvidia_uuid(0)})\n  MIG 1g.10gb     Device  0: (UUID: {instance})"
    (gpu,) = machine.add_nvidia().write("usr/bin/nvidia-smi-L.txt", listing).detect(**{CUDA: instance}).gpus
    assert (gpu.name, gpu.arch, gpu.uuid) == (f"{H100[0]} MIG 1g.10gb", "sm_90", instance)
    assert gpu.memory_mib < 10 * 1024


def test_intels_integrated_gpu_is_last_and_hidden(machine):
    stack = machine.add_intel(0x7D55, integrated=True).add_intel(0xE20B).detect()
    assert (stack.arch, stack.mask(stack.gpus).set) == ("bmg", {ZE: "0"})
