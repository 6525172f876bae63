"""The display adapters that Windows' device manager shows. It takes milliseconds, where WMI takes seconds."""

from __future__ import annotations

import ctypes
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial

from planrun.backends.base import GPU_CLASSES, PciGpu

assert sys.platform == "win32"

import winreg  # noqa: E402

_PRESENT_IN_ALL_CLASSES = 0x02 | 0x04
_DESCRIPTION, _HARDWARE_IDS, _COMPATIBLE_IDS, _SERVICE, _DRIVER_KEY = 0, 1, 2, 4, 9
_PROPERTY_CHARACTERS = 4096
# What Windows binds to a card for which it has no driver.
_STOPGAP_SERVICE = "basicdisplay"


class _DeviceInfo(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_uint32),
        ("class_guid", ctypes.c_byte * 16),
        ("instance", ctypes.c_uint32),
        ("reserved", ctypes.c_void_p),
    )


def display_adapters() -> list[PciGpu]:
    adapters = []
    for read in _pci_devices():
        ids = f"{read(_HARDWARE_IDS)} {read(_COMPATIBLE_IDS)}".upper()
        model, kind = re.search(r"VEN_([0-9A-F]{4})&DEV_([0-9A-F]{4})", ids), re.search(r"CC_([0-9A-F]{2})", ids)
        if model and kind and int(kind[1], 16) in GPU_CLASSES:
            service = read(_SERVICE).lower().replace(_STOPGAP_SERVICE, "")
            version = _driver_version(read(_DRIVER_KEY)) if service else ""
            vendor, device = int(model[1], 16), int(model[2], 16)
            adapters.append(PciGpu(vendor, device, model[0], service, read(_DESCRIPTION), version))
    return adapters


def _pci_devices() -> Iterator[Callable[[int], str]]:
    """Yield, for each device, a function that reads one of its properties."""
    setupapi = ctypes.WinDLL("setupapi")
    setupapi.SetupDiGetClassDevsW.restype = ctypes.c_void_p
    devices = ctypes.c_void_p(setupapi.SetupDiGetClassDevsW(None, "PCI", None, _PRESENT_IN_ALL_CLASSES))
    if devices.value == ctypes.c_void_p(-1).value:
        return

    def read(device: _DeviceInfo, key: int) -> str:
        text = ctypes.create_unicode_buffer(_PROPERTY_CHARACTERS)
        setupapi.SetupDiGetDeviceRegistryPropertyW(
            devices, ctypes.byref(device), key, None, text, ctypes.sizeof(text), None
        )
        return ctypes.wstring_at(text, _PROPERTY_CHARACTERS).replace("\0", " ").strip()

    try:
        device, index = _DeviceInfo(size=ctypes.sizeof(_DeviceInfo)), 0
        while setupapi.SetupDiEnumDeviceInfo(devices, index, ctypes.byref(device)):
            yield partial(read, device)
            index += 1
    finally:
        setupapi.SetupDiDestroyDeviceInfoList(devices)


def _driver_version(driver_key: str) -> str:
    try:
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, rf"SYSTEM\CurrentControlSet\Control\Class\{driver_key}") as key:
            return str(winreg.QueryValueEx(key, "DriverVersion")[0])
    except OSError:
        return ""
