"""AMD's survey of Windows, which asks only the bus and the driver's tools, and so can be tried on any system."""

import pytest

from planrun.backends import pci
from planrun.backends.rocm import driver, listings
from planrun.doctor.subjects.gpu_access import findings_in
from planrun.finding import Severity
from tests.standins.machine import (
    AMD,
    AMD_DEVICE_IDS,
    AMD_NAMES,
    NVIDIA,
    bus_of,
    clinfo_listing,
    hipinfo_listing,
    write_script,
    write_tool,
)

RTX_4090 = ("NVIDIA GeForce RTX 4090", "8.9")


@pytest.fixture
def windows(machine, monkeypatch):
    monkeypatch.setattr(driver, "WINDOWS", True)
    monkeypatch.setattr(pci, "_all_gpus", lambda: [pci.PciGpu(*adapter) for adapter in machine.adapters])
    write_tool(machine.tools, "clinfo", clinfo_listing([]))
    return machine


def unlisted(machine, *archs, driver="amdwddmg"):
    """Add cards that the device manager shows and clinfo does not."""
    for arch in archs:
        machine.add_pci(AMD, AMD_DEVICE_IDS[arch], driver, name=AMD_NAMES[arch])
    return machine


MACHINES = {
    "an RTX 4090 with a Ryzen": (lambda m: unlisted(m, "gfx1036").add_nvidia(models=[RTX_4090]), "cuda", ["sm_89"]),
    "an RTX 4090 with a Ryzen too new to know": (
        lambda m: m.add_pci(AMD, 0x1FFF, "amdwddmg").add_nvidia(models=[RTX_4090]),
        "cuda",
        ["sm_89"],
    ),
    "an Arc with a Ryzen too new to know": (
        lambda m: m.add_pci(AMD, 0x1FFF, "amdwddmg").add_intel(0xE20B),
        "xpu",
        ["bmg"],
    ),
    "a dead RTX 4090 with a Ryzen": (lambda m: unlisted(m, "gfx1036").add_pci(NVIDIA, 0x2684), "cuda", []),
    "a dead RTX 4090 with a Ryzen too new to know": (
        lambda m: m.add_pci(AMD, 0x1FFF, "amdwddmg").add_pci(NVIDIA, 0x2684),
        "cuda",
        [],
    ),
    "a dead RTX 4090 with a disabled Ryzen": (
        lambda m: unlisted(m, "gfx1036", driver="").add_pci(NVIDIA, 0x2684),
        "cuda",
        [],
    ),
    "Strix Halo": (lambda m: unlisted(m, "gfx1151"), "rocm", ["gfx1151"]),
    "a Radeon with Intel's iGPU": (lambda m: unlisted(m, "gfx1100").add_intel(0x7D55, integrated=True), "rocm", [""]),
    "a Radeon with a Ryzen": (lambda m: unlisted(m, "gfx1036", "gfx1100"), "rocm", [""]),
    "a Radeon with a disabled Ryzen": (lambda m: unlisted(unlisted(m, "gfx1100"), "gfx1036", driver=""), "rocm", [""]),
    "a dead Radeon with a Ryzen": (lambda m: unlisted(unlisted(m, "gfx1036"), "gfx1100", driver=""), "rocm", []),
}


@pytest.mark.parametrize("name", MACHINES)
def test_auto_chooses_well_when_clinfo_is_silent(windows, name):
    build, backend, archs = MACHINES[name]
    found = build(windows).detect()
    assert (found.backend.name, [gpu.arch for gpu in found.gpus]) == (backend, archs)


@pytest.mark.parametrize("topology", [True, False])
@pytest.mark.parametrize("archs", [["gfx1036", "gfx1100"], ["gfx1100", "gfx1036", "gfx1100"], ["gfx1100"] * 2])
def test_a_card_that_two_platforms_list_counts_once(archs, topology):
    assert [card.arch for card in listings.from_clinfo(clinfo_listing(archs, topology))] == archs


def test_clinfo_and_hipinfo_give_a_card_one_address():
    archs = ["gfx1036", "gfx1100"]
    for cards in (listings.from_clinfo(clinfo_listing(archs)), listings.from_hipinfo(hipinfo_listing(archs))):
        assert [card.pci for card in cards] == ["0000:03:00", "0000:c4:00"]


def after_the_install(machine, archs, places, **variables):
    """`places` are those of the cards in HIP's list, among `archs`."""
    listing = hipinfo_listing([archs[place] for place in places], [bus_of(place) for place in places])
    write_tool(machine.root / "sdk", "hipInfo", listing)
    found = machine.detect(**variables)
    return found.relisted(driver.installed_cards(str(machine.root / "sdk"), found.env, found.env))


@pytest.mark.parametrize("has_clinfo", [True, False])
@pytest.mark.parametrize(("places", "mask"), [([0, 1], "1"), ([1, 0], "0"), ([1], None), ([0], "-1")])
def test_after_the_install_the_radeon_has_hips_index(windows, has_clinfo, places, mask):
    archs = ["gfx1036", "gfx1100"]
    write_tool(unlisted(windows, *archs).tools, "clinfo", clinfo_listing(archs if has_clinfo else []))
    found = after_the_install(windows, archs, places)
    assert found.mask(found.gpus).set.get("HIP_VISIBLE_DEVICES") == mask
    assert found.unlisted == (found.gpus if mask == "-1" else [])


def test_like_cards_keep_their_identity_in_hips_order(windows):
    archs = ["gfx1100"] * 3
    write_tool(unlisted(windows, *archs).tools, "clinfo", clinfo_listing(archs))
    found = after_the_install(windows, archs, [2, 0])
    assert [found.mask([gpu]).set["HIP_VISIBLE_DEVICES"] for gpu in found.gpus] == ["1", "-1", "0"]


def test_an_apu_too_new_to_know_is_tested_where_it_is_alone(windows):
    found = after_the_install(windows.add_pci(AMD, 0x1FFF, "amdwddmg"), ["gfx1151"], [0])
    assert (found.unlisted, found.identify(found.gpus)[0]["arch"]) == ([], "gfx1151")


def test_rocrs_mask_reaches_hipinfo_in_case_hip_obeys_it(windows):
    write_script(windows.root / "sdk" / "hipInfo", 'echo "device# 0"; echo "gcnArchName: gfx110$ROCR_VISIBLE_DEVICES"')
    env = windows.env(ROCR_VISIBLE_DEVICES="2")
    assert [card.arch for card in driver.installed_cards(str(windows.root / "sdk"), env, env)] == ["gfx1102"]


def test_a_disabled_radeon_beside_a_working_one_is_named_unless_a_mask_picks_the_cards(windows):
    write_tool(
        unlisted(unlisted(windows, "gfx1100"), "gfx1201", driver="").tools, "clinfo", clinfo_listing(["gfx1100"])
    )
    [finding] = findings_in(windows.detect().survey)
    assert ("RX 9070 XT" in finding.message, finding.severity) == (True, Severity.WARNING)
    assert not list(findings_in(windows.detect(HIP_VISIBLE_DEVICES="0").survey))
