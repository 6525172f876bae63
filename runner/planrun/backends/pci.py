"""The GPUs on the PCI bus, which show whether or not a driver works."""

from __future__ import annotations

import sys

from planrun.backends import sysfs
from planrun.backends.base import GPU_CLASSES, PciGpu
from planrun.backends.tools import number

# A card with one of these is kept for a virtual machine, or is too old for any compute stack.
_IGNORED_DRIVERS = ("vfio-pci", "pci-stub", "radeon")


def gpus_of(vendor: int) -> list[PciGpu]:
    return [gpu for gpu in _all_gpus() if gpu.vendor == vendor and gpu.driver not in _IGNORED_DRIVERS]


def _all_gpus() -> list[PciGpu]:
    if sys.platform == "win32":
        from planrun.backends.setupapi import display_adapters

        return display_adapters()
    return [
        PciGpu(
            number(sysfs.read(folder / "vendor"), 16),
            number(sysfs.read(folder / "device"), 16),
            folder.name,
            sysfs.link_name(folder / "driver"),
        )
        for folder in sysfs.listing(sysfs.at("sys/bus/pci/devices"))
        if number(sysfs.read(folder / "class"), 16) >> 16 in GPU_CLASSES
    ]
