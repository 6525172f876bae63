"""Which backend and which GPUs, on stand-in machines."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planrun.backends import cuda, tools
from planrun.backends.detect import detect
from planrun.backends.rocm import listings
from planrun.errors import UsageError
from planrun.host.environment import Environment
from planrun.results import Gpu
from tests.standins import machine as standin
from tests.standins.machine import AMD, INTEL, NVIDIA, amd_uuid, nvidia_uuid, write_script, write_tool

ARC_B580, METEOR_LAKE, UHD_620, MAX_1550 = 0xE20B, 0x7D55, 0x5917, 0x0BD5

MACHINES = {
    "nothing": (lambda m: m, "cpu", 0),
    "a server's own display": (lambda m: m.add_pci(0x1A03, 0x2000, "ast").add_pci(AMD, 0x515E, "radeon"), "cpu", 0),
    "graphics that torch cannot use": (lambda m: m.add_intel(UHD_620, integrated=True), "cpu", 0),
    "a card kept for a guest": (lambda m: m.add_pci(NVIDIA, 0x2330, "vfio-pci"), "cpu", 0),
    "AMD's and NVIDIA's other devices": (
        lambda m: m.add_pci(AMD, 0xAB30, kind=0x040300).add_pci(NVIDIA, 0x22A3, kind=0x068000),
        "cpu",
        0,
    ),
    "Instinct accelerators": (lambda m: m.add_amd(*["gfx942"] * 8), "rocm", 8),
    "an APU alone": (lambda m: m.add_amd("gfx1151"), "rocm", 1),
    "NVIDIA beside an AMD APU": (lambda m: m.add_amd("gfx1036").add_nvidia(2), "cuda", 2),
    "AMD beside an Intel iGPU": (lambda m: m.add_intel(METEOR_LAKE, integrated=True).add_amd("gfx1100"), "rocm", 1),
    "Arc beside an AMD APU": (lambda m: m.add_amd("gfx1036").add_intel(ARC_B580), "xpu", 1),
    "a recent Intel iGPU alone": (lambda m: m.add_intel(METEOR_LAKE, integrated=True), "xpu", 1),
    "a Max card of two tiles": (lambda m: m.add_intel(MAX_1550, tiles=2), "xpu", 2),
    "AMD with no driver": (lambda m: m.add_pci(AMD, 0x744C), "rocm", 0),
    "an Instinct with no driver": (lambda m: m.add_pci(AMD, 0x74A1, kind=0x120000), "rocm", 0),
    "Arc with no driver": (lambda m: m.add_pci(INTEL, ARC_B580), "xpu", 0),
    "a dead NVIDIA beside a working APU": (lambda m: m.add_amd("gfx1036").add_pci(NVIDIA, 0x2684), "cuda", 0),
    "a dead Radeon beside a working APU": (lambda m: m.add_amd("gfx1036").add_pci(AMD, 0x744C), "rocm", 0),
    "a dead Arc beside a working iGPU": (
        lambda m: m.add_intel(METEOR_LAKE, integrated=True).add_pci(INTEL, ARC_B580),
        "xpu",
        0,
    ),
    "an Instinct beside a display card": (lambda m: m.add_pci(NVIDIA, 0x128B, "nouveau").add_amd("gfx90a"), "rocm", 1),
    "WSL with no vendor's driver": (lambda m: m.write("dev/dxg"), "cpu", 0),
    "WSL with AMD's driver": (
        lambda m: m.write("dev/dxg").write("usr/lib/wsl/drivers/u1.inf/B2/amdxc64.so"),
        "rocm",
        1,
    ),
    "WSL with an NVIDIA card and a Ryzen's driver": (lambda m: m.add_wsl("gfx1036").add_nvidia(), "cuda", 1),
}


@pytest.mark.parametrize("name", MACHINES)
def test_auto_asks_the_hardware(machine, name):
    build, backend, count = MACHINES[name]
    stack = build(machine).detect()
    assert (stack.backend.name, len(stack.gpus)) == (backend, count)


@pytest.mark.parametrize("backend", ["rocm", "cuda", "xpu"])
def test_a_named_backend_never_falls_back(machine, backend):
    stack = machine.detect(backend)
    assert (stack.backend.name, stack.gpus, stack.arch) == (backend, [], "")


def test_cpu_has_no_gpu_even_where_there_is_one(machine):
    stack = machine.add_amd("gfx1100").detect("cpu", arch="gfx1100")
    assert (stack.backend.name, stack.gpus, stack.arch) == ("cpu", [], "")


def test_an_amd_gpu_is_described_from_sysfs(machine):
    stack = machine.add_amd("gfx90a").detect()
    assert stack.gpus == [Gpu(0, "AMD Instinct MI210", "gfx90a", 23 * 1024, False, amd_uuid(0))]
    assert (stack.arch, stack.survey.versions) == ("gfx90a", {"driver.amdgpu": "6.16.6"})


def test_an_apu_has_libdrms_name_and_its_shared_memory(machine):
    device = "sys/class/drm/renderD128/device"
    machine.add_amd("gfx1151").remove("sys/module/amdgpu/version")
    machine.write(f"{device}/device", "0x1586").write(f"{device}/revision", "0xc1")
    machine.write(f"{device}/mem_info_gtt_total", 64 << 30)
    machine.write("usr/share/libdrm/amdgpu.ids", "1586,\tC2,\tAnother\n1586,\tC1,\tAMD Radeon 8060S Graphics")
    stack = machine.detect()
    assert stack.gpus == [Gpu(0, "AMD Radeon 8060S Graphics", "gfx1151", 64 * 1024, True, amd_uuid(0))]
    assert stack.survey.versions == {"driver.amdgpu": "kernel 6.18.4"}


def test_a_card_that_no_torch_is_published_for_is_tested_only_if_it_is_named(machine):
    machine.add_amd("gfx803", "gfx1100")
    assert [[gpu.arch for gpu in machine.detect(arch=arch).gpus] for arch in ("", "gfx803")] == [
        ["gfx1100"],
        ["gfx803"],
    ]


def test_topology_nodes_are_in_numerical_order(machine):
    stack = machine.add_amd(*["gfx942"] * 11).detect()
    assert [gpu.uuid for gpu in stack.gpus] == [amd_uuid(index) for index in range(11)]


def test_a_card_that_a_container_withholds_takes_no_number(machine):
    stack = machine.add_amd(*["gfx942"] * 3).remove("dev/dri/renderD128").detect()
    assert [gpu.uuid for gpu in stack.gpus] == [amd_uuid(1), amd_uuid(2)]
    assert stack.mask(stack.gpus[1:]).set["ROCR_VISIBLE_DEVICES"] == "1"


def test_the_discrete_gpu_is_under_test_and_the_integrated_one_is_hidden(machine):
    stack = machine.add_amd("gfx1036", "gfx1100").detect()
    assert [(gpu.index, gpu.arch) for gpu in stack.gpus] == [(1, "gfx1100")]
    assert stack.mask(stack.gpus).set == {"ROCR_VISIBLE_DEVICES": "1", "HIP_VISIBLE_DEVICES": "0"}


def test_gpu_arch_chooses_the_card_that_has_it(machine):
    stack = machine.add_amd("gfx1100", "gfx1151").add_nvidia().detect(arch="gfx1151")
    assert [(gpu.index, gpu.arch) for gpu in stack.gpus] == [(1, "gfx1151")]
    assert machine.detect(arch="sm_90").backend.name == "cuda"


def test_gpu_arch_overrides_what_was_found(machine):
    stack = machine.add_amd("gfx1103").detect(arch="gfx1100")
    assert (stack.arch, stack.gpus[0].arch) == ("gfx1100", "gfx1103")


def test_an_overridden_target_is_the_one_to_install_and_is_named(machine):
    stack = machine.add_amd("gfx1103").detect(HSA_OVERRIDE_GFX_VERSION="11.0.0")
    assert stack.arch == "gfx1100"
    assert "gfx1103 under HSA_OVERRIDE_GFX_VERSION" in stack.gpus[0].name


@pytest.mark.parametrize(
    ("backend", "typed", "meant"),
    [
        ("rocm", "GFX90a", "gfx90a"),
        ("rocm", "gfx90a:xnack-", "gfx90a"),
        ("rocm", " gfx942:sramecc+:xnack- ", "gfx942"),
        ("cuda", "9.0", "sm_90"),
        ("cuda", "SM90a", "sm_90a"),
        ("cuda", "sm_120", "sm_120"),
        ("xpu", "PVC", "pvc"),
    ],
)
def test_gpu_arch_is_understood(machine, backend, typed, meant):
    assert machine.detect(backend, arch=typed).arch == meant


@pytest.mark.parametrize("typed", ["gfx", "1151", "gfx110X-all", "gfx90a,gfx942", "gfx1151]", "sm_9", "radeon"])
def test_nonsense_is_no_gpu_arch(typed):
    with pytest.raises(UsageError, match="is not one GPU architecture, such as gfx1151"):
        detect("cpu", Environment({}), typed)


def test_another_vendors_gpu_arch_is_refused(machine):
    with pytest.raises(UsageError, match="sm_90 does not fit the backend rocm"):
        machine.detect("rocm", arch="sm_90")


def test_nvidia_gpus_are_described_by_nvidia_smi(machine):
    stack = machine.add_nvidia(models=[("NVIDIA RTX 6000, Ada", "8.9"), ("NVIDIA B200", "10.0")]).detect()
    assert stack.gpus == [
        Gpu(0, "NVIDIA RTX 6000, Ada", "sm_89", 81000, uuid=nvidia_uuid(0)),
        Gpu(1, "NVIDIA B200", "sm_100", 81000, uuid=nvidia_uuid(1)),
    ]
    assert stack.survey.versions == {"driver.nvidia": "580.95.05"}


def test_stray_lines_and_missing_fields_are_tolerated(machine):
    rows = f"WARNING: infoROM is corrupted\r\n{nvidia_uuid(0)}, [N/A], [Insufficient Permissions], 580.95, GB10\r\n"
    write_tool(machine.add_nvidia().tools, "nvidia-smi", rows)
    assert machine.detect().gpus == [Gpu(0, "GB10", "", 0, uuid=nvidia_uuid(0))]


def test_a_tool_that_hangs_selects_its_backend_and_is_given_up(machine, monkeypatch):
    monkeypatch.setattr(tools, "TIMEOUT_SECONDS", 0.2)
    machine.write("usr/bin/nvidia-smi.txt")
    write_script(machine.tools / "nvidia-smi", "sleep 600 & sleep 600")
    stack = machine.detect()
    assert (stack.backend.name, stack.gpus) == ("cuda", [])
    assert stack.survey.obstacle.message == "nvidia-smi gave no answer in 0.2 s"


@pytest.mark.skipif(standin.WINDOWS, reason="writes a shell script")
@pytest.mark.parametrize(("on_windows", "count"), [(False, 1), (True, 0)])
def test_nvidia_smi_is_taken_from_wsls_folder_but_not_on_windows(machine, monkeypatch, on_windows, count):
    write_script(machine.root / "usr/lib/wsl/lib/nvidia-smi", f"echo {nvidia_uuid(0)}, 9.0, 81000, 580.95.05, H100")
    monkeypatch.setattr(cuda, "WINDOWS", on_windows)  # where any user can make C:\usr
    assert len(cuda.survey(Environment({"PATH": str(machine.tools)})).cards) == count


def test_wsl_is_asked_through_rocminfo(machine):
    write_tool(machine.write("dev/dxg").tools, "rocminfo", standin.rocminfo_listing(["gfx1201"]))
    stack = machine.detect()
    assert (stack.backend.name, stack.arch) == ("rocm", "gfx1201")
    assert stack.survey.settings == {"HSA_ENABLE_DXG_DETECTION": "1"}


@pytest.mark.parametrize(("mask", "count"), [("0", 1), ("1", 1), ("0,1", 1), ("-1", 0), ("", 0)])
def test_wsl_cannot_count_its_cards_so_only_a_mask_of_none_hides_all(machine, mask, count):
    write_tool(machine.add_wsl().tools, "rocminfo", "hsa_init Failed", 1)
    assert len(machine.detect(HIP_VISIBLE_DEVICES=mask).gpus) == count


def test_a_disabled_apu_is_no_obstacle_to_a_radeon(machine):
    assert machine.add_amd("gfx1100").add_pci(AMD, 0x164E).detect().arch == "gfx1100"


def test_wsl_without_rocminfo_has_a_gpu_of_unknown_target(machine):
    write_tool(machine.write("dev/dxg").write("opt/rocm/lib/librocdxg.so").tools, "rocminfo", "hsa_init Failed", 1)
    stack = machine.detect()
    assert (stack.backend.name, stack.arch, len(stack.gpus)) == ("rocm", "", 1)


@pytest.mark.parametrize(
    ("parse", "listing"),
    [
        (listings.from_rocminfo, standin.rocminfo_listing),
        (listings.from_hipinfo, standin.hipinfo_listing),
        (listings.from_clinfo, standin.clinfo_listing),
    ],
)
def test_amds_listings_are_read(parse, listing):
    text = "a stray line\n" + listing(["gfx1036", "gfx90a"]).replace(" gfx90a", " gfx90a:sramecc+:xnack-")
    assert [(card.name, card.arch, card.integrated) for card in parse(text)] == [
        ("AMD Radeon Graphics", "gfx1036", True),
        ("AMD Instinct MI210", "gfx90a", False),
    ]
    assert parse(listing([])) == []


LINES = [
    line
    for listing in (standin.rocminfo_listing, standin.hipinfo_listing, standin.clinfo_listing)
    for line in listing(["gfx90a"]).splitlines()
]


@given(st.lists(st.sampled_from([*LINES, "Device Type:", "gcnArchName:"]) | st.text(max_size=20), max_size=30))
def test_no_output_yields_a_made_up_target(lines):
    for parse in (listings.from_rocminfo, listings.from_hipinfo, listings.from_clinfo):
        assert {card.arch for card in parse("\n".join(lines))} <= {"gfx90a", ""}
