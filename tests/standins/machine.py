"""A machine with GPUs: sysfs, /dev and the drivers' tools, as files in a folder. Nothing computes on them.

StandInMachine(tmp_path / "machine").add_nvidia(8).attach(project)
StandInMachine(tmp_path / "machine").add_amd("gfx1036", "gfx1100").attach(project)
"""

import json
import os
import shutil
import sys
from pathlib import Path

from planrun.backends import MASK_VARIABLES
from tests.support import WINDOWS

AMD, NVIDIA, INTEL = 0x1002, 0x10DE, 0x8086
AMD_NAMES = {
    "gfx803": "AMD Radeon RX 580",
    "gfx90a": "AMD Instinct MI210",
    "gfx942": "AMD Instinct MI300X",
    "gfx1036": "AMD Radeon Graphics",
    "gfx1100": "AMD Radeon RX 7900 XTX",
    "gfx1103": "AMD Radeon 780M",
    "gfx1151": "AMD Radeon 8060S",
    "gfx1200": "AMD Radeon RX 9060 XT",
    "gfx1201": "AMD Radeon RX 9070 XT",
}
AMD_DEVICE_IDS = {
    "gfx803": 0x67DF,
    "gfx90a": 0x740F,
    "gfx942": 0x74A1,
    "gfx1036": 0x164E,
    "gfx1100": 0x744C,
    "gfx1103": 0x15BF,
    "gfx1151": 0x1586,
    "gfx1200": 0x7590,
    "gfx1201": 0x7550,
}
APUS = ("gfx1036", "gfx1103", "gfx1151")
RENDER_GID = 4993
H100 = ("NVIDIA H100 80GB HBM3", "9.0")
# Variables by which the real machine's GPUs and toolkits would show through.
_OF_THE_HOST = (*MASK_VARIABLES, "CUDA_DEVICE_ORDER", "ROCM_PATH", "ROCM_HOME", "HIP_PATH", "HSA_OVERRIDE_GFX_VERSION")


def nvidia_uuid(index):
    return f"GPU-{index + 1:x}a5e0c4d-1b7f-4e2a-9c3d-6f8e2b1a7d90"


def amd_uuid(index):
    return f"GPU-{0x7A1F00000000C0DE + (index << 32):016x}"


