"""A user of a machine whose stand-in cards compute, have a state, and can be given faults."""

import json
import shutil
import subprocess
import tempfile
import venv
from functools import cache
from pathlib import Path

from planrun.host.environment import venv_python
from tests import in_process
from tests.standins import rocm_index
from tests.standins.machine import StandInMachine, nvidia_uuid
from tests.support import Project, need

HERE = Path(__file__).parent
# An H100, whose link idles at PCIe 1. Corrected errors, old ones, and the power cap (4) are those of a sound card.
_SOUND_NVML = {
    "ecc": "12 0 40 2",
    "rows": "1 0 0 0",
    "reasons": 1,
    "reasons.loaded": 4,
    "processes": "",
    "replays": 3,
    "width": 16,
    "max_width": 16,
    "generation": 1,
    "generation.loaded": 5,
    "max_generation": 5,
}
_SOUND_AMDGPU = {
    "ras/umc_err_count": "ue: 0\nce: 12\nde: 0",
    "ras/gfx_err_count": "ue: 0\nce: 0",
    "ras/gpu_vram_bad_pages": "0x00000001 : 0x00001000 : R",
    "pcie_replay_count": 0,
    "pp_dpm_sclk": "0: 500Mhz\n1: 2100Mhz *",
    "hwmon/hwmon3/freq1_input": 1_700_000_000,
    "hwmon/hwmon3/temp2_input": 71_000,
    "hwmon/hwmon3/temp2_crit": 100_000,
    "hwmon/hwmon3/temp2_label": "junction",
}


def _link(speed, width):
    speed = f"{speed} GT/s PCIe"
    return {"current_link_speed": speed, "max_link_speed": speed, "current_link_width": width, "max_link_width": width}


@cache
def _nvml_library():
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "nvml.so")
        subprocess.run([need(shutil.which("cc"), "cc"), "-shared", "-fPIC", HERE / "nvml.c", "-o", library], check=True)
        return library.read_bytes()


class Rack(Project):
    def __init__(self, folder):
        super().__init__(folder)
        self.machine = StandInMachine(folder / "machine").attach(self)
        self.env.update(PLANRUN_SCRATCH=str(folder / "scratch"), LD_LIBRARY_PATH=str(folder / "lib"))
        self._read_at_start = in_process.read_at_start(self.env)  # only planrun's children load NVML
        venv.create(folder / "venv", symlinks=True)
        self.python = venv_python(folder / "venv")
        [self.site] = (folder / "venv").glob("lib/*/site-packages")
        files = rocm_index.torch_files({"version": "2.13.0", "rocm": "", "archs": []})
        files["torch/posing.py"] = files["torch/__init__.py"]
        files["torch/__init__.py"] = (HERE / "rack_torch.py").read_text()
        for name, text in files.items():
            self.write(self.site / name, text)
        self.give_faults({})

    def give_faults(self, by_card):
        self.machine.write("faults.json", json.dumps(by_card))

    def add_nvidia(self, count=1, models=()):
        self.machine.add_nvidia(count, models)
        (self.folder / "lib").mkdir()
        (self.folder / "lib/libnvidia-ml.so.1").write_bytes(_nvml_library())
        for index in range(len(models) or count):
            self.tell_nvml(index, _SOUND_NVML)
        return self

    def tell_nvml(self, index, answers):
        self._write_all(f"nvml/{nvidia_uuid(index)}", answers)

    def add_amd(self, arch, **how):
        """One card, behind the two bridges that it has inside, in a PCIe 4 slot."""
        self.machine.add_amd(arch, **how)
        (self.machine.root / "sys/class/kfd/kfd/proc").mkdir()
        slot = "sys/devices/pci0000:00/0000:00:01.1"
        self.outer_bridge = f"{slot}/0000:01:00.0"
        self.amdgpu = f"{self.outer_bridge}/0000:02:00.0/{self.machine.adapters[-1][2]}"
        listed = self.machine.root / "sys/bus/pci/devices" / Path(self.amdgpu).name
        self._write_all(slot, {"vendor": "0x1022", **_link("16.0", 16)})
        self._write_all(
            self.outer_bridge, {"vendor": "0x1002", **_link("16.0", 16), "max_link_speed": "32.0 GT/s PCIe"}
        )
        self._write_all(Path(self.amdgpu).parent, {"vendor": "0x1002", **_link("32.0", 16)})
        listed.rename(self.machine.root / self.amdgpu)
        listed.symlink_to(self.machine.root / self.amdgpu)
        self.tell_amdgpu({**_SOUND_AMDGPU, **_link("32.0", 16)})
        return self

    def tell_amdgpu(self, files):
        self._write_all(self.amdgpu, files)

    def check(self, plan, *arguments):
        return self.run(plan, "--use-python", self.python, *arguments, backend="auto", env={"OMP_NUM_THREADS": "1"})

    def _write_all(self, folder, files):
        """None removes a file."""
        for name, text in files.items():
            self.machine.remove(f"{folder}/{name}") if text is None else self.machine.write(f"{folder}/{name}", text)
