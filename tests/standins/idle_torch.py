"""A `torch/__init__.py` for rack.py that computes nothing, for tests of what the driver says. It imports in no time."""

import json
import os
import time
from pathlib import Path
from types import SimpleNamespace

IS_NVIDIA = Path(os.environ["STANDIN_MACHINE"], "nvidia-gpus.json").exists()


class Tensor:
    def __getattr__(self, name):
        return lambda *arguments, **options: self


def device(kind, index):
    return SimpleNamespace(type=kind, index=index)


def get_device_properties(index):
    if IS_NVIDIA:
        return SimpleNamespace(major=9, minor=0)
    [(arch, _), *_] = json.loads(Path(os.environ["STANDIN_MACHINE"], "amd-gpus.json").read_text())
    return SimpleNamespace(gcnArchName=arch)


__version__, uint8 = "2.13.0", None
version = SimpleNamespace(cuda="13.0" if IS_NVIDIA else None, hip=None if IS_NVIDIA else "7.13.26162")
randn = zeros = mm = Tensor().any
cuda = SimpleNamespace(
    is_available=lambda: True,
    device_count=lambda: 1,
    get_device_name=lambda index: "",
    get_device_properties=get_device_properties,
    synchronize=lambda device=None: time.sleep(0.02),
)
