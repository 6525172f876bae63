"""CUDA cubins, PTX, and the fatbins that hold several of them."""

from __future__ import annotations

import re

from planrun.devicecode.binaries.byte_view import ByteView
from planrun.devicecode.binaries.model import Container, Form, Image, Module
from planrun.devicecode.binaries.sections import Elf, read_elf

ELF_MACHINE = 190
FATBIN_MAGIC = b"\x50\xed\x55\xba"

_KINDS = {1: ("compute", Form.PTX), 2: ("sm", Form.MACHINE_CODE), 8: ("lto", Form.BITCODE)}
_ENTRY_HEADER_BYTES = 64
_COMPRESSED = 0x1000 | 0x2000 | 0x4000 | 0x8000
_SUFFIX_FLAGS = {0x100000: "a", 0x200000: "f"}
_NEW_ELF_ABI = 8  # it moved the architecture to the second byte of e_flags
_SPECIFIC_IN_OLD_ABI, _SPECIFIC_IN_NEW_ABI = 0x800, 0x8
_SPECIFIC_ATTRIBUTE = b"\x02\x09\x01\x00"  # where CUDA 13 says it instead
_PTX_START = re.compile(rb"^\s*\.version \d+\.\d+\s+\.target sm_(\d+[af]?)", re.MULTILINE)


def read_cubin(data: ByteView) -> tuple[Module, int]:
    elf = read_elf(data)
    image = Image(f"sm_{_number(elf)}{'a' if _is_specific(elf) else ''}", _form(elf))
    return Module(Container.CUBIN, (image,), data.place), elf.size


def _form(cubin: Elf) -> Form:
    return Form.MACHINE_CODE if any(section.name.startswith(".text.") for section in cubin.sections) else Form.EMPTY


def _number(cubin: Elf) -> int:
    return (cubin.flags >> 8 if cubin.abi_version >= _NEW_ELF_ABI else cubin.flags) & 0xFF


def _is_specific(cubin: Elf) -> bool:
    flag = _SPECIFIC_IN_NEW_ABI if cubin.abi_version >= _NEW_ELF_ABI else _SPECIFIC_IN_OLD_ABI
    return bool(cubin.flags & flag) or any(
        section.name == ".nv.compat" and section.data.starts_with(_SPECIFIC_ATTRIBUTE) for section in cubin.sections
    )


def read_fatbin(data: ByteView) -> tuple[Module, int]:
    version, header_size, length = data.unpack("<4xHHQ", 0, "the fatbin's header")
    if version != 1 or header_size < 16 or not length:
        raise data.bad("corrupt: the fatbin's header is wrong")
    entries = data.part(header_size, length, "the fatbin")
    images = []
    position = 0
    while position < entries.size:
        kind, entry_header_size, size, number, flags = entries.unpack("<H2xIQ12xI8xQ", position, "a fatbin entry")
        if entry_header_size < _ENTRY_HEADER_BYTES:
            raise data.bad("corrupt: a fatbin entry's header is wrong")
        payload = entries.part(position + entry_header_size, size, "a fatbin entry")
        position += entry_header_size + size
        if kind not in _KINDS or not size:
            continue
        prefix, form = _KINDS[kind]
        arch = f"{prefix}_{number}" + "".join(suffix for flag, suffix in _SUFFIX_FLAGS.items() if flags & flag)
        if form is Form.MACHINE_CODE and not flags & _COMPRESSED:
            cubin = read_elf(payload.inside(f"entry {arch}"))
            if (cubin.machine, _number(cubin)) != (ELF_MACHINE, number):
                raise data.bad(f"a fatbin entry is labelled {arch} but holds code for sm_{_number(cubin)}")
            form = _form(cubin)
        images.append(Image(arch, form))
    if {image.form for image in images} == {Form.EMPTY, Form.PTX}:
        # An empty cubin was assembled from the PTX beside it, which is therefore empty too.
        empty = {image.arch.replace("sm_", "compute_") for image in images if image.form is Form.EMPTY}
        images = [image._replace(form=Form.EMPTY) if image.arch in empty else image for image in images]
    return Module(Container.FATBIN, tuple(images), data.place), header_size + length


def read_ptx(data: ByteView) -> Module | None:
    """Read PTX text, or return None if this is not PTX."""
    head = re.sub(rb"//[^\n]*", b"", data.peek(4096))
    start = _PTX_START.match(head)
    if not start:
        return None
    if b"}" not in data.peek(4096, max(0, data.size - 4096)):
        raise data.bad("cut short: the PTX holds no whole function")
    return Module(Container.PTX, (Image(f"compute_{start[1].decode()}", Form.PTX),), data.place)
