"""The card that torch would compute on must be the one that detection chose, and may go by another name."""

import os
from types import SimpleNamespace

import pytest
import torch

from planrun.worker.device import open_device
from planrun.worker.protocol import TaskFailed
from tests.standins.machine import H100, nvidia_uuid
from tests.steps.checks.running import make_task

pytestmark = pytest.mark.slow
ARC_B580, METEOR_LAKE = 0xE20B, 0x7D55
INSTANCE = "c7384736-a75d-5afc-978f-d2f1294409fd"


def nvidia(index, name=H100[0], **changes):
    """The fields are those that torch 2.11 gave on an H100."""
    fields = {"name": name, "major": 9, "minor": 0, "uuid": nvidia_uuid(index).removeprefix("GPU-")}
    return {**fields, "pci_domain_id": 0, "pci_bus_id": index, "pci_device_id": 6, **changes}


def amd(arch, bus=None, name="AMD Radeon Graphics"):
    place = {"pci_domain_id": 0, "pci_bus_id": bus, "pci_device_id": 0} if bus else {}
    return {"name": name, "gcnArchName": f"{arch}:xnack-", "uuid": "37613166-3030-3030-3030-303063306465", **place}


def old(device):
    return {key: value for key, value in device.items() if not key.startswith(("uuid", "pci"))}


def with_mig(machine):
    listing = f"GPU 0: {H100[0]} (UUID: {nvidia_uuid(0)})\n  MIG 1g.10gb     Device  0: (UUID: MIG-{INSTANCE})"
    return machine.add_nvidia().write("usr/bin/nvidia-smi-L.txt", listing)


def with_partitions(machine):
    """The second is a partition of the first, which the kernel numbers as a PCI function."""
    properties = machine.add_amd("gfx942", "gfx942").root / "sys/class/kfd/kfd/topology/nodes/2/properties"
    properties.write_text(properties.read_text().replace(f"location_id {196 << 8}", f"location_id {3 << 8 | 1}"))
    return machine


def two_h100s(machine):
    return machine.add_nvidia(2)


def h100_and_h200(machine):
    return machine.add_nvidia(models=[H100, ("NVIDIA H200", "9.0")])


def radeon_and_ryzen(machine):
    return machine.add_amd("gfx1036", "gfx1100")


def arc_and_igpu(machine):
    return machine.add_intel(METEOR_LAKE, integrated=True).add_intel(ARC_B580)


MIG = f"{H100[0]} MIG 1g.10gb"
OVERRIDE = {"HSA_OVERRIDE_GFX_VERSION": "11.0.2"}
# The machine, what torch sees, and how the run or the step differs from a plain one.
RIGHT = {
    "the same UUID": (two_h100s, [nvidia(0)], {}),
    "the second card, held": (two_h100s, [nvidia(1)], {"held": [1]}),
    "two cards in the runtime's order": (two_h100s, [nvidia(1), nvidia(0)], {"held": [0, 1]}),
    "an inherited index": (two_h100s, [nvidia(0)], {"inherited": {"CUDA_VISIBLE_DEVICES": "1"}}),
    "a MIG instance": (with_mig, [nvidia(0, MIG)], {"inherited": {"CUDA_VISIBLE_DEVICES": f"MIG-{INSTANCE}"}}),
    "a card in MIG mode": (with_mig, [nvidia(0, MIG, uuid=INSTANCE)], {}),
    "gpu_arch on NVIDIA": (two_h100s, [old(nvidia(0))], {"arch": "sm_90a"}),
    "the same address": (radeon_and_ryzen, [amd("gfx1100", 196)], {}),
    "another name": (radeon_and_ryzen, [amd("gfx1100")], {}),
    "a partition": (with_partitions, [amd("gfx942", 3)], {"held": [1]}),
    "an inherited override": (radeon_and_ryzen, [amd("gfx1102", 196)], {"inherited": OVERRIDE}),
    "an inherited override and an old torch": (radeon_and_ryzen, [amd("gfx1102", name="RX")], {"inherited": OVERRIDE}),
    "the plan's override": (radeon_and_ryzen, [amd("gfx1102")], {"env": OVERRIDE}),
    "gpu_arch on AMD": (radeon_and_ryzen, [amd("gfx1100")], {"arch": "gfx1101"}),
    "gpu_arch in WSL": (lambda m: m.add_wsl(), [amd("gfx1100")], {"arch": "gfx1101"}),
    "the same Intel model": (arc_and_igpu, [{"name": "Intel(R) Arc(TM) B580", "device_id": ARC_B580}], {}),
    "an iGPU that the mask lets through": (
        arc_and_igpu,
        [{"name": "B580", "device_id": ARC_B580}, {"name": "Arc", "device_id": METEOR_LAKE}],
        {},
    ),
}
WRONG = {
    "another UUID": (two_h100s, [nvidia(1)], {}),
    "one of two held": (lambda m: m.add_nvidia(3), [nvidia(0), nvidia(2)], {"held": [0, 1]}),
    "another architecture": (two_h100s, [old(nvidia(0, major=8))], {}),
    "another card's name": (h100_and_h200, [old(nvidia(1, "NVIDIA H200"))], {}),
    "the integrated GPU": (radeon_and_ryzen, [amd("gfx1036", 3)], {}),
    "the integrated GPU and an old torch": (radeon_and_ryzen, [amd("gfx1036")], {}),
    "the integrated GPU under an override": (radeon_and_ryzen, [amd("gfx1102", 3)], {"inherited": OVERRIDE}),
    "Intel's integrated GPU": (arc_and_igpu, [{"name": "Intel(R) Arc(TM) Graphics", "device_id": METEOR_LAKE}], {}),
}


@pytest.fixture
def opened(machine, monkeypatch, tmp_path):
    def open_on(build, devices, run):
        found = build(machine).detect(arch=run.get("arch", ""), **run.get("inherited", {}))
        gpus = [found.gpus[place] for place in run.get("held", [0])]
        task = make_task("kernel", {}, found.backend.name, tmp_path, gpu_arch=found.arch)
        task.cards = found.identify(gpus)
        monkeypatch.setattr(os, "environ", {**found.env.apply(found.mask(gpus)), **run.get("env", {})})
        for name in task.backend.build_titles:
            monkeypatch.setattr(torch.version, name, "1" if name == found.backend.torch_build else None)
        runtime = SimpleNamespace(
            is_available=lambda: True,
            device_count=lambda: len(devices),
            get_device_name=lambda index: devices[index]["name"],
            get_device_properties=lambda index: SimpleNamespace(**devices[index]),
        )
        monkeypatch.setattr(torch, found.backend.torch_device, runtime)
        return open_device(task)

    return open_on


@pytest.mark.parametrize("name", RIGHT)
def test_the_card_under_test_is_recognised(opened, name):
    assert opened(*RIGHT[name]).index == 0


@pytest.mark.parametrize("name", WRONG)
def test_another_card_fails(opened, name):
    with pytest.raises(TaskFailed, match=r"torch would compute on .*, but the GPU under test is"):
        opened(*WRONG[name])
