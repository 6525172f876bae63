"""The ROCm set-up on Windows: a real venv, installer, DLL loader and torch, with stand-ins for AMD's parts."""

import os
from pathlib import Path

import pytest

from planrun.backends import pci
from planrun.backends.detect import detect
from planrun.host.environment import Environment
from tests.host.support import on_windows
from tests.shipped_plans.outcomes import environment_of, the_red_line
from tests.standins.machine import AMD, StandInMachine, clinfo_listing, hipinfo_listing, write_tool

pytestmark = on_windows
ASKED = "hiprtc0701.dll"


@pytest.mark.slow
def test_the_shipped_set_up_takes_a_bare_machine_to_a_working_torch(lab, tmp_path):
    user = lab.user(tmp_path / "José (x86)", "gfx1036", "gfx1100")
    real_torch = {"STANDIN_SMALL_TORCH": ""}  # which is asked for the name of hipRTC's DLL
    outcome = user.set_up(env={**real_torch, "HIP_PATH": "C:\\Program Files\\AMD\\ROCm\\6.4"})
    environment = environment_of(outcome)
    programs = Path(outcome.steps["sanity/rocm/sdk"]["outputs"]["bin"])
    names = ("gpu-access", "rocm/hipcc", "rocm/hipinfo", "rocm/hiprtc-alias", "torch")
    assert {outcome.statuses[f"sanity/{name}"] for name in names} == {"passed"}
    assert outcome.steps["sanity/rocm/hiprtc-alias"]["outputs"] == {"requested": ASKED, "copied": str(programs / ASKED)}
    assert (environment["HIP_PATH"], environment["HIP_VISIBLE_DEVICES"]) == (str(programs.parent), "1")
    assert environment["PLANRUN_DLL_PATH"].split(os.pathsep)[0] == str(programs)
    assert outcome.report["versions"]["driver.amd"] == "32.0.22001.17002"


def test_no_amd_driver(project):
    StandInMachine(project.folder / "machine").add_pci(AMD, 0x744C, name="Basic Display Adapter").attach(project)
    outcome = project.planrun("run", "windows", "--out", "out")
    assert "no AMD driver is installed for Basic Display Adapter" in the_red_line(outcome, "sanity/gpu-access")


@pytest.mark.parametrize(
    ("drivers", "tool", "listed", "archs", "obstacle"),
    [
        (["amdwddmg"], "hipInfo", ["gfx1151"], ["gfx1151"], ""),
        (["amdwddmg"], "clinfo", [], [""], ""),
        (["", "amdwddmg"], "clinfo", ["gfx1100"], ["gfx1100"], ""),
        (["amdwddmg", ""], "clinfo", ["gfx1036"], [], "no AMD driver"),
        (["amdwddmg"] * 2, "clinfo", ["gfx1036"], [], "the driver runs only the integrated"),
    ],
)
def test_the_drivers_tools_give_the_target(tmp_path, monkeypatch, drivers, tool, listed, archs, obstacle):
    monkeypatch.setattr(pci, "gpus_of", lambda _: [pci.PciGpu(AMD, 0x744C, "", driver) for driver in drivers])
    write_tool(tmp_path, tool, (clinfo_listing if tool == "clinfo" else hipinfo_listing)(listed))
    stack = detect("rocm", Environment({"SYSTEMROOT": os.environ["SYSTEMROOT"], "PATH": str(tmp_path)}))
    assert [gpu.arch for gpu in stack.gpus] == archs
    assert obstacle in stack.survey.obstacle.message if obstacle else not stack.survey.obstacle


def test_adapters_are_read_from_the_device_manager():
    import winreg

    from planrun.backends import setupapi

    machine = winreg.HKEY_LOCAL_MACHINE
    if not os.environ.get("WINEPREFIX"):
        pytest.skip("it adds devices to the registry, which only Wine's may be used for")
    display, control = "{4d36e968-e325-11ce-bfc1-08002be10318}", "SYSTEM\\CurrentControlSet"
    # Of a vendor that planrun ignores, so that other tests see nothing.
    devices = {"0001": ("030000", "standin"), "0002": ("030000", "BasicDisplay"), "0003": ("040300", "audio")}
    keys = {f"{control}\\Control\\Class\\{display}\\0099": {"DriverVersion": "32.0.1"}}
    for device, (kind, service) in devices.items():
        model = f"PCI\\VEN_F00D&DEV_{device}"
        keys[f"{control}\\Enum\\{model}"] = {}
        keys[f"{control}\\Enum\\{model}\\1"] = {
            "ClassGUID": display,
            "HardwareID": [f"{model}&REV_C1", f"{model}&CC_{kind}"],
            "DeviceDesc": f"Carte n° {device}",
            "Service": service,
            "Driver": f"{display}\\0099",
        }
    try:
        for path, values in keys.items():
            with winreg.CreateKey(machine, path) as key:
                for name, value in values.items():
                    winreg.SetValueEx(
                        key, name, 0, winreg.REG_SZ if isinstance(value, str) else winreg.REG_MULTI_SZ, value
                    )
        found = [
            (gpu.device, gpu.name, gpu.driver, gpu.driver_version)
            for gpu in setupapi.display_adapters()
            if gpu.vendor == 0xF00D
        ]
    finally:
        for path in reversed(keys):
            winreg.DeleteKey(machine, path)
    assert found == [(1, "Carte n° 0001", "standin", "32.0.1"), (2, "Carte n° 0002", "", "")]