def write_tool(folder, name, output, code=0):
    """A program that prints this, whatever its arguments."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.txt").write_text(output, encoding="utf-8")
    if WINDOWS:
        (folder / f"{name}.bat").write_text(f'@type "%~dp0{name}.txt"\n@exit /b {code}\n')
    else:
        write_script(folder / name, f'cat "$0.txt"\nexit {code}')


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def bus_of(index):
    """Of the AMD card that was added at this index. Every other one is past 127."""
    return 3 + index + 192 * (index % 2)


def clinfo_listing(archs, topology=True):
    """An integrated GPU beside a discrete one has a driver of its own. Each driver is a platform, and lists both."""
    platforms = len({arch in APUS for arch in archs}) or 1
    name = "  Platform Name:\t\t\t\t AMD Accelerated Parallel Processing\n"
    devices = f"\n{name}Number of devices:\t\t\t\t {len(archs)}\n"
    for index, arch in enumerate(archs):
        devices += "  Device Type:\t\t\t\t\t CL_DEVICE_TYPE_GPU\n  Vendor ID:\t\t\t\t\t 1002h\n"
        devices += f"  Board name:\t\t\t\t\t {AMD_NAMES[arch]}\n"
        if topology:
            devices += f"  Device Topology:\t\t\t\t PCI[ B#{(bus_of(index) + 128) % 256 - 128}, D#0, F#0 ]\n"
        devices += f"  Unified memory for Host and Device:\t\t {int(arch in APUS)}\n  Name:\t\t\t\t\t\t {arch}\n\n"
    return f"Number of platforms:\t\t\t\t {platforms}\n" + name * platforms + devices * platforms


def rocminfo_listing(archs):
    agents = [("AMD Ryzen 9 7950X", "CPU-XX", "AMD Ryzen 9 7950X", "CPU")]
    agents += [(arch, amd_uuid(index), AMD_NAMES[arch], "GPU") for index, arch in enumerate(archs)]
    lines = ["\x1b[37mROCk module is loaded\x1b[0m", "HSA System Attributes    ", "Runtime Version:         1.18"]
    for number, (name, uuid, marketing_name, kind) in enumerate(agents, 1):
        fields = {"Name:": name, "Uuid:": uuid, "Marketing Name:": marketing_name, "Device Type:": kind}
        lines += ["*******", f"Agent {number:<19}", "*******"]
        lines += [f"  {label:<25}{value:<35}" for label, value in fields.items()]
        if kind == "GPU":
            lines += ["  ISA Info:", "    ISA 1", f"      {'Name:':<25}amdgcn-amd-amdhsa--{name}"]
    return "\n".join([*lines, "*** Done ***", ""])


def hipinfo_listing(archs, buses=()):
    lines = []
    for index, arch in enumerate(archs):
        fields = {"device#": index, "Name:": AMD_NAMES[arch], "pciBusID:": buses[index] if buses else bus_of(index)}
        fields.update({"pciDeviceID:": 0, "pciDomainID:": 0, "isIntegrated:": int(arch in APUS)})
        fields.update({"gcnArchName:": arch, "peers:": "", "non-peers:": f"device#{index}"})
        lines += ["-" * 80, *(f"{label:<34}{value}" for label, value in fields.items())]
    return "\n".join([*lines, ""])


class StandInMachine:
    def __init__(self, root):
        self.root = root
        self.tools = root / "usr" / "bin"
        self.adapters = []
        self.amd = []
        self.tools.mkdir(parents=True)
        self.write("adapters.json", "[]").tell_the_runtime()
        self.write("proc/sys/kernel/osrelease", "6.18.4")

    def write(self, name, text=""):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
        return self

    def remove(self, *names):
        for path in (self.root / name for name in names):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        return self

    def forbid(self, node):
        """Opening the node gives EACCES, to root as well."""
        (self.root / node).chmod(0o060)
        if os.geteuid() == 0:
            os.chown(self.root / node, -1, RENDER_GID)
        return self.write("unprivileged")

    def add_pci(self, vendor, device, driver="", *, place="", kind=0x030000, name="Display adapter"):
        place = place or f"0000:{len(self.adapters) + (3 if vendor == AMD else 0x41):02x}:00.0"
        self.adapters.append([vendor, device, place, driver, name, "32.0.22001.17002" if driver else ""])
        self.write("adapters.json", json.dumps(self.adapters))
        if not WINDOWS:
            for field, value in (("vendor", vendor), ("device", device), ("class", kind)):
                self.write(f"sys/bus/pci/devices/{place}/{field}", f"0x{value:04x}")
            if driver:
                (self.root / f"sys/bus/pci/devices/{place}/driver").symlink_to(f"../../drivers/{driver}")
        return self

    def add_amd(self, *archs, partitions=1, in_cloud_vm=False):
        """In the runtime's order. A cloud's VM has each card at bus 0 of a PCI domain of its own."""
        places = [(index + 2, 0) if in_cloud_vm else (0, bus_of(index)) for index in range(len(archs))]
        for arch, (domain, bus) in zip(archs, places, strict=True):
            kind, place = 0x120000 if arch == "gfx942" else 0x030000, f"{domain:04x}:{bus:02x}:00.0"
            self.add_pci(AMD, AMD_DEVICE_IDS[arch], "amdgpu", place=place, kind=kind, name=AMD_NAMES[arch])
        self.amd = list(archs)
        gpus = [(arch, *place, part) for arch, place in zip(archs, places, strict=True) for part in range(partitions)]
        self.tell_the_runtime(*(arch for arch, *_ in gpus), buses=[bus for _, _, bus, _ in gpus])
        if WINDOWS:
            write_tool(self.tools, "clinfo", clinfo_listing(archs))
            return self
        self.write("dev/kfd").write("sys/module/amdgpu/version", "6.16.6")
        known = (f"{AMD_DEVICE_IDS[arch]:04X},\tC0,\t{name}" for arch, name in AMD_NAMES.items())
        self.write("usr/share/libdrm/amdgpu.ids", "\n".join(known))
        nodes = "sys/class/kfd/kfd/topology/nodes"
        self.write(f"{nodes}/0/properties", "cpu_cores_count 32\nsimd_count 0\ngfx_target_version 0")
        for index, (arch, domain, bus, part) in enumerate(gpus):
            version = int(arch[3:-2]) * 10000 + int(arch[-2], 16) * 100 + int(arch[-1], 16)
            properties = {"cpu_cores_count": 0, "simd_count": 192 // partitions, "gfx_target_version": version}
            properties.update(drm_render_minor=128 + index, unique_id=int(amd_uuid(index)[4:], 16))
            properties.update(location_id=bus << 8 | part, domain=domain, device_id=AMD_DEVICE_IDS[arch])
            self.write(f"{nodes}/{index + 1}/properties", "\n".join(f"{k} {v}" for k, v in properties.items()))
            self.write(f"{nodes}/{index + 1}/gpu_id", 5555 + index).write(f"dev/dri/renderD{128 + index}")
            # A later partition's render node belongs to a platform device, which has none of the card's files.
            device = f"sys/devices/platform/amdgpu_xcp_{index}"
            if not part:
                device = f"sys/bus/pci/devices/{domain:04x}:{bus:02x}:00.0"
                self.write(f"{device}/revision", "0xc0")
                self.write(f"{device}/mem_info_vram_total", 24 << 30).write(f"{device}/mem_info_vram_used", 1 << 30)
                if arch.startswith("gfx9"):  # only server cards have this file
                    self.write(f"{device}/product_name", AMD_NAMES[arch])
            self.write(f"{device}/uevent").write(f"sys/class/drm/renderD{128 + index}/dev")
            (self.root / f"sys/class/drm/renderD{128 + index}/device").symlink_to(self.root / device)
        return self

    def tell_the_runtime(self, *archs, buses=()):
        """What the stand-in ROCm's tools and torch will find. By default, a card is where `add_amd` put its like."""
        if not buses and sorted(archs) != sorted(set(archs) & set(self.amd)):
            buses = [bus_of(index) for index in range(len(archs))]
        buses = buses or [bus_of(self.amd.index(arch)) for arch in archs]
        self.write("amd-gpus.json", json.dumps([(arch, AMD_NAMES[arch]) for arch in archs]))
        self.write("amd-buses.json", json.dumps(list(buses)))
        return self.write("rocminfo.txt", rocminfo_listing(archs)).write("hipinfo.txt", hipinfo_listing(archs, buses))

    def add_wsl(self, *archs):
        """WSL 2, on a Windows that has AMD's driver and these cards."""
        self.write("dev/dxg").write("proc/sys/kernel/osrelease", "6.6.87.2-microsoft-standard-WSL2")
        self.write("usr/lib/wsl/drivers/u0199286.inf_amd64_154faf4486d4311b/B025592/amdxc64.so")
        return self.tell_the_runtime(*archs)

    def with_ordinary_account(self):
        """As on a new Windows 11: `rocm-sdk` may make no symbolic link, and sees no path past 259 characters."""
        return self.write("ordinary-account")

    def add_nvidia(self, count=1, models=(), driver="580.95.05", cuda="13.0"):
        """`models` holds a name and a compute capability for each card; by default they are H100s."""
        cards = list(enumerate(models or [H100] * count))
        for _ in cards:
            self.add_pci(NVIDIA, 0x2330, "nvidia", kind=0x030200)
        self.write("dev/nvidiactl").write("sys/module/nvidia/version", driver)
        self.write("nvidia-gpus.json", json.dumps([model for _, model in cards]))
        rows = "".join(f"{nvidia_uuid(i)}, {capability}, 81000, {driver}, {name}\n" for i, (name, capability) in cards)
        write_tool(self.tools, "nvidia-smi", rows)
        listing = "\n".join(f"GPU {i}: {name} (UUID: {nvidia_uuid(i)})" for i, (name, _) in cards)
        self.write("usr/bin/nvidia-smi-L.txt", listing)
        self.write(
            "usr/bin/nvidia-smi-.txt", f"| NVIDIA-SMI {driver}   Driver Version: {driver}   CUDA Version: {cuda} |"
        )
        if WINDOWS:
            script = '@set "_OF="\n@if "%~1"=="" set "_OF=-"\n@if "%~1"=="-L" set "_OF=-L"\n@type "%~dpn0%_OF%.txt"'
            self.write("usr/bin/nvidia-smi.bat", script)
        else:
            script = 'case "$1" in -L) cat "$0-L.txt" ;; "") cat "$0-.txt" ;; *) cat "$0.txt" ;; esac'
            write_script(self.tools / "nvidia-smi", script)
        return self

    def add_intel(self, device, *, integrated=False, tiles=1, name="Display adapter"):
        node = f"renderD{200 + len(self.adapters)}"
        self.add_pci(INTEL, device, "xe", place="0000:00:02.0" if integrated else "", name=name)
        names = [name for vendor, _, _, _, name, _ in self.adapters if vendor == INTEL]
        self.write("intel-gpus.json", json.dumps(names))
        folder = f"sys/bus/pci/devices/{self.adapters[-1][2]}"
        if not WINDOWS:
            for tile in range(tiles):
                self.write(f"{folder}/tile{tile}/id")
            self.write(f"{folder}/drm/{node}/dev").write(f"dev/dri/{node}")
        return self

    def environment(self, inherited):
        if not (self.tools / "nvidia-smi.txt").exists():
            # It hides the real one, on a machine that has NVIDIA's driver.
            write_tool(self.tools, "nvidia-smi", "NVIDIA-SMI has failed because it couldn't communicate", code=9)
        kept = {name: value for name, value in inherited.items() if name not in _OF_THE_HOST}
        path = os.pathsep.join([str(self.tools), inherited["PATH"]])
        return {**kept, "PATH": path, "STANDIN_MACHINE": str(self.root)}

    def attach(self, project):
        """Make the project's runs see this machine."""
        project.launcher = [sys.executable, str(Path(__file__).with_name("launch.py")), str(self.root)]
        project.env = self.environment(project.env)
        return self
